"""Tuning's candidates where a category is absorbed.

Only the other columns' coefficients are kept. The levels' follow from them when they are needed.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.parallel import in_order
from leastwrong.problems.borders import Borders
from leastwrong.problems.candidates import Candidates, Folds
from leastwrong.problems.options import Method
from leastwrong.solvers.bordered import Bordered, BorderedPaths
from leastwrong.solvers.standardised import Penalty
from leastwrong.solvers.system import System
from leastwrong.splits.split import Trial

_SCORED_CELLS = 60_000  # of the borders scored in one call


class AbsorbedCandidates(Candidates):
    def __init__(
        self,
        others: System,
        scored: Array,
        degrees: Indices,
        method: Method,
        exponent: int,
        borders: Borders,
        scored_borders: Borders,
    ) -> None:
        """As `Candidates` takes the other columns, and then the levels' part of both sums."""
        self._borders, self._scored_borders = borders, scored_borders
        self._levels, self._rest = borders.levels, borders.rest
        super().__init__(others, scored, degrees, method, exponent)

    def squares(self, trials: Sequence[Trial]) -> Array:
        def scored(some: Sequence[Trial]) -> Array:
            folds = self._indicators([(trial.scored,) for trial in some])
            sums = self._scored_borders.pooled(self._scored, folds)
            return self._squares_on(sums, [trial.learned for trial in some])

        step = max(1, _SCORED_CELLS // self._borders.cells)
        parts = (trials[at : at + step] for at in range(0, len(trials), step))
        return np.concatenate(list(in_order(scored, parts)))

    def own_squares(self, folds: Folds) -> Array:
        return np.asarray(self._squares_on(self._pooled([folds]), [folds])[0])

    def to_residuals(self, folds: Folds, degree: int, penalty: int) -> Array:
        others, sums = super().to_residuals(folds, degree, penalty), self._pooled([folds])
        pulls = sums.pulls(self.system.about_origins(others[:, None]).T)
        with_levels = np.empty(len(self._levels) + len(self._rest))
        with_levels[self._rest] = others
        with_levels[self._levels] = -sums.shrinkage(self.penalties[penalty]).coefficients(pulls)[0]
        return with_levels

    def shaky(self, folds: Folds, degree: int) -> Mask:
        with_levels = np.zeros(len(self._levels) + self.system.size, bool)
        with_levels[self._rest[:-1]] = super().shaky(folds, degree)
        return with_levels

    def _cells(self) -> int:
        return self._borders.cells + super()._cells()

    def _pooled(self, sets: Sequence[Folds]) -> Bordered:
        return self._borders.pooled(self.system.grams, self._indicators(sets))

    def _plain(self, folds: Folds | None, skipped: Mask) -> System:
        folds = tuple(range(len(self.system.rows))) if folds is None else folds
        sums = self._pooled([folds])
        grams = sums.reduced(sums.shrinkage(Penalty()).inverse_weights)
        return replace(super()._plain(folds, skipped), grams=grams)

    def _penalised(self, indicators: Array) -> list[Array]:
        sums = self._borders.pooled(self.system.grams, indicators)
        systems = (replace(self.system, skipped=skipped) for skipped in self.masks)
        return [BorderedPaths(system, sums).paths(self.penalties) for system in systems]

    def _squares_on(self, scored: Bordered, sets: Sequence[Folds]) -> Array:
        learned = self._pooled(sets)
        fits = self.system.about_origins(np.array([self._fits[folds] for folds in sets]))
        fits = fits.reshape(*fits.shape[:2], len(self.masks), len(self.penalties))
        squares = np.empty((len(sets), len(self.masks), len(self.penalties)))
        for k, penalty in enumerate(self.penalties):
            shrinkage = learned.shrinkage(penalty)
            for degree in range(len(self.masks)):
                fit = np.ascontiguousarray(fits[:, :, degree, k])
                levels = shrinkage.coefficients(learned.pulls(fit))
                squares[:, degree, k] = scored.squares(fit, levels)
        return squares

    def _pulls(self) -> tuple[Array, Array]:
        sums = self._pooled([tuple(range(len(self.system.rows)))])
        centred = np.zeros((1, len(self._rest)))
        centred[0, [0, -1]] = -sums.corner[0, 0, -1] / sums.corner[0, 0, 0], 1
        pull = np.append(super()._pulls()[1], sums.standardised_pulls(centred))
        return BorderedPaths(self.system, sums).pulls(), pull
