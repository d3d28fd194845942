"""Least squares for many groups at once. It takes the easy ones, and says which are not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwrong.moments.moments import Array, Mask
from leastwrong.moments.stack import Stack

_GROWTH = 1e6  # leaves nine of the cross-products' fifteen digits
_TINY = 1e-250  # a smaller sum of squares may have lost some of its terms


@dataclass(frozen=True, eq=False)
class StackedSolution:
    """The last axis is the group."""

    coefficients: Array  # of 1 and the shifted terms
    factor: Array  # times its transpose, the inverse of the cross-products
    kept: Mask  # the coefficients that are not of a constant
    is_sound: Mask  # whether the sums kept enough digits, and no term follows from others

    @cached_property
    def least_leverage(self) -> Array:
        """What the intercept gives every row."""
        return np.asarray(self.factor[0, 0] ** 2)

    @property
    def rank(self) -> Array:
        return np.asarray(self.kept.sum(axis=0))


@np.errstate(all="ignore")
def solve_stack(stack: Stack, features: int, intercept: bool) -> StackedSolution:
    """Gram-Schmidt on the cross-products, a column at a time.

    The features are the first columns, and the target is the last.
    """
    gram, size, count = stack.cross, 1 + features, len(stack.rows)
    low, high = stack.low[:features], stack.high[:features]
    varies = high / 2 - low / 2 > 2.0**-51 * np.abs(high) if intercept else (low != 0) | (high != 0)
    kept = np.vstack([np.full(count, intercept), varies])
    factor, is_sound = np.zeros((size, size, count)), np.isfinite(gram[-1, -1])
    squares = np.einsum("iig->ig", gram)
    for j in range(size):
        earlier = factor[:j, :j]
        shares = np.einsum("ikg,ig->kg", earlier, gram[:j, j])
        part = np.vstack([-np.einsum("ikg,kg->ig", earlier, shares), np.ones(count)])
        pivot = gram[j, j] - np.square(shares).sum(axis=0)
        is_clear = pivot * _GROWTH > (np.square(part) * squares[: j + 1]).sum(axis=0)
        is_sound &= is_clear | ~kept[j]
        factor[: j + 1, j] = np.where(is_clear & kept[j], part / np.sqrt(pivot), 0)
    is_sound &= _keeps_digits(stack, squares, intercept)
    explained = np.einsum("ikg,ig->kg", factor, gram[:size, -1])
    return StackedSolution(np.einsum("ikg,kg->ig", factor, explained), factor, kept, is_sound)


def _keeps_digits(stack: Stack, squares: Array, intercept: bool) -> Mask:
    """A group may be lost beside a far larger one, which set the origin and the unit."""
    varies = stack.low < stack.high
    is_lost = (varies & (squares[1:] < _TINY)).any(axis=0)
    if intercept:
        is_lost |= varies[-1] & (stack.variances[-1] * squares[0] * _GROWTH < squares[-1])
    return np.asarray(~is_lost)
