"""A file, or a stretch of one, read under a table's names and kinds."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from leastwrong.errors import LeastwrongError
from leastwrong.tables.batch import Batch
from leastwrong.tables.cells.markers import stands_apart
from leastwrong.tables.cells.parsing import as_text, complaint, parse, texts_at
from leastwrong.tables.cells.vocabulary import Vocabulary
from leastwrong.tables.column import Column
from leastwrong.tables.formats.source import Chunk, Source
from leastwrong.tables.formats.totals import Reach
from leastwrong.tables.table import Misjudged, Table
from leastwrong.wording import quoted


@dataclass(frozen=True)
class Surprise:
    """What a full read met that the sample had not shown."""

    cells: tuple[Chunk, ...] = ()  # columns that hold cells which could not be read
    marker: bool = False  # a number that may stand for a blank
    total: bool = False  # a number so large that it may be a total of many rows


@dataclass(frozen=True)
class Part:
    """Small enough to send to another process, which can read it from a shared file system."""

    source: Source
    fields: Mapping[str, str]  # the table's name for a column -> this file's
    columns: Mapping[str, Column] = field(default_factory=dict)
    lenient: bool = False
    rejudge: Callable[[Surprise], Table] | None = None  # None if the sample was the whole table
    # The sample's range in each column that is watched for markers.
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    reaches: Mapping[str, Reach] = field(default_factory=dict)  # of those watched for totals
    vocabularies: defaultdict[str, Vocabulary] = field(
        default_factory=lambda: defaultdict(Vocabulary)
    )

    def count(self) -> int:
        """The number of data rows."""
        return sum(chunk.size for chunk in self.source.chunks((), {}))

    def batches(self, names: Sequence[str], start: int) -> Iterator[Batch]:
        """Its rows, the first of which is row `start` of the table."""
        self.check(names)
        for chunk in self.chunks(names, quickly=True):
            yield self.batch(chunk, names, start)
            start += chunk.size

    def levels_known(self) -> int:
        return sum(len(vocabulary.labels) for vocabulary in self.vocabularies.values())

    def check(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.fields:
                raise LeastwrongError(
                    f"There is no column {quoted(name)} in {self.source.name}, unlike in the other "
                    "files. Leave out that file, or the column with --exclude."
                )
            if problem := self.columns[name].problem:
                raise LeastwrongError(problem)

    def chunks(self, names: Iterable[str], quickly: bool = False) -> Iterator[Chunk]:
        """Cells as typed or, `quickly`, with plain numbers already parsed."""
        wanted = {self.fields[name]: name for name in names if name in self.fields}
        # A lenient read quotes the cells that it cannot use, so it needs their text.
        numbers = {
            own: column
            for own, name in (wanted.items() if quickly and not self.lenient else ())
            if (column := self.columns[name]).kind == "number"
            and not (column.unit or column.unit_word or column.duration or column.multiples)
        }
        return map(self.renamed, self.source.chunks(list(wanted), numbers))

    def renamed(self, chunk: Chunk) -> Chunk:
        cells = {name: chunk.cells[own] for name, own in self.fields.items() if own in chunk.cells}
        return replace(chunk, cells=cells)

    def batch(self, chunk: Chunk, names: Sequence[str], start: int) -> Batch:
        values, unreadable = {}, {}
        for name in names:
            values[name], rows = parse(
                chunk.cells[name], self.columns[name], vocabulary=self.vocabularies[name]
            )
            if len(rows):
                unreadable[name] = rows
        batch = Batch(values, chunk.size, start)
        surprise = self._surprise(batch)
        if self.rejudge and surprise.total:  # whose label may be the cell that was unreadable
            raise Misjudged(self.rejudge(surprise))
        if unreadable and not self.lenient:
            raise self._contradiction(
                chunk, {name: int(rows[0]) for name, rows in unreadable.items()}
            )
        if revision := self._revision(chunk, [n for n in names if self._gains_a_mark(chunk, n)]):
            raise revision
        if self.rejudge and surprise.marker:
            raise Misjudged(self.rejudge(surprise))
        texts = {name: texts_at(chunk.cells[name], rows) for name, rows in unreadable.items()}
        return replace(batch, unreadable=texts)

    def _gains_a_mark(self, chunk: Chunk, name: str) -> bool:
        """12% and 1.098 can be read, but what they mean among whole numbers has to be judged."""
        column, cells = self.columns[name], chunk.cells[name]
        if not (self.rejudge and column.kind == "number" and cells.dtype == pl.String):
            return False
        marks = ["%"] * (not column.unit) + ["."] * (not column.decimal)
        return bool(marks and cells.str.contains_any(marks).any())

    def _revision(self, chunk: Chunk, names: Sequence[str]) -> Exception | None:
        """Judge these columns again with the chunk in view. None if the first does not change."""
        if not (self.rejudge and names):
            return None
        cells = {
            name: as_text(chunk.cells[name])
            for name in names
            if not chunk.cells[name].dtype.is_float()
        }
        better = self.rejudge(Surprise((replace(chunk, cells=cells),)))
        if problem := better.columns[names[0]].problem:
            return LeastwrongError(problem)
        return Misjudged(better) if better.columns[names[0]] != self.columns[names[0]] else None

    def _contradiction(self, chunk: Chunk, rows: Mapping[str, int]) -> Exception:
        """An unreadable cell that changes no verdict is a typo."""
        name, *others = sorted(rows, key=rows.__getitem__)
        if revision := self._revision(chunk, [name, *others]):
            return revision
        cell = as_text(chunk.cells[name].slice(rows[name], 1))[0]
        return LeastwrongError(complaint(self.columns[name], cell, chunk.place(rows[name])))

    def _surprise(self, batch: Batch) -> Surprise:
        """What the ends of the watched columns show."""
        marker = total = False
        for name in batch.values.keys() & {*self.ranges, *self.reaches} if batch.size else ():
            ends = [float(end.reduce(batch.numbers(name))) for end in (np.fmin, np.fmax)]
            if name in self.ranges:
                marker |= any(stands_apart(end, *self.ranges[name]) for end in ends)
            if name in self.reaches and max(map(abs, ends)) > self.reaches[name].least:
                total |= self.reaches[name].is_passed(batch.numbers(name), batch.start)
        return Surprise(marker=marker, total=total)
