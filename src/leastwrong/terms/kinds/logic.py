"""Conditions, such as `x > 3` or `shop == "west"`, and what is chosen by them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.tables.batch import Levels
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.language import Language
from leastwrong.terms.term import Columns, Grouping, Term, checked, numeric
from leastwrong.wording import quoted

COMPARISONS: dict[str, Any] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_LOGIC = COMPARISONS | {"&": np.logical_and, "|": np.logical_or, "!": np.logical_not}
_ANSWERS = ["no", "yes"]
_BLANK_TEXTS = ("", "NA", "N/A")


def _spelt(operand: Term) -> str:
    return f"({operand.label})" if isinstance(operand, Logic | Among) else operand.label


def _unless_blank(language: Language, formula: str, values: Collection[str]) -> str:
    """Other programs compare a blank as if it were a number, but none can multiply it."""
    return language.call("+", formula, *(language.call("*", "0", value) for value in values))


@dataclass(frozen=True, slots=True)
class Logic(Term):
    """1 where it holds, and 0 where it does not."""

    tag = "logic"

    sign: str
    operands: tuple[Term, ...]

    @property
    def is_condition(self) -> bool:
        return True

    @property
    def label(self) -> str:
        if self.sign == "!":
            return f"!({self.operands[0].label})"
        return f" {self.sign} ".join(map(_spelt, self.operands))

    @property
    def arguments(self) -> tuple[Term, ...]:
        return self.operands

    def values(self, inputs: Inputs) -> Array:
        operands = [operand.values(inputs) for operand in self.operands]
        return np.where(np.isnan(operands).any(axis=0), np.nan, _LOGIC[self.sign](*operands))

    def written(self, language: Language) -> str:
        call, operands = language.call, [operand.written(language) for operand in self.operands]
        first, last = operands[0], operands[-1]
        if self.sign in COMPARISONS:
            above, below = call(">", first, last), call(">", last, first)
            by_sign = {">": above, "<": below, "!=": call("+", above, below)}
            opposite = {"<=": ">", ">=": "<", "==": "!="}.get(self.sign)
            holds = call("-", "1", by_sign[opposite]) if opposite else by_sign[self.sign]
        elif self.sign == "!":
            holds = call("-", "1", _is_true(language, first))
        else:
            both = (_is_true(language, operand) for operand in operands)
            holds = call("min" if self.sign == "&" else "max", *both)
        cells = [text for text, term in zip(operands, self.operands, strict=True) if term.inputs]
        return _unless_blank(language, holds, cells)

    def saved(self) -> list[Any]:
        return [self.sign, *self.operands]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        sign, *operands = fields
        if sign not in _LOGIC or len(operands) != _LOGIC[sign].nin:
            raise ValueError(f"a term uses {quoted(str(sign))}")
        return cls(sign, tuple(map(numeric, operands)))


def _is_true(language: Language, value: str) -> str:
    return language.call(">", language.call("abs", value), "0")


@dataclass(frozen=True, slots=True)
class Among(Term):
    """1 where a column has one of these levels, and 0 where it has another."""

    tag = "among"

    name: str
    wanted: tuple[str, ...]

    @property
    def label(self) -> str:
        texts = ", ".join(f'"{level}"' for level in self.wanted)
        return f"{self.name} %in% c({texts})" if self.wanted[1:] else f"{self.name} == {texts}"

    @property
    def is_condition(self) -> bool:
        return True

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.name,)

    def values(self, inputs: Inputs) -> Array:
        levels, key = inputs.levels(self.name), inputs.columns[self.name].key
        wanted = set(map(key, self.wanted))
        holds: Array = np.array([*(key(text) in wanted for text in levels.labels), np.nan])
        return holds.take(levels.codes)

    def written(self, language: Language) -> str:
        """A blank divides by zero, which leaves no prediction."""
        holds = language.by_level(self.name, dict.fromkeys(self.wanted, "1"), "0")
        blanks = {text: "0" for text in _BLANK_TEXTS if text not in self.wanted}
        return language.call("/", holds, language.by_level(self.name, blanks, "1"))

    def saved(self) -> list[Any]:
        return [self.name, *self.wanted]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        name, *wanted = map(str, fields)
        return cls(name, tuple(wanted))


@dataclass(frozen=True, slots=True)
class Choice(Term):
    """`ifelse(condition, yes, no)`. The value that is not chosen need not exist."""

    tag = "choice"

    condition: Term
    yes: Term
    no: Term

    @property
    def label(self) -> str:
        return f"ifelse({', '.join(argument.label for argument in self.arguments)})"

    @property
    def arguments(self) -> tuple[Term, ...]:
        return self.condition, self.yes, self.no

    @property
    def amounts(self) -> tuple[Term, ...]:
        return self.condition.amounts

    def values(self, inputs: Inputs) -> Array:
        holds, lenient = self.condition.values(inputs), inputs._replace(strict=False)
        result = np.where(holds != 0, self.yes.values(lenient), self.no.values(lenient))
        result[np.isnan(holds)] = np.nan
        read = [inputs.numbers(a.label) for branch in self.arguments for a in branch.amounts]
        return checked(self, result, [*read, holds], inputs)

    def written(self, language: Language) -> str:
        condition, yes, no = (argument.written(language) for argument in self.arguments)
        chosen = language.call("if", _is_true(language, condition), yes, no)
        return _unless_blank(language, chosen, [condition])

    def saved(self) -> list[Any]:
        return list(self.arguments)

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        return cls(*map(numeric, fields))


@dataclass(frozen=True, slots=True)
class Extreme(Term):
    """`pmax` or `pmin`: the largest or smallest of several values in each row."""

    tag = "extreme"

    largest: bool
    operands: tuple[Term, ...]

    @property
    def label(self) -> str:
        return f"p{self._function}({', '.join(operand.label for operand in self.operands)})"

    @property
    def _function(self) -> str:
        return "max" if self.largest else "min"

    @property
    def arguments(self) -> tuple[Term, ...]:
        return self.operands

    def values(self, inputs: Inputs) -> Array:
        operands = [operand.values(inputs) for operand in self.operands]
        return np.asarray((np.max if self.largest else np.min)(operands, axis=0))

    def written(self, language: Language) -> str:
        found, *others = (operand.written(language) for operand in self.operands)
        for other in others:
            found = language.call(self._function, found, other)
        cells = [text for text, term in zip(others, self.operands[1:], strict=True) if term.inputs]
        return _unless_blank(language, found, cells)

    def saved(self) -> list[Any]:
        return [self.largest, *self.operands]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        largest, first, *others = fields
        return cls(bool(largest), tuple(map(numeric, [first, *others])))


@dataclass(frozen=True, slots=True)
class Answer(Grouping):
    """A condition that is a term by itself. As in R, it is a category of two levels."""

    tag = "answer"

    of: Term
    has_reference: bool = False

    @property
    def label(self) -> str:
        return self.of.label

    @property
    def arguments(self) -> tuple[Term, ...]:
        return (self.of,)

    @property
    def level_names(self) -> list[str]:
        return _ANSWERS

    def levels(self, inputs: Inputs) -> Levels:
        return Levels(np.nan_to_num(self.of.values(inputs), nan=-1).astype(np.int64), _ANSWERS)

    def in_order(self, keys: Collection[str], columns: Columns) -> list[str]:
        return [answer for answer in _ANSWERS if answer in keys]

    def written_cases(self, language: Language, cases: Mapping[str, str]) -> str:
        numbered = {float(_ANSWERS.index(answer)): case for answer, case in cases.items()}
        return language.by_number(self.of.written(language), numbered)

    def saved(self) -> list[Any]:
        return [self.of, self.has_reference]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        of, has_reference = fields
        if not numeric(of).is_condition:
            raise ValueError("a term takes a number for yes or no")
        return cls(of, bool(has_reference))
