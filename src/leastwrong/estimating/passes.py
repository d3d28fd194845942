"""The two reductions over a table: the first pass, and any later one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import TypeVar

import numpy as np

from leastwrong.design.design import Design
from leastwrong.design.evaluate import Evaluator, in_parts
from leastwrong.design.expression import label
from leastwrong.design.plan import Plan
from leastwrong.errors import RowError
from leastwrong.estimating.route import check_size
from leastwrong.moments.accumulate import accumulate
from leastwrong.moments.block import InfiniteCell
from leastwrong.moments.folds import SAMPLED_RUN, Folds, sampled
from leastwrong.moments.moments import Array, Indices, Moments, Shift
from leastwrong.moments.rows import Rows, add_up
from leastwrong.tables.batch import Batch, Levels, stack
from leastwrong.tables.table import Table, changed
from leastwrong.wording import quoted

T = TypeVar("T")

_REREAD_CELLS = 120_000  # a later pass makes several copies, which should stay in the cache
_MOST_SAMPLED = 65_536


@dataclass(frozen=True)
class Sample:
    """Rows chosen by position alone, blanks and all."""

    batch: Batch
    positions: Indices
    stride: int
    thinned: int = 1  # only one stretch of rows in this many is still sampled

    @classmethod
    def of(cls, batch: Batch, stride: int) -> Sample:
        if stride == 1:
            rows = np.arange(batch.size)
        else:
            rows = (
                sampled(batch.start, batch.size, stride) - batch.start if stride else np.arange(0)
            )
        return cls(
            batch.take(rows), batch.start + rows, stride
        )  # a copy, so the caller's may change

    def merge(self, other: Sample) -> Sample:
        batch, positions = (
            stack([self.batch, other.batch]),
            np.append(self.positions, other.positions),
        )
        thinned = max(self.thinned, other.thinned) * (1 + (batch.size > _MOST_SAMPLED))
        if thinned > 1:  # the table is far longer than it seemed
            kept = np.flatnonzero(positions // (self.stride * SAMPLED_RUN) % thinned == 0)
            batch, positions = batch.take(kept), positions[kept]
        return Sample(batch, positions, self.stride, thinned)


@dataclass(frozen=True)
class Seen:
    moments: Moments
    rows: int  # with those left out
    blanks: Counter[str]  # by column, where rows were left out
    sample: Sample

    def merge(self, other: Seen) -> Seen:
        moments, sample = self.moments.merge(other.moments), self.sample.merge(other.sample)
        check_size(len(moments.levels.counts) if moments.levels else 0)
        return Seen(moments, self.rows + other.rows, self.blanks + other.blanks, sample)


def first_pass(
    table: Table, plan: Plan, shift: Shift, folds: Folds, stride: int, also: tuple[str, ...] = ()
) -> Seen:
    """Samples one row in `stride`, or none for zero. Columns in `also` are only read."""
    seen = table.reduce([*plan.names, *also], partial(_see, plan, shift, folds, stride), Seen.merge)
    return replace(seen, moments=_pruned(seen.moments)) if seen.moments.levels else seen


def _see(plan: Plan, shift: Shift, folds: Folds, stride: int, batch: Batch) -> Seen:
    with naming_infinities(plan):
        blocks = (Evaluator(plan, part).block(plan.dense) for part in in_parts(plan, batch))
        moments = reduce(Moments.merge, (accumulate(block, shift, folds) for block in blocks))
    blanks = _blanks(plan, batch) if moments.count < batch.size else Counter()
    return Seen(moments, batch.size, blanks, Sample.of(batch, stride))


@contextmanager
def naming_infinities(plan: Plan) -> Iterator[None]:
    """The moments know a column only by its number."""
    try:
        yield
    except InfiniteCell as cell:
        position, column = cell.args
        raise RowError.infinite(quoted(label(plan.dense[column])), position) from None


def _blanks(plan: Plan, batch: Batch) -> Counter[str]:
    """The rows that each column costs. A row with no target is not held against a feature."""
    found: Counter[str] = Counter()
    answered, inputs = np.ones(batch.size, bool), set(plan.inputs)
    for name in reversed(plan.names):
        if name not in plan.fills:
            cells = batch[name]
            blank = cells.codes < 0 if isinstance(cells, Levels) else cells != cells
            found[name] = int(np.count_nonzero(blank & answered))
            if name not in inputs:
                answered &= ~blank
    return +found


@dataclass(frozen=True)
class Passes:
    """A `Reread` of the table. One that was sampled whole is not read again."""

    table: Table
    design: Design
    shift: Shift
    folds: Folds
    sample: Sample
    whole: bool
    absorbed: int = 0  # levels that never become dense columns
    count: int | None = None  # the usable rows that the first pass found
    _rows: dict[bool, Rows] = field(default_factory=dict)

    def sampled(self, precise: bool = False) -> Rows:
        """The usable rows of the sample."""
        if True not in self._rows and precise not in self._rows:
            sample = self.sample
            self._rows[precise] = self.design.rows(
                sample.batch, self.shift, self.folds, precise, sample.positions
            )
        return self._rows[True in self._rows]

    def __call__(
        self, task: Callable[[Rows], T], merge: Callable[[T, T], T] = add_up, precise: bool = False
    ) -> T:
        if self.whole:
            return task(self.sampled(precise))
        design, shift, folds = self.design, self.shift, self.folds
        step = max(_REREAD_CELLS // (design.width - self.absorbed), 512, 2 * self.absorbed)

        def add(ours: tuple[int, T], theirs: tuple[int, T]) -> tuple[int, T]:
            return ours[0] + theirs[0], merge(ours[1], theirs[1])

        def over(batch: Batch) -> tuple[int, T]:
            parts = (design.rows(part, shift, folds, precise) for part in batch.split(step))
            return reduce(add, ((len(rows), task(rows)) for rows in parts))

        count, result = self.table.reduce(design.plan.names, over, add)
        if self.count not in (None, count):  # a query, or Dask, may read a file behind our back
            raise changed(self.table.name)
        return result

    def moments(self, change: Callable[[Rows], Rows], shift: Shift, folds: Folds) -> Moments:
        """The moments of the usable rows, with the weights and targets that `change` gives them."""
        design, own_shift, own_folds = self.design, self.shift, self.folds
        step = max(4 * _REREAD_CELLS // len(design.plan.dense), 4 * design.width)

        def of_part(batch: Batch) -> Moments:
            # Sums are kept by each level's label, which only a block has. So the changes are put
            # back into one, where a row that is left out weighs nothing.
            rows = change(design.rows(batch, own_shift, own_folds))
            weights, target = np.zeros((2, batch.size))
            weights[rows.positions - batch.start] = rows.each_weight
            values = np.ldexp(rows.dense[:, -1], own_shift.exponent[-1]) + own_shift.origin[-1]
            target[rows.positions - batch.start] = values
            block = Evaluator(design.plan, batch).block(design.plan.dense)
            pieces = [*block.pieces[:-1], target[:, None]]
            return accumulate(replace(block, pieces=pieces, weights=weights), shift, folds)

        def over(batch: Batch) -> Moments:
            return reduce(Moments.merge, map(of_part, batch.split(step)))

        if self.whole:
            return _pruned(over(self.sample.batch))
        return _pruned(self.table.reduce(design.plan.names, over, Moments.merge))


def _pruned(moments: Moments) -> Moments:
    return replace(moments, levels=moments.levels.pruned()) if moments.levels else moments


def sum_of_squares(misses: Array, rows: Rows) -> tuple[Array]:
    values = rows.times(misses)
    return (np.einsum("ij,ij->j", values, rows.weighted(values)),)
