"""Find the totals and footnotes under a table."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.tables.formats.head import Row, filled, is_value, is_word
from leastwrong.tables.formats.records import Records
from leastwrong.tables.formats.shape import Shape
from leastwrong.tables.formats.totals import LABEL

_MOST_NOTES = 1_000  # rows
_FOOTNOTE_ROWS = 30
_TOTAL = rf"(?i){LABEL}( \(.*\))?:?"
_SUMMARY = rf"(?i)\W*({LABEL}|median|count|all|min|max)\b.*"
_PROSE = r"(?i)[*†©(\[]|(sources?|notes?)\b|.*:( |$)|(\S+ ){3}"
_WORD_OR_RULE = r"[^\W\d]{3}|^[-=_*`+]{3}"


def find_footer(
    records: Records, shape: Shape, kept: NDArray[Any], blank: NDArray[Any], keep_blanks: bool
) -> list[int]:
    """Which of the `kept` records, the last of a file, are not data, whatever their numbers."""
    rows = np.flatnonzero(kept)
    if len(rows) < 2:
        return []
    # An empty row near the end sets a footer apart, unless there is one after every row.
    gaps = rows[0] + np.flatnonzero(blank[rows[0] : rows[-1]])
    data_rows = end = _before_notes(
        records, shape, rows, gaps, fewest_words=8 if keep_blanks else 3
    )
    gaps = gaps[gaps < rows[end - 1]]
    near = gaps > rows[:end][-_FOOTNOTE_ROWS:][0]
    gaps = gaps[near & (len(gaps) < max(2, end / 2))]
    while end > max(1, data_rows - _MOST_NOTES):
        row, apart = records.cells(rows[end - 1]), bool((gaps < rows[end - 1]).any())
        total = not keep_blanks and _is_total(row, records, rows[: end - 1], shape)
        if not (total or _is_footnote(row, shape, apart, keep_blanks)):
            break
        end -= 1
    return list(map(int, rows[end:]))


def _before_notes(
    records: Records, shape: Shape, rows: NDArray[Any], gaps: NDArray[Any], fewest_words: int
) -> int:
    """How many rows come before a block of notes: set apart, with words where values belong."""
    end, words, values = len(rows), 0, 0
    starts = set(np.searchsorted(rows, gaps).tolist())
    for k in range(len(rows) - 1, max(0, len(rows) - _MOST_NOTES), -1) if starts else ():
        row = records.cells(rows[k])
        cells = [row[j] for j in shape.valued if j < len(row)]
        own_words, own_values = sum(map(is_word, cells)), sum(map(is_value, cells))
        if own_values and own_values >= min(2, len(shape.valued)) and not own_words:
            break
        words, values = words + own_words, values + own_values
        if k in starts and words >= max(fewest_words, values + 1):
            end = k
    return end


def total_labels(row: Row) -> list[str]:
    return [cell for cell in row if re.fullmatch(_TOTAL, cell)]


def has_lone_total_label(row: Row, records: Records) -> bool:
    """In a column of text, 'Total' may be a level like any other, but then it usually recurs."""
    return any(records.data.count(label.encode()) == 1 for label in total_labels(row))


def _is_total(row: Row, records: Records, above: NDArray[Any], shape: Shape) -> bool:
    """Whether a row is labelled as a total and, whatever its numbers, is unlike the data."""
    words = [at for at, cell in enumerate(row) if is_word(cell)]
    if len(words) != 1 or len(shape.names) == 1:
        return False
    label = row[words[0]]
    if words[0] in shape.valued:
        return bool(re.fullmatch(_SUMMARY, label))
    usual = min(filled(records.cells(at)) for at in above[-3:])
    return has_lone_total_label(row, records) and filled(row) < usual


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
