"""Standard errors and the classical statistics, as R's `lm` and `sandwich` define them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from leastwrong.assess.rowwise import RowSums
from leastwrong.design.units import Units
from leastwrong.moments.moments import Array
from leastwrong.solvers.system import Spread


@dataclass(frozen=True)
class Totals:
    """Sums over the rows used. Squares are for the rescaled target."""

    rows: int
    observations: int  # the rows, or the sum of their counts
    weight: float
    log_weight: float  # zero for counts
    centred: float  # the target's sum of squares about its mean
    total: float  # the same, or about zero if there is no intercept
    exponent: int

    @property
    def mean_weight(self) -> float:
        return self.weight / self.observations


@dataclass(frozen=True)
class Statistics:
    """On the scale that was fitted. None where the figure does not exist."""

    dof: int
    sigma: float | None  # the residual standard error
    adjusted_r2: float | None
    f: float | None
    f_dof: int
    aic: float | None
    bic: float | None


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def unscaled(value: float, exponent: int) -> float | None:
    """value * 2**exponent, or None if that overflows."""
    try:
        return finite(math.ldexp(value, exponent))
    except OverflowError:
        return None


def statistics(totals: Totals, rss: float, rank: int, intercept: bool) -> Statistics:
    n, slopes = totals.observations, rank - intercept
    dof = n - rank
    if dof <= 0:
        return Statistics(0, None, None, None, slopes, None, None)
    adjusted = 1 - rss / dof / (totals.total / (n - intercept)) if totals.total else None
    f = finite(max(0, totals.total - rss) / slopes / (rss / dof)) if rss and slopes else None
    aic = bic = None
    if rss:
        log_mse = math.log(rss) - math.log(n) + 2 * totals.exponent * math.log(2)
        deviance = n * (math.log(2 * math.pi) + 1 + log_mse) - totals.log_weight
        aic, bic = deviance + 2 * (rank + 1), deviance + math.log(n) * (rank + 1)
    return Statistics(
        dof, unscaled(math.sqrt(rss / dof), totals.exponent), adjusted, f, slopes, aic, bic
    )


def standard_errors(
    units: Units,
    spread: Spread,
    rss: float,
    dof: float,
    observations: float,
    kind: str,
    sums: RowSums | None,
) -> Array:
    """For 1 and each term, in the data's units. NaN where there is none."""
    factor = units.unshifted(spread.factor)
    classical = np.einsum("ij,ij->i", factor, factor)
    if sums is None or sums.meat is None:
        variances = (classical if spread.diagonal is None else classical + spread.diagonal) * (
            rss / dof
        )
        return units.rescaled(np.sqrt(variances))
    variances = np.einsum("ij,ij->i", factor @ sums.meat, factor).clip(0)
    if kind == "hc1":
        variances *= observations / dof
    elif sums.lone and sums.lone_pull is not None:  # HC3 divides such a row's miss by zero
        variances[np.einsum("ij,ij->i", factor @ sums.lone_pull, factor) > 1e-9 * classical] = (
            np.nan
        )
    if spread.diagonal is not None:  # the sandwich leaves out absorbed levels
        variances[spread.diagonal > 0] = np.nan
    return units.rescaled(np.sqrt(variances))
