"""Where a time falls in a cycle: as a level, such as its weekday, or as a number."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.tables.batch import Levels
from leastwrong.terms import days
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.kinds.number import Number
from leastwrong.terms.language import Language
from leastwrong.terms.measure import Measure
from leastwrong.terms.syntax import Reader, refusal
from leastwrong.terms.term import Columns, Grouping, Term, numeric
from leastwrong.wording import quoted

_MONTHS_IN = {"month": 1, "quarter": 3}
_PERIODS = {"weekday": days.WEEK, "hour": 1, "time of day": 1, "week of the year": days.YEAR}
_MOST_LEVELS = 1_440


@dataclass(frozen=True, slots=True)
class Season(Grouping):
    """A cycle in equal parts, or the calendar's months or quarters."""

    tag = "season"

    of: Term
    cycle: str
    count: int
    origin: float = 0.0  # a time at which the first part starts
    has_reference: bool = False

    @property
    def label(self) -> str:
        return f"{self.cycle}({self.of.label})"

    @property
    def arguments(self) -> tuple[Term, ...]:
        return (self.of,)

    @property
    def period(self) -> float:
        return _PERIODS.get(self.cycle, days.YEAR)

    @property
    def _width(self) -> float:
        return self.period / self.count

    @property
    def level_names(self) -> list[str]:
        places = range(self.count)
        middles = (self.origin + (place + 0.5) * self._width for place in places)
        match self.cycle:
            case "weekday":
                return list(days.WEEKDAYS)
            case "month":
                return list(days.MONTHS)
            case "quarter":
                return [f"Q{place + 1}" for place in places]
            case "time of day":
                return list(map(days.clock_time, middles))
            case "week of the year":
                return [f"the week of {days.day_and_month(middle)}" for middle in middles]
        return list(map(str, places))

    def levels(self, inputs: Inputs) -> Levels:
        times = self.of.values(inputs)
        with np.errstate(all="ignore"):
            if self.cycle in _MONTHS_IN:
                parts = days.months_of(times) // _MONTHS_IN[self.cycle]
            else:
                parts = np.floor((times - (self.origin - days.HAIR)) / self._width)
            places = np.nan_to_num(parts % self.count, nan=-1)
        return Levels(places.astype(np.int64), self.level_names)

    def in_order(self, keys: Collection[str], columns: Columns) -> list[str]:
        return [name for name in self.level_names if name in keys]

    def written_cases(self, language: Language, cases: Mapping[str, str]) -> str:
        time = self.of.written(language)
        if self.cycle in _MONTHS_IN:
            parts = language.moved(language.call("month", time), 0.5, 1 / _MONTHS_IN[self.cycle])
        else:
            parts = language.moved(time, self.origin - days.HAIR, 1 / self._width)
        place = language.call("floor", language.call("mod", parts, str(self.count)))
        numbered = enumerate(self.level_names)
        return language.by_number(place, {k: cases[name] for k, name in numbered if name in cases})

    def saved(self) -> list[Any]:
        return [self.of, self.cycle, self.count, self.origin, self.has_reference]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        of, cycle, count, origin, has_reference = fields
        if cycle not in _MONTHS_IN | _PERIODS or not 0 < int(count) <= _MOST_LEVELS:
            raise ValueError("a season has no such cycle")
        return cls(numeric(of), cycle, int(count), float(origin), bool(has_reference))


@dataclass(frozen=True, slots=True)
class Phase(Term):
    """The days since a year, or a day, began."""

    tag = "phase"

    of: Term
    days: float

    @property
    def period(self) -> float:
        return self.days

    @property
    def label(self) -> str:
        return f"time of {'day' if self.period == 1 else 'year'}({self.of.label})"

    @property
    def arguments(self) -> tuple[Term, ...]:
        return (self.of,)

    def measure(self, columns: Columns) -> Measure:
        return Measure(self.label, "time" if self.period == 1 else "time of year")

    def values(self, inputs: Inputs) -> Array:
        with np.errstate(invalid="ignore"):
            return self.of.values(inputs) % self.period

    def written(self, language: Language) -> str:
        return language.call("mod", self.of.written(language), language.constant(self.period))

    def saved(self) -> list[Any]:
        return [self.of, self.period]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        of, period = fields
        return cls(numeric(of), float(period))


def read_season(cycle: str, count: int, origin: float, reader: Reader) -> list[Term]:
    """The argument of `weekday`, `month` or `hour`."""
    column = reader.columns[reader.name()]
    if column.kind != "date" and not (cycle == "hour" and column.unit == "time"):
        raise refusal(
            f"takes the {cycle} of {quoted(column.name)}, which holds no dates",
            "Give it a column of dates, or write C() around one that already holds the " + cycle,
        )
    return [Season(Number(column.name), cycle, count, origin)]
