"""The scale on which a target is fitted, and the way back to its own units.

A fit works on the fitted column less its origin, over a power of two: the last of its `Shift`.
"Own" values are on the target's own scale, over a unit that keeps them far from overflow.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from leastwrong.moments.moments import Array, Shift, unscaled
from leastwrong.moments.rows import Reread, Rows
from leastwrong.terms.language import Language
from leastwrong.terms.measure import Measure
from leastwrong.terms.term import Term


class TargetExtent(NamedTuple):
    low: float
    high: float
    mean: float
    deviation: float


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
        return rows.target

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
