"""What can be wrong with the rows of delimited text, and what to say about it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.errors import LeastwrongError
from leastwrong.tables.formats.head import Row, filled, is_value, is_word
from leastwrong.tables.formats.records import Records
from leastwrong.tables.formats.shape import Shape
from leastwrong.wording import counted, quoted

_MOST_GAPS = 200  # in a block; a file with more has one after every row or group
_MOST_TITLES = 3


def swallowing_quote(records: Records, shape: Shape, kept: NDArray[Any]) -> int | None:
    """The first record with a quoted cell whose lines are themselves rows of the table."""
    width, separator = len(shape.names), records.separator
    for at in np.flatnonzero(kept & (np.diff(records.lines) > 1)).tolist() if shape.valued else ():
        if (text := records.text(at)).count(separator) < 2 * (width - 1):
            continue
        rows = [line.replace('"', "").split(separator) for line in text.splitlines()]
        rows = [row for row in rows if len(row) == width]
        cells = [[row[j].strip() for j in shape.valued if j < width] for row in rows]
        sound = [row for row in cells if any(row) and not any(map(is_word, row))]
        # Two lines with one value each may well be a note, unless their quotes are ditto marks.
        dittoes = any(cell.strip() == '"' for cell in text.splitlines()[0].split(separator))
        telling = dittoes or sum(map(filled, sound)) > 2
        if len(sound) > 1 and telling and any(map(all, sound)):
            return int(at)
    return None


def open_quote(records: Records, at: int, place: Callable[[int], str]) -> LeastwrongError:
    lines = records.text(at).splitlines()
    return LeastwrongError(
        f"A quote opens in {place(at)}, {quoted(lines[0])}, and takes in the next "
        f"{counted(len(lines) - 1, 'row')}. Close or remove it; for a ditto mark, write the value."
    )


def second_table(
    records: Records, shape: Shape, kept: NDArray[Any], blank: NDArray[Any], headers: list[int]
) -> int | None:
    """Where another table starts: a title or an empty row, a header, and then values.

    The same header with no title of its own is only one file joined to another.
    """
    if not shape.valued:
        return None
    after_gaps = np.flatnonzero(blank[:-1] & kept[1:])[:_MOST_GAPS] + 1
    for start in sorted({*after_gaps.tolist(), *(at - 1 for at in headers[:_MOST_GAPS] if at)}):
        rows = start + np.flatnonzero(kept[start : start + 4 * _MOST_TITLES])
        cells = [records.cells(at) for at in rows.tolist()]
        titles = next((k for k, row in enumerate(cells) if not _is_title(row)), len(cells))
        if not kept[start] or titles > _MOST_TITLES or len(cells) < titles + 2:
            continue
        header, below = cells[titles : titles + 2]
        named = [j for j, cell in enumerate(below[: len(header)]) if is_value(cell) and header[j]]
        is_header = len(named) >= min(2, len(shape.valued)) and not any(map(is_value, header))
        is_header = is_header and all(is_word(header[j]) for j in named)
        if is_header and (titles or rows[0] not in headers):
            return int(start)
    return None


def _is_title(row: Row) -> bool:
    return filled(row) == 1 and is_word(max(row))


def two_tables(records: Records, at: int, place: Callable[[int], str]) -> LeastwrongError:
    return LeastwrongError(
        f"A second table starts in {place(at)}: {quoted(records.text(at))}. "
        "Save each table in a file of its own."
    )


def wrong_length(
    records: Records, at: int, width: int, place: Callable[[int], str], cut: bool
) -> LeastwrongError:
    fields = int(records.fields[at])
    if fields > width:
        fix = "Put quotes around any cell that holds the separator, or remove the extra cell."
    elif cut:
        fix = "The file seems cut short: copy it again, or complete or remove that line."
    else:
        fix = "Complete or remove that line."
    return LeastwrongError(
        f"There {'is' if fields == 1 else 'are'} {counted(fields, 'field')} instead of {width} "
        f"in {place(at)}: {quoted(records.text(at))}. {fix}"
    )
