"""The different values of a column, or their combinations in several, each with a number.

A category in a design has a name and a slot for each level. A roster has neither, so it takes
millions of firms or patients at the speed of arrays.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.parallel import in_order
from leastwrong.tables.batch import Batch, Cells, Levels
from leastwrong.tables.column import Column
from leastwrong.tables.table import Table
from leastwrong.terms.inputs import level_name
from leastwrong.terms.kinds.category import Category

ABSENT = -1  # the number of a blank, or of a value that is not listed
_FEW = 100_000  # rows
_GLANCE = 20  # rows for each number, which show them all if they are shuffled and none is skipped
_SPARE = 8  # places in a table of whole numbers, for each number, beyond which it is searched


def _from_lowest(values: Any, lowest: float, highest: float, most: int) -> Indices | None:
    """How far each is above the lowest, if they are all whole and lie close together."""
    if not (highest - lowest <= _SPARE * most + _FEW and max(-lowest, highest) < 2**53):
        return None
    whole: Indices = np.ascontiguousarray(values, np.int64)
    if values.dtype.kind == "f" and not (whole == values).all():
        return None
    # A small fit is finished later, by when the user may have changed the array.
    return whole - int(lowest) if lowest or len(whole) <= _FEW else whole


def numbered(values: Any) -> tuple[Any, Indices]:
    """The different finite numbers, in order, and which of them each value is."""
    if not len(values):
        return values, np.zeros(0, np.int64)
    lowest, highest = float(values.min()), float(values.max())
    if not np.isfinite([lowest, highest]).all():
        known, codes = np.isfinite(values), np.full(len(values), ABSENT)
        distinct, codes[known] = numbered(values[known])
        return distinct, codes
    if (steps := _from_lowest(values, lowest, highest, len(values))) is None:
        return np.unique(values, return_inverse=True)
    present = np.zeros(int(highest - lowest) + 1, bool)
    present[steps[: _GLANCE * len(present)]] = True
    if not present.all():
        present[steps[_GLANCE * len(present) :]] = True
    codes = steps if present.all() else (present.cumsum() - 1).take(steps)
    return np.flatnonzero(present) + int(lowest), codes


def _places(listed: Any, values: Any) -> Indices:
    """Of each value among the `listed` ones, which are in order."""
    distinct, codes = numbered(values)
    places = np.searchsorted(listed, distinct).clip(0, len(listed) - 1)
    if len(distinct) == len(listed) and (listed == distinct).all():
        return codes
    return np.append(np.where(listed[places] == distinct, places, ABSENT), ABSENT).take(codes)


@dataclass(frozen=True, eq=False)
class Values:
    """Of one column, in order: its numbers, or a spelling of each of its levels."""

    column: Column
    listed: Array | tuple[str, ...]

    @classmethod
    def of(cls, column: Column, cells: Cells) -> tuple[Values, Indices]:
        if not isinstance(cells, Levels):
            distinct, codes = numbered(cells)
            return cls(column, distinct.astype(float)), codes
        category, columns = Category(column.name), {column.name: column}
        cells = cells.compacted()
        keys = list(map(column.key, cells.labels))
        spellings = dict(zip(reversed(keys), reversed(cells.labels), strict=True))
        ordered = category.in_order(spellings, columns)
        places = dict(zip(ordered, range(len(ordered)), strict=True))
        labels = tuple(category.tidied(map(spellings.__getitem__, ordered), columns))
        return cls(column, labels), np.array([*map(places.get, keys), ABSENT]).take(cells.codes)

    @cached_property
    def _by_key(self) -> dict[str, int]:
        return {self.column.key(str(text)): k for k, text in enumerate(self.listed)}

    def find(self, cells: Cells) -> Indices:
        if not isinstance(cells, Levels):
            is_listed = isinstance(self.listed, np.ndarray)
            return _places(self.listed, cells) if is_listed else np.full(len(cells), ABSENT)
        cells = cells.compacted()
        places = map(self._by_key.get, map(self.column.key, cells.labels), repeat(ABSENT))
        return np.array([*places, ABSENT]).take(cells.codes)

    def label(self, code: int) -> str:
        value = self.listed[code]
        return value if isinstance(value, str) else level_name(float(value), self.column)

    def cells(self, codes: Indices) -> Cells:
        if isinstance(self.listed, tuple):
            return Levels(codes, self.listed)
        return np.append(self.listed, np.nan).take(codes)

    def only(self, kept: Mask) -> Values:
        if isinstance(self.listed, tuple):
            return Values(self.column, tuple(compress(self.listed, kept)))
        return Values(self.column, self.listed[kept])


@dataclass(frozen=True, eq=False)
class Roster:
    parts: tuple[Values, ...]
    # For each part after the first, the combinations up to it that occur, in order. Each is the
    # number of the earlier combination, times the size of the part, plus the part's own number.
    crossings: tuple[Indices, ...] = ()

    @property
    def names(self) -> list[str]:
        return [part.column.name for part in self.parts]

    @property
    def name(self) -> str:
        return "^".join(self.names)

    @property
    def size(self) -> int:
        return len(self.crossings[-1] if self.crossings else self.parts[0].listed)

    def find(self, batch: Batch) -> Indices:
        codes, *others = (part.find(batch[part.column.name]) for part in self.parts)
        for own, part, crossing in zip(others, self.parts[1:], self.crossings, strict=True):
            codes = _places(crossing, _paired(codes, own, len(part.listed)))
        return codes

    def _apart(self, codes: Indices) -> list[Indices]:
        """The numbers of each column's own values."""
        found = []
        for part, crossing in zip(self.parts[:0:-1], self.crossings[::-1], strict=True):
            earlier, own = np.divmod(crossing[codes], len(part.listed))
            found.append(np.where(codes < 0, ABSENT, own))
            codes = np.where(codes < 0, ABSENT, earlier)
        return [codes, *reversed(found)]

    def cells(self, codes: Indices) -> dict[str, Cells]:
        """The inverse of `find`."""
        each = zip(self.parts, self._apart(codes), strict=True)
        return {part.column.name: part.cells(own) for part, own in each}

    @property
    def labels(self) -> list[tuple[str, ...]]:
        """For each of its entries, the value of each column."""
        each = zip(self.parts, self._apart(np.arange(self.size)), strict=True)
        return list(zip(*(map(part.label, own.tolist()) for part, own in each), strict=True))

    def only(self, kept: Mask) -> Roster:
        if not self.crossings:
            return Roster((self.parts[0].only(kept),))
        return Roster(self.parts, (*self.crossings[:-1], self.crossings[-1][kept]))


