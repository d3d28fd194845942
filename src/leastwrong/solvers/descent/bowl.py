"""Mean squared error as a bowl over the settings, built from the moments."""

import math
from functools import cached_property

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.moments.moments import Array
from leastwrong.solvers.descent.driver import Point, tolerance
from leastwrong.solvers.system import Solution, System


class Bowl:
    """The settings are the intercept and the slopes of the scaled features, less the flat line's.

    The `exact` solution only measures how far there is to go. No step is taken from it.
    """

    def __init__(self, system: System, exact: Solution, scale: str, origins: Array) -> None:
        size, gram = system.size, system.gram / system.gram[0, 0]
        self.moments, means = gram[:size, :size], gram[0, :size]
        self.gram, self.rounding = gram, 1e-15 * gram.diagonal()
        self.best, self.least = exact.coefficients[:, 0], float(exact.rss[0] / system.gram[0, 0])
        self.variance = max(0.0, float(gram[size, size] - gram[0, size] ** 2 * system.intercept))
        self.flat = np.zeros(size)
        self.flat[0] = gram[0, size] * system.intercept

        self.free = np.setdiff1d(np.arange(not system.intercept, size), exact.left_out)
        centres = -origins if scale == "none" or not system.intercept else means.copy()
        centres[0] = 0
        with np.errstate(all="ignore"):
            stretch = np.ldexp(1.0, system.exponents[:size])
            if scale == "standard":
                stretch = 1 / np.sqrt(self.moments.diagonal() - centres**2)
            # Column j of `axes` is what a unit of setting j does to the coefficients.
            axes = np.diag(stretch)
            axes[0] -= centres * stretch
            self.axes = axes[:, self.free]
            self.hessian = 2 * self.axes.T @ self.moments @ self.axes
            self.slope = 2 * self.axes.T @ (self.moments @ self.flat - gram[:size, size])
        if not np.isfinite(self.hessian).all() or not self.hessian.diagonal().all():
            raise LeastwrongError(
                "The features are too large, small or alike to descend on as they stand. "
                "Use the standard scale, or the exact solver."
            )

    def gradient(self, theta: Array) -> Array:
        return np.asarray(self.hessian @ theta + self.slope)

    def curvature(self, direction: Array) -> Array:
        return np.asarray(self.hessian @ direction)

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """The curvature along the flattest direction and along the steepest."""
        values = np.linalg.eigvalsh(self.hessian) if len(self.free) else np.ones(1)
        return max(float(values[0]), 1e-17 * float(values[-1])), float(values[-1])

    def coefficients(self, theta: Array) -> Array:
        return np.asarray(self.flat + self.axes @ theta)

    def settings_for(self, coefficients: Array) -> Array:
        return np.linalg.solve(self.axes[self.free], (coefficients - self.flat)[self.free])

    def measure(self, step: int, theta: Array, gradient: Array) -> Point:
        coefficients = self.coefficients(theta)
        off = coefficients - self.best
        excess, rounding = (
            abs(float(off @ self.moments @ off)),
            float(off * off @ self.rounding[:-1]),
        )
        loss = self.least + excess
        if rounding > 1e-12 * loss:  # the minimum lies far along a flat valley
            to_residuals = np.append(-coefficients, 1)
            if (direct := float(to_residuals * to_residuals @ self.rounding)) < rounding:
                loss = max(self.least, float(to_residuals @ self.gram @ to_residuals))
                rounding = direct
                excess = loss - self.least
        length, allowed = math.sqrt(gradient @ gradient), tolerance(self.least, self.variance)
        return Point(step, loss, length, coefficients, excess + rounding, allowed)

    def plain_steps_needed(self, point: Point, rate: float) -> float | None:
        """Each axis of the bowl shrinks by its own factor at every step."""
        values, axes = np.linalg.eigh(self.hessian)
        off = self.settings_for(point.coefficients) - self.settings_for(self.best)
        counts = np.unique(np.geomspace(1, 1e18, 600).round())
        with np.errstate(all="ignore"):
            shares = (np.sqrt(np.abs(values) / 2) * (axes.T @ off)) ** 2
            shrink = np.where(
                rate * values < 1, np.log1p(-rate * values), np.log(rate * values - 1)
            )
            enough = np.exp(2 * counts[:, None] * shrink) @ shares <= point.tolerance
        return float(counts[enough.argmax()]) if enough.any() else None
