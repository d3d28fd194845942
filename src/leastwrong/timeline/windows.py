"""The stretches of time that forward tests predict, each from all the rows before it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwrong.moments.moments import Array, Indices
from leastwrong.splits.split import Split, Trial
from leastwrong.tables.batch import Batch
from leastwrong.terms.days import WEEK, YEAR
from leastwrong.terms.plan import Plan
from leastwrong.timeline.step import Step
from leastwrong.timeline.timeline import Timeline
from leastwrong.wording import counted

# The longest step, in days, that has each default horizon, also in days.
_HORIZONS = ((1 / 100, 1 / 4), (1 / 50, 1), (1 / 2, WEEK), (1, 28), (WEEK, 91), (31, YEAR))
_FEWEST_STEPS, _PLAIN_STEPS = 4, 6  # in a default horizon, and in one with no calendar
_FEWEST_WINDOWS, _MOST_WINDOWS, _MOST_FOR_MANY = 6, 120, 14
_MANY_SERIES = 100
MOST_TESTED = 9_000  # ticks
_GOLDEN = (math.sqrt(5) - 1) / 2


def default_horizon(step: Step, ticks: int) -> int:
    """For a table with so many."""
    days = next((days for longest, days in _HORIZONS if step.days <= longest), 2 * YEAR)
    wanted = max(step.ticks_in(days), _FEWEST_STEPS) if step.days else _PLAIN_STEPS
    return max(1, min(wanted, ticks // 4, MOST_TESTED // _FEWEST_WINDOWS))


def period_of(step: Step, ticks: int) -> int:
    """The ticks in a week, a day or a year, if the table has one to repeat and more to test."""
    cycles = (WEEK, 1) if step.days < 1 else (WEEK,) if step.per_week else (YEAR,)
    periods = (step.ticks_in(days) for days in cycles)
    return next((period for period in periods if 1 < period <= ticks / 1.5), 1)


@dataclass(frozen=True)
class ByWindows(Split):
    method = "forward"
    exchangeable = False

    plan: Plan
    timeline: Timeline
    windows: tuple[range, ...]  # of ticks, in order

    @classmethod
    def of_ticks(cls, plan: Plan, timeline: Timeline, start: int) -> ByWindows:
        """Back from the end: over a year if they can, and never into the first third."""
        end, horizon, year = timeline.end, timeline.horizon, timeline.step.ticks_in(YEAR)
        count = end - start
        untested = min(count // 2, max(count // 3, count - year))  # half, or less to test a year
        wanted = max(math.ceil(year / horizon), _FEWEST_WINDOWS) * horizon
        tested = min(wanted, max(MOST_TESTED, horizon), count - max(untested, timeline.period))
        first = end - tested
        stops = range(end, first + min(horizon // 2, end - first - 1), -horizon)[::-1]
        windows = [range(max(first, stop - horizon), stop) for stop in stops]
        most = _MOST_WINDOWS if timeline.count < _MANY_SERIES else _MOST_FOR_MANY
        if len(windows) > most:  # unevenly, or they might all fall on one weekday
            spread = np.argsort(np.arange(len(windows))[::-1] * _GOLDEN % 1)[:most]
            windows = [windows[k] for k in sorted(spread)]
        return cls(plan, timeline, tuple(windows))

    @cached_property
    def cuts(self) -> list[int]:
        """The ticks at which a fold starts."""
        ends = {end for window in self.windows for end in (window.start, window.stop)}
        return sorted(ends - {self.timeline.end})

    @property
    def folds(self) -> int:
        return len(self.cuts) + 1

    def keys(self, batch: Batch) -> Array:
        return self.timeline.ticks(self.plan.reading_unfilled(batch))

    def of(self, positions: Indices, keys: Array | None) -> Indices:
        """A row with no time is only ever learned from."""
        assert keys is not None
        return np.searchsorted(self.cuts, np.nan_to_num(keys, nan=-np.inf), side="right")

    def _trials(self, rows: Indices, folds: list[int]) -> list[Trial]:
        starts = {window.start for window in self.windows}
        return [
            Trial(tuple(folds[:i]), folds[i])
            for i in range(1, len(folds))
            if self.cuts[folds[i] - 1] in starts
        ]

    def single(self) -> Split:
        return replace(self, windows=self.windows[-1:])

    def notes(self, rows: Indices) -> list[str]:
        timeline = self.timeline
        since = timeline.spelt(self.plan, self.windows[0].start)
        return [
            f"Tested forward in time: {counted(len(self.trials(rows)), 'stretch', 'stretches')} of "
            f"{timeline.step.spoken(timeline.horizon)}, from {since} on, "
            "each predicted from the rows before it."
        ]
