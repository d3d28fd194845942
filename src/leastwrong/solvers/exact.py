"""The exact least-squares fit: one factorisation, and more passes only where digits were lost."""

from dataclasses import replace

import numpy as np

from leastwrong.moments.moments import Array, Indices
from leastwrong.moments.rows import Reread, Rows
from leastwrong.solvers.factor import Factor, adds_up_exactly, factorise
from leastwrong.solvers.refine import refine
from leastwrong.solvers.system import InverseGram, Solution, System, residual_combinations

_GROWTH = 1e5  # leaves ten of the cross-products' fifteen digits
_SMALL_GROWTH = 1e3  # small tables can afford to keep twelve in their standard errors too
_SMALL_CELLS = 4_000
_MOST_PASSES = 4  # each pass resolves five more orders of magnitude, of the sixteen there are


def solve_exactly(
    system: System, reread: Reread | None, shortest: bool = False
) -> tuple[Solution, System]:
    """The solution, and the system in a basis where its folds can be solved accurately too.

    Redundant columns are left out, unless `shortest` asks for the minimum-norm solution or there
    are more terms than rows. Without `reread` the cross-products have the last word.
    """
    small = system.rows.sum() * len(system.gram) <= _SMALL_CELLS
    limit, size = _SMALL_GROWTH if small else _GROWTH, system.size
    squares, remeasured = system.squares, np.zeros(len(system.gram), bool)
    for passes in range(_MOST_PASSES + 1):
        factor = factorise(system)
        to_residuals, rss = fit_targets(system, factor)
        unsure = np.concatenate([factor.doubtful, system.squares @ to_residuals**2 > _GROWTH * rss])
        unsure[:size][factor.kept] = factor.growth > limit
        if unsure[:size].any():
            unsure[:size] &= ~adds_up_exactly(system, factor)
        unsure[size:] &= ~remeasured[size:]  # what still cancels is an exact fit
        if reread is None or passes == _MOST_PASSES or not unsure.any():
            break
        remeasured |= unsure
        remeasured[size:] = True
        system = _remeasure(
            system, _own_parts(factor, to_residuals), np.flatnonzero(remeasured), reread
        )

    solution = assemble(system, factor, to_residuals, rss)
    if shortest or is_underdetermined(system):
        solution = shortened(solution, system)
    if reread is not None and solution.inverse_gram is not None:
        # Working precision loses the root of the growth, in coefficients and in the residuals.
        growth = 0.0
        if system.basis is not None:
            whitening = system.basis[:size, :size] @ factor.whitening
            growth = (squares[:size] @ whitening**2).max(initial=0)
        faint = (rss < 1e-14 * squares[size:]) & (rss > 1e-28 * squares[size:])
        if small or growth > _GROWTH**2 or faint.any():
            once = system.basis is None and not solution.shortest
            solution = refine(solution, solution.inverse_gram, reread, once)
    return solution, system


def is_underdetermined(system: System) -> bool:
    return bool(system.unknowns > system.rows.sum())


def fit_targets(system: System, factor: Factor) -> tuple[Array, Array]:
    """Each target's residuals as a combination of the system's columns, and their RSS."""
    size, gram = system.size, system.gram
    explained = factor.whitening.T @ gram[:size, size:]
    rss = gram.diagonal()[size:] - np.einsum("ij,ij->j", explained, explained)
    return residual_combinations(factor.whitening @ explained), np.maximum(rss, 0)


def assemble(system: System, factor: Factor, to_residuals: Array, rss: Array) -> Solution:
    """A solution in the design's own columns."""
    coefficients = -system.original(to_residuals)[: -system.targets]
    left_out, rank, diagonal = np.flatnonzero(~factor.kept), factor.rank, None
    if (absorbed := system.absorbed) is not None:
        left_out = absorbed.rest[left_out]
        rank += int(np.count_nonzero(absorbed.inverse_weights))
        diagonal = np.zeros(len(coefficients))
        diagonal[absorbed.levels] = absorbed.inverse_weights
    reported = np.ones(system.size, bool)
    reported[[*system.offsets, *[0] * (not system.intercept)]] = False
    reported = reported[~factor.kept]
    return Solution(
        coefficients,
        rss,
        rank,
        inverse_gram=InverseGram(system.original(factor.whitening), diagonal),
        left_out=tuple(left_out[reported].tolist()),
        relations=system.original(factor.relations[:, reported]),
    )


def shortened(solution: Solution, system: System) -> Solution:
    """Of all the fits with the same predictions, the one with the shortest slopes."""
    relations = solution.relations
    if relations is None or not relations.size:
        return solution
    exponents = system.exponents[1 : len(relations)]
    units = np.ldexp(1.0, exponents.min() - exponents)[:, None]
    move = np.linalg.lstsq(relations[1:] * units, solution.coefficients[1:] * units, rcond=0)[0]
    coefficients = solution.coefficients - relations @ move
    return replace(solution, coefficients=coefficients, shortest=True)


def _own_parts(factor: Factor, to_residuals: Array) -> Array:
    """For every column, the combination that gives what the earlier ones leave of it."""
    size = len(factor.kept)
    parts = np.zeros((len(to_residuals), len(to_residuals)))
    whitening = factor.whitening
    parts[:size, :size][:, factor.kept] = whitening / whitening[factor.kept].diagonal()
    parts[:size, :size][:, ~factor.kept] = factor.relations
    parts[:, size:] = to_residuals
    return parts


def _remeasure(system: System, parts: Array, columns: Indices, reread: Reread) -> System:
    """Replace `columns` by their own parts, and measure those on the rows.

    The parts are nearly orthogonal, so their cross-products lose nothing to cancellation.
    """
    vectors, folds = system.original(parts[:, columns]), len(system.grams)

    def measure(rows: Rows) -> tuple[Array, Array]:
        mixed = np.empty((folds, *vectors.shape))
        own = np.empty((folds, len(columns), len(columns)))
        for fold in range(folds):
            some = rows if folds == 1 else rows.in_folds([fold])
            values = some.times(vectors)
            weighted = some.weighted(values)
            mixed[fold], own[fold] = some.transposed_times(weighted), values.T @ weighted
        return mixed, own

    mixed, own = reread(measure)
    if (absorbed := system.absorbed) is not None:
        mixed = mixed[:, absorbed.rest] - absorbed.means.T @ mixed[:, absorbed.levels]
    mixed[:, columns] = own
    grams, squares = system.grams.copy(), system.squares.copy()
    grams[:, :, columns], grams[:, columns] = mixed, mixed.transpose(0, 2, 1)
    squares[columns] = own.sum(axis=0).diagonal()
    basis = np.eye(len(parts)) if system.basis is None else system.basis.copy()
    basis[:, columns] = basis @ parts[:, columns]
    return replace(system, grams=grams, squares=squares, basis=basis)
