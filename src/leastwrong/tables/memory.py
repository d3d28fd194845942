"""A table whose rows are all in memory, as one batch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from leastwrong.parallel import cores
from leastwrong.tables.batch import Batch
from leastwrong.tables.column import Column
from leastwrong.tables.table import Table

SAMPLE_ROWS = 8_000
_BATCH_CELLS = 16_000_000  # ten milliseconds of work, so that the Python around it is nothing
_THREADED_CELLS = 600_000


class MemoryTable(Table):
    in_memory = True

    def __init__(self, name: str, columns: Mapping[str, Column], batch: Batch) -> None:
        self.name, self.columns, self.batch, self.rows = name, columns, batch, batch.size
        # Numbers need few rows to plan from. Telling free text from a category needs many.
        numeric = batch.matrix is not None or all(c.kind == "number" for c in columns.values())
        self._sampled = max(128, min(2_000, 40_000 // len(columns))) if numeric else SAMPLE_ROWS
        self.sampled_whole = self.rows <= self._sampled

    @cached_property
    def _sample(self) -> Batch:
        if self.sampled_whole:
            return self.batch
        return self.batch.take(spread_rows(self.rows, self._sampled))

    def sample(self, names: Sequence[str]) -> Batch:
        return self._sample

    def all_rows(self, names: Sequence[str]) -> Batch:
        return self.batch

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        batch = self.batch
        width = max(1, len(names))
        if batch.matrix is not None and batch.is_sparse:
            width = 1 + batch.matrix[1].nnz // max(1, self.rows)
        if len(batch.values) > len(names):
            batch = replace(batch, values={n: batch.values[n] for n in names if n in batch.values})
        if self.rows * width < _THREADED_CELLS:
            return iter([batch])
        # Each batch also costs a width-by-width matrix, which its rows must repay.
        rounds = -(-self.rows // (max(_BATCH_CELLS // width, 256 * width) * cores()))
        return batch.split(-(-self.rows // (rounds * cores() * 128)) * 128)


def spread_rows(rows: int, count: int) -> NDArray[np.intp]:
    """At most `count` of the rows, evenly spread, but out of step with any column that cycles."""
    index = np.arange(min(rows, count))
    return ((index + index * 0.6180339887498949 % 1) * max(1, rows / count)).astype(np.intp)
