"""What each feature does to the prediction, in its own units, and which matter most."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwrong.design.design import BASELINE
from leastwrong.design.expression import Expr, label, parts_of
from leastwrong.design.units import Units
from leastwrong.model.fitted import Fitted
from leastwrong.moments.moments import Array
from leastwrong.show.layout import shortened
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
        sizes = np.nan_to_num(np.append(sizes, self._level_influences()))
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

    @cached_property
    def curves(self) -> dict[Expr, list[int]]:
        """For each value that is raised to powers, their places among the dense features."""
        plan, found = self.model.predictor.plan, dict[Expr, list[int]]()
        for j, term in enumerate(plan.features if plan.bases else ()):
            if term.op == "power":
                found.setdefault(term.args[0], []).append(j)
        return found

    @cached_property
    def products(self) -> list[set[Expr]]:
        return [{*term.args} for term in self.model.predictor.plan.terms if term.op == ":"]

    @cached_property
    def slopes(self) -> Array:
        """In the data's units, by place. Those of powers are for the centred value."""
        predictor = self.model.predictor
        return Units(predictor.design, predictor.shift).rescaled(predictor.coefficients)

    def _unshifted(self, change: float) -> float:
        return float(np.ldexp(change, self.model.predictor.shift.exponent[-1]))

    def _change(self, change: float) -> str:
        plan = self.model.predictor.plan
        if not plan.log_target:
            return Measure.of_target(plan).change(change, signed=True)
        return f"{'+' * (change >= 0)}{figure(100 * float(np.expm1(change)))}%"

    def _ends(self, expr: Expr) -> tuple[float, float] | None:
        predictor = self.model.predictor
        if predictor.low is None or predictor.high is None or expr not in predictor.plan.place:
            return None
        place = predictor.plan.place[expr]
        return float(predictor.low[place]), float(predictor.high[place])

    def _rate(self, expr: Expr) -> Callable[[float], str]:
        """How to word a slope along `expr`."""
        if expr.op in ("flag", "blank"):
            state = "yes" if expr.op == "flag" else "blank"
            return lambda slope: f"{self._change(slope)} when {state}"
        if expr.op in _DOUBLINGS:
            return lambda slope: f"{self._change(slope * _DOUBLINGS[expr.op])} per doubling"
        ends, measure = self._ends(expr), Measure.of(self.model.predictor.plan, expr)
        span = ends and ends[1] - ends[0]
        size, step = measure.step(span)
        if step == "day" and span and span > 730:
            return lambda s: f"{self._change(s)} per day ({self._change(s * 365.25)} a year)"
        return lambda slope: f"{self._change(slope * size)} per {step}"

    def _dense(self, j: int) -> tuple[str, str]:
        predictor = self.model.predictor
        term, slope = predictor.plan.features[j], self.slopes[predictor.design.places[1 + j]]
        if term.op == "power":
            term = term.args[0]
            if len(self.curves[term]) > 1:
                return printable(label(term)), self._curve(term)
        name = term.name or label(term.args[0] if term.op in _DOUBLINGS else term)
        return printable(name), self._rate(term)(float(slope))

    def _curve_influence(self, columns: list[int]) -> float:
        predictor, moments = self.model.predictor, self.model.moments
        slopes = predictor.coefficients[predictor.design.places[1:][columns]]
        if moments is None:
            return float(np.abs(slopes).max())
        cross = moments.shifted(predictor.shift).of_columns(columns).total / moments.weight
        return math.sqrt(max(0, slopes @ cross[1:, 1:] @ slopes - (cross[0, 1:] @ slopes) ** 2))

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
        return f"a curve: lowest at {at[0]}, and {rise} at its highest, at {at[1]}"

    @cached_property
    def level_places(self) -> list[list[int]]:
        design = self.model.predictor.design
        return [places.tolist() for places in design.places_of(design.cells)]

    def _level_influences(self) -> list[float]:
        predictor, moments = self.model.predictor, self.model.moments
        design, added = predictor.design, np.append(0, predictor.coefficients[1:])
        if moments is None or (sums := moments.levels) is None:
            return [float(added[places].std()) for places in self.level_places]
        # A level's own square and sum are its weight, or those of the number that it multiplies.
        own = (sums.where[1] == sums.where[2]) * sums.own
        squares = np.bincount(sums.where[1], own, len(sums.counts)) / moments.weight
        totals = sums.mixed[:, :, 0].sum(axis=0) / moments.weight
        found, start = [], 0
        for term, places in zip(design.plan.grouped, design.places_of(sums.labels), strict=True):
            values, rows = added[places.clip(0)], slice(start, start + len(places))
            start += len(places)
            if term.op == "category":
                # A redundant level's zero is no effect of its own: another term speaks for it.
                shares = np.where(np.isin(places, predictor.left_out), 0, totals[rows])
                variance = (values - values @ shares / shares.sum()) ** 2 @ shares
            else:
                variance = values**2 @ squares[rows] - (values @ totals[rows]) ** 2
            found.append(math.sqrt(max(0, variance)))
        return found

    def _grouped(self, group: int) -> tuple[str, str]:
        predictor = self.model.predictor
        design, term = predictor.design, predictor.plan.grouped[group]
        places = [p for p in self.level_places[group] if p > BASELINE]
        places = sorted(set(places) - set(predictor.left_out), key=lambda p: self.slopes[p])

        def said(place: int) -> str:
            level = shortened(printable(" & ".join(design.slots[place - 1].levels)), 24)
            return f"{self._change(float(self.slopes[place]))} for {level}"

        if len(places) <= _MOST_LEVELS:
            words = listed(map(said, reversed(places)))
        else:
            words = f"from {said(places[0])} to {said(places[-1])}"
        if numbers := [part for part in parts_of(term) if part.op != "category"]:
            words += f", per unit of {printable(':'.join(map(label, numbers)))}"
        elif term.op == "category" and BASELINE in self.level_places[group] and design.baselines:
            words += f", against {shortened(printable(design.baselines[term.name]), 24)}"
        return printable(label(term)), words
