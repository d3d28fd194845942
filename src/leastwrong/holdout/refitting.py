"""Fit again without some rows, from the start, and score them.

Sums over all the rows cannot tell what the others say once a far-out row has swamped them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from leastwrong.holdout.tuning import tune
from leastwrong.moments.moments import Indices, Mask
from leastwrong.moments.rows import add_up
from leastwrong.prediction.line import LinePredictor
from leastwrong.problems.gather import gather
from leastwrong.problems.options import Method, Options
from leastwrong.problems.passes import Passes
from leastwrong.problems.problem import Problem
from leastwrong.tables.batch import Batch
from leastwrong.tables.views import Changed
from leastwrong.terms.blocks import weights_of
from leastwrong.terms.planning import Planned

type Chosen = Callable[[Batch, Indices], Mask]  # some rows of a batch, given their positions


class _Part(Changed):
    """A table that has been read, with the target blank in all but the `chosen` rows."""

    def __init__(self, passes: Passes, chosen: Chosen) -> None:
        sample, target = passes.sample, passes.design.plan.target.predicted.inputs[0]

        def hide(batch: Batch) -> Batch:
            kept = chosen(batch, batch.start + np.arange(batch.size))
            answers = np.where(kept, batch.numbers(target), np.nan)
            return replace(batch, values={**batch.values, target: answers})

        super().__init__(passes.table, hide, [target])
        self._sample = sample.batch.take(np.flatnonzero(chosen(sample.batch, sample.positions)))

    def sample(self, names: Sequence[str]) -> Batch:
        return self._sample


def refitted_squares(
    problem: Problem, method: Method, smear: float, learned: Chosen, scored: Chosen
) -> float:
    """The weighted squares of the residuals of the `scored` rows, in the target's own values."""
    assert problem.passes is not None
    plan, options = problem.plan, Options(replace(method, descent=None), holdout="none")
    part, _ = gather(_Part(problem.passes, learned), Planned(plan, []), options, assessed=False)
    part, tuning = tune(part, options)
    predictor = LinePredictor.of(part.design, part.shift, part.solve(tuning.method).solution, smear)
    scale = plan.target.own_scale(problem.shift)

    def squares(batch: Batch) -> tuple[float]:
        batch = batch.take(np.flatnonzero(scored(batch, batch.start + np.arange(batch.size))))
        predictions = predictor.predict(batch)
        predictions[np.isnan(predictions) & ~np.isnan(predictor.fitted(batch))] = np.inf  # overflow
        residuals = (plan.target.predicted.values(plan.reading(batch)) - predictions) * scale
        weights = weights_of(plan, batch)
        with np.errstate(over="ignore", invalid="ignore"):
            return (float(np.nansum(residuals**2 * (1 if weights is None else weights))),)

    return float(problem.passes.table.reduce(plan.names, squares, add_up)[0])
