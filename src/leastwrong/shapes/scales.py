"""The scale on which a shape's pieces add up, and the way from their sum to the target.

The target itself is never transformed: least squares is repeated on its residuals, each divided
by the slope of the way back. So the result is a mean, with nothing to correct, and a zero has a
log scale as much as any other value. On each scale such residuals are taken to be of one size,
which lets all three share their cross-products.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.terms.language import Language

# Squared misses count most where the target is large. Weighting such rows in full, by the square
# of the slope, would rest the fit on a few of them.
_EMPHASIS = 0.5
_MOST_LOG_STEP = 8.0


@dataclass(frozen=True)
class Scale:
    """Pieces add."""

    tag: ClassVar[str] = "plain"  # stands for the scale in a saved model
    function: ClassVar[str] = ""  # of the target, which is what the pieces add up to

    origin: float
    unit: float

    @classmethod
    def of(cls, mean: float, deviation: float, low: float) -> Scale:
        """For a target with these figures."""
        return cls(mean, deviation)

    @property
    def is_plain(self) -> bool:
        return not self.function

    def predicted(self, fitted: Array) -> Array:
        with np.errstate(over="ignore"):
            return self._forward(fitted) * self.unit + self.origin

    def fitted(self, actual: Array) -> Array:
        """The inverse of `predicted`."""
        return self._back((actual - self.origin) / self.unit)

    def slope(self, fitted: Array) -> Array:
        """Of `predicted`."""
        return self._slope(fitted) * self.unit

    def residuals(self, actual: Array, fitted: Array) -> Array:
        return (actual - self.predicted(fitted)) / self.slope(fitted)

    def emphasis(self, fitted: Array) -> Array:
        """How much each row counts."""
        return np.asarray(np.clip(self._slope(fitted), 0.05, 1e3) ** _EMPHASIS)

    def natural(self, fitted: Array) -> Array:
        """The target, or its root or log, as a reader would take that."""
        return self.predicted(fitted)

    def written(self, language: Language, fitted: str) -> str:
        scaled = language.call("*", self._written(language, fitted), language.constant(self.unit))
        return language.call("+", scaled, language.constant(self.origin)) if self.origin else scaled

    def _forward(self, fitted: Array) -> Array:
        return fitted

    def _back(self, values: Array) -> Array:
        return values

    def _slope(self, fitted: Array) -> Array:
        return np.ones_like(fitted)

    def _written(self, language: Language, fitted: str) -> str:
        return fitted


@dataclass(frozen=True)
class RootScale(Scale):
    """Between adding and multiplying. A sum below zero gives zero."""

    tag = "root"
    function = "sqrt"

    @classmethod
    def of(cls, mean: float, deviation: float, low: float) -> Scale:
        return cls(0.0, mean)

    def natural(self, fitted: Array) -> Array:
        return fitted * math.sqrt(self.unit)

    def _forward(self, fitted: Array) -> Array:
        return np.asarray(fitted * np.abs(fitted))  # the bounds then hold it at zero

    def _back(self, values: Array) -> Array:
        return np.asarray(np.sign(values) * np.sqrt(np.abs(values)))

    def _slope(self, fitted: Array) -> Array:
        return np.asarray(2 * np.maximum(np.abs(fitted), 0.25))

    def _written(self, language: Language, fitted: str) -> str:
        return language.call("^", language.call("max", fitted, "0"), "2")


@dataclass(frozen=True)
class LogScale(Scale):
    """Pieces multiply. A target that has zeros is first raised by a tenth of its mean."""

    tag = "log"
    function = "log"

    @classmethod
    def of(cls, mean: float, deviation: float, low: float) -> Scale:
        return cls(0.0 if low > 1e-3 * mean else -mean / 10, mean)

    def residuals(self, actual: Array, fitted: Array) -> Array:
        return np.clip(super().residuals(actual, fitted), -_MOST_LOG_STEP, _MOST_LOG_STEP)

    def natural(self, fitted: Array) -> Array:
        return fitted + math.log(self.unit)

    def _forward(self, fitted: Array) -> Array:
        return np.exp(fitted)

    def _back(self, values: Array) -> Array:
        return np.log(np.maximum(values, 1e-6))

    def _slope(self, fitted: Array) -> Array:
        return np.exp(np.clip(fitted, -100, 100))

    def _written(self, language: Language, fitted: str) -> str:
        return language.call("exp", fitted)


SCALES = {scale.tag: scale for scale in (Scale, RootScale, LogScale)}
