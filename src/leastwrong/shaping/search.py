"""The search: each feature's own piece, then pairs and trios, a few at a time."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from leastwrong.shapes.axes import Knots
from leastwrong.shapes.node_rows import Axes
from leastwrong.shaping.additive import additive, on_best_scale, trimmed
from leastwrong.shaping.basis import JOINT, LEVELS, WAVES, Block, joint_profile
from leastwrong.shaping.draft import Draft
from leastwrong.shaping.learning import Learning
from leastwrong.shaping.penalties import FAINT, MOST_COLUMNS
from leastwrong.shaping.screening import Evidence, Joints, Pulls, for_levels

STEPS = 4
_ROUNDS = (6, 18)  # the most pieces that each adds
# The evidence that a piece needs grows with the log of how many it was picked from. Weak evidence
# will do for a pair, since one that does not help is shrunk to nothing.
_PAIR_EVIDENCE, _TRIO_EVIDENCE = 1.5, 4.0
_FREE_CHOICE = 2.0
_AGREEMENT = 0.25  # between two halves of the time
_TRIO_CAUTION = 1.4
_TRIFLE = 4e-4  # of the squared miss: a piece that gains less is not worth reading, however sure
_WORTHWHILE = 0.02  # of the squared miss: a round that gains less is the last
_NODES_IN_ALL = 8_000  # in all, since the cross-products cost their square
_MOST_TRIO_NODES = 1_000
_PROOF = 0.5
_BY_CHANCE = 4.0  # variances of the noise, which any group may add to the squares of the fit
_NO_SIGNAL = 0.2  # a group's signal, of which noise alone gives about one
_TUNING_STEPS = 2
_TRIED_COLUMNS = MOST_COLUMNS * 3 // 2


def search(learning: Learning, stepped: Callable[[], None] = lambda: None) -> Draft:
    """Calls `stepped` so many `STEPS` times."""
    draft = start = additive(learning, stepped)
    if len(learning.examples.pair_axes) > 1:
        draft = _with_joints(learning, start)
    stepped()
    if draft is not start and not draft.scale.is_plain:
        draft = _plain_after_all(learning, draft)
    return _pruned(_without_idle_crowds(draft))


def _plain_after_all(learning: Learning, draft: Draft) -> Draft:
    """A curved scale may only have stood in for a pair, and other pairs then undo it."""
    best = on_best_scale(learning, draft, learning.scales[:1], draft.even_leverage)
    if not best.scale.is_plain:
        return draft
    return best.weighted(learning.emphasised(best)).tuned(2 * _TUNING_STEPS)


def _with_joints(learning: Learning, draft: Draft) -> Draft:
    def miss(draft: Draft) -> float:
        return learning.mean(learning.squares(draft, draft.even_leverage))

    joints, tried = Joints.of(learning.examples, learning.weights), set[Axes]()
    for most in _ROUNDS:
        found = _candidates(joints, draft)
        ranked = sorted((axes for axes in found if axes not in tried), key=found.__getitem__)[::-1]
        room = _NODES_IN_ALL - draft.columns.nodes
        if not (chosen := [axes for axes in ranked[:most] if (room := room - _nodes(axes)) >= 0]):
            break
        tried.update(chosen)
        blocks = _blocks({axes: found[axes] for axes in chosen}, draft)
        sizes = np.concatenate([np.full(len(b.kept), found[b.axes].size) for b in blocks])
        larger = trimmed(draft).with_blocks(blocks, sizes).tuned(_TUNING_STEPS).settled()
        before, after = miss(draft), miss(larger)
        if after < before:
            draft = larger
        if after >= (1 - _WORTHWHILE) * before:
            break
    return draft


def _candidates(joints: Joints, draft: Draft) -> dict[Axes, Evidence]:
    """Any pair, and any trio that holds a pair which the draft has. Series have no trios."""
    pulls = Pulls.of(draft.residuals, draft.weights)
    pairs = [block.axes for block in draft.columns.blocks if len(block.axes) == 2]
    count, trifle = len(joints.axes), _TRIFLE * draft.count / 2
    for_pair = max(_PAIR_EVIDENCE, math.log(math.comb(count, 2)) - _FREE_CHOICE) + trifle
    for_trio = max(_TRIO_EVIDENCE, _TRIO_CAUTION * math.log1p(len(pairs) * count)) + trifle
    found = dict(joints.pairs(pulls, for_pair))
    if (half := draft.examples.roles.half) is not None:
        agreed, apart = joints.agreements(pulls, half), draft.examples.roles.apart
        allowed = (axes for axes in found if {axis.name for axis in axes} != apart)
        return {axes: found[axes] for axes in allowed if agreed[axes] > _AGREEMENT}
    for names, evidence in joints.trios(pairs, pulls, for_trio):
        trio = tuple(draft.examples.trio_axes[name] for name in names)
        if _nodes(trio) <= _MOST_TRIO_NODES:
            found[trio] = max(evidence, found.get(trio, evidence))
    return found


def _nodes(axes: Axes) -> int:
    return math.prod(axis.size for axis in axes)


def _blocks(chosen: dict[Axes, Evidence], draft: Draft) -> list[Block]:
    """The columns that are likely to show, if each piece is as large as its evidence says."""
    signals = []
    for axes, evidence in chosen.items():
        share = math.prod(1 if isinstance(a, Knots) else min(1, 3 / a.size) for a in axes)
        signals.append(joint_profile(axes) * evidence.size * draft.count * share)
    rivals = np.sort(np.concatenate([draft.variances * draft.gram.diagonal(), *signals]))
    least = max(FAINT / 2, rivals[-_TRIED_COLUMNS:][0] if len(rivals) > _TRIED_COLUMNS else 0)
    blocks = []
    for axes, signal in zip(chosen, signals, strict=True):
        count = np.clip(np.count_nonzero(signal >= least), 4, MOST_COLUMNS // 3)
        blocks.append(Block(axes, np.sort(np.argsort(-signal, kind="stable")[:count])))
    return blocks


def _without_idle_crowds(draft: Draft) -> Draft:
    """One that is in a pair stays, and so does one whose levels hardly repeat in a sample."""
    paired = draft.columns.paired
    for crowd in draft.crowds:
        is_thin = not draft.examples.whole and draft.count < 3 * crowd.axis.size
        if is_thin or crowd.axis.name in paired:
            continue
        added = crowd.heights[crowd.nodes]
        pulls = Pulls.of(draft.residuals + added, draft.weights)
        if for_levels(crowd.axis, draft.examples.locator, pulls).strength < _PAIR_EVIDENCE:
            others = tuple(other for other in draft.crowds if other is not crowd)
            draft = replace(draft, crowds=others, fitted=draft.fitted - added)
    return draft


def _pruned(draft: Draft) -> Draft:
    """Without what shows no more than noise would, so that a straight effect is straight."""
    columns, solution = draft.columns, draft.solution
    signal, _ = solution.by_group(columns, draft.noise)
    each = draft.coefficients**2 * draft.gram.diagonal() / draft.noise
    squares = np.bincount(columns.groups, each)[columns.groups]
    is_trifle = squares < _TRIFLE / 2 * draft.count
    # Features that are alike share their evidence, so a group that adds much needs none.
    is_unproven = (solution.evidence(columns, draft.noise) < _PROOF) & (squares < _BY_CHANCE)
    dropped = (
        is_trifle | (signal < _NO_SIGNAL) | (is_unproven & np.isin(columns.kinds, (WAVES, JOINT)))
    )
    # A category in a pair stays, since its own piece is what knows all its levels.
    paired = columns.paired
    is_paired = np.array([any(a.name in paired for a in block.axes) for block in columns.blocks])
    dropped &= ~((columns.kinds == LEVELS) & is_paired[columns.owners]) & (columns.owners > 0)
    kept = np.isin(np.arange(columns.size), solution.active) & ~dropped
    return draft.only(kept).tuned(0).settled(2)  # which leaves every column active
