"""Tell the rows of data from the empty rows, comments and footer around them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.errors import LeastwrongError
from leastwrong.sources.formats.footer import find_footer, has_lone_total_label
from leastwrong.sources.formats.layout import extent, is_word
from leastwrong.sources.formats.records import Records
from leastwrong.sources.formats.shape import Shape, is_comment
from leastwrong.sources.formats.totals import find_totals
from leastwrong.wording import counted, quoted

_NAMED_TOTALS = 4  # the rest are only counted


@dataclass(frozen=True)
class Trimmed:
    kept: NDArray[Any]  # for each record
    counts: dict[tuple[str, str], int]
    notes: list[str]
    fault: Callable[[], LeastwrongError] | None  # if a row that is not kept has the wrong length


def trim(
    records: Records,
    shape: Shape,
    place: Callable[[int], str],
    first: bool,
    final: bool,
    keep_blanks: bool,
) -> Trimmed:
    """`place` names a record, and the data may start (`first`) or end (`final`) with these."""
    width, blank = len(shape.names), records.blank()
    kept = ~blank
    comments = [
        at
        for at in records.starting(b"#").tolist()
        if is_comment(records.text(at), records.fields[at], width)
    ]
    headers = _repeated_headers(records, shape)
    kept[comments + headers] = False

    def shown(at: int) -> str:
        return f"{quoted(' '.join(filter(None, records.cells(at))))} in {place(at)}"

    whole = first and final
    totals = find_totals(records, shape, kept) if whole and not keep_blanks else []
    kept[totals] = False
    footer = find_footer(records, shape, kept, blank, keep_blanks, whole) if final else []
    kept[footer] = False
    notes = [f"Skipped {shown(at)}, as a total of rows above it." for at in totals[:_NAMED_TOTALS]]
    notes += (f"Skipped {shown(at)}, as a total or footnote." for at in footer)
    for at in np.flatnonzero(kept)[-1:].tolist() if whole and not keep_blanks else ():
        if has_lone_total_label(records.cells(at), records):
            notes.append(f"Kept {shown(at)} as data, since it does not sum up the rows above it.")
    # Empty lines after the last row are not rows, nor worth a note.
    end = len(kept) - int(kept[::-1].argmax()) if kept.any() else 0
    short = np.flatnonzero(kept & (records.fields < (extent(shape.header) or width)))
    cut = final and short.tolist() == [end - 1]
    ragged = (
        _too_long(records, width, kept)
        + short[cut | (records.fields[short] < shape.needed)].tolist()
    )
    kept[ragged] = False
    inner = blank[: end if final else None]
    if keep_blanks:
        kept[: len(inner)] |= inner & (records.fields[: len(inner)] >= min(width, 2))
    counts = {
        ("Skipped {}.", "empty row"): int((inner & ~kept[: len(inner)]).sum()),
        ("Skipped {}.", "more total"): len(totals[_NAMED_TOTALS:]),
        ("Skipped {}.", "comment line"): len(comments),
        ("Skipped {}.", "repeated header"): len(headers),
        ("Took the cells missing from the end of {} to be blank.", "short row"): len(short),
    }
    worst = min(ragged, default=0)
    fault = partial(_wrong_length, records, worst, width, place, cut) if ragged else None
    return Trimmed(kept, {what: count for what, count in counts.items() if count}, notes, fault)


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


def _wrong_length(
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
