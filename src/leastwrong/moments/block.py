"""Rows of a design as they arrive: unshifted, and with their blanks still in."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.moments.moments import Array, Indices, Labels, Shift


class InfiniteCell(Exception):
    """Its arguments are the position of the row and the number of the dense column."""


@dataclass(slots=True)
class Block:
    pieces: list[NDArray[Any]]  # dense columns, side by side: float64 or float32, in any order
    size: int
    start: int
    large: bool = False  # whether its table is large enough to repay compiling a kernel
    weights: Array | None = None
    keys: Array | None = None  # what a split goes by, such as the time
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
            np.concatenate(self.pieces, axis=1, out=matrix[:, 1:])
        return matrix

    def shifted(self, shift: Shift) -> tuple[Array, Array, Array]:
        """The same but shifted, and each column's low and high: not finite if a cell is not."""
        if self.large and self.pieces:
            from leastwrong.moments.row_kernels import shifted

            return shifted(self.pieces, shift)
        matrix = self.stacked()
        low, high = ends_of(dense := matrix[:, 1:])
        shift.apply(dense, out=dense)
        return matrix, low, high

    def combined(self, shift: Shift, start: float, slopes: Array) -> Array:
        """`start` plus each shifted column times its slope, added in order."""
        if self.large and self.pieces:
            from leastwrong.moments.row_kernels import combined

            return combined(self.pieces, shift, start, slopes)
        terms = self.stacked()
        terms[:, 0], dense = start, terms[:, 1:]
        shift.apply(dense, out=dense)
        dense *= slopes
        # NumPy adds the columns of such a matrix in order, but would add a lone row pairwise.
        sums: Array = np.add.reduce(terms, axis=1) if self.size > 1 else terms.cumsum(axis=1)[:, -1]
        return sums

    def usable(self, low: Array, high: Array) -> Indices | None:
        """The rows with no blank and some weight, or None for all."""
        kept: Any = None
        if self.size and not (finite := np.isfinite(low) & np.isfinite(high)).all():
            kept = np.ones(self.size, bool)
            for j, values in self.columns(~finite):
                if (infinite := np.isinf(values)).any():
                    raise InfiniteCell(self.start + int(infinite.argmax()), j)
                kept &= values == values
        if self.codes is not None and self.size and self.codes.min() < 0:
            coded = (self.codes >= 0).all(axis=1)
            kept = coded if kept is None else kept & coded
        if self.weights is not None and not (weighty := self.weights > 0).all():
            kept = weighty if kept is None else kept & weighty
        return None if kept is None else kept.nonzero()[0]

    def columns(self, wanted: NDArray[np.bool_]) -> Iterator[tuple[int, NDArray[Any]]]:
        """The number and the values of each wanted dense column."""
        first = 0
        for piece in self.pieces:
            for j in wanted[first : first + piece.shape[1]].nonzero()[0].tolist():
                yield first + j, piece[:, j]
            first += piece.shape[1]

    def take(self, rows: slice | Indices) -> Block:
        """Some of the rows. Only a slice keeps its position."""
        kept = range(self.size)[rows] if isinstance(rows, slice) else range(len(rows))
        return replace(
            self,
            pieces=[picked(piece, rows) for piece in self.pieces],
            size=len(kept),
            start=self.start + kept.start,
            weights=picked(self.weights, rows),
            keys=picked(self.keys, rows),
            codes=picked(self.codes, rows),
            values=picked(self.values, rows),
        )


def ends_of(matrix: Array) -> tuple[Array, Array]:
    low = np.minimum.reduce(matrix, 0, initial=np.inf)
    return low, np.maximum.reduce(matrix, 0, initial=-np.inf)


def picked(array: Any, rows: Any) -> Any:
    """Some rows of an array that may be absent. No `rows` means all."""
    if array is None or rows is None:
        return array
    if not isinstance(array, np.ndarray) or not isinstance(rows, np.ndarray):
        return array[rows]
    if array.ndim == 2 and array.strides[0] < array.strides[1]:
        return array.T.take(rows, axis=1).T  # stays in column order
    return array.take(rows, axis=0) if array.flags.c_contiguous else array[rows]


def one_hot(codes: Indices, values: Array | None, width: int) -> Any:
    """The sparse matrix whose row i holds `values[i]` in the columns `codes[i]`."""
    from scipy.sparse import csr_array

    rows, groups = codes.shape
    data = np.ones(codes.size) if values is None else values.ravel()
    return csr_array((data, codes.ravel(), np.arange(rows + 1) * groups), shape=(rows, width))
