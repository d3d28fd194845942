"""Everything that a fit found, as plain values. It holds no rows once it is saved."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from leastwrong.assess.inference import Statistics, finite
from leastwrong.caching import Deferring, cached
from leastwrong.errors import LeastwrongError
from leastwrong.model.predictor import Predictor
from leastwrong.model.trace import Trace
from leastwrong.moments.moments import Moments
from leastwrong.tables.batch import Batch

Method: TypeAlias = Literal["loo", "kfold", "forward", "split"]


class Record(dict[str, Any]):
    """A dict whose keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


@dataclass(frozen=True)
class DegreeTried:
    degree: int
    rmse: float | None
    holdout_rmse: float | None


@dataclass(frozen=True)
class Addition:
    """A table that went into a model, known by a hash so that it can be recognised again."""

    rows: int  # with those left out
    fingerprint: str


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Deferring):
    """A figure that does not exist, or overflows, is None.

    On a small table the notes and the ranges cost as much as the fit, so they wait to be read.
    """

    target: str
    rows: int
    rows_dropped: int
    intercept: float | None
    coefficients: dict[str, float | None]
    std_errors: dict[str, float | None]
    rss: float | None
    mse: float | None
    rmse: float | None
    r2: float | None
    flat_rmse: float | None  # of guessing the average, on the rows used
    holdout_rmse: float | None
    holdout_method: Method | None
    holdout_refused: int | None  # rows that the test left unscored, as `predict` would refuse them
    baseline_rmse: float | None  # of guessing the average, on unseen rows
    degree: int
    degrees: tuple[DegreeTried, ...]
    ridge: float
    lasso: float
    errors: Literal["classical", "hc1", "hc3"]
    statistics: Statistics | None
    descent: Record | None
    notes: list[str]
    findings: list[str]  # those of the notes that question the fit
    identity: str | None  # the finding that the target is a sum of its features
    predictor: Predictor
    moments: Moments | None  # for updates
    tilted: Moments | None  # for updates of a log target's smearing factor
    additions: tuple[Addition, ...]  # of an updated model: the first table, and each one since
    files: tuple[str, ...]  # the digest of each file that went in
    sample: Batch | None = field(default=None, metadata={"saved": False})
    trace: Trace | None = field(default=None, metadata={"saved": False})

    @property
    def features(self) -> list[str]:
        """The columns that the terms are made from, in the order that an array must have them."""
        return list(self.predictor.plan.inputs)

    @property
    def interval(self) -> str | None:
        """How the ranges are made: "classical", "scaled" or "by_size"."""
        return self.predictor.ranges.kind if self.predictor.ranges else None

    @cached
    def _estimates(self) -> tuple[Any, Any, float]:
        values = {"intercept": self.intercept} | self.coefficients
        dof = self.statistics.dof if self.statistics else np.nan
        return (
            np.array(list(values.values()), float),
            np.array(list(self.std_errors.values()), float),
            dof,
        )

    def _by_term(self, values: Any) -> dict[str, float | None]:
        return dict(zip(self.std_errors, map(finite, values.tolist()), strict=True))

    @cached
    def _t(self) -> Any:
        values, errors, _ = self._estimates
        with np.errstate(all="ignore"):
            return values / errors

    @cached
    def t_values(self) -> dict[str, float | None]:
        return self._by_term(self._t)

    @cached
    def p_values(self) -> dict[str, float | None]:
        from scipy.special import stdtr

        return self._by_term(2 * stdtr(self._estimates[2], -np.abs(self._t)))

    def confidence_intervals(self, level: float = 0.95) -> dict[str, tuple[float, float] | None]:
        """The range of each coefficient that the rows support."""
        from scipy.special import stdtrit

        check_share("level", level)
        values, errors, dof = self._estimates
        reach = errors * stdtrit(dof, (1 + level) / 2)
        ends = zip(
            self.std_errors, (values - reach).tolist(), (values + reach).tolist(), strict=True
        )
        return {
            name: (low, high) if finite(high - low) is not None else None
            for name, low, high in ends
        }

    @property
    def dof(self) -> int | None:
        return self.statistics.dof if self.statistics else None

    @property
    def sigma(self) -> float | None:
        return self.statistics.sigma if self.statistics else None

    @property
    def adjusted_r2(self) -> float | None:
        return self.statistics.adjusted_r2 if self.statistics else None

    @property
    def f_statistic(self) -> float | None:
        return self.statistics.f if self.statistics else None

    @property
    def f_p_value(self) -> float | None:
        from scipy.special import fdtrc

        stats = self.statistics
        return (
            float(fdtrc(stats.f_dof, stats.dof, stats.f)) if stats and stats.f is not None else None
        )

    @property
    def aic(self) -> float | None:
        return self.statistics.aic if self.statistics else None

    @property
    def bic(self) -> float | None:
        return self.statistics.bic if self.statistics else None

    def to_dict(self) -> dict[str, Any]:
        """What `leastwrong fit --json` prints."""
        found = {key: getattr(self, key) for key in _REPORTED}
        return found | {
            "confidence_intervals": self.confidence_intervals(),
            "degrees": list(map(asdict, self.degrees)),
        }


_REPORTED = (
    *("target", "features", "rows", "rows_dropped", "intercept", "coefficients"),
    *("std_errors", "t_values", "p_values", "errors", "rss", "mse", "rmse", "r2", "flat_rmse"),
    *("holdout_rmse", "holdout_method", "holdout_refused", "baseline_rmse"),
    *("interval", "degree", "ridge", "lasso"),
    *("dof", "sigma", "adjusted_r2", "f_statistic", "f_p_value", "aic", "bic"),
    *("descent", "notes", "findings"),
)


def check_share(name: str, value: float) -> None:
    if not (isinstance(value, float | np.floating) and 0 < value < 1):
        raise LeastwrongError(
            f"{name} cannot be {value!r}. Give a share between 0 and 1, such as 0.9."
        )
