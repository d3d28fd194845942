"""A table in memory, some of whose columns have to be judged and parsed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leastwrong.errors import LeastwrongError
from leastwrong.forking import check_polars
from leastwrong.tables.batch import Batch, Cells
from leastwrong.tables.cells.judge import Judge, remarks_on
from leastwrong.tables.cells.parsing import parse, texts_at
from leastwrong.tables.column import Column
from leastwrong.tables.memory import MemoryTable, spread_rows
from leastwrong.tables.table import GLANCED_ROWS, Table


class JudgedTable(Table):
    """`ready` holds the columns that need no parsing. The `cells` are parsed when first used."""

    in_memory = True

    def __init__(
        self,
        name: str,
        columns: Mapping[str, Column],
        ready: Batch,
        cells: Mapping[str, pl.Series],
        judge: Judge,
        notes: Sequence[str] = (),
    ) -> None:
        self.name, self.rows = name, ready.size
        self._cells, self._judge, self._notes = cells, judge, notes
        self._verdicts = judge.verdicts(cells, lambda _, row: self.locate([row])[0])
        self.columns = {**columns, **{name: v.column for name, v in self._verdicts.items()}}
        self._ready, self._values = ready, dict(ready.values)
        self._unreadable: dict[str, dict[int, str]] = {}
        self.sampled_whole = self._parsed(()).sampled_whole

    def _parsed(self, names: Sequence[str]) -> MemoryTable:
        for name in names:
            if name not in self._values:
                cells = self._cells[name]
                self._values[name], rows = parse(cells, self.columns[name], self._judge.finite)
                if len(rows) and self._judge.lenient:
                    self._unreadable[name] = texts_at(cells, rows)
        unreadable = {name: texts for name, texts in self._unreadable.items() if name in names}
        batch = Batch({name: self._values[name] for name in names}, self.rows, 0, unreadable)
        return MemoryTable(self.name, self.columns, batch)

    def reading_as(self, columns: Sequence[Column]) -> Table:
        check_polars()
        known, ready = {column.name: column for column in columns}, dict(self._ready.values)
        cells = {name: pl.Series(np.asarray(ready.pop(name))) for name in known if name in ready}
        return JudgedTable(
            self.name,
            self.columns,
            Batch(ready, self.rows),
            {**self._cells, **cells},
            replace(self._judge, known={**self._judge.known, **known}),
            self._notes,
        )

    def sample(self, names: Sequence[str]) -> Batch:
        return self._parsed(names).sample(names)

    def glances(self, names: Sequence[str]) -> Iterator[Batch]:
        """A column that has not been parsed is parsed only in these rows."""
        for rows in (spread_rows(self.rows, GLANCED_ROWS), np.arange(GLANCED_ROWS)):
            values = {name: self._in_rows(name, rows) for name in names}
            yield Batch(values, len(rows))
            if self.rows <= GLANCED_ROWS:
                return

    def _in_rows(self, name: str, rows: NDArray[np.intp]) -> Cells:
        if name in self._values:
            return self._values[name][rows]
        return parse(self._cells[name].gather(rows), self.columns[name], self._judge.finite)[0]

    def _checked(self, names: Sequence[str]) -> MemoryTable:
        for name in names:
            if problem := self.columns[name].problem:
                raise LeastwrongError(problem)
        return self._parsed(names)

    def all_rows(self, names: Sequence[str]) -> Batch:
        return self._checked(names).batch

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        return self._checked(names).batches(names)

    def typed_batches(self, names: Sequence[str]) -> Iterator[tuple[pl.DataFrame, Batch]]:
        """The judged columns as they were given, beside each batch."""
        frame = pl.DataFrame(dict(self._cells))
        for batch in self.batches(names):
            yield frame.slice(batch.start, batch.size), batch

    def notes(self, names: Sequence[str]) -> list[str]:
        return [*self._notes, *remarks_on(self._verdicts, names)]
