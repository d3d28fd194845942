"""Factorise cross-products column by column, setting aside the columns that add nothing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from leastwrong.moments.moments import Array
from leastwrong.solvers.system import System

# Cross-products carry about 14 digits. Beyond this growth of their errors, they cannot tell an
# ill-conditioned column from a redundant one.
_DOUBT = 1e11
_SHAKY_GROWTH = 1e8  # leaves seven of the fifteen
_REAL_PART = 0.01  # of a column's length
_PANEL = 64


@dataclass(frozen=True)
class Factor:
    """For each of 1 and the terms, the part that the kept columns before it do not explain."""

    whitening: Array  # those parts of the kept columns, as combinations of length one
    kept: NDArray[np.bool_]
    growth: Array  # how many times each kept column magnifies the errors of the cross-products
    relations: Array  # those parts of the other columns
    doubtful: NDArray[np.bool_]  # set aside without proof

    @cached_property
    def rank(self) -> int:
        return int(self.kept.sum())

    @property
    def shaky(self) -> NDArray[np.bool_]:
        """The columns of which the cross-products keep too few digits, or none."""
        shaky = ~self.kept
        shaky[self.kept] = self.growth > _SHAKY_GROWTH
        return shaky


def adds_up_exactly(system: System, factor: Factor) -> NDArray[np.bool_]:
    """The columns whose own part is made of zeros and ones alone, so that the sums know it."""
    exact, lengths = system.indicators.copy(), np.sqrt(system.squares[: system.size])
    if not exact[1:].any():
        return exact
    numbers, kept = ~system.indicators, factor.kept
    parts = np.empty((np.count_nonzero(numbers), system.size))
    parts[:, kept] = factor.whitening[numbers] / factor.whitening[kept].diagonal()
    parts[:, ~kept] = factor.relations[numbers]
    has_numbers = (np.abs(parts) * lengths[numbers, None] > _REAL_PART * lengths).any(axis=0)
    return np.asarray(exact & ~has_numbers)


def factorise(system: System) -> Factor:
    """Of two columns that repeat each other, the later one goes."""
    size = system.size
    lengths = np.sqrt(system.squares[:size])
    lengths[lengths == 0] = 1
    unit = system.gram[:size, :size] / lengths / lengths[:, None]
    return _in_one_call(system, unit, lengths) or _by_panels(system, unit, lengths)


def _inverse_of_upper(upper: Array) -> Array:
    """By halves, at a quarter of the cost of a general inverse and without importing SciPy."""
    if len(upper) <= _PANEL:
        return np.asarray(np.linalg.inv(upper), float)
    half = len(upper) // 2
    inverse = np.zeros(upper.shape)
    first = inverse[:half, :half] = _inverse_of_upper(upper[:half, :half])
    second = inverse[half:, half:] = _inverse_of_upper(upper[half:, half:])
    inverse[:half, half:] = -(first @ upper[:half, half:]) @ second
    return inverse


def _in_one_call(system: System, unit: Array, lengths: Array) -> Factor | None:
    """The usual case, where every column plainly has something of its own."""
    kept, some = ~system.skipped, bool(system.skipped.any())
    try:
        upper = np.asarray(np.linalg.cholesky(unit[kept][:, kept] if some else unit), float).T
    except np.linalg.LinAlgError:
        return None
    inverse = _inverse_of_upper(upper)
    growth = np.einsum("ij,ij->j", inverse, inverse)
    if not growth.max(initial=0) < _DOUBT or len(growth) > system.rows.sum():
        return None
    whitening = np.zeros((len(kept), len(growth))) if some else inverse
    if some:
        whitening[kept] = inverse
    whitening /= lengths[:, None]
    faint = upper.diagonal() * lengths[kept] < system.ceiling[kept]
    if faint.any() and (_rounding(system, whitening[:, faint]) >= 1).any():
        return None
    relations = np.zeros((len(kept), 0))
    if some:
        gram = system.gram[: len(kept), : len(kept)]
        relations = np.eye(len(kept))[:, ~kept] - whitening @ (whitening.T @ gram[:, ~kept])
    return Factor(whitening, kept, growth, relations, np.zeros(len(kept), bool))


def _rounding(system: System, combinations: Array) -> Array:
    """How long these combinations could be from the rounding of the inputs alone."""
    if system.basis is not None:
        combinations = system.basis[: system.size, : system.size] @ combinations
    return system.noise @ np.abs(combinations)


def _by_panels(system: System, unit: Array, lengths: Array) -> Factor:
    """Gram-Schmidt on the cross-products, with most of the work in matrix products."""
    size, rank, most = len(unit), 0, int(system.rows.sum())
    parts, white, growth = np.eye(size), np.zeros((size, min(size, most))), np.zeros(size)
    kept, doubtful = np.zeros(size, bool), np.zeros(size, bool)
    for start in range(0, size, _PANEL):
        stop = min(size, start + _PANEL)
        panel, done, corner = parts[:stop, start:stop], white[:stop, :rank], unit[:stop, :stop]
        panel -= done @ (done.T @ corner[:, start:])
        panel -= done @ (done.T @ (corner @ panel))  # twice is enough
        inner, panel = panel.T @ (corner @ panel), panel.T.copy()
        for k, j in enumerate(range(start, stop)):
            if system.skipped[j] or rank == most or unit[j, j] == 0:
                continue
            part, pivot = panel[k], inner[k, k]
            floor = part @ part / _DOUBT
            own = np.sqrt(max(pivot, floor))
            if own * lengths[j] < system.ceiling[j]:
                parts[:stop, j] = part
                if own <= _rounding(system, parts[:, j] / lengths):
                    continue
            if pivot < floor:
                doubtful[j] = True
                continue
            white[:stop, rank], kept[j], growth[j] = part / own, True, floor * _DOUBT / pivot
            rank += 1
            shares = inner[k, k + 1 :, None] / pivot
            inner[k + 1 :, k + 1 :] -= shares * inner[k, k + 1 :]
            panel[k + 1 :] -= shares * part
        parts[:stop, start:stop] = panel.T
    relations = parts[:, ~kept] / lengths[:, None] * lengths[~kept]
    return Factor(white[:, :rank] / lengths[:, None], kept, growth[kept], relations, doubtful)
