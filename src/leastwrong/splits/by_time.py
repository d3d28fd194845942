"""Slices of time, each predicted from the earlier ones. Row order plays no part."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, Indices
from leastwrong.splits.split import FOLDS, Split, Trial
from leastwrong.tables.batch import Batch
from leastwrong.tables.column import Column
from leastwrong.tables.table import Table
from leastwrong.wording import as_date, quoted, rounded

_MOST_BINS = 4_096
_EXACT = -2_000  # below any float's exponent: every different time has its own bin


@dataclass(frozen=True)
class ByTime(Split):
    method = "forward"
    exchangeable = False

    time: Column
    cuts: tuple[float, ...]  # the times at which a new slice starts

    @property
    def folds(self) -> int:
        return len(self.cuts) + 1

    def keys(self, batch: Batch) -> Array:
        return batch.numbers(self.time.name)

    def of(self, positions: Indices, keys: Array | None) -> Indices:
        """A row with no time is only ever learned from."""
        assert keys is not None
        return np.searchsorted(self.cuts, np.nan_to_num(keys, nan=-np.inf), side="right")

    def _trials(self, rows: Indices, folds: list[int]) -> list[Trial]:
        """The later half is scored, and always the last slice."""
        so_far = np.cumsum(rows[folds]).tolist()
        return [
            Trial(tuple(folds[:i]), folds[i])
            for i in range(1, len(folds))
            if 2 * so_far[i - 1] >= so_far[-1] or i == len(folds) - 1
        ]

    def single(self) -> Split:
        return replace(self, cuts=(self.cuts[len(self.cuts) * 3 // 4],))

    def notes(self, rows: Indices) -> list[str]:
        start = self.cuts[self.trials(rows)[0].scored - 1]
        since = as_date(start) if self.time.kind == "date" else rounded(start, 10)
        return [
            f"Tested forward in time: rows with {quoted(self.time.name)} from {since} on were "
            "predicted from earlier ones."
        ]


class _Histogram(NamedTuple):
    """Bins of width 2**exponent: the narrowest of which few enough are occupied."""

    earliest: Array  # time in each bin
    counts: Array
    exponent: int = _EXACT

    def merge(self, other: _Histogram) -> _Histogram:
        times, index = np.unique(np.append(self.earliest, other.earliest), return_inverse=True)
        counts = np.bincount(index, np.append(self.counts, other.counts)).astype(float)
        return _binned(times, counts, max(self.exponent, other.exponent))


def _binned(times: Array, counts: Array, exponent: int = _EXACT) -> _Histogram:
    if exponent == _EXACT and len(times) > _MOST_BINS:  # bins narrower than this gap are too many
        gaps = np.partition(np.diff(times), -_MOST_BINS)
        exponent = math.frexp(gaps[-_MOST_BINS])[1] - 1
    while exponent != _EXACT:
        starts = np.flatnonzero(np.diff(np.floor(np.ldexp(times, -exponent)), prepend=-np.inf))
        times, counts = times[starts], np.add.reduceat(counts, starts)
        if len(times) <= _MOST_BINS:
            break
        exponent += 1
    return _Histogram(times, counts, exponent)


def tenths_of_time(table: Table, time: Column) -> ByTime | None:
    """Rows with one time stay together, so a table with too few times has no such split."""

    def count(batch: Batch) -> _Histogram:
        times = batch.numbers(time.name)
        distinct, counts = np.unique(times[np.isfinite(times)], return_counts=True)
        return _binned(distinct, counts.astype(float))

    times, counts, _ = table.reduce([time.name], count, _Histogram.merge)
    if counts.sum() < 4:
        return None
    tenths = np.arange(1, FOLDS) * counts.sum() // FOLDS
    bins = np.searchsorted(counts.cumsum(), tenths, side="right")
    cuts = tuple(times[np.unique(bins[bins > 0])].tolist())
    return ByTime(time, cuts) if cuts else None
