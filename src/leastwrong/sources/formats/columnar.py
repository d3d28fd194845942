"""Parquet files and Polars queries, whose columns come with their types."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from leastwrong.errors import LeastwrongError
from leastwrong.sources.column import Column
from leastwrong.sources.formats import source
from leastwrong.sources.formats.source import Chunk
from leastwrong.sources.inputs import Input, damaged
from leastwrong.wording import printable

_SAMPLE_SPOTS = 10  # each costs the decoding of a row group
_CELL_BYTES = 8


@dataclass(frozen=True)
class Columnar:
    name: str
    origin: Input | pl.LazyFrame
    names: Sequence[str]
    start: int
    stop: int
    notes: Sequence[str] = ()
    separator: None = None
    typed: bool = True

    @property
    def size(self) -> int:
        return (self.stop - self.start) * len(self.names) * _CELL_BYTES

    def chunks(self, names: Sequence[str], numbers: Mapping[str, Column]) -> Iterator[Chunk]:
        start = self.start
        if not names or start == self.stop:
            yield self._slice(start, self.stop - start, names)
            return
        rows = max(256, source.BLOCK_BYTES // (_CELL_BYTES * len(names)))
        with _scanning(self.name, self.origin) as query:
            query = query.slice(start, self.stop - start).select(pl.selectors.by_name(names))
            for frame in query.collect_batches(chunk_size=rows):
                yield self._chunk(frame, start, frame.height)
                start += frame.height

    def sample(self, rows: int) -> tuple[list[Chunk], int]:
        spots = max(1, min(_SAMPLE_SPOTS, rows // 100))
        each = min(rows, self.stop) // spots + 1
        starts = np.linspace(0, max(0, self.stop - each), spots).astype(int).tolist()
        return [self._slice(at, min(each, self.stop - at), self.names) for at in starts], self.stop

    def split(self) -> Sequence[Columnar]:
        rows = max(1, source.PART_BYTES // (_CELL_BYTES * max(1, len(self.names))))
        starts = range(0, max(1, self.stop), rows)
        return [replace(self, start=at, stop=min(at + rows, self.stop)) for at in starts]

    def _slice(self, start: int, size: int, names: Sequence[str]) -> Chunk:
        if not names:
            return self._chunk(pl.DataFrame(), start, size)
        with _scanning(self.name, self.origin) as query:
            frame = query.slice(start, size).select(pl.selectors.by_name(names)).collect()
        # A slice would keep its whole row group alive.
        return self._chunk(frame[np.arange(frame.height)], start, size)

    def _chunk(self, frame: pl.DataFrame, start: int, size: int) -> Chunk:
        place = partial(_place, self.name, start)
        return Chunk(frame.to_dict(), size, place, int(frame.estimated_size()))


def _place(name: str, start: int, row: int) -> str:
    return f"row {start + row + 1} of {name}"


@contextmanager
def _scanning(name: str, origin: Input | pl.LazyFrame) -> Iterator[pl.LazyFrame]:
    try:
        if isinstance(origin, pl.LazyFrame):
            yield origin
        elif isinstance(origin.content, Path):
            yield pl.scan_parquet(origin.content, glob=False, hive_partitioning=False)
        else:
            yield pl.scan_parquet(origin.whole())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if isinstance(origin, Input):
            raise damaged(name, "Parquet") from None
        cause = printable(str(error).partition("\n")[0])
        raise LeastwrongError(f"Polars cannot run the frame's query: {cause}") from error


def open_columnar(name: str, origin: Input | pl.LazyFrame) -> Columnar:
    with _scanning(name, origin) as query:
        names, rows = query.collect_schema().names(), query.select(pl.len()).collect().item()
    return Columnar(name, origin, names, 0, rows)
