"""The fitted equation in the data's own units, rounded no further than it can bear."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leastwrong.prediction.predictor import Predictor
from leastwrong.results.result import Result
from leastwrong.show.dust import dusted, reaches
from leastwrong.terms.design import Slot
from leastwrong.terms.measure import digits_for
from leastwrong.wording import listed, printable, rounded


@dataclass(frozen=True)
class Equation:
    terms: list[tuple[float, Slot | None]]  # None is the intercept; zeros are left out
    omitted: int
    digits: int

    @classmethod
    def of(cls, model: Result, most: int | None = None) -> Equation:
        """The first `most` terms. A coefficient that overflows is infinite."""
        design, raw = model.predictor.design, dusted(model)
        live = [j for j, name in enumerate(design.names) if raw.get(name, 0) != 0]
        terms: list[tuple[float, Slot | None]] = [
            (
                raw[design.names[j]] or math.inf,
                design.slots[j] if design.plan.grouped else Slot(design.plan.terms[j]),
            )
            for j in live[:most]
        ]
        omitted = len(live) - len(terms)
        places = [1 + j for j in live[:most]]
        if (intercept := raw["intercept"]) != 0 or not terms:
            terms.insert(0, (math.inf if intercept is None else intercept, None))
            places.insert(0, 0)
        return cls(terms, omitted, _digits(model.predictor, [value for value, _ in terms], places))

    def pieces(self, product: Callable[[float, Slot | None], str]) -> list[str]:
        """Each term with its sign. `product` writes a term whose coefficient is positive."""
        return [
            (("- " if value < 0 else "+ ") if k else "-" * (value < 0)) + product(abs(value), slot)
            for k, (value, slot) in enumerate(self.terms)
        ]


def _digits(predictor: Predictor, values: list[float], places: list[int]) -> int:
    """Large terms that cancel, as with dates and powers, need more digits than the usual three."""
    reach, domain = reaches(predictor), predictor.domain
    if reach is None or domain is None:
        return 4
    with np.errstate(over="ignore", invalid="ignore"):
        largest = float(np.fmax.reduce(np.abs(values) * reach[places], initial=0))
    return max(3, digits_for(largest, float(domain.sd[-1]) / 2))


def equation_text(model: Result, most: int) -> str | None:
    """None if there are over `most` terms. No-break spaces hold each term together."""
    equation = Equation.of(model, most)
    if equation.omitted:
        return None

    def product(value: float, slot: Slot | None) -> str:
        number = rounded(value, equation.digits) if value < math.inf else "(too large)"
        return f"{number} × {printable(slot.name)}" if slot else number

    pieces = (piece.replace(" ", "\xa0") for piece in equation.pieces(product))
    return f"{printable(model.predictor.plan.target.fitted.label)} = {' '.join(pieces)}"


def legend(model: Result) -> list[str]:
    """What a reader must know to work the equation by hand."""
    plan, found = model.predictor.plan, []
    numbers = {amount.column for term in plan.terms for amount in term.amounts}
    meanings = {
        "date": "A date counts days since 1970-01-01",
        "time": "A time is a fraction of a day",
        "%": "12% counts as 0.12",
    }
    for unit, meaning in meanings.items():
        if names := [
            c.name for c in plan.columns if unit in (c.kind, c.unit) and c.name in numbers
        ]:
            found.append(f"{meaning} ({printable(listed(names, 3))}).")
    return found + plan.target.legend(model.predictor.smear)
