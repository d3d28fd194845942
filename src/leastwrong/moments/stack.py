"""The moments of each of many groups of rows, side by side."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from leastwrong.moments.block import Block
from leastwrong.moments.moments import Array, Indices, Moments, Shift


@dataclass(frozen=True, eq=False)
class Stack:
    """As `Moments` are, but with one more axis, the last, for the group."""

    exponent: Indices  # of each dense column
    origins: Array
    cross: Array
    rows: Indices
    low: Array
    high: Array

    def merge(self, other: Stack) -> Stack:
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        cross, rows = self.cross + other.cross, self.rows + other.rows
        return Stack(self.exponent, self.origins, cross, rows, low, high)

    @property
    def scale(self) -> Array:
        return np.ldexp(1.0, -self.exponent)[:, None]

    @cached_property
    def means(self) -> Array:
        return np.asarray(self.origins + self.cross[0, 1:] / self.cross[0, 0] / self.scale)

    @property
    def variances(self) -> Array:
        """In the rescaled units."""
        squares, sums = np.einsum("iig->ig", self.cross)[1:], self.cross[0, 1:]
        return np.asarray((squares / self.cross[0, 0] - (sums / self.cross[0, 0]) ** 2).clip(0))

    def observations(self, weights_are_counts: bool) -> Array:
        return np.asarray(self.cross[0, 0] if weights_are_counts else self.rows)

    def moments(self, group: int, log_weight: float) -> Moments:
        origin, low, high = (own[:, group].copy() for own in (self.origins, self.low, self.high))
        cross, rows = self.cross[None, :, :, group].copy(), self.rows[[group]]
        return Moments(Shift(origin, self.exponent), cross, rows, low, high, log_weight)


def stack_of(block: Block, codes: Indices, origins: Array, exponent: Indices) -> Stack:
    """Rows with a blank, no weight or no group are left out."""
    if block.large:
        from leastwrong.moments.stack_kernels import summed

        return Stack(exponent, origins, *summed(block, codes, origins, exponent))
    values = block.stacked()
    weights = np.ones(block.size) if block.weights is None else block.weights
    kept = np.isfinite(values).all(axis=1) & (weights > 0) & (codes >= 0)
    values, weights, codes, count = values[kept].T, weights[kept], codes[kept], origins.shape[1]
    low, high = np.full(origins.shape, np.inf), np.full(origins.shape, -np.inf)
    for j, column in enumerate(values[1:]):
        np.minimum.at(low[j], codes, column)
        np.maximum.at(high[j], codes, column)
    _shift(values, codes, origins, exponent)
    cross = np.empty((len(values), len(values), count))
    for i, j in combinations_with_replacement(range(len(values)), 2):
        cross[i, j] = cross[j, i] = np.bincount(codes, weights * values[i] * values[j], count)
    return Stack(exponent, origins, cross, np.bincount(codes, minlength=count), low, high)


def _shift(values: Array, codes: Indices, origins: Array, exponent: Indices) -> None:
    scale = np.ldexp(1.0, -exponent)[:, None]
    values[1:] = values[1:] * scale - origins[:, codes] * scale


class Combinations:
    """For each group, some combinations of 1 and its shifted columns."""

    def __init__(self, stack: Stack, matrices: Array) -> None:
        """`matrices` are by column, combination and group, with fewer combinations than columns."""
        self._stack, self._matrices, self._packed = stack, matrices, np.zeros(0)

    def of(self, block: Block, codes: Indices) -> tuple[Array, Array]:
        """For each row: its group's first combination, and the sum of the others' squares.

        A row with no group has the first group's.
        """
        stack = self._stack
        if block.large:
            from leastwrong.moments.stack_kernels import combined, packed

            if not self._packed.size:
                self._packed = packed(stack.origins * stack.scale, self._matrices)
            return combined(block, codes, stack.exponent, self._packed)
        values, codes = block.stacked().T, codes.clip(0)
        _shift(values, codes, stack.origins, stack.exponent)
        sums = np.zeros((self._matrices.shape[1], block.size))
        for column, matrix in zip(values, self._matrices, strict=True):
            sums += matrix[:, codes] * column
        return sums[0], np.square(sums[1:]).sum(axis=0)
