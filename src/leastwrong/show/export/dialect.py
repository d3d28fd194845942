"""The predictor's arithmetic, written out once. A dialect supplies its language's spellings.

It is the stable form that `predict` uses: each column less its origin, and powers of the centred
column. Raw coefficients would cancel on dates and curves.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np

from leastwrong.design.design import BASELINE, split_label
from leastwrong.design.expression import BLANK_LEVEL, Expr, categories_in, label, parts_of
from leastwrong.model.fitted import Fitted
from leastwrong.tables.column import Column

Key: TypeAlias = str | float  # a level's text, or its number if its column holds numbers

FLAGS: dict[Key, str] = {"yes": "1", "no": "0", "true": "1", "false": "0", "1": "1", "0": "0"}
_BLANK_NUMBER = -1e300  # stands for the blank level among levels that are numbers


def signed(value: float) -> str:
    """' + 2.0' or ' - 2.0', to add `value`."""
    return f" {'-' if value < 0 else '+'} {abs(float(value))!r}"


def literal(value: float) -> str:
    return f"({float(value)!r})" if value < 0 else repr(abs(float(value)))


class Dialect(ABC):
    """Every expression that its methods return can be multiplied without brackets."""

    functions: ClassVar[Mapping[str, str]]  # a template for each function, and for "^"
    blank_texts: ClassVar[Sequence[str]] = ("", "NA", "N/A")  # among the levels of a category

    def __init__(self, model: Fitted) -> None:
        self.model, self.predictor, self.plan = model, model.predictor, model.predictor.plan

    @abstractmethod
    def number(self, column: Column) -> str:
        """A cell as a number, flag or count of days. A blank must leave no prediction."""

    @abstractmethod
    def filled(self, column: Column, fill: float) -> str:
        """The same, with `fill` for a blank."""

    @abstractmethod
    def blank(self, column: Column) -> str:
        """1 if the cell is blank, and 0 if not."""

    @abstractmethod
    def look_up(self, column: Column, number: str | None, cases: Mapping[Key, str]) -> str:
        """The case for `number`, or else for the cell's text. Any other leaves no prediction."""

    @abstractmethod
    def total(self, terms: list[str]) -> str:
        """Their sum. Each but the first starts with its sign."""

    @abstractmethod
    def finished(self, prediction: str) -> str:
        """What the user pastes."""

    @abstractmethod
    def hints(self) -> list[str]:
        """Where it goes, and what it expects."""

    def written(self) -> str:
        shift, start = self.predictor.shift, float(self.predictor.coefficients[0])
        origin, exponent = float(shift.origin[-1]), int(shift.exponent[-1])
        if exponent:
            total = self.total([repr(start), *self._terms()])
            total = f"({total}) * {math.ldexp(1, exponent)!r}{signed(origin)}"
        else:
            total = self.total([repr(start + origin), *self._terms()])
        if self.plan.log_target:
            total = f"{self.functions['exp'].format(total)} * {float(self.predictor.smear)!r}"
        return self.finished(total)

    def _terms(self) -> Iterator[str]:
        features, shift, slopes = self.predictor.live
        for term, origin, scale, slope in zip(
            features, shift.origin.tolist(), shift.scale.tolist(), slopes.tolist(), strict=True
        ):
            yield f"{signed(slope)} * {self._moved(term, origin, scale)}"
        design = self.predictor.design
        for term, cells, places in zip(
            self.plan.grouped, design.cells, design.places_of(design.cells), strict=True
        ):
            added = np.where(places == BASELINE, 0, self.predictor.coefficients[places])
            tree: dict[str, Any] = {}
            for text, value in zip(cells, added.tolist(), strict=True):
                *outer, last = split_label(text, term)
                branch = tree
                for level in outer:
                    branch = branch.setdefault(level, {})
                branch[last] = repr(value)
            numbers = [self._value(part) for part in parts_of(term) if part.op != "category"]
            yield " + " + " * ".join([self._levels(categories_in(term), tree), *numbers])

    def _moved(self, expr: Expr, origin: float, scale: float) -> str:
        value = self._value(expr) + (f" * {scale!r}" if scale != 1 else "")
        return (
            f"({value}{signed(-origin * scale) if origin else ''})"
            if origin or scale != 1
            else value
        )

    def _value(self, expr: Expr) -> str:
        op = expr.op
        if op == "number":
            return literal(expr.value)
        if op == "blank":
            return self.blank(self.plan.by_name[expr.name])
        if not expr.args:
            column, fill = self.plan.by_name[expr.name], self.plan.fills.get(expr.name)
            return self.number(column) if fill is None else self.filled(column, fill)
        if op == "power":
            centre, exponent = self.plan.bases[label(expr.args[0])]
            base = self._moved(expr.args[0], centre, math.ldexp(1, -exponent))
            return self.functions["^"].format(base, int(expr.value)) if expr.value > 1 else base
        arguments = [self._value(argument) for argument in expr.args]
        if op == "I":
            return arguments[0]
        if op == "negate":
            return f"(-{arguments[0]})"
        if op in self.functions:
            return self.functions[op].format(*arguments)
        return "(" + f" {op.replace(':', '*')} ".join(arguments) + ")"

    def _levels(self, categories: list[Expr], tree: dict[str, Any]) -> str:
        """One look-up inside another, for each category of a term."""
        column, inner = self.plan.by_name[categories[0].name], categories[1:]
        cases = {level: self._levels(inner, v) if inner else v for level, v in tree.items()}
        blank = cases.pop(BLANK_LEVEL, None) if column.name in self.plan.fills else None
        if column.kind == "category":
            others = {alias: cases[text] for text in cases for alias in _aliases(text, column)}
            if blank is not None:
                usual = self.blank_texts if column.matching == "loose" else ("",)
                texts = [text for text in usual if text not in column.kept]
                others |= dict.fromkeys((*texts, *column.blanks), blank)
            taken = set(map(column.key, cases))
            cases |= {text: v for text, v in others.items() if column.key(text) not in taken}
            return self.look_up(column, None, dict(cases.items()))
        keyed: dict[Key, str] = {_as_number(level, column): value for level, value in cases.items()}
        if blank is None:
            return self.look_up(column, self.number(column), keyed)
        keyed[_BLANK_NUMBER] = blank
        return self.look_up(column, self.filled(column, _BLANK_NUMBER), keyed)


def _aliases(level: str, column: Column) -> list[str]:
    """How else a program or database may write this level."""
    if level.isdigit() and len(level) == column.width:  # without its leading zeros
        return [level.lstrip("0") or "0"]
    if column.order and level in ("true", "false"):
        return [FLAGS[level]]
    return [f"{level}.0"] if column.declares_numbers and "." not in level else []


def _as_number(level: str, column: Column) -> float:
    if column.kind == "date":
        return float(np.datetime64(level, "s").astype(np.int64)) / 86_400
    return float(FLAGS[level] if column.kind == "flag" else level)
