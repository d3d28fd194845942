"""Held-out error from the folds' moments: learn from some folds, and score another."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.moments.rows import Rows
from leastwrong.solvers.exact import assemble, fit_targets, is_underdetermined, shortened
from leastwrong.solvers.factor import Factor, factorise
from leastwrong.solvers.system import System

Split: TypeAlias = tuple[tuple[int, ...], int]  # the folds to learn from, and the fold to score

_SHAKY_GROWTH = 1e8  # leaves seven of the cross-products' fifteen digits


@dataclass(frozen=True)
class FoldFits:
    """For each fold, the fit that did not see it."""

    misses: Array  # a combination of the design's columns for each fold; NaN if it is not scored
    squares: float  # of the held-out misses, weighted
    weight: float
    # For some folds, the columns of which the sums learned from kept too few digits.
    shaky: Mapping[int, Mask] = field(default_factory=dict)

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


def learned_from(tests: Sequence[Split], folds: int) -> Array:
    """For each fold, 1 for those that it is predicted from; for one that is not scored, for all."""
    learned = np.ones((folds, folds))
    for train, test in tests:
        learned[test] = np.bincount(train, minlength=folds)
    return learned


def repeat(system: System, tests: list[Split], fit: Callable[[tuple[int, ...]], Array]) -> FoldFits:
    """Score a procedure, which gives the misses of its fit to some folds as a combination."""
    misses = np.full((len(system.gram), len(system.grams)), np.nan)
    squares = weight = 0.0
    for train, test in tests:
        misses[:, test] = fit(train)
        vector = system.about_origins(misses[:, [test]])[:, 0]
        with np.errstate(all="ignore"):
            squares += abs(float(vector @ system.grams[test] @ vector))
        weight += system.grams[test, 0, 0]
    if system.basis is not None:
        misses = system.basis @ misses
    return FoldFits(misses, squares, weight)


def least_squares(
    plain: System, sharpened: System, tests: list[Split], left_out: Sequence[int]
) -> FoldFits:
    """The held-out error of the exact fit.

    A term that the rows learned from do not determine is left out, as a fit of them would leave it.
    """
    # The minimum norm is in the design's own columns, so it cannot be taken in another basis.
    fewest = min((plain.rows[list(train)].sum() for train, _ in tests), default=0)
    system = plain if fewest < plain.size else sharpened
    scored, size, shaky = dict(tests), system.size, {}
    learnable = ~system.skipped
    learnable[list(left_out)] = False

    def fit(train: tuple[int, ...]) -> Array:
        part = system.pooled(list(train))
        factor = factorise(part)
        misses, rss = fit_targets(part, factor)
        if is_underdetermined(part):
            return shortened(assemble(part, factor, misses, rss), part).misses[:, 0]
        shaky[scored[train]] = learnable & shaky_columns(factor)
        lost = learnable & ~factor.kept
        if lost.any() and system.basis is not None:
            # Later columns of this basis hold some of the lost ones, fitted to all the rows.
            free = factor.relations[:, lost[~factor.kept]]
            hidden = system.original(misses)[:size][lost]
            misses[:size] -= free @ np.linalg.lstsq(system.original(free)[lost], hidden)[0]
        return misses[:, 0]

    return replace(repeat(system, tests, fit), shaky=shaky)


def shaky_columns(factor: Factor) -> Mask:
    shaky = ~factor.kept
    shaky[factor.kept] = factor.growth > _SHAKY_GROWTH
    return shaky


def average_squares(cross: Array, tests: list[Split]) -> float:
    """The mean squared miss of guessing the average. `cross` is of 1 and the value, by fold."""
    squares = weight = 0.0
    for train, test in tests:
        learned = cross[list(train), 0].sum(axis=0)
        vector = np.array([-learned[1] / learned[0], 1])
        squares, weight = squares + vector @ cross[test] @ vector, weight + cross[test, 0, 0]
    return max(0.0, float(squares / weight))
