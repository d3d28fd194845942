"""Write a table batch by batch, so that none of its text can run as a spreadsheet formula."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import IO, Any, cast

import polars as pl

from leastwrong.atomic import PathLike, replacing
from leastwrong.errors import LeastwrongError
from leastwrong.parallel import in_order
from leastwrong.tables.cells.numbers import is_number
from leastwrong.tables.cells.parsing import as_text
from leastwrong.wording import printable

SHEET_ROWS, SHEET_COLUMNS, SHEET_CELL = 1_048_576, 16_384, 32_767
_OTHER_FORMATS = (
    ".xls",
    ".xlsm",
    ".xlsb",
    ".ods",
    ".numbers",
    ".json",
    ".zip",
    ".bz2",
    ".xz",
    ".zst",
)
# Longer numbers, such as card numbers, would lose digits in a number cell.
_PLAIN_NUMBER = r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?$"

# Empty, or starting like a formula. Plain negative numbers, which are many, do not match.
_SUSPECT = r"^(?:$|[\t\r]|\s*(?:[=@＝＋－＠]|[-+][0-9.]*[^0-9.]|[-+]$))"

Frames = Iterator[pl.DataFrame]


def write_table(frames: Iterable[pl.DataFrame], path: PathLike | None) -> None:
    """To a file, in the format that its ending names, or with no `path` to standard output."""
    write = _writer("" if path is None else os.fspath(path))
    rest = iter(frames)
    # Most refusals come with the first batch, and should find nothing written.
    batches = chain([next(rest, pl.DataFrame())], rest)
    if path is not None:
        with replacing(path) as stream:
            write(batches, stream)
        return
    try:
        sys.stdout.flush()
        for text in _csv(batches, ","):
            if hasattr(sys.stdout, "buffer"):
                sys.stdout.buffer.write(text)
            else:
                sys.stdout.write(text.decode())
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise LeastwrongError(f"Cannot write the output: {cause}. Send it elsewhere.") from None


def _writer(path: str) -> Callable[[Frames, IO[bytes]], None]:
    name = path.lower().removesuffix(".gz")
    packed = len(name) < len(path)
    binary = {".xlsx": _write_xlsx, ".parquet": _write_parquet, ".pq": _write_parquet}
    ending = os.path.splitext(name)[1]
    if ending in _OTHER_FORMATS or (packed and ending in binary):
        raise LeastwrongError(
            f"Cannot write {printable(path)} in that format. "
            "End its name in .csv, .tsv, .csv.gz, .parquet or .xlsx."
        )

    def write_text(frames: Frames, stream: IO[bytes]) -> None:
        texts = _csv(frames, "\t" if ending in (".tsv", ".tab") else ",")
        if not packed:
            stream.writelines(texts)
            return
        import gzip

        with gzip.GzipFile("", "wb", compresslevel=3, fileobj=stream, mtime=0) as packing:
            packing.writelines(texts)

    return binary.get(ending, write_text)


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    """Text with an apostrophe before whatever a spreadsheet would run, and empty text as null."""
    texts = [cells for cells in frame.get_columns() if cells.dtype == pl.String]
    flags = pl.DataFrame(texts).select(pl.all().str.contains(_SUSPECT)) if texts else pl.DataFrame()
    changed = []
    for cells, suspect in zip(texts, flags.get_columns(), strict=True):
        if suspect.any():
            rows = suspect.arg_true()
            found = cells.gather(rows)
            bare = found.str.strip_chars()
            harmless = is_number(bare, ".") | is_number(bare, ",") | (bare == "-")
            safe = found.zip_with(harmless, "'" + found).set(found == "", None)
            changed.append(cells.clone().scatter(rows, safe))
    return frame.with_columns(changed)


def _is_plain(cells: pl.Series) -> bool:
    dtype = cells.dtype
    return dtype.is_numeric() or dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time)


def _csv(frames: Frames, separator: str) -> Iterator[bytes]:
    """Polars writes to memory, since it would hide why a write to the stream had failed."""

    def written(numbered: tuple[int, pl.DataFrame]) -> bytes:
        (count, frame), buffer = numbered, io.BytesIO()
        if not count and frame.width:
            names = _inert(pl.DataFrame({"names": frame.columns})).transpose()
            names.write_csv(buffer, separator=separator, include_header=False)
        columns = [
            (cells.fill_nan(None) if cells.dtype.is_float() else cells)
            if _is_plain(cells)
            else as_text(cells)
            for cells in frame.get_columns()
        ]
        _inert(pl.DataFrame(columns)).write_csv(buffer, separator=separator, include_header=False)
        return buffer.getvalue()

    return in_order(written, enumerate(frames))


class _Watched:
    """A stream that remembers why a write failed, for a library that does not pass it on."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        self.failure: BaseException | None = None

    def write(self, data: bytes) -> int:
        try:
            return self.stream.write(data)
        except OSError as error:
            self.failure = error
            raise

    def flush(self) -> None:
        """The stream's owner flushes it."""


def _write_parquet(frames: Frames, stream: IO[bytes]) -> None:
    from polars.io.plugins import register_io_source

    first, watched = next(frames), _Watched(stream)

    def batches(*_: Any) -> Frames:
        try:
            yield first
            yield from (frame.cast(first.schema) for frame in frames)
        except Exception as error:
            watched.failure = error

    try:
        register_io_source(batches, schema=first.schema).sink_parquet(cast("IO[bytes]", watched))
    finally:
        if watched.failure:
            raise watched.failure from None


def _write_xlsx(frames: Frames, stream: IO[bytes]) -> None:
    import xlsxwriter

    # Rows are held until they are known to fit, which a sheet's own limit keeps affordable.
    waiting, rows = [], 1
    for frame in frames:
        waiting.append(frame)
        if (rows := rows + frame.height) > SHEET_ROWS or frame.width > SHEET_COLUMNS:
            raise LeastwrongError(
                f"A sheet holds at most {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns. "
                "Write a .csv or .parquet file instead."
            )
    options = {"in_memory": True, "remove_timezone": True, "nan_inf_to_errors": True}
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, options | {"use_zip64": True}) as book:
        sheet, top = book.add_worksheet(), 1
        sheet.freeze_panes(1, 0)
        for at, name in enumerate(waiting[0].columns):
            sheet.write_string(0, at, name)
            sheet.set_column(at, at, min(40, max(12, len(name) + 2)))
        for frame in waiting:
            for at, cells in enumerate(frame.get_columns()):
                _write_cells(book, sheet, top, at, cells)
            top += frame.height
    stream.write(buffer.getbuffer())


def _write_cells(book: Any, sheet: Any, top: int, column: int, cells: pl.Series) -> None:
    if not _is_plain(cells) or cells.dtype.is_integer():
        cells = as_text(cells)
        if (cells.str.len_chars() > SHEET_CELL).any():
            raise LeastwrongError(
                f"A cell of a sheet holds at most {SHEET_CELL:,} characters. "
                "Write a .csv or .parquet file instead."
            )
        for row, (cell, number) in enumerate(
            zip(cells, cells.str.contains(_PLAIN_NUMBER), strict=True), top
        ):
            if number:
                sheet.write_number(row, column, float(cell))
            elif cell:
                sheet.write_string(row, column, cell)
        return
    pictures = {"Date": "yyyy-mm-dd", "Datetime": "yyyy-mm-dd hh:mm:ss", "Time": "hh:mm:ss"}
    picture = pictures.get(type(cells.dtype).__name__)
    style = book.add_format({"num_format": picture}) if picture else None
    for row, cell in enumerate(cells, top):
        if cell is not None and cell == cell:
            sheet.write(row, column, cell, style)
