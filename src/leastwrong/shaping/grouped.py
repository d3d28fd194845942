"""Searching rows that come in groups.

What a group's rows share would pass for evidence of any curve in a feature that they share too.
So the search gives each group a shrunken effect of its own, which is dropped afterwards.
"""

from dataclasses import replace

import numpy as np

from leastwrong.moments.moments import Indices, Mask
from leastwrong.shaping.draft import Draft
from leastwrong.shaping.examples import Examples
from leastwrong.tables.batch import Batch, Levels
from leastwrong.tables.column import Column
from leastwrong.terms.roster import numbered

_GROUP = "\0group"  # a name that no column has
_FIFTHS = 5
_ENOUGH_GROUPS = 100  # to judge by


def with_groups(examples: Examples, groups: Indices) -> Examples:
    distinct, codes = numbered(groups)
    levels, plan = Levels(codes, list(map(str, range(len(distinct))))), examples.plan
    return replace(
        examples,
        plan=replace(plan, columns=(*plan.columns, Column(_GROUP, "category", matching="exact"))),
        batch=Batch({**examples.batch.values, _GROUP: levels}, examples.size),
        roles=examples.roles._replace(alone=_GROUP),
    )


def without_groups(draft: Draft) -> Draft:
    """The other pieces stay as they were."""
    for crowd in (crowd for crowd in draft.crowds if crowd.axis.name == _GROUP):
        others = tuple(other for other in draft.crowds if other is not crowd)
        draft = replace(draft, crowds=others, fitted=draft.fitted - crowd.heights[crowd.nodes])
    is_own = np.array([any(a.name == _GROUP for a in b.axes) for b in draft.columns.blocks])
    return draft.only(~is_own[draft.columns.owners]).all_solved()


def has_group_features(examples: Examples, name: str) -> bool:
    """Whether some number is the same in all the rows that have one level of this category."""
    _, first, codes = np.unique(
        examples.inputs.levels(name).codes, return_index=True, return_inverse=True
    )
    numbers = (
        own
        for key, own in examples.batch.values.items()
        if key != name and not isinstance(own, Levels)
    )
    return any(np.array_equal(own, own[first][codes], equal_nan=True) for own in numbers)


def judged_fifths(folds: Indices, groups: Indices) -> list[Mask]:
    """The rows of each fifth of the groups, or of as many as it takes to judge by."""
    wanted = -(-_ENOUGH_GROUPS * _FIFTHS // len(numbered(groups)[0]))
    fifths = (folds % _FIFTHS == fifth for fifth in range(_FIFTHS))
    return [fifth for fifth in fifths if 0 < fifth.sum() < len(folds) - 2][:wanted]
