"""What a model of series in time knows beside its equation."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, Mask
from leastwrong.prediction.row_notes import RowNotes
from leastwrong.prediction.spread import Spread
from leastwrong.shapes.axes import Axis
from leastwrong.shapes.node_rows import Locator
from leastwrong.tables.batch import Batch, Cells, Levels
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.plan import Plan
from leastwrong.timeline.timeline import Timeline, last_season
from leastwrong.wording import listed, quoted

_FAR = 3  # horizons ahead
# A series may be closed if it has had no row for a horizon, and for so many steps or weeks.
_IDLE = 6
_SHIFT = "\0shift"  # after a feature's name, for a column that no table has
_DRAWN = 6  # series


@dataclass(frozen=True, eq=False)
class Usual:
    """What a feature is taken to be when it is not given."""

    start: float
    tables: tuple[tuple[Axis, Array], ...]  # what its series and its seasons add to that
    labels: tuple[str, ...] | None  # of a category, among which that sum is a place
    # For each of those, what the rows that it stands for add on average beyond what it does.
    shifts: Array | None = None
    lasting: float = 0.0  # the share of a number's excess over that sum which is still there later
    excess: Array | None = None  # the latest, of each series and then of a new one
    doubt: float = 0.0  # the variance that this adds to a miss, on the scale that was fitted
    persistence: float = 0.0  # the correlation of that part of the miss at different times
    together: float = 0.0  # and in different series

    def seasonal(self, inputs: Inputs) -> Array:
        locator, values = Locator(inputs, compiled=False), np.full(inputs.batch.size, self.start)
        for axis, heights in self.tables:
            values += locator.rows([(axis,)]).times(heights)
        return values

    def cells(self, inputs: Inputs, timeline: Timeline) -> Cells:
        values = self.seasonal(inputs)
        if self.labels is not None:
            return Levels(values.astype(np.int64), self.labels)
        if self.excess is not None:
            values += self.lasting * self.excess[timeline.places(inputs)]
        return values


class Tried(NamedTuple):
    """The forward tests' predictions for a few series, to be drawn."""

    places: tuple[int, ...]
    starts: tuple[int, ...]  # the tick at which each test starts
    predictions: Array  # by tick, from the first of those, and series; NaN where there is none


@dataclass(frozen=True, eq=False)
class Outlook:
    timeline: Timeline
    recent: Array  # the target by tick and series, up to the end; NaN in a gap
    usual: Mapping[str, Usual]
    spread: Spread | None = None  # a line has its own ranges
    tried: Tried | None = None

    def filled(self, plan: Plan, batch: Batch) -> tuple[Batch, dict[str, Mask]]:
        """With the usual value for a feature that is not given, and the rows that have each.

        A blank number is not given, unless the known rows had blanks too.
        """
        inputs, values, guessed = plan.reading_unfilled(batch), dict(batch.values), {}
        for name, usual in self.usual.items() if batch.matrix is None else ():
            blank = np.ones(batch.size, bool)
            if name not in values:
                values[name], guessed[name] = usual.cells(inputs, self.timeline), blank
                if usual.shifts is not None and isinstance(levels := values[name], Levels):
                    values[name + _SHIFT] = usual.shifts[levels.codes]
            elif name in self.filling(plan) and (blank := np.isnan(batch.numbers(name))).any():
                cells = np.asarray(usual.cells(inputs, self.timeline))
                values[name], guessed[name] = np.where(blank, cells, batch.numbers(name)), blank
        return replace(batch, values=values) if guessed else batch, guessed

    def shifts(self, batch: Batch) -> dict[str, Array]:
        """What the categories that were filled in add to each row, beyond their levels."""
        names = (name for name in self.usual if name + _SHIFT in batch.values)
        return {name: batch.numbers(name + _SHIFT) for name in names}

    def filling(self, plan: Plan) -> list[str]:
        """The features in which a blank is taken as usual."""
        return [n for n, usual in self.usual.items() if not (usual.labels or n in plan.fills)]

    def doubts(self, guessed: Mapping[str, Mask]) -> Array | float:
        return np.asarray(sum(self.usual[name].doubt * rows for name, rows in guessed.items()))

    def note(self, inputs: Inputs, guessed: Mapping[str, Mask], notes: RowNotes) -> None:
        timeline = self.timeline
        if (far := timeline.leads(inputs) > _FAR * timeline.horizon).any():
            tested = timeline.step.spoken(timeline.horizon)
            notes.add(far, f"this is far beyond the {tested} ahead that were tested")
        if (closed := self.may_be_closed(inputs)).any():
            notes.add(closed, "this series has had no row at such a time lately, and may be closed")
        doubtful = {name: rows for name, rows in guessed.items() if self.usual[name].doubt}
        everywhere = [name for name, rows in doubtful.items() if rows.all()]
        if everywhere:
            notes.add(doubtful[everywhere[0]], _not_given(everywhere))
        for name in doubtful.keys() - everywhere:
            notes.add(doubtful[name], _not_given([name]))

    @cached_property
    def _idle(self) -> Mask:
        """By series and time of the week, if any: whether it has had no row there lately."""
        timeline, has_rows = self.timeline, ~np.isnan(self.recent)
        cycle = timeline.period if timeline.step.per_week else 1
        ticks = cycle * max(_IDLE, math.ceil(timeline.horizon / cycle))
        lately = np.pad(has_rows[-ticks:], ((max(0, ticks - len(has_rows)), 0), (0, 0)))
        is_new = has_rows.any(axis=0) & ~has_rows[: -2 * cycle].any(axis=0)
        return np.asarray(~lately.reshape(-1, cycle, timeline.count).any(axis=0) & ~is_new)

    def may_be_closed(self, inputs: Inputs) -> Mask:
        """The later rows whose series has ended, or has no rows at that time of the week."""
        return self._in_season(self._idle, inputs) > 0

    def _in_season(self, grid: Array | Mask, inputs: Inputs) -> Array:
        """From a grid of the next season. NaN for a row that is no later, or of a new series."""
        leads, places = self.timeline.leads(inputs), self.timeline.places(inputs)
        known = (leads > 0) & np.isfinite(leads) & (places >= 0)
        slots = (np.where(known, leads - 1, 0) % len(grid)).astype(np.int64)
        return np.where(known, grid[slots, places], np.nan)

    @cached_property
    def is_count(self) -> bool:
        return not (self.recent % 1 > 0).any()

    @cached_property
    def _last_season(self) -> Array:
        return last_season(self.recent, self.timeline.period)

    def repeated(self, inputs: Inputs) -> Array:
        """The baseline: each row as its series was in the last season. NaN if it is no later."""
        return self._in_season(self._last_season, inputs)


def _not_given(names: list[str]) -> str:
    was = "was" if len(names) == 1 else "were"
    return f"{listed(map(quoted, names))} {was} not given, and {was} taken as usual for the season"


def largest_series(recent: Array, timeline: Timeline) -> list[int]:
    """The places of those that are drawn."""
    sizes = np.nansum(np.abs(recent[-timeline.recent_span :]), axis=0)
    return [int(place) for place in np.argsort(-sizes, kind="stable")[:_DRAWN]]
