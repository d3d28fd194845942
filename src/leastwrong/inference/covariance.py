"""How far the coefficients could be from the truth, as R's `lm` and `sandwich` define it."""

from dataclasses import dataclass, replace

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.inference.residuals import Residuals
from leastwrong.moments.block import picked
from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.moments.rows import Rows
from leastwrong.problems.options import Errors
from leastwrong.solvers.system import InverseGram
from leastwrong.terms.units import Units

_MOST_IN_MATRIX = 10_000  # coefficients: 800 MB


@dataclass(frozen=True, eq=False)
class Covariance:
    """The classical one: the inverse of the cross-products, times the residual variance."""

    inverse_gram: InverseGram
    scale: float

    def standard_errors(self, units: Units) -> Array:
        """For 1 and each term, in the data's units. NaN where there is none."""
        factor = units.unshifted(self.inverse_gram.factor)
        return units.rescaled(np.sqrt(self._variances(factor) * self.scale))

    def matrix(self, units: Units) -> Array:
        if units.design.size > _MOST_IN_MATRIX:
            raise LeastwrongError(
                f"The covariance of over {_MOST_IN_MATRIX:,} coefficients is too large a matrix "
                "to make. Use std_errors, which are the roots of its diagonal."
            )
        factor = units.unshifted(self.inverse_gram.factor)
        return units.rescaled(units.rescaled(self._matrix(factor) * self.scale).T)

    def _variances(self, factor: Array) -> Array:
        return InverseGram(factor, self.inverse_gram.diagonal).variances()

    def among(self, places: Indices, factor: Array) -> Covariance:
        """Of these coefficients alone, given a factor for them all, which may be in other units."""
        diagonal = picked(self.inverse_gram.diagonal, places)
        diagonal = diagonal if diagonal is not None and diagonal.any() else None
        return replace(self, inverse_gram=InverseGram(factor[places], diagonal))

    def of_combinations(self, combinations: Array) -> Array:
        """Each row combines the coefficients."""
        if self.inverse_gram.diagonal is None:  # combining first keeps the digits
            return self.scale * self._matrix(combinations @ self.inverse_gram.factor)
        return self.scale * combinations @ self._matrix(self.inverse_gram.factor) @ combinations.T

    def of_rows(self, rows: Rows) -> Array:
        """The variance of each row's fitted value."""
        return self.scale * self.inverse_gram.leverage(rows)

    def _matrix(self, factor: Array) -> Array:
        diagonal = self.inverse_gram.diagonal
        return factor @ factor.T if diagonal is None else factor @ factor.T + np.diag(diagonal)


@dataclass(frozen=True, eq=False)
class Meat:
    """The middle of a sandwich: cross-products of the rows, each with a weight of its own.

    The rows are whitened. Absorbed levels stay as they are, and so have two more parts.
    """

    whitened: Array
    mixed: Array | None = None  # coefficient, whitened column
    own: Array | None = None  # coefficient

    @classmethod
    def of(cls, inverse_gram: InverseGram, rows: Rows, whitened: Array, sizes: Array) -> Meat:
        """Each row's weight is the square of its size, which lets BLAS do half the products."""
        sized = whitened * sizes[:, None]
        if inverse_gram.diagonal is None:
            return cls(sized.T @ sized)
        absorbed, by_column = inverse_gram.diagonal > 0, rows.sparse.T
        mixed = (by_column @ (sized * sizes[:, None]))[: len(absorbed)] * absorbed[:, None]
        return cls(sized.T @ sized, mixed, (by_column @ sizes**2)[: len(absorbed)] * absorbed)

    def __add__(self, other: Meat) -> Meat:
        if self.mixed is None or self.own is None or other.mixed is None or other.own is None:
            return Meat(self.whitened + other.whitened)
        return Meat(self.whitened + other.whitened, self.mixed + other.mixed, self.own + other.own)

    def variances(self, factor: Array, diagonal: Array | None) -> Array:
        """The diagonal of the sandwich that it makes with this inverse."""
        variances: Array = np.einsum("ij,ij->i", factor @ self.whitened, factor)
        if diagonal is not None and self.mixed is not None and self.own is not None:
            variances += diagonal * (2 * np.einsum("ij,ij->i", self.mixed, factor))
            variances += diagonal**2 * self.own
        # Clustering by two columns subtracts, and may leave a variance below zero.
        rounding = 1e-12 * np.einsum("ij,ij,j->i", factor, factor, np.abs(self.whitened.diagonal()))
        return np.where(variances < -rounding, np.nan, variances.clip(0))

    def matrix(self, factor: Array, diagonal: Array | None) -> Array:
        matrix = factor @ self.whitened @ factor.T
        if diagonal is not None and self.mixed is not None and self.own is not None:
            across = diagonal[:, None] * self.mixed @ factor.T
            matrix += across + across.T + np.diag(diagonal**2 * self.own)
        return matrix


