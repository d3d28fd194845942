"""Later reductions over a table, for the few jobs that need its rows again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from leastwrong.errors import changed
from leastwrong.moments.accumulate import accumulate
from leastwrong.moments.moments import Indices, Moments, Shift
from leastwrong.moments.rows import Rows, add_up
from leastwrong.problems.design_rows import design_rows
from leastwrong.problems.sample import Sample
from leastwrong.splits.split import Split
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table
from leastwrong.terms.blocks import block_to_fit
from leastwrong.terms.design import Design

_CACHED_CELLS = 120_000  # a later pass makes several copies, which should stay in the cache


@dataclass(eq=False)
class Passes:
    """A `Reread` of the table. One that was sampled whole is not read again."""

    table: Table
    design: Design
    shift: Shift
    split: Split
    sample: Sample
    all_sampled: bool
    rows: int  # as the first pass found
    usable: int
    absorbed_count: int = 0  # levels that never become dense columns
    only: tuple[int, ...] | None = None  # the folds to read, if not all
    change: Callable[[Rows], Rows] | None = None  # what is done to the rows before any task
    entries: int = 0  # in a part's result, beyond those for the design's levels

    def __post_init__(self) -> None:
        self._sampled: Rows | None = None

    def sampled(self, precise: bool = False) -> Rows:
        """The usable rows of the sample. Precise ones serve for all that follows."""
        if self._sampled is None or (precise and self._sampled.tail is None):
            self._sampled = self._rows_of(self.sample.batch, precise, self.sample.positions)
        return self._sampled

    @cached_property
    def _rows_of(self) -> Callable[..., Rows]:
        """It holds no table, so that Dask can send it to a worker."""
        return partial(_rows_in, self.design, self.shift, self.split, self.only, self.change)

    def __call__[T](
        self, task: Callable[[Rows], T], merge: Callable[[T, T], T] = add_up, precise: bool = False
    ) -> T:
        if self.all_sampled:
            return task(self.sampled(precise))
        rows_of, dense = self._rows_of, self.design.width - self.absorbed_count
        # A part's result may have an entry for each level, which its rows must repay.
        step = max(_CACHED_CELLS // dense, 512, 2 * self.absorbed_count, 2 * self.entries)

        def add(ours: tuple[int, T], theirs: tuple[int, T]) -> tuple[int, T]:
            return ours[0] + theirs[0], merge(ours[1], theirs[1])

        def over(batch: Batch) -> tuple[int, T]:
            parts = (rows_of(part, precise) for part in batch.split(step))
            return reduce(add, ((len(rows), task(rows)) for rows in parts))

        usable, result = self.table.reduce(self.design.plan.names, over, add)
        if usable != self.usable:  # a query, or Dask, may read a file behind our back
            raise changed(self.table.name)
        return result

    def moments(self, change: Callable[[Rows], Rows], shift: Shift, split: Split) -> Moments:
        """The moments of the usable rows, with the weights and targets that `change` gives them."""
        plan, rows_of, own_shift = self.design.plan, self._rows_of, self.shift
        step = max(4 * _CACHED_CELLS // len(plan.dense), 4 * self.design.width)

        def of_part(batch: Batch) -> Moments:
            # Sums are kept by each level's label, which only a block has. So the changes are put
            # back into one, where a row that is left out weighs nothing.
            rows = change(rows_of(batch))
            weights, target = np.zeros((2, batch.size))
            weights[rows.positions - batch.start] = rows.each_weight
            values = np.ldexp(rows.dense[:, -1], own_shift.exponent[-1]) + own_shift.origin[-1]
            target[rows.positions - batch.start] = values
            block = block_to_fit(plan, batch)
            pieces = [*block.pieces[:-1], target[:, None]]
            block = replace(block, pieces=pieces, weights=weights, keys=split.keys(batch))
            return accumulate(block, shift, split)

        def over(batch: Batch) -> Moments:
            return reduce(Moments.merge, map(of_part, batch.split(step)))

        if self.all_sampled:
            return over(self.sample.batch).pruned()
        return self.table.reduce(plan.names, over, Moments.merge).pruned()


def _rows_in(
    design: Design,
    shift: Shift,
    split: Split,
    only: tuple[int, ...] | None,
    change: Callable[[Rows], Rows] | None,
    batch: Batch,
    precise: bool = False,
    positions: Indices | None = None,
) -> Rows:
    rows = design_rows(design, shift, split, batch, precise, positions)
    rows = rows if only is None else rows.in_folds(only)
    return rows if change is None else change(rows)
