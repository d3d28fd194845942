"""A column whose values are levels: text, or anything in `C()`."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from leastwrong.tables.batch import Levels
from leastwrong.terms.inputs import BLANK_LEVEL, Inputs
from leastwrong.terms.kinds.of_column import OfColumn
from leastwrong.terms.language import Language
from leastwrong.terms.syntax import Reader, refusal
from leastwrong.terms.term import Columns, Grouping, Term


@dataclass(frozen=True, slots=True)
class Category(OfColumn, Grouping):
    tag = "category"

    has_reference: bool = False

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
        return declared + rest + blank

    def written_cases(self, language: Language, cases: Mapping[str, str]) -> str:
        return language.by_level(self.name, cases)

    def saved(self) -> list[Any]:
        return [self.name, self.has_reference]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        name, has_reference = fields
        return cls(str(name), bool(has_reference))


def read_category(reader: Reader) -> list[Term]:
    if reader.at_call:
        raise refusal(
            "has a function inside C() or factor()", "Name a column there, or use cut() alone"
        )
    return [Category(reader.name())]
