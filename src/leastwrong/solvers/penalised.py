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


def sums_of_squares(system: System, coefficients: Array) -> Array:
    misses = as_misses(coefficients)
    return np.asarray(np.maximum(np.einsum("ij,ij->j", misses, system.gram @ misses), 0))


class Standardised:
    """A stack of problems for the first target, with each feature scaled to unit variance.

    A feature that does not move keeps its place, with nothing pulling on it.
    """

    def __init__(self, grams: Array, skipped: NDArray[np.bool_]) -> None:
        size, spread, grams = len(skipped), variances(grams, skipped), grams / grams[:, :1, :1]
        if skipped[0]:  # with no intercept, a column of constants may be doing its work
            spread = np.where((spread > 0) | skipped, spread, grams.diagonal(0, 1, 2)[:, :size])
        self.stretch = ((spread > 0) / np.sqrt(spread + (spread == 0)))[:, 1:, None]
        self.means = grams[:, :1] * (not skipped[0])
        centred = (grams - self.means * self.means.mT)[:, 1:size] * self.stretch
        self.matrix, self.pull = centred[:, :, 1:size] * self.stretch.mT, centred[:, :, size]
        np.einsum("sii->si", self.matrix)[spread[:, 1:] == 0] = 1

    def misses(self, slopes: Array) -> Array:
        """From standardised slopes, by problem, feature and penalty."""
        count, size, penalties = slopes.shape
        found = np.ones((count, size + 2, penalties))
        found[:, 1:-1] = slopes * -self.stretch
        found[:, :1] = -self.means[:, :, 1 : size + 2] @ found[:, 1:]
        return found

    def paths(self, penalties: list[Penalty], positive: bool = False) -> Array:
        """The slopes for each penalty, close enough to compare them. Give the strongest first."""
        ridges, lassos = np.array(penalties, float).T.copy()
        if self.pull.size and (lassos.any() or positive):
            from leastwrong.solvers.coordinate import coordinate_descent

            return coordinate_descent(self.matrix, self.pull, ridges, lassos, positive)
        values, axes = np.linalg.eigh(self.matrix)
        shrunk = axes.mT @ self.pull[:, :, None] / (np.maximum(values, 1e-14)[:, :, None] + ridges)
        return np.asarray(axes @ shrunk)


def solve_lasso(system: System, penalty: Penalty, positive: bool = False) -> Solution:
    """With `positive`, no slope is below zero."""
    problem = Standardised(system.gram[None], system.skipped)
    strongest = 2 * np.abs(problem.pull).max(initial=0)
    easier = [Penalty(penalty.ridge, value) for value in strongest * 0.3 ** np.arange(1, 8)]
    rough = problem.paths([p for p in easier if p.lasso > penalty.lasso] + [penalty], positive)
    matrix = problem.matrix[0] + penalty.ridge * np.eye(system.size - 1)
    slopes = _finished(matrix, problem.pull[0], penalty.lasso / 2, rough[0, :, -1].copy(), positive)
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


def _finished(matrix: Array, pull: Array, threshold: float, slopes: Array, positive: bool) -> Array:
    """From near the minimum to the minimum itself, by solving for the slopes that are not zero."""
    signs, slack = np.sign(slopes), 1e-12 * np.abs(pull).max(initial=0)
    for _ in range(20 + 10 * len(slopes)):
        active = np.flatnonzero(signs)
        # The nudge makes repeated columns solvable. It only damps the step, so it biases nothing.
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
        tug = pull - matrix @ slopes
        wanting = np.where(signs == 0, (tug if positive else np.abs(tug)) - threshold, 0)
        if wanting.max(initial=0) > slack:
            signs[wanting.argmax()] = np.sign(tug[wanting.argmax()])
        elif step @ damped @ step <= slack**2 * 1e6:
            break
    return slopes
