"""Keep a log target's smearing factor true through updates, without the old rows.

The factor is the mean of exp(residual), and an update moves every residual. So the model also
keeps tilted moments: each row is weighted by the exponential of its residual, and has its fitted
value for a target. A later fit's residual in those is how far the row's own has moved, and the
mean and variance of the moves give the mean of their exponentials.
"""

import math
from dataclasses import replace

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.moments.moments import Array, Moments, Shift
from leastwrong.moments.rows import Rows
from leastwrong.prediction.line import LinePredictor
from leastwrong.problems.grams import cross_times, sums_times
from leastwrong.problems.passes import Passes
from leastwrong.problems.problem import Estimate, Problem
from leastwrong.splits.split import WHOLE

_MOST_ERROR = 5e-3  # a bound, which is seldom within a hundred times of the true error


def tilted_moments(passes: Passes, to_residuals: Array, shift: Shift) -> Moments:
    def tilt(rows: Rows) -> Rows:
        residuals, dense = rows.times(to_residuals), rows.dense.copy()
        dense[:, -1] -= residuals
        with np.errstate(over="ignore"):
            return replace(rows, dense=dense, weights=rows.weighted(np.exp(residuals)))

    return passes.moments(tilt, shift, WHOLE)


def evenly_tilted(predictor: LinePredictor, moments: Moments) -> Moments:
    """For a model saved without them: as if the size of a residual owed nothing to its row."""
    design, smear, moments = predictor.design, predictor.smear, moments.shifted(predictor.shift)
    to_fitted = np.append(predictor.coefficients, 0)
    with_dense, with_labels = sums_times(design, moments, to_fitted)
    with_dense[-1] = to_fitted @ cross_times(design, moments, to_fitted)
    cross, levels = moments.cross.copy(), moments.levels
    cross[0, -1] = cross[0, :, -1] = with_dense
    if levels:
        mixed = levels.mixed.copy()
        mixed[0, :, -1] = with_labels
        levels = replace(levels, mixed=mixed * smear, own=levels.own * smear)
    return replace(moments, cross=cross * smear, levels=levels)


def smear_of(problem: Problem, estimate: Estimate, tilted: Moments) -> float:
    """From the tilted moments of all the problem's rows."""
    to_residuals, weight = estimate.to_residuals, problem.totals.weight
    products = cross_times(problem.design, tilted.shifted(problem.shift), to_residuals)
    mean = float(products[0] / tilted.weight)
    variance = max(0.0, float(products @ to_residuals / tilted.weight) - mean**2)
    # What is left out is largest if one row made the whole move.
    furthest = min(math.sqrt(variance * tilted.count), 100)
    if not variance * furthest * math.exp(furthest) / 6 < _MOST_ERROR:
        raise LeastwrongError(
            "These rows move the fit so far that a log target's predictions cannot be corrected "
            "without the old rows. Fit all the rows at once."
        )
    return tilted.weight / weight * math.exp(mean + variance / 2)
