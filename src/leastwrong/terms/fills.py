"""The numbers that stand in for blanks, and how sums change with them. No row is read again."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from leastwrong.moments.moments import Moments, Shift
from leastwrong.tables.batch import Batch
from leastwrong.terms.kinds.number import Number
from leastwrong.terms.plan import Plan


def filled_numbers(plan: Plan) -> list[str]:
    """The columns whose stand-in is their mean."""
    return [name for name in plan.markers if Number(name) in plan.place]


def with_true_fills(plan: Plan, moments: Moments) -> tuple[Plan, Moments]:
    """Move each stand-in to its column's mean over all the rows."""
    if not (names := filled_numbers(plan)):
        return plan, moments
    fills, shift, sums = dict(plan.fills), moments.shift, moments.total[0]
    for name in names:
        j, marker = plan.place[Number(name)], plan.markers[name]
        known_weight = (1 - shift.origin[marker]) * sums[0] - sums[1 + marker]
        if known_weight > 1e-12 * sums[0]:
            excess = (shift.origin[j] - fills[name]) * sums[0] + sums[1 + j] / shift.scale[j]
            fills[name] += float(excess / known_weight)
    moved = replace(plan, fills=fills)
    return moved, refilled(moments, plan, moved)


def refilled(moments: Moments, plan: Plan, moved: Plan) -> Moments:
    """The moments of `plan`'s columns, as they are with the stand-ins of `moved`.

    The filled cells all change by one amount, which is a multiple of the column that marks them.
    """
    blank = Batch({name: np.array([np.nan]) for name in filled_numbers(plan)}, 1)
    shift, change = moments.shift, np.eye(len(moments.total))
    for j, term in enumerate(plan.dense):
        if (name := term.base.column) is not None and name in blank.values:
            old, new = term.values(plan.reading(blank))[0], term.values(moved.reading(blank))[0]
            marker, step = plan.markers[name], (new - old) * shift.scale[j]
            change[[0, 1 + marker], 1 + j] = step * shift.origin[marker], step
    return moments.combined(change)


def with_new_blanks(plan: Plan, moments: Moments, names: Collection[str]) -> Plan:
    """Room for the first blank in these features, of which the rows so far had none."""
    places = {name: plan.place.get(Number(name)) for name in sorted(names)}
    means = {name: 0.0 if j is None else float(moments.mean[j]) for name, j in places.items()}
    return plan.keeping_blanks(means)


def with_markers(moments: Moments, old: Plan, new: Plan) -> Moments:
    """The moments of `old`'s columns as those of `new`'s. A new marker is zero in these rows."""
    if len(new.dense) == len(old.dense):
        return moments
    zeros = len(old.dense)  # the place of a column of them, after all the others
    places = [old.place.get(term, zeros) for term in new.dense]
    change = np.eye(1 + zeros, 2 + zeros)[:, [0, *(1 + place for place in places)]]
    shift = moments.shift
    origin, exponent, low, high = (
        np.append(values, 0)[places]
        for values in (shift.origin, shift.exponent, moments.low, moments.high)
    )
    return replace(moments.combined(change), shift=Shift(origin, exponent), low=low, high=high)
