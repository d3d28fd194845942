"""Where each cell of a column reads in two ways, find the reading that suits them all together."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leastwrong.tables.cells.dates import read_dates
from leastwrong.tables.cells.numbers import read_numbers
from leastwrong.tables.cells.words import blank_values
from leastwrong.tables.names import words_of

_YEAR = "(?:19|20)[0-9]{2}"
_DAY_DIGITS = _YEAR + "[0-9]{4}(?:[0-9]{2}){0,3}"  # 20211220, perhaps with a time
_MONTH_DIGITS = rf"{_YEAR}\.?[0-9]{{2}}|[0-9]{{1,2}}\.{_YEAR}"  # 202101 or 07.2019
_DATE_NAME = re.compile(r".*(date|datum|month|period)( .*)?|(.* )?(day|time|timestamp)")
_CODE_NAME = re.compile(r"(.* )?(id|code|no|nr|number|sku|invoice)")
_MARKERS = (99, 999)  # may stand for a blank among small numbers


class Leaning(NamedTuple):
    spelling: str | None = None  # under which the cells that read both ways are like the rest
    torn: bool = False  # whether they are as much so under another, so no convention will do
    firm: bool = False  # whether no other is credible, whatever the table's other columns show


def grouping_mark(whole: pl.Series, doubtful: pl.Series) -> Leaning:
    """The decimal mark that makes 1.098 thousands, if 952 beside it shows that it is."""
    sizes = np.abs(read_numbers(whole, ".").drop_nulls().to_numpy())
    short = np.setdiff1d(sizes[sizes < 1_000], (0, *_MARKERS))
    if not (len(doubtful) and len(short)) or (sizes >= 1_000).mean() > 0.1:
        return Leaning()
    mark = "," if "," in doubtful[0] else "."
    fractions = np.abs(read_numbers(doubtful, mark).drop_nulls().to_numpy())
    if not len(fractions):
        return Leaning()
    # How many times apart the two kinds of cell lie, under each reading.
    as_thousands, as_fractions = 1_000 * fractions.min() / short[-1], short[-1] / fractions.max()
    if as_thousands > max(20, as_fractions):
        return Leaning()
    firm = len(short) > 1 and as_thousands < 2 and np.median(short) > 20 * np.median(fractions)
    return Leaning(".,".replace(mark, ""), bool(as_fractions < 3), bool(firm))


def _calendar(days: NDArray[Any], unit: str) -> NDArray[Any]:
    """The whole days ("D") or months ("M") since 1970."""
    starts: NDArray[Any] = np.floor(days).astype("datetime64[D]").astype(f"datetime64[{unit}]")
    return starts.astype(np.int64)


def _steps(days: NDArray[Any], unit: str = "D") -> NDArray[Any]:
    return np.diff(np.unique(_calendar(days, unit)))


def are_monthly(days: NDArray[Any]) -> bool:
    """Whether they run through the months, or the quarters, with few left out."""
    steps = _steps(days, "M")
    return len(steps) > 1 and any((steps == step).mean() >= 0.8 for step in (1, 3))


def are_digit_dates(cells: pl.Series, name: str, blanks: Sequence[str]) -> bool:
    """Whether numbers such as 202101 are dates: all valid, and too many or too regular for luck."""
    words = words_of(name)
    first = _first_with_digits(cells)
    form = next((f for f in (_DAY_DIGITS, _MONTH_DIGITS) if re.fullmatch(f, first)), None)
    if not form or _CODE_NAME.fullmatch(words):
        return False
    cells = cells.str.strip_chars().unique()
    cells = cells.filter(~blank_values(cells, blanks))
    if not len(cells) or not cells.str.contains(f"^(?:{form})$").all():
        return False
    if (read := read_dates(cells, None)).null_count():
        return False
    days, named = read.to_numpy(), bool(_DATE_NAME.fullmatch(words))
    if form is _DAY_DIGITS:
        return named or len(days) > 3
    if "." in first:  # prices look like this too
        return are_monthly(days) and len(days) > (2 if named else 5)
    if named or "week" in words:
        return named
    years, months = np.divmod(_calendar(days, "M"), 12)
    if not np.ptp(years):  # any count runs like this, but seldom from 1 to 12 and no further
        return len(days) == 12
    return (len(days) > 3 and are_monthly(days)) or len(np.unique(months)) > 7


def _first_with_digits(cells: pl.Series) -> str:
    """Short numbers near the top are passed over, since they may stand for a blank."""
    top = [cell.strip() for cell in cells[:20].to_list() if any(map(str.isdigit, cell))]
    top = top or cells.filter(cells.str.contains("[0-9]"))[:20].str.strip_chars().to_list()
    return next((cell for cell in top if len(cell) > 5), "")


def regular_order(readings: Mapping[str, pl.Series]) -> str | None:
    """Of the orders in which all these dates exist, the one in which they step most evenly."""
    even: list[str] = []
    nearly: list[str] = []
    for order, days in readings.items():
        steps = _steps(days.to_numpy())
        if len(steps) < 3:
            continue
        ratios = steps / np.sort(steps)[len(steps) // 2]
        share = (np.abs(ratios - 1) < 0.15).mean()
        if share >= 0.7 and ratios.max() <= 5:  # weekends may be missing
            (even if share == 1 else nearly).append(order)
    regular = even or nearly
    return regular[0] if len(regular) == 1 else None


def month_end_order(readings: Mapping[str, pl.Series]) -> str | None:
    """The order, if any, in which all these dates begin or end a month, as 31/12/19 does."""
    for order, read in readings.items():
        days = np.floor(read.to_numpy())
        months = _calendar(days, "M")
        ends = _calendar(days + 1 + (months % 12 == 1), "M") > months  # the 28th ends any February
        if ends.all() or (_calendar(days - 1, "M") < months).all():
            return order
    return None
