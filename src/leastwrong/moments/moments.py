"""All that mean squared error needs to know about a set of rows, and how two sets merge."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, compress, pairwise, repeat, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Indices = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type Labels = tuple[tuple[str, ...], ...]  # the levels of each group of sparse columns


def spans_of(sizes: Iterable[int], start: int = 0) -> list[slice]:
    """Where parts of these sizes lie when they are laid end to end."""
    ends = list(accumulate(sizes, initial=start))
    return list(starmap(slice, pairwise(ends)))


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def unscaled(value: float, exponent: int) -> float | None:
    """value * 2**exponent, or None if that overflows."""
    try:
        return finite(math.ldexp(value, exponent))
    except OverflowError:
        return None


@dataclass(frozen=True, eq=False)
class Shift:
    """Columns are multiplied as (x - origin) / 2**exponent: near zero, and far from overflow."""

    origin: Array
    exponent: Indices

    @cached_property
    def scale(self) -> Array:
        return np.ldexp(1.0, -self.exponent)

    @cached_property
    def rescales(self) -> bool:
        return bool(self.exponent.any())

    def __getitem__(self, columns: Any) -> Shift:
        return Shift(self.origin[columns], self.exponent[columns])

    def apply(self, values: Array, out: Array | None = None) -> Array:
        if self.rescales:
            return np.subtract(values * self.scale, self.origin * self.scale, out=out)
        return np.subtract(values, self.origin, out=out)

    @classmethod
    def around(cls, centre: Array, low: Array, high: Array) -> Shift:
        """A shift for columns with these centres and ranges."""
        # A coarse origin keeps whole numbers whole, and is no row's own value.
        half, size = high / 2 - low / 2, np.frexp(np.maximum(-low, high))[1].astype(np.int64)
        grid = np.ldexp(1.0, np.maximum(np.frexp(half)[1] - 10, np.maximum(size - 53, -1022)))
        origin = np.where(half > 0, np.rint(centre / grid) * grid, low)
        return cls(origin, np.maximum(np.minimum(size, 1020), -1020) * (np.abs(size) > 150))


@dataclass(frozen=True, eq=False)
class LevelSums:
    """Cross-products of sparse columns, such as a category's levels, which grow as rows arrive."""

    labels: Labels
    rows: Indices  # fold, label
    mixed: Array  # fold, sparse column, dense column
    # Sparse by sparse, as a list of entries: each one's fold, row and column, and its value.
    where: Indices
    own: Array

    @cached_property
    def counts(self) -> Indices:
        """The rows with each label."""
        return np.asarray(self.rows.sum(axis=0))

    @property
    def squares(self) -> Array:
        """Each sparse column's weighted sum of squares."""
        _, row, column = self.where
        return np.bincount(row, self.own * (row == column), len(self.counts)).astype(float)

    @property
    def spans(self) -> list[slice]:
        """Where each group's labels are among them all."""
        return spans_of(map(len, self.labels))

    def merge(self, other: LevelSums) -> LevelSums:
        labels = self.labels
        mine = theirs = np.arange(len(self.counts))
        if other.labels == labels:
            rows, mixed = self.rows + other.rows, self.mixed + other.mixed
        else:
            labels, mine, theirs = _united(labels, other.labels)
            rows = np.zeros((len(self.rows), sum(map(len, labels))), np.int64)
            mixed = np.zeros((*rows.shape, self.mixed.shape[2]))
            rows[:, mine], mixed[:, mine] = self.rows, self.mixed
            rows[:, theirs] += other.rows
            mixed[:, theirs] += other.mixed
        entries = np.hstack([self._renumbered(mine), other._renumbered(theirs)])
        where, own = _summed(entries, np.concatenate([self.own, other.own]), rows.shape[1])
        return LevelSums(labels, rows, mixed, where, own)

    def _renumbered(self, index: Indices) -> Indices:
        return np.vstack([self.where[:1], index[self.where[1:]]])

    def pruned(self) -> LevelSums:
        """Without the labels that no usable row has."""
        if (seen := self.counts > 0).all():
            return self
        groups = zip(self.labels, self.spans, strict=True)
        labels = tuple(tuple(compress(group, seen[span])) for group, span in groups)
        where = self._renumbered(seen.cumsum() - 1)
        return LevelSums(labels, self.rows[:, seen], self.mixed[:, seen], where, self.own)

    def apart(self) -> LevelSums:
        """Without the products of one level with another, which only solving a line needs."""
        own = self.where[1] == self.where[2]
        return replace(self, where=self.where[:, own], own=self.own[own])

    def pooled(self, folds: Any) -> LevelSums:
        kept = np.isin(self.where[0], np.arange(len(self.mixed))[folds])
        entries = self.where[:, kept] * np.array([[0], [1], [1]])
        where, own = _summed(entries, self.own[kept], len(self.counts))
        rows, mixed = (part[folds].sum(0, keepdims=True) for part in (self.rows, self.mixed))
        return LevelSums(self.labels, rows, mixed, where, own)


