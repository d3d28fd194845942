"""Find the header among the titles and comments at the top of a table."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

from leastwrong.sources.cells.dates import MONTHS
from leastwrong.sources.cells.numbers import CURRENCY
from leastwrong.sources.cells.words import FLAGS, VALUE_BLANKS
from leastwrong.sources.names import folded

Row: TypeAlias = Sequence[str]  # stripped cells

_BODY_ROWS = 30  # enough to tell which columns hold values
_LETTERS = re.compile(r"[^\W\d_]+")
_IN_VALUES = {*MONTHS, "e", "t", "z", "am", "pm", "utc", "st", "nd", "rd", "th"}
_WEEK = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS = {*_WEEK, *(day[:3] for day in _WEEK)}
_YEAR = re.compile(r"(1[89]|20)\d\d")
_UNIT = r"[(\[].*[)\]]|\D{1,3}|[^\d\s]{1,4}/\S{1,4}|.*[°%$€£²³µ].*|units?|count"


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a yes, rather than like a name."""
    if not any(map(str.isdigit, cell)):
        return cell.lower() in FLAGS
    if not any(map(str.isalpha, cell)):
        return True
    bare = re.sub(CURRENCY, "", cell)
    words = _LETTERS.findall(bare)
    if bare[0].isalpha() and words[0].lower() not in MONTHS and words[0].lower() not in _DAYS:
        return False
    return all(word.lower() in _IN_VALUES or word.lower() in _DAYS for word in words)


def is_word(cell: str) -> bool:
    return cell.lower() not in VALUE_BLANKS and not is_value(cell)


def filled(row: Row) -> int:
    return len(row) - row.count("")


def extent(row: Row) -> int:
    return next((at for at in range(len(row), 0, -1) if row[at - 1]), 0)


@dataclass(frozen=True)
class Layout:
    header: int | None  # which row holds the names
    first: int  # the first row after the titles, the header and its units
    fields: int  # how many most data rows have
    valued: frozenset[int]  # the columns that hold numbers or dates


def find_layout(rows: Sequence[Row], known: Collection[str] = ()) -> Layout:
    """`rows` are the first of a table, with comments emptied. `known` are names to expect."""
    content = [at for at, row in enumerate(rows) if filled(row)]
    if not content:
        return Layout(None, len(rows), 0, frozenset())
    late = [rows[at] for at in content[len(content) // 3 :] if at != content[0]] or [
        rows[content[0]]
    ]
    # Footnotes may outnumber the rows of a tiny table, but they fill only one cell.
    body = ([row for row in late if filled(row) > 1] or late)[-_BODY_ROWS:]
    fields = Counter(map(len, reversed(body))).most_common(1)[0][0]
    valued = frozenset(at for at in range(fields) if _holds_values(body, at))
    header = _by_name(rows, content, known)
    if header is None:
        header = _by_words(rows, content, valued, fields)
    if header is None:
        top = next((at for at in content if not _is_title(rows[at], body, valued)), content[0])
        if not _names_anyway(rows[top], [rows[at] for at in content if at > top], valued):
            return Layout(None, top, fields, valued)
        header = top
    below = rows[header + 1] if header + 2 < len(rows) else []
    return Layout(header, header + 1 + _are_units(below, valued), fields, valued)


def _holds_values(body: Sequence[Row], column: int) -> bool:
    cells = [row[column] for row in body if column < len(row)]
    cells = [cell for cell in cells if cell.lower() not in VALUE_BLANKS][-7:]
    return bool(cells) and sum(map(is_value, cells)) * 2 >= len(cells)


def _by_name(rows: Sequence[Row], content: Sequence[int], known: Collection[str]) -> int | None:
    names = set(map(folded, known))
    if not names:
        return None
    found = {at: names.intersection(map(folded, rows[at])) for at in content}
    best = max(content, key=lambda at: (len(found[at]), min(filled(rows[at]), 2), -at))
    # A name such as '2010' may also be a cell, so it counts only in the first row.
    return best if any(map(is_word, found[best])) or (found[best] and best == content[0]) else None


def _by_words(
    rows: Sequence[Row], content: Sequence[int], valued: Collection[int], fields: int
) -> int | None:
    """A header has words where the rows have values, and comes before the data begins."""
    best, data = None, 0
    for at in content:
        row = rows[at]
        cells = _under(row, valued)
        after_gap = at > 0 and not filled(rows[at - 1])
        if fields > 1 and extent(row) == 1:
            continue
        if any(map(is_value, cells)) or not any(map(is_word, cells)):
            # Lines such as 'Year,2024' above a header look like data, so a few are allowed.
            data += filled(row) * 2 > fields and not row[0].endswith(":")
            if data > (8 if best is None else 1):
                break
        elif len(cells) * 2 >= len(valued):
            if best is None:
                better = not data or after_gap or (data < 3 and len(cells) > 1)
            else:
                better = _supersedes(row, rows[best], after_gap, valued, fields)
            if better:
                best, data = at, 0
    return best


def _supersedes(
    row: Row, earlier: Row, after_gap: bool, valued: Collection[int], fields: int
) -> bool:
    """Of two rows that could be the header, the fuller wins, or else the first that is no title."""
    if row == earlier or filled(row) != filled(earlier):
        return filled(row) > filled(earlier) or len(row) == fields != len(earlier)
    if after_gap or earlier[0].endswith(":") or len(earlier) != fields:
        return True
    sentence = max(len(cell.split()) for cell in earlier) > 2 * max(len(c.split()) for c in row)
    return fields == 1 and sentence and not _are_units(row, valued)


def _under(row: Row, valued: Collection[int]) -> list[str]:
    """The filled cells of a row in the columns that hold values."""
    return [row[column] for column in valued if column < len(row) and row[column]]


def _is_title(row: Row, body: Sequence[Row], valued: Collection[int]) -> bool:
    usual = sorted(map(filled, body))[len(body) // 2]
    sparse = filled(row) * 2 <= usual
    return sparse and is_word(next(filter(None, row))) and (len(row) < usual or filled(row) <= 2)


def _names_anyway(row: Row, below: Sequence[Row], valued: Collection[int]) -> bool:
    """Whether a first row is a header although values, such as years, are among its cells."""
    cells = {column: row[column] for column in sorted(valued) if column < len(row) and row[column]}
    if not valued or (not below and any(map(is_word, row))):
        return True
    words = [cell for cell in cells.values() if is_word(cell)]
    # One word with a digit in it, among values, is a typo in the first row of data.
    if len(words) > 1 or (words and not words[0][0].isdigit()):
        return True
    if len(cells) > 1 and list(cells.values()) == [str(at) for at in range(len(cells))]:
        return len(cells) > 2 or not row[0]  # pandas numbers the columns that have no names
    under = [other[column] for other in below[:5] for column in cells if column < len(other)]
    if cells and all(map(_YEAR.fullmatch, cells.values())):
        rising = all(a < b for a, b in pairwise(cells.values()))
        return rising and sum(map(bool, map(_YEAR.fullmatch, under))) * 2 < max(len(under), 1)
    return False


def _are_units(row: Row, valued: Collection[int]) -> bool:
    """Whether the row under a header holds units, or is a rule."""
    cells = _under(row, valued)
    if not cells or any(map(is_value, row)):
        return False
    if all(re.fullmatch(r"[-=:+]{3,}|[(\[].*[)\]]|[-°%$€£].?", cell) for cell in cells):
        return any(map(is_word, cells)) or len(cells[0]) > 2
    words = list(filter(is_word, cells))
    return len(words) > 1 and sum(bool(re.fullmatch(_UNIT, w)) for w in words) * 2 >= len(words)
