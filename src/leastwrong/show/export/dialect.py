"""The predictor's arithmetic, written out once. A dialect supplies its language's spellings.

It is the stable form that `predict` uses: each column less its origin, and powers of the centred
column. Raw coefficients would cancel on dates and curves.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

from leastwrong.moments.moments import Array
from leastwrong.results.result import Result, line_of, shaped_of
from leastwrong.tables.column import Column
from leastwrong.terms.blocks import split_label
from leastwrong.terms.design import at_levels
from leastwrong.terms.inputs import BLANK_LEVEL, number_of
from leastwrong.terms.language import Language

type LookUp = Callable[[Language, Mapping[str, str]], str]

FLAGS = {"yes": "1", "no": "0", "true": "1", "false": "0", "1": "1", "0": "0"}
_BLANK_NUMBER = -1e300  # stands for the blank level among levels that are numbers


def signed(value: float) -> str:
    """' + 2.0' or ' - 2.0', to add `value`."""
    return f" {'-' if value < 0 else '+'} {abs(float(value))!r}"


def literal(value: float) -> str:
    return f"({float(value)!r})" if value < 0 else repr(abs(float(value)))


class Dialect(ABC):
    """A `Language` for terms. Every expression that it returns can be multiplied as it stands."""

    functions: ClassVar[Mapping[str, str]]  # a template for each function, "^", ">" and "if"
    blank_texts: ClassVar[Sequence[str]] = ("", "NA", "N/A")  # among the levels of a category

    def __init__(self, model: Result) -> None:
        self.model, self.plan, self.moments = model, model.predictor.plan, model.moments
        self.shaped = shaped_of(model)
        # A shape has its own rule for a blank in any column, so it needs only some number there.
        self.fills = dict.fromkeys(self.plan.inputs, 0.0) if self.shaped else self.plan.fills
        if self.shaped and (outlook := self.shaped.outlook):  # there, these leave no prediction
            refused = {*self.plan.sources(outlook.timeline.time), *outlook.filling(self.plan)}
            self.fills = {name: 0.0 for name in self.plan.inputs if name not in refused}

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
    def by_text(
        self, column: Column, cases: Mapping[str, str], otherwise: str | None = None
    ) -> str:
        """The case for the cell's text. Any other gives `otherwise`, or leaves no prediction."""

    @abstractmethod
    def by_number(
        self, number: str, cases: Mapping[float, str], otherwise: str | None = None
    ) -> str:
        """The same for the value of an expression."""

    @abstractmethod
    def interpolated(self, value: str, knots: Sequence[float], heights: Sequence[float]) -> str: ...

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
        prediction = self._of_line() if self.shaped is None else self._of_shape()
        if (bounds := self.model.predictor.bounds) is not None:
            for function, bound in (("max", bounds.lowest), ("min", bounds.highest)):
                if math.isfinite(bound):
                    prediction = self.call(function, prediction, literal(bound))
        return self.finished(prediction)

    def _of_shape(self) -> str:
        assert self.shaped is not None
        shape = self.shaped.shape
        pieces = (f" + {piece.written(self)}" for piece in shape.pieces)
        return shape.scale.written(self, f"({self.total([repr(shape.intercept), *pieces])})")

    def _of_line(self) -> str:
        line = line_of(self.model)
        shift, start = line.shift, float(line.coefficients[0])
        origin, exponent = float(shift.origin[-1]), int(shift.exponent[-1])
        if exponent:
            total = self.total([repr(start), *self._terms()])
            total = f"({total}) * {math.ldexp(1, exponent)!r}{signed(origin)}"
        else:
            total = self.total([repr(start + origin), *self._terms()])
        return self.plan.target.written(self, total, line.smear)

    def _terms(self) -> Iterator[str]:
        line = line_of(self.model)
        features, shift, slopes = line.live
        for term, origin, scale, slope in zip(
            features, shift.origin.tolist(), shift.scale.tolist(), slopes.tolist(), strict=True
        ):
            yield f"{signed(slope)} * {self.moved(term.written(self), origin, scale)}"
        design = line.design
        for term, labels, places in zip(
            self.plan.grouped, design.levels, design.level_places, strict=True
        ):
            added = at_levels(line.coefficients, places)
            levels = (split_label(text, len(term.groupings)) for text in labels)
            look_up = self._nested([g.written_cases for g in term.groupings], _tree(levels, added))
            multipliers = (part.written(self) for part in term.multipliers)
            yield " + " + " * ".join([look_up, *multipliers])
        for category, added in zip(line.absorbed, line.absorbed_effects, strict=True):
            roster = category.roster
            look_ups = [partial(_by_level, name) for name in roster.names]
            tree = _tree(roster.labels, added[:-1])
            yield " + " + self._nested(look_ups, tree)

    def _nested(self, look_ups: Sequence[LookUp], tree: dict[str, Any]) -> str:
        """One inside another, for each category of a term."""
        outer, *inner = look_ups
        cases = {
            level: self._nested(inner, case) if inner else case for level, case in tree.items()
        }
        return outer(self, cases)

    def constant(self, value: float) -> str:
        return literal(value)

    def cell(self, name: str) -> str:
        if name in self.plan.derived:
            return self.plan.derived[name].written(self)
        column, fill = self.plan.by_name[name], self.fills.get(name)
        return self.number(column) if fill is None else self.filled(column, fill)

    def is_blank(self, name: str) -> str:
        return self.blank(self.plan.by_name[name])

    def call(self, operation: str, *arguments: str) -> str:
        if operation == "negate":
            return f"(-{arguments[0]})"
        if operation in self.functions:
            return self.functions[operation].format(*arguments)
        if operation not in ("+", "-", "*", "/"):
            raise NotImplementedError(f"An export has no operation {operation!r}.")
        return "(" + f" {operation} ".join(arguments) + ")"

    def moved(self, value: str, origin: float, scale: float) -> str:
        if not origin and scale == 1:
            return value
        scaled = value if scale == 1 else f"{value} * {scale!r}"
        return f"({scaled}{signed(-origin * scale) if origin else ''})"

    def unless_blank(self, name: str, formula: str, otherwise: str) -> str:
        if name not in self.fills:
            return formula
        return self.functions["if"].format(self.is_blank(name), otherwise, formula)

    def by_level(self, name: str, cases: Mapping[str, str], otherwise: str | None = None) -> str:
        if name in self.plan.derived:
            [season] = self.plan.derived[name].groupings
            every = {level: cases.get(level, otherwise or "0") for level in season.level_names}
            return season.written_cases(self, every)
        column, cases = self.plan.by_name[name], dict(cases)
        blank = cases.pop(BLANK_LEVEL, None) if name in self.fills else None
        if column.kind == "category":
            others = {alias: cases[text] for text in cases for alias in _aliases(text, column)}
            if blank is not None:
                usual = self.blank_texts if column.matching == "loose" else ("",)
                texts = [text for text in usual if text not in column.kept]
                others |= dict.fromkeys((*texts, *column.blanks), blank)
            taken = set(map(column.key, cases))
            cases |= {text: v for text, v in others.items() if column.key(text) not in taken}
            return self.by_text(column, cases, otherwise)
        keyed = {number_of(level, column): value for level, value in cases.items()}
        if blank is None:
            return self.by_number(self.number(column), keyed, otherwise)
        keyed[_BLANK_NUMBER] = blank
        return self.by_number(self.filled(column, _BLANK_NUMBER), keyed, otherwise)


def _by_level(name: str, language: Language, cases: Mapping[str, str]) -> str:
    return language.by_level(name, cases)


def _tree(combinations: Iterable[Sequence[str]], added: Array) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for (*outer, last), value in zip(combinations, added.tolist(), strict=True):
        branch = tree
        for level in outer:
            branch = branch.setdefault(level, {})
        branch[last] = repr(value)
    return tree


def _aliases(level: str, column: Column) -> list[str]:
    """How else a program or database may write this level."""
    if level.isdigit() and len(level) == column.width:  # without its leading zeros
        return [level.lstrip("0") or "0"]
    if column.order and level in ("true", "false"):
        return [FLAGS[level]]
    return [f"{level}.0"] if column.declares_numbers and "." not in level else []
