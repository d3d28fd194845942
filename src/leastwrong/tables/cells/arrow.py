"""Arrow's types that Polars does not take as they are."""

import json
import os
from typing import Any

import numpy as np
import polars as pl

from leastwrong.tables.cells.zones import in_zone

# For each of pandas' periods: NumPy's unit, how many of them it lasts, and where period 0 starts.
_PERIODS = {
    "Y-DEC": ("Y", 1, 0),
    "A-DEC": ("Y", 1, 0),
    "Q-DEC": ("M", 3, 0),
    "M": ("M", 1, 0),
    "W-SUN": ("D", 7, -10),
    "D": ("D", 1, 0),
    "h": ("h", 1, 0),
    "min": ("m", 1, 0),
    "s": ("s", 1, 0),
}


def allow_any_time_zone() -> None:
    """Polars panics at a zone such as +05:30. Instants are stored in UTC, so none is needed."""
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


def from_arrow(array: Any) -> pl.Series:
    """A column of PyArrow's."""
    import pyarrow as pa

    if pa.types.is_timestamp(array.type):
        return in_zone(pl.Series(array.cast(pa.timestamp(array.type.unit))), array.type.tz)
    if pa.types.is_decimal256(array.type):
        return pl.Series(array.cast(pa.string())).cast(pl.Float64)
    return from_periods(pl.Series(array))


def is_periods(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Extension) and dtype.ext_name() == "pandas.period"


def from_periods(cells: pl.Series) -> pl.Series:
    """pandas' periods as the times at which they start. Any other column stays as it is."""
    dtype: Any = cells.dtype
    if (
        not is_periods(dtype)
        or (period := json.loads(dtype.ext_metadata())["freq"]) not in _PERIODS
    ):
        return cells
    (unit, length, first), counts = _PERIODS[period], cells.ext.storage()
    starts = (counts.fill_null(0).to_numpy() * length + first).astype(f"datetime64[{unit}]")
    return pl.Series(np.asarray(starts, "datetime64[us]")).set(counts.is_null(), None)
