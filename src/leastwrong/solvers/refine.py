"""Iterative refinement, with the residuals and the gradient kept to some 22 digits.

Every factor is cut into a head of about 20 bits and the rest. Products of heads add up exactly,
in any order, so BLAS does the work (Ozaki, Ogita, Oishi and Rump, 2012), and rounding touches
only the rest, which is a million times smaller.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from leastwrong.moments.extended import Pair, add, exact_sum
from leastwrong.moments.moments import Array
from leastwrong.moments.rows import Reread, Rows
from leastwrong.solvers.system import InverseGram, Solution

_MOST_ROUNDS = 4


def refine(solution: Solution, inverse_gram: InverseGram, reread: Reread, once: bool) -> Solution:
    """A well-conditioned system gains all its digits at `once`."""
    size = len(solution.coefficients)
    to_residuals, tail = solution.to_residuals, np.zeros(solution.to_residuals.shape)
    for _ in range(1 if once else _MOST_ROUNDS):
        (gradient, _), rss, gross = reread(
            partial(_gradient, to_residuals, tail), _merge, precise=True
        )
        step = np.zeros(to_residuals.shape)
        step[:size] = inverse_gram.solve(gradient[:size])
        to_residuals, tail = exact_sum(to_residuals, tail - step)
        rss = rss - np.einsum("ij,ij->j", step, gradient)
        if (np.abs(step) <= 1e-14 * np.abs(to_residuals)).all():
            break
    rss[rss < 1e-40 * gross] = 0  # below the precision kept here, so an exact fit
    return replace(solution, coefficients=-to_residuals[:size], tail=-tail[:size], rss=rss)


def _head(values: Array, exponent: Array) -> Array:
    """`values` rounded to multiples of 2**exponent."""
    magic = np.ldexp(1.5, exponent + 52)
    head: Array = values + magic
    head -= magic
    return head


def _gradient(to_residuals: Array, tail: Array, rows: Rows) -> tuple[Pair, Array, Array]:
    """The columns times the weighted residuals, the residuals' squares, and the targets'."""
    assert rows.tail is not None
    bits = (52 - max(len(rows), rows.width).bit_length()) // 2
    largest = np.zeros(rows.width)
    largest[rows.where] = np.abs(rows.dense).max(axis=0, initial=0)
    heads = rests = rows.sparse
    if rows.sparse is not None:
        np.maximum.at(largest, rows.sparse.indices, np.abs(rows.sparse.data))
    size = np.frexp(largest)[1]
    if rows.sparse is not None:
        heads, rests = rows.sparse.copy(), rows.sparse.copy()
        heads.data = _head(heads.data, size[heads.indices] - bits)
        rests.data -= heads.data
    dense = _head(rows.dense, size[rows.where] - bits)
    head = Rows(dense, rows.where, rows.width, rows.positions, heads)
    rest = Rows(rows.dense - dense + rows.tail, rows.where, rows.width, rows.positions, rests)

    top = np.frexp((np.abs(to_residuals).T * largest).max(axis=1))[1]
    coarse = _head(to_residuals, top - size[:, None] - bits + 1)
    values, low = exact_sum(
        head.times(coarse), head.times(to_residuals - coarse + tail) + rest.times(to_residuals)
    )
    weighted, low = rows.weighted(values), rows.weighted(low)

    coarse = _head(weighted, np.frexp(np.abs(weighted).max(axis=0, initial=0))[1] - bits)
    fine = head.transposed_times(weighted - coarse + low) + rest.transposed_times(weighted)
    targets = rows.dense[:, -to_residuals.shape[1] :]
    gross = np.einsum("ij,ij->j", targets, rows.weighted(targets))
    return (
        exact_sum(head.transposed_times(coarse), fine),
        np.einsum("ij,ij->j", values, weighted),
        gross,
    )


def _merge(a: tuple[Pair, Array, Array], b: tuple[Pair, Array, Array]) -> tuple[Pair, Array, Array]:
    return add(a[0], b[0]), a[1] + b[1], a[2] + b[2]
