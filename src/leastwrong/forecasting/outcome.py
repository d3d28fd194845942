"""Keep the line if the series neither drift nor have a season, and otherwise make their shape."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwrong.forecasting import signs
from leastwrong.forecasting.calibration import calibrated
from leastwrong.forecasting.courses import at_ticks, bounds_of
from leastwrong.forecasting.forward import fitted_forward, rms
from leastwrong.forecasting.past import Past, kept_past, recent_ticks
from leastwrong.forecasting.pieces import spread_of, whole_shape
from leastwrong.forecasting.usual import usual_features
from leastwrong.inference.why import added_by_feature
from leastwrong.moments.moments import Array, Indices
from leastwrong.prediction.outlook import Outlook, Tried, largest_series
from leastwrong.prediction.predictor import Predictor
from leastwrong.prediction.shaped import ShapedPredictor
from leastwrong.problems.problem import Problem
from leastwrong.shapes.node_rows import Locator
from leastwrong.tables.batch import Levels
from leastwrong.timeline.calendar_columns import calendar_columns
from leastwrong.timeline.timeline import DatedRows, Timeline

_DOUBTED_ROWS = 2_000
_PARTS = 12  # of a cycle that is a curve, in the test for it


class Predicted(NamedTuple):
    start: int  # the first tick that it had not seen
    rows: DatedRows
    predicted: Array


class Forecaster(NamedTuple):
    predictor: ShapedPredictor
    past: Past
    rmse: float
    holdout_rmse: float | None
    misses: Array  # of the known rows


def shows_time(line: Predictor, rows: DatedRows) -> bool:
    """Whether the line's residuals drift, or have a season."""
    some = signs.some_series(rows)
    residuals = some.actual - line.predict(some.batch)
    if spelt_out := calendar_columns(some):  # what the line has of a season is one all the same
        _, added = added_by_feature(line, None, some.batch)
        residuals += sum(added[name] for name in spelt_out) * line.slopes(np.zeros(1))
    grid = signs.grid_of(some, np.nan_to_num(residuals))
    inputs = at_ticks(rows.plan, rows.timeline, some.start, some.start + len(grid))
    slots: list[Indices] = []
    for name in rows.timeline.seasons:
        cells, period = inputs.cells(name), rows.plan.derived[name].period
        parts = cells.codes if isinstance(cells, Levels) else cells * _PARTS // period
        slots.append(parts.astype(np.int64))
    return signs.moves_in_time(grid, slots)


def with_outlook[P: Predictor](predictor: P, rows: DatedRows, tests: Sequence[Predicted]) -> P:
    recent, usual = (
        rows.grid[-recent_ticks(rows.timeline) :].copy(),
        usual_features(predictor, rows),
    )
    tried = _tried(rows, recent, tests) if tests else None
    return replace(predictor, outlook=Outlook(rows.timeline, recent, usual, tried=tried))


def feature_ends(problem: Problem, timeline: Timeline) -> dict[str, tuple[float, float]]:
    """Without the time's, which a forecast is meant to pass."""
    own = timeline.own_columns(problem.plan)
    return {name: ends for name, ends in problem.feature_ends.items() if name not in own}


@np.errstate(all="ignore")
def forecaster(
    rows: DatedRows, windows: Sequence[range], holidays: Mapping[int, str], problem: Problem
) -> Forecaster:
    timeline = rows.timeline
    untested = rows.between(rows.start, windows[0].start)
    mean_weight = float(untested.weights.sum() / np.count_nonzero(~np.isnan(untested.grid)))
    rows = replace(rows, plan=problem.plan, weights=rows.weights / mean_weight)
    pattern, courses, season, state, tested = fitted_forward(rows, windows, holidays)
    scale = pattern.shape.scale
    shape = whole_shape(pattern, timeline, season, courses, state, rows.grid)
    spread, ranges = calibrated(tested, spread_of(pattern, timeline, state))

    plan, ends = pattern.plan, feature_ends(problem, timeline)
    bounds = bounds_of(problem.totals.extent, scale, state, timeline.horizon)
    noise = float(np.median(spread.variances[0]))
    predictor = ShapedPredictor(plan, shape, ends, noise, 0.0, ranges=ranges, bounds=bounds)
    predictor = with_outlook(
        predictor, rows, [Predicted(w.start, w.rows, w.predicted) for w in tested]
    )
    assert predictor.outlook is not None
    some = plan.reading_unfilled(rows.batch.take(slice(-_DOUBTED_ROWS, None)))
    doubts = shape.rows(Locator(some, compiled=False)).times(predictor.doubts)
    outlook = replace(predictor.outlook, spread=spread)
    predictor = replace(predictor, outlook=outlook, usual_doubt=float(doubts.mean()))

    misses, holdout_rmse = rows.actual - predictor.predict(rows.batch), None
    if tested:
        later = np.concatenate([window.rows.actual - window.predicted for window in tested])
        holdout_rmse = rms(later, np.concatenate([window.rows.weights for window in tested]))
    past = kept_past(pattern.shape, season, courses, mean_weight)
    return Forecaster(predictor, past, rms(misses, rows.weights) or 0.0, holdout_rmse, misses)


def _tried(rows: DatedRows, recent: Array, tests: Sequence[Predicted]) -> Tried:
    first, places = tests[0].start, largest_series(recent, rows.timeline)
    predictions = np.full((rows.timeline.end - first, len(places)), np.nan)
    for start, own, predicted in tests:
        stop = int(own.ticks[-1]) + 1
        predictions[start - first : stop - first] = own.means(predicted, start, stop)[:, places]
    return Tried(tuple(places), tuple(test.start for test in tests), predictions)
