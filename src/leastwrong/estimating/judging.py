"""Work out how wrong a solution is on its own rows, and will be on new ones."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leastwrong.assess import refusals, rowwise
from leastwrong.assess.findings import Evidence
from leastwrong.assess.ranges import FEWEST_MISSES, Ranges, Spreading
from leastwrong.assess.rowwise import Examined, RowFit, RowSums
from leastwrong.caching import cached
from leastwrong.estimating.holdout import UNTESTED, HeldOut, held_out
from leastwrong.estimating.lone_rows import exceptions_for
from leastwrong.estimating.options import Options
from leastwrong.estimating.passes import Passes
from leastwrong.estimating.solving import Solved
from leastwrong.estimating.survey import Survey
from leastwrong.moments.moments import Array, Indices
from leastwrong.moments.rows import Rows
from leastwrong.solvers.system import Spread

_MOST_REPEATS = 20_000
_LEVERAGE_WORK = 5_000_000


@dataclass(frozen=True)
class Judged:
    rmse: float | None  # in the target's own units
    smear: float
    ranges: Callable[[], Ranges | None]
    held: HeldOut = UNTESTED
    leverage: float | None = None  # a row with more is unlike any that was seen
    sums: RowSums | None = None
    evidence: Callable[[], Evidence | None] = lambda: None


def judge(solved: Solved, options: Options) -> Judged:
    survey, passes = solved.survey, solved.survey.passes
    assert passes is not None
    fit, squares = _row_fit(solved, options, passes)
    wanted = solved.method == "loo" or options.errors != "classical"
    sums = leverage = None
    if fit.spread is not None and (passes.whole or wanted or _has_extremes(survey)):
        sample = rowwise.examine(fit, passes.sampled())
        if passes.whole:
            sums = rowwise.summarise(fit, sample)
        else:
            sums = passes(
                lambda rows: rowwise.summarise(fit, rowwise.examine(fit, rows)), RowSums.merge
            )
        leverage = 1.25 * sums.leverage
    else:
        sample = Examined(rows := passes.sampled(), rows.times(fit.misses))
        if fit.spread is not None:
            leverage = _sampled_leverage(fit.spread, rows)

    held = held_out(solved, options, fit, sample, sums)
    ordered = _Ordered(fit, sample.rows)
    return Judged(
        survey.in_units(squares / survey.totals.weight),
        fit.smear or 1.0,
        lambda: _ranges(solved, options, ordered, held),
        held,
        leverage,
        sums,
        lambda: _evidence(solved, sample.misses, ordered, passes),
    )


def classical_ranges(solved: Solved) -> Ranges | None:
    totals = solved.survey.totals
    if not solved.is_least_squares or solved.dof <= 0:
        return None
    sigma = math.sqrt(solved.solution.rss[0] / solved.dof / totals.mean_weight)
    return Ranges("classical", sigma, solved.dof, totals.mean_weight)


def _row_fit(solved: Solved, options: Options, passes: Passes) -> tuple[RowFit, float]:
    """Also gives the sum of the squared misses, which for a log target takes a pass."""
    survey, solution = solved.survey, solved.solution
    weight, misses, rss = survey.totals.weight, solution.misses[:, 0], float(solution.rss[0])
    smear, squares = None, rss
    if survey.plan.log_target:
        smear, squares = rowwise.smeared(
            passes(lambda rows: rowwise.log_sums(misses, rows))[0], weight
        )
    refused = exceptions = None
    if solved.method == "loo":
        refused = refusals.one_by_one(survey.design, survey.moments, survey.shift)
        exceptions = exceptions_for(solved)
    fit = RowFit(
        misses,
        solved.spread,
        survey.plan.counts,
        weight,
        rss,
        solution.rank,
        solved.dof,
        survey.target_mean(),
        smear,
        options.errors,
        refused,
        exceptions,
    )
    return fit, squares


def _sampled_leverage(spread: Spread, rows: Rows) -> float:
    """Twice the most in the sample. With many terms leverages vary little, and a few rows do."""
    step = 1 + len(rows) * spread.factor.shape[1] ** 2 // _LEVERAGE_WORK
    some = rows.take(np.arange(0, len(rows), min(step, 1 + len(rows) // 64))) if step > 1 else rows
    return 2 * float(spread.leverage(some).max(initial=0))


def _has_extremes(survey: Survey) -> bool:
    """Whether one row holds a tenth of some column's variance. The sample would miss it."""
    moments, scale = survey.moments, survey.moments.shift.scale
    mean = moments.mean * scale
    reach = np.maximum(moments.high * scale - mean, mean - moments.low * scale)
    return bool(
        ((reach**2 > 0.1 * moments.count * moments.variance) & (moments.variance > 0)).any()
    )


