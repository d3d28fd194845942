"""Held-out error from the folds' moments: learn from some folds, and score another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from leastwrong.moments.moments import Array, Indices
from leastwrong.moments.rows import Rows
from leastwrong.solvers.exact import assemble, fit_targets, is_underdetermined, shortened
from leastwrong.solvers.factor import factorise
from leastwrong.solvers.system import System

Split: TypeAlias = tuple[tuple[int, ...], int]  # the folds to learn from, and the fold to score


@dataclass(frozen=True)
class FoldFits:
    """For each fold, the fit that did not see it."""

    misses: Array  # a combination of the design's columns for each fold; NaN if it is not scored
    squares: float  # of the held-out misses, weighted
    weight: float
    untested: int = 0  # terms that only one fold's rows determine

    def misses_of(self, rows: Rows) -> Array:
        assert rows.folds is not None
        return np.take_along_axis(rows.times(self.misses), rows.folds[:, None], axis=1)[:, 0]


def splits(rows: Indices, forward: bool, among: Sequence[int] | None = None) -> list[Split]:
    """A forward test scores the later half, each slice from all the slices before it."""
    folds = rows.nonzero()[0].tolist() if among is None else list(among)
    if not forward:
        return [((*folds[:i], *folds[i + 1 :]), f) for i, f in enumerate(folds) if len(folds) > 1]
    before = np.cumsum(rows[folds]).tolist()
    return [
        (tuple(folds[:i]), folds[i])
        for i in range(1, len(folds))
        if 2 * before[i - 1] >= before[-1] or i == len(folds) - 1
    ]


def repeat(system: System, tests: list[Split], fit: Callable[[tuple[int, ...]], Array]) -> FoldFits:
    """Score a procedure, which gives the misses of its fit to some folds as a combination."""
    misses = np.full((len(system.gram), len(system.grams)), np.nan)
    squares = weight = 0.0
    for train, test in tests:
        vector = misses[:, test] = fit(train)
        with np.errstate(all="ignore"):
            squares += abs(float(vector @ system.grams[test] @ vector))
        weight += system.grams[test, 0, 0]
    if system.basis is not None:
        misses = system.basis @ misses
    return FoldFits(misses, squares, weight)


def least_squares(
    plain: System, sharpened: System, tests: list[Split], left_out: Sequence[int], forward: bool
) -> FoldFits:
    """The held-out error of the exact fit.

    A term that only the scored fold determines, such as a level with one row, cannot be learned.
    It is taken from that fold at the price of a row, which for a lone row is the same as leaving
    it unscored. A `forward` test goes without it: what is new tomorrow is part of the miss.
    """
    # The minimum norm is in the design's own columns, so it cannot be taken in another basis.
    fewest = min((plain.rows[list(train)].sum() for train, _ in tests), default=0)
    system = plain if fewest < plain.size else sharpened
    scored, size, prices = dict(tests), system.size, []
    learnable = ~system.skipped
    learnable[list(left_out)] = False

    def fit(train: tuple[int, ...]) -> Array:
        part, gram = system.pooled(list(train)), system.grams[scored[train]]
        factor = factorise(part)
        misses, rss = fit_targets(part, factor)
        if is_underdetermined(part):
            return shortened(assemble(part, factor, misses, rss), part).misses[:, 0]
        if (free := factor.relations[:, learnable[~factor.kept]]).size:
            free = free / np.sqrt(system.squares[:size] @ free**2)
            values, axes = np.linalg.eigh(free.T @ gram[:size, :size] @ free)
            free = free @ axes[:, values > 1e-10] / np.sqrt(values[values > 1e-10])
            prices.extend(
                [0 if forward else gram[0, 0] / system.rows[scored[train]]] * free.shape[1]
            )
            if not forward:
                misses[:size] -= free @ (free.T @ gram[:size] @ misses)
        return misses[:, 0]

    fits = repeat(system, tests, fit)
    return replace(fits, weight=fits.weight - sum(prices), untested=len(prices))


def average_squares(cross: Array, tests: list[Split]) -> float:
    """The mean squared miss of guessing the average. `cross` is of 1 and the value, by fold."""
    squares = weight = 0.0
    for train, test in tests:
        learned = cross[list(train), 0].sum(axis=0)
        vector = np.array([-learned[1] / learned[0], 1])
        squares, weight = squares + vector @ cross[test] @ vector, weight + cross[test, 0, 0]
    return max(0.0, float(squares / weight))
