"""A column whose values are levels: text, or anything in `C()`."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from leastwrong.tables.batch import Levels
from leastwrong.terms.inputs import BLANK_LEVEL, Inputs
from leastwrong.terms.kinds.arithmetic import Function
from leastwrong.terms.kinds.expression import read_expression
from leastwrong.terms.kinds.logic import Answer
from leastwrong.terms.kinds.of_column import OfColumn
from leastwrong.terms.language import Language
from leastwrong.terms.syntax import Reader, refusal
from leastwrong.terms.term import Columns, Grouping, Term


@dataclass(frozen=True, slots=True)
class Category(OfColumn, Grouping):
    tag = "category"

    has_reference: bool = False
    first: str | None = None  # the level to measure the others from, if one was asked for

    def levels(self, inputs: Inputs) -> Levels:
        return inputs.levels(self.name)

    def key(self, columns: Columns) -> Callable[[str], str]:
        return columns[self.name].key

    def tidied(self, spellings: Iterable[str], columns: Columns) -> Iterable[str]:
        if columns[self.name].matching != "loose":
            return spellings
        return (" ".join(text.split()) for text in spellings)

    def in_order(self, keys: Collection[str], columns: Columns) -> list[str]:
        """Those that the column's type declares, in its order; the rest, sorted; then the blank."""
        column, others = columns[self.name], set(keys) - {BLANK_LEVEL}
        declared = [key for key in map(column.key, column.order) if key in others]
        others.difference_update(declared)
        rest = sorted(others, key=float if column.kind == "number" else None)
        if column.matching != "loose":
            rest.sort(key=str.casefold)
        blank = [BLANK_LEVEL] if BLANK_LEVEL in keys else []
        first = self.first and column.key(self.first)
        return sorted(declared + rest + blank, key=lambda key: key != first)

    def written_cases(self, language: Language, cases: Mapping[str, str]) -> str:
        return language.by_level(self.name, cases)

    def saved(self) -> list[Any]:
        return [self.name, self.has_reference, *filter(None, [self.first])]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        name, has_reference, *first = fields
        return cls(str(name), bool(has_reference), *map(str, first))


def read_category(reader: Reader) -> list[Term]:
    """The arguments of `C(x)`, `C(x, ref = "a")`, `C(x, Treatment("a"))` or `C(x > 3)`."""
    if reader.at_condition:
        return [Answer(Function("I", read_expression(reader)))]
    name = _column(reader)
    if not reader.take(","):
        return [Category(name)]

    def reference() -> list[Term]:
        reader.keyword("ref", "reference", "base")
        return [Category(name, first=reader.level(name))]

    if reader.keyword("levels"):
        return [Category(name, first=reader.all_levels(name)[0])]
    return reader.bracketed(reference) if reader.take("Treatment") else reference()


def read_relevel(reader: Reader) -> list[Term]:
    """The arguments of `relevel(factor(x), ref = "a")`."""
    name = _column(reader)
    reader.expect(",")
    reader.keyword("ref")
    if reader.at_number:
        raise refusal(
            "has a number for relevel(), which R takes as a place",
            "Give the level itself, in quotes",
        )
    return [Category(name, first=reader.level(name))]


def _column(reader: Reader) -> str:
    if not reader.at_call:
        return reader.name()
    if reader.take("C", "factor", "as.factor"):
        return reader.bracketed(reader.name)
    if reader.next == "Q":
        return read_expression(reader).label
    raise refusal(
        "has a function inside C() or factor()", "Name a column there, or use cut() alone"
    )
