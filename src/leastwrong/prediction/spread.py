"""How the misses of a forecast grow with the distance ahead, and how they go together."""

import math
from dataclasses import dataclass

import numpy as np

from leastwrong.moments.moments import Array, Indices

_MOST_STEPS, _MOST_CELLS = 4_096, 2_000_000  # of a total: further leads are taken several at a time


@dataclass(frozen=True, eq=False)
class Spread:
    """On a shape's scale. A lead is a number of steps past the last known time."""

    leads: Array  # from one, in increasing order
    variances: Array  # at each, for each series and then for a new one; as the fit expects them
    factors: Array  # by which the forward tests found those too small
    total_factor: float = 1.0  # the same for the variance of one series' total
    together: float = 0.0  # the correlation between the misses of different series

    def expected(self, places: Indices, leads: Array) -> Array:
        """Past the last lead they go on growing as they were."""
        leads = np.fmax(leads, 1)
        low = np.searchsorted(self.leads[1:-1], leads)
        past = (leads - self.leads[low]) / (self.leads[low + 1] - self.leads[low])
        lower, upper = self.variances[low, places], self.variances[low + 1, places]
        return np.asarray(lower + past * (upper - lower))

    def at(self, places: Indices, leads: Array) -> Array:
        return np.asarray(self.expected(places, leads) * np.interp(leads, self.leads, self.factors))

    def of_total(self, places: Indices, leads: Array, slopes: Array) -> float:
        """The variance of the sum of some rows, each of which counts its slope times."""
        later = leads >= 1  # the others share no wandering, as the level there is known
        known = float(slopes[~later] ** 2 @ self.at(places[~later], leads[~later]))
        return (
            known + self._of_later(places[later], leads[later], slopes[later])
            if later.any()
            else known
        )

    def _of_later(self, places: Indices, leads: Array, slopes: Array) -> float:
        series, own = np.unique(places, return_inverse=True)
        stride = math.ceil(leads.max() / min(_MOST_STEPS, _MOST_CELLS // len(series)))
        steps = np.ceil(leads / stride).astype(np.int64)
        count = int(steps.max())
        sizes = np.bincount((steps - 1) * len(series) + own, slopes, count * len(series))
        variances = self.expected(series, stride * np.arange(1.0, count + 1)[:, None])
        each = total_variances(sizes.astype(float).reshape(count, -1), variances)
        shared = np.sqrt(each).sum() ** 2
        return float(
            self.total_factor * (self.together * shared + (1 - self.together) * each.sum())
        )


def total_variances(sizes: Array, variances: Array) -> Array:
    """Of each series' sum over the leads 1, 2, 3 and so on, with these sizes.

    What is new at one lead stays in the later ones, by as much as their variance grows.
    """
    echoes = np.sqrt(np.diff(variances, axis=0, prepend=0).clip(0))
    length = 2 * len(sizes)
    spectrum = np.fft.rfft(sizes, length, axis=0) * np.fft.rfft(echoes, length, axis=0).conj()
    return np.asarray((np.fft.irfft(spectrum, length, axis=0)[: len(sizes)] ** 2).sum(axis=0))
