"""Work out how wrong a solution is on its own rows, and will be on new ones."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from leastwrong.assess import rowwise
from leastwrong.assess.findings import Evidence
from leastwrong.assess.ranges import FEWEST_MISSES, Ranges, Spreading
from leastwrong.assess.rowwise import Examined, RowFit, RowSums
from leastwrong.estimating.holdout import UNTESTED, HeldOut, held_out
from leastwrong.estimating.options import Options
from leastwrong.estimating.passes import Passes
from leastwrong.estimating.solving import Solved
from leastwrong.estimating.survey import Survey
from leastwrong.moments.moments import Array, Indices
from leastwrong.moments.rows import Rows

_MOST_REPEATS = 20_000


@dataclass(frozen=True)
class Judged:
    rmse: float | None  # in the target's own units
    smear: float
    ranges: Ranges | None
    held: HeldOut = UNTESTED
    leverage: float | None = None  # a row with more is unlike any that was seen
    sums: RowSums | None = None
    evidence: Evidence | None = None


def judge(solved: Solved, options: Options) -> Judged:
    survey, passes = solved.survey, solved.survey.passes
    assert passes is not None
    fit, squares = _row_fit(solved, options, passes)
    sample = rowwise.examine(fit, passes.sampled())

    sums = leverage = None
    if fit.spread is not None:
        exact = (
            passes.whole
            or solved.method == "loo"
            or options.errors != "classical"
            or _has_extremes(survey)
        )
        if exact and not passes.whole:
            sums = passes(
                lambda rows: rowwise.summarise(fit, rowwise.examine(fit, rows)), RowSums.merge
            )
        else:
            sums = rowwise.summarise(fit, sample)
        leverage = sums.leverage * (1.25 if exact else 2)

    held = held_out(solved, fit, sample, sums)
    order, predictions = _by_prediction(fit, sample.rows)
    ranges = _ranges(solved, options, sample.rows, order, predictions, held.misses)
    evidence = _evidence(solved, sample, order, predictions, passes)
    rmse = survey.in_units(squares / survey.totals.weight)
    return Judged(rmse, fit.smear or 1.0, ranges, held, leverage, sums, evidence)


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
    smear, squares, mean = None, rss, survey.moments.total[0, -1] / weight
    if survey.plan.log_target:
        smear, squares = rowwise.smeared(
            passes(lambda rows: rowwise.log_sums(misses, rows))[0], weight
        )
        mean = survey.moments.mean[survey.own_column] / math.exp(survey.shift.origin[-1])
    counts, errors = survey.plan.counts, options.errors
    return RowFit(
        misses, solved.spread, counts, weight, rss, solution.rank, solved.dof, mean, smear, errors
    ), squares


def _has_extremes(survey: Survey) -> bool:
    """Whether one row holds a tenth of some column's variance. The sample would miss it."""
    moments, scale = survey.moments, survey.moments.shift.scale
    mean = moments.mean * scale
    reach = np.maximum(moments.high * scale - mean, mean - moments.low * scale)
    return bool(
        ((reach**2 > 0.1 * moments.count * moments.variance) & (moments.variance > 0)).any()
    )


def _by_prediction(fit: RowFit, rows: Rows) -> tuple[Indices, Array]:
    """The rows in order of their predictions, and those predictions.

    Rows with the same features must tie exactly, so rounding errors are rounded away.
    """
    coefficients = -fit.misses
    coefficients[-1] = 0
    predictions = rows.times(coefficients)
    order = predictions.argsort()
    predictions = predictions[order]
    if len(order) and (grid := 2.0 ** (math.frexp(max(-predictions[0], predictions[-1]))[1] - 30)):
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
    rows: Rows,
    order: Indices,
    predictions: Array,
    unseen: Array | None,
) -> Ranges | None:
    """The t interval if theory and the `unseen` misses allow it, or else one from those misses."""
    survey, classical = solved.survey, classical_ranges(solved)
    trusted = classical is not None and solved.method != "forward"
    few = survey.totals.observations < FEWEST_MISSES
    if unseen is None or (classical and options.interval == "classical") or (trusted and few):
        return classical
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
        return Ranges("scaled", sigma, count)
    return Ranges("by_size", sigma, count, survey.totals.mean_weight, *spreading.by_size())


def _evidence(
    solved: Solved, sample: Examined, order: Indices, predictions: Array, passes: Passes
) -> Evidence | None:
    """None for an exact or minimum-norm fit, whose misses say nothing about the data."""
    survey, rows = solved.survey, sample.rows
    misses = _evened(survey, rows, sample.misses)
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
