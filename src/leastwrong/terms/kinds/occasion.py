"""Holidays and other days that stand out, as the levels of a category."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from leastwrong.tables.batch import Levels
from leastwrong.terms.days import HAIR
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.language import Language
from leastwrong.terms.term import Columns, Grouping, Term, numeric

ORDINARY = "other days"


@dataclass(frozen=True, slots=True)
class Occasion(Grouping):
    """It lists its days, so a saved model and an export need no calendar of holidays."""

    tag = "occasion"

    of: Term
    origin: float  # time is cut into days, or weeks, from here
    width: float
    places: tuple[int, ...]  # of those that are occasions, in increasing order
    names: tuple[str, ...]  # of each
    has_reference: bool = False

    @property
    def label(self) -> str:
        return f"holiday({self.of.label})"

    @property
    def arguments(self) -> tuple[Term, ...]:
        return (self.of,)

    @property
    def level_names(self) -> list[str]:
        return [ORDINARY, *dict.fromkeys(self.names)]

    def levels(self, inputs: Inputs) -> Levels:
        places = np.floor((self.of.values(inputs) - (self.origin - HAIR)) / self.width)
        names = self.level_names
        nearest = np.searchsorted(self.places[:-1], places)
        codes = np.array(list(map(names.index, self.names)))[nearest]
        codes[np.array(self.places)[nearest] != places] = 0
        return Levels(np.where(np.isfinite(places), codes, -1), names)

    def in_order(self, keys: Collection[str], columns: Columns) -> list[str]:
        return [name for name in self.level_names if name in keys]

    def written_cases(self, language: Language, cases: Mapping[str, str]) -> str:
        moved = language.moved(self.of.written(language), self.origin - HAIR, 1 / self.width)
        listed: dict[float, str] = {
            place: cases[name] for place, name in zip(self.places, self.names, strict=True)
        }
        return language.by_number(language.call("floor", moved), listed, cases[ORDINARY])

    def saved(self) -> list[Any]:
        return [self.of, self.origin, self.width, *self.places, *self.names]

    @classmethod
    def restored(cls, fields: list[Any]) -> Self:
        of, origin, width, *listed = fields
        count = len(listed) // 2
        places, names = tuple(map(int, listed[:count])), tuple(map(str, listed[count:]))
        if not (0 < count == len(names) and width > 0 and (np.diff(places) > 0).all()):
            raise ValueError("its holidays are out of order")
        return cls(numeric(of), float(origin), float(width), places, names)
