"""Work out how wrong an estimate is on its own rows, and will be on new ones."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from leastwrong.holdout.held_out import HeldOut
from leastwrong.holdout.in_folds import in_folds
from leastwrong.holdout.tuning import Tuning
from leastwrong.inference.covariance import RobustSums
from leastwrong.inference.influence import Influence, influence_of
from leastwrong.inference.residuals import Residuals, residuals_of
from leastwrong.moments.moments import Array, Moments
from leastwrong.moments.rows import Rows
from leastwrong.problems.factorised import Factorised
from leastwrong.problems.options import Options
from leastwrong.problems.problem import Estimate, Problem
from leastwrong.problems.route import by_position
from leastwrong.solvers.system import InverseGram

if TYPE_CHECKING:
    from leastwrong.holdout.one_by_one import LeaveOneOut, LeftOutSums
    from leastwrong.inference.clusters import ClusterSums
    from leastwrong.problems.within import Within

_LEVERAGE_WORK = 5_000_000


class RowSums(NamedTuple):
    """What one pass finds from each row's own residual."""

    influence: Influence
    sandwich: RobustSums | ClusterSums | None
    left_out: LeftOutSums | None

    def merge(self, other: RowSums) -> RowSums:
        pairs: Any = zip(self, other, strict=True)
        return RowSums._make(ours and ours + theirs for ours, theirs in pairs)


@dataclass(frozen=True)
class Assessment:
    rmse: float | None  # in the target's own units
    smear: float = 1.0
    held_out: HeldOut = HeldOut()  # noqa: RUF009  (it is a tuple)
    residuals: Array | None = None  # of the sample's rows
    leverage: float | None = None  # a row with more is unlike any that was seen
    sums: RowSums | None = None


def assess(problem: Problem, estimate: Estimate, tuning: Tuning, options: Options) -> Assessment:
    """`problem` is the one that was solved, and so has only the terms that tuning kept."""
    passes, totals = problem.passes, problem.totals
    assert passes is not None
    to_residuals, inverse_gram = estimate.to_residuals, estimate.inverse_gram
    smear, rss = problem.plan.target.correction(passes, to_residuals, totals.weight, estimate.rss)
    tested = options.holdout != "none"
    leaves_one_out = tested and problem.split.folds == 1 and not estimate.stopped_short
    leave_one_out = None
    if leaves_one_out:
        from leastwrong.holdout.one_by_one import LeaveOneOut, one_by_one

        leave_one_out = LeaveOneOut.of(problem, estimate, smear)

    needed = leaves_one_out or options.errors != "classical"
    sample = sums = leverage = None
    if inverse_gram and (passes.all_sampled or needed or _has_extremes(problem.moments)):
        sample, sums = _examined(problem, estimate, options, leave_one_out)
        leverage = 1.25 * sums.influence.leverage
    elif inverse_gram:
        leverage = _sampled_leverage(inverse_gram, passes.sampled())
    residuals = sample.values if sample else passes.sampled().times(to_residuals)

    if sums and sums.left_out:
        held_out = one_by_one(problem, estimate, options.method, smear, sums.left_out)
    elif tested and not leaves_one_out:
        held_out = _in_folds(problem, estimate, tuning, options, smear)
    else:
        held_out = HeldOut(problem.split if tested else None)
    for_ranges = _for_ranges(problem, estimate, held_out, residuals, sample, leave_one_out)
    held_out = held_out._replace(residuals=for_ranges)
    return Assessment(problem.rmse(rss / totals.weight), smear, held_out, residuals, leverage, sums)


def _examined(
    problem: Problem, estimate: Estimate, options: Options, leave_one_out: LeaveOneOut | None
) -> tuple[Residuals, RowSums]:
    """The sample's residuals, and the sums over those of all the rows."""
    passes, inverse_gram, errors = problem.passes, estimate.inverse_gram, options.errors
    assert passes is not None and inverse_gram is not None
    examine: Callable[[Rows], Residuals] = partial(
        residuals_of, estimate.to_residuals, inverse_gram, problem.plan.counts
    )
    influence = partial(influence_of, estimate.rss, estimate.solution.rank, problem.dof(estimate))

    for_errors: Callable[[Residuals], RobustSums | ClusterSums] | None = None
    if errors == "clustered":
        from leastwrong.inference.clusters import ClusterSums, clusterings

        for_errors = partial(ClusterSums.of, clusterings(problem.groups), inverse_gram)
    elif errors != "classical":
        for_errors = partial(RobustSums.of, errors, inverse_gram)

    def summed(residuals: Residuals) -> RowSums:
        left_out = leave_one_out.sums(residuals) if leave_one_out else None
        return RowSums(influence(residuals), for_errors and for_errors(residuals), left_out)

    sample = examine(passes.sampled())
    if passes.all_sampled:
        return sample, summed(sample)
    return sample, passes(lambda rows: summed(examine(rows)), RowSums.merge)


def _in_folds(
    problem: Problem, estimate: Estimate, tuning: Tuning, options: Options, smear: float
) -> HeldOut:
    if problem.absorbed:
        from leastwrong.holdout.in_trials import in_trials

        return in_trials(cast("Within", problem), estimate.method, smear)
    refit = options.method if problem.direct and not estimate.stopped_short else None
    if tuning.nested and not estimate.stopped_short:
        return in_folds(tuning.nested.problem, tuning.nested.fits(problem, estimate), refit, smear)
    if problem.split.folds == 1 and isinstance(problem, Factorised):  # the shortcut was foreseen
        problem = problem.split_by(by_position(problem.plan, problem.totals.rows))
    return in_folds(problem, estimate.fold_fits or problem.fold_fits(estimate), refit, smear)


def _for_ranges(
    problem: Problem,
    estimate: Estimate,
    held_out: HeldOut,
    residuals: Array,
    sample: Residuals | None,
    leave_one_out: LeaveOneOut | None,
) -> Array | None:
    """The sample's residuals as they would be on new rows, from the best source that there is."""
    if held_out.split and not held_out.split.exchangeable:
        return held_out.residuals
    if sample and (estimate.is_least_squares or leave_one_out):
        found = sample.left_out
        if estimate.is_least_squares:  # a range adds the new row's leverage, so the old one's goes
            found = found * np.sqrt(np.abs(1 - sample.leverage))
        refuses = leave_one_out.refuses if leave_one_out else None
        return np.where(refuses(sample.rows), np.nan, found) if refuses else found
    dof, observations = problem.dof(estimate), problem.totals.observations
    if held_out.split is None and dof > observations / 2:
        return residuals * (observations / dof)  # as in generalised cross-validation
    return held_out.residuals


def _sampled_leverage(inverse_gram: InverseGram, rows: Rows) -> float:
    """Twice the most in the sample. With many terms leverages vary little, and a few rows do."""
    affordable = 1 + len(rows) * inverse_gram.factor.shape[1] ** 2 // _LEVERAGE_WORK
    if (step := min(affordable, 1 + len(rows) // 64)) > 1:
        rows = rows.take(np.arange(0, len(rows), step))
    return 2 * float(inverse_gram.leverage(rows).max(initial=0))


def _has_extremes(moments: Moments | None) -> bool:
    """Whether one row holds a tenth of some column's variance. The sample would miss it."""
    if moments is None:
        return False
    scale, variance = moments.shift.scale, moments.variance
    mean = moments.mean * scale
    reach = np.maximum(moments.high * scale - mean, mean - moments.low * scale)
    return bool(((reach**2 > 0.1 * moments.count * variance) & (variance > 0)).any())
