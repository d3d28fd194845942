"""`cut(x, breaks)`: a number's intervals as the levels of a category, as R has them."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from leastwrong.tables.batch import Levels
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.kinds.expression import read_expression
from leastwrong.terms.language import Language
from leastwrong.terms.literals import MOMENTS, read_answer, read_numbers
from leastwrong.terms.syntax import Reader, refusal
from leastwrong.terms.term import Columns, Extent, Grouping, Term, numeric
from leastwrong.wording import as_moment, quoted, spelt

_MOST_INTERVALS = 1_000
_EXAMPLE = "Write it as cut(x, c(0, 10, 20, Inf)), or as cut(x, 4) for four equal intervals"


@dataclass(frozen=True, slots=True)
class Cut(Grouping):
    tag = "cut"

    of: Term
    breaks: tuple[float, ...]  # in increasing order
    right: bool = True  # whether an interval holds its upper end, and not its lower
    include_lowest: bool = False  # whether the one end that no interval would hold is held
    # If not zero, the breaks divide the values seen into this many, and the outer two never end.
    intervals: int = 0
    unit: str = ""  # of the breaks, as a `Measure` has it
    has_reference: bool = False

    @property
    def label(self) -> str:
        breaks = self.intervals or f"c({', '.join(map(self._spelt, self.breaks))})"
        options = ", right = FALSE" * (not self.right)
        options += ", include.lowest = TRUE" * self.include_lowest
        return f"cut({self.of.label}, {breaks}{options})"

    @property
    def arguments(self) -> tuple[Term, ...]:
        return (self.of,)

    @property
    def watched(self) -> tuple[Term, ...]:
        return (*self.amounts, self.of)

    def calibrated(self, extent: Callable[[Term], Extent]) -> Cut:
        if not self.intervals:
            return self
        _, low, high = extent(self.of)
        # Without their rounding errors, so that a break shown as 0.1 is not just below that.
        inner = {float(f"{edge:.14g}") for edge in np.linspace(low, high, self.intervals + 1)[1:-1]}
        if self.unit in MOMENTS:  # they are shown to the second
            inner = {round(edge * 86_400) / 86_400 for edge in inner}
        return replace(self, breaks=(-math.inf, *sorted(inner), math.inf))

    def suits(self, extent: Callable[[Term], Extent]) -> bool:
        return self.calibrated(extent) == self

    def levels(self, inputs: Inputs) -> Levels:
        values, last = self.of.values(inputs), len(self.breaks) - 2
        codes = np.searchsorted(self._thresholds(), values) - 1
        outside = (codes < 0) | (codes > last) | np.isinf(values)
        if (stray := outside & ~np.isnan(values)).any():
            first = float(values[stray][0])
            fix = "It lies outside the breaks: add a break such as -Inf or Inf, or remove that row."
            if first in self.breaks and math.isfinite(first):
                fix = "No interval holds that outer break, unless you add include.lowest = TRUE."
            inputs.refuse(stray, self.label, self.of.label, self._spelt(first), fix)
        return Levels(np.where(outside, -1, codes), self._names())

    def _thresholds(self) -> list[float]:
        """A value is past a break if it is above that break's threshold."""
        is_passed_on_it = [not self.right] * len(self.breaks)
        if self.include_lowest:
            is_passed_on_it[0], is_passed_on_it[-1] = True, False
        pairs = zip(self.breaks, is_passed_on_it, strict=True)
        return [math.nextafter(edge, -math.inf) if on_it else edge for edge, on_it in pairs]

    def _names(self) -> list[str]:
        """Such as (0,10], with the fewest digits from six up that tell the breaks apart."""
        edges = list(map(self._spelt, self.breaks))
        for digits in () if self.unit in MOMENTS else range(6, 17):
            rounded = [self._spelt(float(f"{edge:.{digits}g}")) for edge in self.breaks]
            if len(set(rounded)) == len(rounded):
                edges = rounded
                break
        opening, closing = "(]" if self.right else "[)"
        names = [f"{opening}{low},{high}{closing}" for low, high in pairwise(edges)]
        if self.include_lowest:
            names[0] = "[" + names[0][1:]
            names[-1] = names[-1][:-1] + "]"
        return names

    def _spelt(self, edge: float) -> str:
        if self.unit in MOMENTS and math.isfinite(edge):
            return as_moment(edge, self.unit)
        return spelt(edge).replace("inf", "Inf")

    def in_order(self, keys: Collection[str], columns: Columns) -> list[str]:
        return [name for name in self._names() if name in keys]

    def column_name(self, levels: Sequence[str]) -> str:
        return self.of.label + levels[0]

    @property
    def subject(self) -> str:
        return self.of.label

    def written_cases(self, language: Language, cases: Mapping[str, str]) -> str:
        """An interval is known by how many of the finite breaks a value is past."""
        value, start = self.of.written(language), int(math.isinf(self.breaks[0]))
        is_past = []
        for edge, threshold in zip(self.breaks, self._thresholds(), strict=True):
            if math.isinf(edge):
                continue
            if threshold == edge:
                is_past.append(language.call(">", value, language.constant(edge)))
            else:  # a spreadsheet would round the threshold to the break
                is_before = language.call(">", language.constant(edge), value)
                is_past.append(language.call("-", "1", is_before))
        # A blank is past no break, but must leave no prediction.
        count = language.call("+", language.call("*", "0", value), *is_past)
        numbered = enumerate(self._names(), 1 - start)
        return language.by_number(count, {k: cases[name] for k, name in numbered if name in cases})

    def saved(self) -> list[Any]:
        settings = self.right, self.include_lowest, self.intervals, self.unit, self.has_reference
        return [self.of, *settings, *map(repr, self.breaks)]  # as text, since JSON has no infinity

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        of, right, include_lowest, intervals, unit, has_reference, *texts = fields
        if not _are_breaks(breaks := tuple(map(float, texts))):
            raise ValueError("a cut has its breaks out of order")
        settings = bool(right), bool(include_lowest), int(intervals), str(unit), bool(has_reference)
        return cls(numeric(of), breaks, *settings)


