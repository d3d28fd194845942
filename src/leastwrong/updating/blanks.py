"""Make room in a model for the first blank in a feature, as a fit on all the rows would."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from leastwrong.design.expression import Expr, column, leaves
from leastwrong.design.plan import Plan
from leastwrong.moments.moments import Moments, Shift


def keeping_blanks(plan: Plan, moments: Moments, names: Collection[str]) -> Plan:
    """A category gets a level for the blank. Anything else gets a stand-in and a marking term."""
    terms, fills = list(plan.terms), dict(plan.fills)
    for name in sorted(names):
        last = max(j for j, term in enumerate(terms) if leaves(term)[0].name == name)
        place = plan.place.get(column(name))
        fills[name] = 0.0 if place is None else float(moments.mean[place])
        if terms[last].op != "category":
            terms.insert(last + 1, Expr("blank", name))
    return replace(plan, terms=tuple(terms), fills=fills)


def with_markers(moments: Moments, old: Plan, new: Plan) -> Moments:
    """The moments of `old`'s columns as those of `new`'s. A new marker is zero in these rows."""
    if len(new.dense) == len(old.dense):
        return moments
    added = len(old.dense)  # the place of a column of zeros, after all the others
    places = [old.place.get(expr, added) for expr in new.dense]
    change = np.eye(1 + added, 2 + added)[:, [0, *(1 + place for place in places)]]
    shift = moments.shift
    origin, exponent, low, high = (
        np.append(values, 0)[places]
        for values in (shift.origin, shift.exponent, moments.low, moments.high)
    )
    return replace(moments.combined(change), shift=Shift(origin, exponent), low=low, high=high)
