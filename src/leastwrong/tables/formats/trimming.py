"""Tell the rows of data from the empty rows, comments, totals and footer around them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.errors import LeastwrongError
from leastwrong.tables.formats import faults
from leastwrong.tables.formats.footer import find_footer, has_lone_total_label, total_labels
from leastwrong.tables.formats.head import extent, is_word
from leastwrong.tables.formats.records import Records
from leastwrong.tables.formats.shape import Shape, is_comment
from leastwrong.wording import quoted

_NAMED = 4  # totals, and lines of a footer; the rest are only counted


@dataclass(frozen=True)
class Trimmed:
    kept: NDArray[Any]  # for each record
    counts: dict[tuple[str, str], int]
    notes: list[str]
    fault: Callable[[], LeastwrongError] | None  # what is wrong with rows that are not kept
    ends_in_a_label: bool  # such as 'Total'


def trim(
    records: Records,
    shape: Shape,
    place: Callable[[int], str],
    final: bool,
    keep_blanks: bool,
    total_records: NDArray[Any] | None,
) -> Trimmed:
    """`place` names a record, and the file may end (`final`) with these.

    `total_records` is None until the whole file has been searched for totals.
    """
    width, blank = len(shape.names), records.blank()
    kept = ~blank
    comments = [
        at
        for at in records.starting(b"#").tolist()
        if is_comment(records.text(at), records.fields[at], width)
    ]
    headers = _repeated_headers(records, shape)
    kept[comments] = False
    second = faults.second_table(records, shape, kept, blank, headers)
    kept[headers] = False

    def shown(at: int) -> str:
        return f"{quoted(' '.join(filter(None, records.cells(at))))} in {place(at)}"

    totals = [] if total_records is None else total_records[kept[total_records]].tolist()
    kept[totals] = False
    footer = find_footer(records, shape, kept, blank, keep_blanks) if final else []
    kept[footer] = False
    notes = [f"Skipped {shown(at)}, as a total of other rows." for at in totals[:_NAMED]]
    notes += (f"Skipped {shown(at)}, as a total or footnote." for at in footer[:_NAMED])
    # Empty lines after the last row are not rows, nor worth a note.
    end = len(kept) - int(kept[::-1].argmax()) if kept.any() else 0
    last = records.cells(end - 1) if final and end else []
    if total_records is not None and has_lone_total_label(last, records):
        notes.append(f"Kept {shown(end - 1)} as data, since it does not sum up the rows above it.")

    short = np.flatnonzero(kept & (records.fields < (extent(shape.header) or width)))
    cut = final and short.tolist() == [end - 1]
    ragged = (
        _too_long(records, width, kept)
        + short[cut | (records.fields[short] < shape.needed)].tolist()
    )
    fault = None
    if (swallowing := faults.swallowing_quote(records, shape, kept)) is not None:
        fault = partial(faults.open_quote, records, swallowing, place)
    elif second is not None and second <= min(ragged, default=second):
        fault = partial(faults.two_tables, records, second, place)
    elif ragged:
        fault = partial(faults.wrong_length, records, min(ragged), width, place, cut)
    kept[ragged] = False
    if second is not None:  # or a sample would take its header for a faulty cell
        kept[second:] = False
    inner = blank[: end if final else None]
    if keep_blanks:
        kept[: len(inner)] |= inner & (records.fields[: len(inner)] >= min(width, 2))
    counts = {
        ("Skipped {}.", "empty row"): int((inner & ~kept[: len(inner)]).sum()),
        ("Skipped {}.", "more total"): len(totals[_NAMED:]),
        ("Skipped {} under the table.", "more line"): len(footer[_NAMED:]),
        ("Skipped {}.", "comment line"): len(comments),
        ("Skipped {}.", "repeated header"): len(headers),
        ("Took the cells missing from the end of {} to be blank.", "short row"): len(short),
    }
    counts = {what: count for what, count in counts.items() if count}
    return Trimmed(kept, counts, notes, fault, bool(total_labels(last)))


def _repeated_headers(records: Records, shape: Shape) -> list[int]:
    """Files that were joined end to end keep their headers."""
    if not any(map(is_word, shape.header)) or not shape.valued:
        return []
    first = shape.header[0]
    spellings = (records.separator.join(shape.header[:2]), f'"{first}"', f"{first} ", "\ufeff")
    alike = {at for text in spellings for at in records.starting(text.encode()[:16]).tolist()}
    return [
        at
        for at in alike
        if tuple(cell.strip('\ufeff"') for cell in records.cells(at)) == shape.header
    ]


def _too_long(records: Records, width: int, kept: NDArray[Any]) -> list[int]:
    """Extra fields do no harm if they are empty, as when every row ends in a separator."""
    long = np.flatnonzero(kept & (records.fields > width))
    ends = records.starts[long + 1] - 2
    ends -= records.byte_at(ends) == ord("\r")
    trailing = records.byte_at(ends) == ord(records.separator)
    doubtful = long[~trailing | (records.fields[long] > width + 1)].tolist()
    return [at for at in doubtful if extent(records.cells(at)) > width]