def _are_breaks(breaks: tuple[float, ...]) -> bool:
    return len(breaks) > 1 and all(low < high for low, high in pairwise(breaks))


def read_cut(reader: Reader) -> list[Term]:
    """The arguments of `cut(x, 4)` or `cut(x, breaks = c(0, 10, Inf), right = FALSE)`."""
    value, cut = read_expression(reader), None
    options: dict[str, Any] = {}
    while reader.take(","):
        if option := reader.keyword("right", "include.lowest", "include_lowest"):
            options[option.replace(".", "_")] = read_answer(reader)
        elif cut is None:
            reader.keyword("breaks", "bins")
            cut = _with_breaks(value, reader)
        else:
            cause = f"has {quoted(reader.next)} in a cut()"
            raise refusal(cause, "After its breaks it takes only right or include.lowest")
    if cut is None or not value.inputs:
        raise refusal("has a cut() without both a column and its breaks", _EXAMPLE)
    return [replace(cut, **options)]


def _with_breaks(value: Term, reader: Reader) -> Cut:
    unit = value.measure(reader.columns).unit
    most = f"{_MOST_INTERVALS:,}"
    if reader.at_number:
        if (count := reader.number()) not in range(2, _MOST_INTERVALS + 1):
            raise refusal(f"has a cut() that is not into 2 to {most} intervals", _EXAMPLE)
        return Cut(value, (-math.inf, math.inf), intervals=int(count), unit=unit)
    breaks = read_numbers(reader, unit, "breaks")
    if len(breaks) > _MOST_INTERVALS + 1 or not _are_breaks(ordered := tuple(sorted(breaks))):
        raise refusal(f"needs different breaks in its cut(), for 1 to {most} intervals", _EXAMPLE)
    return Cut(value, ordered, unit=unit)
