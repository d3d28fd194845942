"""A mark on the rows in which a column is blank, which learns how such rows differ."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.language import Language
from leastwrong.terms.term import Effects, Term


@dataclass(frozen=True, slots=True)
class Blank(Term):
    tag = "blank"

    name: str

    @property
    def label(self) -> str:
        return f"{self.name}[blank]"

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def is_indicator(self) -> bool:
        return True

    def values(self, inputs: Inputs) -> Array:
        return np.isnan(inputs.batch.numbers(self.name)).astype(float)

    def effect(self, fit: Effects) -> str:
        return f"{fit.change(fit.slope(self))} when blank"

    def written(self, language: Language) -> str:
        return language.is_blank(self.name)

    def saved(self) -> list[Any]:
        return [self.name]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        [name] = fields
        return cls(str(name))
