"""Tables that stand for another: with its rows changed, or kept in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from leastwrong.tables.batch import Batch
from leastwrong.tables.column import Column
from leastwrong.tables.memory import MemoryTable
from leastwrong.tables.table import Table

_KEPT_CELLS = 50_000_000  # 400 MB


class View(Table):
    """Its rows have the places, and its columns the notes, that they have in the `whole`."""

    def __init__(self, whole: Table) -> None:
        self.name, self.columns, self.rows = whole.name, whole.columns, whole.rows
        self.sampled_whole, self.in_memory, self.whole = False, whole.in_memory, whole

    def sample(self, names: Sequence[str]) -> Batch:
        return self.whole.sample(names)

    def reading_as(self, columns: Sequence[Column]) -> Table:
        """A fit that starts again from this table makes its views again."""
        return self.whole.reading_as(columns)

    def digests(self) -> list[tuple[str, str]]:
        return self.whole.digests()

    def notes(self, names: Sequence[str]) -> list[str]:
        return self.whole.notes(names)

    def locate(self, positions: Sequence[int]) -> list[str]:
        return self.whole.locate(positions)


class Changed(View):
    """Each batch goes through `change`, which `needs` some columns. The sample does not."""

    def __init__(
        self, whole: Table, change: Callable[[Batch], Batch], needs: Sequence[str]
    ) -> None:
        super().__init__(whole)
        self._change, self._needs = change, needs

    def _read(self, names: Sequence[str]) -> list[str]:
        return [name for name in dict.fromkeys([*names, *self._needs]) if name in self.columns]

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        return map(self._change, self.whole.batches(self._read(names)))

    def reduce[T](
        self, names: Sequence[str], task: Callable[[Batch], T], merge: Callable[[T, T], T]
    ) -> T:
        change = self._change
        return self.whole.reduce(self._read(names), lambda batch: task(change(batch)), merge)


def with_column(table: Table, name: str, values: NDArray[np.float64]) -> Table:
    """`values` has one for each row, by its position."""

    def change(batch: Batch) -> Batch:
        return replace(batch, values={**batch.values, name: batch.own(values)})

    return Changed(table, change, ())


def with_blanks(table: Table, name: str, positions: NDArray[np.int64]) -> Table:
    """A column of numbers made blank in these rows."""
    positions = np.sort(positions)

    def change(batch: Batch) -> Batch:
        first, last = np.searchsorted(positions, [batch.start, batch.start + batch.size])
        own = np.array(batch[name], float)
        own[positions[first:last] - batch.start] = np.nan
        return replace(batch, values={**batch.values, name: own})

    return Changed(table, change, [name])


class Kept(View):
    """Some of a table's rows, or all, in memory. `positions` are those that they had in it."""

    def __init__(
        self, whole: Table, batch: Batch, positions: NDArray[np.int64] | None = None
    ) -> None:
        super().__init__(whole)
        self._kept, self._positions = MemoryTable(whole.name, whole.columns, batch), positions
        self.rows, self.sampled_whole, self.in_memory = batch.size, self._kept.sampled_whole, True

    def _source(self, names: Sequence[str]) -> Table:
        """Any other column is read when it is first wanted."""
        batch = self._kept.batch
        if not (missing := [name for name in names if name not in batch.values]) or batch.matrix:
            return self._kept
        if self._positions is None:
            return self.whole
        more = self.whole.all_rows(missing).take(self._positions).values
        self._kept = MemoryTable(
            self.name, self.columns, replace(batch, values={**more, **batch.values})
        )
        return self._kept

    def sample(self, names: Sequence[str]) -> Batch:
        return self._source(names).sample(names)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        return self._source(names).batches(names)

    def glances(self, names: Sequence[str]) -> Iterator[Batch]:
        return self._source(names).glances(names)

    def all_rows(self, names: Sequence[str]) -> Batch:
        return self._source(names).all_rows(names)

    def locate(self, positions: Sequence[int]) -> list[str]:
        own = self._positions
        return self.whole.locate(positions if own is None else own[list(positions)].tolist())


def for_many_passes(table: Table, names: Sequence[str]) -> Table:
    """These columns are read once and kept, unless they are too large."""
    if table.in_memory or table.sampled_whole or table.rows * len(names) > _KEPT_CELLS:
        return table
    return Kept(table, table.all_rows(names))
