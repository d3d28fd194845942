"""A shape that a few wild rows do not move.

Whether a row is wild depends on the shape: the end of a steep curve is far from any line. So the
furthest rows are set aside first, the search is made again, and every row is judged anew.
"""

import operator
from dataclasses import replace
from functools import partial

import numpy as np

from leastwrong.fits.single import fit_planned
from leastwrong.moments.moments import Array, Indices
from leastwrong.notes.robust import on_wild
from leastwrong.notes.rows import ROBUST_ADVICE
from leastwrong.prediction.forecast import forecast
from leastwrong.prediction.predictor import Predictor
from leastwrong.problems.huber import NORMAL_MEDIAN, WILD, check_share_of_wild
from leastwrong.problems.options import Options
from leastwrong.results.figures import RobustFigures
from leastwrong.results.result import Result, StoredResult
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table
from leastwrong.tables.views import for_many_passes, with_blanks
from leastwrong.terms.blocks import usable
from leastwrong.terms.planning import Planned

_MOST_ROUNDS = 5
_FURTHEST = 1 / 4  # of the distance of the furthest row that is left: the next to go are beyond it
_LEVEL, _DEVIATIONS = 0.8, 1.2816  # a range that wild rows hardly widen, and how far that reaches
_INFLATED = 0.6  # rows that are typically this much nearer than their ranges say


def fit_robustly(table: Table, planned: Planned, options: Options) -> Result:
    """Huber's line, unless a shape or a forecast does better on the ordinary rows."""
    table = for_many_passes(table, planned.names)
    as_line = replace(options, shape="line", horizon=None, holidays=None)
    as_usual = replace(options, robust=False)
    line, first = fit_planned(table, planned, as_line), fit_planned(table, planned, as_usual)
    if first.predictor.outlook is None:
        positions, result = _set_aside(table, planned, as_usual, first, line)
        if result.figures.shape == "line":
            return line
    else:
        # A forecast knows only its last level, so the wild rows are found with the date as a trend.
        undated = replace(as_line, shape="auto", robust=False, holdout="kfold")
        first = fit_planned(table, planned, undated)
        positions, _ = _set_aside(table, planned, undated, first, line)
        result = _without(positions, table, planned, as_usual)

    figures, remarks, count = result.figures, result.remarks, len(positions)
    robust = RobustFigures(scale=None, downweighted=count, wild=count)
    notes = [*on_wild(table, positions, "no weight"), *_without_advice(remarks.notes)]
    return replace(
        StoredResult.of(result),
        figures=replace(figures, rows=figures.rows + count, robust=robust),
        remarks=remarks._replace(notes=notes, findings=_without_advice(remarks.findings)),
    )


def _set_aside(
    table: Table, planned: Planned, options: Options, result: Result, line: Result
) -> tuple[Indices, Result]:
    """From a fit of all the rows to the wild ones, the wildest first, and the fit of the others."""
    from_line = _distances(table, line.predictor)
    wild = np.zeros(len(from_line), bool)
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        is_shaped = result.figures.shape == "shaped"
        distances = _distances(table, result.predictor) if is_shaped else from_line
        furthest = distances[~wild].max() * _FURTHEST if rounds_left else 0
        if ((found := distances > max(WILD, furthest)) == wild).all():
            break
        check_share_of_wild(int(found.sum()), line.figures.rows)
        wild, result = found, _without(np.flatnonzero(found), table, planned, options)
    return np.flatnonzero(wild).take(np.argsort(-distances[wild], kind="stable")), result


def _without(wild: Indices, table: Table, planned: Planned, options: Options) -> Result:
    ordinary = with_blanks(table, planned.plan.target.predicted.label, wild)
    return fit_planned(ordinary, replace(planned, set_aside=len(wild)), options)


def _without_advice(notes: list[str]) -> list[str]:
    return [note.replace(ROBUST_ADVICE, "") for note in notes]


@np.errstate(all="ignore")
def _distances(table: Table, predictor: Predictor) -> Array:
    """Each row's miss, in deviations of such rows. Zero for one that is not usable."""
    parts = table.reduce(predictor.plan.names, partial(_in_batch, predictor), operator.add)
    misses, deviations, weights = np.hstack(parts)
    if not predictor.plan.counts:
        misses *= np.sqrt(weights / np.nanmean(weights))
    distances = np.where(weights > 0, misses / deviations, np.nan)
    if not (known := np.isfinite(distances)).any():
        return np.zeros(len(distances))
    # The wild rows that are still in the fit may have widened its ranges.
    usual = np.median(distances[known]) / NORMAL_MEDIAN
    return np.nan_to_num(distances / usual if 0 < usual < _INFLATED else distances)


def _in_batch(predictor: Predictor, batch: Batch) -> list[Array]:
    plan, made = predictor.plan, forecast(predictor, batch, _LEVEL)
    actual, (known, weights) = batch.numbers(plan.target.predicted.label), usable(plan, batch)
    prediction, low, high = map(made.numbers, ("prediction", "low", "high"))
    on_its_side = np.where(actual > prediction, high - prediction, prediction - low)
    deviations = np.maximum(on_its_side, (high - low) / 2) / _DEVIATIONS
    return [np.array([np.abs(actual - prediction), deviations, np.where(known, weights, np.nan)])]
