"""Look over some files: match their columns, draw a sample, and judge how to read them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leastwrong.tables.cells.evidence import examine
from leastwrong.tables.cells.judge import Judge, Verdict
from leastwrong.tables.cells.markers import with_markers
from leastwrong.tables.cells.parsing import as_text, parse
from leastwrong.tables.column import Column
from leastwrong.tables.formats.source import Chunk, Source
from leastwrong.tables.headers import match_known
from leastwrong.tables.parts import Part, Surprise
from leastwrong.wording import quoted

SMALL_BYTES = 8 << 20
SAMPLE_ROWS, _SAMPLE_CELLS, _SAMPLE_FILES = 10_000, 2_000_000, 50
_SPELLINGS = {
    ".": "decimal points",
    ",": "decimal commas",
    "dmy": "day-first dates",
    "mdy": "month-first dates",
    "ymd": "year-first dates",
}


def match_files(sources: Sequence[Source], known: Sequence[Column]) -> list[Part]:
    """A column takes its name from the model, or else from the first file that has it."""
    columns = {column.name: column for column in known}
    parts = []
    for source in sources:
        matched = match_known(dict.fromkeys(source.names), list(columns.values()), source.name)
        fields = {matched[own].name if own in matched else own: own for own in source.names}
        columns |= {name: Column(name) for name in fields if name not in columns}
        parts.append(Part(source, fields))
    return parts


@dataclass(frozen=True)
class Sample:
    chunks: Sequence[tuple[Part, Chunk]]
    rows: int  # in the whole table
    whole: bool


def draw_sample(parts: Sequence[Part]) -> Sample:
    total = sum(part.source.size for part in parts)
    if total <= SMALL_BYTES and (sample := _read_whole(parts)):
        return sample
    chosen = list(parts[:: -(-len(parts) // _SAMPLE_FILES)])
    seen = {name for part in chosen for name in part.fields}
    for part in parts:
        if not seen.issuperset(part.fields):
            chosen.append(part)
            seen.update(part.fields)
    size = max(1, sum(part.source.size for part in chosen))
    wanted = max(200, min(SAMPLE_ROWS, _SAMPLE_CELLS // max(1, len(seen))))
    chunks, rows = [], 0
    for part in chosen:
        drawn, count = part.source.sample(max(20, wanted * part.source.size // size))
        chunks += [(part, part.renamed(chunk)) for chunk in drawn]
        rows += count
    return Sample(chunks, rows * total // size, whole=False)


def _read_whole(parts: Sequence[Part]) -> Sample | None:
    """None if the files unpack to more than is worth keeping."""
    chunks, weight = [], 0
    for part in parts:
        for chunk in part.chunks(part.fields):
            chunks.append((part, chunk))
            if (weight := weight + chunk.weight) > 2 * SMALL_BYTES:
                return None
    return Sample(chunks, sum(chunk.size for _, chunk in chunks), whole=True)


def _one_column(pieces: Sequence[pl.Series]) -> pl.Series:
    """One column from several files, which may store it in different types."""
    pieces = [piece for piece in pieces if piece.null_count() < len(piece)] or pieces[:1]
    if len({piece.dtype for piece in pieces}) > 1:
        numeric = all(piece.dtype.is_numeric() for piece in pieces)
        pieces = [piece.cast(pl.Float64) if numeric else as_text(piece) for piece in pieces]
    return pl.concat(pieces, rechunk=True) if pieces else pl.Series(dtype=pl.String)


def _judge(
    judge: Judge, names: Iterable[str], chunks: Sequence[Chunk]
) -> tuple[dict[str, Verdict], dict[str, pl.Series]]:
    def holding(name: str) -> list[Chunk]:
        held = [chunk for chunk in chunks if name in chunk.cells]
        return [c for c in held if c.cells[name].null_count() < c.size] or held[:1]

    def place(name: str, row: int) -> str:
        for chunk in holding(name):
            if row < chunk.size:
                break
            row -= chunk.size
        return chunk.place(row)

    cells = {name: _one_column([chunk.cells[name] for chunk in holding(name)]) for name in names}
    return judge.verdicts(cells, place), cells


def judge_files(
    parts: Sequence[Part], sample: Sample, judge: Judge, surprise: Surprise, markers: bool
) -> tuple[dict[str, Verdict], dict[str, tuple[float, float]], dict[str, NDArray[Any]]]:
    """A verdict on each column; if `markers` are sought, the ranges to watch; and the numbers."""
    names = dict.fromkeys(name for part in parts for name in part.fields)
    chunks = [*(chunk for _, chunk in sample.chunks), *surprise.cells]
    verdicts, cells = _judge(judge, names, chunks)
    if not sample.whole and (settling := _settling(parts, verdicts, judge)):
        verdicts, cells = _judge(judge, names, chunks + settling)
    for name, verdict in verdicts.items() if len(parts) > 1 else ():
        if verdict.column.problem and (clash := _clash(verdict.column, sample)):
            verdicts[name] = replace(verdict, column=replace(verdict.column, problem=clash))
    columns = {name: v.column for name, v in verdicts.items() if v.column.kind == "number"}
    numbers = {
        name: np.asarray(parse(cells[name], c)[0], np.float64) for name, c in columns.items()
    }
    if not markers:
        return verdicts, {}, numbers
    if surprise.marker:
        return with_markers(verdicts, _with_extremes(numbers, parts, columns)), {}, numbers
    ranges = {
        name: (float(distinct[0]), float(distinct[-1]))
        for name, values in numbers.items()
        if not sample.whole and len(distinct := np.unique(values[~np.isnan(values)])) > 2
    }
    return with_markers(verdicts, numbers), ranges, numbers


def _clash(column: Column, sample: Sample) -> str | None:
    """What to say if two files spell a column in different ways."""
    files: dict[str, str] = {}
    for part, chunk in sample.chunks:
        if column.name in chunk.cells:
            cells = as_text(chunk.cells[column.name])
            if spelling := examine(cells, column.name, column.blanks, column).spelling:
                files.setdefault(_SPELLINGS[spelling], part.source.name)
    if len(set(files.values())) < 2:
        return None
    ways = ", but ".join(f"{way} in {file}" for way, file in files.items())
    return f"Column {quoted(column.name)} has {ways}. Save all the files in the same way."


def _settling(parts: Sequence[Part], verdicts: Mapping[str, Verdict], judge: Judge) -> list[Chunk]:
    """For each column that the sample leaves open both ways, the first rows that decide it."""
    doubtful = {
        name: replace(verdict.column, dates=None)  # so that only the cells speak
        for name, verdict in verdicts.items()
        # In a comma-separated file, 1.234 is a decimal too often to read every such file twice.
        if verdict.unsettled
        and (verdict.column.problem or verdict.column.kind == "date" or judge.separator != ",")
    }
    found = []
    for part in parts if doubtful else ():
        for chunk in part.chunks(doubtful):
            for name, cells in chunk.cells.items():
                if not (column := doubtful.get(name)):
                    continue
                shown = examine(as_text(cells), name, column.blanks, column)
                if column.kind == "date" and not shown.spelling:  # a step shows only in all of them
                    found.append(_each_day(chunk, name))
                elif shown.spelling or shown.leaning.spelling:
                    found.append(replace(chunk, cells={name: cells}))
                    del doubtful[name]
            if not doubtful:
                return found
    return found


def _each_day(chunk: Chunk, name: str) -> Chunk:
    """The first row of each date in a column."""
    cells = as_text(chunk.cells[name])
    rows = cells.str.head(len("31/12/2024")).arg_unique()
    return Chunk({name: cells.gather(rows)}, len(rows), lambda row: chunk.place(rows[row]))


def _with_extremes(
    numbers: Mapping[str, NDArray[Any]], parts: Sequence[Part], columns: Mapping[str, Column]
) -> dict[str, NDArray[Any]]:
    """Sampled `numbers`, but with the true ends of each column, which are all that markers need."""
    ends: dict[str, list[float]] = {name: [] for name in columns}
    for part in parts:
        for chunk in replace(part, columns=columns).chunks(columns, quickly=True):
            for name, cells in chunk.cells.items():
                values = np.asarray(parse(cells, columns[name])[0], np.float64)
                for extreme in (np.fmin, np.fmax) * 2:
                    at_end = values == extreme.reduce(values, initial=np.nan)
                    ends[name] += values[at_end][:2].tolist()
                    values = values[~at_end]
    return {
        name: np.append(values[~np.isin(values, ends[name])], ends[name])
        for name, values in numbers.items()
    }
