"""One column of a spline: `bs(x)` and `ns(x)` as R has them, or `s(x)`, which is penalised."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Any, Self

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.kinds.expression import read_expression
from leastwrong.terms.language import Language
from leastwrong.terms.literals import read_numbers
from leastwrong.terms.spline_bases import basis_of
from leastwrong.terms.syntax import Reader, refusal
from leastwrong.terms.term import Effects, Term, checked, curve_words, numeric
from leastwrong.terms.whole_columns import Distribution
from leastwrong.wording import quoted

_CUBIC, _MOST_DEGREE = 3, 9
_MOST_COLUMNS = 100
_SMOOTH_KNOTS = 10
_SHOVE = 1 / 8  # of the way to the next knot, which R moves one that falls on a boundary
_OPTIONS = {
    "bs": ("df", "knots", "degree", "Boundary.knots"),
    "ns": ("df", "knots", "Boundary.knots"),
    "s": ("k",),
}


@dataclass(frozen=True, slots=True)
class Spline(Term):
    tag = "spline"

    call: str  # as it was typed
    of: Term
    family: str
    order: int  # the degree of its pieces
    knots: tuple[float, ...]  # with the two boundaries
    number: int  # from 1

    @property
    def label(self) -> str:
        return f"{self.call}[{self.number}]"

    @property
    def whole(self) -> str:
        return self.call

    @property
    def subject(self) -> str:
        return self.of.label

    @property
    def arguments(self) -> tuple[Term, ...]:
        return (self.of,)

    @property
    def base(self) -> Term:
        return self if self.number == 1 else replace(self, number=1)

    @property
    def is_penalised(self) -> bool:
        return self.family == "s" and self.number > 1

    @property
    def _pieces(self) -> tuple[Array, Array]:
        """The coefficients of each piece, highest power first, and the breaks between them."""
        basis = basis_of(self.family, self.order, self.knots)
        return basis.c[:, :, self.number - 1], basis.x

    def at(self, values: Array) -> Array:
        from scipy.interpolate import PPoly

        low, high = self.knots[0], self.knots[-1]
        return np.asarray(PPoly(*self._pieces)((values - low) / (high - low)))

    def values(self, inputs: Inputs) -> Array:
        values = self.of.values(inputs)
        return checked(self, self.at(values), [values], inputs)

    def effect(self, fit: Effects) -> str:
        return curve_words(fit, self, self.of, (self.knots[0], self.knots[-1]))

    def written(self, language: Language) -> str:
        """Its first height, and what each piece adds as far as the value reaches into it."""
        call, constant = language.call, language.constant
        (coefficients, breaks), low, high = self._pieces, self.knots[0], self.knots[-1]
        value = language.moved(self.of.written(language), low, 1)
        value = call("/", value, constant(high - low))
        added = [constant(coefficients[-1, 0])]
        for piece, (start, end) in enumerate(pairwise(breaks.tolist())):
            if not len(own := np.trim_zeros(coefficients[:-1, piece], "f")):
                continue
            reach = call("-", value, constant(start))
            if piece > 0:
                reach = call("max", reach, "0")
            if piece < len(breaks) - 2:
                reach = call("min", reach, constant(end - start))
            added.append(_polynomial(language, reach, own))
        return call("+", *added)

    def saved(self) -> list[Any]:
        return [self.call, self.of, self.family, self.order, self.number, *self.knots]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        call, of, family, order, number, *knots = fields
        in_order = knots == sorted(knots) and knots[0] < knots[-1]
        if not (family in _OPTIONS and in_order and 0 < order <= _MOST_DEGREE):
            raise ValueError("a spline has settings that make no sense")
        if not 0 < number <= _columns(family, order, len(knots)) <= _MOST_COLUMNS:
            raise ValueError("a spline lacks one of its columns")
        return cls(
            str(call), numeric(of), family, int(order), tuple(map(float, knots)), int(number)
        )


def _polynomial(language: Language, value: str, coefficients: Array) -> str:
    """By Horner's rule, with no constant."""

    def step(inner: str, coefficient: str) -> str:
        return language.call("+", language.call("*", inner, value), coefficient)

    return language.call("*", reduce(step, map(language.constant, coefficients.tolist())), value)


