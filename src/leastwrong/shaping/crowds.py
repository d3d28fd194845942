"""A category with too many levels for a matrix.

Levels share no row, so given the rest of the fit each is a shrunken mean. The two are solved in
turn.
"""

from dataclasses import dataclass, replace

import numpy as np

from leastwrong.moments.moments import Array, Indices
from leastwrong.shapes.axes import Labels
from leastwrong.shaping.penalties import resized

MOST_LEVELS = 300  # of a category that is solved together with the other columns
_TUNING_STEPS = 6


@dataclass(frozen=True, eq=False)
class Crowd:
    axis: Labels
    nodes: Indices  # of each row
    variance: float  # of its heights, over the noise's
    heights: Array

    def precisions(self, weights: Array) -> Array:
        return np.asarray(
            np.bincount(self.nodes, weights, self.axis.size) + 1 / self.variance, float
        )

    def refitted(self, residuals: Array, weights: Array, tuned: bool) -> Crowd:
        counts = np.bincount(self.nodes, weights, self.axis.size)
        left = residuals + self.heights[self.nodes]
        sums = np.bincount(self.nodes, weights * left, self.axis.size)
        squares = float(weights @ left**2)
        variance, rows = self.variance, int(np.count_nonzero(weights))
        for _ in range(_TUNING_STEPS * tuned):
            heights, dof = sums / (counts + 1 / variance), (counts / (counts + 1 / variance)).sum()
            explained = float(heights @ (2 * sums - counts * heights))
            rss = max(squares - explained, 1e-14 * squares, 1e-200)
            signal = heights @ heights / variance / (rss / max(rows - float(dof), 1))
            variance = float(resized(np.array(variance), np.array(signal), np.array(dof), rows))
        return replace(self, variance=variance, heights=sums / (counts + 1 / variance))
