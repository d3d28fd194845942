"""Rosters, and the effects of absorbed categories, to and from the records of the file."""

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.problems.fixed_effects import FixedEffects
from leastwrong.saving import schema
from leastwrong.saving.grids import restored_grid, saved_grid
from leastwrong.saving.schema import check_parts
from leastwrong.terms.design import Design
from leastwrong.terms.roster import Roster, Values
from leastwrong.terms.term import Columns


def saved_roster(roster: Roster) -> schema.Roster:
    parts = [
        schema.Values(part.column.name, part.listed, None)
        if isinstance(part.listed, tuple)
        else schema.Values(part.column.name, None, saved_grid(part.listed))
        for part in roster.parts
    ]
    return schema.Roster(parts, [crossing.tolist() for crossing in roster.crossings])


def restored_roster(saved: schema.Roster, columns: Columns) -> Roster:
    def listed(part: schema.Values) -> Array | tuple[str, ...]:
        return part.labels or restored_grid(part.numbers or b"", 1)[:, 0]

    parts = tuple(Values(columns[part.name], listed(part)) for part in saved.parts)
    check_parts(len(parts) == 1 + len(saved.crossings) and all(len(p.listed) for p in parts))
    return Roster(parts, tuple(np.array(crossing, np.int64) for crossing in saved.crossings))


def saved_effects(own: FixedEffects) -> schema.FixedEffects:
    roots = None if own.roots is None else saved_grid(own.roots.T)
    roster, weights = saved_roster(own.roster), saved_grid(own.weights)
    return schema.FixedEffects(roster, weights, saved_grid(own.effects), roots)


def restored_effects(saved: schema.FixedEffects, design: Design) -> FixedEffects:
    roster = restored_roster(saved.roster, design.plan.by_name)
    [weights], effects = (restored_grid(g, roster.size) for g in (saved.weights, saved.effects))
    check_parts(len(effects) == design.size)
    roots = None if saved.roots is None else np.zeros((roster.size, 0))
    if saved.roots:  # there are none if the largest category holds all the others
        roots = restored_grid(saved.roots, roster.size).T
    return FixedEffects(roster, weights, effects, roots)
