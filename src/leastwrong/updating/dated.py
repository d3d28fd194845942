"""Add rows to series in time. The pattern stays, and each level and season is followed on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leastwrong.errors import LeastwrongError, RowError
from leastwrong.forecasting.courses import at_ticks, bounds_of, slots_of
from leastwrong.forecasting.following import Courses, follow
from leastwrong.forecasting.forward import rms
from leastwrong.forecasting.outcome import feature_ends
from leastwrong.forecasting.past import Past, kept_past
from leastwrong.forecasting.pattern import Pattern
from leastwrong.forecasting.pieces import spread_of, whole_shape
from leastwrong.notes.shaped import shaped_notes
from leastwrong.prediction.shaped import ShapedPredictor
from leastwrong.problems.extension import Extension
from leastwrong.results.result import History, Remarks, Result, StoredResult
from leastwrong.results.shaped import kept_moments, shaped_figures
from leastwrong.tables.table import Table
from leastwrong.timeline.timeline import DatedRows, Timeline
from leastwrong.updating.outlook import added_rows, moved_grid, moved_outlook
from leastwrong.updating.repeats import repeated
from leastwrong.updating.shaped import check_scale, on_strays
from leastwrong.wording import as_date, counted

_TESTED = ("holdout_rmse", "holdout_method", "holdout_refused", "baseline_rmse", "line_rmse")
_TESTED_FORWARD = (*_TESTED, "naive_rmse", "horizon")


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
    _check_no_closed_time(rows)
    rows = rows.between(outlook.timeline.end - len(past.left), rows.timeline.end)
    if not rows.size:
        raise LeastwrongError(
            f"No row of {table.name} has a time that is recent enough to move the forecast. "
            "Fit again on all the rows."
        )
    timeline, pattern = rows.timeline, Pattern(plan, past.pattern)
    courses = _extended(past, outlook.timeline, rows, table, again)
    [state] = (each.of_shape(0) for each in follow(courses, [len(courses.slots)]))

    spread, moved = spread_of(pattern, timeline, state), moved_outlook(outlook, rows)
    predictor = replace(
        old,
        line_plan=plan,
        shape=whole_shape(pattern, timeline, past.season, courses, state, moved.recent),
        ends=feature_ends(problem, timeline),
        bounds=bounds_of(totals.extent, scale, state, timeline.horizon),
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


def _check_no_closed_time(rows: DatedRows) -> None:
    times = rows.plan.reading_unfilled(rows.batch).numbers(rows.timeline.time)
    if (skipped := rows.timeline.step.skips(times)).any():
        row = int(skipped.argmax())
        raise RowError(
            f"The series have always skipped such times as {as_date(times[row])}, which is",
            int(rows.positions[row]),
            "Leave that row out, or fit again on all the rows.",
        )


def _extended(past: Past, old: Timeline, rows: DatedRows, table: Table, again: bool) -> Courses:
    timeline, span = rows.timeline, (old.end - len(past.left), rows.timeline.end)
    kept = np.nan_to_num(past.left), past.weights
    left, weights = (
        moved_grid(own.astype(float), old, timeline, span[1] - span[0], 0.0) for own in kept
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
