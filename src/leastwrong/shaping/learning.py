"""Which of the examples a search may learn from, and how it measures a draft on them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.prediction.bounds import Bounds
from leastwrong.shapes.scales import SCALES, Scale
from leastwrong.shaping.draft import Draft
from leastwrong.shaping.examples import Examples
from leastwrong.terms.plan import Plan
from leastwrong.terms.target import TargetExtent

# How far past the target's ends a prediction may go, in its spans. The more curved a scale, the
# sooner it runs away with an odd row. A trend in time may rightly carry it much further.
_MARGINS = {"plain": 2.0, "root": 0.5, "log": 0.1}
_TIME_MARGIN = 3.0


def bounds_for(plan: Plan, extent: TargetExtent, scale: Scale) -> Bounds:
    return Bounds.around(extent, _TIME_MARGIN if plan.time else _MARGINS[scale.tag])


@dataclass(frozen=True, eq=False)
class Learning:
    """The examples that have no weight here are only predicted: their targets are never read."""

    examples: Examples
    weights: Array

    @cached_property
    def extent(self) -> TargetExtent:
        actual, weights = self.examples.actual[self.weights > 0], self.weights[self.weights > 0]
        low, high = float(actual.min()), float(actual.max())
        span = high - low or 1.0
        shares = (actual - low) / span
        mean = float(np.average(shares, weights=weights))
        deviation = math.sqrt(np.average((shares - mean) ** 2, weights=weights))
        return TargetExtent(low, high, low + mean * span, (deviation or 1.0) * span)

    def predicted(self, scale: Scale, fitted: Array) -> Array:
        return bounds_for(self.examples.plan, self.extent, scale).held(scale.predicted(fitted))

    @cached_property
    def scales(self) -> list[Scale]:
        """Those that the target allows, from the plain to the most curved."""
        low, _, mean, deviation = self.extent
        kinds = SCALES.values() if low >= 0 and mean > 0 else [Scale]
        return [kind.of(mean, deviation, low) for kind in kinds]

    def emphasised(self, draft: Draft) -> Array:
        return self.weights * draft.trust * draft.scale.emphasis(draft.fitted)

    def lift(self, draft: Draft) -> float:
        """What the intercept needs for the misses to average zero, which uneven weights upset."""
        learned = self.weights > 0
        fitted, weights = draft.fitted[learned], self.weights[learned]
        misses = self.examples.actual[learned] - self.predicted(draft.scale, fitted)
        unit = self.extent.deviation
        return float(weights @ (misses / unit) / (weights @ (draft.scale.slope(fitted) / unit)))

    def left_out(self, draft: Draft, leverage: Array | float) -> Array:
        """Each row's fitted value without that row, with the pieces and penalties as they are."""
        own = np.where(self.weights > 0, draft.residuals, 0) * (leverage / (1 - leverage))
        return np.asarray(draft.fitted - own + self.lift(draft))

    def squares(self, draft: Draft, leverage: Array | float) -> Array:
        """Of each learned row's miss when it is left out, over the target's variance."""
        predicted = self.predicted(draft.scale, self.left_out(draft, leverage))
        misses = np.where(self.weights > 0, self.examples.actual - predicted, 0)
        return np.asarray((misses / self.extent.deviation) ** 2)

    def mean(self, values: Array) -> float:
        return float(self.weights @ values / self.weights.sum())
