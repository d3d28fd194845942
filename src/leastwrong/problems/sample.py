"""A bounded sample of a table, kept for its ranges, findings and charts."""

from dataclasses import dataclass

import numpy as np

from leastwrong.moments.hashing import SAMPLED_RUN, sampled
from leastwrong.moments.moments import Indices
from leastwrong.problems.options import Options
from leastwrong.tables.batch import Batch, stack
from leastwrong.terms.plan import Plan

_MOST_ROWS = 65_536
_CHEAP_CELLS = 300_000
_SHAPING_CELLS = 2_500_000
_WIDE, _VERY_WIDE = 200, 1_000  # dense columns


@dataclass(frozen=True)
class Sample:
    """Rows chosen by position alone, blanks and all."""

    batch: Batch
    positions: Indices
    stride: int  # one row in this many is sampled, or none for zero
    thinned: int = 1  # only one stretch of rows in this many is still sampled

    @classmethod
    def of(cls, batch: Batch, stride: int) -> Sample:
        """A copy, so the caller's rows may change."""
        rows = np.arange(batch.size if stride == 1 else 0)
        if stride > 1:
            rows = sampled(batch.start, batch.size, stride) - batch.start
        return cls(batch.take(rows), batch.start + rows, stride)

    def merge(self, other: Sample) -> Sample:
        batch = stack([self.batch, other.batch])
        positions = np.append(self.positions, other.positions)
        thinned = max(self.thinned, other.thinned)
        if batch.size > _MOST_ROWS:  # the table is far longer than it seemed
            thinned *= 2
        if thinned > 1:
            kept = np.flatnonzero(positions // (self.stride * SAMPLED_RUN) % thinned == 0)
            batch, positions = batch.take(kept), positions[kept]
        return Sample(batch, positions, self.stride, thinned)


def stride_for(rows: int, plan: Plan, options: Options, assessed: bool) -> int:
    """Sample thousands of rows for the ranges, but not so many cells that they cost time.

    A small table is kept whole even if the fit is not assessed, to save reading it again.
    """
    width, tested = len(plan.dense), options.holdout != "none"
    if tested:
        fewest = 4_096 if width <= _VERY_WIDE else 1_024
    else:
        fewest = 1_024 if width <= _WIDE else 512
    most = 16_384 if plan.sparse else min(4 * fewest, max(fewest, _CHEAP_CELLS // width))
    if options.shape == "auto" and not plan.sparse:
        most = max(most, min(_MOST_ROWS, _SHAPING_CELLS // width))
    if rows > most and not assessed:
        return 0
    return 1 << ((max(1, rows) - 1) // most).bit_length()
