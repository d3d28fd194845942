"""Sums of some columns over the rows of each of very many groups."""

from dataclasses import dataclass

import numpy as np

from leastwrong.moments.moments import Array, Indices


@dataclass
class GroupSums:
    """Rows that are fewer than the groups wait as they are, so no part costs more than its rows.

    Adding changes the left side.
    """

    count: int
    values: Array  # column, and then row or group
    codes: Indices | None  # of the rows that are waiting

    @classmethod
    def of(cls, codes: Indices, count: int, values: Array) -> GroupSums:
        """`values` are by row and column."""
        sums = cls(count, values.T, codes)
        return cls(count, sums.totals, None) if len(codes) >= count else sums

    @property
    def totals(self) -> Array:
        """By column and group."""
        if self.codes is None:
            return self.values
        totals = np.empty((len(self.values), self.count))
        for total, column in zip(totals, self.values, strict=True):
            total[:] = np.bincount(self.codes, column, self.count)
        return totals

    def __add__(self, other: GroupSums) -> GroupSums:
        self.values, self.codes = self.totals, None
        if other.codes is None:
            self.values += other.values
        else:
            for total, column in zip(self.values, other.values, strict=True):
                np.add.at(total, other.codes, column)
        return self
