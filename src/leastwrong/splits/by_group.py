"""Folds of whole groups, so that each row is predicted as one of a new group would be."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwrong.moments.hashing import scrambled
from leastwrong.moments.moments import Array, Indices
from leastwrong.splits.split import FOLDS, Split, Trial

_SCORED_ALONE = 3  # tenths, in a single trial


@dataclass(frozen=True, eq=False)
class ByGroup(Split):
    method = "groups"
    exchangeable = False

    codes: Indices  # each row's group, by its position
    count: int
    most_folds: int = FOLDS
    once: bool = False  # whether a few tenths are predicted from the others, and no more

    @property
    def folds(self) -> int:
        return 2 if self.once else min(self.most_folds, self.count)

    @cached_property
    def _dealt(self) -> Indices:
        """The groups are dealt to the folds in a shuffled order."""
        folds = np.empty(self.count, np.int64)
        folds[scrambled(np.arange(self.count)).argsort()] = np.arange(self.count) % self.most_folds
        return (
            (folds < min(_SCORED_ALONE, self.count // 2)).astype(np.int64) if self.once else folds
        )

    def of(self, positions: Indices, keys: Array | None) -> Indices:
        return self._dealt.take(self.codes.take(positions))

    def groups(self, positions: Indices) -> Indices:
        return self.codes.take(positions)

    def _trials(self, rows: Indices, folds: list[int]) -> list[Trial]:
        trials = super()._trials(rows, folds)
        return trials[1:] if self.once else trials

    def single(self) -> Split:
        return replace(self, most_folds=FOLDS, once=True)
