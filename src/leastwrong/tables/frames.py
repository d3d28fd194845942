"""Data frames and dictionaries as tables. Columns of plain numbers are never copied or scanned."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from leastwrong.errors import LeastwrongError, RowError
from leastwrong.forking import check_polars
from leastwrong.tables.arrays import ArrayTable, as_vector
from leastwrong.tables.batch import Batch, Cells
from leastwrong.tables.column import AS_FOUND, Column, Reading
from leastwrong.tables.headers import DATE_INDEX, distinct, match_known
from leastwrong.tables.names import folded
from leastwrong.tables.table import Table
from leastwrong.wording import counted, quoted

if TYPE_CHECKING:
    import polars as pl

_NAME = "the frame"


def open_frame(
    frame: Any,
    known: Sequence[Column] = (),
    lenient: bool = False,
    reading: Reading = AS_FOUND,
    beside: Mapping[str, Any] | None = None,
) -> Table:
    """A pandas, Polars, Arrow or other frame, a dict of columns or scalars, or a list of dicts."""
    polars = sys.modules.get("polars")
    if polars and isinstance(frame, polars.LazyFrame) and not beside:
        from leastwrong.tables.files import open_query

        return open_query(frame, reading, known, lenient)
    given, size, notes = _named_columns(frame)
    given = {name: level.array for name, level in index_columns(frame, known).items()} | given
    if not given:
        raise LeastwrongError("The frame has no columns. Give one with a column for each name.")
    given |= {name: _as_column(values, size, name) for name, values in (beside or {}).items()}
    models = {}
    if known:
        matched = match_known(given, known, _NAME)
        models = {column.name: column for column in matched.values()}
        given = {matched[at].name if at in matched else at: cells for at, cells in given.items()}
    columns: dict[str, Column] = {}
    values: dict[str, Cells] = {}
    others = {}
    for name, cells in given.items():
        model = models.get(name)
        plain = not reading.missing and (not model or model.takes_numbers_as_given)
        if plain and _is_numbers(cells):
            columns[name] = model or Column(name, single=_is_single(cells))
            values[name] = cells
        else:
            columns[name], others[name] = Column(name), cells  # holds its place in the order
    if not others and not notes:
        return ArrayTable(_NAME, columns, Batch(values, size))
    from leastwrong.tables.cells.judge import Judge
    from leastwrong.tables.judged import JudgedTable

    judge = Judge(reading, models, lenient, finite=False, typed=True)
    series = {name: _series(cells) for name, cells in others.items()}
    return JudgedTable(_NAME, columns, Batch(values, size), series, judge, notes)


def index_columns(frame: Any, known: Sequence[Column] = ()) -> dict[str, Any]:
    """The levels of a pandas index that are columns: those with a name, and one of dates.

    New rows need only those that the model knows.
    """
    pandas = sys.modules.get("pandas")
    if not (pandas and isinstance(frame, pandas.DataFrame)):
        return {}
    found = {}
    for at, name in enumerate(frame.index.names):
        if name is None and isinstance(frame.index, pandas.DatetimeIndex | pandas.PeriodIndex):
            name = DATE_INDEX
        wanted = not known or folded(str(name)) in (folded(column.name) for column in known)
        if name is not None and name not in frame.columns and wanted:
            found[str(name)] = frame.index.get_level_values(at)
    return found


def frame_batch(frame: Any, columns: Sequence[Column], start: int) -> Batch:
    """One partition of a larger frame, read as `columns` say. Its first row is row `start`."""
    given, size, _ = _named_columns(frame)
    matched = {column.name: at for at, column in match_known(given, columns, _NAME).items()}
    values: dict[str, Cells] = {}
    for column in columns:
        if column.name not in matched:
            raise LeastwrongError(
                f"A partition has no column {quoted(column.name)}. Give them all the same columns."
            )
        cells = given[matched[column.name]]
        if column.takes_numbers_as_given and _is_numbers(cells):
            values[column.name] = cells
            continue
        from leastwrong.tables.cells.parsing import parse

        series = _series(cells)
        values[column.name], unreadable = parse(series, column, finite=False)
        if len(unreadable):
            row = int(unreadable[0])
            raise RowError(
                f"Column {quoted(column.name)} has {quoted(str(series[row]))}, unlike the rest,",
                start + row,
                "Correct the cell, or give the column its proper type.",
            )
    return Batch(values, size, start)


def _as_column(values: Any, size: int, name: str) -> Any:
    """Values that came beside a frame are read as they would be inside it."""
    with suppress(ValueError):  # ragged, which `as_vector` explains
        if (cells := np.asarray(values)).dtype.kind in "OU" and cells.shape == (size,):
            return cells
    return as_vector(values, size, name)


def columns_holding(frame: Any, values: Any) -> list[str]:
    """The names of the frame's columns that have exactly these values."""
    given, size, _ = _named_columns(frame)
    try:
        wanted = np.asarray(_as_column(values, size, ""))
    except LeastwrongError:
        return []

    def equal(cells: Any, rows: slice) -> bool:
        ours, theirs = wanted[rows], np.asarray(cells[rows])
        if ours.dtype.kind in "fiub" and theirs.dtype.kind in "fiub":
            return np.array_equal(ours, theirs, equal_nan=True)
        return np.array_equal(ours.astype(str), theirs.astype(str))

    return [
        name
        for name, cells in given.items()
        if equal(cells, slice(8)) and equal(cells, slice(None))
    ]


