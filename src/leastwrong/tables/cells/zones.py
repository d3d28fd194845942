"""Times as the local clock showed them, which is what a weekday or an hour of the day follows."""

from functools import cache
from typing import Any

import polars as pl

from leastwrong.tables.cells.calendar import ZONES
from leastwrong.tables.cells.dates import as_days, read_dates
from leastwrong.tables.column import OFFSETS, Column

_CLOCK = r"(?i)(:[0-9]{2}(?:[.,][0-9]+)?(?: ?[ap]\.?m\.?)?) ?"
_NAME, _OFFSET = f"(?:z|{'|'.join(ZONES)})", "[-+][0-9]{2}:?(?:[0-9]{2})?"
_ZONED = rf"{_CLOCK}(?:{_NAME}(?:{_OFFSET})?|{_OFFSET})\s*$"
_IN_UTC = r"(?i)(?:z|utc|gmt|\+00(?::?00)?)\s*$"
_JUDGED = 1_000  # cells


@cache
def known_zone(name: str | None) -> str:
    """The name, if it is not UTC and its rules are at hand, and otherwise nothing."""
    try:
        pl.Series(dtype=pl.Datetime).dt.replace_time_zone(name).dt.replace_time_zone(None)
    except pl.exceptions.PolarsError:
        return ""
    return "" if name in (None, "UTC") else str(name)


def in_zone(cells: pl.Series, zone: Any) -> pl.Series:
    """Times in UTC, marked with the zone that they came from."""
    name = known_zone((zone and str(zone).removeprefix("UTC")) or None)
    return cells.dt.replace_time_zone("UTC").dt.convert_time_zone(name) if name else cells


def zone_of(cells: pl.Series) -> str:
    """Of a column of dates."""
    if cells.dtype != pl.String:
        return known_zone(getattr(cells.dtype, "time_zone", None))
    some = cells.gather_every(1 + len(cells) // _JUDGED)
    return OFFSETS * bool((some.str.contains(_ZONED) & ~some.str.contains(_IN_UTC)).any())


def local_times(cells: pl.Series, column: Column) -> pl.Series:
    """Of a column whose type is a time. One with no zone is local already."""
    if getattr(cells.dtype, "time_zone", None) is None:
        return cells
    zone = (zone_of(cells) or "UTC") if column.zone == OFFSETS else column.zone
    return cells.dt.convert_time_zone(zone).dt.replace_time_zone(None)


def read_local_dates(cells: pl.Series, column: Column) -> pl.Series:
    written = read_dates(cells.str.replace(_ZONED, "${1}"), column.dates, column.first_year)
    if column.zone == OFFSETS or not (is_zoned := cells.str.contains(_ZONED)).any():
        return written
    instants = (read_dates(cells, column.dates, column.first_year) * 86_400_000).round()
    in_utc = instants.cast(pl.Int64).cast(pl.Datetime("ms", "UTC"))
    return as_days(local_times(in_utc, column)).zip_with(is_zoned, written)
