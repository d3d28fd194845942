"""A shape's ranges, from its held-out residuals by the size of their predictions."""

import math

import numpy as np

from leastwrong.inference.scatter import Scatter, quantiles_of
from leastwrong.moments.moments import Array, Indices
from leastwrong.prediction.ranges import SHARES, Ranges

_FEWEST_FOR_BINS = 800
_FEWEST_FOR_QUANTILES = 100
_CENTRES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])  # in the order of the predictions
_NARROWEST = 0.3  # of the usual spread


def ranges_by_size(fitted: Array, residuals: Array, groups: Indices | None = None) -> Ranges | None:
    """A residual that is not known is NaN. Those of one group are worth fewer than they are."""
    known = np.flatnonzero(~np.isnan(residuals))
    order = known[np.argsort(fitted[known], kind="stable")]
    if (count := len(order)) < 2:
        return None
    scatter = Scatter(fitted[order], residuals[order])
    sigma = math.sqrt(scatter.residuals @ scatter.residuals / count)
    if groups is not None:
        from leastwrong.holdout.new_groups import independent_count

        count = independent_count(residuals, groups)
    centres, quantiles = scatter.by_size() if count >= _FEWEST_FOR_BINS else _pooled(scatter, count)
    return Ranges("by_size", sigma, count, 1.0, centres, quantiles)


def _pooled(scatter: Scatter, independent: int) -> tuple[Array, Array]:
    """Too few for bins: they share one form, whose spread changes steadily as far as they show."""
    predictions, sizes = scatter.predictions, np.abs(scatter.residuals)
    count = len(sizes)
    centres = np.unique(np.quantile(predictions, _CENTRES))
    places, at_centres = (_ranks(predictions, each) for each in (predictions, centres))
    sizes, slope = sizes / (sizes.mean() or 1.0), 0.0
    if squares := float(places @ places):
        slope = float(places @ sizes) / squares
        doubt = float(np.sum((places * (sizes - sizes.mean() - slope * places)) ** 2)) / squares**2
        doubt *= count / independent
        slope *= slope**2 / (slope**2 + doubt or 1.0)
    spreads, own = (np.maximum(1 + slope * each, _NARROWEST) for each in (places, at_centres))
    evened = scatter.residuals / spreads
    if independent >= _FEWEST_FOR_QUANTILES:
        return centres, np.outer(own, quantiles_of(np.sort(evened)))
    from scipy.special import stdtrit

    return centres, np.outer(own, stdtrit(independent, SHARES) * math.sqrt(evened @ evened / count))


def _ranks(ordered: Array, values: Array) -> Array:
    """From -0.5 to 0.5. Equal values share one."""
    sides = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return np.asarray(sides / (2 * len(ordered)) - 0.5)
