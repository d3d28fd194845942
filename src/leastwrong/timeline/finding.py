"""Find whether a table's rows make series in time, and read them if they do."""

import operator
from dataclasses import replace
from functools import partial

import numpy as np

from leastwrong.moments.moments import Array, Indices
from leastwrong.tables.batch import Batch, stack
from leastwrong.tables.table import Table
from leastwrong.terms.blocks import usable
from leastwrong.terms.plan import Plan
from leastwrong.terms.seasons import seasons_of
from leastwrong.terms.term import Term
from leastwrong.timeline.keys import keys_of, series_axis
from leastwrong.timeline.step import Step, steps_of
from leastwrong.timeline.timeline import SEVERAL, DatedRows, Timeline
from leastwrong.timeline.windows import MOST_TESTED, default_horizon, period_of

FEWEST_TIMES = 6
_MOST_TIMES = 200_000  # the latest are used
_MOST_CELLS = 50_000_000  # rows × columns, since they are held in memory
_SMALL_GRID, _EMPTIEST = 2_000_000, 5  # times × series: in all, or else for each row
_PROBED_ROWS, _PROBED_TIMES = 60_000, 30  # the latest, which show what makes a series
# A stray time is further from the others than so many of their longest gaps, and of their spans.
_STRAY_GAPS, _STRAY_SPANS = 10, 0.25

Counts = tuple[Array, Array]  # distinct times in order, and the rows at each


def dated_rows(table: Table, plan: Plan, clock: Term, horizon: int | None) -> DatedRows | None:
    """None if they make no series. Of a very large table, they are the latest."""
    time = clock.column or free_name("time", plan)
    plan = plan if clock.column else replace(plan, derived={time: clock})
    names = [*clock.inputs, plan.target.predicted.label, *filter(None, [plan.weights])]
    task = partial(_counts, plan, time)
    times, counts = table.reduce(list(dict.fromkeys(names)), task, _merged)
    if len(times) < FEWEST_TIMES:
        return None
    core = _without_strays(times)
    times, counts = times[core], counts[core]
    later = counts[::-1].cumsum()[::-1]
    first = min(int((later * len(plan.names) > _MOST_CELLS).sum()), len(times) - 1)
    probed = max(first, min(int((later > _PROBED_ROWS).sum()), len(times) - _PROBED_TIMES))
    if len(times) - first < FEWEST_TIMES:
        return None

    batch, positions = read_between(table, plan, time, times[probed], times[-1])
    inputs = plan.reading_unfilled(batch)
    features = [name for name in plan.inputs if name not in clock.inputs]
    for step in steps_of(times[first:], plan.by_name[time].kind == "date"):
        ticks = step.ticks(inputs.numbers(time)).astype(np.int64)
        is_long = len(np.unique(step.ticks(times[first:]))) >= FEWEST_TIMES
        if is_long and (keys := keys_of(plan, inputs, ticks, features)) is not None:
            break
    else:
        return None
    if probed > first:
        batch, positions = read_between(table, plan, time, times[first], times[-1])
    last = int(step.ticks(times[-1:])[0])
    plan, seasons = _with_seasons(plan, clock, step, last)
    while True:
        inputs = plan.reading_unfilled(batch)
        ticks = step.ticks(inputs.numbers(time)).astype(np.int64)
        series, count = (
            series_axis(inputs, keys, usable(plan, batch)[1]),
            last + 1 - int(ticks.min()),
        )
        if count * (series.size if series else 1) <= max(_SMALL_GRID, _EMPTIEST * batch.size):
            break
        # Many series have come and gone, and each would be followed through all the times.
        kept = np.flatnonzero(ticks > last - count * 2 // 3)
        batch, positions = batch.take(kept), positions[kept]
    horizon = max(1, min(horizon or default_horizon(step, count), count // 2, MOST_TESTED))
    timeline = Timeline(time, step, series, last + 1, horizon, period_of(step, count), seasons)
    rows = sorted_rows(plan, timeline, batch, positions)
    # With only a year, several rows at one time are more likely a survey than a series.
    return rows if step.days or rows.at_each_time < SEVERAL else None


def sorted_rows(plan: Plan, timeline: Timeline, batch: Batch, positions: Indices) -> DatedRows:
    inputs, (_, weights) = plan.reading_unfilled(batch), usable(plan, batch)
    ticks, places = timeline.ticks(inputs).astype(np.int64), timeline.places(inputs)
    rows = DatedRows(plan, timeline, batch, ticks, places, weights, positions)
    return rows.take(np.argsort(ticks * timeline.count + places, kind="stable"))


def free_name(name: str, plan: Plan) -> str:
    """For a derived column."""
    taken = {taken.casefold() for taken in plan.by_name}
    while name.casefold() in taken:
        name = f"calendar {name}"
    return name


def _with_seasons(plan: Plan, clock: Term, step: Step, last: int) -> tuple[Plan, tuple[str, ...]]:
    seasons = seasons_of(clock, step.days, step.boundary(last)) if step.days else {}
    named = {free_name(name, plan): term for name, term in seasons.items()}
    return replace(plan, derived=plan.derived | named), tuple(named)


def _known_times(plan: Plan, time: str, batch: Batch) -> Array:
    """NaN for a row that is of no use."""
    times = plan.reading_unfilled(batch).numbers(time)
    return np.where(usable(plan, batch)[0] & np.isfinite(times), times, np.nan)


def _counts(plan: Plan, time: str, batch: Batch) -> Counts:
    times = _known_times(plan, time, batch)
    distinct, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    return distinct[-_MOST_TIMES:], counts[-_MOST_TIMES:].astype(float)


def _merged(ours: Counts, theirs: Counts) -> Counts:
    times, index = np.unique(np.append(ours[0], theirs[0]), return_inverse=True)
    counts = np.bincount(index, np.append(ours[1], theirs[1])).astype(float)
    return times[-_MOST_TIMES:], counts[-_MOST_TIMES:]


def _without_strays(times: Array) -> slice:
    """Of distinct times. A mistyped year leaves a few of them far from all the others."""
    few = min(len(times) // (2 * FEWEST_TIMES), 2 + len(times) // 200)
    gaps, core = np.diff(times), times[few : len(times) - few]
    is_far = gaps > max(_STRAY_GAPS * np.diff(core).max(), _STRAY_SPANS * np.ptp(core))
    far = 1 + np.flatnonzero(is_far)
    return slice(max(far[far <= few], default=0), min(far[far > few], default=len(times)))


def read_between(
    table: Table, plan: Plan, time: str, first: float, last: float
) -> tuple[Batch, Indices]:
    """The usable rows with these times, and their positions."""
    parts = table.reduce(plan.names, partial(_between, plan, time, first, last), operator.add)
    return stack([batch for batch, _ in parts]), np.concatenate([own for _, own in parts])


def _between(
    plan: Plan, time: str, first: float, last: float, batch: Batch
) -> list[tuple[Batch, Indices]]:
    times = _known_times(plan, time, batch)
    kept = np.flatnonzero((times >= first) & (times <= last))
    values = {name: batch[name][kept] for name in plan.names}
    return [(Batch(values, len(kept)), batch.start + kept)]
