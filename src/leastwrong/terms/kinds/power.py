"""One power of a polynomial, from `--degree` or `poly(x, 3)`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, Self

import numpy as np

from leastwrong.moments import extended
from leastwrong.moments.moments import Array, Shift
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.kinds.arithmetic import Constant, Function, Operation
from leastwrong.terms.kinds.expression import read_expression
from leastwrong.terms.language import Language
from leastwrong.terms.syntax import TRUE, Reader, refusal
from leastwrong.terms.term import Columns, Effects, Extent, Term, checked, curve_words, numeric
from leastwrong.terms.typesetting import latex_power

_MOST_SAVED_POWER = 100


@dataclass(frozen=True, slots=True)
class Power(Term):
    """((x - centre) / 2**exponent) ** power. Centring keeps the powers far from alike."""

    tag = "power"

    of: Term
    power: int
    centred: bool = False  # allowed only if every lower power is in the model too
    centre: float = 0.0
    exponent: int = 0

    @property
    def label(self) -> str:
        return self.of.label + (f"^{self.power}" if self.power > 1 else "")

    @property
    def whole(self) -> str:
        return self.of.label

    @property
    def arguments(self) -> tuple[Term, ...]:
        return (self.of,)

    @property
    def base(self) -> Term:
        return self.of

    @property
    def degree(self) -> int:
        return self.power

    @property
    def raw(self) -> Term:
        """The power of the value as it stands."""
        return Operation("^", (self.of, Constant(float(self.power))))

    @property
    def watched(self) -> tuple[Term, ...]:
        return (*self.amounts, self.of)

    def calibrated(self, extent: Callable[[Term], Extent]) -> Power:
        centre, exponent = _scaling(extent(self.of), self.centred)
        return Power(self.of, self.power, self.centred, centre, exponent)

    def suits(self, extent: Callable[[Term], Extent]) -> bool:
        _, low, high = extent(self.of)
        best = self.calibrated(extent)
        near = abs(best.centre - self.centre) <= math.ldexp(1, best.exponent)
        return not low < high or (near and abs(best.exponent - self.exponent) <= 8)

    def at(self, values: Array) -> Array:
        scaled = np.ldexp(values - self.centre, -self.exponent)
        return np.asarray(reduce(np.multiply, [scaled] * self.power))

    def values(self, inputs: Inputs) -> Array:
        values = self.of.values(inputs)
        with np.errstate(all="ignore"):
            return checked(self, self.at(values), [values], inputs)

    def tail(self, inputs: Inputs) -> Array:
        centred = extended.exact_sum(self.of.values(inputs), -self.centre)
        scaled = np.ldexp(centred[0], -self.exponent), np.ldexp(centred[1], -self.exponent)
        value, tail = reduce(extended.multiply, [scaled] * self.power)
        return np.asarray((value - self.values(inputs)) + tail)

    def rounding(self, columns: Columns) -> float:
        """Centring leaves the rounding of the uncentred value."""
        return Term.rounding(self, columns) * (1 + math.ldexp(abs(self.centre), -self.exponent))

    @property
    def subject(self) -> str:
        return self.of.label if self.power > 1 else self.of.subject

    def effect(self, fit: Effects) -> str:
        """Of the whole curve."""
        curve = fit.family(self)
        if len(curve) == self.power == 1:
            return self.of.effect(fit)
        if (ends := fit.ends(self.of)) is None:
            return f"a curve of degree {len(curve)}"
        return curve_words(fit, self, self.of, ends)

    def latex(self, closed: bool = False) -> str:
        if self.power == 1:
            return self.of.latex(closed)
        return latex_power(self.of.latex(), str(self.power), bool(self.of.arguments))

    def written(self, language: Language) -> str:
        scale = math.ldexp(1, -self.exponent)
        scaled = language.moved(self.of.written(language), self.centre, scale)
        return language.call("^", scaled, str(self.power)) if self.power > 1 else scaled

    def saved(self) -> list[Any]:
        return [self.of, self.power, self.centre, self.exponent]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        of, power, centre, exponent = fields
        if not 0 < power < _MOST_SAVED_POWER:
            raise ValueError(f"a term has the power {power}")
        return cls(numeric(of), int(power), bool(centre), float(centre), int(exponent))


@lru_cache(maxsize=1)  # the powers of one value ask in turn
def _scaling(extent: Extent, centred: bool) -> tuple[float, int]:
    mean, low, high = extent
    centre = float(Shift.around(*np.array([[mean], [low], [high]])).origin[0]) if centred else 0.0
    half_reach = max(high / 2 - centre / 2, centre / 2 - low / 2)
    return centre, math.frexp(half_reach)[1]


def read_poly(reader: Reader) -> list[Term]:
    """The arguments of `poly(x, 2)`, `poly(x, degree = 2)` or `poly(x, 2, raw = TRUE)`."""
    value = read_expression(reader)
    if not value.inputs:
        raise refusal("has a poly() with no column in it", "Write it as poly(x, 2)")
    if isinstance(value, Operation):
        value = Function("I", value)
    reader.expect(",")
    reader.keyword("degree")
    degree = reader.degree()
    if reader.take(","):  # powers are always reported raw
        reader.expect("raw")
        reader.expect("=")
        if not reader.take(*TRUE):
            raise reader.unexpected("TRUE")
    return [Power(value, power) for power in range(1, degree + 1)]
