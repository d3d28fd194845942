"""The values that a target cannot take, and those that the rows give no ground for."""

import math
from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.terms.target import TargetExtent


class Bounds(NamedTuple):
    """Where a prediction is held. Its range is held only by the `floor` and the `ceiling`."""

    lowest: float
    highest: float
    floor: float  # zero for a target that was never negative, and otherwise infinite
    ceiling: float  # one for a target that is yes or no, and otherwise infinite

    @classmethod
    def around(cls, extent: TargetExtent, margin: float = math.inf) -> Bounds:
        """`margin` is in spans from the target's low to its high."""
        low, high, mean, deviation = extent
        floor = 0.0 if low >= 0 else -math.inf
        # Of all the values from 0 to 1 with this mean, only zeros and ones vary this much.
        yes_or_no = (low, high) == (0, 1) and deviation**2 > mean * (1 - mean) * (1 - 1e-9)
        ceiling = 1.0 if yes_or_no else math.inf
        beyond = margin * (high - low) if math.isfinite(margin) else math.inf
        return cls(max(floor, low - beyond), min(ceiling, high + beyond), floor, ceiling)

    def held(self, predictions: Array) -> Array:
        """Changes `predictions` in place."""
        return np.minimum(
            np.maximum(predictions, self.lowest, out=predictions), self.highest, out=predictions
        )
