"""Designs too wide for a square matrix: conjugate gradients on products with the cross-products."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.moments.rows import Rows
from leastwrong.parallel import in_order
from leastwrong.solvers.descent import rules
from leastwrong.solvers.descent.driver import Point, Run, drive, tolerance

# The minimum is unknown here, so the gradient stands in for the way left to go. That holds
# as long as no direction is flatter than this, beside the features' own curvature.
_FLATTEST = 1e-5


@dataclass(frozen=True)
class Products:
    """The cross-products of 1, the terms and the targets, as an operator."""

    times: Callable[[Array], Array]
    squares: Callable[[], Array]
    rows: int

    @classmethod
    def of_rows(cls, parts: list[Rows], rows: int | None = None) -> Products:
        def total(task: Callable[[Rows], Array]) -> Array:
            return np.asarray(np.sum(list(in_order(task, parts)), axis=0))

        count = sum(map(len, parts)) if rows is None else rows
        return cls(
            lambda vector: total(lambda part: part.cross_times(vector)),
            lambda: total(Rows.squares),
            count,
        )


class WideBowl:
    """The settings are the scaled slopes. Centring is applied to each product, not to the rows."""

    def __init__(
        self, products: Products, size: int, intercept: bool, ridge: float, units: Array
    ) -> None:
        """`units` scale the features if there are too few rows to settle them all."""
        self.products, self.size = products, size
        sums = products.times(np.eye(1, size + 1)[0])
        self.weight, squares = float(sums[0]), products.squares() / sums[0]
        self.means = sums / self.weight * intercept
        variance = squares - self.means**2
        self.variance = float(variance[self.size])
        self.moving = variance[1:size] > 1e-13 * squares[1:size]
        variances = np.where(self.moving, variance[1:size], 1)
        # Unit variance is Jacobi's preconditioner. Without it, descent finds the minimum norm.
        self.shortest = bool(self.moving.sum() >= products.rows and not ridge)
        if self.shortest:
            self.stretch = (
                self.moving * units / math.sqrt((variances * units**2)[self.moving].mean())
            )
        else:
            self.stretch = self.moving / np.sqrt(variances)
        centred = (squares - (sums / self.weight) ** 2)[1:size].clip(0)
        self.penalty = 2 * ridge * centred * self.stretch**2
        self.slope = self._pull(self.to_residuals(np.zeros(size - 1)))

    def _moved(self, theta: Array) -> Array:
        vector = np.zeros(len(self.means))
        vector[1 : self.size] = theta * self.stretch
        vector[0] = -self.means @ vector
        return vector

    def _pull(self, to_residuals: Array) -> Array:
        product = self.products.times(to_residuals) * (-2 / self.weight)
        return np.asarray((product - self.means * product[0])[1 : self.size] * self.stretch)

    def to_residuals(self, theta: Array) -> Array:
        vector = -self._moved(theta)
        vector[[0, self.size]] += -self.means[self.size], 1
        return vector

    def gradient(self, theta: Array) -> Array:
        return (
            self._pull(self.to_residuals(theta)) + self.penalty * theta
            if theta.any()
            else self.slope
        )

    def curvature(self, direction: Array) -> Array:
        return np.asarray(self._pull(-self._moved(direction)) + self.penalty * direction)

    def measure(self, step: int, theta: Array, gradient: Array) -> Point:
        loss = max(0.0, self.variance + float(theta @ (gradient + self.slope)) / 2)
        squared = float(gradient @ gradient)
        allowed = tolerance(loss, 1e4 * self.variance)
        coefficients = -self.to_residuals(theta)[: self.size]
        return Point(step, loss, math.sqrt(squared), coefficients, squared / 4 / _FLATTEST, allowed)


def solve_wide(
    bowl: WideBowl,
    steps: int,
    start: Array | None = None,
    slack: float = 1.0,
    watch: Callable[[Point], object] | None = None,
) -> Run:
    """`slack` loosens the tolerance, for a fit whose only use is to be scored."""
    theta = np.zeros(bowl.size - 1)
    if start is not None:
        np.divide(start[1:], bowl.stretch, out=theta, where=bowl.moving)

    def measure(step: int, theta: Array, gradient: Array) -> Point:
        point = bowl.measure(step, theta, gradient)
        return point._replace(tolerance=point.tolerance * slack)

    return drive(rules.conjugate(bowl, theta), measure, steps, Run(), watch=watch)
