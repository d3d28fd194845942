"""Penalised least squares for each series' level, trend and season, one tick at a time.

This is the Kalman filter. After any tick, its state is the fit to the values so far and to no
later one, so a single run gives every forward test. All the stiffnesses run side by side.
"""

from __future__ import annotations

import numpy as np

from leastwrong.forecasting.stiffness import LEVEL, RECENT, SEASON, Stiffnesses
from leastwrong.moments.moments import Array, Indices, Mask

_UNKNOWN_LEVEL = 1e6
_WILD = 4.0  # deviations: a lone value that is further out counts as if it were this far
_TOO_FEW_TO_JUDGE = 12  # values


class Recursion:
    """States are by part, stiffness and series. Doubts are their covariances, which depend only on
    where a series has values, so series with the same weights are a group that shares them.
    """

    def __init__(
        self, tried: Stiffnesses, slots: int, groups: Indices, firsts: Array, memory: float
    ) -> None:
        """`firsts` are the series' first values. Their noise is measured over `memory` ticks."""
        self.tried, self.memory = tried, memory
        size, count = SEASON + slots, int(groups.max()) + 1
        self.groups: Indices | slice = groups if count > 1 else slice(None)
        self.states = np.zeros((size, tried.count, len(groups)))
        self.states[LEVEL] = firsts
        self.doubts = np.zeros((size, size, tried.count, count))
        self.diagonal = self.doubts.reshape(size * size, tried.count, count)[:: size + 1]
        parts = np.minimum(np.arange(size), SEASON)
        self.diagonal += tried.starts[parts, :, None]
        self.diagonal[LEVEL] = _UNKNOWN_LEVEL
        self.steps = tried.steps[parts, :, None]
        self.steps[SEASON:] /= slots

        self.counts = np.zeros(count)  # of the values seen
        self.log_precisions = np.zeros((tried.count, count))
        # Of the misses one tick ahead, over their doubts: the sum, and the recent mean.
        self.squares, self.noise = np.zeros((2, tried.count, len(groups)))
        self.was_wild = np.zeros(self.squares.shape, bool)

    def see(self, values: Array, weights: Array, slot: int) -> None:
        """One tick, with a value for each series and a weight for each group. Zero is a gap."""
        states, doubts, season = self.states, self.doubts, SEASON + slot
        shared = doubts[LEVEL] + doubts[RECENT] + doubts[season]  # by each part, with the value
        doubt = shared[LEVEL] + shared[RECENT] + shared[season]
        precisions = weights / (weights * doubt + self.tried.noise[:, None])
        misses = values - (states[LEVEL] + states[RECENT] + states[season])
        self._measure(misses, precisions, weights > 0)

        gains = shared * precisions
        states += gains[..., self.groups] * misses
        doubts -= gains[:, None] * shared
        self._move_on()

    def _measure(self, misses: Array, precisions: Array, seen: Mask) -> None:
        """Tames the wild `misses`. The second in a row is no accident, and counts in full."""
        squares = misses * misses * precisions[:, self.groups]
        limits = _WILD**2 * self.noise
        if (wild := squares > limits).any():
            wild &= ~self.was_wild & (self.counts > _TOO_FEW_TO_JUDGE)[self.groups]
            misses[wild] *= np.sqrt(limits[wild] / squares[wild])
            squares[wild] = limits[wild]
        self.was_wild = wild
        self.squares += squares
        self.log_precisions += np.log(precisions + ~seen)
        rates = seen / np.clip(self.counts, 1, self.memory)
        self.noise += (squares - self.noise) * rates[self.groups]
        self.counts += seen

    def _move_on(self) -> None:
        transition, size = self.tried.transition, len(self.states)
        for moving in (
            self.states[:SEASON].reshape(SEASON, -1),
            self.doubts[:SEASON].reshape(SEASON, -1),
            self.doubts.reshape(size, size, -1)[:, :SEASON],
        ):
            moving[:] = transition @ moving
        self.diagonal += self.steps

    def log_likelihoods(self) -> Array:
        """Of the values so far, at the size of noise that suits each stiffness and series."""
        count = np.maximum(self.counts - 1, 1)[self.groups]
        spread = count * np.log(self.squares / count + 1e-20)
        return np.asarray((self.log_precisions[:, self.groups] - spread) / 2)

    def next_doubts(self) -> Array:
        """The variance of the next value, over its noise, in an average part of the season."""
        own = self.doubts[LEVEL] + self.doubts[RECENT]
        seasonal = np.median((self.diagonal + 2 * own)[SEASON:], axis=0)
        return np.asarray(own[LEVEL] + own[RECENT] + seasonal + self.tried.noise[:, None])
