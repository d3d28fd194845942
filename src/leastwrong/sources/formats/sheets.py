"""A sheet of an Excel or OpenDocument workbook, rewritten as CSV so that one reader serves both."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import replace

import fastexcel
import polars as pl

from leastwrong.errors import LeastwrongError
from leastwrong.sources.cells.numbers import is_number
from leastwrong.sources.cells.parsing import as_text
from leastwrong.sources.column import Reading
from leastwrong.sources.formats.decoding import Text
from leastwrong.sources.formats.delimited import Delimited, open_delimited
from leastwrong.sources.inputs import Input
from leastwrong.sources.names import folded
from leastwrong.wording import listed, quoted

MOST_UNPACKED = 1 << 30
_MOST_CELLS = 100_000_000  # the reader holds the whole rectangle that the cells span


def open_sheet(
    file: Input, reading: Reading, known: Collection[str], keep_blanks: bool
) -> Delimited:
    with file.open() as stream:
        content = stream.read(MOST_UNPACKED)
    try:
        _check_size(content, file.name)
        book = fastexcel.read_excel(content)
        name, notes = _choose(book, reading.sheet, file.name)
        data = _as_csv(book, name, reading.decimal)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError):
        raise LeastwrongError(
            f"{file.name} is not a workbook, or is damaged, incomplete or locked with a password. "
            "Unpack it if it is an archive, or save it again."
        ) from None
    text = Text(Input(file.name, data, len(data)), "utf-8", streamed=False)
    table = open_delimited(text, known, keep_blanks, sheet=True)
    return replace(table, shape=replace(table.shape, notes=(*notes, *table.shape.notes)))


def _check_size(content: bytes, name: str) -> None:
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MOST_UNPACKED:
            raise LeastwrongError(
                f"{name} unpacks to over {MOST_UNPACKED >> 30} GB. Save the sheet as CSV instead."
            )
        for entry in archive.namelist():
            if entry.startswith("xl/worksheets/") and _span(archive.read(entry)) > _MOST_CELLS:
                raise LeastwrongError(
                    f"A sheet of {name} spans over {_MOST_CELLS:,} cells. "
                    "Delete stray cells far from the table, or save it as CSV."
                )


def _span(xml: bytes) -> int:
    """The cells in a sheet's rectangle, if any of them lies beyond column Z."""
    columns = set(re.findall(rb'<c r="([A-Z]{2,3})[0-9]+"[^>/]*>', xml))
    last = max(columns, key=lambda letters: (len(letters), letters), default=b"")
    row = re.match(
        rb'<c r="[A-Z]+([0-9]+)', xml[xml.rfind(b'<c r="', 0, xml.rfind(b"</c>")) :][:30]
    )
    return sum((c - 64) * 26**at for at, c in enumerate(reversed(last))) * (
        int(row[1]) if row else 0
    )


def _choose(book: fastexcel.ExcelReader, wanted: str | None, where: str) -> tuple[str, list[str]]:
    names = book.sheet_names
    if wanted is not None:
        alike = [name for name in names if folded(name) == folded(wanted)]
        if not alike and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            alike = [names[int(wanted) - 1]]
        if not alike:
            raise LeastwrongError(
                f"There is no sheet {quoted(wanted)} in {where}. "
                f"Its sheets are {listed(map(quoted, names), 12)}."
            )
        return alike[0], []
    if len(names) == 1:
        return names[0], []
    sheets = [book.load_sheet(name, header_row=None, schema_sample_rows=1) for name in names]
    used = [sheet for sheet in sheets if sheet.width]
    shown = [sheet for sheet in used if sheet.visible == "visible"] or used
    # A cover or a page of notes is a single column or row.
    tables = [sheet for sheet in shown if sheet.width > 1 and sheet.height > 1] or shown
    if len(tables) > 1:
        raise LeastwrongError(
            f"{where} has data in the sheets {listed((quoted(s.name) for s in tables), 12)}. "
            "Choose one with --sheet."
        )
    name = tables[0].name if tables else names[0]
    note = f"Read the sheet {quoted(name)} of {where}; --sheet names another."
    return name, [note] if len(used) > 1 else []


def _as_csv(book: fastexcel.ExcelReader, name: str, decimal: str | None) -> bytes:
    def load(dtype: fastexcel.DType) -> list[pl.Series]:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        return sheet.to_polars().get_columns()

    # Only a cell that really holds a number, and not text that looks like one, has a truth value.
    readings = zip(load("string"), load("float"), load("boolean"), strict=True)
    columns = [
        _written(text, number.set(truth.is_null(), None), decimal)
        for text, number, truth in readings
    ]
    return pl.DataFrame(columns).write_csv(include_header=False).encode() if columns else b""


def _written(text: pl.Series, number: pl.Series, decimal: str | None) -> pl.Series:
    """A column as text, its number cells in full and spelt like any that were typed as text."""
    numeric = number.is_not_null() & text.cast(pl.Float64, strict=False).is_not_null()
    typed = text.filter(~numeric)
    digits = as_text(number)  # fastexcel's own text is rounded to nine places
    if decimal == "," or (not decimal and (is_number(typed, ",") & ~is_number(typed, ".")).any()):
        digits = digits.str.replace(".", ",", literal=True)
    text = digits.zip_with(numeric, text)
    text = text.str.replace("^1899-12-3[01] ([0-9:.]+)$", "${1}")  # a time of day has day zero
    text = text.str.replace("^([0-9-]{10}) 00:00:00$", "${1}")
    return text.str.replace_all("[\r\n]+", " ")  # so that lines are the sheet's rows
