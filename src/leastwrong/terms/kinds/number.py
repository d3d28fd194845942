"""A column of numbers, or of yes and no, as it stands."""

from dataclasses import dataclass

from leastwrong.moments.moments import Array
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.kinds.of_column import OfColumn
from leastwrong.terms.language import Language
from leastwrong.terms.measure import Measure
from leastwrong.terms.term import Columns, Effects, Term


@dataclass(frozen=True, slots=True)
class Number(OfColumn):
    tag = "column"

    @property
    def amounts(self) -> tuple[Term, ...]:
        return (self,)

    @property
    def subject(self) -> str:
        return self.name

    def values(self, inputs: Inputs) -> Array:
        return inputs.numbers(self.name)

    def measure(self, columns: Columns) -> Measure:
        return Measure.of(columns[self.name])

    def written(self, language: Language) -> str:
        return language.cell(self.name)


@dataclass(frozen=True, slots=True)
class Flag(Number):
    """1 for yes and 0 for no."""

    tag = "flag"

    @property
    def label(self) -> str:
        return f"{self.name}[yes]"

    @property
    def whole(self) -> str:
        return self.name

    @property
    def amounts(self) -> tuple[Term, ...]:
        return ()

    @property
    def is_indicator(self) -> bool:
        return True

    def effect(self, fit: Effects) -> str:
        return f"{fit.change(fit.slope(self))} when yes"
