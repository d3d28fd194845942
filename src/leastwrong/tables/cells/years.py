"""What a whole column shows about years that are written with two digits."""

from datetime import date

import polars as pl

from leastwrong.tables.cells.coherence import are_monthly
from leastwrong.tables.cells.dates import SHORT_MONTH, date_parts, read_dates

_FUTURE = 20  # years ahead that a date may plausibly lie


def first_year(cells: pl.Series) -> int | None:
    """The start of the century in which two-digit years fall; None if there are none.

    The dates are put as close together as they go, and then as near to today. The century is
    centred on them, which leaves room on both sides for rows that have not been seen.
    """
    if cells.str.contains("^[0-9]{4}").all():
        return None
    written = {int(year) for _, part in date_parts(cells) for year in part["y"].unique()}
    short, full = [y for y in written if y < 100], [y for y in written if y >= 100]
    if not short:
        return None
    now = date.today().year
    lasts = range(now + _FUTURE - 99, now + _FUTURE + 1)
    readings = ([last - (last - year) % 100 for year in short] for last in lasts)
    years = min(readings, key=lambda ys: (max(ys + full) - min(ys + full), abs(max(ys) - now)))
    return (min(years) + max(years)) // 2 - 49


def month_or_day(cells: pl.Series) -> str | None:
    """One of these distinct cells, such as Jan-22, if nothing shows that its number is a year."""
    cells = cells.filter(cells.str.contains(f"(?i)^{SHORT_MONTH}"))
    cells = cells.filter(read_dates(cells, None).is_not_null())
    if not len(cells) or read_dates(cells + " 2000", None).null_count():  # there is no Feb-30
        return None
    # Days of a few months, taken for years, would leave a long gap in every year.
    return None if are_monthly(read_dates(cells, None).to_numpy()) else str(cells[0])
