"""What every kind of term knows about itself, so that no other code needs to ask its kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.tables.batch import Levels
from leastwrong.tables.column import Column
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.language import Language
from leastwrong.terms.level_effects import LevelEffects, level_words
from leastwrong.terms.measure import Measure
from leastwrong.terms.typesetting import latex_text
from leastwrong.wording import spelt

type Columns = Mapping[str, Column]

# How far an input may be from the number that was meant. Spreadsheets save 15 digits.
ROUNDING = 32 * 2.0**-52
SINGLE_ROUNDING = 2 * 2.0**-23
_CURVE_POINTS = 201


class Extent(NamedTuple):
    mean: float
    low: float
    high: float


class Effects(Protocol):
    """What a term may ask about a fit, to put its own effect into words."""

    @property
    def columns(self) -> Columns: ...

    def change(self, amount: float) -> str:
        """An amount on the scale that was fitted, as people say it: +$12, -3%."""

    def slope(self, term: Term) -> float: ...

    def added(self, term: Term, values: Array) -> Array:
        """What these values of a term add to the fit, give or take a constant."""

    def ends(self, term: Term) -> tuple[float, float] | None:
        """Its lowest and highest value in the rows, if the model knows them."""

    def family(self, term: Term) -> Sequence[Term]:
        """The terms that have the same `base`, and so make one curve."""

    def levels(self, term: Term) -> LevelEffects: ...


class Term(ABC):
    """One column of numbers or, if it has `groupings`, a column for each of their levels.

    Terms are frozen values: they are data, and never run as code.
    """

    __slots__ = ()

    tag: ClassVar[str]  # stands for the kind in a saved model, so it never changes
    is_offset: ClassVar[bool] = False  # whether its coefficient is one, and not fitted

    # What it is made of

    @property
    @abstractmethod
    def label(self) -> str:
        """Its name, as R would print it: `temp`, `temp^2`, `log(x)`, `a:b`."""

    @property
    def whole(self) -> str:
        """The name that it shares with the other columns of one term of a formula."""
        return self.label

    @property
    def arguments(self) -> tuple[Term, ...]:
        """The terms that it is computed from, which tell what columns must be read."""
        return ()

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the columns that it reads."""
        return tuple(name for argument in self.arguments for name in argument.inputs)

    @property
    def amounts(self) -> tuple[Term, ...]:
        """Those of the columns that it reads as numbers."""
        return tuple(amount for argument in self.arguments for amount in argument.amounts)

    @property
    def column(self) -> str | None:
        """The column's name, if the term is one column as it stands."""
        return None

    @property
    def parts(self) -> tuple[Term, ...]:
        """What it is the product of."""
        return (self,)

    @property
    def groupings(self) -> tuple[Grouping, ...]:
        """The parts that put each row in a level."""
        return ()

    @property
    def multipliers(self) -> tuple[Term, ...]:
        """The other parts, which are numbers."""
        return tuple(part for part in self.parts if not part.groupings)

    @property
    def is_indicator(self) -> bool:
        """Whether its columns hold only zeros and ones."""
        return False

    @property
    def is_condition(self) -> bool:
        """Whether its values are 1 for yes and 0 for no, whatever its inputs."""
        return False

    @property
    def is_penalised(self) -> bool:
        """Whether it is a bend of a curve whose roughness has a penalty."""
        return False

    @property
    def base(self) -> Term:
        """The value that it is a curve in. Terms with one base are read together."""
        return self

    @property
    def period(self) -> float:
        """The days after which it comes round, or zero if it does not."""
        return 0.0

    @property
    def degree(self) -> int:
        """The least `--degree` at which a fit has it."""
        return 1

    # Calibration

    @property
    def watched(self) -> tuple[Term, ...]:
        """Values whose extent a fit must find, to calibrate it or to question a new row."""
        return self.amounts

    def calibrated(self, extent: Callable[[Term], Extent]) -> Term:
        """With any settings that it takes from the extent of its `watched` values."""
        return self

    def suits(self, extent: Callable[[Term], Extent]) -> bool:
        """Whether settings taken from a sample will do for a table with this extent."""
        return True

    # Its column

    def values(self, inputs: Inputs) -> Array:
        """NaN is a blank. With groupings, it is what each row has in its own level's column."""
        raise NotImplementedError

    def at(self, values: Array) -> Array:
        """Its `values` where the number that it is a curve in has these."""
        return values

    def tail(self, inputs: Inputs) -> Array | None:
        """What rounding took from `values`, where a precise pass needs that."""
        return None

    def rounding(self, columns: Columns) -> float:
        """The relative error that its inputs bring, within which it counts as redundant."""
        return SINGLE_ROUNDING if any(columns[name].single for name in self.inputs) else ROUNDING

    def column_name(self, levels: Sequence[str]) -> str:
        """The name of its coefficient, given a level of each of its groupings."""
        return self.label

    # For people, and for other programs

    def measure(self, columns: Columns) -> Measure:
        """The units of its values."""
        return Measure.named(self.label)

    @property
    def subject(self) -> str:
        """What its effect is listed under."""
        return self.label

    def effect(self, fit: Effects) -> str:
        """What it does to the prediction: "+8.08 per unit"."""
        slope, ends = fit.slope(self), fit.ends(self)
        span = ends[1] - ends[0] if ends else None
        size, step = self.measure(fit.columns).step(span, slope)
        words = f"{fit.change(slope * size)} per {step}"
        if step == "day" and span and span > 730:
            words += f" ({fit.change(slope * 365.25)} a year)"
        return words

    def latex(self, closed: bool = False) -> str:
        """If `closed`, in a form that can be multiplied as it stands."""
        return latex_text(self.label)

    def written(self, language: Language) -> str:
        """Its `values`, as an exported formula works them out."""
        raise NotImplementedError

    @abstractmethod
    def saved(self) -> list[Any]:
        """What follows its tag in a saved model: plain values, and terms."""

    @classmethod
    @abstractmethod
    def restored(cls, fields: list[Any]) -> Self:
        """The inverse of `saved`. Fields that make no sense raise ValueError or TypeError."""


