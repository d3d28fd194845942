"""Find the totals and footnotes under a table."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leastwrong.sources.cells.numbers import read_numbers
from leastwrong.sources.formats.layout import Row, filled, is_value, is_word
from leastwrong.sources.formats.records import Records
from leastwrong.sources.formats.shape import Shape

_FOOTER_ROWS, _FEW_ROWS = 30, 8
_SUMMED_ROWS = 5_000  # a total without a label is a habit of small sheets
_TOTAL = r"(?i)(grand |sub-?)?(totals?|totaal|totale|sum|summe|gesamt)( \(.*\))?:?"
_AVERAGE = r"(?i)(average|avg|mean):?"
_SUMMARY = r"(?i)\W*(grand |sub-?)?(totals?|sum|average|avg|mean|median|count|all|min|max)\b.*"
_PROSE = r"(?i)[*†©(\[]|(sources?|notes?)\b|.*:( |$)|(\S+ ){3}"
_WORD_OR_RULE = r"[^\W\d]{3}|^[-=_*`+]{3}"


def find_footer(
    records: Records, shape: Shape, kept: NDArray[Any], blank: NDArray[Any], keep_blanks: bool
) -> list[int]:
    """Which of the `kept` records, the last of a file, are not data."""
    rows = np.flatnonzero(kept)
    if len(rows) < 2:
        return []
    # An empty row near the end sets a footer apart, unless there is one after every row.
    gaps = rows[0] + np.flatnonzero(blank[rows[0] : rows[-1]])
    gaps = gaps[gaps > rows[-_FOOTER_ROWS:][0]] if len(gaps) < max(2, len(rows) / 2) else gaps[:0]
    end = len(rows)
    while end > max(1, len(rows) - _FOOTER_ROWS):
        row, apart = records.cells(rows[end - 1]), bool((gaps < rows[end - 1]).any())
        if not (
            _is_total(row, records, shape)
            or _is_footnote(row, shape, apart, keep_blanks)
            or _is_sum(row, records, rows[: end - 1], shape)
        ):
            break
        end -= 1
    return list(map(int, rows[end:]))


def _is_total(row: Row, records: Records, shape: Shape) -> bool:
    words = [at for at, cell in enumerate(row) if is_word(cell)]
    if len(words) != 1 or len(shape.names) == 1:
        return False
    label = row[words[0]]
    if words[0] in shape.valued:
        return bool(re.fullmatch(_TOTAL, label) or re.fullmatch(_SUMMARY, label))
    # In a column of text, 'Total' may be a level like any other, but then it recurs. 'Average'
    # is often a grade, which in a few rows may well occur only once.
    if not (re.fullmatch(_TOTAL, label) or re.fullmatch(_AVERAGE, label)):
        return False
    return records.data.count(label.encode()) == 1 and (
        bool(re.fullmatch(_TOTAL, label)) or len(records) > _FEW_ROWS
    )


def _is_footnote(row: Row, shape: Shape, apart: bool, keep_blanks: bool) -> bool:
    first = next(filter(None, row), "")
    if not is_word(first) or not re.search(_WORD_OR_RULE, first):
        return False
    misplaced, prose = row.index(first) in shape.valued, bool(re.match(_PROSE, first))
    short, lone = len(row) < shape.needed, filled(row) == 1
    if short:
        return lone or prose or (apart and (misplaced or not any(map(is_value, row))))
    if keep_blanks:  # rows to predict may well be gappy or wrong, and must keep their places
        return prose and (misplaced or (lone and apart))
    if misplaced:
        return prose or apart or (lone and len(shape.names) > 1)
    return bool(shape.valued) and lone and (prose or apart)


def _is_sum(row: Row, records: Records, above: NDArray[Any], shape: Shape) -> bool:
    """Whether a row with gaps or a label such as 'All shops' sums up the columns above it."""
    label = " ".join(cell for at, cell in enumerate(row) if cell and at not in shape.valued)
    if not 3 <= len(above) <= _SUMMED_ROWS:
        return False
    if not (
        re.fullmatch(_SUMMARY, label) if label else filled(row) < filled(records.cells(above[-1]))
    ):
        return False
    rows = [*map(records.cells, above.tolist()), row]
    summed = (at for at in sorted(shape.valued) if at < len(row) and row[at])
    columns = ([cells[at] if at < len(cells) else "" for cells in rows] for at in summed)
    return any(map(_adds_up, columns))


def _adds_up(cells: Sequence[str]) -> bool:
    for decimal in ".,":
        values = read_numbers(pl.Series(cells), decimal).fill_null(0).to_numpy()
        terms, last = values[:-1], values[-1]
        # Numbers of both signs can add up by chance, but a real total stands out from its terms.
        likely = np.isfinite(last) and np.count_nonzero(terms) > 2 and abs(last) > abs(terms).max()
        if likely and np.isclose((terms / last).sum(), 1, rtol=1e-6):
            return True
    return False
