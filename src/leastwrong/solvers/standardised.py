"""Penalised least squares on features of unit variance: paths of penalties, and exact minima."""

from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, Mask

_FAR = 30  # deviations from zero: with no intercept, coordinate descent crawls beyond this


class Penalty(NamedTuple):
    ridge: float = 0.0
    lasso: float = 0.0  # for the rescaled target


def variances(grams: Array, skipped: Mask) -> Array:
    """Of 1 and each term, in one set of cross-products or a stack; zero where it is constant."""
    size, weight = len(skipped), grams[..., 0, :1]
    squares = grams.diagonal(0, -2, -1)[..., :size] / weight
    variance = squares - (grams[..., 0, :size] / weight) ** 2
    return np.where((variance > 1e-13 * squares) & ~skipped, variance, 0)


def _stretch(grams: Array, skipped: Mask, raw_means: Array) -> Array:
    """What scales each feature to unit variance; zero for one that does not move."""
    variance = variances(grams, skipped)
    # With no intercept, a column of constants may be doing its work.
    variance = np.where((variance > 0) | skipped, variance, raw_means[:, : len(skipped)] ** 2)
    return np.asarray((variance > 0) / np.sqrt(variance + (variance == 0)))[:, 1:, None]


class Standardised:
    """A stack of problems for the first target, with each feature scaled to unit variance.

    Each is to minimise b·matrix·b - 2 pull·b and the penalties. With no intercept the fit must
    also reach the target's mean, which adds (goal - offsets·b)². That term is kept apart, since
    it may be so large that the rest would be lost beside it.

    A feature that does not move keeps its place, with nothing pulling on it.
    """

    def __init__(
        self,
        grams: Array,
        skipped: Mask,
        origins: Array | None,
        unreduced: Standardised | None = None,
    ) -> None:
        """Where a category's levels were taken out of `grams`, `unreduced` gives the scales."""
        size, self.intercept = len(skipped), not skipped[0]
        self.weight: Array = grams[:, :1, :1] if unreduced is None else unreduced.weight
        self.means = grams[:, :1] / grams[:, :1, :1]
        raw_means = np.zeros(grams.shape[:2])  # about zero; with an intercept they play no part
        if origins is not None:
            raw_means = self.means[:, 0] + origins
            raw_means[np.abs(raw_means) < 1e-12 * np.abs(origins)] = 0  # a column of zeros
        self.stretch: Array = (
            _stretch(grams, skipped, raw_means) if unreduced is None else unreduced.stretch
        )

        share = grams[:, :1, :1] / self.weight
        centred = (grams / self.weight - share * self.means * self.means.mT)[:, 1:size]
        centred *= self.stretch
        self.matrix, self.pull = centred[:, :, 1:size] * self.stretch.mT, centred[:, :, size]
        np.einsum("sii->si", self.matrix)[self.stretch[:, :, 0] == 0] = 1
        raw_means *= np.sqrt(share[:, 0])
        self.offsets, self.goal = raw_means[:, 1:size] * self.stretch[:, :, 0], raw_means[:, size]
        self.whole_pull = self.pull + self.offsets * self.goal[:, None]

    def to_residuals(self, slopes: Array) -> Array:
        """From standardised slopes, by problem, feature and penalty."""
        count, size, penalties = slopes.shape
        found = np.ones((count, size + 2, penalties))
        found[:, 1:-1] = slopes * -self.stretch
        found[:, :1] = -self.means[:, :, 1 : size + 2] @ found[:, 1:] * self.intercept
        return found

    def paths(
        self, penalties: list[Penalty], positive: bool = False, start: Array | None = None
    ) -> Array:
        """The slopes for each penalty, close enough to compare them. Give the strongest first."""
        ridges, lassos = np.array(penalties, float).T.copy()
        if not (self.pull.size and (lassos.any() or positive)):
            return self._ridge_paths(ridges)
        from leastwrong.jit.compiler import can_compile

        start = np.zeros(self.pull.shape) if start is None else start
        if can_compile() and np.abs(self.offsets).max() < _FAR:
            from leastwrong.solvers.coordinate import coordinate_descent

            matrix = self.matrix + self.offsets[:, :, None] * self.offsets[:, None]
            return coordinate_descent(matrix, self.whole_pull, start, ridges, lassos, positive)
        paths = np.zeros((*self.pull.shape, len(penalties)))
        for problem, slopes in enumerate(start):
            for k, penalty in enumerate(penalties):
                slopes = paths[problem, :, k] = self.finished(problem, penalty, slopes, positive)
        return paths

    def _ridge_paths(self, ridges: Array) -> Array:
        if len(ridges) == 1 and ridges[0] and self.intercept:  # several times quicker
            ridged = self.matrix + max(ridges[0], 1e-14) * np.eye(self.pull.shape[1])
            return np.asarray(np.linalg.solve(ridged, self.pull[:, :, None]))
        values, axes = np.linalg.eigh(self.matrix)
        scales = np.maximum(values, 1e-14)[:, :, None] + ridges
        shrunk = axes.mT @ self.pull[:, :, None] / scales
        if not self.intercept:  # Sherman and Morrison's formula adds the last term
            offsets = axes.mT @ self.offsets[:, :, None]
            short = self.goal[:, None, None] - offsets.mT @ shrunk
            shrunk += offsets / scales * short / (1 + offsets.mT @ (offsets / scales))
        return np.asarray(axes @ shrunk)

    def finished(self, problem: int, penalty: Penalty, slopes: Array, positive: bool) -> Array:
        """From near the minimum to the minimum itself, by solving for the slopes that are not zero.

        One more unknown, the last, is how far the fit overshoots the `goal`.
        """
        size, threshold, offsets = len(slopes), penalty.lasso / 2, self.offsets[problem]
        matrix = np.full((size + 1, size + 1), -1.0)
        matrix[:size, :size] = self.matrix[problem] + penalty.ridge * np.eye(size)
        matrix[size, :size] = matrix[:size, size] = offsets
        pull, slopes = np.append(self.pull[problem], self.goal[problem]), np.append(slopes, 0)
        signs = np.sign(slopes)
        slack = 1e-12 * max(np.abs(pull[:size]).max(initial=0), threshold * (not self.intercept))
        for _ in range(20 + 10 * size):
            active = np.append(np.flatnonzero(signs), size)
            # The nudge makes repeated columns solvable. It only damps the step, so biases nothing.
            damped = matrix[np.ix_(active, active)] + 1e-13 * np.eye(len(active))
            step = np.linalg.solve(damped, (pull - matrix @ slopes - threshold * signs)[active])
            crossing = (slopes[active] + step) * signs[active] < 0
            if crossing.any():  # go only as far as the first slope that reaches zero
                shares = -slopes[active][crossing] / step[crossing]
                first = active[crossing][shares.argmin()]
                slopes[active] += shares.min() * step
                slopes[first] = signs[first] = 0
                continue
            slopes[active] += step
            tug = (pull - matrix @ slopes)[:size]
            wanting = np.where(signs[:size] == 0, (tug if positive else np.abs(tug)) - threshold, 0)
            if wanting.max(initial=0) > slack:
                signs[wanting.argmax()] = np.sign(tug[wanting.argmax()])
            elif step[:-1] @ damped[:-1, :-1] @ step[:-1] <= slack**2 * 1e6:
                break
        return slopes[:size]
