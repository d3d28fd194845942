"""The classical statistics of a least-squares fit, as R's `lm` defines them."""

import math
from dataclasses import dataclass

from leastwrong.moments.moments import finite, unscaled
from leastwrong.problems.totals import Totals

_LARGE = 1e15  # degrees of freedom, at which t is the normal distribution


@dataclass(frozen=True)
class Statistics:
    """On the scale that was fitted. None where the figure does not exist."""

    dof: float | None = None
    sigma: float | None = None  # the residual standard error
    adjusted_r2: float | None = None
    f_statistic: float | None = None
    f_dof: float | None = None
    aic: float | None = None
    bic: float | None = None
    group_dof: int | None = None  # if the errors are clustered: the fewest groups, less one
    is_normal: bool = False  # whether the tests rest on a large sample
    within_r2: float | None = None  # of what the absorbed categories leave
    bend_dofs: tuple[float, ...] = ()  # of each penalised curve, beyond its straight part

    @property
    def test_dof(self) -> float | None:
        return self.group_dof or (_LARGE if self.is_normal else self.dof)

    @property
    def f_p_value(self) -> float | None:
        if self.f_statistic is None or self.f_dof is None or self.test_dof is None:
            return None
        from scipy.special import fdtrc

        return float(fdtrc(self.f_dof, self.test_dof, self.f_statistic))

    @property
    def may_be_chance(self) -> bool:
        """Whether noise alone would fit as well in over one table in a hundred."""
        # So large an F needs no SciPy to tell.
        if (self.f_statistic or 0) > 17 and (self.test_dof or 0) >= 5:
            return False
        return (self.f_p_value or 0) > 0.01


def statistics_of(totals: Totals, rss: float, rank: float, intercept: bool) -> Statistics:
    n, slopes = totals.observations, rank - intercept
    dof = n - rank
    if dof <= 0:
        return Statistics(dof=0, f_dof=slopes)
    variance = rss / dof
    adjusted = 1 - variance / (totals.total / (n - intercept)) if totals.total else None
    f = finite(max(0, totals.total - rss) / slopes / variance) if rss and slopes else None
    aic = bic = None
    if rss:
        log_mse = math.log(rss) - math.log(n) + 2 * totals.exponent * math.log(2)
        deviance = n * (math.log(2 * math.pi) + 1 + log_mse) - totals.log_weight
        aic, bic = deviance + 2 * (rank + 1), deviance + math.log(n) * (rank + 1)
    sigma = unscaled(math.sqrt(variance), totals.exponent)
    return Statistics(dof, sigma, adjusted, f, slopes, aic, bic)
