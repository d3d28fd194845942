"""Find the totals and footnotes under a table."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.sources.formats.layout import Row, filled, is_value, is_word
from leastwrong.sources.formats.records import Records
from leastwrong.sources.formats.shape import Shape
from leastwrong.sources.formats.totals import AVERAGE, TOTAL, last_adds_up

_FOOTER_ROWS = 30
_SUMMED_ROWS = 5_000  # a total without a label is a habit of small sheets
_TOTAL = rf"(?i)({TOTAL}( \(.*\))?|{AVERAGE}):?"
_SUMMARY = r"(?i)\W*(grand |sub-?)?(totals?|sum|average|avg|mean|median|count|all|min|max)\b.*"
_PROSE = r"(?i)[*†©(\[]|(sources?|notes?)\b|.*:( |$)|(\S+ ){3}"
_WORD_OR_RULE = r"[^\W\d]{3}|^[-=_*`+]{3}"


def find_footer(
    records: Records,
    shape: Shape,
    kept: NDArray[Any],
    blank: NDArray[Any],
    keep_blanks: bool,
    whole: bool,
) -> list[int]:
    """Which of the `kept` records, the last of a file, are not data.

    If they are the `whole` table, its true totals are no longer among them.
    """
    rows = np.flatnonzero(kept)
    if len(rows) < 2:
        return []
    # An empty row near the end sets a footer apart, unless there is one after every row.
    gaps = rows[0] + np.flatnonzero(blank[rows[0] : rows[-1]])
    gaps = gaps[gaps > rows[-_FOOTER_ROWS:][0]] if len(gaps) < max(2, len(rows) / 2) else gaps[:0]
    end = len(rows)
    while end > max(1, len(rows) - _FOOTER_ROWS):
        row, apart = records.cells(rows[end - 1]), bool((gaps < rows[end - 1]).any())
        above = rows[: end - 1]
        total = not keep_blanks and (
            _is_total(row, records, above, shape, whole) or _is_sum(row, records, rows[:end], shape)
        )
        if not (total or _is_footnote(row, shape, apart, keep_blanks)):
            break
        end -= 1
    return list(map(int, rows[end:]))


def has_lone_total_label(row: Row, records: Records) -> bool:
    """In a column of text, 'Total' may be a level like any other, but then it usually recurs."""
    labels = (cell for cell in row if re.fullmatch(_TOTAL, cell))
    return any(records.data.count(label.encode()) == 1 for label in labels)


def _is_total(row: Row, records: Records, above: NDArray[Any], shape: Shape, whole: bool) -> bool:
    """Whether a row is labelled as a total and, whatever its numbers, is unlike the data."""
    words = [at for at, cell in enumerate(row) if is_word(cell)]
    if len(words) != 1 or len(shape.names) == 1:
        return False
    label = row[words[0]]
    if words[0] in shape.valued:
        return bool(re.fullmatch(_TOTAL, label) or re.fullmatch(_SUMMARY, label))
    usual = min(filled(records.cells(at)) for at in above[-3:])
    # The sums of a large file cannot be checked from its last block, so the label has to do.
    return has_lone_total_label(row, records) and (filled(row) < usual or not whole)


def _is_footnote(row: Row, shape: Shape, apart: bool, keep_blanks: bool) -> bool:
    first = next(filter(None, row), "")
    if not is_word(first) or not re.search(_WORD_OR_RULE, first):
        return False
    misplaced, prose = row.index(first) in shape.valued, bool(re.match(_PROSE, first))
    short, lone = len(row) < shape.needed, filled(row) == 1
    if short:
        return lone or prose or (apart and (misplaced or not any(map(is_value, row))))
    if keep_blanks:  # rows to predict may well be gappy or wrong, and must keep their places
        return prose and lone and apart
    if misplaced:
        return prose or apart or (lone and len(shape.names) > 1)
    return bool(shape.valued) and lone and (prose or apart)


def _is_sum(row: Row, records: Records, rows: NDArray[Any], shape: Shape) -> bool:
    """Whether a row with gaps or a label such as 'All shops' sums up the columns above it."""
    label = " ".join(cell for at, cell in enumerate(row) if cell and at not in shape.valued)
    if not 3 < len(rows) <= _SUMMED_ROWS:
        return False
    marked = (
        re.fullmatch(_SUMMARY, label) if label else filled(row) < filled(records.cells(rows[-2]))
    )
    return bool(marked) and last_adds_up(records, shape, rows)
