"""A target that is fitted as its log, and predicted as its mean."""

import math
from dataclasses import dataclass

import numpy as np

from leastwrong.moments.moments import Array, Shift, finite
from leastwrong.moments.rows import Reread, Rows
from leastwrong.terms.kinds.arithmetic import Function
from leastwrong.terms.language import Language
from leastwrong.terms.measure import Measure, figure
from leastwrong.terms.target import Correction, Target
from leastwrong.terms.term import Term
from leastwrong.wording import rounded


@dataclass(frozen=True)
class LogTarget(Target):
    """Own values are over e to the origin."""

    tag = "log"
    transformed = True

    @property
    def fitted(self) -> Term:
        return Function("log", self.predicted)

    def inverse(self, fitted: Array, smear: float) -> Array:
        return np.exp(fitted) * smear

    def correction(
        self, reread: Reread, to_residuals: Array, weight: float, rss: float
    ) -> Correction:
        """Duan's smearing factor, which turns a median into a mean, and the RSS that it leaves."""

        def sums(rows: Rows) -> tuple[Array, float]:
            residuals = rows.times(to_residuals)
            with np.errstate(over="ignore", invalid="ignore"):
                median, excess = np.exp(rows.target - residuals), np.expm1(residuals)
                columns = np.array([median * excess, median])
                return columns @ rows.weighted(columns.T), rows.weighted(excess).sum()

        cross, excess = reread(sums)
        lift = float(excess / weight)
        rss = float(cross[0, 0] - 2 * lift * cross[0, 1] + lift**2 * cross[1, 1])
        return Correction(1 + lift, max(rss, 0) if math.isfinite(rss) else math.inf)

    def own_values(self, rows: Rows) -> Array:
        return np.exp(rows.target)

    def own_residuals(self, rows: Rows, residuals: Array, smear: float) -> Array:
        with np.errstate(over="ignore"):
            return self.own_values(rows) * (1 - smear * np.exp(-residuals))

    def own_value(self, origin: float, excess: float, shift: Shift) -> float:
        return (origin + excess) / math.exp(shift.origin[-1])

    def own_scale(self, shift: Shift) -> float:
        return math.exp(-shift.origin[-1])

    def rmse(self, mse: float, shift: Shift) -> float | None:
        return finite(math.sqrt(mse) * math.exp(shift.origin[-1]))

    def change(self, amount: float, measure: Measure) -> str:
        return f"{'+' * (amount >= 0)}{figure(100 * float(np.expm1(amount)))}%"

    def written(self, language: Language, fitted: str, smear: float) -> str:
        return f"{language.call('exp', fitted)} * {language.constant(smear)}"

    def legend(self, smear: float) -> list[str]:
        return [f"The prediction is exp of this, times a smearing factor of {rounded(smear, 4)}."]

    def remarks(self) -> list[str]:
        return [
            "RSS, MSE and the typical miss are in the target's units. The rest is on the log scale."
        ]
