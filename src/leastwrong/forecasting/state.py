"""Where series stand after some tick, and what that says of the ticks to come."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwrong.forecasting.stiffness import SEASON, reaches
from leastwrong.moments.moments import Array, Indices


@dataclass(frozen=True, eq=False)
class FilterState:
    """The last axes are the shapes and the series."""

    transition: Array
    parts: Array  # the level, the slopes, the recent excess and the season
    # These three are in the squared units of the values.
    covariances: Array  # between the parts before the season
    steps: Array  # by part, with one for the whole season
    next_variances: Array
    counts: Array  # of the values seen
    log_likelihoods: Array  # of the best stiffness

    def of_shape(self, shape: int) -> FilterState:
        return FilterState(self.transition, *(own[..., shape, :] for own in self._arrays))

    @property
    def _arrays(self) -> tuple[Array, ...]:
        own = self.parts, self.covariances, self.steps, self.next_variances
        return *own, self.counts, self.log_likelihoods

    @staticmethod
    def joined(each: Sequence[FilterState], order: Indices) -> FilterState:
        """Of some series each, in this order."""
        by_field = zip(*(state._arrays for state in each), strict=True)
        arrays = (np.concatenate(own, axis=-1)[..., order] for own in by_field)
        return FilterState(each[0].transition, *arrays)

    @property
    def seasons(self) -> Array:
        return self.parts[SEASON:]

    def levels(self, leads: Array) -> Array:
        """By lead and series, for one shape. They are without the season."""
        return np.asarray(reaches(self.transition, leads) @ self.parts[:SEASON])

    def variances(self, leads: Array) -> Array:
        """Of the misses at these leads, which start at one and increase."""
        reach = reaches(self.transition, leads)
        unsure = np.einsum("hi,hj->hij", reach, reach).reshape(len(leads), -1)
        unsure = unsure @ self.covariances.reshape(SEASON**2, -1)
        # Each step to come adds to the miss. Between two leads, the trapezium rule adds them up.
        squares, gaps = reach**2, np.diff(leads)[:, None]
        added = squares[:-1] * (gaps + 1) / 2 + squares[1:] * (gaps - 1) / 2
        moved = np.vstack([np.zeros(SEASON), added.cumsum(axis=0)]) @ self.steps[:SEASON]
        growth = unsure - unsure[0] + moved + np.outer(leads - 1, self.steps[SEASON])
        return np.asarray(self.next_variances + np.maximum.accumulate(growth))
