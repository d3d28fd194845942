"""A time that a table keeps in several columns, as days since 1970-01-01."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.terms.days import first_days
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.kinds.number import Number
from leastwrong.terms.language import Language
from leastwrong.terms.measure import Measure
from leastwrong.terms.term import Columns, Term, numeric


@dataclass(frozen=True, slots=True)
class MonthStart(Term):
    """From a year and its month or quarter."""

    tag = "month_start"

    year: str
    part: str
    months: int  # in a part
    spellings: tuple[str, ...] = ()  # of the parts in turn, if they are words

    @property
    def label(self) -> str:
        return f"{self.year} and {self.part}"

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.year, self.part

    def measure(self, columns: Columns) -> Measure:
        return Measure(self.label, "date")

    def values(self, inputs: Inputs) -> Array:
        if self.spellings:
            levels, key = inputs.levels(self.part), inputs.columns[self.part].key
            numbers = {key(text): k for k, text in enumerate(self.spellings, 1)}
            known = [numbers.get(key(label), np.nan) for label in levels.labels]
            parts = np.array([*known, np.nan])[levels.codes]
        else:
            parts = inputs.numbers(self.part)
        parts = np.where(np.isin(parts, np.arange(1, 1 + 12 // self.months)), parts, np.nan)
        return first_days(12 * (inputs.numbers(self.year) - 1970) + self.months * (parts - 1))

    def written(self, language: Language) -> str:
        firsts = map(str, range(1, 13, self.months))
        if self.spellings:
            month = language.by_level(self.part, dict(zip(self.spellings, firsts, strict=True)))
        else:
            month = language.by_number(language.cell(self.part), dict(enumerate(firsts, 1)))
        return language.call("date", language.cell(self.year), month)

    def saved(self) -> list[Any]:
        return [self.year, self.part, self.months, *self.spellings]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        year, part, months, *spellings = fields
        if months not in (1, 3) or len(spellings) not in (0, 12 // months):
            raise ValueError("a year has neither months nor quarters")
        return cls(str(year), str(part), int(months), tuple(map(str, spellings)))


@dataclass(frozen=True, slots=True)
class Later(Term):
    """A time, moved on by a column of days, hours or fractions of a day."""

    tag = "later"

    of: Term
    by: str
    first: float  # the value that moves it by nothing: 1 for the day of a month
    each_day: float  # how many make a day

    @property
    def label(self) -> str:
        return f"{self.of.label} and {self.by}"

    @property
    def arguments(self) -> tuple[Term, ...]:
        return self.of, Number(self.by)

    def measure(self, columns: Columns) -> Measure:
        return Measure(self.label, "date")

    def values(self, inputs: Inputs) -> Array:
        return self.of.values(inputs) + (inputs.numbers(self.by) - self.first) / self.each_day

    def written(self, language: Language) -> str:
        moved = language.moved(language.cell(self.by), self.first, 1 / self.each_day)
        return language.call("+", self.of.written(language), moved)

    def saved(self) -> list[Any]:
        return [self.of, self.by, self.first, self.each_day]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        of, by, first, each_day = fields
        if not each_day > 0:
            raise ValueError("a day has no parts")
        return cls(numeric(of), str(by), float(first), float(each_day))