def _is_numbers(cells: Any) -> bool:
    return type(cells) is np.ndarray and cells.dtype.kind in "fiu"


def _is_single(cells: Any) -> bool:
    return bool(cells.dtype.kind == "f" and cells.itemsize < 8)


def _named_columns(frame: Any) -> tuple[dict[str, Any], int, list[str]]:
    """The columns, as NumPy views where they are plain numbers; the row count; any notes."""
    pandas, polars, arrow = map(sys.modules.get, ("pandas", "polars", "pyarrow"))
    names: Iterable[Any]
    if pandas and isinstance(frame, pandas.DataFrame):
        names, size = frame.columns.tolist(), len(frame)
        # `items` builds a Series for each column, which takes longer than fitting a small frame.
        arrays = getattr(frame, "_iter_column_arrays", lambda: (c.array for _, c in frame.items()))
        cells = list(arrays())
    elif polars and isinstance(frame, polars.DataFrame):
        names, size = frame.columns, frame.height
        cells = [_view(series) for series in frame.get_columns()]
    elif arrow and isinstance(frame, arrow.Table | arrow.RecordBatch):
        from leastwrong.tables.cells.arrow import from_arrow

        check_polars()
        names, size = frame.column_names, frame.num_rows
        cells = [_view(from_arrow(column)) for column in frame.columns]
    elif isinstance(frame, Mapping):
        names, (cells, size) = frame, _equally_long(frame)
    elif isinstance(frame, np.ndarray):
        return _named_columns({name: frame[name] for name in frame.dtype.names or ()})
    elif isinstance(frame, list | tuple) and all(isinstance(row, Mapping) for row in frame):
        names = dict.fromkeys(name for row in frame for name in row)
        return _named_columns({name: [row.get(name) for row in frame] for name in names})
    else:
        return _named_columns(_as_polars(frame))
    unique, notes = distinct([str(name) for name in names])
    return dict(zip(unique, cells, strict=True)), size, notes


def _view(series: pl.Series) -> Any:
    dtype = series.dtype
    plain = dtype.is_float() or (dtype.is_integer() and "128" not in type(dtype).__name__)
    return series.to_numpy() if plain and not series.null_count() else series


def _as_polars(frame: Any) -> Any:
    import narwhals
    import polars as pl

    check_polars()
    wrapped = narwhals.from_native(frame, pass_through=True)
    if isinstance(wrapped, narwhals.LazyFrame):
        wrapped = wrapped.collect()
    if isinstance(wrapped, narwhals.DataFrame):
        return wrapped.to_polars()
    if hasattr(frame, "__arrow_c_stream__") or hasattr(frame, "__arrow_c_array__"):
        return pl.DataFrame(frame)
    raise LeastwrongError(
        f"Cannot read a table from this {type(frame).__name__}. "
        "Give a path, a data frame, a dict of columns or a list of dicts."
    )


