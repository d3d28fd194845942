"""Parquet, Feather, JSON and Polars queries, whose columns come with their types."""

import codecs
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import polars as pl

from leastwrong.errors import LeastwrongError
from leastwrong.tables.cells.arrow import allow_any_time_zone, from_arrow, from_periods, is_periods
from leastwrong.tables.column import Column
from leastwrong.tables.formats import source
from leastwrong.tables.formats.source import Chunk
from leastwrong.tables.headers import DATE_INDEX
from leastwrong.tables.inputs import Input, damaged
from leastwrong.wording import printable

_SAMPLE_SPOTS = 10  # each costs the decoding of a row group
_CELL_BYTES = 8


@dataclass(frozen=True)
class Columnar:
    name: str
    origin: Input | pl.LazyFrame
    form: str
    names: Sequence[str]
    start: int
    stop: int
    notes: Sequence[str] = ()
    separator: None = None
    typed: bool = True
    guessed_encoding: bool = False

    @property
    def size(self) -> int:
        return (self.stop - self.start) * len(self.names) * _CELL_BYTES

    def chunks(self, names: Sequence[str], numbers: Mapping[str, Column]) -> Iterator[Chunk]:
        start = self.start
        if not names or start == self.stop:
            yield self._slice(start, self.stop - start, names)
            return
        rows = max(256, source.BLOCK_BYTES // (_CELL_BYTES * len(names)))
        with _scanning(self.name, self.origin, self.form) as query:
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

    def without_totals(self) -> Columnar:
        """Programs write these files, and write no totals among the rows."""
        return self

    def _slice(self, start: int, size: int, names: Sequence[str]) -> Chunk:
        if not names:
            return self._chunk(pl.DataFrame(), start, size)
        with _scanning(self.name, self.origin, self.form) as query:
            frame = query.slice(start, size).select(pl.selectors.by_name(names)).collect()
        # A slice would keep its whole row group alive.
        return self._chunk(frame[np.arange(frame.height)], start, size)

    def _chunk(self, frame: pl.DataFrame, start: int, size: int) -> Chunk:
        place = partial(_place, self.name, start)
        cells = {name: from_periods(column) for name, column in frame.to_dict().items()}
        return Chunk(cells, size, place, int(frame.estimated_size()))


def _place(name: str, start: int, row: int) -> str:
    return f"row {start + row + 1} of {name}"


def _scan(file: Input, form: str) -> pl.LazyFrame:
    if form == "Parquet":
        return pl.scan_parquet(file.whole(), glob=False, hive_partitioning=False)
    if form == "Feather":
        return pl.scan_ipc(file.whole(), glob=False, hive_partitioning=False)
    # JSON states no types, so every record has to be seen before any is read.
    content = file.read().removeprefix(codecs.BOM_UTF8)
    if b"NaN" in content:  # as Python writes a blank
        content = re.sub(rb'("(?:[^"\\]|\\.)*+")|NaN', lambda found: found[1] or b"null", content)
    read = pl.read_json if form == "JSON" else pl.read_ndjson
    return read(content, infer_schema_length=None).lazy()


@contextmanager
def _scanning(name: str, origin: Input | pl.LazyFrame, form: str) -> Iterator[pl.LazyFrame]:
    try:
        yield origin if isinstance(origin, pl.LazyFrame) else _scan(origin, form)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if form.startswith("JSON"):
            raise LeastwrongError(
                f"{name} is JSON, but not a list of records or one record to a line."
                " Save the table in one of those forms, or as CSV."
            ) from None
        if form:
            raise damaged(name, form) from None
        cause = printable(str(error).partition("\n")[0])
        raise LeastwrongError(f"Polars cannot run the frame's query: {cause}") from error


def open_columnar(name: str, origin: Input | pl.LazyFrame, form: str = "") -> Columnar:
    """`form` is that of a file."""
    allow_any_time_zone()
    if isinstance(origin, Input) and origin.packing:
        origin = Input(name, content := origin.read(), len(content))
    with _scanning(name, origin, form) as query:
        tidy = _without_row_index(query)
        if isinstance(origin, Input):
            tidy = _with_wide_decimals(tidy, origin, form)
            tidy = _with_range_index(tidy, origin) if form == "Parquet" else tidy
        if tidy is not query or form.startswith("JSON"):
            origin = tidy
        names, rows = tidy.collect_schema().names(), tidy.select(pl.len()).collect().item()
    return Columnar(name, origin, form, names, 0, rows)


def _without_row_index(query: pl.LazyFrame) -> pl.LazyFrame:
    """pandas stores an index that has no name. Only one of dates is a column."""
    for name, dtype in (schema := query.collect_schema()).items():
        if re.fullmatch(r"__index_level_\d+__|__null_dask_index__", name):
            dated = (dtype.is_temporal() or is_periods(dtype)) and DATE_INDEX not in schema
            query = query.rename({name: DATE_INDEX}) if dated else query.drop(name)
    return query


def _with_range_index(query: pl.LazyFrame, file: Input) -> pl.LazyFrame:
    """Of an index that steps evenly, as years do, pandas stores only the start and the step."""
    described = json.loads(pl.read_parquet_metadata(file.whole()).get("pandas", "{}"))
    for index in described.get("index_columns", ()):
        if isinstance(index, dict) and (name := index.get("name")):
            values = index["start"] + index["step"] * pl.int_range(pl.len())
            if str(name) not in query.collect_schema():
                query = query.select(values.alias(str(name)), pl.all())
    return query


def _with_wide_decimals(query: pl.LazyFrame, file: Input, form: str) -> pl.LazyFrame:
    """Polars cannot read decimals of over 38 digits. PyArrow does, or else they are left out."""
    schema = query.collect_schema()
    wide = [name for name, dtype in schema.items() if getattr(dtype, "precision", 0) > 38]
    if not wide:
        return query
    if not find_spec("pyarrow"):
        return query.drop(wide)
    reader = import_module(f"pyarrow.{form.lower()}")
    with file.stored() as stream:
        table = reader.read_table(stream, columns=wide)
    columns = pl.LazyFrame({name: from_arrow(table[name]) for name in wide})
    return pl.concat([query.drop(wide), columns], how="horizontal").select(
        map(pl.selectors.by_name, schema)
    )
