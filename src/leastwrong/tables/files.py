"""Files as one table."""

import io
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import IO, Any

import polars as pl
from numpy.typing import NDArray

from leastwrong.atomic import PathLike
from leastwrong.forking import check_polars
from leastwrong.tables.batch import Batch, Cells, stack
from leastwrong.tables.cells.judge import Judge, remarks_on
from leastwrong.tables.cells.parsing import as_text, parse
from leastwrong.tables.column import Column, Reading
from leastwrong.tables.file_sample import Sample, draw_sample, judge_files, match_files
from leastwrong.tables.formats.folders import with_folder_columns
from leastwrong.tables.formats.readers import open_source
from leastwrong.tables.formats.source import Chunk, Source, joined
from leastwrong.tables.formats.totals import Reach, gains_a_label
from leastwrong.tables.headers import placeholder
from leastwrong.tables.inputs import Input, open_input, open_stream, unchanging
from leastwrong.tables.parts import Part, Surprise
from leastwrong.tables.paths import expand
from leastwrong.tables.progress import progress
from leastwrong.tables.table import Table
from leastwrong.wording import counted

_MOST_NOTES = 8  # a thousand files may each have a title


def open_files(
    paths: Sequence[PathLike], reading: Reading, known: Sequence[Column] = (), lenient: bool = False
) -> FileTable:
    """Files, folders, globs or "-". `known` are a model's columns; `lenient` blanks bad cells."""
    files = expand(paths)
    alike = len({file.name for file in files}) < len(files)
    inputs = [open_input(file, str(file) if alike else file.name) for file in files]
    filled = [file for file in inputs if file.size]  # a job with no rows leaves an empty file
    return _open_inputs(filled or inputs, reading, known, lenient)


def open_file_object(
    stream: IO[Any], reading: Reading, known: Sequence[Column], lenient: bool
) -> FileTable:
    if isinstance(stream, io.TextIOBase):  # it is decoded already
        reading = replace(reading, encoding="utf-8")
    return _open_inputs([open_stream(stream, "the stream")], reading, known, lenient)


def _open_inputs(
    inputs: Sequence[Input], reading: Reading, known: Sequence[Column], lenient: bool
) -> FileTable:
    check_polars()
    names = [column.name for column in known]
    with unchanging(inputs):
        sources = [open_source(file, reading, names, lenient) for file in inputs]
        sources = with_folder_columns(sources, inputs)
        request = _Request(tuple(sources), reading, tuple(known), lenient, tuple(inputs))
        table = FileTable(request)
        return request.rejudge(Surprise(total=True)) if table.may_hold_totals else table


def open_query(
    query: pl.LazyFrame, reading: Reading, known: Sequence[Column], lenient: bool
) -> FileTable:
    """A lazy Polars frame, which may be larger than memory, streams like a file."""
    from leastwrong.tables.formats.columnar import open_columnar

    check_polars()
    source = open_columnar("the frame", query)
    return FileTable(_Request((source,), reading, tuple(known), lenient, markers=False))


@dataclass(frozen=True)
class _Request:
    """All that is needed to open the table again, in this process or another."""

    sources: tuple[Source, ...]
    reading: Reading
    known: tuple[Column, ...]
    lenient: bool
    files: tuple[Input, ...] = ()
    markers: bool = True
    surprise: Surprise = field(default_factory=Surprise)

    def rejudge(self, new: Surprise) -> FileTable:
        old, sources = self.surprise, self.sources
        if new.total:
            sources = tuple(source.without_totals() for source in sources)
        surprise = Surprise(old.cells + new.cells, old.marker or new.marker, old.total or new.total)
        return FileTable(replace(self, sources=sources, surprise=surprise))


@dataclass
class _Log:
    """What one pass has seen of the rows."""

    starts: list[int] = field(default_factory=list)
    places: list[Callable[[int], str]] = field(default_factory=list)
    rows: int = 0
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def add(self, chunk: Chunk) -> None:
        self.starts.append(self.rows)
        self.places.append(chunk.place)
        self.rows += chunk.size
        self.counts.update(chunk.counts)
        self.notes += chunk.notes


