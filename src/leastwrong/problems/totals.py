"""What the sums say about the rows and the target, whatever the terms."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from leastwrong.moments.moments import Moments, Shift, unscaled
from leastwrong.splits.split import Trial
from leastwrong.terms.plan import Plan
from leastwrong.terms.target import TargetExtent


class Totals:
    """Squares are of the fitted target, rescaled.

    Only the last columns of the moments are read, so they may lack the features.
    """

    def __init__(self, plan: Plan, moments: Moments, shift: Shift) -> None:
        self._plan, self._moments, self._shift = plan, moments, shift
        # Where the target is in its own units, counted from the end.
        self._own = -1
        if plan.target.transformed:
            self._own = plan.place[plan.target.predicted] - len(plan.dense)

        self.rows, self.fold_rows, self.weight = moments.count, moments.rows, moments.weight
        self.observations = round(moments.weight) if plan.counts else moments.count
        self.log_weight = 0.0 if plan.counts else moments.log_weight
        self.exponent = int(shift.exponent[-1])
        self.centred = float(moments.variance[-1]) * moments.weight  # about the target's mean
        self.total = self.centred  # the same, or about zero if there is no intercept
        if not plan.intercept:
            self.total += float(moments.mean[-1] * shift.scale[-1]) ** 2 * moments.weight
        if plan.offsets:  # as in R, only what they leave is there to be explained
            self.total = _beyond_offsets(plan, moments)

    @property
    def mean_weight(self) -> float:
        return self.weight / self.observations

    @property
    def ends(self) -> tuple[float, float]:
        """The target's lowest and highest value."""
        return float(self._moments.low[self._own]), float(self._moments.high[self._own])

    @property
    def extent(self) -> TargetExtent:
        mean = float(self._moments.mean[self._own])
        return TargetExtent(*self.ends, mean, self.flat_rmse or 0.0)

    @property
    def flat_rmse(self) -> float | None:
        """The typical miss of guessing the average."""
        deviation = math.sqrt(self._moments.variance[self._own])
        return unscaled(deviation, int(self._shift.exponent[self._own]))

    def in_folds(self, folds: Sequence[int]) -> Totals:
        return Totals(self._plan, self._moments.pooled(list(folds)), self._shift)

    def fold_weight(self, fold: int) -> float:
        return float(self._moments.cross[fold, 0, 0])

    def own_mean(self, folds: Any = slice(None)) -> float:
        """The mean of the target's `own_values` in these folds."""
        shift, sums = self._moments.shift, self._moments.cross[folds, 0].sum(axis=0)
        excess = sums[self._own] / sums[0] / shift.scale[self._own]
        return self._plan.target.own_value(shift.origin[self._own], excess, self._shift)

    def flat_mse(self, trials: Sequence[Trial]) -> float:
        """Of guessing the average of the fitted target, in these trials."""
        ends = np.array([0, -1])
        cross = self._moments.cross[:, ends[:, None], ends]
        squares = weight = 0.0
        for learned, scored in trials:
            sums = cross[list(learned), 0].sum(axis=0)
            to_residuals = np.array([-sums[1] / sums[0], 1])
            squares += to_residuals @ cross[scored] @ to_residuals
            weight += cross[scored, 0, 0]
        return max(0.0, float(squares / weight))


def _beyond_offsets(plan: Plan, moments: Moments) -> float:
    exponents, left = moments.shift.exponent, np.zeros(len(plan.dense))
    left[plan.offsets], left[-1] = -np.ldexp(1.0, exponents[plan.offsets] - exponents[-1]), 1
    excess = float(moments.total[0, 1:] @ left) / moments.weight
    centred = max(0.0, float(left @ moments.total[1:, 1:] @ left) - excess**2 * moments.weight)
    mean = float(moments.mean * moments.shift.scale @ left)
    return centred if plan.intercept else centred + mean**2 * moments.weight