def _equally_long(columns: Mapping[Any, Any]) -> tuple[list[Any], int]:
    """A scalar stands for the same value in every row."""
    lengths = {name: len(cells) for name, cells in columns.items() if not _is_scalar(cells)}
    size = max(lengths.values(), default=1)
    result = []
    for name, cells in columns.items():
        if lengths.get(name, size) != size or getattr(cells, "ndim", 1) > 1:
            raise LeastwrongError(
                f"Column {quoted(str(name))} is not a plain list of {counted(size, 'value')}. "
                "Give every column one value for each row."
            )
        if name not in lengths:
            cells = [cells[()] if isinstance(cells, np.ndarray) else cells] * size
        if not hasattr(cells, "dtype"):
            cells = cells.to_pylist() if hasattr(cells, "to_pylist") else list(cells)
            if all(isinstance(cell, float | int | np.number | np.datetime64) for cell in cells):
                cells = np.array(cells)
        result.append(cells)
    return result, size


def _is_scalar(cells: Any) -> bool:
    sized = hasattr(cells, "__len__") and getattr(cells, "ndim", 1) > 0
    return isinstance(cells, str | bytes) or not sized


def _series(cells: Any) -> pl.Series:
    """Any column as a Polars series, without needing PyArrow."""
    import polars as pl

    check_polars()
    if isinstance(cells, pl.Series):
        return cells
    if isinstance(cells, np.ma.MaskedArray):
        return _series(cells.tolist())
    if type(cells).__module__.startswith("pandas"):
        return _from_pandas(getattr(cells, "array", cells))
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "mM":
        unit = np.datetime_data(cells.dtype)[0]
        return pl.Series(cells if unit == "ns" else cells.astype(f"{cells.dtype.kind}8[us]"))
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiubU":
        return pl.Series(cells)
    if isinstance(cells, np.ndarray) and set(map(type, cells)) == {str}:
        return pl.Series(cells.tolist(), dtype=pl.String)
    pandas = sys.modules.get("pandas")
    gaps = (pandas.NA, pandas.NaT) if pandas else (None, None)
    cells = [float(cell) if isinstance(cell, Decimal) else cell for cell in cells]
    objects = [
        None
        if cell is gaps[0] or cell is gaps[1] or (isinstance(cell, float) and cell != cell)
        else cell
        for cell in cells
    ]
    types = {type(cell) for cell in objects if cell is not None}
    if len(types) > 1 and all(issubclass(kind, int | np.integer) for kind in types):
        objects, types = [None if cell is None else int(cell) for cell in objects], {int}
    if len(types) == 1 and not issubclass(types.pop(), complex | np.complexfloating):
        series = pl.Series(objects, strict=False)
        if series.dtype != pl.Object and series.null_count() == sum(o is None for o in objects):
            return series
    # Mixed objects are judged by how they are written, like the cells of a file.
    return pl.Series([None if cell is None else str(cell) for cell in objects], dtype=pl.String)


def _from_pandas(array: Any) -> pl.Series:
    import pandas as pd
    import polars as pl

    from leastwrong.tables.cells.arrow import from_arrow
    from leastwrong.tables.cells.parsing import as_text
    from leastwrong.tables.cells.zones import in_zone

    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        labels = as_text(_series(dtype.categories.to_numpy()))
        codes = pl.Series(array.codes)
        return labels.cast(pl.Enum(labels.drop_nulls().unique(maintain_order=True))).gather(
            codes.set(codes < 0, None)
        )
    if isinstance(dtype, pd.PeriodDtype):
        return _from_pandas(array.to_timestamp())
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return from_arrow(array.__arrow_array__())
    if isinstance(dtype, pd.DatetimeTZDtype):
        return in_zone(_series(array.tz_convert(None).to_numpy()), dtype.tz)
    if dtype.kind in "fiub" and array.isna().any():
        plain = array.to_numpy(getattr(dtype, "numpy_dtype", float), na_value=0)
        return pl.Series(plain).set(pl.Series(np.asarray(array.isna())), None)
    return _series(np.asarray(array))
