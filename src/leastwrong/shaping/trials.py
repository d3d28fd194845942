"""Test the whole search, by running it again without the rows that judge it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.parallel import in_order
from leastwrong.problems.problem import Problem
from leastwrong.shaping.draft import Draft
from leastwrong.shaping.examples import Examples
from leastwrong.shaping.learning import Learning
from leastwrong.shaping.search import continued, search
from leastwrong.splits.split import HoldoutMethod

_FOLDS = 5
_FEWEST_JUDGED = 250  # rows, if there are so many
_CONTINUED = 2_000  # rows: with so many, a fifth more would hardly change the pieces that are found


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
    flattery: float

    @property
    def misses(self) -> Array:
        predicted = self.learning.bounds.held(self.draft.scale.predicted(self.fitted))
        return np.asarray((self.learning.examples.actual - predicted) * self.flattery)


def trials_for(problem: Problem, examples: Examples, places: Indices) -> list[Trial]:
    """Those of the line if it was tested forward in time, or else as few fifths as will do."""
    assert problem.passes is not None
    if not problem.split.exchangeable:
        folds = problem.passes.sampled().folds
        assert folds is not None
        own = folds[places]
        trials = problem.split.trials(problem.totals.fold_rows)
        found = [Trial(np.isin(own, learned), own == judged) for learned, judged in trials]
        return [trial for trial in found if trial.learned.sum() > 2 and trial.judged.any()]
    folds = np.arange(examples.size) % _FOLDS
    count = min(_FOLDS, math.ceil(_FEWEST_JUDGED * _FOLDS / examples.size))
    return [Trial(folds != fold, folds == fold) for fold in range(count)]


def tested(
    examples: Examples, trials: list[Trial], forward: bool, advance: Callable[[int], None]
) -> Tested:
    """A search of all the examples, and how it will do on new rows.

    Leaving each row out in turn gives every row a miss, but flatters, since the pieces and the
    penalties were chosen with that row. The trials measure by how much.
    """
    learning = Learning(examples, examples.weights)
    parts = [Learning(examples, examples.weights * trial.learned) for trial in trials]
    is_continued = examples.size >= _CONTINUED and not forward

    def run(part: Learning) -> tuple[Draft | None, Array]:
        """A draft holds its rows, so only the one that is wanted is kept."""
        draft = search(part)
        predicted = part.bounds.held(draft.scale.predicted(part.left_out(draft, 0.0)))
        return draft if is_continued or part is learning else None, predicted

    runs = []
    for outcome in in_order(run, parts if is_continued else [*parts, learning]):
        runs.append(outcome)
        advance(len(runs))
    draft = runs[-1][0]
    assert draft is not None
    if is_continued:
        draft = continued(learning, draft)

    held_out = np.full(examples.size, np.nan)
    for trial, (_, predicted) in zip(trials, runs, strict=False):
        held_out[trial.judged] = predicted[trial.judged]
    if forward:
        return Tested(learning, draft, "forward", draft.scale.fitted(held_out), 1.0)
    flattered = Tested(learning, draft, "nested", learning.left_out(draft, draft.leverage), 1.0)
    judged, unit = ~np.isnan(held_out), learning.extent.deviation
    honest, own = (
        examples.weights[judged] @ (misses[judged] / unit) ** 2
        for misses in (examples.actual - held_out, flattered.misses)
    )
    return flattered._replace(flattery=math.sqrt(honest / own) if own else 1.0)
