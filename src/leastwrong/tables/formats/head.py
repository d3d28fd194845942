"""Find the header among the titles and comments at the top of a table."""

import operator
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from leastwrong.tables.cells.calendar import ZONES, is_month
from leastwrong.tables.cells.numbers import CURRENCY
from leastwrong.tables.cells.words import FLAGS, VALUE_BLANKS
from leastwrong.tables.names import folded

type Row = Sequence[str]  # stripped cells

_BODY_ROWS = 30  # enough to tell which columns hold values
_LONG_TABLE = 8  # rows: more with values in them are no preamble
_MOST_UNDER = 10  # rows between a header and its data
_LETTERS = re.compile(r"[^\W\d_]+")
_TICKER = re.compile(r"\d+\.[a-z]+")  # 7203.T
_AMOUNT = re.compile(r"\W*\d[\d.,]* ?[^\W\d]{1,9}[²³]?")  # 1.37kg, or 1.2 million
_IN_VALUES = {"e", "t", "z", "am", "pm", "st", "nd", "rd", "th", "m", "q", "de", *ZONES}
_WEEK = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS = {*_WEEK, *(day[:3] for day in _WEEK)}
_YEAR = re.compile(r"(1[89]|20)\d\d")
_NUMBER = re.compile(r"\W*\d[\d.,]*\W*")
_UNIT = r"[-=:+]{3,}|[(\[].*[)\]]|[-°%$€£].?"


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a yes, rather than like a name."""
    if cell.replace(".", "", 1).isdigit():
        return True
    if not any(map(str.isdigit, cell)):
        return cell.lower() in FLAGS
    if not any(map(str.isalpha, cell)):
        return "=" not in cell[1:]  # 2020=100 is the unit of an index
    bare = re.sub(CURRENCY, "", cell).lower()
    if _TICKER.fullmatch(bare):
        return False
    if _AMOUNT.fullmatch(bare) and re.search(r"\d[.,]?\d", bare):
        return True
    words = _LETTERS.findall(bare)
    named = [word in _DAYS or is_month(word, bare) for word in words]
    if bare[0].isalpha() and not named[0]:
        return False
    return all(is_named or word in _IN_VALUES for word, is_named in zip(words, named, strict=True))


def is_blank(cell: str) -> bool:
    return cell.lower() in VALUE_BLANKS


def is_word(cell: str) -> bool:
    return not is_blank(cell) and not is_value(cell)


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
    names: tuple[str, ...] = ()  # where they are not just the header's cells
    last: int | None = None  # the last row of this table, if a gap and something else follow it


def find_layout(rows: Sequence[Row], known: Collection[str] = ()) -> Layout:
    """`rows` are the first of a table, with comments emptied. `known` are names to expect."""
    content = [at for at, row in enumerate(rows) if filled(row)]
    if not content:
        return Layout(None, len(rows), 0, frozenset())
    content, last = _first_table(rows, content)
    body = _body([rows[at] for at in content])
    fields = Counter(map(len, reversed(body))).most_common(1)[0][0]
    valued = frozenset(at for at in range(fields) if _holds_values(body, at))
    header = _by_name(rows, content, known)
    if header is None:
        header = _by_words(rows, content, valued, fields)
    if header is None:
        top = next((at for at in content if not _is_title(rows[at], body, valued)), content[0])
        if not _names_anyway(rows[top], [rows[at] for at in content if at > top], valued):
            return Layout(None, top, fields, valued, (), last)
        header = top
    header, first, names = _with_neighbours(rows, header, valued)
    return Layout(header, first, fields, valued, tuple(names), last)


def _first_table(rows: Sequence[Row], content: list[int]) -> tuple[list[int], int | None]:
    """Without the notes, or the second table, that follow a gap after many rows of values."""
    count = 0
    for k, (at, following) in enumerate(pairwise(content)):
        count += any(map(is_value, rows[at]))
        if following > at + 1:
            if count > _LONG_TABLE:
                return content[: k + 1], at
            count = 0
    return content, None


def _body(rows: Sequence[Row]) -> list[Row]:
    """Some rows that are surely data: late ones, with about as many values as any."""
    rows = rows[1:] or rows
    if len({filled(row) for row in rows}) == 1 and any(map(is_value, rows[-1])):
        return list(rows[len(rows) // 3 :][-_BODY_ROWS:])
    counts = [sum(map(is_value, row[:_BODY_ROWS])) for row in rows]
    rows = [row for row, count in zip(rows, counts, strict=True) if 2 * count >= max(counts)]
    late = rows[len(rows) // 3 :]
    # Footnotes may outnumber the rows of a tiny table, but they fill only one cell.
    return ([row for row in late if filled(row) > 1] or late)[-_BODY_ROWS:]


def _with_neighbours(
    rows: Sequence[Row], header: int, valued: Collection[int]
) -> tuple[int, int, list[str]]:
    """The header's first row, the data's first row, and the names, given the rows around it."""
    first, names = header + 1, list(rows[header])
    above = rows[header - 1] if header else ()
    if _are_one_header(above, names, valued) and not _may_be_title(above, names, valued):
        header, names = header - 1, _joined(above, names)
    elif first + 1 < len(rows) and _are_one_header(names, rows[first], valued):
        first, names = first + 1, _joined(names, rows[first])
    top = first
    for at, row in enumerate(rows[top:-1][:_MOST_UNDER], top):
        # Agencies describe a series in rows that are named in its column of dates. One alone
        # may be a faulty row of data.
        named = 0 in valued and bool(row) and is_word(row[0]) and not re.search(r"\d", row[0])
        describes = named and at > header + 1 and not any(map(_NUMBER.fullmatch, row))
        if _are_units(row, valued, len(names)) or describes:
            first = at + 1
        elif not named:
            break
    if top < first <= top + 3 and 0 in valued and filled(last := rows[first - 1]) == 1:
        names[0] = last[0] or names[0]  # pandas names its index in a row of its own
    return header, first, names


def _are_one_header(upper: Row, lower: Row, valued: Collection[int]) -> bool:
    """Whether the upper row groups the columns that the lower one names."""
    width = max(valued, default=0) + 1
    if min(len(upper), len(lower)) < width:
        return False
    if not all(lower[at] or upper[at] for at in valued if at):  # an index may have no name
        return False
    named = [cell for cell in lower if cell]
    if not _under(upper, valued) or not all(is_word(c) or _YEAR.fullmatch(c) for c in named):
        return False
    if not any(map(is_word, _under(lower, valued))) and not any(
        map(operator.eq, upper, lower, strict=False)
    ):
        return False
    merged = any(a and a == b for a, b in (*pairwise(upper), *zip(upper, lower, strict=False)))
    # The lower row cannot stand alone: it repeats its names, or leaves some to the upper one.
    lacking = len(set(named)) < len(named) or any(
        a and not b for a, b in zip(upper, lower, strict=False)
    )
    spans = lacking and not all(upper[at] for at in valued if at or lower[at])
    joined = [name for name in _joined(upper, lower) if name]
    return (merged or spans) and upper != lower and len(set(joined)) == len(joined)


def _may_be_title(upper: Row, lower: Row, valued: Collection[int]) -> bool:
    """Whether the lower row names the values well enough, under one group at most."""
    valued = set(valued) - {0}
    if len(set(_under(lower, valued))) < len(valued) or any(
        a and a == b for a, b in zip(upper, lower, strict=False)
    ):
        return False
    starts = [at for at in range(1, len(upper)) if upper[at] not in ("", upper[at - 1])]
    return sum(stop - start > 1 for start, stop in pairwise([*starts, len(lower)])) < 2


def _joined(upper: Row, lower: Row) -> list[str]:
    """An empty cell above a name belongs to the group on its left."""
    names, group = [], ""
    for above, name in zip_longest(upper, lower, fillvalue=""):
        group = above or (group if name else "")
        names.append(name if name == group else f"{group} {name}".strip())
        group = group if name and name != group else ""
    return names


def _holds_values(body: Sequence[Row], column: int) -> bool:
    cells = [row[column] for row in body if column < len(row)]
    cells = [cell for cell in cells if not is_blank(cell) and any(map(str.isalnum, cell))][-7:]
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


def _are_units(row: Row, valued: Collection[int], width: int = 0) -> bool:
    """Whether a row under a header is no data: units, tickers, or a rule."""
    cells = _under(row, valued) if len(row) >= width else list(filter(None, row))
    if not cells or any(map(is_value, row)):
        return False
    if all(re.fullmatch(_UNIT, cell) for cell in cells):
        return any(map(is_word, cells)) or len(cells[0]) > 2
    # One word among blanks may be a typing error in the first row of data.
    return sum(map(is_word, cells)) > 1
