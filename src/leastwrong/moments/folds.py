"""Which fold a row is held out in, and which rows are sampled. Both go by its position alone."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.moments.moments import Array, Indices

FOLDS = 10
SAMPLED_RUN = 8  # neighbours share cache lines, and show whether misses follow one another


def scrambled(values: NDArray[Any]) -> NDArray[np.uint64]:
    """The SplitMix64 mixing function."""
    bits: NDArray[np.uint64] = (values.astype(np.uint64) + np.uint64(1)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return bits


def chances(positions: Indices, seed: int) -> Array:
    """A number from 0 to 1 for each row, the same however the rows are batched."""
    return scrambled(positions.astype(np.uint64) + scrambled(np.array([seed]))) / 2.0**64


_SHUFFLES = scrambled(np.arange(256 * FOLDS)).reshape(-1, FOLDS).argsort(axis=1)


def _dealt(runs: Indices, count: int) -> Indices:
    """Every ten runs are dealt to the ten folds in a shuffled order, so folds are of one size."""
    hand, card = np.divmod(runs, FOLDS)
    folds: Indices = _SHUFFLES[scrambled(hand) >> np.uint64(56), card]
    return np.maximum(folds - (FOLDS - count), 0)


@dataclass(frozen=True)
class Folds:
    """Tenths of the rows by position, the first ones joined to leave `count`; or slices of time."""

    count: int = 1
    run: int = 1  # consecutive rows that share a fold
    cuts: tuple[float, ...] = ()  # the times at which a new slice starts

    def of(self, positions: Indices, time: Array | None) -> Indices:
        if self.count == 1:
            return np.zeros(len(positions), np.int64)
        if self.cuts and time is not None:  # a row with no time is only ever learned from
            return np.searchsorted(self.cuts, np.nan_to_num(time, nan=-np.inf), side="right")
        return _dealt(positions // self.run, self.count)

    def runs(self, start: int, size: int, time: Array | None) -> tuple[Indices, Indices]:
        """The edges of the stretches of rows that share a fold, and the fold of each."""
        if self.count == 1:
            return np.array([0, size]), np.zeros(1, np.int64)
        if self.cuts and time is not None:
            which = self.of(np.arange(0), time)
            edges = np.concatenate([[0], np.flatnonzero(np.diff(which)) + 1, [size]])
            return edges, which[edges[:-1]]
        runs = np.arange(start // self.run, -(-(start + size) // self.run) + 1)
        return (runs * self.run - start).clip(0, size), _dealt(runs[:-1], self.count)


def sampled(start: int, size: int, stride: int) -> Indices:
    """The sampled positions among these rows: one in `stride`, in short runs at hashed places."""
    stretch = stride * SAMPLED_RUN
    stretches = np.arange(start // stretch, -(-(start + size) // stretch))
    places = (scrambled(stretches) % np.uint64(stride)).astype(np.int64)
    firsts = stretches * stretch + places * SAMPLED_RUN
    positions = (firsts[:, None] + np.arange(SAMPLED_RUN)).ravel()
    return positions[(positions >= start) & (positions < start + size)]
