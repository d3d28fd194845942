"""Choose fills, bases and shifts from a sample, and check them against the whole table."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from leastwrong.design.evaluate import Evaluator
from leastwrong.design.expression import Expr, column, label, leaves
from leastwrong.design.plan import Base, Plan
from leastwrong.moments.block import Block, ends_of
from leastwrong.moments.moments import Array, Moments, Shift
from leastwrong.tables.batch import Batch


def _extent(matrix: Array) -> tuple[Array, Array, Array]:
    """The mean, low and high of the finite values in each column; zeros where there are none."""
    low, high = ends_of(matrix)
    if math.isfinite(sum(low.tolist()) + sum(high.tolist())):
        return np.full(len(matrix), 1 / len(matrix)) @ matrix, low, high
    finite = np.isfinite(matrix)
    mean = (np.where(finite, matrix, 0) / np.maximum(1, finite.sum(axis=0))).sum(axis=0)
    filled = np.vstack([np.where(finite, matrix, mean), mean])
    return mean, filled.min(axis=0), filled.max(axis=0)


def _base(mean: float, low: float, high: float, centred: bool) -> Base:
    shift = Shift.around(np.array([mean]), np.array([low]), np.array([high]))
    centre = float(shift.origin[0]) if centred else 0.0
    return Base(centre, math.frexp(max(high / 2 - centre / 2, centre / 2 - low / 2))[1])


def _raised(plan: Plan) -> dict[str, Expr]:
    return {label(term.args[0]): term.args[0] for term in plan.terms if term.op == "power"}


def _is_centred(plan: Plan, value: Expr) -> bool:
    """Planning gives a value a first power only if its powers may be centred."""
    return Expr("power", "", (value,), 1) in plan.place


def calibrated(plan: Plan, sample: Batch) -> Plan:
    """`plan` with a stand-in for each gappy column and a base for each curve."""
    if plan.plain:
        return plan
    means = {
        name: float(_extent(sample.numbers(name)[:, None])[0][0])
        for name in plan.fills
        if plan.by_name[name].kind in ("number", "date") and column(name) in plan.place
    }
    plan = replace(plan, fills=plan.fills | means)
    evaluator, bases = Evaluator(plan, sample, strict=False), {}
    for name, value in _raised(plan).items():
        mean, low, high = (float(v[0]) for v in _extent(evaluator.value(value)[:, None]))
        bases[name] = _base(mean, low, high, _is_centred(plan, value))
    return replace(plan, bases=bases)


def design_shift(plan: Plan, shift: Shift) -> Shift:
    """Sums are always taken about a shift. With no intercept to take it up, the fit is not."""
    return shift if plan.intercept else Shift(np.zeros(len(shift.origin)), shift.exponent)


def shift_for(plan: Plan, sample: Batch) -> Shift:
    unshifted = len(plan.features) if plan.sparse else 0
    pieces = Evaluator(plan, sample, strict=False).pieces(plan.dense[unshifted:])
    extent = _extent(Block(pieces, sample.size, 0).stacked()[:, 1:])
    return Shift.around(*(np.pad(extent, ((0, 0), (unshifted, 0))) if unshifted else extent))


def corrected(plan: Plan, moments: Moments, sample: Batch) -> tuple[Plan, Shift] | None:
    """A better plan and shift, if the sample misled and these moments lost digits by it."""
    low, high, finite = moments.low, moments.high, np.isfinite(moments.total).all()
    mean = moments.mean if finite else low / 2 + high / 2
    if plan.fills and finite:  # a stand-in far from its column's mean is most of that column
        filled, after = with_true_fills(plan, moments)
        if (after.variance < moments.variance / 2).any():
            return filled, shift_for(filled, sample)
    bases = {}
    for name, value in _raised(plan).items() if plan.bases else ():
        j, old = plan.place[value], plan.bases[name]
        new = _base(mean[j], low[j], high[j], _is_centred(plan, value))
        moved = abs(new.centre - old.centre) > math.ldexp(1, new.exponent)
        if low[j] < high[j] and (moved or abs(new.exponent - old.exponent) > 8):
            bases[name] = new
    if bases:
        plan = replace(plan, bases=plan.bases | bases)
        return plan, shift_for(plan, sample)
    size = np.frexp(np.maximum(-low, high))[1]
    if finite and (np.abs(size - moments.shift.exponent) < 350).all():
        squares = moments.total.diagonal()[1:] / moments.weight
        if ((squares <= 1e3 * moments.variance) | (low == high)).all():
            return None
    return plan, Shift.around(mean, low, high)


def _gaps(plan: Plan) -> list[str]:
    return [t.name for t in plan.features if t.op == "blank" and column(t.name) in plan.place]


def with_true_fills(plan: Plan, moments: Moments) -> tuple[Plan, Moments]:
    """Move each stand-in to its column's mean over all the rows, without reading them again."""
    if not (gaps := _gaps(plan)):
        return plan, moments
    fills = dict(plan.fills)
    shift, sums = moments.shift, moments.total[0]
    for name in gaps:
        j, marker = plan.place[column(name)], plan.place[Expr("blank", name)]
        known = (1 - shift.origin[marker]) * sums[0] - sums[1 + marker]
        if known > 1e-12 * sums[0]:
            excess = (shift.origin[j] - fills[name]) * sums[0] + sums[1 + j] / shift.scale[j]
            fills[name] += float(excess / known)
    moved = replace(plan, fills=fills)
    return moved, refilled(moments, plan, moved)


def refilled(moments: Moments, plan: Plan, moved: Plan) -> Moments:
    """The moments of `plan`'s columns, as they are with the stand-ins of `moved`.

    The filled cells all change by one amount, which is a multiple of the column that marks them.
    """
    blank = Batch({name: np.array([np.nan]) for name in _gaps(plan)}, 1)
    shift, change = moments.shift, np.eye(len(moments.total))
    for j, expr in enumerate(plan.dense):
        if expr.op in ("column", "power") and (name := leaves(expr)[0].name) in blank.values:
            old, new = (Evaluator(p, blank).value(expr)[0] for p in (plan, moved))
            marker, step = plan.place[Expr("blank", name)], (new - old) * shift.scale[j]
            change[[0, 1 + marker], 1 + j] = step * shift.origin[marker], step
    return moments.combined(change)
