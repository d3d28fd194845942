"""A plan together with the levels that the rows turned out to have: the model's columns."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from leastwrong.caching import cached
from leastwrong.design.evaluate import JOINT, Evaluator
from leastwrong.design.expression import BLANK_LEVEL, Expr, categories_in, label, parts_of
from leastwrong.design.plan import Plan
from leastwrong.moments.block import Block, InfiniteCell, one_hot, picked
from leastwrong.moments.folds import Folds
from leastwrong.moments.moments import Array, Indices, Labels, LevelSums, Shift
from leastwrong.moments.rows import Rows
from leastwrong.tables.batch import Batch
from leastwrong.tables.column import Column

BASELINE, UNSEEN = 0, -1  # stand in for the place of a level that has no column


class Slot(NamedTuple):
    """One column of the model: a term and, if it has categories, a level of each."""

    term: Expr
    levels: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        if not self.levels:
            return label(self.term)
        levels = iter(self.levels)
        return ":".join(
            f"{part.name}[{next(levels)}]" if part.op == "category" else label(part)
            for part in parts_of(self.term)
        )


def split_label(text: str, term: Expr) -> tuple[str, ...]:
    return tuple(text.split(JOINT)) if term.op == ":" and len(categories_in(term)) > 1 else (text,)


@dataclass(frozen=True, eq=False)
class Design:
    """Columns are placed in the order: 1, then `slots`, then the targets."""

    plan: Plan
    cells: Labels = ()  # the levels, or combinations of them, seen in each grouped term; in order
    baselines: dict[str, str] | None = None  # the first level of each category

    @classmethod
    def of(cls, plan: Plan, sums: LevelSums | None) -> Design:
        """The spellings of one level are joined, and it is spelt the commonest way."""
        if sums is None:
            return cls(plan)
        shown = {
            name: _shown(counts, plan.by_name[name])
            for name, counts in spellings(plan, sums).items()
        }
        cells = []
        for term, labels in zip(plan.grouped, sums.labels, strict=True):
            lookups = [shown[part.name] for part in categories_in(term)]
            if len(lookups) == 1:
                ranked = [lookups[0][text] for text in labels]
                cells.append(tuple(text for _, text in sorted(set(ranked))))
                continue
            combinations = {tuple(map(dict.__getitem__, lookups, t.split(JOINT))) for t in labels}
            in_order = sorted(combinations, key=lambda levels: levels[::-1])
            cells.append(tuple(JOINT.join(text for _, text in levels) for levels in in_order))
        baselines = {name: min(levels.values())[1] for name, levels in shown.items() if levels}
        return cls(plan, tuple(cells), baselines)

    @cached
    def _layout(self) -> tuple[list[Slot], list[int], list[Indices]]:
        slots: list[Slot] = []
        dense, grouped, cells = [0], [], iter(self.cells)
        for term in self.plan.terms:
            if not (categories := categories_in(term)):
                slots.append(Slot(term))
                dense.append(len(slots))
                continue
            firsts = [(self.baselines or {}).get(c.name) if c.value else None for c in categories]
            places = []
            for text in next(cells):
                levels = split_label(text, term)
                if any(map(operator.eq, levels, firsts)):
                    places.append(BASELINE)
                else:
                    slots.append(Slot(term, levels))
                    places.append(len(slots))
            grouped.append(np.array([*places, UNSEEN]))  # so that UNSEEN, as an index, gives itself
        return slots, dense, grouped

    @cached
    def slots(self) -> list[Slot]:
        return self._layout[0]

    @cached
    def names(self) -> list[str]:
        names = self.plan.plain or [slot.name for slot in self.slots]
        if "intercept" in names:  # that key is taken
            return ["`intercept`" if name == "intercept" else name for name in names]
        return names

    @cached
    def size(self) -> int:
        """The number of coefficients, with the intercept's."""
        return 1 + len(self.slots if self.plan.grouped else self.plan.terms)

    @cached
    def width(self) -> int:
        return self.size + len(self.plan.targets)

    @cached
    def places(self) -> Indices:
        """The places of 1, the dense features and the targets."""
        if not self.plan.grouped:
            return np.arange(self.width)
        return np.array([*self._layout[1], *range(self.size, self.width)])

    @cached
    def modelled(self) -> Any:
        """Which of the plan's dense columns have a place: all but the watched ones."""
        plan = self.plan
        if not plan.watched:
            return slice(None)
        return np.r_[: len(plan.features), len(plan.dense) - len(plan.targets) : len(plan.dense)]

    @cached
    def _by_spelling(self) -> list[dict[str, int]]:
        return [dict(zip(cells, range(len(cells)), strict=True)) for cells in self.cells]

    @cached
    def _by_key(self) -> list[dict[tuple[str, ...], int]]:
        return [
            {level_keys(self.plan, text, term): index for index, text in enumerate(cells)}
            for term, cells in zip(self.plan.grouped, self.cells, strict=True)
        ]

    @cached
    def _last_found(self) -> list[tuple[Labels, list[Indices]]]:
        return [((), [])]

    def cells_of(self, labels: Labels) -> list[Indices]:
        """For each grouped term, which of its `cells` each of these labels is, or UNSEEN."""
        last, found = self._last_found[0]
        if labels == last:  # the parts of a batch, or of a frame, share their labels
            return found
        found = []
        for group, (term, texts) in enumerate(zip(self.plan.grouped, labels, strict=True)):
            lookup = self._by_spelling[group]
            cells = np.fromiter(map(lookup.get, texts, repeat(UNSEEN)), np.int64, len(texts))
            for i in np.flatnonzero(cells == UNSEEN).tolist():
                cells[i] = self._by_key[group].get(level_keys(self.plan, texts[i], term), UNSEEN)
            found.append(cells)
        self._last_found[0] = labels, found
        return found

    def places_of(self, labels: Labels) -> list[Indices]:
        """For each grouped term, the places of these labels."""
        return list(map(np.take, self._layout[2], self.cells_of(labels)))

    def placed(self, block: Block) -> tuple[Indices, Array]:
        """For each row and grouped term, the place that it fills and the value there."""
        places = _by_row(self.places_of(block.labels), block)
        return places, np.where(places > BASELINE, 1.0 if block.values is None else block.values, 0)

    def rows(
        self,
        batch: Batch,
        shift: Shift,
        folds: Folds,
        precise: bool = False,
        positions: Indices | None = None,
    ) -> Rows:
        """The usable rows of a batch of the fitted table. A sample gives its `positions`."""
        plan, evaluator = self.plan, Evaluator(self.plan, batch)
        if positions is None:
            positions = batch.start + np.arange(batch.size)
        if plan.sparse:
            return self._sparse_rows(evaluator, shift, folds, positions)
        block = evaluator.block(plan.dense)
        matrix, low, high = block.shifted(shift)
        kept, tail = block.usable(low, high), None
        if precise:
            tail = self._tail(evaluator, block, matrix, shift)
        if plan.watched:
            columns = np.append(0, self.modelled + 1)
            matrix, tail = matrix.T[columns].T, None if tail is None else tail.T[columns].T
        matrix, tail = picked(matrix, kept), picked(tail, kept)
        positions = picked(positions, kept)
        sparse, cells, where = None, None, self.places if plan.grouped else slice(None)
        if plan.grouped:
            places, values = self.placed(block)
            cells = picked(_by_row(self.cells_of(block.labels), block), kept)
            sparse = one_hot(picked(places, kept).clip(0), picked(values, kept), self.width)
        which = folds.of(positions, picked(block.time, kept)) if folds.count > 1 else None
        weights = picked(block.weights, kept)
        return Rows(
            matrix, where, self.width, positions, sparse, weights, which, tail, batch.large, cells
        )

    def _tail(self, evaluator: Evaluator, block: Block, matrix: Array, shift: Shift) -> Array:
        """What rounding took from the shifted columns. This is exact, as the origin is coarse."""
        tail, origins = block.stacked(), np.append(0, shift.origin * shift.scale)
        if shift.rescales:
            tail[:, 1:] *= shift.scale
        tail -= matrix + origins
        for j, term in enumerate(self.plan.features if self.plan.bases else ()):
            if term.op == "power":
                tail[:, 1 + j] += evaluator.power_tail(term) * shift.scale[j]
        return tail

    def _sparse_rows(
        self, evaluator: Evaluator, shift: Shift, folds: Folds, positions: Indices
    ) -> Rows:
        from scipy.sparse import csr_array

        given, block = evaluator.sparse_features(), evaluator.block(self.plan.targets)
        if not given.has_canonical_format:  # two entries in one place would be squared apart
            given = given.copy()
            given.sum_duplicates()
        data, own = given.data.astype(float, copy=False), shift[: self.size - 1]
        if own.rescales or own.origin.any():  # only a column stored in every row has an origin
            data = own[given.indices].apply(data)
        parts = data, given.indices + 1, given.indptr
        sparse = csr_array(parts, shape=(block.size, self.width))
        matrix, low, high = block.shifted(shift[-len(self.plan.targets) :])
        try:
            kept = block.usable(low, high)
        except InfiniteCell as cell:
            raise InfiniteCell(cell.args[0], cell.args[1] - len(low)) from None
        if len(odd := (~np.isfinite(given.data)).nonzero()[0]):
            gappy = np.searchsorted(given.indptr, odd, side="right") - 1
            if (infinite := np.isinf(given.data[odd])).any():
                first = infinite.argmax()
                raise InfiniteCell(int(positions[gappy[first]]), int(given.indices[odd[first]]))
            kept = np.setdiff1d(np.arange(block.size) if kept is None else kept, gappy)
        which = folds.of(positions, block.time) if folds.count > 1 else None
        where = np.array([0, *range(self.size, self.width)])
        rows = Rows(matrix, where, self.width, positions, sparse, block.weights, which)
        return rows if kept is None else rows.take(kept)


