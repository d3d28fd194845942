"""Ridge, lasso and the elastic net on the moments.

They minimise MSE + ridge·Σb² + lasso·Σ|b|, where b are the coefficients of the features scaled to
unit variance. The intercept is free.
"""

from dataclasses import replace

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.solvers.exact import solve_exactly
from leastwrong.solvers.standardised import Penalty, Standardised, variances
from leastwrong.solvers.system import Solution, System, residual_combinations

_FAINT = 1e-8


def with_ridge(system: System, ridge: float) -> tuple[System, Array]:
    """The system whose least-squares fit is the ridge fit, and what was added to its diagonal."""
    added = ridge * system.gram[0, 0] * variances(system.gram, system.skipped)
    return with_added(system, added), added


def with_added(system: System, added: Array) -> System:
    diagonal = np.append(added, np.zeros(system.targets))
    grams = (system.gram + np.diag(diagonal))[None]
    rows = np.array([system.rows.sum() + system.size])  # the penalty acts as a row for each term
    return replace(system, grams=grams, rows=rows, squares=system.squares + diagonal)


def solve_ridged(ridged: System, added: Array) -> Solution:
    """`added` is what the penalty put on the diagonal, for each coefficient."""
    solution, _ = solve_exactly(ridged, None)
    assert solution.inverse_gram is not None
    rank = solution.rank - float(added @ solution.inverse_gram.variances())
    rss = np.maximum(solution.rss - added @ solution.coefficients**2, 0)
    return replace(solution, rss=rss, rank=rank)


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
    to_residuals = system.about_origins(residual_combinations(coefficients))
    return np.asarray(
        np.maximum(np.einsum("ij,ij->j", to_residuals, system.gram @ to_residuals), 0)
    )


def leading_to(penalty: Penalty, pulls: Array) -> list[Penalty]:
    """A lasso is found soonest from those of stronger penalties, which keep fewer slopes."""
    stronger = 2 * np.abs(pulls).max(initial=0) * 0.3 ** np.arange(1, 8)
    return [Penalty(penalty.ridge, lasso) for lasso in stronger if lasso > penalty.lasso] + [
        penalty
    ]


def solve_lasso(system: System, penalty: Penalty, positive: bool = False) -> Solution:
    """With `positive`, no slope is below zero."""
    problem = Standardised(system.gram[None], system.skipped, system.origins)
    rough = problem.paths(leading_to(penalty, problem.whole_pull), positive)
    slopes = problem.finished(0, penalty, rough[0, :, -1], positive)
    coefficients = -problem.to_residuals(slopes[None, :, None])[0, :-1]
    rank = np.count_nonzero(slopes) + system.intercept
    return Solution(coefficients, sums_of_squares(system, coefficients), int(rank))


def shortest_positive(system: System) -> Solution:
    """Where many fits with no slope below zero are as good, the shortest once standardised.

    A faint ridge tells which slopes that one has. They are then solved for without it.
    """
    problem = Standardised(system.gram[None], system.skipped, system.origins)
    faint, slopes = Penalty(ridge=_FAINT), np.zeros(problem.pull.shape[1])
    active = np.flatnonzero(problem.finished(0, faint, slopes, positive=True))
    matrix = problem.matrix[0] + np.outer(problem.offsets[0], problem.offsets[0])
    among, pull = matrix[np.ix_(active, active)], problem.whole_pull[0, active]
    slopes[active] = np.linalg.lstsq(among, pull, rcond=1e-12)[0].clip(0)
    coefficients = -problem.to_residuals(slopes[None, :, None])[0, :-1]
    return Solution(
        coefficients, sums_of_squares(system, coefficients), len(active) + system.intercept
    )


def at_least_zero(exact: Solution) -> Solution:
    """No slope below zero, from the factor of a full-rank fit that needed a second pass."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    assert exact.inverse_gram is not None
    factor, best = exact.inverse_gram.factor, exact.coefficients[:, 0]
    free = len(factor) - factor.shape[1]  # 1 if there is no intercept to fit
    upper = solve_triangular(factor[free:], np.eye(factor.shape[1]))
    slopes = upper[1 - free :, 1 - free :]
    lengths = np.linalg.norm(slopes, axis=0)
    found, off = nnls(slopes / lengths, slopes @ best[1:])
    coefficients = np.append(0, found / lengths)
    if not free:
        coefficients[0] = best[0] + upper[0, 1:] @ (best - coefficients)[1:] / upper[0, 0]
    return Solution(coefficients[:, None], exact.rss + off**2, exact.rank)
