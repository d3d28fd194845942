"""Move the timeline of series in time on to some added rows, for a line as for a shape."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leastwrong.errors import RowError
from leastwrong.forecasting.past import recent_ticks
from leastwrong.forecasting.usual import moved_on
from leastwrong.moments.moments import Array
from leastwrong.prediction.outlook import Outlook
from leastwrong.results.result import Result
from leastwrong.tables.table import Table
from leastwrong.terms.days import YEAR
from leastwrong.terms.plan import Plan
from leastwrong.timeline.finding import read_between, sorted_rows
from leastwrong.timeline.keys import with_new_series
from leastwrong.timeline.timeline import DatedRows, Timeline
from leastwrong.wording import quoted

_LEAP_DAYS, _LEAP_HORIZONS = 0.9 * YEAR, 6  # a leap is longer than both
_LONGEST_GAP = 20_000  # ticks, whatever those allow
_SURE = 3.0  # standard errors


def added_rows(table: Table, plan: Plan, old: Timeline) -> DatedRows:
    """On the timeline that they make."""
    batch, positions = read_between(table, plan, old.time, -math.inf, math.inf)
    series = old.series and with_new_series(old.series, plan.reading_unfilled(batch))
    rows = sorted_rows(plan, replace(old, series=series), batch, positions)
    _check_no_leap(rows, old)
    end = int(rows.ticks.max(initial=old.end - 1)) + 1
    return replace(rows, timeline=replace(rows.timeline, end=end))


def _check_no_leap(rows: DatedRows, old: Timeline) -> None:
    """One mistyped year would leave every forecast years ahead."""
    longest = min(max(old.step.ticks_in(_LEAP_DAYS), _LEAP_HORIZONS * old.horizon), _LONGEST_GAP)
    reached = np.maximum(np.append(old.end - 1, rows.ticks), old.end - 1)
    if (is_far := np.diff(reached) > longest).any():
        row = int(is_far.argmax())
        last, far = (old.spelt(rows.plan, int(tick)) for tick in reached[row : row + 2])
        raise RowError(
            f"{quoted(old.time)} leaps from {last} to {far}",
            int(rows.positions[row]),
            "Correct it, or fit again on all the rows.",
        )


def moved_grid(grid: Array, old: Timeline, new: Timeline, ticks: int, filler: float) -> Array:
    """The last so many ticks of the new timeline, from a grid that ends as the old one does."""
    moved, ahead = np.full((ticks, new.count), filler), new.end - old.end
    if (shared := min(len(grid), ticks - ahead)) > 0:
        moved[ticks - ahead - shared : ticks - ahead, : old.count] = grid[-shared:]
    return moved


def moved_outlook(old: Outlook, rows: DatedRows) -> Outlook:
    timeline, end = rows.timeline, rows.timeline.end
    ticks = min(len(old.recent) + end - old.timeline.end, recent_ticks(timeline))
    recent = moved_grid(old.recent, old.timeline, timeline, ticks, np.nan)
    within = rows.between(end - ticks, end)
    recent = np.where(np.isnan(recent), within.means(within.actual, end - ticks, end), recent)
    latest = rows.between(old.timeline.end - 1, end)
    usual = {name: moved_on(own, name, latest) for name, own in old.usual.items()}
    return replace(old, timeline=timeline, recent=recent, usual=usual)


def on_drift(line: Result, rows: DatedRows) -> Iterator[str]:
    """The line was kept since the earlier rows showed none."""
    misses = rows.actual - line.predictor.predict(rows.batch)
    misses, usual = misses[~np.isnan(misses)], line.figures.rmse or math.inf
    if len(misses) and abs(mean := float(misses.mean())) > usual * (
        1 + _SURE / math.sqrt(len(misses))
    ):
        amount = rows.plan.target_measure.amount(abs(mean))
        yield (
            f"The new rows lie {amount} {'above' if mean > 0 else 'below'} the line, which has no "
            "level to follow them with. If that lasts, fit again on all the rows."
        )
