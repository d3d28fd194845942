"""An interaction, `a:b`: the product of numbers, of groupings, or of both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.language import Language
from leastwrong.terms.level_effects import level_words
from leastwrong.terms.term import Effects, Extent, Grouping, Term, checked
from leastwrong.wording import printable


@dataclass(frozen=True, slots=True)
class Product(Term):
    tag = "product"

    of: tuple[Term, ...]

    @property
    def label(self) -> str:
        return ":".join(part.label for part in self.of)

    @property
    def whole(self) -> str:
        return ":".join(part.whole for part in self.of)

    @property
    def arguments(self) -> tuple[Term, ...]:
        return self.of

    @property
    def parts(self) -> tuple[Term, ...]:
        return self.of

    @property
    def groupings(self) -> tuple[Grouping, ...]:
        return tuple(grouping for part in self.of for grouping in part.groupings)

    @property
    def is_indicator(self) -> bool:
        return all(part.is_indicator for part in self.of)

    @property
    def watched(self) -> tuple[Term, ...]:
        return tuple(value for part in self.of for value in part.watched)

    def calibrated(self, extent: Callable[[Term], Extent]) -> Term:
        return Product(tuple(part.calibrated(extent) for part in self.of))

    def suits(self, extent: Callable[[Term], Extent]) -> bool:
        return all(part.suits(extent) for part in self.of)

    def values(self, inputs: Inputs) -> Array:
        parts = [part.values(inputs) for part in self.of]
        with np.errstate(all="ignore"):
            return checked(self, reduce(np.multiply, parts), parts, inputs)

    def column_name(self, levels: Sequence[str]) -> str:
        remaining = iter(levels)
        return ":".join(
            part.column_name([next(remaining)] if part.groupings else []) for part in self.of
        )

    @property
    def subject(self) -> str:
        return ":".join(part.subject if part.groupings else part.label for part in self.of)

    def effect(self, fit: Effects) -> str:
        if not self.groupings:
            return Term.effect(self, fit) + " of their product"
        words = level_words(fit.levels(self), fit.change)
        if self.multipliers:
            words += f", per unit of {printable(product_of(self.multipliers).label)}"
        return words

    def latex(self, closed: bool = False) -> str:
        return r" \cdot ".join(part.latex(closed=True) for part in self.of)

    def written(self, language: Language) -> str:
        return language.call("*", *(part.written(language) for part in self.of))

    def saved(self) -> list[Any]:
        return list(self.of)

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        if len(fields) < 2 or not all(isinstance(part, Term) for part in fields):
            raise ValueError("a product lacks its parts")
        return cls(tuple(fields))


def product_of(parts: Sequence[Term]) -> Term:
    return parts[0] if len(parts) == 1 else Product(tuple(parts))
