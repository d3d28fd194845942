"""Ranges for a forecast: those that the fit expects, set right by the forward tests."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leastwrong.forecasting.forward import WindowTest
from leastwrong.moments.moments import Array
from leastwrong.prediction.ranges import Ranges
from leastwrong.prediction.spread import Spread, total_variances
from leastwrong.shaping.ranges import ranges_by_size

_TRUST = 3.0  # how many independent misses the fit's own expectation is worth
_CLIPPED = 25.0  # a squared miss, over the usual one
_BANDS = 3  # of leads, each with its own factor
_FEWEST_FOR_QUANTILES, _MOST_FOR_QUANTILES = 300, 100_000
_FEWEST_INDEPENDENT = 20
_INDEPENDENT_IN_WINDOW = 2


def calibrated(windows: Sequence[WindowTest], spread: Spread) -> tuple[Spread, Ranges]:
    """The ranges are of misses over their deviations."""
    if not windows:
        return spread, Ranges("scaled", 1.0, _TRUST)
    leads = np.concatenate([window.leads for window in windows])
    misses = np.concatenate(list(map(_standardised, windows)))
    # Misses in one window go together, and so in part do those of different series.
    trials = len(windows) * math.sqrt(windows[-1].variances.shape[1])
    independent = trials * min(_INDEPENDENT_IN_WINDOW, int(leads.max()))
    squares = np.minimum(misses**2, _CLIPPED * max(1.0, float(np.quantile(misses**2, 0.68))))
    overall = _towards(1.0, float(squares.mean()), independent)

    bands = np.floor(_BANDS * np.log(leads) / math.log(leads.max() + 1)).astype(np.int64)
    counts = np.bincount(bands)
    centres = (np.bincount(bands, np.log(leads)) / counts.clip(1))[counts > 0]
    means = (np.bincount(bands, squares) / counts.clip(1))[counts > 0] / (squares.mean() or 1.0)
    own = [overall * _towards(1.0, mean, trials / 3) for mean in means.tolist()]
    factors = np.exp(np.interp(np.log(spread.leads), centres, np.log(own)))
    typical = np.median(spread.variances, axis=1)
    factors = np.maximum.accumulate(factors * typical) / typical  # a range never narrows
    spread = _with_totals(replace(spread, factors=factors), windows, overall, trials)

    misses /= np.sqrt(np.interp(leads, spread.leads, factors))
    dof = 2 * (independent + _TRUST)
    if len(misses) < _FEWEST_FOR_QUANTILES or independent < _FEWEST_INDEPENDENT:
        return spread, Ranges("scaled", 1.0, dof)
    some = slice(None, None, len(misses) // _MOST_FOR_QUANTILES | 1)
    fitted = np.concatenate([window.fitted for window in windows])
    ranges = ranges_by_size(fitted[some], misses[some] * math.sqrt(1 + 4 / dof))
    return spread, ranges or Ranges("scaled", 1.0, dof)


def _towards(expected: float, measured: float, count: float) -> float:
    return (_TRUST * expected + count * measured) / (_TRUST + count)


def _standardised(window: WindowTest) -> Array:
    rows = window.rows
    deviations = window.slopes * np.sqrt(window.variances[window.leads - 1, rows.places])
    return np.asarray((rows.actual - window.predicted) / deviations)


def _with_totals(
    spread: Spread, windows: Sequence[WindowTest], overall: float, trials: float
) -> Spread:
    """From each series' total in each window, over the deviation that the fit expected of it."""
    squares, products, count, pairs = 0.0, 0.0, 0, 0
    for window in windows:
        rows, span = window.rows, (window.start, window.start + len(window.variances))
        unit = float(window.slopes.max())
        sizes = rows.totals(window.slopes / unit / rows.weights, *span)
        misses = rows.totals((rows.actual - window.predicted) / unit / rows.weights, *span)
        used = sizes.any(axis=0)
        deviations = np.sqrt(total_variances(sizes[:, used], window.variances[:, used]))
        limit = math.sqrt(_CLIPPED * overall)
        own = (misses[:, used].sum(axis=0) / deviations).clip(-limit, limit)
        squares, products = squares + own @ own, products + own.sum() ** 2 - own @ own
        count, pairs = count + len(own), pairs + len(own) * (len(own) - 1)
    mean = squares / count
    together = min(1.0, max(0.0, products / pairs / mean)) if pairs and mean else 0.0
    factor = _towards(overall, mean, trials / 2) * (1 + 2 / (trials + _TRUST))
    return replace(spread, total_factor=factor, together=together)
