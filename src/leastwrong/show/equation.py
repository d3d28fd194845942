"""The fitted equation in the data's own units, rounded no further than it can bear."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from leastwrong.prediction.line import LinePredictor
from leastwrong.results.result import Result, line_of, shaped_of
from leastwrong.show.dust import dusted, reaches
from leastwrong.terms.design import Slot
from leastwrong.terms.measure import digits_for, figure
from leastwrong.wording import listed, printable, rounded

if TYPE_CHECKING:
    from leastwrong.prediction.shaped import ShapedPredictor


@dataclass(frozen=True)
class Equation:
    terms: list[tuple[float, Slot | None]]  # None is the intercept; zeros are left out
    omitted: int
    digits: int

    @classmethod
    def of(cls, model: Result, most: int | None = None) -> Equation:
        """The first `most` terms. A coefficient that overflows is infinite."""
        design, raw = line_of(model).design, dusted(model)
        raw |= {design.names[place - 1]: 1.0 for place in design.offset_places}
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
        return cls(terms, omitted, _digits(line_of(model), [value for value, _ in terms], places))

    def pieces(self, product: Callable[[float, Slot | None], str]) -> list[str]:
        """Each term with its sign. `product` writes a term whose coefficient is positive."""
        return [
            (("- " if value < 0 else "+ ") if k else "-" * (value < 0)) + product(abs(value), slot)
            for k, (value, slot) in enumerate(self.terms)
        ]


def _digits(predictor: LinePredictor, values: list[float], places: list[int]) -> int:
    """Large terms that cancel, as with dates and powers, need more digits than the usual three."""
    reach, domain = reaches(predictor), predictor.domain
    if reach is None or domain is None:
        return 4
    with np.errstate(over="ignore", invalid="ignore"):
        largest = float(np.fmax.reduce(np.abs(values) * reach[places], initial=0))
    return max(3, digits_for(largest, float(domain.sd[-1]) / 2))


def equation_text(model: Result, most: int) -> str | None:
    """None for a line of over `most` terms. No-break spaces hold each term together."""
    if (shaped := shaped_of(model)) is not None:
        return _shape_text(shaped, model.figures.intercept, most)
    equation = Equation.of(model, most)
    if equation.omitted:
        return None

    absorbed = [f"+ f({printable(name)})" for name in model.figures.absorbed]

    def product(value: float, slot: Slot | None) -> str:
        number = rounded(value, equation.digits) if value < math.inf else "(too large)"
        return f"{number} × {printable(slot.name)}" if slot else number

    pieces = (piece.replace(" ", "\xa0") for piece in [*equation.pieces(product), *absorbed])
    return f"{printable(model.predictor.plan.target.fitted.label)} = {' '.join(pieces)}"


def _shape_text(predictor: ShapedPredictor, intercept: float | None, most: int) -> str:
    from leastwrong.show.shape_words import left_side, sum_of_pieces

    pieces = [f"+ f({printable(', '.join(names))})" for names in sum_of_pieces(predictor.shape)]
    if len(pieces) > most + 1:
        pieces[most:] = [f"+ {len(pieces) - most:,} more"]
    together = (piece.replace(" ", "\xa0") for piece in pieces)
    return f"{left_side(predictor)} = {figure(intercept)} {' '.join(together)}"


def legend(model: Result) -> list[str]:
    """What a reader must know to work the equation by hand."""
    if (shaped := shaped_of(model)) is not None:
        from leastwrong.show import shape_words

        return shape_words.legend(shaped)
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
    if absorbed := model.figures.absorbed:
        found.append(
            f"Each level of {printable(listed(absorbed))} adds its own f, and those average zero."
        )
    return found + plan.target.legend(line_of(model).smear)
