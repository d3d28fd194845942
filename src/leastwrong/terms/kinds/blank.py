"""A mark on the rows in which a column is blank, which learns how such rows differ."""

from dataclasses import dataclass

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.kinds.of_column import OfColumn
from leastwrong.terms.language import Language
from leastwrong.terms.term import Effects


@dataclass(frozen=True, slots=True)
class Blank(OfColumn):
    tag = "blank"

    @property
    def label(self) -> str:
        return f"{self.name}[blank]"

    @property
    def column(self) -> None:
        return None

    @property
    def is_indicator(self) -> bool:
        return True

    def values(self, inputs: Inputs) -> Array:
        return np.isnan(inputs.batch.numbers(self.name)).astype(float)

    def effect(self, fit: Effects) -> str:
        return f"{fit.change(fit.slope(self))} when blank"

    def written(self, language: Language) -> str:
        return language.is_blank(self.name)
