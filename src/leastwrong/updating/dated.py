"""Add rows to series in time. The pattern stays, and each level and season is followed on."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leastwrong.errors import LeastwrongError, RowError
from leastwrong.forecasting.courses import at_ticks, bounds_of, slots_of
from leastwrong.forecasting.following import Courses, follow
from leastwrong.forecasting.forward import rms
from leastwrong.forecasting.outcome import feature_ends
from leastwrong.forecasting.past import Past, kept_past, recent_ticks
from leastwrong.forecasting.pattern import Pattern
from leastwrong.forecasting.pieces import spread_of, whole_shape
from leastwrong.forecasting.usual import moved_on
from leastwrong.moments.moments import Array
from leastwrong.notes.shaped import shaped_notes
from leastwrong.prediction.outlook import Outlook
from leastwrong.prediction.shaped import ShapedPredictor
from leastwrong.problems.extension import Extension
from leastwrong.results.result import History, Remarks, Result, StoredResult
from leastwrong.results.shaped import kept_moments, shaped_figures
from leastwrong.tables.table import Table
from leastwrong.terms.plan import Plan
from leastwrong.timeline.finding import in_order, read_between
from leastwrong.timeline.keys import with_new_series
from leastwrong.timeline.timeline import DatedRows, Timeline
from leastwrong.updating.repeats import repeated
from leastwrong.updating.shaped import check_scale, on_strays
from leastwrong.wording import counted, quoted

_LONGEST_GAP = 12  # horizons
_TESTED = ("holdout_rmse", "holdout_method", "holdout_refused", "baseline_rmse", "line_rmse")
_TESTED_FORWARD = (*_TESTED, "naive_rmse", "horizon")


def added_rows(table: Table, plan: Plan, old: Timeline) -> DatedRows:
    """On the timeline that they make."""
    batch, positions = read_between(table, plan, old.time, -math.inf, math.inf)
    series = old.series and with_new_series(old.series, plan.reading_unfilled(batch))
    rows = in_order(plan, replace(old, series=series), batch, positions)
    end = int(rows.ticks.max(initial=old.end - 1)) + 1
    return replace(rows, timeline=replace(rows.timeline, end=end))


def _check_no_leap(rows: DatedRows, old: Timeline, known_ticks: int) -> None:
    """One mistyped year would leave the levels years behind."""
    reached = np.maximum(np.append(old.end - 1, rows.ticks), old.end - 1)
    if (is_far := np.diff(reached) > min(known_ticks, _LONGEST_GAP * old.horizon)).any():
        row = int(is_far.argmax())
        last, far = (old.spelt(rows.plan, int(tick)) for tick in reached[row : row + 2])
        raise RowError(
            f"{quoted(old.time)} leaps from {last} to {far}",
            int(rows.positions[row]),
            "Correct it, or fit again on all the rows.",
        )


def _moved(grid: Array, old: Timeline, new: Timeline, ticks: int, filler: float) -> Array:
    """The last so many ticks of the new timeline, from a grid that ends as the old one does."""
    moved, ahead = np.full((ticks, new.count), filler), new.end - old.end
    if (shared := min(len(grid), ticks - ahead)) > 0:
        moved[ticks - ahead - shared : ticks - ahead, : old.count] = grid[-shared:]
    return moved


def moved_outlook(old: Outlook, rows: DatedRows) -> Outlook:
    timeline = rows.timeline
    ticks = min(len(old.recent) + timeline.end - old.timeline.end, recent_ticks(timeline))
    if not (rows := rows.between(timeline.end - ticks, timeline.end)).size:
        return old
    recent = _moved(old.recent, old.timeline, timeline, ticks, np.nan)
    later = recent[rows.start - timeline.end :]
    later[:] = np.where(np.isnan(later), rows.grid, later)
    usual = {name: moved_on(own, name, rows) for name, own in old.usual.items()}
    return replace(old, timeline=timeline, recent=recent, usual=usual)


@np.errstate(all="ignore")
def updated_forecaster(
    model: Result,
    old: ShapedPredictor,
    extension: Extension,
    table: Table,
    history: History,
    again: bool,
) -> StoredResult:
    problem, before, past, outlook = extension.problem, model.figures, model.memory, old.outlook
    assert isinstance(past, Past) and outlook and outlook.spread and problem.moments
    plan, totals, scale = problem.plan, problem.totals, old.shape.scale
    check_scale(scale, totals, before.target)
    rows = added_rows(table, plan, outlook.timeline)
    _check_no_leap(rows, outlook.timeline, len(past.left))
    rows = rows.between(outlook.timeline.end - len(past.left), rows.timeline.end)
    if not rows.size:
        raise LeastwrongError(
            f"No row of {table.name} has a time that is recent enough to move the forecast. "
            "Fit again on all the rows."
        )
    timeline, pattern = rows.timeline, Pattern(plan, past.pattern)
    courses = _extended(past, outlook.timeline, rows, table, again)
    [stand] = (each.of_shape(0) for each in follow(courses, [len(courses.slots)]))

    spread, moved = spread_of(pattern, timeline, stand), moved_outlook(outlook, rows)
    predictor = replace(
        old,
        line_plan=plan,
        shape=whole_shape(pattern, timeline, past.season, courses, stand, moved.recent),
        ends=feature_ends(problem, timeline),
        bounds=bounds_of(totals.extent, scale, stand, timeline.horizon),
        outlook=replace(moved, spread=replace(outlook.spread, variances=spread.variances)),
    )
    misses = before.rmse or 0.0, rms(rows.actual - predictor.predict(rows.batch), rows.weights)
    rmse = rms(np.array(misses, float), np.array([extension.old.weight, rows.weights.sum()]))
    dropped = before.rows_dropped + extension.intake.dropped
    figures = shaped_figures(before.target, predictor.shape, totals, rmse or 0.0, dropped)
    notes = [
        *_changes(before.rows, totals.rows - before.rows, outlook.timeline, rows),
        *on_strays(predictor),
        *shaped_notes(problem, extension.intake, predictor, None),
    ]
    return StoredResult(
        figures=replace(figures, **{name: getattr(before, name) for name in _TESTED_FORWARD}),
        predictor=predictor,
        covariance_factors=None,
        remarks=Remarks(notes, [], None),
        moments=kept_moments(problem.moments),
        tilted=None,
        memory=kept_past(past.pattern, past.season, courses, past.mean_weight),
        history=history,
    )


def _extended(past: Past, old: Timeline, rows: DatedRows, table: Table, again: bool) -> Courses:
    timeline, span = rows.timeline, (old.end - len(past.left), rows.timeline.end)
    kept = np.nan_to_num(past.left), past.weights
    left, weights = (
        _moved(own.astype(float), old, timeline, span[1] - span[0], 0.0) for own in kept
    )
    if not again and (known := weights[rows.ticks - span[0], rows.places] > 0).any():
        row = int(known.argmax())
        [place] = table.locate([int(rows.positions[row])])
        when = timeline.spelt(rows.plan, int(rows.ticks[row]))
        raise repeated(f"The model already has {when}, which is the time of {place}")
    added = Pattern(rows.plan, past.pattern).left(rows)
    sums = left * weights + rows.totals(added, *span) / past.mean_weight
    weights += rows.totals(1.0, *span) / past.mean_weight
    slots = slots_of(past.season, at_ticks(rows.plan, timeline, *span))
    return Courses((sums / weights)[:, None], weights, slots, timeline.horizon)


def _changes(before: int, added: int, old: Timeline, rows: DatedRows) -> Iterator[str]:
    timeline = rows.timeline
    last = timeline.spelt(rows.plan, timeline.end - 1)
    yield f"Added {counted(added, 'row')} to the {before:,} before. The series now reach {last}."
    if new := timeline.count - old.count:
        yield f"They start {counted(new, 'new series', 'new series')}."
    if unused := added - rows.size:
        yield f"The forecast leaves out {counted(unused, 'row')} with no time, or with an old one."
    yield (
        "Each level and its shortest season moved. The other effects, and the results of the "
        "forward tests, were kept from the last fit: fit again now and then to renew those."
    )
