"""A plan together with the levels that the rows turned out to have: the model's columns."""

import operator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count, repeat
from typing import Any, NamedTuple

import numpy as np

from leastwrong.moments.block import Block
from leastwrong.moments.moments import Array, Indices, Labels, LevelSums
from leastwrong.terms.blocks import split_label
from leastwrong.terms.plan import Plan
from leastwrong.terms.spellings import joined_levels, level_keys
from leastwrong.terms.term import Term

REFERENCE, UNSEEN = 0, -1  # stand in for the place of a level that has no column


class Slot(NamedTuple):
    """One column of the model: a term and, if it has groupings, a level of each."""

    term: Term
    levels: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.term.column_name(self.levels)


class _Layout(NamedTuple):
    slots: list[Slot]
    dense: list[int]  # the places of 1 and the dense features
    grouped: list[Indices]  # for each grouped term, the place of each level
    widths: list[int]  # how many columns each term has


class LevelFinder:
    """Finds which of a design's levels each label of a batch is.

    It remembers its last answer, since the parts of a batch, or of a frame, share their labels.
    """

    def __init__(self, plan: Plan, levels: Labels) -> None:
        self._plan, self._levels = plan, levels
        self._by_spelling = [dict(zip(own, range(len(own)), strict=True)) for own in levels]
        self._last: tuple[Labels, list[Indices]] = (), []

    @cached_property
    def _by_key(self) -> list[dict[tuple[str, ...], int]]:
        return [
            {key: index for index, key in enumerate(level_keys(term, own, self._plan.by_name))}
            for term, own in zip(self._plan.grouped, self._levels, strict=True)
        ]

    def __call__(self, labels: Labels) -> list[Indices]:
        """For each grouped term, the index of each label's level, or UNSEEN."""
        asked, found = self._last
        if labels != asked:
            found = [self._indices(group, texts) for group, texts in enumerate(labels)]
            self._last = labels, found
        return found

    def _indices(self, group: int, texts: tuple[str, ...]) -> Indices:
        exact = map(self._by_spelling[group].get, texts, repeat(UNSEEN))
        indices = np.fromiter(exact, np.int64, len(texts))
        if others := np.flatnonzero(indices == UNSEEN).tolist():
            unmatched = tuple(texts[i] for i in others)
            keys = level_keys(self._plan.grouped[group], unmatched, self._plan.by_name)
            indices[others] = [self._by_key[group].get(key, UNSEEN) for key in keys]
        return indices


@dataclass(frozen=True, eq=False)
class Design:
    """Columns are placed in the order: 1, then `slots`, then the targets."""

    plan: Plan
    levels: Labels = ()  # those, or the combinations of them, seen in each grouped term; in order
    firsts: dict[str, str] = field(default_factory=dict)  # each grouping's first level, by label

    @classmethod
    def of(cls, plan: Plan, sums: LevelSums | None) -> Design:
        return cls(plan) if sums is None else cls(plan, *joined_levels(plan, sums))

    @cached_property
    def _layout(self) -> _Layout:
        layout, levels = _Layout([], [0], [], []), iter(self.levels)
        slots = layout.slots
        for term in self.plan.terms:
            before = len(slots)
            if term.groupings:
                layout.grouped.append(self._place_levels(term, next(levels), slots))
            else:
                slots.append(Slot(term))
                layout.dense.append(len(slots))
            layout.widths.append(len(slots) - before)
        return layout

    def _place_levels(self, term: Term, labels: tuple[str, ...], slots: list[Slot]) -> Indices:
        """Adds a slot for each level that is not a reference."""
        references = [self.firsts.get(g.label) if g.has_reference else None for g in term.groupings]
        places = []
        for text in labels:
            levels = split_label(text, len(references))
            if any(map(operator.eq, levels, references, strict=False)):
                places.append(REFERENCE)
            else:
                slots.append(Slot(term, levels))
                places.append(len(slots))
        return np.array([*places, UNSEEN])  # so that UNSEEN, as an index, gives itself

    @cached_property
    def slots(self) -> list[Slot]:
        return self._layout.slots

    def by_slot(self, values: list[Any]) -> Any:
        """From a value for each term to one for each of its columns."""
        return np.repeat(values, self._layout.widths) if self.plan.grouped else np.array(values)

    @property
    def degrees(self) -> Indices:
        """Of 1 and each column."""
        return np.append(0, self.by_slot([term.degree for term in self.plan.terms])).astype(int)

    @cached_property
    def names(self) -> list[str]:
        """Of the coefficients after the intercept's. They are keys, so no two are the same."""
        names = self.plan.plain or [term.column_name(levels) for term, levels in self.slots]
        if "intercept" in names:
            names = ["`intercept`" if name == "intercept" else name for name in names]
        return names if self.plan.plain or len(set(names)) == len(names) else _numbered(names)

    @cached_property
    def size(self) -> int:
        """The number of coefficients, with the intercept's."""
        return 1 + len(self.slots if self.plan.grouped else self.plan.terms)

    @cached_property
    def width(self) -> int:
        return self.size + len(self.plan.targets)

    @cached_property
    def places(self) -> Indices:
        """The places of 1, the dense features and the targets."""
        if not self.plan.grouped:
            return np.arange(self.width)
        return np.array([*self._layout.dense, *range(self.size, self.width)])

    @cached_property
    def feature_places(self) -> Indices:
        return self.places[1 : 1 + len(self.plan.features)]

    @cached_property
    def offset_places(self) -> Indices:
        return self.feature_places[self.plan.offsets]

    @cached_property
    def level_places(self) -> list[Indices]:
        """For each grouped term, the place of each of its `levels`."""
        return [places[:-1] for places in self._layout.grouped]

    @cached_property
    def modelled(self) -> Any:
        """Which of the plan's dense columns have a place: all but the watched ones."""
        plan = self.plan
        if not plan.watched:
            return slice(None)
        return np.r_[: len(plan.features), len(plan.dense) - len(plan.targets) : len(plan.dense)]

    @cached_property
    def find_levels(self) -> LevelFinder:
        return LevelFinder(self.plan, self.levels)

    def places_of(self, labels: Labels) -> list[Indices]:
        """For each grouped term, the places of these labels."""
        return list(map(np.take, self._layout.grouped, self.find_levels(labels), strict=True))

    def placed(self, block: Block) -> tuple[Indices, Array]:
        """For each row and grouped term, the place that it fills and the value there."""
        places = by_row(self.places_of(block.labels), block)
        values = 1.0 if block.values is None else block.values
        return places, np.where(places > REFERENCE, values, 0)


def at_levels(by_place: Array, places: Indices) -> Array:
    """The value in each of these places, or zero for a level that has no column."""
    return np.where(places > REFERENCE, by_place[places], 0)


def _numbered(names: list[str]) -> list[str]:
    """A column may be called `a:b`, say, beside the product of a and b."""
    found: dict[str, None] = {}
    for name in names:
        spellings = chain([name], (f"{name} ({k})" for k in count(2)))
        found[next(spelling for spelling in spellings if spelling not in found)] = None
    return list(found)


def by_row(by_label: list[Indices], block: Block) -> Indices:
    """For each row and grouped term, what its label has here. A row with none has UNSEEN."""
    assert block.codes is not None
    lookups = (np.append(values, UNSEEN) for values in by_label)
    return np.column_stack(list(map(np.take, lookups, block.codes.T, strict=True)))
