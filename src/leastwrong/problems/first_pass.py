"""The first reduction over a table: its moments, its blanks and a sample."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from leastwrong.errors import LeastwrongError, RowError
from leastwrong.moments.accumulate import accumulate
from leastwrong.moments.block import InfiniteCell
from leastwrong.moments.moments import Moments, Shift
from leastwrong.problems.sample import Sample
from leastwrong.splits.split import Split
from leastwrong.tables.batch import Batch, blanks_in
from leastwrong.tables.table import Table
from leastwrong.terms.blocks import block_to_fit, in_parts
from leastwrong.terms.plan import Plan
from leastwrong.wording import quoted

_MOST_LEVELS = 2_000_000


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
    table: Table, plan: Plan, shift: Shift, split: Split, stride: int, also: tuple[str, ...] = ()
) -> Seen:
    """Samples one row in `stride`, or none for zero. Columns in `also` are only read."""
    seen = table.reduce([*plan.names, *also], partial(_see, plan, shift, split, stride), Seen.merge)
    return replace(seen, moments=seen.moments.pruned())


def moments_of(plan: Plan, shift: Shift, split: Split, batch: Batch) -> Moments:
    def of_part(part: Batch) -> Moments:
        block = block_to_fit(plan, part)
        block.keys = split.keys(part)
        return accumulate(block, shift, split)

    return reduce(Moments.merge, map(of_part, in_parts(plan, batch)))


def _see(plan: Plan, shift: Shift, split: Split, stride: int, batch: Batch) -> Seen:
    with naming_infinities(plan):
        moments = moments_of(plan, shift, split, batch)
    blanks = _blanks(plan, batch) if moments.count < batch.size else Counter()
    return Seen(moments, batch.size, blanks, Sample.of(batch, stride))


@contextmanager
def naming_infinities(plan: Plan) -> Iterator[None]:
    """The moments know a column only by its number."""
    try:
        yield
    except InfiniteCell as cell:
        position, column = cell.args
        raise RowError.infinite(quoted(plan.dense[column].label), position) from None


def _blanks(plan: Plan, batch: Batch) -> Counter[str]:
    """The rows that each column costs. A row with no target is not held against a feature."""
    found: Counter[str] = Counter()
    answered, inputs = np.ones(batch.size, bool), set(plan.inputs)
    for name in reversed(plan.names):
        if name not in plan.fills:
            blank = blanks_in(batch[name])
            found[name] = int(np.count_nonzero(blank & answered))
            if name not in inputs:
                answered &= ~blank
    return +found


def check_size(size: int) -> None:
    if size > _MOST_LEVELS:
        raise LeastwrongError(
            f"The design has over {_MOST_LEVELS:,} terms and levels, which is the limit. "
            "Leave out the column with the most levels."
        )


def check_sums(moments: Moments) -> None:
    levels = moments.levels
    if not np.isfinite(moments.total).all() or (levels and not np.isfinite(levels.own).all()):
        raise LeastwrongError(
            "The weights, or a product in the formula, are too large to square. "
            "Divide them by a power of ten."
        )
