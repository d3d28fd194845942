"""The numbers that a fit reports, in the data's own units."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from leastwrong.errors import check_share
from leastwrong.holdout.held_out import DegreeTried
from leastwrong.inference.statistics import Statistics
from leastwrong.moments.moments import Array, finite
from leastwrong.problems.options import Errors
from leastwrong.splits.split import HoldoutMethod

_HARDER = 1.05


class Record(dict[str, Any]):
    """A dict whose keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class DescentFigures(Record):
    outcome: str
    steps: int
    rate: float | None
    rate_limit: float | None
    start_rmse: float | None
    method: str
    scale: str
    minimum_rmse: float | None
    steps_needed: int | None


class NewGroup(Record):
    """If the held-out miss is for more rows of the known groups."""

    column: str
    rmse: float | None


class RobustFigures(Record):
    scale: float | None  # of an ordinary row's residual, as it was fitted
    downweighted: int
    wild: int  # rows so far out that the misses and ranges are without them


@dataclass(frozen=True, eq=False)
class Figures:
    """A figure that does not exist, or overflows, is None."""

    target: str
    rows: int
    rows_dropped: int
    intercept: float | None
    coefficients: dict[str, float | None]
    std_errors: dict[str, float | None]  # the intercept's first
    rss: float | None
    mse: float | None
    rmse: float | None
    r2: float | None
    flat_rmse: float | None  # of guessing the average, on the rows used
    holdout_rmse: float | None
    holdout_method: HoldoutMethod | None
    holdout_refused: int | None  # rows that the test left unscored, as `predict` would refuse them
    baseline_rmse: float | None  # of guessing the average, on unseen rows
    degree: int
    degrees: tuple[DegreeTried, ...]
    ridge: float
    lasso: float
    errors: Errors
    statistics: Statistics
    descent: DescentFigures | None
    shape: Literal["line", "shaped"]
    line_rmse: float | None  # the held-out miss of the line
    naive_rmse: float | None = None  # and of repeating the last season, for series in time
    horizon: int | None = None  # the steps ahead at which they were tested
    groups: dict[str, int] = field(default_factory=dict)  # how many each column of them has
    group_share: float = 0.0  # of a held-out residual's variance, which its group's rows share
    new_group: NewGroup | None = None
    absorbed: dict[str, int] = field(default_factory=dict)  # the levels of each such category
    robust: RobustFigures | None = None

    @property
    def stopped_short(self) -> bool:
        return self.descent is not None and self.descent.outcome != "converged"

    @cached_property
    def t_values(self) -> dict[str, float | None]:
        return self._by_term(self._t)

    @cached_property
    def p_values(self) -> dict[str, float | None]:
        from scipy.special import stdtr

        return self._by_term(np.asarray(2 * stdtr(self.test_dof, -np.abs(self._t))))

    def confidence_intervals(self, level: float = 0.95) -> dict[str, tuple[float, float] | None]:
        from scipy.special import stdtrit

        check_share("level", level)
        reach = self.standard_errors * stdtrit(self.test_dof, (1 + level) / 2)
        lows, highs = (self.estimates - reach).tolist(), (self.estimates + reach).tolist()
        return {
            name: (low, high) if finite(high - low) is not None else None
            for name, low, high in zip(self.std_errors, lows, highs, strict=True)
        }

    @property
    def estimates(self) -> Array:
        return np.array([self.intercept, *self.coefficients.values()], float)

    @property
    def standard_errors(self) -> Array:
        return np.array(list(self.std_errors.values()), float)

    @property
    def test_dof(self) -> float:
        """Of the t and F tests. NaN if there are none."""
        return self.statistics.test_dof or np.nan

    @cached_property
    def _t(self) -> Array:
        with np.errstate(all="ignore"):
            return self.estimates / self.standard_errors

    def _by_term(self, values: Array) -> dict[str, float | None]:
        return dict(zip(self.std_errors, map(finite, values.tolist()), strict=True))


def with_new_group(figures: Figures, column: str, rmse: float | None) -> Figures:
    """Unless the groups were asked for, only if a new one is clearly harder to predict."""
    is_harder = rmse is not None and rmse > _HARDER * (figures.holdout_rmse or 0)
    if is_harder or column in figures.groups:
        return replace(figures, new_group=NewGroup(column=column, rmse=rmse))
    return figures
