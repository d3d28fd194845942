"""The problem that solvers take and the solution that they give.

Columns run: 1, the terms, the targets. A fit is kept as the combination of all of them that
gives its residuals, `to_residuals`: minus each coefficient, and one for its target.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.moments.moments import Array, Indices
from leastwrong.moments.rows import Rows


@dataclass(frozen=True, eq=False)
class AbsorbedLevels:
    """The levels of one large category. They share no row, so each is solved by its own mean."""

    levels: Indices  # their places among all the columns
    rest: Indices  # the other columns' places
    inverse_weights: Array  # zero for a level that has no rows
    means: Array  # level, other column


@dataclass(frozen=True, eq=False)
class System:
    """Cross-products for each fold, with what is needed to judge their rank."""

    grams: Array  # fold, column, column; absorbed levels are already taken out
    rows: Indices  # in each fold
    targets: int
    skipped: NDArray[np.bool_]  # of 1 and the terms: constant, or the 1 when there is no intercept
    indicators: NDArray[np.bool_]  # of 1 and the terms: holds only zeros and ones
    squares: Array  # each column's sum of squares as it was added up, which sets its error
    noise: Array  # of 1 and the terms: the length of the rounding in the column's own values
    ceiling: Array  # a column with more of its own than this is never redundant
    exponents: Indices  # a column times 2**exponent is in the data's units
    basis: Array | None = None  # the columns as combinations of the original ones
    absorbed: AbsorbedLevels | None = None
    # With no intercept, a penalised fit takes `grams` about these origins, which keeps their
    # digits. Its coefficients are still for the columns as they stand.
    origins: Array | None = None
    offsets: tuple[int, ...] = ()  # the terms whose coefficient is given, and so are `skipped`

    @cached_property
    def gram(self) -> Array:
        return np.asarray(self.grams[0] if len(self.grams) == 1 else self.grams.sum(axis=0))

    @property
    def size(self) -> int:
        """The number of coefficients, with the intercept's."""
        return len(self.skipped)

    @property
    def intercept(self) -> bool:
        return not self.skipped[0]

    @property
    def unknowns(self) -> int:
        """How many coefficients are to be found, with those of the absorbed levels."""
        levels = 0 if self.absorbed is None else np.count_nonzero(self.absorbed.inverse_weights)
        return int(self.size - self.skipped.sum() + levels)

    def pooled(self, folds: Any) -> System:
        return replace(
            self, grams=self.grams[folds].sum(0)[None], rows=self.rows[folds].sum()[None]
        )

    def with_offsets(self, places: Indices) -> System:
        """With these terms taken from the target, as they stand in the data's units."""
        if not len(places):
            return self
        basis, skipped = np.eye(len(self.gram)), self.skipped.copy()
        basis[places, -1] = -np.ldexp(1.0, self.exponents[places] - self.exponents[-1])
        skipped[places] = True
        grams, offsets = basis.T @ self.grams @ basis, tuple(places.tolist())
        squares = np.append(self.squares[:-1], self.squares @ basis[:, -1] ** 2)
        return replace(
            self, grams=grams, squares=squares, skipped=skipped, basis=basis, offsets=offsets
        )

    def about_origins(self, vectors: Array) -> Array:
        """Combinations of the columns as they stand, as combinations of those in `grams`."""
        if self.origins is None:
            return vectors
        moved = vectors.copy()
        moved[..., 0, :] += self.origins @ vectors
        return moved

    def original(self, vectors: Array) -> Array:
        """Combinations of the first of these columns, as combinations of the design's."""
        if self.basis is not None:
            vectors = self.basis[: len(vectors), : len(vectors)] @ vectors
        if (absorbed := self.absorbed) is None:
            return vectors
        full = np.empty((len(vectors) + len(absorbed.levels), *vectors.shape[1:]))
        full[absorbed.rest[: len(vectors)]] = vectors
        full[absorbed.levels] = -absorbed.means[:, : len(vectors)] @ vectors
        return full


@dataclass(frozen=True, eq=False)
class InverseGram:
    """The inverse of the terms' cross-products: `factor @ factor.T` plus a diagonal."""

    factor: Array
    diagonal: Array | None = None

    def solve(self, vectors: Array) -> Array:
        product = self.factor @ (self.factor.T @ vectors)
        return product if self.diagonal is None else product + (vectors.T * self.diagonal).T

    def variances(self) -> Array:
        """Its diagonal."""
        own: Array = np.einsum("ij,ij->i", self.factor, self.factor)
        return own if self.diagonal is None else own + self.diagonal

    def whitened(self, rows: Rows) -> Array:
        """The rows in coordinates where the fitted ones are orthonormal."""
        if rows.sparse is None:
            return np.asarray((self.factor.T @ rows.dense.T[: len(self.factor)]).T)
        return rows.times(self._padded(self.factor, rows.width))

    def leverage(self, rows: Rows) -> Array:
        """Of each row, for a weight of one."""
        own, absorbed = self._own_leverage(rows), rows.absorbed_leverage
        return own if absorbed is None else own + absorbed

    def _own_leverage(self, rows: Rows) -> Array:
        if rows.large and rows.sparse is None and rows.dense.strides[0] == 8:
            from leastwrong.moments.row_kernels import squared_lengths

            return squared_lengths(rows.dense, *self._packed)
        white = self.whitened(rows)
        leverage: Array = np.einsum("ij,ij->i", white, white)
        if self.diagonal is not None:
            leverage += rows.sparse.power(2) @ self._padded(self.diagonal, rows.width)
        return leverage

    @cached_property
    def _packed(self) -> tuple[Array, Indices]:
        from leastwrong.moments.row_kernels import packed

        return packed(self.factor)

    @staticmethod
    def _padded(values: Array, width: int) -> Array:
        """With zeros for the targets."""
        return np.concatenate([values, np.zeros((width - len(values), *values.shape[1:]))])


@dataclass(frozen=True, eq=False)
class Solution:
    coefficients: Array  # 1 and the terms, by target; for the shifted columns
    rss: Array  # of each target, rescaled
    rank: float  # how many coefficients were free to fit the rows
    tail: Array | None = None  # the digits of `coefficients` beyond float64
    inverse_gram: InverseGram | None = None
    left_out: tuple[int, ...] = ()  # constant and redundant columns
    relations: Array | None = None  # for each of those, the combination that is zero on all rows
    shortest: bool = False  # many fits were as good, and this is the one of minimum norm
    bend_dofs: tuple[float, ...] = ()  # of each penalised curve

    @cached_property
    def to_residuals(self) -> Array:
        """For each target, the combination of all the columns that gives its residuals."""
        return residual_combinations(self.coefficients)


def residual_combinations(coefficients: Array) -> Array:
    targets = coefficients.shape[1]
    return np.concatenate([-coefficients, np.eye(targets) if targets > 1 else [[1.0]]])
