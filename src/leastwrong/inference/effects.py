"""Answer what terms ask about a fit, to put their effects into words."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from leastwrong.inference.contributions import feature_deviations, level_use
from leastwrong.moments.moments import Array, Moments
from leastwrong.prediction.line import LinePredictor
from leastwrong.terms.design import REFERENCE, at_levels
from leastwrong.terms.level_effects import LevelEffects
from leastwrong.terms.term import Columns, Term
from leastwrong.terms.units import Units


class FittedEffects:
    """The `Effects` of a model. Amounts are on the scale that was fitted."""

    def __init__(self, predictor: LinePredictor, moments: Moments | None) -> None:
        self._predictor, self._plan, self._moments = predictor, predictor.plan, moments
        self._levels = dict(zip(self._plan.grouped, level_use(predictor, moments), strict=True))
        self.terms = [*self._plan.features, *self._plan.grouped]

    def deviations(self) -> Array:
        """Of what each of the `terms` adds, among the known rows."""
        of_features = feature_deviations(self._predictor, self._moments)
        of_levels = [use.deviation for use in self._levels.values()]
        return self._unscaled(np.nan_to_num(np.append(of_features, of_levels)))

    @property
    def columns(self) -> Columns:
        return self._plan.by_name

    @cached_property
    def _slopes(self) -> Array:
        """In the data's units, by place. Those of powers are for the centred value."""
        predictor = self._predictor
        return Units(predictor.design, predictor.shift).rescaled(predictor.coefficients)

    def _unscaled(self, amounts: Array) -> Array:
        return np.asarray(np.ldexp(amounts, self._predictor.shift.exponent[-1]))

    def change(self, amount: float) -> str:
        if math.isinf(amount):
            return "too large to hold"
        return self._plan.target.change(amount, self._plan.target_measure)

    def family(self, term: Term) -> Sequence[Term]:
        return [self._plan.features[j] for j in self._plan.families[term.base]]

    def slope(self, term: Term) -> float:
        [j] = self._plan.families[term.base]
        return float(self._slopes[self._predictor.design.feature_places[j]])

    def added(self, term: Term, values: Array) -> Array:
        predictor, j = self._predictor, self._plan.place[term]
        slope = predictor.coefficients[predictor.design.feature_places[j]]
        return self._unscaled(predictor.shift[[j]].apply(values) * slope)

    def ends(self, term: Term) -> tuple[float, float] | None:
        domain, j = self._predictor.domain, self._plan.place.get(term)
        if domain is None or j is None:
            return None
        return float(domain.low[j]), float(domain.high[j])

    def levels(self, term: Term) -> LevelEffects:
        design, use = self._predictor.design, self._levels[term]

        def name(entry: int) -> str:
            if (place := int(use.places[entry])) == REFERENCE:
                return " & ".join(design.firsts[grouping.label] for grouping in term.groupings)
            return " & ".join(design.slots[place - 1].levels)

        added = at_levels(self._slopes, use.places)
        has_reference = len(term.parts) == 1 and use.places[0] == REFERENCE
        return LevelEffects(added, use.rows, use.telling, name, has_reference)
