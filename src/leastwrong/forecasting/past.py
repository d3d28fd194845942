"""How much of the past a model of series in time keeps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leastwrong.forecasting.following import Courses
from leastwrong.shapes.axes import Labels
from leastwrong.shapes.shape import Shape
from leastwrong.timeline.timeline import Timeline

_FEWEST_TICKS, _MOST_TICKS = 56, 12_000
_FOLLOWED_CELLS, _SHOWN_CELLS = 1_000_000, 200_000  # ticks × series


@dataclass(frozen=True, eq=False)
class Past:
    """What an update follows again, with the new rows after it."""

    pattern: Shape
    season: Labels | None
    left: NDArray[np.float32]  # by the pattern, by tick and series, up to the end; NaN in a gap
    weights: NDArray[np.float32]  # of those
    mean_weight: float  # the weight in the table that counts as one


def kept_past(pattern: Shape, season: Labels | None, courses: Courses, weight: float) -> Past:
    ticks = min(_MOST_TICKS, _FOLLOWED_CELLS // courses.weights.shape[1])
    kept = slice(-max(ticks, 3 * courses.slots.max(), 3 * courses.horizon), None)
    left, weights = courses.values[kept, 0], courses.weights[kept]
    return Past(pattern, season, left.astype(np.float32), weights.astype(np.float32), weight)


def recent_ticks(timeline: Timeline) -> int:
    """For which the target is kept: enough for the baseline and for a chart."""
    return max(
        min(_MOST_TICKS, _SHOWN_CELLS // timeline.count), 2 * timeline.recent_span, _FEWEST_TICKS
    )
