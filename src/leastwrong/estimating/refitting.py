"""Fit again without some rows, from the start, and score them.

Sums over all the rows cannot tell what the others say once a far-out row has swamped them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

import numpy as np

from leastwrong.design.evaluate import Evaluator
from leastwrong.design.plan import columns_of
from leastwrong.estimating.options import Options
from leastwrong.estimating.passes import Passes
from leastwrong.estimating.solving import solve
from leastwrong.estimating.survey import Survey, survey_again
from leastwrong.moments.moments import Indices, Mask
from leastwrong.moments.rows import add_up
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table

T = TypeVar("T")
Chosen: TypeAlias = Callable[[Batch, Indices], Mask]  # some rows of a batch, given their positions


class _Part(Table):
    """The surveyed table, with the target blank in all but the `chosen` rows."""

    def __init__(self, passes: Passes, chosen: Chosen) -> None:
        whole, sample = passes.table, passes.sample
        self.name, self.columns, self.rows = whole.name, whole.columns, whole.rows
        self.sampled_whole, self._whole = False, whole
        self._sample = sample.batch.take(np.flatnonzero(chosen(sample.batch, sample.positions)))
        target = columns_of(passes.design.plan.targets)[0]

        def hide(batch: Batch) -> Batch:
            kept = chosen(batch, batch.start + np.arange(batch.size))
            answers = np.where(kept, batch.numbers(target), np.nan)
            return replace(batch, values={**batch.values, target: answers})

        self._hide, self._target = hide, target

    def sample(self, names: Sequence[str]) -> Batch:
        return self._sample

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        return map(self._hide, self._whole.batches(names))

    def reduce(
        self, names: Sequence[str], task: Callable[[Batch], T], merge: Callable[[T, T], T]
    ) -> T:
        hide, names = self._hide, list(dict.fromkeys([*names, self._target]))
        return self._whole.reduce(names, lambda batch: task(hide(batch)), merge)


def refitted_squares(
    survey: Survey, options: Options, smear: float, learned: Chosen, scored: Chosen
) -> float:
    """The weighted squares of the misses on the `scored` rows, for the rescaled target."""
    assert survey.passes is not None
    plan, shift = survey.plan, survey.shift
    options = replace(options, descent=None, holdout="none", errors="classical", judged=False)
    again = survey_again(_Part(survey.passes, learned), plan, options)
    predictor = solve(again, options).predictor(smear)
    scale = math.exp(-shift.origin[-1]) if plan.log_target else shift.scale[-1]

    def squares(batch: Batch) -> tuple[float]:
        batch = batch.take(np.flatnonzero(scored(batch, batch.start + np.arange(batch.size))))
        evaluator = Evaluator(plan, batch)
        predictions = predictor.predict(batch)
        predictions[np.isnan(predictions) & ~np.isnan(predictor.fitted(batch))] = np.inf  # overflow
        residuals = (evaluator.value(plan.predicted) - predictions) * scale
        weights = evaluator.weights()
        with np.errstate(over="ignore", invalid="ignore"):
            return (float(np.nansum(residuals**2 * (1 if weights is None else weights))),)

    return float(survey.passes.table.reduce(plan.names, squares, add_up)[0])
