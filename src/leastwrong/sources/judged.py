"""A table in memory, some of whose columns have to be judged and parsed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from leastwrong.errors import LeastwrongError
from leastwrong.sources.arrays import MemoryTable
from leastwrong.sources.batch import Batch
from leastwrong.sources.cells.judging import Judge, remarks_on
from leastwrong.sources.cells.parsing import as_text, parse
from leastwrong.sources.column import Column


class JudgedTable(MemoryTable):
    """`ready` holds the columns that need no parsing, and `cells` the others."""

    def __init__(
        self,
        name: str,
        columns: Mapping[str, Column],
        ready: Batch,
        cells: Mapping[str, pl.Series],
        judge: Judge,
        notes: Sequence[str] = (),
    ) -> None:
        self.name, self._cells, self._notes = name, cells, notes
        self._verdicts = judge.verdicts(cells, lambda _, row: self.locate([row])[0])
        judged = {name: verdict.column for name, verdict in self._verdicts.items()}
        values = dict(ready.values)
        self._unreadable: dict[str, dict[int, str]] = {}
        for column in judged.values():
            values[column.name], rows = parse(cells[column.name], column, judge.finite)
            if len(rows) and judge.lenient:
                texts = as_text(cells[column.name].gather(rows))
                self._unreadable[column.name] = dict(zip(rows.tolist(), texts, strict=True))
        super().__init__(name, {**columns, **judged}, Batch(values, ready.size))

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        for name in names:
            if problem := self.columns[name].problem:
                raise LeastwrongError(problem)
        for batch in super().batches(names):
            rows = range(batch.start, batch.start + batch.size)
            unreadable = {
                name: {row - batch.start: text for row, text in texts.items() if row in rows}
                for name, texts in self._unreadable.items()
                if name in names
            }
            yield Batch(batch.values, batch.size, batch.start, unreadable)

    def typed_batches(self, names: Sequence[str]) -> Iterator[tuple[pl.DataFrame, Batch]]:
        """The judged columns as they were given, beside each batch."""
        frame = pl.DataFrame(dict(self._cells))
        for batch in self.batches(names):
            yield frame.slice(batch.start, batch.size), batch

    def notes(self, names: Sequence[str]) -> list[str]:
        return [*self._notes, *remarks_on(self._verdicts, names)]
