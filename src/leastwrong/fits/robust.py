"""A shape that a few wild rows do not move.

Whether a row is wild depends on the shape: the end of a steep curve is far from any line. So the
first search sees every row, with Huber's line holding the wildest in. Later ones do without the
rows that lie far outside the ranges of the one before.
"""

import operator
from dataclasses import replace
from functools import partial

import numpy as np

from leastwrong.fits.single import fit_planned
from leastwrong.moments.moments import Array, Indices
from leastwrong.notes.robust import on_wild
from leastwrong.prediction.forecast import forecast
from leastwrong.prediction.predictor import Predictor
from leastwrong.problems.huber import WILD, check_share_of_wild
from leastwrong.problems.options import Options
from leastwrong.results.figures import RobustFigures
from leastwrong.results.result import Result, StoredResult
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table
from leastwrong.tables.views import for_many_passes, with_blanks, with_column
from leastwrong.terms.blocks import usable
from leastwrong.terms.planning import Planned

_MOST_ROUNDS = 3
_LEVEL, _DEVIATIONS = 0.8, 1.2816  # a range that wild rows hardly widen, and how far that reaches
_HELD = 8.0  # deviations from the line, in the first search


def fit_robustly(table: Table, planned: Planned, options: Options) -> Result:
    """Huber's line, unless a shape or a forecast does better on the ordinary rows."""
    table, target = for_many_passes(table, planned.plan.names), planned.plan.target.predicted.label
    as_line = replace(options, shape="line", horizon=None, holidays=None)
    line, plain = fit_planned(table, planned, as_line), replace(options, robust=False)
    # A forecast knows only its last level, so the wild rows are found with the date as a trend.
    undated = replace(as_line, shape="auto", robust=False, holdout="kfold")
    actual, prediction, deviation = _judged(table, line.predictor)
    held = np.clip(actual, prediction - _HELD * deviation, prediction + _HELD * deviation)
    held = np.clip(np.where(np.isnan(held), actual, held), np.nanmin(actual), np.nanmax(actual))
    first = fit_planned(with_column(table, target, held), planned, undated)
    wild = _wildest_first(table, first if first.figures.shape == "shaped" else line)

    for rounds in range(1, _MOST_ROUNDS + 1):
        check_share_of_wild(len(wild), line.figures.rows)
        is_wild = np.isin(np.arange(len(actual)), wild)
        ordinary = with_blanks(table, target, is_wild)
        result = fit_planned(ordinary, replace(planned, set_aside=len(wild)), plain)
        if result.predictor.outlook is not None:
            break
        if result.figures.shape == "line":
            return StoredResult.of(line)
        if rounds == _MOST_ROUNDS or set(again := _wildest_first(table, result)) == set(wild):
            break
        wild = again
    figures, remarks = result.figures, result.remarks
    robust = RobustFigures(scale=None, downweighted=len(wild), wild=len(wild))
    notes = [*on_wild(table, wild, "no weight"), *remarks.notes]
    return replace(
        StoredResult.of(result),
        figures=replace(figures, rows=figures.rows + len(wild), robust=robust),
        remarks=remarks._replace(
            notes=_without_advice(notes), findings=_without_advice(remarks.findings)
        ),
    )


def _without_advice(notes: list[str]) -> list[str]:
    return [note.replace(", or add --robust", "") for note in notes]


def _judged(table: Table, predictor: Predictor) -> Array:
    """Each row's target, its prediction, and the deviation of such rows on its side of that."""
    parts = table.reduce(predictor.plan.names, partial(_in_batch, predictor), operator.add)
    return np.hstack(parts)


def _in_batch(predictor: Predictor, batch: Batch) -> list[Array]:
    plan, made = predictor.plan, forecast(predictor, batch, _LEVEL)
    actual, (known, weights) = batch.numbers(plan.target.predicted.label), usable(plan, batch)
    prediction, low, high = map(made.numbers, ("prediction", "low", "high"))
    reach = np.maximum(
        np.where(actual > prediction, high - prediction, prediction - low), (high - low) / 2
    )
    deviation = np.where(known, reach / _DEVIATIONS, np.nan)
    if plan.weights and not plan.counts and predictor.ranges:
        deviation *= (
            np.sqrt(np.mean(weights[known]) / np.where(known, weights, 1)) if known.any() else 1
        )
    return [np.array([actual, prediction, deviation])]


def _wildest_first(table: Table, result: Result) -> Indices:
    actual, prediction, deviation = _judged(table, result.predictor)
    with np.errstate(all="ignore"):
        distances = np.abs(actual - prediction) / deviation
    wild = np.flatnonzero(distances > WILD)
    return wild.take(np.argsort(-distances[wild], kind="stable"))
