"""Test a fit with absorbed categories by really making it again, once for each trial."""

from dataclasses import dataclass, replace

import numpy as np

from leastwrong.holdout import refusals
from leastwrong.holdout.held_out import HeldOut, Refused
from leastwrong.moments.moments import Array, Indices
from leastwrong.moments.rows import Rows
from leastwrong.problems.fixed_effects import FixedEffects, within
from leastwrong.problems.options import Method
from leastwrong.problems.within import Within
from leastwrong.terms.target import Target


@dataclass(frozen=True)
class _Scorer:
    """One trial's fit. It holds no table, so that Dask can send it to a worker."""

    absorbed: tuple[FixedEffects, ...]
    by_position: list[Indices]
    to_residuals: Array
    refuses: refusals.Refusals | None
    target: Target
    smear: float
    average: float

    def residuals(self, rows: Rows) -> Array:
        """NaN for a row with a level that the trial never saw."""
        codes = list(map(rows.own, self.by_position))
        residuals = within(self.absorbed, codes, rows).times(self.to_residuals)
        for category, levels in zip(self.absorbed, codes, strict=True):
            residuals[category.weights[levels] == 0] = np.nan
        return np.where(self.refuses(rows), np.nan, residuals) if self.refuses else residuals

    def sums(self, rows: Rows) -> tuple[Array, Refused]:
        """The squares of the misses, and of the average's, and the weight that they are of."""
        residuals = self.residuals(rows)
        weights = np.where(refused := np.isnan(residuals), 0, rows.each_weight)
        misses = self.target.own_residuals(rows, np.nan_to_num(residuals), self.smear)
        flat = self.target.own_values(rows) - self.average
        sums = np.array([misses**2 @ weights, flat**2 @ weights, weights.sum()])
        return sums, Refused.among(rows, refused)


def in_trials(problem: Within, method: Method, smear: float) -> HeldOut:
    passes, totals, target = problem.whole.passes, problem.totals, problem.plan.target
    assert passes is not None
    sample, by_position = passes.sampled(), [member.codes for member in problem.members]
    trials = problem.split.trials(totals.fold_rows)
    refuses = refusals.in_trials(problem, trials)
    residuals, sums, refused = np.full(len(sample), np.nan), np.zeros(3), Refused()
    for learned, scored in trials:
        trial, average = problem.trial(learned), totals.own_mean(list(learned))
        to_residuals = trial.solve(method).to_residuals
        scorer = _Scorer(trial.absorbed, by_position, to_residuals, refuses, target, smear, average)
        fold = replace(passes, only=(scored,), usable=int(totals.fold_rows[scored]))
        own_sums, own_refused = fold(scorer.sums)
        sums, refused = sums + own_sums, refused + own_refused
        residuals[sample.folds == scored] = scorer.residuals(fold.sampled())
    if not (weight := sums[2]):
        return HeldOut(problem.split, refused=refused)
    rmse, baseline_rmse = problem.rmse(sums[0] / weight), problem.rmse(sums[1] / weight)
    return HeldOut(problem.split, rmse, baseline_rmse, residuals, refused)
