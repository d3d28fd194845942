"""Cut the rows into tenths by time, the same way whatever their order."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from leastwrong.moments.folds import FOLDS
from leastwrong.moments.moments import Array
from leastwrong.tables.table import Table

_MOST_BINS = 4_096
_EXACT = -2_000  # below any float's exponent: every different time has its own bin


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


def time_cuts(table: Table, name: str) -> tuple[float, ...]:
    """The times at which a new tenth starts. Rows with one time stay together."""

    def count(times: Array) -> _Histogram:
        distinct, counts = np.unique(times[np.isfinite(times)], return_counts=True)
        return _binned(distinct, counts.astype(float))

    times, counts, _ = table.reduce(
        [name], lambda batch: count(batch.numbers(name)), _Histogram.merge
    )
    if counts.sum() < 4:
        return ()
    bins = np.searchsorted(
        counts.cumsum(), np.arange(1, FOLDS) * counts.sum() // FOLDS, side="right"
    )
    return tuple(times[np.unique(bins[bins > 0])].tolist())