def level_keys(plan: Plan, text: str, term: Expr) -> tuple[str, ...]:
    """What all the spellings of a grouped term's label have in common."""
    pairs = zip(categories_in(term), split_label(text, term), strict=True)
    return tuple(plan.by_name[part.name].key(level) for part, level in pairs)


def _by_row(by_label: list[Indices], block: Block) -> Indices:
    """For each row and grouped term, what its label has here. A row with none has UNSEEN."""
    assert block.codes is not None
    lookups = (np.append(values, UNSEEN) for values in by_label)
    return np.column_stack(list(map(np.take, lookups, block.codes.T)))


def spellings(plan: Plan, sums: LevelSums) -> dict[str, Counter[str]]:
    """For each category, how many rows have each spelling."""
    found: dict[str, Counter[str]] = {}
    counts = iter(sums.counts.tolist())
    for term, labels in zip(plan.grouped, sums.labels, strict=True):
        tallies = [found.setdefault(part.name, Counter()) for part in categories_in(term)]
        if len(tallies) == 1:
            tallies[0].update(dict(zip(labels, counts, strict=False)))
            continue
        for text, count in zip(labels, counts, strict=False):
            for tally, level in zip(tallies, text.split(JOINT), strict=True):
                tally[level] += count
    return found


def _shown(counts: Counter[str], column: Column) -> dict[str, tuple[int, str]]:
    """For each spelling, its level's rank and the spelling that stands for that level."""
    keys = dict(zip(counts, map(column.key, counts), strict=True))
    best: dict[str, str] = {}
    for text, key in keys.items():
        rival = best.setdefault(key, text)
        if (-counts[text], text) < (-counts[rival], rival):
            best[key] = text
    if column.matching == "loose":
        best = {key: " ".join(text.split()) for key, text in best.items()}
    levels = {key: (rank, best[key]) for rank, key in enumerate(in_level_order(best, column))}
    return {text: levels[key] for text, key in keys.items()}


def in_level_order(keys: Collection[str], column: Column) -> list[str]:
    """Those that the column's type declares, in its order; the rest, sorted; then the blank."""
    left = set(keys) - {BLANK_LEVEL}
    declared = [key for key in map(column.key, column.order) if key in left]
    left.difference_update(declared)
    rest = sorted(left, key=float if column.kind == "number" else None)
    if column.matching != "loose":
        rest.sort(key=str.casefold)
    return [*declared, *rest, *[BLANK_LEVEL] * (BLANK_LEVEL in keys)]
