"""Make ranges that hold their share of new rows: by theory, or from the held-out residuals."""

import math

import numpy as np

from leastwrong.holdout.held_out import HeldOut
from leastwrong.inference.scatter import SampleOrder, Scatter, evened
from leastwrong.prediction.ranges import Ranges
from leastwrong.problems.options import Interval
from leastwrong.problems.problem import Estimate, Problem

_FEWEST_RESIDUALS = 500  # for quantiles; fewer give only a scale
_MOST_REPEATS = 20_000


def ranges_of(
    problem: Problem,
    estimate: Estimate,
    held_out: HeldOut,
    interval: Interval,
    order: SampleOrder | None,
) -> Ranges | None:
    """The t interval if theory and the held-out residuals allow it, or else one from those."""
    totals, classical = problem.totals, classical_ranges(problem, estimate)
    trusted = classical is not None and (held_out.split is None or held_out.split.exchangeable)
    if order is None or held_out.residuals is None or (classical and interval == "classical"):
        return classical
    if trusted and totals.observations < _FEWEST_RESIDUALS:
        return classical

    rows, (ranks, predictions) = order.rows, order.by_prediction
    residuals = evened(problem, rows, held_out.residuals)[ranks]
    known = np.flatnonzero(~np.isnan(residuals))
    if rows.weights is not None and problem.plan.counts and len(known):  # as if written out
        ends = np.cumsum(rows.weights[ranks[known]])
        repeats = int(min(ends[-1], _MOST_REPEATS))
        known = known[np.searchsorted(ends, (np.arange(repeats) + 0.5) * (ends[-1] / repeats))]
    scatter, count = Scatter(predictions[known], residuals[known]), len(known)
    if not count or (trusted and (count < _FEWEST_RESIDUALS or scatter.looks_normal())):
        return classical

    sigma = math.sqrt(scatter.residuals @ scatter.residuals / count)
    if held_out.split and (groups := held_out.split.groups(rows.positions)) is not None:
        from leastwrong.holdout.new_groups import independent_count

        count = independent_count(scatter.residuals, groups[ranks[known]])
    if count >= _FEWEST_RESIDUALS:
        return Ranges("by_size", sigma, count, totals.mean_weight, *scatter.by_size())
    if held_out.rmse is not None and not problem.plan.target.transformed:  # from all the rows
        sigma = math.ldexp(held_out.rmse, -totals.exponent)
    return Ranges("scaled", sigma, count)


def classical_ranges(problem: Problem, estimate: Estimate) -> Ranges | None:
    dof, mean_weight = problem.dof(estimate), problem.totals.mean_weight
    if not estimate.is_least_squares or dof <= 0:
        return None
    return Ranges("classical", math.sqrt(estimate.rss / dof / mean_weight), dof, mean_weight)
