"""What is worked out from a whole column: `scale(x)`, and a figure such as `mean(x)`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.language import Language
from leastwrong.terms.term import Term, numeric


@dataclass(frozen=True, slots=True)
class Scaled(Term):
    """New rows keep the centre and the unit of the rows that were fitted."""

    tag = "scaled"

    call: str  # as it was typed
    of: Term
    centre: float
    unit: float

    @property
    def label(self) -> str:
        return self.call

    @property
    def arguments(self) -> tuple[Term, ...]:
        return (self.of,)

    def values(self, inputs: Inputs) -> Array:
        return (self.of.values(inputs) - self.centre) / self.unit

    def written(self, language: Language) -> str:
        centred = language.moved(self.of.written(language), self.centre, 1)
        return language.call("/", centred, language.constant(self.unit))

    def saved(self) -> list[Any]:
        return [self.call, self.of, self.centre, self.unit]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        call, of, centre, unit = fields
        if not unit > 0:
            raise ValueError("a term has no scale")
        return cls(str(call), numeric(of), float(centre), float(unit))


@dataclass(frozen=True, slots=True)
class Statistic(Term):
    """New rows keep that of the rows that were fitted."""

    tag = "statistic"

    call: str  # as it was typed
    value: float

    @property
    def label(self) -> str:
        return self.call

    def values(self, inputs: Inputs) -> Array:
        return np.full(inputs.batch.size, self.value)

    def written(self, language: Language) -> str:
        return language.constant(self.value)

    def saved(self) -> list[Any]:
        return [self.call, self.value]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        call, value = fields
        return cls(str(call), float(value))
