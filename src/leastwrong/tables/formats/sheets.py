"""A sheet of an Excel or OpenDocument workbook, rewritten as CSV so that one reader serves both."""

import csv
import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from leastwrong.errors import LeastwrongError
from leastwrong.tables.cells.numbers import is_number
from leastwrong.tables.column import Reading
from leastwrong.tables.formats.decoding import Text
from leastwrong.tables.formats.delimited import Delimited, open_delimited
from leastwrong.tables.formats.merged import fill_merged, ods_merges
from leastwrong.tables.inputs import MOST_UNPACKED, Input
from leastwrong.tables.names import folded
from leastwrong.wording import listed, quoted

_MOST_CELLS = 100_000_000  # the reader holds the whole rectangle that the cells span


def open_sheet(
    file: Input, reading: Reading, known: Collection[str], keep_blanks: bool
) -> Delimited:
    content = file.read()
    try:
        _check_size(content, file.name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        is_ods = b"mimetype" in content[:64]
        load = partial(book.get_sheet_by_name, load_merged_cells=not is_ods)
        sheet, notes = _choose(book, load, reading.sheet, file.name)
        rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
        fill_merged(rows, ods_merges(content, sheet.name) if is_ods else sheet.merged_cell_ranges)
    except CalamineError, zipfile.BadZipFile, zlib.error, EOFError:
        raise LeastwrongError(
            f"{file.name} is not a workbook, or is damaged, incomplete or locked with a password. "
            "Save it again."
        ) from None
    data = _as_csv(rows, reading.decimal)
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


def _choose(
    book: CalamineWorkbook, load: Callable[[str], CalamineSheet], wanted: str | None, where: str
) -> tuple[CalamineSheet, list[str]]:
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
        return load(alike[0]), []
    sheets = list(map(load, names))
    visible = {s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible}
    used = [sheet for sheet in sheets if sheet.width]
    shown = [sheet for sheet in used if sheet.name in visible] or used
    # A cover or a page of notes is a single column or row.
    tables = [sheet for sheet in shown if sheet.width > 1 and sheet.height > 1] or shown
    if len(tables) > 1:
        raise LeastwrongError(
            f"{where} has data in the sheets {listed((quoted(s.name) for s in tables), 12)}. "
            "Choose one with --sheet."
        )
    sheet = (tables or sheets)[0]
    note = f"Read the sheet {quoted(sheet.name)} of {where}; --sheet names another."
    return sheet, [note] if len(used) > 1 else []


def _as_csv(rows: list[list[Any]], decimal: str | None) -> bytes:
    columns = [_written(column, decimal) for column in zip(*rows, strict=True)]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(zip(*columns, strict=True))
    return text.getvalue().encode()


def _written(cells: tuple[Any, ...], decimal: str | None) -> list[str]:
    """A column as text, its number cells in full and spelt like any that were typed as text."""
    if not decimal:
        typed = pl.Series([cell for cell in cells if isinstance(cell, str)], dtype=pl.String)
        decimal = "," if (is_number(typed, ",") & ~is_number(typed, ".")).any() else "."
    numbers = [repr(cell).removesuffix(".0") for cell in cells if isinstance(cell, float)]
    if {len(number.partition(".")[2]) for number in numbers} == {0, 3}:
        # Beside 952, it takes a fourth decimal to show that 1.098 is no thousand.
        numbers = [number + "0" * ("." in number) for number in numbers]
    spelt = (number.replace(".", decimal) for number in numbers)
    return [next(spelt) if isinstance(cell, float) else _text(cell) for cell in cells]


def _text(cell: Any) -> str:
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(abs(cell).total_seconds(), 60)
        sign = "-" if cell.days < 0 else ""
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(
            ".000"
        )
    return " ".join(str(cell).splitlines())  # so that lines are the sheet's rows
