"""What a forecast has to beat, in the same forward tests."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leastwrong.forecasting.forward import rms
from leastwrong.holdout.held_out import HeldOut
from leastwrong.timeline.timeline import DatedRows, last_season

# Each is a share of the line's miss.
_CLEAR_GAIN = 0.98  # for a shape, if only its features give ground for one
_CLEAR_LOSS = 1.2  # for a shape, even if the rows drift or have a season
_FAR_BETTER = 0.4  # for the last season, to show one that too few rows cannot
_FEWEST_FOR_A_LOSS = 500  # rows: in fewer, a line through a wandering series may just be lucky


class Rivals(NamedTuple):
    """The typical miss of each."""

    naive: float | None  # of repeating the last season
    average: float | None
    line: float | None
    rows: int  # that were tested

    @property
    def repeating_is_far_better(self) -> bool:
        return self.naive is not None and self.naive < _FAR_BETTER * (self.line or 0)

    def give_way_to(self, miss: float | None, moves: bool) -> bool:
        """Whether a shape with this miss replaces the line. `moves` is a drift or a season."""
        if moves and (miss is None or self.rows < _FEWEST_FOR_A_LOSS):
            return True
        most = (_CLEAR_LOSS if moves else _CLEAR_GAIN) * (self.line or math.inf)
        return miss is not None and miss < most


def rivals_in(windows: Sequence[range], rows: DatedRows, line: HeldOut) -> Rivals:
    period, naive, average, weights = rows.timeline.period, [], [], []
    for window in windows:
        own, earlier = (
            rows.between(window.start, window.stop),
            rows.between(rows.start, window.start),
        )
        repeated = last_season(rows.grid[: window.start - rows.start], period)
        naive.append(own.actual - repeated[(own.ticks - window.start) % period, own.places])
        average.append(own.actual - earlier.actual @ (earlier.weights / earlier.weights.sum()))
        weights.append(own.weights)
    weighted = np.concatenate(weights)
    found = Rivals(
        naive=rms(np.concatenate(naive), weighted),
        average=rms(np.concatenate(average), weighted),
        line=line.rmse,
        rows=len(weighted),
    )
    if not line.refused.count:
        return found
    # The rows that the line would refuse count as guessing the average.
    refused = min(1.0, line.refused.count / max(found.rows, 1))
    misses = np.array([line.rmse, found.average], float)
    return found._replace(line=rms(misses, np.array([1 - refused, refused]) + 1e-300))
