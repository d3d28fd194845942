"""Test the whole search, by running it again without the rows that judge it."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.parallel import in_order
from leastwrong.problems.problem import Problem
from leastwrong.shaping.draft import Draft
from leastwrong.shaping.examples import Examples
from leastwrong.shaping.ground import Ground
from leastwrong.shaping.grouped import (
    has_group_features,
    judged_fifths,
    with_groups,
    without_groups,
)
from leastwrong.shaping.learning import Learning
from leastwrong.shaping.search import STEPS, search
from leastwrong.splits.split import HoldoutMethod
from leastwrong.tables.progress import progress

_FOLDS = 5
_FEWEST_JUDGED = 100  # rows, if there are so many
_THREADED_ROWS = 750  # a smaller search is mostly Python, in which threads only queue
_EVEN_ROWS = 30  # for each degree of freedom: with more, one leverage will do for them all


class Trial(NamedTuple):
    learned: Mask
    judged: Mask


class Tested(NamedTuple):
    learning: Learning
    draft: Draft
    method: HoldoutMethod
    # Of each example, on the draft's scale, as it would be if the row were new; NaN if unknown.
    fitted: Array
    # How many times their misses are still too small, since the search saw those rows.
    flattery: float = 1.0
    groups: Indices | None = None  # of each example, if whole ones were held out

    @property
    def misses(self) -> Array:
        predicted = self.learning.predicted(self.draft.scale, self.fitted)
        return np.asarray((self.learning.examples.actual - predicted) * self.flattery)

    @property
    def flat_misses(self) -> Array:
        return self.learning.examples.actual - self.learning.extent.mean

    def rms(self, misses: Array) -> float:
        """Of those that are known."""
        known, unit = ~np.isnan(misses), self.learning.extent.deviation
        weights = self.learning.examples.weights[known]
        return unit * math.sqrt(weights @ (misses[known] / unit) ** 2 / weights.sum())


def tests(problem: Problem, ground: Ground) -> Iterator[Tested]:
    """A search and how it will do on new rows: by a few trials and then, if asked again, by all."""
    examples = ground.examples
    if problem.split.method == "groups":
        yield from _by_groups(problem, ground)
        return
    examples.settle_axes()
    everything = Trial(np.ones(examples.size, bool), np.zeros(examples.size, bool))
    if not problem.split.exchangeable:
        if trials := _forward(problem, ground):
            [(learning, draft)], held_out = _run(examples, [everything], trials)
            yield Tested(learning, draft, "forward", draft.scale.fitted(held_out))
        return
    trials = _fifths(examples.size)
    if not examples.whole:  # the rest of the table will be added, so a trial's draft will do
        [(learning, draft)], held_out = _run(examples, trials[:1], [])
        yield Tested(learning, draft, "nested", draft.scale.fitted(held_out))
        return
    first = math.ceil(_FEWEST_JUDGED * _FOLDS / examples.size)
    [(learning, draft)], held_out = _run(examples, [everything], trials[:first])
    yield _unflattered(learning, draft, held_out)
    if trials[first:]:
        _, others = _run(examples, [], trials[first:])
        yield _unflattered(learning, draft, np.fmax(held_out, others))


def _by_groups(problem: Problem, ground: Ground) -> Iterator[Tested]:
    """With an effect for each group, and then without: they may hide a curve between groups."""
    assert problem.passes is not None and ground.folds is not None
    groups = problem.split.groups(problem.passes.sampled().positions[ground.examples.origins])
    assert groups is not None
    trials = [Trial(~judged, judged) for judged in judged_fifths(ground.folds, groups)]
    if not (trials := trials if problem.direct else _forward(problem, ground)):
        return
    everything = Trial(np.ones(len(groups), bool), np.zeros(len(groups), bool))
    for examples in (with_groups(ground.examples, groups), ground.examples):
        examples.settle_axes()
        [(learning, draft)], held_out = _run(examples, [everything], trials, without_groups)
        yield Tested(learning, draft, "groups", draft.scale.fitted(held_out), groups=groups)


def new_group_misses(test: Tested, name: str, folds: Indices, groups: Indices) -> Array:
    """Where the groups are a feature: each example's miss if its group is new. NaN if unknown."""
    examples, draft = test.learning.examples, test.draft
    trials = [Trial(~judged, judged) for judged in judged_fifths(folds, groups)]
    if has_group_features(examples, name):  # a curve may have been chosen to tell the groups apart
        return np.asarray(examples.actual - _run(examples, [], trials)[1])
    held_out = np.full(examples.size, np.nan)
    for learned, judged in trials:
        learning = Learning(examples, test.learning.weights * learned)
        refit = draft.weighted(draft.weights * learned).tuned(0).settled(2)
        held_out[judged] = learning.predicted(draft.scale, learning.left_out(refit, 0.0))[judged]
    return np.asarray(examples.actual - held_out)


def _forward(problem: Problem, ground: Ground) -> list[Trial]:
    """The line's own trials."""
    assert ground.folds is not None
    folds, trials = ground.folds, problem.split.trials(problem.totals.fold_rows)
    found = (Trial(np.isin(folds, earlier), folds == later) for earlier, later in trials)
    return [trial for trial in found if trial.learned.sum() > 2 and trial.judged.any()]


def _fifths(rows: int) -> list[Trial]:
    folds = np.arange(rows) % _FOLDS
    return [Trial(folds != fold, folds == fold) for fold in range(_FOLDS)]


def _run(
    examples: Examples,
    kept: list[Trial],
    others: list[Trial],
    finish: Callable[[Draft], Draft] = lambda draft: draft,
) -> tuple[list[tuple[Learning, Draft]], Array]:
    """The drafts of the trials that are `kept`, and the predictions of the rows that judge any."""
    trials, held_out = [*kept, *others], np.full(examples.size, np.nan)
    drafts: list[tuple[Learning, Draft]] = []
    with progress("Choosing the shape", STEPS * len(trials)) as advance:
        steps, each = itertools.count(1), in_order if examples.size > _THREADED_ROWS else map

        def searched(trial: Trial) -> tuple[Learning, Draft]:
            learning = Learning(examples, examples.weights * trial.learned)
            with np.errstate(all="ignore"):
                draft = search(learning, lambda: advance(next(steps)))
                return learning, finish(draft)

        for trial, (learning, draft) in zip(trials, each(searched, trials), strict=True):
            fitted = learning.left_out(draft, 0.0)[trial.judged]
            held_out[trial.judged] = learning.predicted(draft.scale, fitted)
            if len(drafts) < len(kept):  # a draft holds its rows
                drafts.append((learning, draft))
    return drafts, held_out


def _unflattered(learning: Learning, draft: Draft, held_out: Array) -> Tested:
    """Leaving each row out in turn gives every row a miss, but flatters, since the pieces and the
    penalties were chosen with that row. The trials measure by how much.
    """
    is_even = draft.count > _EVEN_ROWS * draft.dof + 2_000
    leverage = draft.even_leverage if is_even else draft.leverage
    flattered = Tested(learning, draft, "nested", learning.left_out(draft, leverage))
    honest = learning.examples.actual - held_out
    own = flattered.rms(np.where(np.isnan(held_out), np.nan, flattered.misses))
    # Each degree of freedom costs a trial more, since it has fewer rows. That is no flattery.
    handicap = math.sqrt(1 + draft.dof / (draft.count + draft.dof) / (_FOLDS - 1))
    flattery = flattered.rms(honest) / (own or math.inf) / handicap
    return flattered._replace(flattery=max(1.0, flattery))
