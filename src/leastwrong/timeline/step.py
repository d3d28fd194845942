"""The step from one time to the next. Times are counted in such steps, as ticks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from leastwrong.moments.moments import Array, Mask
from leastwrong.terms.days import HAIR, MONDAY, WEEK, YEAR, first_days, months_of
from leastwrong.wording import counted, spelt

_MONTH = YEAR / 12
_SHORTEST_MONTH = 27.5
_ROUND_PARTS = (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)  # of sixty
_ROUND_MINUTES = (*_ROUND_PARTS, 45, 60, 90, 120, 180, 240, 360, 480, 720, 1_440)
_ROUND_SECONDS = np.append(_ROUND_PARTS, 60 * np.array(_ROUND_MINUTES))
_ON_TIME, _MOSTLY = 0.3, 0.95  # of a step, and the share of the times that must be so near
_WEEKS_TO_TELL = 3  # that a part of the week is closed, and no gap


@dataclass(frozen=True)
class Step:
    """A "number" has no calendar: it may count years, or anything else."""

    unit: Literal["day", "month", "number"]
    length: float  # in that unit
    origin: float  # the time of tick zero; for months, the count of its month
    # How far a time may come before its tick, in steps. For months it is the day of each, from
    # zero, or back from the next month if it is negative.
    offset: float
    # The steps of each week, from the origin's, if some are always skipped.
    working: tuple[int, ...] = ()

    @property
    def days(self) -> float:
        """Zero if it has no calendar."""
        return self.length * {"day": 1, "month": _MONTH, "number": 0}[self.unit]

    @property
    def per_week(self) -> int:
        """With those that are skipped. Zero if they do not divide a week."""
        return round(WEEK / self.length) if self.unit == "day" and self.length <= 1 else 0

    def ticks_in(self, days: float) -> int:
        share = len(self.working) / self.per_week if self.working else 1
        return round(days / self.days * share) if self.days else 0

    def ticks(self, times: Array) -> Array:
        """A time that is skipped counts as the one before it."""
        if self.unit == "month":
            return np.asarray(months_of(times) // self.length - self.origin // self.length)
        steps = np.floor((times - self.origin + HAIR) / self.length + self.offset)
        if not self.working:
            return np.asarray(steps)
        weeks, within = np.divmod(steps, self.per_week)
        before = np.searchsorted(self.working, within, side="right") - 1
        return np.asarray(weeks * len(self.working) + before)

    def skips(self, times: Array) -> Mask:
        """Whether each falls in a part of the week that has no ticks."""
        if not self.working:
            return np.zeros(len(times), bool)
        return ~np.isin(replace(self, working=()).ticks(times) % self.per_week, self.working)

    def times(self, ticks: Array) -> Array:
        if self.unit == "month":
            months = self.origin + ticks * self.length + (self.offset < 0)
            return first_days(months) + self.offset
        if self.working:
            weeks, within = np.divmod(ticks, len(self.working))
            ticks = weeks * self.per_week + np.take(self.working, within.astype(np.int64))
        return self.origin + ticks * self.length

    def boundary(self, tick: int) -> float:
        """The earliest time that counts as this tick, where steps are of one length."""
        return float(self.times(np.array([float(tick)]))[0]) - self.offset * self.length

    def spoken(self, count: int) -> str:
        """'28 days', '4 quarters', '6 steps of 10 minutes'."""
        if self.unit == "number":
            return counted(count, "step") + f" of {spelt(self.length)}" * (self.length != 1)
        sizes = {"year": 12.0, "quarter": 3, "month": 1}
        if self.unit == "day":
            sizes = {"week": WEEK, "day": 1, "hour": 1 / 24, "minute": 1 / 1_440}
            sizes["second"] = 1 / 86_400
        noun = next(n for n, size in sizes.items() if round(self.length / size, 6) % 1 == 0)
        if (each := round(self.length / sizes[noun])) > 1:
            return f"{counted(count, 'step')} of {each} {noun}s"
        return counted(count, "working " * bool(self.working) + noun)


def steps_of(times: Array, has_calendar: bool) -> Iterator[Step]:
    """Those that these distinct times may be taken to have, the likeliest first."""
    gaps = np.diff(times)
    if not has_calendar:
        step = Step("number", _commonest(gaps), float(times[-1]), 0.5)
        return iter([step] if _is_on_time(step, times) and step.length % 1 == 0 else [])
    return _dated_steps(times, gaps)


def _dated_steps(times: Array, gaps: Array) -> Iterator[Step]:
    usual = float(np.median(gaps))
    if usual >= _SHORTEST_MONTH and (np.round(gaps) % WEEK).any():
        yield _monthly(times, _commonest(np.maximum(np.round(gaps / _MONTH), 1)))
    if usual < 0.9:
        seconds = gaps[:, None][:10_000] * 86_400
        nearest = np.abs(np.log(seconds / _ROUND_SECONDS)).argmin(axis=1)
        length = _commonest(_ROUND_SECONDS[nearest]) / 86_400
    else:
        length = _commonest(np.maximum(np.round(gaps), 1))
    step = _evenly(times, length)
    if length != 1 and _is_on_time(step, times):
        yield _with_working_steps(step, times)
    yield _with_working_steps(_daily(times), times)


def _commonest(values: Array) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])


def _monthly(times: Array, length: float) -> Step:
    months = months_of(times)
    day = float(np.median(times - first_days(months)).round(6))
    if day >= _SHORTEST_MONTH + 0.5:  # some months have no such day
        day = float(np.median(times - first_days(months + 1)).round(6))
    return Step("month", length, float(months[-1]), day)


def _evenly(times: Array, length: float) -> Step:
    """In phase with the latest times, to the second."""
    latest = times[-50:]
    turns = np.exp(2j * np.pi * (latest - times[-1]) / length)
    phase = np.angle(turns.mean()) / (2 * np.pi)
    near = (latest - times[-1]) / length - phase
    phase += float(np.median(near - near.round()))
    return Step("day", length, round((times[-1] + phase * length) * 86_400) / 86_400, 0.5)


def _daily(times: Array) -> Step:
    """Days end at midnight, unless that would split the times, as a change of the clocks can."""
    centred = _evenly(times, 1.0)
    by_date = replace(centred, offset=centred.origin % 1)
    return max(by_date, centred, key=lambda step: len(np.unique(step.ticks(times))))


def _is_on_time(step: Step, times: Array) -> bool:
    places = (times - step.origin) / step.length
    return bool((np.abs(places - places.round()) < _ON_TIME).mean() >= _MOSTLY)


def _with_working_steps(step: Step, times: Array) -> Step:
    """Without the weekends, or the nights, that never have a row."""
    if not step.per_week or times[-1] - times[0] < _WEEKS_TO_TELL * WEEK - 3:
        return step
    days_before = (np.floor(step.origin) - MONDAY) % WEEK
    step = replace(step, origin=float(step.origin - days_before))
    working = np.unique(step.ticks(times) % step.per_week).astype(np.int64).tolist()
    closed = replace(step, working=tuple(working))
    ticks = np.unique(closed.ticks(times))
    is_steady = len(ticks) > 0.7 * (ticks[-1] - ticks[0] + 1)
    return closed if len(working) < step.per_week and is_steady else step
