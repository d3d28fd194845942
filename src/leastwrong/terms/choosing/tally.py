"""Count how a column's values repeat, over all its rows, so that their order cannot matter."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.moments.hashing import scrambled
from leastwrong.moments.moments import Array
from leastwrong.tables.batch import Batch, Levels
from leastwrong.tables.opening import reading_from
from leastwrong.tables.table import Table

_MOST_KEPT = 16_384  # different values, which gives their shares to about 1%


@dataclass(frozen=True)
class Tally:
    """The values with the lowest hashes, each with its full count: a fair sample of the values."""

    hashes: NDArray[np.uint64]
    counts: Array
    rows: int
    low: float
    high: float

    @classmethod
    def of(cls, cells: Any) -> Tally:
        values = cells.codes[cells.codes >= 0] if isinstance(cells, Levels) else cells
        values = np.asarray(values, float)
        values = values[np.isfinite(values)] + 0.0  # which makes -0.0 plain zero
        hashes = scrambled(values.view(np.uint64))
        if len(hashes) > 8 * _MOST_KEPT:  # if most values differ, the lowest few hashes will do
            lowest = hashes[hashes < np.uint64(2**64 // len(hashes) * 2 * _MOST_KEPT)]
            hashes = lowest if np.count_nonzero(np.diff(np.sort(lowest))) >= _MOST_KEPT else hashes
        hashes, counts = np.unique(hashes, return_counts=True)
        low, high = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
        return cls(hashes[:_MOST_KEPT], counts[:_MOST_KEPT].astype(float), len(values), low, high)

    def merge(self, other: Tally) -> Tally:
        hashes, index = np.unique(np.append(self.hashes, other.hashes), return_inverse=True)
        counts = np.bincount(index, np.append(self.counts, other.counts)).astype(float)
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Tally(hashes[:_MOST_KEPT], counts[:_MOST_KEPT], self.rows + other.rows, low, high)

    @property
    def distinct(self) -> float:
        if len(self.hashes) < _MOST_KEPT:
            return len(self.hashes)
        return _MOST_KEPT * 2.0**64 / float(self.hashes[-1])

    @property
    def lone_share(self) -> float:
        """The share of the rows whose value no other row has."""
        return float((self.counts == 1).mean()) * self.distinct / self.rows if self.rows else 0.0

    @property
    def all_differ(self) -> bool:
        return bool((self.counts == 1).all())


def tallies(
    table: Table, names: Sequence[str], as_text: Collection[str], target: str
) -> dict[str, Tally]:
    """Of the rows that have a target. The columns `as_text` are counted by their spelling."""
    if as_text:
        table = table.reading_as([replace(table.columns[name], kind="key") for name in as_text])

    def merge(ours: list[Tally], theirs: list[Tally]) -> list[Tally]:
        return list(map(Tally.merge, ours, theirs, strict=True))

    task = partial(tallies_in, names, target)
    found = reading_from(table, lambda table: table.reduce([*names, target], task, merge))
    return dict(zip(names, found, strict=True))


def tallies_in(names: Sequence[str], target: str, batch: Batch) -> list[Tally]:
    known = ~np.isnan(batch.numbers(target))
    return [Tally.of(batch[name][known]) for name in names]
