"""The miss on rows that the fit had not seen, by whichever test the route chose.

Every test scores the rows that `predict` would answer after a fit of the rows learned from, and
counts those that it would refuse.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leastwrong.assess import folded, refusals
from leastwrong.assess.folded import FoldFits, Split
from leastwrong.assess.inference import unscaled
from leastwrong.assess.refusals import Refusals, Refused
from leastwrong.assess.rowwise import Examined, RowFit, RowSums
from leastwrong.estimating.lone_rows import exceptional_squares
from leastwrong.estimating.options import Options
from leastwrong.estimating.refitting import Chosen, refitted_squares
from leastwrong.estimating.solving import Solved
from leastwrong.estimating.survey import Survey
from leastwrong.moments.block import ends_of
from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.moments.rows import Rows
from leastwrong.tables.batch import Batch

_SWAMPED = 1e-8  # of a column's squares: a variance this small has lost half its digits


class HeldOut(NamedTuple):
    """Errors are in the target's own units, and None where there was no test."""

    rmse: float | None = None
    baseline: float | None = None  # of guessing the average, on the same rows
    misses: Array | None = None  # of the sample's rows, for the ranges; NaN where there is none
    refused: Refused = Refused()
    far_row: int | None = None  # the position of a far-out row that makes most of the miss


UNTESTED = HeldOut()


def held_out(
    solved: Solved, options: Options, fit: RowFit, sample: Examined, sums: RowSums | None
) -> HeldOut:
    survey = solved.survey
    shortcut = None
    if solved.is_least_squares and sample.unseen is not None and sample.own is not None:
        # A range adds the new row's own leverage, so the old row's is taken out.
        shortcut = sample.unseen * np.sqrt(np.abs(1 - sample.own))

    if solved.method == "loo" and sums is not None and sample.unseen is not None:
        misses = _answered(
            sample.unseen if shortcut is None else shortcut, sample.rows, fit.refusals
        )
        return _one_by_one(solved, options, fit, sums)._replace(misses=misses)
    if solved.method:
        held = _in_folds(solved, options, fit)
        return (
            held
            if shortcut is None or solved.method == "forward"
            else held._replace(misses=shortcut)
        )
    if shortcut is None and solved.dof > survey.totals.observations / 2:
        # With no test, the misses are enlarged as in generalised cross-validation.
        return HeldOut(misses=sample.misses * (survey.totals.observations / solved.dof))
    return HeldOut(misses=shortcut)


def _answered(misses: Array, rows: Rows, refused: Refusals | None) -> Array:
    return np.where(refused(rows), np.nan, misses) if refused else misses


def _one_by_one(solved: Solved, options: Options, fit: RowFit, sums: RowSums) -> HeldOut:
    squares, plain, weight = sums.squares.tolist()
    if not weight:
        return HeldOut(refused=sums.refused)
    far_row = None
    if sums.exceptions:
        by_row = exceptional_squares(solved, options, fit, sums.exceptions)
        squares += sum(by_row.values())
        far_row = next((row for row, own in by_row.items() if own > 0.9 * squares), None)
    rmse, baseline = (solved.survey.in_units(total / weight) for total in (squares, plain))
    return HeldOut(rmse, baseline, None, sums.refused, far_row)


def _in_folds(solved: Solved, options: Options, fit: RowFit) -> HeldOut:
    assert solved.refit is not None
    fits, survey = solved.refit()
    moments, passes = survey.moments, survey.passes
    if passes is None or not fits.weight > 1e-9 * moments.weight:
        return UNTESTED
    tests = folded.splits(moments.rows, solved.method in ("forward", "split"))
    refused = refusals.in_folds(survey.design, moments, survey.shift, tests)
    misses = _answered(fits.misses_of(passes.sampled()), passes.sampled(), refused)
    repeatable = survey.route.solver == "square" and (
        solved.run is None or solved.run.outcome == "converged"
    )
    swamped = _swamped(survey, fits, tests) if repeatable else []

    if not (refused or swamped or survey.plan.log_target):  # the sums say it all
        ends = np.array([0, -1])
        plain = folded.average_squares(moments.cross[:, ends[:, None], ends], tests)
        baseline = unscaled(math.sqrt(plain), survey.totals.exponent)
        return HeldOut(survey.in_units(fits.squares / fits.weight), baseline, misses)

    squares, plain, weight, left_out = _row_by_row(survey, fit, fits, tests, refused)
    for train, test in swamped:
        learned, scored = (_in(survey, folds) for folds in (train, [test]))
        squares[test] = refitted_squares(survey, options, fit.smear or 1.0, learned, scored)
    if not weight:
        return HeldOut(refused=left_out)
    rmse, baseline = (survey.in_units(total / weight) for total in (squares.sum(), plain))
    return HeldOut(rmse, baseline, misses, left_out)


def _row_by_row(
    survey: Survey, fit: RowFit, fits: FoldFits, tests: list[Split], refused: Refusals | None
) -> tuple[Array, float, float, Refused]:
    """Each fold's squared misses, the average's, the weight scored, and the rows refused."""
    assert survey.passes is not None
    averages = np.full(len(survey.moments.rows), np.nan)  # NaN for a fold that is not scored
    for train, test in tests:
        averages[test] = survey.target_mean(list(train))

    def sums(rows: Rows) -> tuple[Array, float, float, Refused]:
        assert rows.folds is not None
        refusing = refused(rows) if refused else np.zeros(len(rows), bool)
        scored = rows.take(np.flatnonzero(~refusing & ~np.isnan(averages[rows.folds])))
        assert scored.folds is not None
        with np.errstate(over="ignore"):
            squares = scored.weighted(fit.in_units(scored, fits.misses_of(scored)) ** 2)
        plain = scored.weighted((fit.values(scored) - averages[scored.folds]) ** 2)
        return (
            np.bincount(scored.folds, squares, len(averages)).astype(float),
            float(plain.sum()),
            float(scored.each_weight.sum()),
            Refused.among(rows, refusing),
        )

    return survey.passes(sums)


def _swamped(survey: Survey, fits: FoldFits, tests: list[Split]) -> list[Split]:
    """The tests in which the sums lost a feature that does vary in the rows learned from."""
    assert survey.passes is not None
    count, cross = len(survey.plan.features), survey.moments.cross
    features, learned = np.arange(1, 1 + count), folded.learned_from(tests, len(cross))
    sums, squares = learned @ cross[:, 0], learned @ cross.diagonal(0, 1, 2)
    lost = (squares - sums**2 / sums[:, :1] < _SWAMPED * squares)[:, features]
    for scored, shaky in fits.shaky.items():
        lost[scored] |= shaky[survey.design.places[features]]
    lost &= survey.moments.variance[:count] > 0
    sample, found = survey.passes.sampled(), []
    for train, scored in tests if lost.any() else ():
        low, high = ends_of(sample.in_folds(train).dense[:, features[lost[scored]]])
        if (low < high).any():
            found.append((train, scored))
    return found


def _in(survey: Survey, chosen: Sequence[int]) -> Chosen:
    assert survey.passes is not None
    folds, time = survey.passes.folds, survey.plan.time

    def in_folds(batch: Batch, positions: Indices) -> Mask:
        return np.isin(folds.of(positions, batch.numbers(time) if time else None), chosen)

    return in_folds
