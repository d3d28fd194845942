"""The scale on which a target is fitted, and the way back to its own units.

A fit works on the fitted column less its origin, over a power of two: the last of its `Shift`.
"Own" values are on the target's own scale, over a unit that keeps them far from overflow.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, Shift, finite, unscaled
from leastwrong.moments.rows import Reread, Rows
from leastwrong.terms.kinds.arithmetic import Function
from leastwrong.terms.language import Language
from leastwrong.terms.measure import Measure, figure
from leastwrong.terms.term import Term
from leastwrong.wording import rounded


class Correction(NamedTuple):
    smear: float  # turns the inverse of the fit into a mean
    rss: float  # of the own values, after that


@dataclass(frozen=True)
class Target:
    """Fitted as it is predicted."""

    tag: ClassVar[str] = "plain"  # stands for the scale in a saved model
    # If so, the sums of a fit tell nothing of its misses in the target's units: rows do.
    transformed: ClassVar[bool] = False

    predicted: Term

    @property
    def fitted(self) -> Term:
        return self.predicted

    def inverse(self, fitted: Array, smear: float) -> Array:
        return fitted

    def correction(
        self, reread: Reread, to_residuals: Array, weight: float, rss: float
    ) -> Correction:
        return Correction(1.0, rss)

    def own_values(self, rows: Rows) -> Array:
        return rows.dense[:, -1]

    def own_residuals(self, rows: Rows, residuals: Array, smear: float) -> Array:
        return residuals

    def own_value(self, origin: float, excess: float, shift: Shift) -> float:
        """Of a value in the target's units, given as a coarse origin and the rest."""
        return float(((origin - shift.origin[-1]) + excess) * shift.scale[-1])

    def own_scale(self, shift: Shift) -> float:
        """Turns a difference in the target's units into one of own values."""
        return float(shift.scale[-1])

    def rmse(self, mse: float, shift: Shift) -> float | None:
        """From a mean square of own values to the target's units; None if that overflows."""
        return unscaled(math.sqrt(mse), int(shift.exponent[-1]))

    def change(self, amount: float, measure: Measure) -> str:
        """An amount on the fitted scale, as people say it."""
        return measure.change(amount, signed=True)

    def written(self, language: Language, fitted: str, smear: float) -> str:
        """The `inverse`, as an exported formula works it out."""
        return fitted

    def legend(self, smear: float) -> list[str]:
        """What a reader must know to get from the equation to the prediction."""
        return []

    def remarks(self) -> list[str]:
        """And to read the table of statistics."""
        return []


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
                median, excess = np.exp(rows.dense[:, -1] - residuals), np.expm1(residuals)
                columns = np.array([median * excess, median])
                return columns @ rows.weighted(columns.T), rows.weighted(excess).sum()

        cross, excess = reread(sums)
        lift = float(excess / weight)
        rss = float(cross[0, 0] - 2 * lift * cross[0, 1] + lift**2 * cross[1, 1])
        return Correction(1 + lift, max(rss, 0) if math.isfinite(rss) else math.inf)

    def own_values(self, rows: Rows) -> Array:
        return np.exp(rows.dense[:, -1])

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


SCALES = {scale.tag: scale for scale in (Target, LogTarget)}


def target_of(left_side: Term) -> Target:
    """The log of a column predicts that column. Anything else is predicted as it is written."""
    if isinstance(left_side, Function) and left_side.name == "log" and left_side.of.column:
        return LogTarget(left_side.of)
    return Target(left_side)
