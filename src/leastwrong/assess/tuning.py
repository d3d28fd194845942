"""Choose a degree and penalties by held-out error, and score that choosing on other folds."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from leastwrong.assess.folded import FoldFits, repeat, splits
from leastwrong.moments.moments import Array, Indices
from leastwrong.solvers.exact import fit_targets
from leastwrong.solvers.factor import factorise
from leastwrong.solvers.penalised import Penalty, Standardised
from leastwrong.solvers.system import System

Amount: TypeAlias = float | Literal["auto"]


class Tuner:
    """Every degree with every penalty, simplest first. `powers` gives each column's power."""

    def __init__(
        self, system: System, forward: bool, powers: Indices | None, ridge: Amount, lasso: Amount
    ) -> None:
        self.system, self.forward = system, forward
        self.masks = [system.skipped]
        if powers is not None:
            self.masks = [system.skipped | (powers > d + 1) for d in range(max(1, powers.max()))]
        self.penalties = _grid(system, ridge, lasso)
        self._fits: dict[tuple[int, ...], Array] = {}

    def fits(self, folds: tuple[int, ...]) -> Array:
        """Every candidate's misses as a combination, by column, degree and penalty."""
        if folds not in self._fits:
            part = self.system.pooled(list(folds))
            each = [self._fit(replace(part, skipped=mask)) for mask in self.masks]
            self._fits[folds] = np.stack(each, axis=1)
        return self._fits[folds]

    def _fit(self, system: System) -> Array:
        if self.penalties == [Penalty()]:
            return fit_targets(system, factorise(system))[0]
        problem = Standardised(system)
        coefficients = problem.coefficients(problem.path(self.penalties))
        return np.vstack([-coefficients, np.ones(len(self.penalties))])

    def _squares(self, misses: Array, gram: Array) -> Array:
        flat = misses.reshape(len(misses), -1)
        return np.asarray(
            np.einsum("ij,ij->j", flat, gram @ flat).clip(0).reshape(misses.shape[1:])
        )

    def choose(self, folds: tuple[int, ...]) -> tuple[int, int, Array]:
        """From these folds alone: which degree, which penalty, and every candidate's MSE."""
        system, tests = self.system, splits(self.system.rows, self.forward, folds)
        if not tests or len(self.masks) * len(self.penalties) == 1:
            return 0, 0, np.full((len(self.masks), len(self.penalties)), np.nan)
        weights = np.array([system.grams[test, 0, 0] for _, test in tests])
        squares = np.array(
            [self._squares(self.fits(train), system.grams[test]) for train, test in tests]
        )
        errors = squares.sum(axis=0) / weights.sum()
        penalty, by_degree = errors.argmin(axis=1), errors.min(axis=1)
        best = int(by_degree.argmin())
        # Within one standard error of the best is not clearly worse, nor is a rounding error.
        by_fold = squares[:, best, penalty[best]] / weights
        margin = by_fold.std() / np.sqrt(max(1, len(tests) - 1))
        margin += 1e-13 * system.squares[-1] / system.gram[0, 0]
        degree = int((by_degree <= by_degree[best] + margin).argmax())
        return degree, int(penalty[degree]), errors

    def nested(self) -> FoldFits:
        def fit(train: tuple[int, ...]) -> Array:
            degree, penalty, _ = self.choose(train)
            return self.fits(train)[:, degree, penalty]

        return repeat(self.system, splits(self.system.rows, self.forward), fit)

    def fitted_errors(self) -> Array:
        everything = tuple(range(len(self.system.rows)))
        return np.asarray(
            self._squares(self.fits(everything), self.system.gram) / self.system.gram[0, 0]
        )


def _grid(system: System, ridge: Amount, lasso: Amount) -> list[Penalty]:
    ridges, lassos = [ridge], [lasso]
    if ridge == "auto":
        ridges = np.geomspace(1e3, 1e-9, 49 if lasso != "auto" else 7).tolist()
    if lasso == "auto":
        # At the top every slope is zero, also in folds that pull somewhat harder.
        top = 3 * np.abs(Standardised(system).pull).max(initial=0) or 1.0
        lassos = (
            top * np.geomspace(1, 1e-5 if system.rows.sum() > system.size else 1e-2, 60)
        ).tolist()
    return [Penalty(float(r), float(a)) for r in ridges for a in lassos]