def _columns(family: str, order: int, knots: int) -> int:
    return knots - 2 + order if family == "bs" else knots - 1


def read_spline(family: str, reader: Reader) -> list[Term]:
    """The arguments of `bs(x, df = 5)`, `ns(x, knots = c(10, 20))` or `s(x, k = 6)`."""
    start, value = reader.position, read_expression(reader)
    if not value.inputs:
        raise refusal(f"has a {family}() with no column in it", f"Write it as {family}(x)")
    given = _options(family, reader, value.measure(reader.columns).unit)
    call = f"{family}({reader.typed_since(start)})"
    seen = reader.distribution(value)
    order = _whole(given, "degree", 1, _MOST_DEGREE, _CUBIC)
    knots = _smooth_knots(given, seen) if family == "s" else _knots(family, order, given, seen)
    if len(knots) < 2 + (family == "s") or knots[0] == knots[1] or knots[-2] == knots[-1]:
        raise refusal(
            f"has too few different values of {quoted(value.label)} between the ends of {call}",
            "Use fewer knots, or the column as it is",
        )
    if (count := _columns(family, order, len(knots))) > _MOST_COLUMNS:
        raise refusal(f"has a spline of over {_MOST_COLUMNS} columns", "Use fewer knots")
    return [Spline(call, value, family, order, knots, 1 + k) for k in range(count)]


def _options(family: str, reader: Reader, unit: str) -> dict[str, list[float]]:
    names, given = _OPTIONS[family], dict[str, list[float]]()
    while reader.take(","):
        is_by_place = not given and reader.at_number
        if not (name := names[0] if is_by_place else reader.keyword(*names)):
            raise refusal(
                f"has {quoted(reader.next)} in a {family}()",
                f"After one column it takes only {', '.join(names)}",
            )
        given[name] = read_numbers(reader, unit if name.endswith("knots") else "", name)
    return given


def _whole(given: dict[str, list[float]], name: str, least: int, most: int, usual: int) -> int:
    values = given.get(name, [usual])
    if len(values) > 1 or values[0] not in range(least, most + 1):
        raise refusal(f"has a spline whose {name} is not from {least} to {most}", "Change it")
    return int(values[0])


def _smooth_knots(given: dict[str, list[float]], seen: Distribution) -> tuple[float, ...]:
    count = min(_whole(given, "k", 3, _MOST_COLUMNS, _SMOOTH_KNOTS), len(seen.values))
    return tuple(np.quantile(seen.values, np.linspace(0, 1, count)).tolist())


def _knots(
    family: str, order: int, given: dict[str, list[float]], seen: Distribution
) -> tuple[float, ...]:
    ends = sorted(given.get("Boundary.knots", seen.values[[0, -1]].tolist()))
    if len(ends) != 2 or not np.isfinite(ends).all():
        raise refusal("needs two numbers for Boundary.knots", "Write them as c(0, 100)")
    low, high = ends
    if "knots" in given:
        if not all(low < knot < high for knot in given["knots"]):
            raise refusal("has a knot that is not between the ends of its column", "Move it")
        return low, *sorted(given["knots"]), high
    fewest = _columns(family, order, 2)
    count, inside = _whole(given, "df", fewest, _MOST_COLUMNS, fewest) - fewest, seen.between(*ends)
    if len(inside.values) < 2:
        return ()
    inner = inside.quantiles(np.arange(1, 1 + count) / (1 + count))
    if (inner > low).any():
        inner[inner == low] += _SHOVE * (inner[inner > low].min() - low)
    if (inner < high).any():
        inner[inner == high] -= _SHOVE * (high - inner[inner < high].max())
    return low, *inner.tolist(), high
