"""Rows of a design as they arrive: unshifted, and with their blanks still in."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.moments.moments import Array, Indices, Labels


class InfiniteCell(Exception):
    """Its arguments are the position of the row and the number of the dense column."""


@dataclass(frozen=True)
class Block:
    pieces: list[NDArray[Any]]  # dense columns, side by side, of any numeric type and order
    size: int
    start: int
    weights: Array | None = None
    time: Array | None = None  # what slices the rows, in a forward test
    # One sparse column a label. In each group a row has one code, -1 for a blank, and a value.
    labels: Labels = ()
    codes: Indices | None = None  # row, group
    values: Array | None = None  # None: all ones

    @property
    def width(self) -> int:
        return sum(piece.shape[1] for piece in self.pieces)

    def stacked(self) -> Array:
        """A column of ones and then the dense columns, in a new float64 matrix."""
        matrix = np.empty((self.size, 1 + self.width), order="F")
        matrix[:, 0] = 1
        if self.pieces:
            np.concatenate(self.pieces, axis=1, out=matrix[:, 1:], casting="unsafe")
        return matrix

    def usable(self, matrix: Array, finite: bool) -> Indices | None:
        """The rows with no blank and some weight, or None for all. `matrix` is `stacked()`."""
        kept = None
        if not finite:
            infinite = np.isinf(matrix)
            if infinite.any():
                row, column = np.argwhere(infinite)[0]
                raise InfiniteCell(self.start + int(row), int(column) - 1)
            kept = ~np.isnan(matrix).any(axis=1)
        if self.codes is not None and self.size and self.codes.min() < 0:
            coded = (self.codes >= 0).all(axis=1)
            kept = coded if kept is None else kept & coded
        if self.weights is not None and not (weighty := self.weights > 0).all():
            kept = weighty if kept is None else kept & weighty
        return None if kept is None else np.flatnonzero(kept)

    def part(self, rows: slice) -> Block:
        kept = range(self.size)[rows]
        pieces = [piece[rows] for piece in self.pieces]
        weights, time, codes, values = (
            picked(array, rows) for array in (self.weights, self.time, self.codes, self.values)
        )
        start = self.start + kept.start
        return Block(pieces, len(kept), start, weights, time, self.labels, codes, values)


def picked(array: Any, rows: Any) -> Any:
    """Some rows of an array that may be absent. No `rows` means all."""
    if array is None or rows is None:
        return array
    if isinstance(array, np.ndarray) and isinstance(rows, np.ndarray) and np.isfortran(array):
        return array.T.take(rows, axis=1).T  # stays in column order
    return array[rows]


def one_hot(codes: Indices, values: Array | None, width: int) -> Any:
    """The sparse matrix whose row i holds `values[i]` in the columns `codes[i]`."""
    from scipy.sparse import csr_array

    rows, groups = codes.shape
    data = np.ones(codes.size) if values is None else values.ravel()
    return csr_array((data, codes.ravel(), np.arange(rows + 1) * groups), shape=(rows, width))
