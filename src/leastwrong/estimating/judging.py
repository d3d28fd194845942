"""Work out how wrong a solution is on its own rows, and will be on new ones."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from leastwrong.assess import folded, rowwise
from leastwrong.assess.findings import Evidence
from leastwrong.assess.inference import finite, unscaled
from leastwrong.assess.ranges import FEWEST_MISSES, Ranges, Spreading
from leastwrong.assess.rowwise import Examined, RowFit, RowSums
from leastwrong.estimating.options import Options
from leastwrong.estimating.solving import Solved
from leastwrong.estimating.survey import Survey
from leastwrong.moments.moments import Array
from leastwrong.moments.rows import Rows

_MOST_REPEATS = 20_000


@dataclass(frozen=True)
class Judged:
    """Errors are in the target's own units, and None where they cannot be given."""

    rmse: float | None
    smear: float
    ranges: Ranges | None
    holdout_rmse: float | None = None
    baseline_rmse: float | None = None  # of guessing the average, in the same test
    untested: int = 0
    leverage: float | None = None  # a row with more is unlike any that was seen
    sums: RowSums | None = None
    evidence: Evidence | None = None


def judge(solved: Solved, options: Options) -> Judged:
    survey, solution, passes = solved.survey, solved.solution, solved.survey.passes
    plan, totals, rss = survey.plan, survey.totals, float(solution.rss[0])
    dof = totals.observations - solution.rank
    classical = None
    if solved.is_least_squares and dof > 0:
        classical = Ranges(
            "classical", math.sqrt(rss / dof / _mean_weight(survey)), dof, _mean_weight(survey)
        )
    if passes is None:  # an update: smearing falls back on normal theory
        if plan.log_target:
            return Judged(None, math.exp(min(700, rss / totals.weight / 2)), classical)
        return Judged(_root(survey, rss / totals.weight), 1.0, classical)

    misses, smear, squares = solution.misses[:, 0], None, rss
    mean = survey.moments.total[0, -1] / totals.weight
    if plan.log_target:
        smear, squares = rowwise.smeared(
            passes(partial(rowwise.log_sums, misses))[0], totals.weight
        )
        mean = survey.moments.mean[_original(survey)] / math.exp(survey.shift.origin[-1])
    spread = solution.spread or solved.exact.spread
    if solved.exact.shortest and not solved.penalty.ridge:
        spread = None
    fit = RowFit(
        misses,
        spread,
        plan.counts,
        totals.weight,
        rss,
        solution.rank,
        dof,
        mean,
        smear,
        options.errors,
    )
    seen = rowwise.examine(fit, passes.sampled())

    sums, leverage = None, None
    if spread is not None:
        wanted = solved.method == "loo" or options.errors != "classical" or _has_extremes(survey)
        if wanted and not passes.whole:
            sums = passes(
                lambda rows: rowwise.summarise(fit, rowwise.examine(fit, rows)), RowSums.merge
            )
        else:
            sums = rowwise.summarise(fit, seen)
        leverage = sums.leverage * (1.25 if wanted or passes.whole else 2)
    judged = Judged(
        _root(survey, squares / totals.weight),
        smear or 1.0,
        classical,
        leverage=leverage,
        sums=sums,
    )

    # A row's miss had it been left out, less the part that its own leverage adds.
    unseen = None
    if (
        seen.unseen is not None
        and seen.own is not None
        and (solved.is_least_squares or solved.method == "loo")
    ):
        unseen = (
            seen.unseen * np.sqrt(np.abs(1 - seen.own)) if solved.is_least_squares else seen.unseen
        )
    if solved.method == "loo" and sums is not None:
        held, plain, weight = sums.squares.tolist()
        if weight > totals.weight / 2:
            judged = replace(
                judged,
                holdout_rmse=_root(survey, held / weight),
                baseline_rmse=_root(survey, plain / weight),
            )
    elif solved.method and solved.refit:
        judged, refitted = _in_folds(
            judged, solved, fit, solved.method == "forward" or unseen is None
        )
        unseen = unseen if refitted is None else refitted
    elif unseen is None and dof > totals.observations / 2:
        unseen = seen.misses * (totals.observations / dof)  # generalised cross-validation
    return _with_ranges(judged, solved, options, seen, unseen)


def _original(survey: Survey) -> int:
    """Where the moments hold the target's own column, counted from the end."""
    plan = survey.plan
    return plan.place[plan.targets[0].args[0]] - len(plan.dense) if plan.log_target else -1


