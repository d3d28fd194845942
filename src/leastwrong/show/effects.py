"""What each feature does to the prediction, in its own units, and which matter most."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from leastwrong.caching import cached
from leastwrong.design.design import BASELINE
from leastwrong.design.expression import Expr, label, parts_of
from leastwrong.design.units import Units
from leastwrong.model.fitted import Fitted
from leastwrong.moments.moments import Array
from leastwrong.show.dust import DUST
from leastwrong.show.layout import shortened
from leastwrong.show.levels import LevelUse, level_use
from leastwrong.show.measures import Measure, figure
from leastwrong.wording import listed, printable

_DOUBLINGS = {"log": math.log(2), "log2": 1.0, "log10": math.log10(2)}
_MOST_LEVELS = 3  # to list in full
_CURVE_POINTS = 201


@dataclass(frozen=True)
class Effect:
    name: str
    words: str  # "+8.08 per unit"
    influence: str  # the spread of what it adds to the predictions, in the target's units
    share: float | None  # of the largest influence; None where the model holds no spreads


def effects(model: Fitted, most: int) -> tuple[list[Effect], int]:
    """The `most` that move the predictions furthest, and how many have any effect."""
    with np.errstate(all="ignore"):
        return _Reader(model).ranked(most)


@dataclass(frozen=True)
class _Reader:
    """Works on the shifted coefficients, which neither overflow nor cancel."""

    model: Fitted

    def ranked(self, most: int) -> tuple[list[Effect], int]:
        predictor = self.model.predictor
        plan, design, count = predictor.plan, predictor.design, len(predictor.plan.features)
        sizes = np.abs(predictor.coefficients[design.places[1 : 1 + count]])
        if predictor.sd is not None:
            sizes *= predictor.sd[:count] * predictor.shift.scale[:count]
        for columns in self.curves.values():
            influence = self._curve_influence(columns) if sizes[columns].any() else 0
            sizes[columns] = 0
            sizes[columns[0]] = influence
        sizes = np.nan_to_num(np.append(sizes, [use.influence for use in self.levels]))
        if predictor.sd is not None:
            sizes[sizes < DUST * predictor.sd[-1] * predictor.shift.scale[-1]] = 0
        order = np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes))].tolist()
        found = []
        for j in order:
            name, words = self._dense(j) if j < count else self._grouped(j - count)
            term = plan.features[j] if j < count else plan.grouped[j - count]
            if any({*parts_of(term)} < parts for parts in self.products):
                words += ", before its interactions"
            if predictor.sd is None:
                found.append(Effect(name, words, "", None))
            else:
                size = self._change(self._unshifted(sizes[j])).removeprefix("+")
                found.append(Effect(name, words, size, float(sizes[j] / sizes[order[0]])))
        return found, int(np.count_nonzero(sizes))

    @cached
    def curves(self) -> dict[Expr, list[int]]:
        """For each value that is raised to powers, their places among the dense features."""
        plan, found = self.model.predictor.plan, dict[Expr, list[int]]()
        for j, term in enumerate(plan.features if plan.bases else ()):
            if term.op == "power":
                found.setdefault(term.args[0], []).append(j)
        return found

    @cached
    def products(self) -> list[set[Expr]]:
        return [{*term.args} for term in self.model.predictor.plan.terms if term.op == ":"]

    @cached
    def slopes(self) -> Array:
        """In the data's units, by place. Those of powers are for the centred value."""
        predictor = self.model.predictor
        return Units(predictor.design, predictor.shift).rescaled(predictor.coefficients)

    def _unshifted(self, change: float) -> float:
        return float(np.ldexp(change, self.model.predictor.shift.exponent[-1]))

    def _change(self, change: float) -> str:
        plan = self.model.predictor.plan
        if math.isinf(change):
            return "too large to hold"
        if not plan.log_target:
            return Measure.of_target(plan).change(change, signed=True)
        return f"{'+' * (change >= 0)}{figure(100 * float(np.expm1(change)))}%"

    def _ends(self, expr: Expr) -> tuple[float, float] | None:
        predictor = self.model.predictor
        if predictor.low is None or predictor.high is None or expr not in predictor.plan.place:
            return None
        place = predictor.plan.place[expr]
        return float(predictor.low[place]), float(predictor.high[place])

    def _rate(self, expr: Expr, slope: float) -> str:
        if expr.op in ("flag", "blank"):
            return f"{self._change(slope)} when {'yes' if expr.op == 'flag' else 'blank'}"
        if expr.op in _DOUBLINGS:
            return f"{self._change(slope * _DOUBLINGS[expr.op])} per doubling"
        ends, measure = self._ends(expr), Measure.of(self.model.predictor.plan, expr)
        span = ends[1] - ends[0] if ends else None
        size, step = measure.step(span, slope)
        words = f"{self._change(slope * size)} per {step}"
        if step == "day" and span and span > 730:
            words += f" ({self._change(slope * 365.25)} a year)"
        return words + " of their product" * (expr.op == ":")

    def _dense(self, j: int) -> tuple[str, str]:
        predictor = self.model.predictor
        term, slope = predictor.plan.features[j], self.slopes[predictor.design.places[1 + j]]
        if term.op == "power":
            term = term.args[0]
            if len(self.curves[term]) > 1:
                return printable(label(term)), self._curve(term)
        name = term.name or label(term.args[0] if term.op in _DOUBLINGS else term)
        words = self._rate(term, float(slope))
        return printable(label(term) if term.op == "blank" else name), words

    def _curve_influence(self, columns: list[int]) -> float:
        predictor, moments = self.model.predictor, self.model.moments
        slopes = predictor.coefficients[predictor.design.places[1:][columns]]
        if moments is None:
            return float(np.abs(slopes).max())
        cross = moments.shifted(predictor.shift).of_columns(columns).total / moments.weight
        return math.sqrt(
            max(0, float(slopes @ cross[1:, 1:] @ slopes - (cross[0, 1:] @ slopes) ** 2))
        )

    def _curve(self, base: Expr) -> str:
        predictor, columns = self.model.predictor, self.curves[base]
        if (ends := self._ends(base)) is None:
            return f"a curve of degree {len(columns)}"
        plan, grid = predictor.plan, np.linspace(*ends, _CURVE_POINTS)
        centre, exponent = plan.bases[label(base)]
        powers = np.ldexp(grid - centre, -exponent)[:, None] ** [
            plan.features[j].value for j in columns
        ]
        slopes = predictor.coefficients[predictor.design.places[1:][columns]]
        heights = predictor.shift[columns].apply(powers) @ slopes
        measure, low, high = Measure.of(plan, base), int(heights.argmin()), int(heights.argmax())
        at = [measure.value(float(grid[k]), (ends[1] - ends[0]) / 2) for k in (low, high)]
        rise = self._change(self._unshifted(heights[high] - heights[low]))
        return f"{rise} along a curve, from its lowest (at {at[0]}) to its highest (at {at[1]})"

    def _grouped(self, group: int) -> tuple[str, str]:
        design, levels = self.model.predictor.design, self.levels[group]
        term, added = design.plan.grouped[group], np.append(0, self.slopes[1:])
        places = sorted(levels.telling or levels.shares, key=lambda place: added[place])
        against, firsts = BASELINE, design.baselines or {}
        if term.op == "category" and BASELINE in levels.shares:
            # Among many levels the first in sort order may be a rare one, and no yardstick.
            if len(places) > _MOST_LEVELS + 1 or BASELINE not in places:
                against = max(places, key=levels.shares.__getitem__)
        elif term.op == "category":  # with no intercept, each level has its own
            against = -1
        places = [place for place in places if added[place] != added[max(0, against)]] or places

        def named(place: int) -> str:
            names = design.slots[place - 1].levels if place else [firsts[term.name]]
            return shortened(printable(" & ".join(names)), 24)

        def said(place: int) -> str:
            change = added[place] - added[max(0, against)]
            return f"{self._change(float(change))} for {named(place)}"

        if len(places) <= _MOST_LEVELS:
            words = listed(map(said, reversed(places)))
        else:
            words = f"from {said(places[0])} to {said(places[-1])}"
        if numbers := [part for part in parts_of(term) if part.op != "category"]:
            words += f", per unit of {printable(':'.join(map(label, numbers)))}"
        elif term.op == "category" and against >= 0:
            words += f", against {named(against)}"
        return printable(label(term)), words

    @cached
    def levels(self) -> list[LevelUse]:
        return level_use(self.model)
