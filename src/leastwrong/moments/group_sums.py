"""Sums of some columns over the rows of each of very many groups."""

from dataclasses import dataclass

import numpy as np

from leastwrong.moments.moments import Array, Indices


@dataclass(frozen=True)
class GroupSums:
    """Rows wait until they outnumber the groups, so that no part costs more than its rows."""

    count: int
    summed: Array | None  # by column and group
    waiting: tuple[tuple[Indices, Array], ...] = ()  # some rows' groups, and their values by column

    @classmethod
    def of(cls, codes: Indices, count: int, values: Array) -> GroupSums:
        """`values` are by column and row."""
        return cls(count, None, ((codes, values),))._settled()

    def _settled(self) -> GroupSums:
        rows = sum(len(codes) for codes, _ in self.waiting)
        return GroupSums(self.count, self.totals) if rows >= self.count else self

    @property
    def totals(self) -> Array:
        """By column and group."""
        if not self.waiting:
            assert self.summed is not None
            return self.summed
        codes, values = self.waiting[0]
        if len(self.waiting) > 1:
            codes = np.concatenate([own for own, _ in self.waiting])
            values = np.hstack([own for _, own in self.waiting])
        totals = np.empty((len(values), self.count))
        for total, column in zip(totals, values, strict=True):
            total[:] = np.bincount(codes, column, self.count)
        return totals if self.summed is None else totals + self.summed

    def __add__(self, other: GroupSums) -> GroupSums:
        summed = self.summed if other.summed is None else other.summed
        if self.summed is not None and other.summed is not None:
            summed = self.summed + other.summed
        return GroupSums(self.count, summed, self.waiting + other.waiting)._settled()
