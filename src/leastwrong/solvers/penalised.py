"""Ridge, lasso and the elastic net on the moments.

They minimise MSE + ridge·Σb² + lasso·Σ|b|, where b are the coefficients of the features scaled to
unit variance. The intercept is free.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from leastwrong.moments.moments import Array
from leastwrong.solvers.system import Solution, System, as_misses

Amount: TypeAlias = float | Literal["auto"]  # of a penalty, as the user gives it

_FAR = 30  # deviations from zero: with no intercept, coordinate descent crawls beyond this


class Penalty(NamedTuple):
    ridge: float = 0.0
    lasso: float = 0.0  # for the rescaled target


def variances(grams: Array, skipped: NDArray[np.bool_]) -> Array:
    """Of 1 and each term, in one set of cross-products or a stack; zero where it is constant."""
    size, weight = len(skipped), grams[..., 0, :1]
    squares = grams.diagonal(0, -2, -1)[..., :size] / weight
    spread = squares - (grams[..., 0, :size] / weight) ** 2
    return np.where((spread > 1e-13 * squares) & ~skipped, spread, 0)


def with_ridge(system: System, ridge: float) -> tuple[System, Array]:
    """The system whose least-squares fit is the ridge fit, and what was added to its diagonal."""
    added = np.zeros(len(system.gram))
    added[: system.size] = ridge * system.gram[0, 0] * variances(system.gram, system.skipped)
    grams = (system.gram + np.diag(added))[None]
    rows = np.array([system.rows.sum() + system.size])  # the penalty acts as a row for each term
    return replace(system, grams=grams, rows=rows, squares=system.squares + added), added[
        : system.size
    ]


def through_zero(system: System) -> System:
    """A system with `origins` as a plain one, in a basis that keeps its digits.

    Columns far from zero are all nearly constant, and so nearly alike. One keeps its mean, and
    from each of the others a multiple of that one takes the mean away.
    """
    if (origins := system.origins) is None:
        return system
    deviations = np.sqrt(system.squares / system.gram[0, 0])
    farness = (np.abs(origins) / (deviations + 1e-16 * np.abs(origins) + 1e-300))[: system.size]
    carrier = int(np.where(system.skipped, 0, farness).argmax())
    basis = np.eye(len(origins))
    if farness[carrier] > 1:
        basis[carrier] -= origins / origins[carrier]
        basis[carrier, carrier] = 1
    change = system.about_origins(basis)
    grams = change.T @ system.grams @ change
    return replace(
        system, grams=grams, squares=np.einsum("fii->i", grams), basis=basis, origins=None
    )


def sums_of_squares(system: System, coefficients: Array) -> Array:
    misses = system.about_origins(as_misses(coefficients))
    return np.asarray(np.maximum(np.einsum("ij,ij->j", misses, system.gram @ misses), 0))


class Standardised:
    """A stack of problems for the first target, with each feature scaled to unit variance.

    Each is to minimise b·matrix·b - 2 pull·b and the penalties. With no intercept the fit must
    also reach the target's mean, which adds (goal - offsets·b)². That term is kept apart, since
    it may be so large that the rest would be lost beside it.

    A feature that does not move keeps its place, with nothing pulling on it.
    """

    def __init__(self, grams: Array, skipped: NDArray[np.bool_], origins: Array | None) -> None:
        size, spread, grams = len(skipped), variances(grams, skipped), grams / grams[:, :1, :1]
        self.means, self.intercept = grams[:, :1], not skipped[0]
        raw_means = np.zeros(grams.shape[:2])  # about zero; with an intercept they play no part
        if origins is not None:
            raw_means = grams[:, 0] + origins
            raw_means[np.abs(raw_means) < 1e-12 * np.abs(origins)] = 0  # a column of zeros
        # With no intercept, a column of constants may be doing its work.
        spread = np.where((spread > 0) | skipped, spread, raw_means[:, :size] ** 2)
        self.stretch = ((spread > 0) / np.sqrt(spread + (spread == 0)))[:, 1:, None]
        centred = (grams - self.means * self.means.mT)[:, 1:size] * self.stretch
        self.matrix, self.pull = centred[:, :, 1:size] * self.stretch.mT, centred[:, :, size]
        np.einsum("sii->si", self.matrix)[spread[:, 1:] == 0] = 1
        self.offsets, self.goal = raw_means[:, 1:size] * self.stretch[:, :, 0], raw_means[:, size]
        self.whole_pull = self.pull + self.offsets * self.goal[:, None]

    def misses(self, slopes: Array) -> Array:
        """From standardised slopes, by problem, feature and penalty."""
        count, size, penalties = slopes.shape
        found = np.ones((count, size + 2, penalties))
        found[:, 1:-1] = slopes * -self.stretch
        found[:, :1] = -self.means[:, :, 1 : size + 2] @ found[:, 1:] * self.intercept
        return found

    def paths(self, penalties: list[Penalty], positive: bool = False) -> Array:
        """The slopes for each penalty, close enough to compare them. Give the strongest first."""
        ridges, lassos = np.array(penalties, float).T.copy()
        if not (self.pull.size and (lassos.any() or positive)):
            return self._ridge_paths(ridges)
        from leastwrong.jit.compiler import can_compile

        if can_compile() and np.abs(self.offsets).max() < _FAR:
            from leastwrong.solvers.coordinate import coordinate_descent

            matrix = self.matrix + self.offsets[:, :, None] * self.offsets[:, None]
            return coordinate_descent(matrix, self.whole_pull, ridges, lassos, positive)
        paths = np.zeros((*self.pull.shape, len(penalties)))
        for problem, path in enumerate(paths):
            for k, penalty in enumerate(penalties):
                path[:, k] = self.finished(problem, penalty, path[:, k - 1], positive)
        return paths

    def _ridge_paths(self, ridges: Array) -> Array:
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


def solve_lasso(system: System, penalty: Penalty, positive: bool = False) -> Solution:
    """With `positive`, no slope is below zero."""
    problem = Standardised(system.gram[None], system.skipped, system.origins)
    strongest = 2 * np.abs(problem.whole_pull).max(initial=0)
    easier = [Penalty(penalty.ridge, value) for value in strongest * 0.3 ** np.arange(1, 8)]
    rough = problem.paths([p for p in easier if p.lasso > penalty.lasso] + [penalty], positive)
    slopes = problem.finished(0, penalty, rough[0, :, -1], positive)
    coefficients = -problem.misses(slopes[None, :, None])[0, :-1]
    rank = np.count_nonzero(slopes) + system.intercept
    return Solution(coefficients, sums_of_squares(system, coefficients), int(rank))


def at_least_zero(exact: Solution) -> Solution:
    """No slope below zero, from the factor of a full-rank fit that needed a second pass."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    assert exact.spread is not None
    factor, best = exact.spread.factor, exact.coefficients[:, 0]
    free = len(factor) - factor.shape[1]  # 1 if there is no intercept to fit
    upper = solve_triangular(factor[free:], np.eye(factor.shape[1]))
    slopes = upper[1 - free :, 1 - free :]
    lengths = np.linalg.norm(slopes, axis=0)
    found, off = nnls(slopes / lengths, slopes @ best[1:])
    coefficients = np.append(0, found / lengths)
    if not free:
        coefficients[0] = best[0] + upper[0, 1:] @ (best - coefficients)[1:] / upper[0, 0]
    return Solution(coefficients[:, None], exact.rss + off**2, exact.rank)
