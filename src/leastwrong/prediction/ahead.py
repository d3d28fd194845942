"""The rows for the next few times of every series, as a table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.moments.moments import Indices
from leastwrong.prediction.predictor import Predictor
from leastwrong.shapes.axes import Combinations, Labels
from leastwrong.tables.batch import Batch, Cells, Levels, stack
from leastwrong.tables.column import Column
from leastwrong.tables.memory import MemoryTable
from leastwrong.tables.names import find_column
from leastwrong.tables.table import Table
from leastwrong.terms.clocks import NO_SERIES, cells_at
from leastwrong.terms.inputs import BLANK_LEVEL, number_of
from leastwrong.terms.plan import Plan
from leastwrong.timeline.timeline import Timeline
from leastwrong.wording import counted, quoted

if TYPE_CHECKING:
    import polars as pl

MOST_ROWS = 20_000_000
_LAST_DAY = 2_932_897  # of the year 9999
_NO_FEATURES = Batch({}, 1)


class Ahead(MemoryTable):
    """One series after another."""

    def typed_batches(self, names: Sequence[str]) -> Iterator[tuple[pl.DataFrame, Batch]]:
        """Its columns as a user would have given them, beside each batch."""
        import polars as pl

        frame = pl.DataFrame([_typed(own, self.batch[name]) for name, own in self.columns.items()])
        return ((frame.slice(batch.start, batch.size), batch) for batch in self.batches(names))


def rows_ahead(predictor: Predictor, count: int, given: Table | None = None) -> Ahead:
    """`given` has features for all of those times or for each, and may name the series."""
    if predictor.outlook is None:
        raise LeastwrongError(
            f"--ahead is for a model of series in time, and this one is not. {NO_SERIES} "
            "The fit must also choose its shape, as it does with only the target's column named "
            "or with --shape auto, and have no --holdout."
        )
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise LeastwrongError(f"--ahead must be a whole number of steps from 1 up, not {count!r}.")
    plan, timeline = predictor.plan, predictor.outlook.timeline
    features = _NO_FEATURES if given is None else _features(plan, timeline, given, count)
    places = _chosen_series(plan, timeline, features)
    if count * len(places) > MOST_ROWS:
        raise LeastwrongError(
            f"--ahead {count} would make over {MOST_ROWS:,} rows. Ask for fewer steps."
        )
    return series_ahead(plan, timeline, count, places, features)


def series_ahead(
    plan: Plan, timeline: Timeline, count: int, places: Indices, features: Batch = _NO_FEATURES
) -> Ahead:
    times = timeline.times(timeline.end, timeline.end + count)
    if timeline.step.days and not times[-1] < _LAST_DAY:
        raise LeastwrongError(f"--ahead {count} goes past the year 9999. Ask for fewer steps.")
    steps, series = np.tile(np.arange(count), len(places)), np.repeat(places, count)
    values = {
        name: own[steps] for name, own in cells_at(plan.term_of(timeline.time), times).items()
    }
    for axis, nodes in _keys(timeline):
        values[axis.name] = _cells(axis)[nodes[series] - 1]
    for name in features.values.keys() - values.keys():
        values[name] = features[name][steps % features.size]
    names = [*timeline.own_columns(plan), *features.values]
    columns = {name: plan.by_name[name] for name in names}
    return Ahead("the times ahead", columns, Batch(values, len(steps)))


def _features(plan: Plan, timeline: Timeline, given: Table, count: int) -> Batch:
    names = [find_column(name, plan.inputs, "the model") for name in given.columns]
    if timed := [name for name in names if name in plan.sources(timeline.time)]:
        raise LeastwrongError(
            f"--ahead makes the times itself, and {quoted(timed[0])} gives them too. Drop one."
        )
    batches = list(given.batches(names))
    for name, cells in (pair for batch in batches for pair in batch.unreadable.items()):
        raise LeastwrongError(f"Cannot read {quoted(min(cells.values()))} as {quoted(name)}.")
    batch = stack(batches)
    if batch.size not in (1, count):
        raise LeastwrongError(
            f"With --ahead {count}, give each feature once, or once for every time, and not for "
            f"{counted(batch.size, 'row')}. For anything else, give a table that has the times."
        )
    return Batch({name: batch[name] for name in names}, batch.size)


def _keys(timeline: Timeline) -> list[tuple[Labels, Indices]]:
    """Each column that tells the series apart, and its node in each of them."""
    series = timeline.series
    if isinstance(series, Combinations):
        return list(zip(series.parts, series.part_nodes, strict=True))
    return [(series, np.arange(1, series.size))] if series else []


def _chosen_series(plan: Plan, timeline: Timeline, features: Batch) -> Indices:
    chosen, inputs = np.ones(timeline.count, bool), plan.reading_unfilled(features)
    for axis, nodes in _keys(timeline):
        if axis.name in features.values:
            [node, *others] = np.unique(axis.located(inputs, compiled=False).nodes)
            chosen &= nodes == node
            if others or not chosen.any():
                raise LeastwrongError(
                    f"With --ahead, {quoted(axis.name)} picks the series, so it must be one value "
                    "that they have had. For anything else, give a table that has the times."
                )
    return np.flatnonzero(chosen)


def _cells(axis: Labels) -> Cells:
    """For each of its labels."""
    is_blank = np.array([label == BLANK_LEVEL for label in axis.labels])
    if axis.column.kind == "category":
        return Levels(np.where(is_blank, -1, np.arange(len(is_blank))), axis.labels)
    pairs = zip(axis.labels, is_blank, strict=True)
    return np.array([np.nan if blank else number_of(label, axis.column) for label, blank in pairs])


def _typed(column: Column, cells: Cells) -> pl.Series:
    import polars as pl

    if isinstance(cells, Levels):
        return pl.Series(column.name, [*cells.labels, None], pl.String).gather(cells.codes)
    numbers, is_whole = pl.Series(column.name, cells, nan_to_null=True), not (cells % 1 > 0).any()
    if column.kind == "date" or column.unit == "time":
        moments = ((numbers * 86_400).round() * 1_000_000).cast(pl.Int64).cast(pl.Datetime("us"))
        if column.kind != "date":
            return moments.dt.time()
        return moments.dt.date() if is_whole else moments
    if column.kind == "flag":
        return numbers.cast(pl.Boolean)
    return numbers.cast(pl.Int64) if is_whole and np.nansum(np.abs(cells)) < 2**62 else numbers
