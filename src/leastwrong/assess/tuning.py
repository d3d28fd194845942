"""Choose a degree and penalties by held-out error, and score that choosing on other folds."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from leastwrong.assess.folded import FoldFits, repeat, shaky_columns, splits
from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.parallel import in_order
from leastwrong.solvers.exact import fit_targets
from leastwrong.solvers.factor import factorise
from leastwrong.solvers.penalised import Amount, Penalty, Standardised
from leastwrong.solvers.system import System

_STACKED_CELLS = 60_000  # of matrices solved in one call; more go to other threads


class Tuner:
    """Every degree with every penalty, simplest first. `powers` gives each column's power.

    Candidates are fitted once to each set of folds that is learned from: for the choice itself
    and, if `nested`, for the choice inside each fold. They are judged on `scored`: each fold's
    cross-products, less the rows that would get no prediction.
    """

    def __init__(
        self,
        system: System,
        scored: Array,
        forward: bool,
        powers: Indices | None,
        ridge: Amount,
        lasso: Amount,
        nested: bool,
    ) -> None:
        self.system, self.scored, self.masks = system, scored, [system.skipped]
        if powers is not None:
            self.masks = [system.skipped | (powers > d + 1) for d in range(max(1, powers.max()))]
        self.penalties = _grid(system, ridge, lasso)
        self.everything = tuple(np.flatnonzero(system.rows).tolist())
        outer = splits(system.rows, forward)
        self.tests = {self.everything: outer}
        if nested:
            self.tests |= {train: splits(system.rows, forward, train) for train, _ in outer}
        sets = list(
            {self.everything: 0} | {train: 0 for tests in self.tests.values() for train, _ in tests}
        )
        step = max(1, _STACKED_CELLS // system.gram.size)
        stacks = in_order(self._fit, (sets[at : at + step] for at in range(0, len(sets), step)))
        # For each set of folds, every candidate's misses as a combination of the columns.
        self.fits = dict(zip(sets, chain.from_iterable(stacks), strict=True))

    def _fit(self, sets: list[tuple[int, ...]]) -> Array:
        system = self.system
        if self.penalties == [Penalty()]:
            parts = (system.pooled(list(folds)) for folds in sets)
            return np.array(
                [np.hstack([_least_squares(part, mask) for mask in self.masks]) for part in parts]
            )
        chosen = np.array(
            [[fold in folds for fold in range(len(system.rows))] for folds in sets], float
        )
        grams = np.tensordot(chosen, system.grams, 1)
        problems = (Standardised(grams, mask, system.origins) for mask in self.masks)
        return np.concatenate([p.misses(p.paths(self.penalties)) for p in problems], axis=2)

    def _squares(self, misses: Array, grams: Array) -> Array:
        """By set of folds, degree and penalty."""
        misses = self.system.about_origins(misses)
        squares = np.maximum(np.einsum("sij,sij->sj", misses, grams @ misses), 0)
        return np.asarray(squares.reshape(len(grams), len(self.masks), -1))

    def choose(self, folds: tuple[int, ...]) -> tuple[int, int, Array]:
        """From these folds alone: which degree, which penalty, and every candidate's MSE."""
        system = self.system
        tests = [(train, test) for train, test in self.tests[folds] if self.scored[test, 0, 0]]
        if not tests or len(self.masks) * len(self.penalties) == 1:
            return 0, 0, np.full((len(self.masks), len(self.penalties)), np.nan)
        grams = self.scored[[test for _, test in tests]]
        squares, weights = (
            self._squares(np.array([self.fits[train] for train, _ in tests]), grams),
            grams[:, 0, 0],
        )
        errors = squares.sum(axis=0) / weights.sum()
        penalty, degree = errors.argmin(axis=1), 0
        if len(self.masks) > 1:
            by_fold = squares[:, np.arange(len(penalty)), penalty] / weights[:, None]
            floor = 1e-13 * system.squares[-1] / system.gram[0, 0]
            degree = _simplest(errors.min(axis=1), by_fold, floor)
        return degree, int(penalty[degree]), errors

    def nested(self) -> FoldFits:
        scored, shaky = dict(self.tests[self.everything]), {}

        @cache
        def kept_by_all_rows(degree: int) -> Mask:
            return factorise(replace(self.system, skipped=self.masks[degree])).kept

        def fit(train: tuple[int, ...]) -> Array:
            degree, penalty, _ = self.choose(train)
            if self.penalties == [Penalty()]:
                whole = replace(self.system, skipped=self.masks[degree])
                learned = factorise(whole.pooled(list(train)))
                shaky[scored[train]] = kept_by_all_rows(degree) & shaky_columns(learned)
            return np.asarray(self.fits[train][:, degree * len(self.penalties) + penalty])

        return replace(repeat(self.system, self.tests[self.everything], fit), shaky=shaky)

    def fitted_errors(self) -> Array:
        gram = self.system.gram
        return np.asarray(
            self._squares(self.fits[self.everything][None], gram[None])[0] / gram[0, 0]
        )


def _simplest(errors: Array, by_fold: Array, rounding: float) -> int:
    """The first that is not clearly worse than the best.

    That takes a standard error of the best's own MSE or, where the folds differ mostly by noise
    that all candidates share, two of the difference.
    """
    best, root = errors.argmin(), np.sqrt(max(1, len(by_fold) - 1))
    paired = (by_fold - by_fold[:, [best]]).std(axis=0) / root
    margin = np.minimum(by_fold[:, best].std() / root, 2 * paired + 1e-3 * errors[best])
    return int((errors <= errors[best] + margin + rounding).argmax())


def _least_squares(system: System, skipped: NDArray[np.bool_]) -> Array:
    system = replace(system, skipped=skipped)
    return fit_targets(system, factorise(system))[0]


def _grid(system: System, ridge: Amount, lasso: Amount) -> list[Penalty]:
    ridges, lassos = [ridge], [lasso]
    if ridge == "auto":
        ridges = np.geomspace(1e3, 1e-9, 49 if lasso != "auto" else 7).tolist()
    if lasso == "auto":
        # At the top every slope is zero, also in folds that pull somewhat harder.
        problem = Standardised(system.gram[None], system.skipped, system.origins)
        top = 3 * np.abs(problem.whole_pull).max(initial=0) or 1.0
        # With no intercept, most of the pull may be towards the target's mean.
        least = min(top, 3 * np.abs(problem.pull).max(initial=0)) or top
        bottom = least * (1e-5 if system.rows.sum() > system.size else 1e-2)
        lassos = np.geomspace(top, bottom, 60).tolist()
    return [Penalty(float(r), float(a)) for r in ridges for a in lassos]
