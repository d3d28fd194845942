"""Each row's residual, its leverage, and the residual that it would have had if left out."""

from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, Mask
from leastwrong.moments.rows import Rows
from leastwrong.solvers.system import InverseGram

_LONE = 1e-9  # a row with a leverage this near 1 determines a term alone


class Residuals(NamedTuple):
    """For the rescaled target, under a least-squares or ridge fit."""

    rows: Rows
    values: Array
    unit_leverage: Array  # as if the row had a weight of one
    leverage: Array  # of the row itself, or of one of its repeats
    left_out: Array  # NaN for a lone row
    leaving: Array | float  # the weight that goes when a row, or one repeat of it, is left out

    @property
    def lone(self) -> Mask:
        return np.isnan(self.left_out)


def share_left(leverage: Array) -> Array:
    """Of a row's miss, once the fit has seen the row. NaN for a lone one."""
    return np.where(leverage < 1 - _LONE, 1 - leverage, np.nan)


def residuals_of(
    to_residuals: Array, inverse_gram: InverseGram, counts: bool, rows: Rows
) -> Residuals:
    values, unit_leverage = rows.times(to_residuals), inverse_gram.leverage(rows)
    leaving = 1.0 if counts or rows.weights is None else rows.weights
    leverage = unit_leverage if counts else rows.weighted(unit_leverage)
    left_out = values / share_left(leverage)
    return Residuals(rows, values, unit_leverage, leverage, left_out, leaving)
