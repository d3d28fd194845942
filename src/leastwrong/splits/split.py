"""What every split of the rows offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, Indices
from leastwrong.tables.batch import Batch

FOLDS = 10
type HoldoutMethod = Literal["loo", "kfold", "forward", "split", "nested", "groups"]


class Trial(NamedTuple):
    """One round of a held-out test."""

    learned: tuple[int, ...]
    scored: int


@dataclass(frozen=True)
class Split:
    """As it stands, all the rows are one fold, and can only be left out one at a time."""

    method: ClassVar[HoldoutMethod] = "loo"
    # Whether the scored rows are drawn like the learned ones, as the classical theory assumes.
    exchangeable: ClassVar[bool] = True

    @property
    def folds(self) -> int:
        return 1

    def keys(self, batch: Batch) -> Array | None:
        """What decides each row's fold, besides its position."""
        return None

    def of(self, positions: Indices, keys: Array | None) -> Indices:
        """Each row's fold."""
        return np.zeros(len(positions), np.int64)

    def groups(self, positions: Indices) -> Indices | None:
        """Each row's, if whole groups are held out."""
        return None

    def runs(self, start: int, size: int, keys: Array | None) -> tuple[Indices, Indices]:
        """The edges of the stretches of rows that share a fold, and the fold of each."""
        if self.folds == 1:
            return np.array([0, size]), np.zeros(1, np.int64)
        folds = self.of(start + np.arange(size), keys)
        edges = np.concatenate([[0], np.flatnonzero(np.diff(folds)) + 1, [size]])
        return edges, folds[edges[:-1]]

    def trials(self, rows: Indices, among: Sequence[int] | None = None) -> list[Trial]:
        """For folds with so many `rows`, or only for some of them."""
        return self._trials(rows, rows.nonzero()[0].tolist() if among is None else list(among))

    def _trials(self, rows: Indices, folds: list[int]) -> list[Trial]:
        if len(folds) < 2:
            return []
        return [Trial((*folds[:i], *folds[i + 1 :]), fold) for i, fold in enumerate(folds)]

    def single(self) -> Split:
        """The nearest split with one trial, for fits that are too slow to repeat."""
        return self

    def notes(self, rows: Indices) -> list[str]:
        """What a user must know of how the rows were tested."""
        return []


WHOLE = Split()


def learned_from(trials: Sequence[Trial], folds: int) -> Array:
    """For each fold, 1 for those that it is predicted from; for one that is not scored, for all."""
    learned = np.ones((folds, folds))
    for trial in trials:
        learned[trial.scored] = np.bincount(trial.learned, minlength=folds)
    return learned