@dataclass(frozen=True, eq=False)
class Sandwich(Covariance):
    """Robust to residuals whose size differs from row to row."""

    meat: Meat
    undefined: Mask  # the coefficients that have no such error
    clustered: bool = False  # if so, the meat lacks what two absorbed levels share in a group

    def _variances(self, factor: Array) -> Array:
        variances = self.meat.variances(factor, self.inverse_gram.diagonal)
        return np.where(self.undefined, np.nan, variances)

    def _matrix(self, factor: Array) -> Array:
        diagonal = self.inverse_gram.diagonal
        if self.clustered and diagonal is not None and np.count_nonzero(diagonal) > 1:
            raise LeastwrongError(
                "With clustered errors, the levels of so large a category have standard errors but "
                "no covariances. Put it after a | in the formula, or test other terms."
            )
        matrix = self.meat.matrix(factor, diagonal)
        if len(factor) != len(self.undefined):
            return matrix + (np.nan if self.undefined.any() else 0)
        return np.where(self.undefined | self.undefined[:, None], np.nan, matrix)

    def among(self, places: Indices, factor: Array) -> Covariance:
        meat = Meat(
            self.meat.whitened, *(picked(p, places) for p in (self.meat.mixed, self.meat.own))
        )
        inverse_gram = super().among(places, factor).inverse_gram
        return replace(self, inverse_gram=inverse_gram, meat=meat, undefined=self.undefined[places])

    def of_rows(self, rows: Rows) -> Array:
        """`rows` have no target."""
        meat, diagonal, own = self.meat, self.inverse_gram.diagonal, None
        if diagonal is not None and meat.mixed is not None and meat.own is not None:
            absorbed = rows.sparse.multiply(diagonal > 0)  # a row has one such level at most
            meat = Meat(meat.whitened, absorbed @ meat.mixed, absorbed @ meat.own)
            own = absorbed @ diagonal
        variances = self.scale * meat.variances(self.inverse_gram.whitened(rows), own)
        if rows.sparse is None:
            return variances
        return np.where(abs(rows.sparse) @ self.undefined.astype(float) > 0, np.nan, variances)


@dataclass(frozen=True)
class RobustSums:
    meat: Meat
    lone: Meat | None  # of the rows that each determine a term, whose residuals say nothing

    @classmethod
    def of(cls, errors: Errors, inverse_gram: InverseGram, residuals: Residuals) -> RobustSums:
        rows, lone = residuals.rows, residuals.lone
        whitened = inverse_gram.whitened(rows)
        sizes = np.where(lone, 0, residuals.left_out if errors == "hc3" else residuals.values)
        if rows.weights is not None:
            sizes *= np.sqrt(rows.weights * residuals.leaving)
        meat = Meat.of(inverse_gram, rows, whitened, sizes)
        if errors != "hc3" or not lone.any():
            return cls(meat, None)
        some = rows.take(np.flatnonzero(lone))
        return cls(meat, Meat.of(inverse_gram, some, whitened[lone], np.sqrt(some.each_weight)))

    def __add__(self, other: RobustSums) -> RobustSums:
        lone = self.lone + other.lone if self.lone and other.lone else self.lone or other.lone
        return RobustSums(self.meat + other.meat, lone)

    def sandwich(self, inverse_gram: InverseGram, scale: float, units: Units) -> Sandwich:
        undefined = np.zeros(len(inverse_gram.factor), bool)
        if self.lone is not None:  # HC3 divides such a row's residual by zero
            raw = InverseGram(units.unshifted(inverse_gram.factor), inverse_gram.diagonal)
            undefined = self.lone.variances(raw.factor, raw.diagonal) > 1e-9 * raw.variances()
        return Sandwich(inverse_gram, scale, self.meat, undefined)
