"""Dates as days since 1970-01-01, times of day as fractions of a day, durations as minutes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leastwrong.tables.cells.calendar import ENGLISH_MONTHS, ZONES, all_months

_MONTH = r"(?P<m>\p{L}{3,12})\.?"
_CENTURY = "(?P<y>(?:1[89]|20)[0-9]{2})"
_DAY = r"(?P<d>[0-9]{1,2})(?:st|nd|rd|th|\.)?"
_YEAR = "(?P<y>[0-9]{4}|[0-9]{2})"
_WEEKDAY = r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_REST = "(?:(?:t|_|,? +(?:at )?)(?P<time>[0-9].*))?$"
# `a` and `b` are the day and the month, in an order that only the whole column can tell.
_EITHER_WAY = rf"(?P<a>[0-9]{{1,2}})(?:[-/]|\. ?)(?P<b>[0-9]{{1,2}})(?:[-/]|\. ?){_YEAR}"
SHORT_MONTH = f"{_MONTH}[-/ ](?P<y>[0-9]{{2}})$"  # Jan-22, as Excel writes January 2022
_FORMS = (
    r"(?P<y>[0-9]{4})[-/. ](?P<m>[0-9]{1,2}|\p{L}{3})[-/. ](?P<d>[0-9]{1,2})"
    "(?:t(?P<clock>[0-9]{2})$)?",
    _EITHER_WAY,
    _CENTURY + "(?P<m>[0-9]{2})(?P<d>[0-9]{2})(?:[t_ ]?(?P<clock>(?:[0-9]{2}){1,3})z?$)?",
    f"{_DAY}[-/ ]?(?:of |de )?{_MONTH},?[-/ ]?(?:de )?{_YEAR}",
    f"{_MONTH}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
    f"{_MONTH},?[-/ ]?(?:de )?(?P<y>[0-9]{{4}})",
    _CENTURY + r"(?:[-/ ]?m|[-/])(?P<m>[0-9]{1,2})",
    _CENTURY + r"\.?(?P<m>[0-9]{2})",
    f"{_CENTURY}[-/ ]?{_MONTH}",
    "(?P<m>[0-9]{1,2})[-/.]" + _CENTURY,
    SHORT_MONTH,
    "(?P<y>[0-9]{4})[-/ ]?q(?P<q>[1-4])",
    _CENTURY + "[-/ ]?[tk](?P<q>[1-4])",  # trimestre, kvartal
    "q(?P<q>[1-4])[-/ ]?(?P<y>[0-9]{4})",
    "(?P<q>[1-4])q[-/ ]?" + _CENTURY,
)
NUMBERED_PERIOD = "^([0-9]{4})[-/]([1-4])$"  # may be a quarter
WHOLE_YEAR = "^(1[89]|20)[0-9]{2}$"
SHORT_DATE = "^([0-9]{2})[-/.]([0-9]{2})[-/.]([0-9]{2})($|[^0-9])"  # may have its year first
_DURATION = (
    "^(?P<sign>-)?(?:(?P<h>[0-9]+):(?P<m>[0-5][0-9])|(?P<lone>[0-9]+))"
    ":(?P<s>[0-5][0-9](?:[.,][0-9]+)?)$"
)
_TIME = (
    "^(?P<h>[0-9]{1,2})(?:[:.](?P<m>[0-9]{2})(?:[:.](?P<s>[0-9]{2}(?:[.,][0-9]+)?))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
    f" ?(?:z|(?P<zone>{'|'.join(ZONES)}))?"
    "(?:(?P<sign>[-+])(?P<zh>[0-9]{2}):?(?P<zm>[0-9]{2})?)?$"
)
_ISO = {10: "%Y-%m-%d", 16: "%Y-%m-%d %H:%M", 19: "%Y-%m-%d %H:%M:%S"}  # by length
_FIRST_YEAR = 1969  # as in POSIX, until the column has been judged


def _tidied(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.to_lowercase().str.replace_all("[\u00a0\u202f]", " ")


def _numbers(cells: pl.Series, otherwise: float = np.nan) -> NDArray[Any]:
    return cells.cast(pl.Float64, strict=False).fill_null(otherwise).to_numpy()


def as_days(cells: pl.Series) -> pl.Series:
    """A column whose type is a date, a time or a duration."""
    per_day = (
        86_400 * {"ms": 10**3, "us": 10**6, "ns": 10**9}[getattr(cells.dtype, "time_unit", "ns")]
    )
    ticks = cells.to_physical()
    if cells.dtype == pl.Date:
        return ticks.cast(pl.Float64)
    has_blanks = cells.has_nulls()  # minding them takes longer than the rest, in a small table
    days, rest = np.divmod((ticks.fill_null(0) if has_blanks else ticks).to_numpy(), per_day)
    values = pl.Series(days + rest / per_day)
    return values.set(cells.is_null(), None) if has_blanks else values


def read_times(cells: pl.Series) -> pl.Series:
    """Times of day. A bare '18' or '18.30' is a number, not a time."""
    cells = _tidied(cells)
    return pl.Series(_day_fractions(cells), nan_to_null=True).set(
        ~cells.str.contains(r":|m|\..*\.").fill_null(False), None
    )


def read_durations(cells: pl.Series) -> pl.Series:
    """Minutes, from minutes:seconds or hours:minutes:seconds."""
    part = _tidied(cells).str.extract_groups(_DURATION).struct.unnest()
    minutes = _numbers(part["h"], 0) * 60 + _numbers(part["m"].fill_null(part["lone"]))
    seconds = _numbers(part["s"].str.replace(",", ".", literal=True))
    signs = np.where(part["sign"].is_null().to_numpy(), 1, -1)
    return pl.Series(signs * (minutes * 60 + seconds) / 60, nan_to_null=True)


def _day_fractions(cells: pl.Series) -> NDArray[Any]:
    part = cells.str.extract_groups(_TIME).struct.unnest()
    hours, minutes = _numbers(part["h"]), _numbers(part["m"], 0)
    seconds = _numbers(part["s"].str.replace(",", ".", literal=True), 0)
    twelve = part["half"].is_not_null().to_numpy()
    valid = (minutes < 60) & (seconds < 61) & (hours <= np.where(twelve, 12, 24))
    valid &= twelve | part["m"].is_not_null().to_numpy()
    hours = np.where(twelve, hours % 12 + 12 * part["half"].eq_missing("p").to_numpy(), hours)
    ahead = _numbers(part["zh"], 0) * 60 + _numbers(part["zm"], 0)
    minutes = minutes + np.where(part["sign"].eq_missing("-").to_numpy(), ahead, -ahead)
    hours = hours - _numbers(part["zone"].replace_strict(ZONES, default=None), 0)
    return np.where(valid, (hours * 3600 + minutes * 60 + seconds) / 86_400, np.nan)


def read_dates(cells: pl.Series, order: str | None, first_year: int | None = None) -> pl.Series:
    """Null for each cell that is no date. With no `order`, so is one that needs an order."""
    if (days := _read_iso(cells)) is not None:
        return days
    if order == "ymd":
        cells, order = year_last(cells), "dmy"
    result = np.full(len(cells), np.nan)
    for rows, parts in date_parts(cells):
        result[rows] = _days(parts, order, first_year or _FIRST_YEAR)
    return pl.Series(result, nan_to_null=True)


def year_last(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.replace(SHORT_DATE, "${3}/${2}/${1}${4}")


def date_parts(cells: pl.Series) -> Iterator[tuple[NDArray[Any], pl.DataFrame]]:
    """The rows that are written in each form, and their fields, among which `y` is the year."""
    cells = _tidied(cells)
    left = cells.is_not_null()
    for form in _FORMS:
        pattern = _WEEKDAY + form + _REST
        rows = (left & cells.str.contains(pattern)).arg_true()
        if len(rows):
            parts = cells.gather(rows).str.extract_groups(pattern).struct.unnest()
            yield rows.to_numpy(), parts
            if not left.scatter(rows, False).any():
                break


def _read_iso(cells: pl.Series) -> pl.Series | None:
    """Most large files are written by programs, in a form that Polars reads much faster."""
    if not cells.str.contains("^[0-9]{4}-[0-9]{2}-[0-9]{2}").all():
        return None
    cells = cells.str.strip_suffix("Z").str.replace("T", " ", literal=True)
    form = _ISO.get(len(str(cells.first(ignore_nulls=True))), "%Y-%m-%d %H:%M:%S%.f")
    stamps = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    return as_days(stamps) if stamps.null_count() == cells.null_count() else None


def _months(cells: pl.Series) -> pl.Series:
    months = cells.replace_strict(ENGLISH_MONTHS, default=None).fill_null(
        cells.cast(pl.Int64, strict=False)
    )
    if months.null_count():
        return months.fill_null(cells.replace_strict(all_months(), default=None))
    return months


def _days(part: pl.DataFrame, order: str | None, first_year: int) -> NDArray[Any]:
    if "a" in part:
        a, b = _numbers(part["a"]), _numbers(part["b"])
        day, month = (b, a) if order == "mdy" else (a, b)
        if order is None:
            day = np.where(a == b, day, np.nan)
    elif "q" in part:
        day, month = np.ones(len(part)), _numbers(part["q"]) * 3 - 2
    else:
        month = _numbers(_months(part["m"]))
        day = _numbers(part["d"]) if "d" in part else np.ones(len(part))
    year = _numbers(part["y"])
    short = (part["y"].str.len_bytes() == 2).to_numpy()
    year = np.where(short, first_year + (year - first_year) % 100, year)
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64)
    first, following = (
        (months + later).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
        for later in (0, 1)
    )
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    days = np.where(valid, first + day - 1, np.nan)
    if "clock" in part and part["clock"].is_not_null().any():  # as in 2024041623
        clock = part["clock"].fill_null("").str.pad_end(6, "0")
        days += _day_fractions(clock.str.replace("(..)(..)(..)", "${1}:${2}:${3}"))
    timed = part["time"].is_not_null()
    return (
        days + np.where(timed.to_numpy(), _day_fractions(part["time"]), 0) if timed.any() else days
    )