class Grouping(Term):
    """A term that puts each row in one level."""

    __slots__ = ()

    has_reference: bool  # whether its first level has no column, and the others are against it

    @abstractmethod
    def levels(self, inputs: Inputs) -> Levels: ...

    @abstractmethod
    def in_order(self, keys: Collection[str], columns: Columns) -> list[str]:
        """These levels, by their `key`, with the reference level first."""

    @abstractmethod
    def written_cases(self, language: Language, cases: Mapping[str, str]) -> str:
        """An exported formula that gives the case for the row's level, or no prediction."""

    @property
    def level_names(self) -> list[str]:
        """All its levels, if they are known without reading a row."""
        raise NotImplementedError

    def with_reference(self, wanted: bool) -> Self:
        return replace(self, has_reference=wanted)  # type: ignore[type-var]

    def key(self, columns: Columns) -> Callable[[str], str]:
        """Gives what the spellings of one level have in common."""
        return str

    def tidied(self, spellings: Iterable[str], columns: Columns) -> Iterable[str]:
        """These spellings of levels, as they are to be shown."""
        return spellings

    @property
    def groupings(self) -> tuple[Grouping, ...]:
        return (self,)

    @property
    def is_indicator(self) -> bool:
        return True

    def values(self, inputs: Inputs) -> Array:
        return np.ones(inputs.batch.size)

    def column_name(self, levels: Sequence[str]) -> str:
        return f"{self.label}[{levels[0]}]"

    def effect(self, fit: Effects) -> str:
        return level_words(fit.levels(self), fit.change)


def curve_words(fit: Effects, term: Term, of: Term, ends: tuple[float, float]) -> str:
    """The effect of a term's whole family, which is a curve in the value `of`."""
    grid = np.linspace(*ends, _CURVE_POINTS)
    heights = np.sum([fit.added(each, each.at(grid)) for each in fit.family(term)], axis=0)
    measure, grain = of.measure(fit.columns), (ends[1] - ends[0]) / 2
    lowest = measure.value(float(grid[heights.argmin()]), grain)
    highest = measure.value(float(grid[heights.argmax()]), grain)
    rise = fit.change(float(np.ptp(heights)))
    return f"{rise} along a curve, from its lowest (at {lowest}) to its highest (at {highest})"


def inputs_of(terms: Iterable[Term]) -> list[str]:
    return list(dict.fromkeys(name for term in terms for name in term.inputs))


def checked(
    term: Term,
    result: Array,
    arguments: Sequence[Array],
    inputs: Inputs,
    fix: str = "Correct or remove that row, or change the formula.",
) -> Array:
    """`result`, blank where a term has no value although its arguments have."""
    if not (finite := np.isfinite(result)).all():
        undefined = ~finite & np.isfinite(arguments).all(axis=0)
        value = spelt(arguments[-1][undefined.argmax()])
        inputs.refuse(undefined, term.label, term.arguments[-1].label, value, fix)
        result[undefined] = np.nan
    return result


def numeric(field: object) -> Term:
    """A field of a saved term that must be a term of numbers."""
    if not isinstance(field, Term) or field.groupings:
        raise ValueError("a term computes with something other than numbers")
    return field
