"""Numbers in a column's own units: 21.3 cones, $6,042, 12%, 2024-03-01."""

import math
import re
from dataclasses import dataclass

from leastwrong.tables.column import Column
from leastwrong.terms.days import clock_time, day_and_month
from leastwrong.wording import as_date, printable, rounded

ABSENT = "–"
_PLURAL = re.compile(r"[A-Za-z]{2,14}[^\Wsui\d_]s")
_SCALES = {"%": (100, " points"), "time": (24, " hours"), "date": (1, " days")}
_SCALES["time of year"] = _SCALES["date"]


def figure(value: float | None, digits: int = 3) -> str:
    return ABSENT if value is None or not math.isfinite(value) else rounded(value, digits)


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def digits_for(value: float, grain: float) -> int:
    """The significant digits that show `value` to about a tenth of `grain`."""
    if not (value and 0 < grain < math.inf and math.isfinite(value)):
        return 6
    return min(15, max(1, 2 + math.floor(math.log10(abs(value))) - math.floor(math.log10(grain))))


@dataclass(frozen=True)
class Measure:
    """`unit` is a currency sign, "%", "time", "time of year", "date" or nothing."""

    name: str
    unit: str = ""
    word: str = ""  # follows a number, as "kg" does

    @classmethod
    def named(cls, name: str) -> Measure:
        return cls(printable(name))

    @classmethod
    def of(cls, column: Column) -> Measure:
        unit = "date" if column.kind == "date" else column.unit
        word = "min" if column.duration else printable(column.unit_word)
        return cls(printable(column.name), unit, word)

    @property
    def noun(self) -> str:
        """The name, where it can follow a number as "cones" does."""
        if self.word:
            return f" {self.word}"
        return f" {self.name}" if not self.unit and _PLURAL.fullmatch(self.name) else ""

    def change(self, value: float | None, digits: int = 0, signed: bool = False) -> str:
        """A difference between two values, such as a miss. Without `digits`, it is to be said."""
        if value is None or not math.isfinite(value):
            return ABSENT
        scale, words = _SCALES.get(self.unit, (1, ""))
        sign = "-" if value < 0 else "+" * signed
        size, number = abs(value) * scale, rounded(abs(value) * scale, digits or 3)
        if not digits and 1e6 <= size < 1e12:
            number = (
                f"{rounded(size / 1e6)} million" if size < 1e9 else f"{rounded(size / 1e9)} billion"
            )
        return f"{sign}{'' if words else self.unit}{number}{words}"

    def amount(self, value: float | None) -> str:
        """A difference, as it is said in a sentence."""
        return self.change(value) + self.noun

    def value(self, value: float | None, grain: float | None = None) -> str:
        """One of the column's values, to about a tenth of `grain`."""
        if value is None or not math.isfinite(value):
            return ABSENT
        if self.unit == "date":
            return as_date(round(value) if grain and grain > 2 else value)
        if self.unit == "time" and 0 <= value < 1:
            return clock_time(value)
        if self.unit == "time of year":
            return day_and_month(value)
        if grain and abs(value) < grain / 200:
            value = 0
        text = self.change(value, digits_for(value, grain) if grain else 4)
        return text.replace(" points", "%")

    def step(self, span: float | None, slope: float) -> tuple[float, str]:
        """A natural change in a column that covers `span`, and its name: (1, "day")."""
        if self.unit == "time" or (self.unit == "date" and span and span < 2):
            return 1 / 24, "hour"
        if self.unit in ("date", "time of year"):
            return 1, "day"
        if self.unit == "%":
            return 0.01, "percentage point"
        size = 1.0
        if span and math.isfinite(span) and (span < 1 or (span > 20_000 and abs(slope) < 0.01)):
            size = 10.0 ** (math.floor(math.log10(span) + 0.3) - 1)
        if size == 1 and not self.unit:
            return size, self.word or "unit"
        return size, f"{self.change(size)} {self.word}".rstrip()