class FileTable(Table):
    large_cells = 20_000_000  # a file is often fitted once, and most of that time is parsing

    def __init__(self, request: _Request) -> None:
        sources, reading = request.sources, request.reading
        self._request, self.files = request, request.files
        self.name = sources[0].name if len(sources) == 1 else f"the {len(sources):,} files"
        self.guessed_encoding = any(source.guessed_encoding for source in sources)
        parts = match_files(sources, request.known)
        self._sample = sample = draw_sample(parts)
        self.rows, self.sampled_whole = sample.rows, sample.whole
        separators = {source.separator for source in sources}
        judge = Judge(
            reading,
            {column.name: column for column in request.known},
            request.lenient,
            separator=sources[0].separator if len(separators) == 1 else None,
            typed=all(source.typed for source in sources),
        )
        markers = request.markers and "none" not in reading.missing
        self._verdicts, ranges, numbers = judge_files(
            parts, sample, judge, request.surprise, markers
        )
        searching = not (request.lenient or request.surprise.total or judge.typed)
        watched = numbers if searching else {}
        reaches = {name: Reach.of(values, len(sources) == 1) for name, values in watched.items()}
        worded = [name for name, v in self._verdicts.items() if v.column.kind == "category"]
        self.may_hold_totals = searching and _hints_at_totals(sample, reaches, watched, worded)
        # A separator at the end of every line leaves a column that nobody meant.
        self.columns = {
            name: verdict.column
            for at, (name, verdict) in enumerate(self._verdicts.items())
            if not (verdict.column.kind == "empty" and name == placeholder(at) and sample.whole)
        }
        self._reader = replace(
            parts[0],
            columns=self.columns,
            lenient=request.lenient,
            rejudge=None if sample.whole or request.lenient else request.rejudge,
            ranges=ranges,
            reaches=reaches,
        )
        self._parts = [replace(self._reader, source=p.source, fields=p.fields) for p in parts]
        self._parsed: dict[str, Cells] = {}
        self._log = _Log()
        for _, chunk in sample.chunks if sample.whole else ():
            self._log.add(chunk)

    def __reduce__(self) -> tuple[Any, ...]:
        return FileTable, (self._request,)

    def reading_as(self, columns: Sequence[Column]) -> FileTable:
        known = {column.name: column for column in (*self._request.known, *columns)}
        with unchanging(self.files):
            return FileTable(replace(self._request, known=tuple(known.values())))

    def digests(self) -> list[tuple[str, str]]:
        return [(file.name, digest) for file in self.files if (digest := file.digest())]

    def parts(self) -> list[Part]:
        """Stretches of the table, in order, that other processes can read by themselves."""
        return [replace(part, source=s) for part in self._parts for s in part.source.split()]

    def sample(self, names: Sequence[str]) -> Batch:
        chunks = [chunk for _, chunk in self._sample.chunks]
        for name in names:
            if name not in self._parsed:
                cells = [_or_blank(chunk, name) for chunk in chunks] or [pl.Series(dtype=pl.String)]
                if len({piece.dtype for piece in cells}) == 1:
                    cells = [pl.concat(cells)]
                parsed = [Batch({name: parse(c, self.columns[name])[0]}, len(c)) for c in cells]
                self._parsed[name] = stack(parsed)[name]
        return Batch({name: self._parsed[name] for name in names}, sum(c.size for c in chunks))

    def glances(self, names: Sequence[str]) -> Iterator[Batch]:
        yield self.sample(names)  # which is made of runs

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        if self.sampled_whole and not self._request.lenient:
            self._check(names)
            yield self.sample(names)
        else:
            yield from (batch for _, batch in self._read(names, typed=False))

    def typed_batches(self, names: Sequence[str]) -> Iterator[tuple[pl.DataFrame, Batch]]:
        """Each batch beside all the columns of its rows, as they were typed."""
        types: dict[str, set[pl.DataType]] = {name: set() for name in self.columns}
        for _, chunk in self._sample.chunks:
            for name in chunk.cells.keys() & types.keys():
                types[name].add(chunk.cells[name].dtype)
        # Walking backwards leaves each column with its spelling in the first file that has it.
        titles = {name: own for part in reversed(self._parts) for name, own in part.fields.items()}
        for chunk, batch in self._read(names, typed=True):
            columns = {}
            for name, seen in types.items():
                cells = _or_blank(chunk, name)
                columns[titles[name]] = cells.cast(*seen) if len(seen) == 1 else as_text(cells)
            yield pl.DataFrame(columns), batch

    def _check(self, names: Sequence[str]) -> None:
        for part in self._parts:
            part.check(names)

    def _read(self, names: Sequence[str], typed: bool) -> Iterator[tuple[Chunk, Batch]]:
        self._check(names)
        start = 0
        reread = () if self.sampled_whole else self.files
        with unchanging(reread), progress(f"Reading {self.name}", self.rows) as advance:
            chunks = self._chunks(list(self.columns) if typed else names, quickly=not typed)
            # Each batch costs something for every level known, which its rows must repay.
            for chunk in chunks if typed else joined(chunks, self._reader.levels_known):
                if chunk.size:
                    yield chunk, self._reader.batch(chunk, names, start)
                    start += chunk.size
                    advance(start)
        if not start:
            nothing = Chunk({name: pl.Series(dtype=pl.String) for name in names}, 0, str)
            yield nothing, self._reader.batch(nothing, names, 0)

    def _chunks(self, names: Sequence[str], quickly: bool = False) -> Iterator[Chunk]:
        if self.sampled_whole:
            yield from (chunk for _, chunk in self._sample.chunks)
            return
        log = _Log()
        for part in self._parts:
            for chunk in part.chunks(names, quickly):
                log.add(chunk)
                if log.rows >= self._log.rows:  # keep the pass that has got furthest
                    self._log = log
                yield chunk

    def locate(self, positions: Sequence[int]) -> list[str]:
        last = max(positions, default=-1)
        if last >= self._log.rows:
            for _ in self._chunks(()):
                if last < self._log.rows:
                    break
        log, places = self._log, []
        for position in positions:
            at = bisect_right(log.starts, position) - 1
            place = log.places[at](position - log.starts[at])
            row = f"row {position + 1}"
            places.append(place if place.startswith(f"{row} ") else f"{row} ({place})")
        return places

    def notes(self, names: Sequence[str]) -> list[str]:
        notes = [note for source in self._request.sources for note in source.notes]
        sampled = (note for _, chunk in self._sample.chunks for note in chunk.notes)
        notes += dict.fromkeys([*sampled, *self._log.notes])
        if len(notes) > _MOST_NOTES + 1:
            notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES:,} more notes like these."]
        notes += (
            note.format(counted(count, noun)) for (note, noun), count in self._log.counts.items()
        )
        return notes + remarks_on(self._verdicts, names)


def _hints_at_totals(
    sample: Sample,
    reaches: Mapping[str, Reach],
    numbers: Mapping[str, NDArray[Any]],
    worded: Sequence[str],
) -> bool:
    """Whether the sample shows labels or huge numbers that call for a search of every row."""
    chunks = [chunk for _, chunk in sample.chunks]
    if any(chunk.may_hold_a_total for chunk in chunks):
        return True
    if any(gains_a_label(_or_blank(chunk, name) for chunk in chunks) for name in worded):
        return True
    return any(
        reach.is_passed(numbers[name], 0, sample.rows / max(1, len(numbers[name])))
        for name, reach in reaches.items()
    )


def _or_blank(chunk: Chunk, name: str) -> pl.Series:
    if name in chunk.cells:
        return chunk.cells[name]
    return pl.Series(dtype=pl.String).extend_constant(None, chunk.size)
