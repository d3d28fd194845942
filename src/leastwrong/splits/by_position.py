"""Folds by a hash of each row's position, so that a sorted file does not bias them."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from leastwrong.moments.hashing import scrambled
from leastwrong.moments.moments import Array, Indices
from leastwrong.splits.split import FOLDS, HoldoutMethod, Split, Trial

_SHUFFLES = scrambled(np.arange(256 * FOLDS)).reshape(-1, FOLDS).argsort(axis=1)


@dataclass(frozen=True)
class ByPosition(Split):
    method: ClassVar[HoldoutMethod] = "kfold"

    run: int = 1  # consecutive rows that share a fold

    @property
    def folds(self) -> int:
        return FOLDS

    def of(self, positions: Indices, keys: Array | None) -> Indices:
        return self._dealt(positions // self.run)

    def runs(self, start: int, size: int, keys: Array | None) -> tuple[Indices, Indices]:
        runs = np.arange(start // self.run, -(-(start + size) // self.run) + 1)
        return (runs * self.run - start).clip(0, size), self._dealt(runs[:-1])

    def _dealt(self, runs: Indices) -> Indices:
        """Every ten runs are dealt to the folds in a shuffled order, so folds are of one size."""
        hand, card = np.divmod(runs, FOLDS)
        return np.asarray(_SHUFFLES[scrambled(hand) >> np.uint64(56), card])

    def single(self) -> Split:
        return OneTenth(self.run)


@dataclass(frozen=True)
class OneTenth(ByPosition):
    """The last of the ten folds is predicted from the others."""

    method = "split"

    @property
    def folds(self) -> int:
        return 2

    def _dealt(self, runs: Indices) -> Indices:
        return np.asarray(super()._dealt(runs) // (FOLDS - 1))

    def _trials(self, rows: Indices, folds: list[int]) -> list[Trial]:
        return [Trial((0,), 1)] if len(folds) == 2 else []
