"""Turn a column of cells into an array, given how it is spelt."""

import re
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leastwrong.tables.batch import Cells
from leastwrong.tables.cells.dates import (
    WHOLE_YEAR,
    as_days,
    read_dates,
    read_durations,
    read_times,
)
from leastwrong.tables.cells.numbers import (
    in_other_unit,
    read_multiples,
    read_numbers,
    unit_words,
    without_word,
)
from leastwrong.tables.cells.vocabulary import Vocabulary
from leastwrong.tables.cells.words import blank_labels, blank_values, read_flags
from leastwrong.tables.cells.zones import local_times, read_local_dates, zone_of
from leastwrong.tables.column import Column
from leastwrong.wording import quoted

_NO_ROWS = np.empty(0, np.int64)


def typed_column(name: str, cells: pl.Series) -> Column | None:
    """The column that a data type implies, or None for text, which has to be judged."""
    dtype = cells.dtype
    if dtype == pl.String:
        return None
    if dtype.is_numeric() or dtype == pl.Duration:
        return Column(name, single=dtype in (pl.Float32, pl.Float16))
    if dtype == pl.Time:
        return Column(name, unit="time")
    if dtype.is_temporal():
        return Column(name, "date", zone=zone_of(cells))
    if dtype == pl.Boolean:
        return Column(name, "flag")
    if dtype == pl.Null:
        return Column(name, "empty")
    if isinstance(dtype, pl.Enum):
        order = tuple(dtype.categories.to_list())
        spelt_by_us = set(order) <= {"true", "false"}  # so a file's True is the same level
        return Column(name, "category", matching="loose" if spelt_by_us else "exact", order=order)
    if dtype == pl.Categorical:
        return Column(name, "category", matching="exact")
    problem = (
        f"Column {quoted(name)} holds {dtype.base_type()} values, not numbers, dates or text. "
        "Leave it out with --exclude."
    )
    return Column(name, "category", problem=problem)


