"""Four ways to step downhill. Each yields the settings and their gradient, for ever."""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from leastwrong.moments.moments import Array

type Steps = Iterator[tuple[Array, Array]]

_REMEMBERED = 3_000  # settings; their past directions fit a square matrix of this side


class Loss(Protocol):
    """Mean squared error as a function of the settings, theta."""

    def gradient(self, theta: Array) -> Array:
        """(2/n) Xᵀ(Xθ - y), which the moments give without a loop over the rows."""

    def curvature(self, direction: Array) -> Array:
        """How the gradient changes for a step in this direction."""


def plain(loss: Loss, theta: Array, rate: float) -> Steps:
    """Nudge every setting against its slope."""
    while True:
        gradient = loss.gradient(theta)
        yield theta, gradient
        theta = theta - rate * gradient


def momentum(loss: Loss, theta: Array, rate: float, carry: float) -> Steps:
    """Keep a share of the last step, to gather speed along a valley (Polyak's heavy ball)."""
    velocity = np.zeros_like(theta)
    while True:
        gradient = loss.gradient(theta)
        yield theta, gradient
        velocity = carry * velocity - rate * gradient
        theta = theta + velocity


def conjugate(loss: Loss, theta: Array) -> Steps:
    """Go to the lowest point along each direction, and never undo an earlier one.

    In exact arithmetic only the last direction matters. Rounding spoils that, so all of them are
    kept where they fit, and then a round of as many steps as settings ends at the minimum.
    """
    size = len(theta)
    kept = size if size <= _REMEMBERED else 1
    while True:
        gradient = loss.gradient(theta)
        directions, bends = np.zeros((kept, size)), np.zeros((kept, size))
        for step in range(max(1, size)):
            yield theta, gradient
            direction = directions[: step + 1].T @ (bends[: step + 1] @ gradient) - gradient
            bend = loss.curvature(direction)
            if not (steepness := direction @ bend) > 0:
                break
            length = -(direction @ gradient) / steepness
            theta, gradient = theta + length * direction, gradient + length * bend
            directions[step % kept], bends[step % kept] = direction, bend / steepness


def minibatch(loss: Loss, theta: Array, sweep: Callable[[Array], Array]) -> Steps:
    """Take many small steps on a few shuffled rows each, anchored to the full gradient.

    A batch estimates only how the gradient has changed since the anchor, so its noise dies away
    at the minimum (Johnson and Zhang's variance reduction). One step here is one `sweep`.
    """
    while True:
        gradient = loss.gradient(theta)
        yield theta, gradient
        theta = theta + sweep(gradient)
