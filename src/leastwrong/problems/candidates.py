"""The fits among which tuning chooses: every degree with every penalty, on many sets of folds."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

import numpy as np

from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.parallel import in_order
from leastwrong.problems.options import Method
from leastwrong.solvers.exact import fit_targets
from leastwrong.solvers.factor import factorise
from leastwrong.solvers.standardised import Penalty, Standardised
from leastwrong.solvers.system import System
from leastwrong.splits.split import Trial

type Folds = tuple[int, ...]

_STACKED_CELLS = 60_000  # of matrices solved in one call; more go to other threads


class Candidates:
    """Simplest first. As it stands, for a system that has all the design's columns."""

    def __init__(
        self, system: System, scored: Array, degrees: Indices, method: Method, exponent: int
    ) -> None:
        """`degrees` has each coefficient's, and `scored` the cross-products to be judged on."""
        self.system, self._scored = system, scored
        self.masks = [system.skipped]  # for each degree, the columns that it does without
        if method.degree == "auto":
            most = max(1, int(degrees.max()))
            self.masks = [system.skipped | (degrees > degree) for degree in range(1, most + 1)]
        self.penalties = self._grid(method, exponent)
        self._fits: dict[Folds, Array] = {}  # column, candidate
        self._kept_by_all_rows = cache(lambda d: factorise(self._plain(None, self.masks[d])).kept)

    def fit(self, sets: Iterable[Folds]) -> None:
        """Fit every candidate to each of these sets of folds."""
        sets, step = list(dict.fromkeys(sets)), max(1, _STACKED_CELLS // self._cells())
        stacks = in_order(self._fit, (sets[at : at + step] for at in range(0, len(sets), step)))
        self._fits = dict(zip(sets, chain.from_iterable(stacks), strict=True))

    def scored_weight(self, fold: int) -> float:
        return float(self._scored[fold, 0, 0])

    def squares(self, trials: Sequence[Trial]) -> Array:
        """Of the held-out residuals, by trial, degree and penalty."""
        fits = np.array([self._fits[trial.learned] for trial in trials])
        return self._squares(fits, self._scored[[trial.scored for trial in trials]])

    def own_squares(self, folds: Folds) -> Array:
        """Of the residuals of the rows learned from, by degree and penalty."""
        return np.asarray(self._squares(self._fits[folds][None], self.system.gram[None])[0])

    def to_residuals(self, folds: Folds, degree: int, penalty: int) -> Array:
        """One candidate's combination of all the design's columns."""
        return self._fits[folds][:, degree * len(self.penalties) + penalty]

    def shaky(self, folds: Folds, degree: int) -> Mask:
        """The design's columns of which the sums of these folds keep too few digits."""
        return (
            self._kept_by_all_rows(degree) & factorise(self._plain(folds, self.masks[degree])).shaky
        )

    def _cells(self) -> int:
        return self.system.gram.size

    def _indicators(self, sets: Sequence[Folds]) -> Array:
        every = range(len(self.system.rows))
        return np.array([[fold in folds for fold in every] for folds in sets], float)

    def _plain(self, folds: Folds | None, skipped: Mask) -> System:
        """For the least-squares fit of these folds, or of all."""
        system = self.system if folds is None else self.system.pooled(list(folds))
        return replace(system, skipped=skipped)

    def _fit(self, sets: list[Folds]) -> Array:
        if self.penalties == [Penalty()]:
            return np.array([self._least_squares(folds) for folds in sets])
        return np.concatenate(self._penalised(self._indicators(sets)), axis=2)

    def _least_squares(self, folds: Folds) -> Array:
        pooled = self._plain(folds, self.system.skipped)
        systems = (replace(pooled, skipped=skipped) for skipped in self.masks)
        return np.hstack([fit_targets(system, factorise(system))[0] for system in systems])

    def _penalised(self, indicators: Array) -> list[Array]:
        """For each degree, by set of folds, column and penalty."""
        grams = np.tensordot(indicators, self.system.grams, 1)
        problems = (Standardised(grams, skipped, self.system.origins) for skipped in self.masks)
        return [problem.to_residuals(problem.paths(self.penalties)) for problem in problems]

    def _squares(self, fits: Array, grams: Array) -> Array:
        fits = self.system.about_origins(fits)
        squares = np.maximum(np.einsum("sij,sij->sj", fits, grams @ fits), 0)
        return np.asarray(squares.reshape(len(grams), len(self.masks), -1))

    def _pulls(self) -> tuple[Array, Array]:
        """On each standardised slope at zero: in all, and apart from the target's mean."""
        problem = Standardised(self.system.gram[None], self.system.skipped, self.system.origins)
        return problem.whole_pull, problem.pull

    def _grid(self, method: Method, exponent: int) -> list[Penalty]:
        if method.ridge == "auto":
            ridges = np.geomspace(1e3, 1e-9, 7 if method.lasso == "auto" else 49).tolist()
        else:
            ridges = [float(method.ridge)]
        lassos = self._lassos() if method.lasso == "auto" else [np.ldexp(method.lasso, -exponent)]
        return [Penalty(ridge, float(lasso)) for ridge in ridges for lasso in lassos]

    def _lassos(self) -> Array:
        whole_pull, pull = (np.abs(pulls).max(initial=0) for pulls in self._pulls())
        # At the top every slope is zero, also in folds that pull somewhat harder.
        top = 3 * whole_pull or 1.0
        # With no intercept, most of the pull may be towards the target's mean.
        least = min(top, 3 * pull) or top
        rows_to_spare = self.system.rows.sum() > len(self.system.exponents) - self.system.targets
        return np.geomspace(top, least * (1e-5 if rows_to_spare else 1e-2), 60)
