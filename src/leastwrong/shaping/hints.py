"""Whether a line's residuals give any ground for a search. Most straight tables stop here."""

import math

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.shapes.axes import Knots
from leastwrong.shaping import screening
from leastwrong.shaping.examples import Examples
from leastwrong.shaping.screening import Joints, Pulls

_CLIPPED = 2.0  # times the size of four residuals in five: a larger one would drown a pattern


def shows_pattern(examples: Examples, residuals: Array, telling: float) -> bool:
    """A bend in one feature or in the prediction, numbers that act as labels, or a pair.

    It must have `telling` evidence, beyond what picking the best of many would give.
    """
    evened = np.abs(residuals) * np.sqrt(examples.weights)
    limit = _CLIPPED * np.quantile(evened, 0.8) / np.sqrt(examples.weights)
    pulls, locator = Pulls.of(residuals.clip(-limit, limit), examples.weights), examples.locator
    if _bend(examples.actual - residuals, pulls) > telling:
        return True
    curves = [axis for axis in examples.axes if isinstance(axis, Knots)]
    for axes, evidence in (
        (curves, screening.for_waves),
        (examples.label_axes, screening.for_levels),
    ):
        least = telling + math.log(len(axes) or 1)
        if any(evidence(axis, locator, pulls).strength > least for axis in axes):
            return True
    if len(examples.axes) < 2 or len(examples.pair_axes) < 2:
        return False
    joints = Joints.of(examples, examples.weights)
    return any(joints.pairs(pulls, telling + math.log(math.comb(len(joints.axes), 2))))


def _bend(predicted: Array, pulls: Pulls) -> float:
    """The evidence for the square of the prediction, as when effects multiply."""
    weights = pulls.weights / pulls.weights.sum()
    straight = predicted / (np.abs(predicted).max() or 1.0)
    straight -= weights @ straight
    if (deviation := math.sqrt(weights @ straight**2)) < 1e-12:
        return 0.0
    straight /= deviation
    bend = straight**2 - 1
    bend -= (weights @ (bend * straight)) * straight
    if weights @ bend**2 < 1e-6:
        return 0.0
    sums = np.array([bend @ pulls.values, bend**2 @ pulls.variances])
    return float(screening.gains(sums[:1], sums[1:], np.ones(1), 1.0).max())
