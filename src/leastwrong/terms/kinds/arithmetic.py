"""Functions and operators of other terms, such as `log(x)` and `I(a / b)`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.language import Language
from leastwrong.terms.term import Effects, Term, checked, numeric
from leastwrong.terms.typesetting import latex_number, latex_power
from leastwrong.wording import as_moment, quoted, spelt

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": np.positive,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
}
_OPERATORS: dict[str, Any] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "negate": np.negative,
}
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "negate": 3, "^": 4}
_DOUBLINGS = {"log": math.log(2), "log2": 1.0, "log10": math.log10(2)}
_LATEX = {
    "log": r"\ln\left({}\right)",
    "log2": r"\log_{{2}}\left({}\right)",
    "log10": r"\log_{{10}}\left({}\right)",
    "log1p": r"\ln\left(1 + {}\right)",
    "sqrt": r"\sqrt{{{}}}",
    "abs": r"\left|{}\right|",
}


@dataclass(frozen=True, slots=True)
class Constant(Term):
    tag = "number"

    value: float
    unit: str = ""  # "date" or "time", if it was spelt as one

    @property
    def label(self) -> str:
        return f"'{as_moment(self.value, self.unit)}'" if self.unit else spelt(self.value)

    def values(self, inputs: Inputs) -> Array:
        return np.full(inputs.batch.size, self.value)

    def latex(self, closed: bool = False) -> str:
        return latex_number(self.label)

    def written(self, language: Language) -> str:
        return language.constant(self.value)

    def saved(self) -> list[Any]:
        return [self.value, self.unit] if self.unit else [self.value]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        value, *unit = fields
        return cls(float(value), *map(str, unit))


@dataclass(frozen=True, slots=True)
class Function(Term):
    tag = "function"

    name: str
    of: Term

    @property
    def label(self) -> str:
        return f"{self.name}({self.of.label})"

    @property
    def arguments(self) -> tuple[Term, ...]:
        return (self.of,)

    @property
    def is_condition(self) -> bool:
        return self.name == "I" and self.of.is_condition

    def values(self, inputs: Inputs) -> Array:
        argument = self.of.values(inputs)
        with np.errstate(all="ignore"):
            result = FUNCTIONS[self.name](argument)
        if self.name.startswith("log"):
            fix = "A log needs a value above zero: correct or remove that row, or drop the log."
            return checked(self, result, [argument], inputs, fix)
        return checked(self, result, [argument], inputs)

    @property
    def subject(self) -> str:
        return self.of.label if self.name in _DOUBLINGS else self.label

    def effect(self, fit: Effects) -> str:
        if self.name not in _DOUBLINGS:
            return Term.effect(self, fit)
        return f"{fit.change(fit.slope(self) * _DOUBLINGS[self.name])} per doubling"

    def latex(self, closed: bool = False) -> str:
        if self.name == "I":
            return self.of.latex(closed)
        template = _LATEX.get(self.name, "\\" + self.name + r"\left({}\right)")
        return template.format(self.of.latex())

    def written(self, language: Language) -> str:
        argument = self.of.written(language)
        return argument if self.name == "I" else language.call(self.name, argument)

    def saved(self) -> list[Any]:
        return [self.name, self.of]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        name, of = fields
        if name not in FUNCTIONS:
            raise ValueError(f"a term uses {quoted(str(name))}")
        return cls(name, numeric(of))


@dataclass(frozen=True, slots=True)
class Operation(Term):
    tag = "operation"

    sign: str
    operands: tuple[Term, ...]

    @property
    def label(self) -> str:
        sign, operands = self.sign, self.operands
        if sign == "negate":
            return f"-{self._operand(operands[0], True)}"
        between = sign if sign in "/^" else f" {sign} "
        # Powers bind from the right, and the others from the left.
        left = self._operand(operands[0], sign == "^")
        right = self._operand(operands[1], sign != "^")
        return left + between + right

    @property
    def whole(self) -> str:
        """Only a power of a poly() in a product is a term without its I()."""
        return self.operands[0].label

    def _operand(self, operand: Term, brackets_a_tie: bool) -> str:
        if not isinstance(operand, Operation):
            is_bare = operand.is_condition and not isinstance(operand, Function)
            return f"({operand.label})" if is_bare else operand.label
        looser = _BINDING[operand.sign] < _BINDING[self.sign] + brackets_a_tie
        return f"({operand.label})" if looser else operand.label

    @property
    def arguments(self) -> tuple[Term, ...]:
        return self.operands

    def values(self, inputs: Inputs) -> Array:
        operands = [operand.values(inputs) for operand in self.operands]
        with np.errstate(all="ignore"):
            return checked(self, _OPERATORS[self.sign](*operands), operands, inputs)

    def latex(self, closed: bool = False) -> str:
        sign, first, last = self.sign, self.operands[0], self.operands[-1]
        if sign == "^" and last.latex() == "1":
            return first.latex(closed)
        if sign == "^":
            return latex_power(first.latex(), last.latex(), bool(first.arguments))
        if sign == "/":
            return rf"\frac{{{first.latex()}}}{{{last.latex()}}}"
        if sign == "*":
            return rf"{first.latex(True)} \cdot {last.latex(True)}"
        right = last.latex(closed=sign != "+")
        text = f"-{right}" if sign == "negate" else f"{first.latex()} {sign} {right}"
        return rf"\left({text}\right)" if closed else text

    def written(self, language: Language) -> str:
        return language.call(self.sign, *(operand.written(language) for operand in self.operands))

    def saved(self) -> list[Any]:
        return [self.sign, *self.operands]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        sign, *operands = fields
        if sign not in _OPERATORS or len(operands) != _OPERATORS[sign].nin:
            raise ValueError(f"a term uses {quoted(str(sign))}")
        return cls(sign, tuple(map(numeric, operands)))