def as_text(cells: pl.Series) -> pl.Series:
    """Cells of any type as a person would type them: 3.0 is '3'."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype == pl.Datetime:
        return cells.cast(pl.String).str.replace(r"( 00:00:00)?\.0+$", "")
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        texts = [None if cell is None else str(cell) for cell in cells.to_list()]
        return pl.Series(cells.name, texts, pl.String)
    return cells.cast(pl.String)


def texts_at(cells: pl.Series, rows: NDArray[Any]) -> dict[int, str]:
    return dict(zip(rows.tolist(), as_text(cells.gather(rows)), strict=True))


def parse(
    cells: pl.Series, column: Column, finite: bool = True, vocabulary: Vocabulary | None = None
) -> tuple[Cells, NDArray[Any]]:
    """The values, and the rows that are blank because they are unreadable (or not `finite`)."""
    if column.kind == "category":
        return (vocabulary or Vocabulary()).levels(_as_labels(cells, column), column), _NO_ROWS
    if column.kind == "key":
        return _keys(as_text(cells), column), _NO_ROWS
    typed = typed_column(column.name, cells)
    if typed and (typed.kind == column.kind or (typed.kind, column.kind) == ("flag", "number")):
        if cells.dtype.is_temporal():
            cells = as_days(local_times(cells, column) if column.local else cells)
        elif cells.null_count() or not (cells.dtype.is_float() or cells.dtype.is_integer()):
            cells = cells if cells.dtype.is_float() else cells.cast(pl.Float64)
        values = (
            cells.cast(pl.Float64) if cells.dtype in (pl.Int128, pl.UInt128) else cells
        ).to_numpy()
        unreadable = _NO_ROWS
    else:
        values, unreadable = _from_text(as_text(cells), column)
    if finite and (infinite := np.isinf(values)).any():
        values = np.where(infinite, np.nan, values)
        if not any(word.lower().lstrip("+-").startswith("inf") for word in column.blanks):
            unreadable = np.union1d(unreadable, np.flatnonzero(infinite))
    if column.missing:
        values = np.where(np.isin(values, column.missing), np.nan, values)
    return values, unreadable


def _as_labels(cells: pl.Series, column: Column) -> pl.Series:
    labels = as_text(cells)
    if column.matching == "trimmed":
        labels = labels.str.strip_chars()
    if column.declares_numbers:
        labels = labels.str.strip_suffix(".0")
    if column.width:  # a spreadsheet, or a frame of numbers, has dropped the zeros
        padded = labels.str.zfill(column.width)
        labels = padded.zip_with(labels.str.contains("^[0-9]+$"), labels)
    return labels


def _keys(cells: pl.Series, column: Column) -> NDArray[Any]:
    """A hash that a float holds exactly, or NaN for a blank. '4' and '4.0' have the same."""
    hashes = cells.str.strip_chars().str.strip_suffix(".0").hash() // 2**11
    loose = column.matching == "loose"
    blank = blank_values(cells, column.blanks) if loose else blank_labels(cells, column)
    return hashes.cast(pl.Float64).set(blank, None).to_numpy()


def _from_text(cells: pl.Series, column: Column) -> tuple[NDArray[Any], NDArray[Any]]:
    if column.blanks:
        cells = cells.set(cells.str.strip_chars().is_in(column.blanks).fill_null(False), None)
    if column.kind == "number" and column.unit != "time":
        read = read_multiples if column.multiples else read_numbers
        values = read(without_word(cells, column.unit_word), column.decimal)
        if column.duration:
            values = values.fill_null(read_durations(cells))
        if column.unit:
            values = values.set(in_other_unit(cells, column.unit), None)
    else:
        # Dates and flags repeat, so each spelling is read once.
        spellings = cells.drop_nulls().unique()
        if len(spellings) * 2 > len(cells):
            values = _read(cells, column)
        else:
            values = _read(spellings, column).gather(_codes(cells, spellings))
    if values.null_count() == cells.null_count():
        return values.to_numpy(), _NO_ROWS
    failed = (values.is_null() & cells.is_not_null()).arg_true()
    unreadable = failed.filter(~blank_values(cells.gather(failed), column.blanks))
    return values.to_numpy(), unreadable.to_numpy()


def _read(cells: pl.Series, column: Column) -> pl.Series:
    if column.kind == "empty" or cells.null_count() == len(cells):
        return pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    if column.kind == "date":
        if column.quarters:  # so 2024/7 is unreadable, and not July
            cells = cells.str.replace("^ *([0-9]{4})[-/]([0-9]+) *$", "${1}Q${2}")
        if column.local:
            return read_local_dates(cells, column)
        return read_dates(cells, column.dates, column.first_year)
    return read_flags(cells) if column.kind == "flag" else read_times(cells)


def _codes(cells: pl.Series, labels: pl.Series) -> pl.Series:
    return cells.cast(pl.Enum(labels), strict=False).to_physical()


def complaint(column: Column, cell: str, place: str) -> str:
    """What to say of a cell that `parse` could not read."""
    found = f"Column {quoted(column.name)} has {quoted(cell.strip())} in {place}"
    bare, word = without_word(pl.Series([cell]), column.unit_word), unit_words(pl.Series([cell]))[0]
    value = read_numbers(bare, column.decimal)[0]
    if column.kind == "number" and value is not None and np.isinf(value):
        found += ", which is infinite"
    elif column.kind == "date" and re.match(WHOLE_YEAR, cell.strip()):
        return (
            f"{found}, a whole year among shorter periods. If the yearly rows are a second table, "
            "save each table in a file of its own. Otherwise correct the cell."
        )
    elif column.kind == "date":
        order = {"dmy": "day-first ", "mdy": "month-first ", "ymd": "year-first ", None: ""}[
            column.dates
        ]
        found += f", which is not a {order}date"
    elif column.kind == "flag":
        found += ", which is not yes or no"
    elif column.unit == "time":
        found += ", which is not a time of day"
    elif column.duration:
        found += ", which is not a duration"
    elif (column.unit and value is not None) or (
        column.unit_word and word not in (None, column.unit_word)
    ):
        unit = column.unit or column.unit_word
        return f"{found}, but is in {unit}. Write all its cells in one unit."
    elif any(read_numbers(bare, mark)[0] is not None for mark in ".,"):
        mark = "comma" if column.decimal == "," else "point"
        return f"{found}, but is read with a decimal {mark}. Correct the cell, or check --decimal."
    else:
        found += ", which is not a number"
    return f"{found}. Correct the cell, or read it as blank with --missing {quoted(cell.strip())}."
