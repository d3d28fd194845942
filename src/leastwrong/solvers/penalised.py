"""Ridge, lasso and the elastic net on the moments.

They minimise MSE + ridge·Σb² + lasso·Σ|b|, where b are the coefficients of the features scaled to
unit variance. The intercept is free.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.solvers.system import Solution, System, as_misses


class Penalty(NamedTuple):
    ridge: float = 0.0
    lasso: float = 0.0  # for the rescaled target


def variances(system: System) -> Array:
    """Of 1 and each term; zero where it is constant."""
    size, weight = system.size, system.gram[0, 0]
    squares = system.gram.diagonal()[:size] / weight
    spread = squares - (system.gram[0, :size] / weight) ** 2
    return np.where((spread > 1e-13 * squares) & ~system.skipped, spread, 0)


def with_ridge(system: System, ridge: float) -> tuple[System, Array]:
    """The system whose least-squares fit is the ridge fit, and what was added to its diagonal."""
    added = np.zeros(len(system.gram))
    added[: system.size] = ridge * system.gram[0, 0] * variances(system)
    grams = (system.gram + np.diag(added))[None]
    rows = np.array([system.rows.sum() + system.size])  # the penalty acts as a row for each term
    return replace(system, grams=grams, rows=rows, squares=system.squares + added), added[
        : system.size
    ]


def sums_of_squares(system: System, coefficients: Array) -> Array:
    misses = as_misses(coefficients)
    return np.asarray(np.maximum(np.einsum("ij,ij->j", misses, system.gram @ misses), 0))


class Standardised:
    """The problem for the first target, with each feature that moves scaled to unit variance."""

    def __init__(self, system: System) -> None:
        size, gram = system.size, system.gram / system.gram[0, 0]
        spread = variances(system)
        if not system.intercept:  # a column of constants may be doing an intercept's work
            spread = np.where((spread > 0) | system.skipped, spread, gram.diagonal()[:size])
        self.size, self.live = size, np.flatnonzero(spread)
        self.scale = np.sqrt(spread[self.live])
        self.means = gram[0] * system.intercept
        centred = (gram - np.outer(self.means, self.means))[self.live] / self.scale[:, None]
        self.matrix, self.pull = centred[:, self.live] / self.scale, centred[:, size]

    def coefficients(self, slopes: Array) -> Array:
        """From standardised slopes, a column for each fit."""
        found = np.zeros((self.size, slopes.shape[1]))
        found[self.live] = slopes / self.scale[:, None]
        found[0] = self.means[self.size] - self.means[: self.size] @ found
        return found

    def path(self, penalties: list[Penalty], positive: bool = False) -> Array:
        """The slopes for each penalty, close enough to compare them. Give the strongest first."""
        ridges, lassos = np.array(penalties, float).T.copy()
        if not len(self.live):
            return np.zeros((0, len(penalties)))
        if lassos.any() or positive:
            from leastwrong.solvers.coordinate import coordinate_descent

            return coordinate_descent(self.matrix, self.pull, ridges, lassos, positive)
        values, axes = np.linalg.eigh(self.matrix)
        return np.asarray(
            axes @ ((axes.T @ self.pull)[:, None] / (values.clip(1e-14)[:, None] + ridges))
        )


def solve_lasso(system: System, penalty: Penalty, positive: bool = False) -> Solution:
    """With `positive`, no slope is below zero."""
    problem = Standardised(system)
    strongest = 2 * np.abs(problem.pull).max(initial=0)
    easier = [Penalty(penalty.ridge, value) for value in strongest * 0.3 ** np.arange(1, 8)]
    rough = problem.path([p for p in easier if p.lasso > penalty.lasso] + [penalty], positive)
    matrix = problem.matrix + penalty.ridge * np.eye(len(problem.live))
    slopes = _finished(matrix, problem.pull, penalty.lasso / 2, rough[:, -1].copy(), positive)
    coefficients = problem.coefficients(slopes[:, None])
    rank = np.count_nonzero(slopes) + system.intercept
    return Solution(coefficients, sums_of_squares(system, coefficients), int(rank))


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
