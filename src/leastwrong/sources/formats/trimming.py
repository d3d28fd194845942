"""Tell the rows of data from the empty rows, comments, totals and footnotes around them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.errors import LeastwrongError
from leastwrong.sources.formats.layout import extent, filled, is_value, is_word
from leastwrong.sources.formats.records import Records
from leastwrong.sources.formats.shape import Shape, is_comment
from leastwrong.wording import counted, quoted

_FOOTER_ROWS = 30
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|totaal|totale|sum|summe|gesamt)( \(.*\))?:?", re.I)
_SUMMARY = re.compile(
    r"\W*(grand |sub-?)?(totals?|sum|average|avg|mean|median|count|all|overall|m(in|ax))\b.*", re.I
)
_FOOTNOTE = re.compile(r"[*†©(\[]|(sources?|notes?)\b|.*:( |$)|(\S+ ){3}", re.I)


@dataclass(frozen=True)
class Trimmed:
    kept: NDArray[Any]  # for each record
    skipped: dict[str, int]
    notes: list[str]


def trim(
    records: Records,
    shape: Shape,
    place: Callable[[int], str] | None,
    final: bool,
    keep_blanks: bool,
) -> Trimmed:
    """A row of the wrong length is an error at its `place`, or without one is passed over."""
    width, blank = len(shape.names), records.blank()
    kept = ~blank
    comments = [
        at
        for at in np.flatnonzero(records.leading() == ord("#")).tolist()
        if is_comment(records.text(at), records.fields[at], width)
    ]
    headers = _repeated_headers(records, shape)
    kept[comments + headers] = False
    notes = []
    for at in _footer(records, shape, kept, blank) if final else ():
        kept[at] = False
        text = quoted(" ".join(filter(None, records.cells(at))))
        notes.append(
            f"Skipped {text} in {place(at) if place else 'the end'}, as a total or footnote."
        )
    for at in _ragged(records, shape, kept):
        if place:
            raise _wrong_length(records, at, width, place(at), final and not kept[at + 1 :].any())
        kept[at] = False
    # Empty lines after the last row are not worth a note.
    end = int(np.flatnonzero(kept).max(initial=-1)) + 1 if final else len(kept)
    inner = blank[:end]
    if keep_blanks:
        kept[:end] |= inner & (records.fields[:end] >= min(width, 2))
    skipped = {
        "empty row": int((inner & ~kept[:end]).sum()),
        "comment line": len(comments),
        "repeated header": len(headers),
    }
    return Trimmed(kept, {what: count for what, count in skipped.items() if count}, notes)


def _repeated_headers(records: Records, shape: Shape) -> list[int]:
    """Files that were joined end to end keep their headers."""
    if not any(map(is_word, shape.header)) or not shape.valued:
        return []
    first = shape.header[0]
    alike = np.zeros(len(records), bool)
    for spelling in (records.separator.join(shape.header), f'"{first}"', f"\ufeff{first}"):
        start = spelling.encode()[:12]
        rows = np.flatnonzero(records.leading() == start[0])
        for place, byte in enumerate(start):
            rows = rows[
                np.frombuffer(records.data, np.uint8).take(
                    records.starts[rows] + place, mode="clip"
                )
                == byte
            ]
        alike[rows] = True
    return [
        at
        for at in np.flatnonzero(alike).tolist()
        if tuple(cell.strip("\ufeff \t") for cell in records.cells(at)) == shape.header
    ]


def _footer(records: Records, shape: Shape, kept: NDArray[Any], blank: NDArray[Any]) -> list[int]:
    rows = np.flatnonzero(kept).tolist()[-_FOOTER_ROWS - 1 :]
    gaps = np.flatnonzero(blank[: rows[-1]]) if rows else []
    # One empty row near the end sets a footer apart; one after every row does not.
    apart = (
        int(gaps[-1])
        if 0 < len(gaps) < max(2, kept.sum() / 2) and gaps[-1] > rows[0]
        else len(kept)
    )
    footer = []
    for at in reversed(rows[1:]):
        row = [cell.strip() for cell in records.cells(at)]
        if not (_is_total(row, records, shape) or _is_footnote(row, shape, at > apart)):
            break
        footer.append(at)
    return footer[::-1]


def _is_total(row: list[str], records: Records, shape: Shape) -> bool:
    words = [at for at, cell in enumerate(row) if is_word(cell)]
    if len(words) != 1 or len(shape.names) == 1:
        return False
    label = row[words[0]]
    if words[0] in shape.valued:
        return bool(_TOTAL.fullmatch(label) or _SUMMARY.fullmatch(label))
    # In a column of text, 'Total' may be a level like any other, but then it recurs.
    return bool(_TOTAL.fullmatch(label)) and records.data.count(label.encode()) <= 1 + sum(
        label in name for name in shape.header
    )


def _is_footnote(row: list[str], shape: Shape, apart: bool) -> bool:
    first = next(filter(None, row), "")
    if is_value(first) or not re.search(r"[^\W\d]{3}|^[-=_*]{3}", first):
        return False
    misplaced = row.index(first) in shape.valued
    if len(shape.names) == 1:
        return misplaced and (apart or bool(_FOOTNOTE.match(first)))
    if len(row) < shape.needed and not any(map(is_value, row)):
        return True
    if filled(row) == 1:
        return misplaced or apart or bool(_FOOTNOTE.match(first))
    prose = bool(_FOOTNOTE.match(first)) or not any(map(is_value, row))
    return prose and (
        (misplaced and bool(_FOOTNOTE.match(first)))
        or (apart and (misplaced or len(row) != len(shape.names)))
    )


def _ragged(records: Records, shape: Shape, kept: NDArray[Any]) -> list[int]:
    width = len(shape.names)
    long = np.flatnonzero(kept & (records.fields > width))
    if len(long):
        # Extra fields do no harm if they are empty, as when every row ends in a separator.
        data, ends = np.frombuffer(records.data, np.uint8), records.starts[long + 1] - 2
        ends -= data[ends] == 13
        trailing = (records.fields[long] == width + 1) & (data[ends] == ord(records.separator))
        long = long[~trailing]
    short = np.flatnonzero(kept & (records.fields < shape.needed)).tolist()
    return sorted(
        short
        + [at for at in long.tolist() if extent([c.strip() for c in records.cells(at)]) > width]
    )


def _wrong_length(records: Records, at: int, width: int, place: str, last: bool) -> LeastwrongError:
    fields = int(records.fields[at])
    if fields > width:
        fix = "Put quotes around any cell that holds the separator, or remove the extra cell."
    elif last:
        fix = "The file seems cut short: copy it again, or complete or remove that line."
    else:
        fix = "Complete or remove that line."
    return LeastwrongError(
        f"There {'is' if fields == 1 else 'are'} {counted(fields, 'field')} instead of {width} "
        f"in {place}: {quoted(records.text(at))}. {fix}"
    )
