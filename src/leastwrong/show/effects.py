"""What each feature does to the prediction, in its own units, and which matter most."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwrong.caching import cached
from leastwrong.inference.contributions import LevelUse, feature_deviations, level_use
from leastwrong.moments.moments import Array
from leastwrong.prediction.predictor import Predictor
from leastwrong.results.result import Result
from leastwrong.show.dust import DUST
from leastwrong.terms.design import REFERENCE
from leastwrong.terms.level_effects import LevelEffects
from leastwrong.terms.term import Columns, Term
from leastwrong.terms.units import Units
from leastwrong.wording import printable


@dataclass(frozen=True)
class Effect:
    name: str
    words: str  # "+8.08 per unit"
    influence: str  # the spread of what it adds to the predictions, in the target's units
    share: float | None  # of the largest influence; None where the model holds no spreads


@np.errstate(all="ignore")
def effects(model: Result, most: int) -> tuple[list[Effect], int]:
    """The `most` that move the predictions furthest, and how many have any effect."""
    predictor, levels = model.predictor, level_use(model.predictor, model.moments)
    plan, domain = predictor.plan, predictor.domain
    sizes = np.append(feature_deviations(predictor, model.moments), [u.deviation for u in levels])
    sizes = np.nan_to_num(sizes)
    if domain is not None:
        sizes[sizes < DUST * domain.sd[-1] * predictor.shift.scale[-1]] = 0
    count, terms = int(np.count_nonzero(sizes)), [*plan.features, *plan.grouped]
    fit = _Answers(predictor, dict(zip(plan.grouped, levels, strict=True)))
    products = [set(term.parts) for term in terms if len(term.parts) > 1]
    found = []
    for j in np.argsort(-sizes, kind="stable")[: min(most, count)].tolist():
        name, words = printable(terms[j].subject), terms[j].effect(fit)
        if any(set(terms[j].parts) < parts for parts in products):
            words += ", before its interactions"
        if domain is None:
            found.append(Effect(name, words, "", None))
        else:
            influence = fit.change(float(fit.unscaled(sizes[j]))).removeprefix("+")
            found.append(Effect(name, words, influence, float(sizes[j] / sizes.max())))
    return found, count


class _Answers:
    """To what terms ask about a fit: see `terms.term.Effects`."""

    def __init__(self, predictor: Predictor, levels: dict[Term, LevelUse]) -> None:
        self._predictor, self._plan, self._levels = predictor, predictor.plan, levels

    @property
    def columns(self) -> Columns:
        return self._plan.by_name

    @cached
    def _slopes(self) -> Array:
        """In the data's units, by place. Those of powers are for the centred value."""
        predictor = self._predictor
        return Units(predictor.design, predictor.shift).rescaled(predictor.coefficients)

    def unscaled(self, amounts: Array) -> Array:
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
        return self.unscaled(predictor.shift[[j]].apply(values) * slope)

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

        added = np.where(use.places == REFERENCE, 0, self._slopes[use.places])
        has_reference = len(term.parts) == 1 and use.places[0] == REFERENCE
        return LevelEffects(added, use.rows, use.telling, name, has_reference)
