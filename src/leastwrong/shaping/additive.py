"""The first half of the search: each feature's own curve or levels, and the target's scale."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.shapes.axes import Knots, Labels
from leastwrong.shapes.scales import Scale
from leastwrong.shaping import screening
from leastwrong.shaping.basis import WAVES, Block
from leastwrong.shaping.crowds import MOST_LEVELS
from leastwrong.shaping.draft import Draft
from leastwrong.shaping.learning import Learning
from leastwrong.shaping.penalties import FAINT, MOST_COLUMNS, strongest
from leastwrong.shaping.screening import Pulls

_FIRST_SIZE = 0.3
_FIRST_WAVES = 100  # signal over noise: enough for some twenty of them to be tried
_FIRST_STEPS, _LATER_STEPS = 3, 2  # towards the best penalties
_LABEL_EVIDENCE = 3.0
_NEARLY = 0.5  # of the evidence for a curve, whose waves overlap and so overstate it
_PLAINER = 1.02  # how much more the plain scale may miss by, in squares: it is the easiest to read
_SOFTENED = 2.0  # typical misses, beyond which a miss counts by its size in choosing the scale
_WILD = 3.0  # deviations, beyond which a row may count for less
_TAMER = 1.01  # how much more a fit that is safe from wild rows may miss by, in squares


def additive(learning: Learning, stepped: Callable[[], None]) -> Draft:
    scales = learning.scales
    draft = _with_waves(_straight(learning, scales[len(scales) // 2]))
    stepped()
    draft = _with_labels(draft, draft.residuals).tuned(_FIRST_STEPS)
    leverage = draft.leverage
    draft = on_best_scale(learning, draft, scales, leverage)
    stepped()
    draft = _with_labels(trimmed(draft), draft.residuals / (1 - leverage))
    draft = draft.weighted(learning.emphasised(draft)).tuned(_LATER_STEPS).settled()
    stepped()
    return _tamed(learning, draft, leverage)


def trimmed(draft: Draft) -> Draft:
    """Without the columns that are too faint ever to count."""
    kept = np.zeros(draft.columns.size, bool)
    kept[strongest(draft.variances, draft.gram, FAINT / 3)] = True
    return draft.only(kept)


def _straight(learning: Learning, scale: Scale) -> Draft:
    """Every feature has its columns, but the waves are silent."""
    draft, blocks = Draft.flat(learning.examples, learning.weights, scale), []
    room = MOST_COLUMNS * 3 // 4
    for axis in sorted(learning.examples.axes, key=lambda axis: axis.size):
        if isinstance(axis, Labels) and axis.size > min(MOST_LEVELS, max(room, 8)):
            draft = draft.with_crowd(axis, _FIRST_SIZE)
        else:
            blocks.append(Block.whole(axis))
            room -= axis.size if isinstance(axis, Labels) else 1
    if blocks:
        kinds = np.concatenate([block.basis.kinds for block in blocks])
        draft = draft.with_blocks(blocks, np.where(kinds == WAVES, 0.0, _FIRST_SIZE))
    return draft.tuned(0).on_scale(scale)


def _with_waves(draft: Draft) -> Draft:
    """Each curve starts as freely as its residuals ask, so that a quick wave is not missed."""
    pulls, sizes = Pulls.of(draft.residuals, draft.weights), draft.sizes.copy()
    for block, span in zip(draft.columns.blocks, draft.columns.spans, strict=True):
        if (waves := block.basis.kinds == WAVES).any():
            evidence = screening.for_waves(block.axes[0], draft.examples.locator, pulls)
            sizes[span][waves] = max(evidence.size, _FIRST_WAVES / draft.count)
    return replace(draft, sizes=sizes)


def _with_labels(draft: Draft, residuals: Array) -> Draft:
    """Numbers that repeat get a level each, if that suits the residuals better than a curve."""
    examples, pulls = draft.examples, Pulls.of(residuals, draft.weights)
    taken = {axis for block in draft.columns.blocks for axis in block.axes}
    taken.update(crowd.axis for crowd in draft.crowds)
    curves = {axis.name: axis for axis in examples.axes if isinstance(axis, Knots)}
    blocks, sizes = [], []
    for axis in (axis for axis in examples.label_axes if axis not in taken):
        strength, size = screening.for_levels(axis, examples.locator, pulls)
        if strength < _LABEL_EVIDENCE or not screening.is_jagged(axis, examples.locator, pulls):
            continue
        as_curve = screening.for_waves(curves[axis.name], examples.locator, pulls)
        if strength < _NEARLY * as_curve.strength:
            continue
        if axis.size > MOST_LEVELS:
            draft = draft.with_crowd(axis, size)
        else:
            blocks.append(Block.whole(axis))
            sizes.append(np.full(axis.size - 1, size))
    return draft.with_blocks(blocks, np.concatenate(sizes)) if blocks else draft


def on_best_scale(
    learning: Learning, draft: Draft, scales: list[Scale], leverage: Array | float
) -> Draft:
    """By the misses in the target's own units, softened so that one row does not choose."""
    if not (others := [scale for scale in scales if scale != draft.scale]):
        return draft
    corner = _SOFTENED**2 * learning.mean(learning.squares(draft, leverage)) or 1.0

    def miss(rival: Draft) -> float:
        softened = np.sqrt(1 + learning.squares(rival, leverage) / corner) - 1
        return learning.mean(softened) / (_PLAINER if rival.scale.is_plain else 1)

    return min([draft.settled(), *(draft.on_scale(s).settled(2) for s in others)], key=miss)


def _tamed(learning: Learning, draft: Draft, leverage: Array) -> Draft:
    """A few wild rows count for less, unless the fit then predicts worse."""
    learned = draft.weights > 0
    squares = draft.weights * np.where(learned, draft.residuals / (1 - leverage), 0) ** 2
    known = squares[learned]
    limit = _WILD**2 * np.minimum(known, _WILD**2 * known.mean()).mean()
    if not (learning.examples.whole and known.max() > 1.5 * limit > 0):
        return draft
    shares = limit / np.maximum(squares, limit)
    tamed = replace(draft, trust=shares).weighted(draft.weights * shares).tuned(1).settled()
    before = learning.mean(learning.squares(draft, leverage))
    after = learning.mean(
        learning.squares(tamed, shares * leverage / (1 - (1 - shares) * leverage))
    )
    return tamed if after < _TAMER * before else draft