@dataclass
class _Ordered:
    fit: RowFit
    rows: Rows

    @cached
    def by_prediction(self) -> tuple[Indices, Array]:
        """The rows' order, and their predictions in that order.

        Rows with the same features must tie exactly, so rounding errors are rounded away.
        """
        coefficients = -self.fit.misses
        coefficients[-1] = 0
        predictions = self.rows.times(coefficients)
        order = predictions.argsort()
        predictions = predictions[order]
        if len(order) and (
            grid := 2.0 ** (math.frexp(max(-predictions[0], predictions[-1]))[1] - 30)
        ):
            predictions = np.rint(predictions / grid) * grid
        return order, predictions


def _evened(survey: Survey, rows: Rows, misses: Array) -> Array:
    """The misses as they would be for rows of average weight."""
    if rows.weights is None or survey.plan.counts:
        return misses
    return np.asarray(misses * np.sqrt(rows.weights / survey.totals.mean_weight))


def _ranges(
    solved: Solved,
    options: Options,
    ordered: _Ordered,
    held: HeldOut,
) -> Ranges | None:
    """The t interval if theory and the held-out misses allow it, or else one from those misses."""
    survey, classical, unseen = solved.survey, classical_ranges(solved), held.misses
    trusted = classical is not None and solved.method != "forward"
    few = survey.totals.observations < FEWEST_MISSES
    if unseen is None or (classical and options.interval == "classical") or (trusted and few):
        return classical
    rows, (order, predictions) = ordered.rows, ordered.by_prediction
    misses = _evened(survey, rows, unseen)[order]
    known = (misses == misses).nonzero()[0]
    if rows.weights is not None and survey.plan.counts and len(known):
        ends = np.cumsum(rows.weights[order[known]])
        repeats = int(min(ends[-1], _MOST_REPEATS))
        known = known[np.searchsorted(ends, (np.arange(repeats) + 0.5) * (ends[-1] / repeats))]
    spreading, count = Spreading(predictions[known], misses[known]), len(known)
    if not count or (trusted and (count < FEWEST_MISSES or spreading.looks_normal())):
        return classical
    sigma = math.sqrt(spreading.misses @ spreading.misses / count)
    if count < FEWEST_MISSES:
        if held.rmse is not None and not survey.plan.log_target:  # from all the rows
            sigma = math.ldexp(held.rmse, -survey.totals.exponent)
        return Ranges("scaled", sigma, count)
    return Ranges("by_size", sigma, count, survey.totals.mean_weight, *spreading.by_size())


def _evidence(solved: Solved, misses: Array, ordered: _Ordered, passes: Passes) -> Evidence | None:
    """None for an exact or minimum-norm fit, whose misses say nothing about the data."""
    survey, rows, (order, predictions) = solved.survey, ordered.rows, ordered.by_prediction
    misses = _evened(survey, rows, misses)
    if (
        solved.solution.rss[0] <= 1e-20 * survey.totals.total
        or solved.solution.shortest
        or not misses.any()
    ):
        return None
    times = None
    if survey.plan.time:
        times = passes.sample.batch.numbers(survey.plan.time)[
            np.searchsorted(passes.sample.positions, rows.positions)
        ]
    return Evidence(
        survey.design, rows, misses, Spreading(predictions, misses[order]), solved.dof, times
    )
