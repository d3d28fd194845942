"""Usable rows of a finished design, for the few jobs that need them again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from leastwrong.errors import changed
from leastwrong.moments.block import picked
from leastwrong.moments.moments import Array, Indices


@dataclass(frozen=True)
class Rows:
    """A matrix whose columns are 1, the terms and the targets, in a dense and a sparse part."""

    dense: Array  # shifted
    where: Indices | slice  # the dense columns' places among all `width` columns
    width: int
    positions: Indices
    sparse: Any = None  # of the full width
    weights: Array | None = None
    folds: Indices | None = None
    tail: Array | None = None  # what rounding took from `dense`, in a precise pass
    large: bool = False  # whether its table is large enough to repay compiling a kernel
    levels: Indices | None = None  # row, grouped term: which of the design's levels it is in
    absorbed_leverage: Array | None = None  # that categories add, which have no columns
    absorbed_target: Array | None = None  # what they have taken from the last column

    @property
    def target(self) -> Array:
        """Shifted, with nothing absorbed."""
        own, absorbed = self.dense[:, -1], self.absorbed_target
        return own if absorbed is None else own + absorbed

    def __len__(self) -> int:
        return len(self.dense)

    def times(self, vectors: Array) -> Array:
        product: Array = self.dense @ vectors[self.where]
        if self.sparse is not None:
            product += self.sparse @ vectors
        return product

    def transposed_times(self, vectors: Array) -> Array:
        if self.sparse is None:
            return self.dense.T @ vectors
        product: Array = self.sparse.T @ vectors
        product[self.where] += self.dense.T @ vectors
        return product

    def cross_times(self, vector: Array) -> Array:
        """These rows' weighted cross-products times a vector."""
        return self.transposed_times(self.weighted(self.times(vector)))

    @property
    def each_weight(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    def weighted(self, vectors: Array) -> Array:
        return vectors if self.weights is None else (vectors.T * self.weights).T

    def squares(self) -> Array:
        """Each column's weighted sum of squares."""
        sparse = self.sparse
        if sparse is not None:
            sparse = type(sparse)((sparse.data**2, sparse.indices, sparse.indptr), sparse.shape)
        squared = replace(self, dense=self.dense**2, sparse=sparse)
        return squared.transposed_times(self.weighted(np.ones(len(self))))

    def take(self, rows: Indices) -> Rows:
        parts: tuple[str, ...] = (
            "dense",
            "positions",
            "sparse",
            "weights",
            "folds",
            "tail",
            "levels",
        )
        parts += ("absorbed_leverage", "absorbed_target")
        return replace(self, **{part: picked(getattr(self, part), rows) for part in parts})

    def own[T: np.generic](self, by_position: NDArray[T]) -> NDArray[T]:
        """These rows' values, from those of every row of the table."""
        positions = self.positions
        if len(positions) and positions[-1] >= len(by_position):
            raise changed("the table")
        if len(positions) and positions[-1] - positions[0] == len(positions) - 1:
            return by_position[positions[0] : positions[-1] + 1]
        return by_position.take(positions)

    def in_folds(self, folds: Sequence[int]) -> Rows:
        assert self.folds is not None
        return self.take(np.flatnonzero(np.isin(self.folds, folds)))

    def to_array(self) -> Array:
        if self.sparse is None:
            return self.dense
        full: Array = self.sparse.toarray()
        full[:, self.where] = self.dense
        return full


def add_up(a: Any, b: Any) -> Any:
    return tuple(x + y for x, y in zip(a, b, strict=True))


def sum_of_squares(combinations: Array, rows: Rows) -> tuple[Array]:
    values = rows.times(combinations)
    return (np.einsum("ij,ij->j", values, rows.weighted(values)),)


class Reread(Protocol):
    """Reads all the rows again: applies `task` to each part of them, and merges the results."""

    def __call__[T](
        self, task: Callable[[Rows], T], merge: Callable[[T, T], T] = add_up, precise: bool = False
    ) -> T: ...
