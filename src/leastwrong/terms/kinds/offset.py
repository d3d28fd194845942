"""`offset(x)`: a term whose coefficient is one, and is not fitted."""

from dataclasses import dataclass
from typing import Any, Self

from leastwrong.moments.moments import Array
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.kinds.expression import read_expression
from leastwrong.terms.language import Language
from leastwrong.terms.syntax import Reader, refusal
from leastwrong.terms.term import Effects, Term, numeric


@dataclass(frozen=True, slots=True)
class Offset(Term):
    tag = "offset"
    is_offset = True

    of: Term

    @property
    def label(self) -> str:
        return f"offset({self.of.label})"

    @property
    def arguments(self) -> tuple[Term, ...]:
        return (self.of,)

    def values(self, inputs: Inputs) -> Array:
        return self.of.values(inputs)

    def effect(self, fit: Effects) -> str:
        return "added as it stands"

    def written(self, language: Language) -> str:
        return self.of.written(language)

    def saved(self) -> list[Any]:
        return [self.of]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        [of] = fields
        return cls(numeric(of))


def read_offset(reader: Reader) -> list[Term]:
    if not (value := read_expression(reader)).inputs:
        raise refusal("has an offset() with no column in it", "Subtract it from the target")
    return [Offset(value)]