def _united(first: Labels, second: Labels) -> tuple[Labels, Indices, Indices]:
    """The labels of both, and where those of each went."""
    labels: list[tuple[str, ...]] = []
    mine, theirs = [], []
    for old, new in zip(first, second, strict=True):
        start = sum(map(len, labels))
        if new[: len(old)] == old:
            labels.append(new)
            places = np.arange(start, start + len(new))
        else:
            known = dict(zip(old, range(start, start + len(old)), strict=True))
            places = np.fromiter(map(known.get, new, repeat(-1)), np.int64, len(new))
            fresh = places < 0
            places[fresh] = start + len(old) + np.arange(fresh.sum())
            labels.append(old + tuple(compress(new, fresh.tolist())))
        mine.append(np.arange(start, start + len(old)))
        theirs.append(places)
    return tuple(labels), np.concatenate(mine), np.concatenate(theirs)


def _summed(where: Indices, values: Array, size: int) -> tuple[Indices, Array]:
    """A list of entries, with those in the same place added together."""
    places, index = np.unique((where[0] * size + where[1]) * size + where[2], return_inverse=True)
    where = np.array(
        [places // max(1, size**2), *np.divmod(places % max(1, size**2), max(1, size))]
    )
    return where, np.bincount(index, values, len(places)).astype(float)


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted cross-products of a column of ones and the shifted dense columns, for each fold.

    So `cross[:, 0, 0]` is the sum of the weights and `cross[:, 0, 1:]` holds the column sums.
    """

    shift: Shift
    cross: Array
    rows: Indices  # in each fold
    low: Array  # of each dense column, unshifted
    high: Array
    log_weight: float = 0.0  # the sum of the weights' logarithms, for the likelihood
    levels: LevelSums | None = None

    @cached_property
    def total(self) -> Array:
        return np.asarray(self.cross[0] if len(self.cross) == 1 else self.cross.sum(axis=0))

    @cached_property
    def count(self) -> int:
        return int(self.rows.sum())

    @property
    def labels(self) -> Labels:
        return self.levels.labels if self.levels else ()

    @cached_property
    def weight(self) -> float:
        return float(self.total[0, 0])

    @cached_property
    def mean(self) -> Array:
        return self.shift.origin + self.total[0, 1:] / self.weight / self.shift.scale

    @cached_property
    def variance(self) -> Array:
        """Of each dense column, in its rescaled units."""
        squares, sums = self.total.diagonal()[1:] / self.weight, self.total[0, 1:] / self.weight
        return np.where(self.low < self.high, np.maximum(squares - sums * sums, 0), 0)

    def merge(self, other: Moments) -> Moments:
        if other.shift is not self.shift:
            if other.weight > self.weight:  # the heavier side's origin is nearer the joint mean
                return self.shifted(other.shift).merge(other)
            other = other.shifted(self.shift)
        return Moments(
            self.shift,
            self.cross + other.cross,
            self.rows + other.rows,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.log_weight + other.log_weight,
            self.levels and other.levels and self.levels.merge(other.levels),
        )

    def shifted(self, shift: Shift) -> Moments:
        """The same rows about another origin."""
        move, stretch = shift.apply(self.shift.origin), self.shift.exponent - shift.exponent
        if not move.any() and not stretch.any():
            return replace(self, shift=shift)
        change = np.diag(np.ldexp(1.0, np.append(0, stretch)))
        change[0, 1:] = move
        return replace(self.combined(change), shift=shift)

    def combined(self, change: Array) -> Moments:
        """The cross-products of `[1, dense columns] @ change`."""
        levels = self.levels and replace(self.levels, mixed=self.levels.mixed @ change)
        return replace(self, cross=change.T @ self.cross @ change, levels=levels)

    def of_columns(self, columns: list[int]) -> Moments:
        kept = self.combined(np.eye(len(self.total))[:, [0, *(j + 1 for j in columns)]])
        return replace(
            kept, shift=self.shift[columns], low=self.low[columns], high=self.high[columns]
        )

    def pruned(self) -> Moments:
        """Without the labels that no usable row has."""
        return replace(self, levels=self.levels.pruned()) if self.levels else self

    def pooled(self, folds: Any = slice(None)) -> Moments:
        """These folds as one."""
        if len(self.cross) == 1:
            return self
        cross, rows = self.cross[folds].sum(0, keepdims=True), self.rows[folds].sum(keepdims=True)
        return replace(
            self, cross=cross, rows=rows, levels=self.levels and self.levels.pooled(folds)
        )
