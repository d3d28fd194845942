"""The terms that a time gives, for those who may not know the kinds of term."""

import math
from collections.abc import Mapping

from leastwrong.terms.days import MONDAY, WEEK, YEAR
from leastwrong.terms.kinds.occasion import ORDINARY, Occasion
from leastwrong.terms.kinds.season import Phase, Season
from leastwrong.terms.term import Term

__all__ = ["ORDINARY", "occasions", "seasons_of"]

_MOST_SLOTS = 48  # in a day: more are a curve
_WEEKS = 52


def seasons_of(clock: Term, length: float, boundary: float) -> dict[str, Term]:
    """For steps of so many days, of which one starts at `boundary`. The shortest comes first."""
    if length > YEAR / 2 + 5:
        return {}
    if length > 28:
        cycle, count = ("quarter", 4) if round(length / 30) == 3 else ("month", 12)
        return {cycle: Season(clock, cycle, count)}
    if length == WEEK:  # each of the latest weeks is in the middle of its part of the year
        width = YEAR / _WEEKS
        origin = boundary - math.floor((boundary + width / 2) % YEAR / width) * width
        return {"week of the year": Season(clock, "week of the year", _WEEKS, origin)}
    found: dict[str, Term] = {}
    if (slots := 1 / length) > _MOST_SLOTS:
        found["time of day"] = Phase(clock, 1.0)
    elif slots > 1:
        origin = (boundary + length / 2) % length - length / 2
        found["time of day"] = Season(clock, "time of day", round(slots), origin)
    if length < WEEK:
        found["weekday"] = Season(clock, "weekday", WEEK, MONDAY + _midnight(length, boundary))
    return found | {"time of year": Phase(clock, YEAR)}


def occasions(clock: Term, length: float, boundary: float, names: Mapping[int, str]) -> Term:
    """`names` are by the day. A week is called after the first of them that falls in it."""
    origin, width = (boundary, length) if length > 1 else (_midnight(length, boundary), 1.0)
    by_place: dict[int, str] = {}
    for day in sorted(names):
        by_place.setdefault(math.floor((day - origin) / width), names[day])
    return Occasion(clock, origin, width, tuple(by_place), tuple(by_place.values()))


def _midnight(length: float, boundary: float) -> float:
    """A day is not split between two weekdays, even if its boundary is not at midnight."""
    return (boundary + 0.5) % 1 - 0.5 if length == 1 else 0.0
