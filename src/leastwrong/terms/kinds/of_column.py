"""What the kinds of term that read one column have in common."""

from dataclasses import dataclass
from typing import Any, Self

from leastwrong.terms.term import Term


@dataclass(frozen=True, slots=True)
class OfColumn(Term):
    name: str

    @property
    def label(self) -> str:
        return self.name

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def column(self) -> str | None:
        return self.name

    def saved(self) -> list[Any]:
        return [self.name]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        [name] = fields
        return cls(str(name))
