"""Rows that belong together: those of one patient or firm, which miss alike."""

from dataclasses import dataclass

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.moments.moments import Indices, Mask
from leastwrong.terms.roster import Membership, numbered
from leastwrong.wording import quoted

_GLANCED = 20_000  # rows, which usually show that one category is not within another


@dataclass(frozen=True, eq=False)
class Groups:
    """The groups of one column."""

    name: str
    codes: Indices  # each row's, by its position
    count: int

    @classmethod
    def of(cls, membership: Membership, blanks_apart: bool = False) -> Groups:
        """With `blanks_apart`, each row that has a blank is a group of its own."""
        roster, codes = membership
        count = roster.size
        if blanks_apart and len(blank := np.flatnonzero(codes < 0)):
            codes = codes.copy()
            codes[blank], count = count + np.arange(len(blank)), count + len(blank)
        if count < 2:
            raise LeastwrongError(
                f"--groups needs at least two groups, and {quoted(roster.name)} has {count}. "
                "Choose another column."
            )
        return cls(roster.name, codes, count)

    def crossed(self, other: Groups) -> Groups:
        """The rows that share a group of both."""
        pairs, codes = numbered(self.codes * other.count + other.codes)
        return Groups(f"{self.name}^{other.name}", codes, len(pairs))

    def holds(self, levels: Indices, size: int, rows: Mask | None) -> bool:
        """Whether, among these rows or all, each of so many levels lies within one group."""
        if levels is self.codes:
            return True
        levels, codes = (levels, self.codes) if rows is None else (levels[rows], self.codes[rows])
        group_of = np.empty(size, np.int64)
        for some in (slice(_GLANCED), slice(None)):
            group_of[levels[some]] = codes[some]
            if (group_of.take(levels[some]) != codes[some]).any():
                return False
        return True
