"""Take fills, the terms' settings and a shift from a sample, and check them on the whole table."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from leastwrong.moments.block import Block, ends_of
from leastwrong.moments.moments import Array, Moments, Shift
from leastwrong.tables.batch import Batch
from leastwrong.terms.blocks import dense_pieces
from leastwrong.terms.fills import filled_numbers, with_true_fills
from leastwrong.terms.plan import Plan
from leastwrong.terms.term import Extent, Term

_MOST_RESCALING = 350  # powers of two between a column and its shift: its squares still fit
_MOST_OFFSET = 1e3  # times its variance, for a shifted column's mean square: three digits lost


def calibrated(plan: Plan, sample: Batch) -> Plan:
    """`plan` with a stand-in for each gappy column, and each term's settings."""
    if plan.plain:
        return plan
    if means := {name: _extent(sample.numbers(name)).mean for name in filled_numbers(plan)}:
        plan = replace(plan, fills=plan.fills | means)
    inputs = plan.reading(sample, strict=False)

    @cache
    def extent(value: Term) -> Extent:
        return _extent(value.values(inputs))

    terms = tuple(term.calibrated(extent) for term in plan.terms)
    return plan if terms == plan.terms else replace(plan, terms=terms)


def shift_for(plan: Plan, sample: Batch) -> Shift:
    unshifted = len(plan.features) if plan.sparse else 0
    pieces = dense_pieces(plan, plan.reading(sample, strict=False), plan.dense[unshifted:])
    extents = _extents(Block(pieces, sample.size, 0).stacked()[:, 1:])
    return Shift.around(*(np.pad(extents, ((0, 0), (unshifted, 0))) if unshifted else extents))


def design_shift(plan: Plan, shift: Shift) -> Shift:
    """Sums are always taken about a shift. With no intercept to take it up, the fit is not."""
    return shift if plan.intercept else Shift(np.zeros(len(shift.origin)), shift.exponent)


def corrected(plan: Plan, moments: Moments, sample: Batch) -> tuple[Plan, Shift] | None:
    """A better plan and shift, if the sample misled and these moments lost digits by it."""
    low, high, finite = moments.low, moments.high, np.isfinite(moments.total).all()
    mean = moments.mean if finite else low / 2 + high / 2
    if plan.fills and finite:  # a stand-in far from its column's mean is most of that column
        filled, after = with_true_fills(plan, moments)
        if (after.variance < moments.variance / 2).any():
            return filled, shift_for(filled, sample)

    def extent(value: Term) -> Extent:
        j = plan.place[value]
        return Extent(float(mean[j]), float(low[j]), float(high[j]))

    if not plan.plain and not all(term.suits(extent) for term in plan.terms):
        terms = tuple(
            term if term.suits(extent) else term.calibrated(extent) for term in plan.terms
        )
        plan = replace(plan, terms=terms)
        return plan, shift_for(plan, sample)
    if finite and _keeps_digits(moments):
        return None
    return plan, Shift.around(mean, low, high)


def _keeps_digits(moments: Moments) -> bool:
    size = np.frexp(np.maximum(-moments.low, moments.high))[1]
    if not (np.abs(size - moments.shift.exponent) < _MOST_RESCALING).all():
        return False
    squares = moments.total.diagonal()[1:] / moments.weight
    return bool(
        ((squares <= _MOST_OFFSET * moments.variance) | (moments.low == moments.high)).all()
    )


def _extent(values: Array) -> Extent:
    return Extent(*(float(figure[0]) for figure in _extents(values[:, None])))


def _extents(matrix: Array) -> tuple[Array, Array, Array]:
    """The mean, low and high of the finite values in each column; zeros where there are none."""
    low, high = ends_of(matrix)
    if math.isfinite(sum(low.tolist()) + sum(high.tolist())):
        return np.full(len(matrix), 1 / len(matrix)) @ matrix, low, high
    finite = np.isfinite(matrix)
    mean = (np.where(finite, matrix, 0) / np.maximum(1, finite.sum(axis=0))).sum(axis=0)
    filled = np.vstack([np.where(finite, matrix, mean), mean])
    return mean, filled.min(axis=0), filled.max(axis=0)
