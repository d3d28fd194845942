"""A sample's residuals in order of their predictions, and the shape that they have."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwrong.moments.moments import Array, Indices
from leastwrong.moments.rows import Rows
from leastwrong.prediction.ranges import SHARES
from leastwrong.problems.problem import Problem

_PER_BIN = 160  # four residuals in each tail of a 95% range
_MOST_BINS = 20


@dataclass(frozen=True)
class SampleOrder:
    rows: Rows
    to_residuals: Array

    @cached_property
    def by_prediction(self) -> tuple[Indices, Array]:
        """The rows' order, and their predictions in that order.

        Rows with the same features must tie exactly, so rounding errors are rounded away.
        """
        predictions = self.rows.times(np.append(-self.to_residuals[:-1], 0))
        if self.rows.absorbed_target is not None:
            predictions += self.rows.absorbed_target
        order = predictions.argsort()
        predictions = predictions[order]
        largest = max(-predictions[0], predictions[-1]) if len(order) else 0.0
        if grid := 2.0 ** (math.frexp(largest)[1] - 30):
            predictions = np.rint(predictions / grid) * grid
        return order, predictions


def evened(problem: Problem, rows: Rows, residuals: Array) -> Array:
    """As they would be for rows of average weight."""
    if rows.weights is None or problem.plan.counts:
        return residuals
    return np.asarray(residuals * np.sqrt(rows.weights / problem.totals.mean_weight))


@dataclass(frozen=True)
class Scatter:
    """Residuals in order of their predictions."""

    predictions: Array
    residuals: Array

    def fifths(self) -> Array:
        extra = len(self.residuals) % 5
        return self.residuals[extra // 2 : len(self.residuals) - (extra - extra // 2)].reshape(
            5, -1
        )

    def looks_normal(self) -> bool:
        """Whether one bell curve fits them all. Each test needs both evidence and size."""
        count, fifths = len(self.residuals), self.fifths()
        if not (size := math.sqrt(self.residuals @ self.residuals / count)):
            return True
        standard = self.residuals / size
        squares = standard * standard
        skewness = squares @ standard / count - 3 * standard.sum() / count
        kurtosis = squares @ squares / count - 3
        chance = 1 / math.sqrt(fifths.shape[1])
        sizes = np.abs(fifths).sum(axis=1)
        unevenness = np.abs(sizes * (5 / (sizes.sum() or 1)) - 1).max()
        bias = np.abs(fifths.sum(axis=1)).max() / fifths.shape[1] / size
        return bool(
            abs(skewness) < max(0.2, 9 / math.sqrt(count))
            and abs(kurtosis) < max(0.6, 24 / math.sqrt(count))
            and unevenness < max(0.06, 2.6 * chance)
            and bias < max(0.2, 4 * chance)
        )

    def by_size(self) -> tuple[Array, Array]:
        """The centre of each bin of predictions, and the quantiles of its residuals."""
        count = len(self.residuals)
        bins = min(_MOST_BINS, max(5, count // _PER_BIN))
        # Equal predictions share a bin, or their order would decide their ranges.
        marks = self.predictions[np.arange(1, bins) * count // bins]
        cuts = [np.searchsorted(self.predictions, marks, side) for side in ("left", "right")]
        edges, fewest = [0], min(count // (2 * bins), _PER_BIN // 2)
        for cut in np.unique(cuts).tolist():
            if edges[-1] + fewest <= cut <= count - fewest:
                edges.append(cut)
        centres, quantiles = [], []
        for start, stop in zip(edges, [*edges[1:], count], strict=True):
            centres.append(self.predictions[start:stop].mean())
            quantiles.append(quantiles_of(np.sort(self.residuals[start:stop])))
        return np.array(centres), np.array(quantiles)


def quantiles_of(ordered: Array) -> Array:
    """A new residual falls below the k-th of m with chance k / (m + 1), whatever their shape.

    Beyond the second most extreme, which is no row's own value, tails fall off exponentially.
    """
    count = len(ordered)
    edge = 2.25 / (count + 1)
    inside = np.interp(SHARES.clip(edge, 1 - edge) * (count + 1), np.arange(1, count + 1), ordered)
    middle, tails = inside[len(SHARES) // 2], np.minimum(SHARES, 1 - SHARES)
    return np.asarray(
        middle + (inside - middle) * np.maximum(1, np.log(2 * tails) / math.log(2 * edge))
    )
