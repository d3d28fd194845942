"""Test the whole search, by running it again without the rows that judge it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.parallel import in_order
from leastwrong.problems.problem import Problem
from leastwrong.shaping.draft import Draft
from leastwrong.shaping.examples import Examples
from leastwrong.shaping.learning import Learning
from leastwrong.shaping.search import search
from leastwrong.splits.split import HoldoutMethod
from leastwrong.tables.progress import progress

_FOLDS = 5
_FEWEST_JUDGED = 100  # rows, if there are so many
_EVEN_ROWS = 30  # for each degree of freedom: with more, one leverage will do for them all

Job = Callable[[], Draft | None]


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


def tests(problem: Problem, examples: Examples, places: Indices) -> Iterator[Tested]:
    """A search and how it will do on new rows: by a few trials and then, if asked again, by all."""
    forward = not problem.split.exchangeable
    trials = _forward(problem, places) if forward else _fifths(examples.size)
    if not trials:
        return
    learning, held_out = Learning(examples, examples.weights), np.full(examples.size, np.nan)
    first = len(trials) if forward else math.ceil(_FEWEST_JUDGED * _FOLDS / examples.size)
    if is_start := not (examples.whole or forward):  # to which the rest of the table will be added
        learning, first = Learning(examples, examples.weights * trials[0].learned), 0
    with progress("Choosing the shape", len(trials[:first]) + 1) as advance:
        jobs: list[Job] = [partial(_searched, learning), *_runs(examples, trials[:first], held_out)]
        drafts = []
        for draft_or_none in in_order(_done, jobs):
            drafts.append(draft_or_none)
            advance(len(drafts))
    [draft] = filter(None, drafts)
    if is_start:
        fitted = np.where(trials[0].judged, learning.left_out(draft, 0.0), np.nan)
        yield Tested(learning, draft, "nested", fitted)
        return
    if forward:
        yield Tested(learning, draft, "forward", draft.scale.fitted(held_out))
        return
    yield _unflattered(learning, draft, held_out)
    if trials[first:]:
        list(in_order(_done, _runs(examples, trials[first:], held_out)))
        yield _unflattered(learning, draft, held_out)


def _forward(problem: Problem, places: Indices) -> list[Trial]:
    """The line's own trials."""
    assert problem.passes is not None
    folds = problem.passes.sampled().folds
    assert folds is not None
    trials = problem.split.trials(problem.totals.fold_rows)
    found = (Trial(np.isin(folds[places], early), folds[places] == late) for early, late in trials)
    return [trial for trial in found if trial.learned.sum() > 2 and trial.judged.any()]


def _fifths(rows: int) -> list[Trial]:
    folds = np.arange(rows) % _FOLDS
    return [Trial(folds != fold, folds == fold) for fold in range(_FOLDS)]


def _runs(examples: Examples, trials: list[Trial], held_out: Array) -> list[Job]:
    """Each puts its predictions of the rows that judge it into `held_out`."""

    def run(trial: Trial) -> None:
        learning = Learning(examples, examples.weights * trial.learned)
        draft = search(learning)
        fitted = learning.left_out(draft, 0.0)[trial.judged]
        held_out[trial.judged] = learning.predicted(draft.scale, fitted)

    return [partial(run, trial) for trial in trials]


def _done(job: Job) -> Draft | None:
    with np.errstate(all="ignore"):
        return job()


def _leverage(draft: Draft) -> Array | float:
    return (
        draft.leverage if draft.count < _EVEN_ROWS * draft.dof + 2_000 else draft.dof / draft.count
    )


def _searched(learning: Learning) -> Draft:
    """With its leverages, while the trials still run."""
    _leverage(draft := search(learning))
    return draft


def _unflattered(learning: Learning, draft: Draft, held_out: Array) -> Tested:
    """Leaving each row out in turn gives every row a miss, but flatters, since the pieces and the
    penalties were chosen with that row. The trials measure by how much.
    """
    flattered = Tested(learning, draft, "nested", learning.left_out(draft, _leverage(draft)))
    honest = learning.examples.actual - held_out
    own = flattered.rms(np.where(np.isnan(held_out), np.nan, flattered.misses))
    # Each degree of freedom costs a trial more, since it has fewer rows. That is no flattery.
    handicap = math.sqrt(1 + draft.dof / (draft.count + draft.dof) / (_FOLDS - 1))
    return flattered._replace(
        flattery=max(1.0, flattered.rms(honest) / (own or math.inf) / handicap)
    )
