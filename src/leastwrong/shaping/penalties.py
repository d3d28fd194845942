"""Solve with a penalty on each group of columns, and let the rows say how large each should be.

A column's coefficient is taken to be drawn about zero, with a variance that is its group's `size`
times its own profile, in units of the noise. Its penalty is one over that.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from leastwrong.moments.moments import Array, Indices
from leastwrong.shaping.columns import Columns

MOST_COLUMNS = 800  # a saved model holds a triangle of them, and each solve costs their cube
FAINT = 0.25  # signal over noise: a column with less is left at zero
UNPENALISED = 1e12
_STEADYING = 0.2  # degrees of freedom, of a belief that a group has the expected signal
_EXPECTED = 5  # over the noise
_ROUNDING = 1e-11  # of the diagonal, added so that rounding cannot leave a negative pivot


def strongest(variances: Array, gram: Array, faint: float = FAINT) -> Indices:
    """The columns that the rows can say something about, and not too many of them."""
    signal = variances * gram.diagonal()
    order = np.argsort(-signal, kind="stable")[:MOST_COLUMNS]
    return np.sort(order[signal[order] > faint])


@dataclass(frozen=True, eq=False)
class Factor:
    """Of the penalised cross-products of some columns."""

    lower: Array  # their Cholesky factor

    @classmethod
    def of(cls, matrix: Array) -> Factor:
        """`matrix` is overwritten."""
        matrix.flat[:: len(matrix) + 1] *= 1 + _ROUNDING
        lower, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the cross-products are not positive definite")
        return cls(lower)

    @classmethod
    def penalised(cls, gram: Array, active: Indices, variances: Array) -> Factor:
        matrix = gram.take(active, axis=0).take(active, axis=1)
        matrix.flat[:: len(active) + 1] += 1 / variances[active]
        return cls.of(matrix)

    def solve(self, right: Array) -> Array:
        return np.asarray(lapack.dpotrs(self.lower, right, lower=True)[0])

    @cached_property
    def inverse_root(self) -> Array:
        return np.asarray(lapack.dtrtri(self.lower, lower=True)[0])

    @cached_property
    def inverse_diagonal(self) -> Array:
        return np.asarray(np.einsum("ij,ij->j", self.inverse_root, self.inverse_root))

    @property
    def inverse(self) -> Array:
        lower = lapack.dlauum(self.inverse_root, lower=True)[0]
        inverse = lower + lower.T
        inverse.flat[:: len(lower) + 1] /= 2
        return np.asarray(inverse)


def resized(sizes: Array, signal: Array, dof: Array, rows: float) -> Array:
    """The Fellner-Schall step towards the sizes that make the rows most likely (REML).

    `signal` is a group's squared coefficients over their variances, and `dof` is how many of them
    the rows determine. The two are equal when the size is right.
    """
    new = (sizes * signal + _STEADYING * _EXPECTED / rows) / (dof + _STEADYING)
    return np.asarray(new.clip(1e-12, 1e10))


class Solution(NamedTuple):
    coefficients: Array
    active: Indices  # the columns that were solved for; the others are zero
    factor: Factor
    variances: Array

    @classmethod
    def of(cls, gram: Array, right: Array, variances: Array) -> Solution:
        active = strongest(variances, gram)
        factor = Factor.penalised(gram, active, variances)
        return cls(np.zeros(len(gram)), active, factor, variances).again(right)

    def again(self, right: Array) -> Solution:
        """For another right side."""
        coefficients = np.zeros(len(right))
        coefficients[self.active] = self.factor.solve(right[self.active])
        return self._replace(coefficients=coefficients)

    @property
    def dofs(self) -> Array:
        """How far the rows, and not the penalty, determine each active column: from 0 to 1."""
        return (1 - self.factor.inverse_diagonal / self.variances[self.active]).clip(0, 1)

    def evidence(self, columns: Columns, noise: float) -> Array:
        """For each column, about the log of how much likelier the rows are with its group."""
        squares = self.coefficients[self.active] ** 2 / self.factor.inverse_diagonal / noise
        each = (squares + np.log(np.maximum(1 - self.dofs, 1e-300))) / 2
        sums = np.bincount(columns.groups[self.active], each, columns.groups.max() + 1)
        return sums[columns.groups].astype(float)

    def by_group(self, columns: Columns, noise: float) -> tuple[Array, Array]:
        """For each column, its group's signal and degrees of freedom."""
        groups, count = columns.groups[self.active], columns.groups.max() + 1
        squares = self.coefficients[self.active] ** 2 / self.variances[self.active] / noise
        signal, dof = np.bincount(groups, squares, count), np.bincount(groups, self.dofs, count)
        return signal[columns.groups].astype(float), dof[columns.groups].astype(float)


def retuned(sizes: Array, columns: Columns, solution: Solution, noise: float, rows: int) -> Array:
    """Each column's next size. A group that has fallen silent stays so."""
    signal, dof = solution.by_group(columns, noise)
    new = resized(sizes, signal, dof, rows)
    return np.where((dof > 0) & (columns.owners > 0), new, sizes)