def _root(survey: Survey, mse: float) -> float | None:
    if survey.plan.log_target:
        return finite(math.sqrt(mse) * math.exp(survey.shift.origin[-1]))
    return unscaled(math.sqrt(mse), survey.totals.exponent)


def flat_rmse(survey: Survey) -> float | None:
    """The typical miss of guessing the average, on the rows used."""
    j = _original(survey)
    return unscaled(math.sqrt(survey.moments.variance[j]), int(survey.shift.exponent[j]))


def _mean_weight(survey: Survey) -> float:
    return survey.totals.weight / survey.totals.observations


def _has_extremes(survey: Survey) -> bool:
    """Whether one row holds a tenth of some column's variance. The sample would miss it."""
    moments = survey.moments
    mean, scale = moments.mean * moments.shift.scale, moments.shift.scale
    reach = np.maximum(moments.high * scale - mean, mean - moments.low * scale)
    return bool(
        ((reach**2 > 0.1 * moments.count * moments.variance) & (moments.variance > 0)).any()
    )


def _in_folds(
    judged: Judged, solved: Solved, fit: RowFit, wanted: bool
) -> tuple[Judged, Array | None]:
    """The held-out figures and, if `wanted`, the sample's held-out misses."""
    assert solved.refit is not None
    fits, survey = solved.refit()
    moments, passes = survey.moments, survey.passes
    if passes is None or not fits.weight > 1e-9 * moments.weight:
        return judged, None
    squares = fits.squares
    if fit.smear is not None:

        def in_units(rows: Rows) -> tuple[float]:
            return (float(np.nansum(rows.weighted(fit.in_units(rows, fits.misses_of(rows)) ** 2))),)

        (squares,) = passes(in_units)
    tests = folded.splits(moments.rows, solved.method == "forward")
    ends = np.array([0, _original(survey)])
    plain = folded.average_squares(
        moments.cross[:, ends[:, None], ends], tests[-1:] if solved.method == "split" else tests
    )
    judged = replace(
        judged,
        holdout_rmse=_root(survey, squares / fits.weight),
        baseline_rmse=unscaled(math.sqrt(plain), int(survey.shift.exponent[ends[1]])),
        untested=fits.untested,
    )
    return judged, fits.misses_of(passes.sampled()) if wanted else None


def _with_ranges(
    judged: Judged, solved: Solved, options: Options, seen: Examined, unseen: Array | None
) -> Judged:
    survey, rows = solved.survey, seen.rows
    scale: Array | float = 1.0
    if rows.weights is not None and not survey.plan.counts:
        scale = np.sqrt(rows.weights / _mean_weight(survey))
    predictions, misses = rows.dense[:, -1] - seen.misses, seen.misses * scale
    ranges = judged.ranges
    own_misses = not solved.is_least_squares or (solved.method == "forward" and unseen is not None)
    if unseen is not None and not (options.interval == "classical" and ranges):
        known = np.flatnonzero(~np.isnan(unseen))
        if rows.weights is not None and survey.plan.counts and len(known):
            ends = np.cumsum(rows.weights[known])
            repeats = int(min(ends[-1], _MOST_REPEATS))
            known = known[np.searchsorted(ends, (np.arange(repeats) + 0.5) * (ends[-1] / repeats))]
        held = (unseen * scale)[known]
        if len(held) >= FEWEST_MISSES:
            spreading = Spreading.of(predictions[known], held)
            if own_misses or not spreading.looks_normal():
                sigma = math.sqrt(held @ held / len(held))
                ranges = Ranges(
                    "by_size", sigma, len(held), _mean_weight(survey), *spreading.by_size()
                )
        elif own_misses and len(held):
            ranges = Ranges("scaled", math.sqrt(held @ held / len(held)), len(held))
    evidence = None
    if (
        survey.passes
        and len(rows)
        and float(solved.solution.rss[0]) > 1e-20 * survey.totals.total
        and misses.any()
    ):
        time, sample = survey.plan.time, survey.passes.sample
        times = (
            sample.batch.numbers(time)[np.searchsorted(sample.positions, rows.positions)]
            if time
            else None
        )
        dof = survey.totals.observations - solved.solution.rank
        evidence = Evidence(
            survey.design, rows, misses, Spreading.of(predictions, misses), dof, times
        )
    return replace(judged, ranges=ranges, evidence=evidence)
