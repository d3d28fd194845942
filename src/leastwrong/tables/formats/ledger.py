"""A table's numbers, arranged for the search for totals."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TYPICAL_ROWS = 2_000


@dataclass(frozen=True)
class Ledger:
    """A table's numbers. One entry may stand for a run of rows, none of which can be a total."""

    values: NDArray[Any]  # entry, column; zero for a blank
    filled: NDArray[Any]  # how many cells it stands for that are not blank
    terms: NDArray[Any]  # and how many that are not zero
    eligible: NDArray[Any]  # whether it is a single row, which may be a total
    labelled: NDArray[Any]  # with a word such as 'Total'
    gappy: NDArray[Any]  # leaving cells empty
    words: NDArray[Any]  # entry, column of text: a hash, or zero for a blank
    lines: NDArray[Any]

    def __len__(self) -> int:
        return len(self.values)

    def _arrays(self) -> list[NDArray[Any]]:
        return [getattr(self, field.name) for field in fields(self)]

    def take(self, entries: Any) -> Ledger:
        return Ledger(*(array[entries] for array in self._arrays()))

    @classmethod
    def joined(cls, parts: Sequence[Ledger]) -> Ledger:
        return cls(*map(np.concatenate, zip(*(part._arrays() for part in parts), strict=True)))

    def condensed(self, eligible: NDArray[Any]) -> Ledger:
        """With each run of other rows as one entry."""
        starts = np.flatnonzero(eligible | np.append(True, eligible[:-1]))
        sums = (np.add.reduceat(array, starts) for array in (self.values, self.filled, self.terms))
        marks = (eligible, self.labelled, self.gappy, self.words, self.lines)
        return Ledger(*sums, *(array[starts] for array in marks))

    @cached_property
    def running(self) -> NDArray[Any]:
        """Before each entry and after the last: the sums of `values`, `filled` and `terms`."""
        each = np.stack([self.values, self.filled, self.terms])
        return np.pad(each.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))

    def novelty(self, grains: NDArray[Any]) -> NDArray[Any]:
        """The share of each column that is not in proportion to the columns with fewer digits.

        If quantities add up by chance, so do the amounts paid for them, which is no more evidence.
        """
        values = self.values[:_TYPICAL_ROWS]
        usual = np.abs(values).mean(axis=0) + grains
        order = np.argsort(usual / grains)
        rows = (values / usual)[:, order]
        rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(1)  # or totals would dominate
        apart = np.abs(np.diagonal(np.linalg.qr(rows).R))
        shares = np.zeros(len(grains))
        shares[order[: len(apart)]] = apart / (np.linalg.norm(rows, axis=0)[: len(apart)] + 1e-9)
        return np.minimum(2 * shares, 1)  # unrelated columns of positive numbers have about half

    @cached_property
    def rarity(self) -> NDArray[Any]:
        """For each entry, in bits, how seldom another has the very same numbers."""
        mixed = (self.values * np.sqrt(np.arange(self.values.shape[1]) + np.pi)).sum(axis=1)
        _, kinds, counts = np.unique(mixed, return_inverse=True, return_counts=True)
        others = counts[kinds] - 1
        return np.where(others > 0, np.log2(len(self) / np.maximum(others, 1)), np.inf)