class Membership(NamedTuple):
    """A roster, and each row's number in it."""

    roster: Roster
    codes: Indices

    def crossed(self, part: Values, codes: Indices) -> Membership:
        pairs, index = numbered(_paired(self.codes, codes, len(part.listed)))
        if len(pairs) and pairs[0] == ABSENT:
            pairs, index = pairs[1:], index - 1
        return Membership(
            Roster((*self.roster.parts, part), (*self.roster.crossings, pairs)), index
        )


def _paired(codes: Indices, own: Indices, size: int) -> Indices:
    return np.where((codes < 0) | (own < 0), ABSENT, codes * size + own)


def membership_in(batch: Batch, column: Column) -> Membership:
    values, codes = Values.of(column, batch[column.name])
    return Membership(Roster((values,)), codes)


def memberships(table: Table, wanted: Sequence[Sequence[str]]) -> list[Membership]:
    """For each of these sets of columns, and every row of the table, in one pass."""
    names = list(dict.fromkeys(name for names in wanted for name in names))
    batch = table.all_rows(names)
    each = in_order if batch.size > _FEW else map
    alone = each(lambda name: membership_in(batch, table.columns[name]), names)
    by_name, found = dict(zip(names, alone, strict=True)), []
    for first, *others in wanted:
        membership = by_name[first]
        for roster, codes in map(by_name.__getitem__, others):
            membership = membership.crossed(roster.parts[0], codes)
        found.append(membership)
    return found
