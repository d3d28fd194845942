"""Where each cell of a column reads in two ways, find the reading that suits them all together."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leastwrong.sources.cells.dates import read_dates
from leastwrong.sources.cells.numbers import read_numbers
from leastwrong.sources.cells.words import blank_values
from leastwrong.sources.names import words_of

_YEAR = "(?:19|20)[0-9]{2}"
_DAY_DIGITS = _YEAR + "[0-9]{4}(?:[0-9]{2}){0,3}"  # 20211220, perhaps with a time
_MONTH_DIGITS = rf"{_YEAR}\.?[0-9]{{2}}|[0-9]{{1,2}}\.{_YEAR}"  # 202101 or 07.2019
_DATE_NAME = re.compile(r"dat[eu]|day|month|period|time")
_CODE_NAME = re.compile(r"(.* )?(id|code|no|nr|number|sku)")


def grouping_mark(whole: pl.Series, doubtful: pl.Series) -> tuple[str | None, bool]:
    """The decimal mark that makes 1.098 thousands, if 952 beside it shows that it is.

    Also says whether the column is as coherent with 1.098 as a fraction.
    """
    sizes = np.abs(read_numbers(whole, ".").drop_nulls().to_numpy())
    if not len(doubtful) or not 0 < (largest := sizes.max(initial=0)) < 1_000:
        return None, False
    mark = "," if "," in doubtful[0] else "."
    fractions = np.abs(read_numbers(doubtful, mark).drop_nulls().to_numpy())
    if not len(fractions):
        return None, False
    # How many times apart the two kinds of cell lie, under each reading.
    as_thousands, as_fractions = 1_000 * fractions.min() / largest, largest / fractions.max()
    if as_thousands > max(20, as_fractions):
        return None, False
    return ".,".replace(mark, ""), bool(as_fractions < 3)


def _steps(days: NDArray[Any], unit: str = "D") -> NDArray[Any]:
    starts = np.floor(days).astype("datetime64[D]").astype(f"datetime64[{unit}]")
    return np.diff(np.unique(starts).astype(np.int64))


def are_monthly(days: NDArray[Any]) -> bool:
    """Whether they run through the months, or the quarters, with few left out."""
    steps = _steps(days, "M")
    return len(steps) > 1 and any((steps == step).mean() >= 0.8 for step in (1, 3))


def are_digit_dates(cells: pl.Series, name: str, blanks: Sequence[str]) -> bool:
    """Whether numbers such as 202101 are dates: all valid, and too many or too regular for luck."""
    words = words_of(name)
    first = next((cell.strip() for cell in cells[:20].to_list() if len(cell.strip()) > 5), "")
    form = next((f for f in (_DAY_DIGITS, _MONTH_DIGITS) if re.fullmatch(f, first)), None)
    if not form or _CODE_NAME.fullmatch(words):
        return False
    cells = cells.str.strip_chars().unique()
    cells = cells.filter(~blank_values(cells, blanks))
    if (
        not cells.str.contains(f"^(?:{form})$").all()
        or (read := read_dates(cells, None)).null_count()
    ):
        return False
    if not len(read):
        return False
    days, named = read.to_numpy(), bool(_DATE_NAME.search(words))
    if form is _DAY_DIGITS:
        return named or len(days) > 3
    if "." in first:  # prices look like this too
        return are_monthly(days) and len(days) > (2 if named else 5)
    months = len(np.unique(days.astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12))
    return named or (len(days) > 3 and are_monthly(days)) or months > 7


def regular_order(readings: Mapping[str, pl.Series]) -> str | None:
    """Of the orders in which all these dates exist, the only one in which they step evenly."""
    regular = []
    for order, days in readings.items():
        steps = _steps(days.to_numpy())
        if len(steps) < 3:
            continue
        ratios = steps / np.sort(steps)[len(steps) // 2]
        if (
            ratios.max() <= 5 and (np.abs(ratios - 1) < 0.15).mean() >= 0.7
        ):  # weekends may be missing
            regular.append(order)
    return regular[0] if len(regular) == 1 else None
