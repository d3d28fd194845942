"""When a dated table's rows are, and which series each belongs to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from leastwrong.moments.moments import Array, Indices
from leastwrong.shapes.axes import Labels
from leastwrong.tables.batch import Batch
from leastwrong.terms.days import WEEK, YEAR
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.plan import Plan
from leastwrong.timeline.step import Step
from leastwrong.wording import as_date, spelt

SEVERAL = 1.3  # rows at each time
_SEASONS_BACK = 4  # in which to look for a value to repeat


@dataclass(frozen=True, eq=False)
class Timeline:
    time: str  # a column of the plan, which may be derived
    step: Step
    series: Labels | None  # None if there is only one
    end: int  # the tick after the last known one
    horizon: int  # the ticks ahead at which it is tested
    period: int  # the ticks in the season that the baseline repeats; one if there is none
    seasons: tuple[str, ...]  # derived columns, the shortest cycle first

    @property
    def count(self) -> int:
        """Of the series."""
        return len(self.series.labels) if self.series else 1

    @property
    def recent_span(self) -> int:
        """The ticks that count as recent: whole seasons, and at least a horizon."""
        return -(-self.horizon // self.period) * self.period

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that tell the series apart."""
        return self.series.reads if self.series else ()

    @property
    def repeated(self) -> str:
        """What the baseline repeats, in words."""
        if self.period == 1:
            return "the last value"
        cycles = {"day": 1, "week": WEEK, "year": YEAR}
        return "the last " + next(n for n in cycles if self.step.ticks_in(cycles[n]) == self.period)

    def own_columns(self, plan: Plan) -> list[str]:
        """Those that say when a row is, and whose."""
        return [*plan.sources(self.time), *self.keys]

    def own_season(self, plan: Plan) -> str | None:
        """The one that each series has for itself, and that may drift: the shortest."""
        has_levels = bool(self.seasons) and plan.by_name[self.seasons[0]].kind == "category"
        return self.seasons[0] if has_levels and self.period > 1 else None

    def ticks(self, inputs: Inputs) -> Array:
        with np.errstate(invalid="ignore"):
            return self.step.ticks(inputs.numbers(self.time))

    def leads(self, inputs: Inputs) -> Array:
        """How many steps each row is past the last known time."""
        return self.ticks(inputs) - (self.end - 1)

    def times(self, first: int, stop: int) -> Array:
        return self.step.times(np.arange(float(first), stop))

    def spelt(self, plan: Plan, tick: int) -> str:
        [time] = self.times(tick, tick + 1)
        return as_date(time) if plan.by_name[self.time].kind == "date" else spelt(time)

    def places(self, inputs: Inputs) -> Indices:
        """Each row's series, or -1 for a new one."""
        if self.series is None:
            return np.zeros(inputs.batch.size, np.int64)
        return np.asarray(self.series.located(inputs, compiled=False).nodes[0] - 1)


@dataclass(frozen=True, eq=False)
class DatedRows:
    """Rows that have a time and a target, in the order of their ticks and then their series."""

    plan: Plan
    timeline: Timeline
    batch: Batch
    ticks: Indices
    places: Indices  # of their series
    weights: Array
    positions: Indices  # in the table

    @property
    def size(self) -> int:
        return self.batch.size

    @property
    def start(self) -> int:
        return int(self.ticks[0])

    @cached_property
    def actual(self) -> Array:
        return self.batch.numbers(self.plan.target.predicted.label)

    @cached_property
    def grid(self) -> Array:
        """The target by tick, from the start to the timeline's end, and series."""
        return self.means(self.actual, self.start, self.timeline.end)

    @cached_property
    def at_each_time(self) -> float:
        """How many rows a series has, on average, at a time at which it has any."""
        return self.size / int(np.count_nonzero(~np.isnan(self.grid)))

    def between(self, first: int, stop: int) -> Self:
        """Those with these ticks."""
        return self.take(slice(*np.searchsorted(self.ticks, [first, stop]).tolist()))

    def take(self, rows: slice | Indices) -> Self:
        return replace(
            self,
            batch=self.batch.take(rows),
            ticks=self.ticks[rows],
            places=self.places[rows],
            weights=self.weights[rows],
            positions=self.positions[rows],
        )

    def totals(self, values: Array | float, first: int, stop: int) -> Array:
        """Weighted, with a line for each of these ticks and a column for each series."""
        count = self.timeline.count
        cells = (self.ticks - first) * count + self.places
        sums = np.bincount(cells, self.weights * values, (stop - first) * count)
        return sums.astype(float, copy=False).reshape(-1, count)

    def means(self, values: Array, first: int, stop: int) -> Array:
        """Laid out as `totals` are, with NaN where there is no row."""
        with np.errstate(invalid="ignore"):
            return self.totals(values, first, stop) / self.totals(1.0, first, stop)


def latest_known(grid: Array) -> Array:
    """The last value of each column that is not NaN, or else NaN."""
    back = np.isnan(grid[::-1]).argmin(axis=0)
    return np.asarray(np.take_along_axis(grid[::-1], back[None], axis=0)[0])


def last_season(grid: Array, period: int) -> Array:
    """What each series is expected to be in the next `period` ticks, if it only repeats itself."""
    recent = grid[-_SEASONS_BACK * period :]
    padding = np.full((-len(recent) % period, grid.shape[1]), np.nan)
    repeated = latest_known(np.vstack([padding, recent]).reshape(-1, period, grid.shape[1]))
    if (lacking := np.isnan(repeated)).any():
        return np.asarray(np.where(lacking, latest_known(grid), repeated))
    return repeated


def latest_only(grid: Array, period: int) -> Array:
    """Without any value that a later season has one in place of, or the ticks that leaves empty."""
    padding = np.full((-len(grid) % period, grid.shape[1]), np.nan)
    seasons = np.vstack([padding, grid]).reshape(-1, period, grid.shape[1])
    is_replaced = (~np.isnan(seasons))[::-1].cumsum(axis=0)[::-1] > 1
    kept = np.where(is_replaced, np.nan, seasons).reshape(-1, grid.shape[1])
    return kept[np.isnan(kept).all(axis=1).argmin() :]
