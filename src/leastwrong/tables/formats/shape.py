"""Work out the separator, the header and the width of delimited text from its first lines."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from leastwrong.errors import LeastwrongError
from leastwrong.tables.formats.head import Layout, extent, filled, find_layout, is_word
from leastwrong.tables.formats.records import GAPS, SPACES, UNBROKEN, Records, split_records
from leastwrong.tables.formats.source import MOST_COLUMNS
from leastwrong.tables.headers import distinct
from leastwrong.tables.names import folded
from leastwrong.wording import counted, quoted

_HEAD_ROWS = 120
_SEPARATORS = ",;\t|"
_ONE_NUMBER = re.compile(r"\W*(\d+|\d{1,3}(\.\d{3})+),\d+\W*|\W*\d{1,3}(,\d{3})+(\.\d+)?\W*|[^,]*")


@dataclass(frozen=True)
class Shape:
    separator: str
    names: tuple[str, ...]
    header: tuple[str, ...]  # as typed; empty if there is none
    top: int  # the lines before the data
    top_bytes: int  # at least their length
    row_bytes: int  # the length of a typical row
    needed: int  # a row may omit cells of text at its end, but must have this many
    valued: frozenset[int]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Attempt:
    """The first rows as one separator cuts them."""

    separator: str
    records: Records
    rows: list[list[str]]
    layout: Layout

    @property
    def header(self) -> list[str]:
        return [] if self.layout.header is None else self.rows[self.layout.header]

    @property
    def names(self) -> list[str]:
        return (
            list(self.layout.names) if len(self.layout.names) >= len(self.header) else self.header
        )

    @property
    def _end(self) -> int | None:
        return None if self.layout.last is None else self.layout.last + 1

    @property
    def body(self) -> list[list[str]]:
        return [row for row in self.rows[self.layout.first : self._end] if filled(row)]

    @property
    def fits(self) -> bool:
        """Whether there is a header, with a name for each cell of the usual row."""
        if not self.header or not self.body:
            return bool(self.header)
        long = sum(extent(row) > len(self.names) for row in self.body)
        return long * 2 <= len(self.body) and max(map(len, self.body)) >= extent(self.names)


def is_comment(text: str, fields: int, width: int) -> bool:
    """'#1' and '#N/A' may start a row of data, which has all its fields."""
    return text.startswith("#") and (fields != width or text[1:2] in ("", " ", "#"))


def find_shape(
    head: bytes, final: bool, where: str, known: Collection[str], separator: str | None = None
) -> Shape:
    """`head` is whole lines, and `final` if they are all there are."""
    found = separator or _separator(head)
    attempt = _attempt(head, final, found or UNBROKEN, known)
    if not separator and not (found and attempt.fits):
        attempt = _without_separator(head, final, known, attempt if found else None) or attempt
    return _shape(attempt, where)


def _separator(head: bytes) -> str | None:
    text = head[: 1 << 16].decode(errors="ignore").replace("\0", "")
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith("# ")]
    lines = lines[:_HEAD_ROWS]
    numbered = [line for line in lines if re.search(r"\d\W+\d", line)]  # unlike most notes
    sample = "\n".join((numbered if len(numbered) > 8 else lines)[-40:]) + "\n"
    bare = re.sub('"[^"]*"', "", sample).splitlines()
    uses = {mark: sum(mark in line for line in bare) for mark in _SEPARATORS}
    most = max(uses.values())
    # A mark that stands in fewer lines than another is in the cells, not between them.
    candidates = [mark for mark in _SEPARATORS if uses[mark] >= max(1, 0.75 * most, len(bare) / 4)]
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    from clevercsv import Detector

    dialect = Detector().detect(sample, delimiters=candidates)
    return (
        str(dialect.delimiter)
        if dialect and dialect.delimiter
        else max(reversed(candidates), key=uses.__getitem__)
    )


def _attempt(head: bytes, final: bool, separator: str, known: Collection[str]) -> _Attempt:
    records = split_records(head, separator, final)
    width = int(records.fields[-_HEAD_ROWS:].max(initial=0))
    rows, seen = [], 0
    for at in range(len(records)):
        comment = is_comment(records.text(at), records.fields[at], width)
        rows.append([] if comment else records.cells(at))
        if (seen := seen + any(rows[-1])) == _HEAD_ROWS:
            break
    layout = find_layout(rows, known)
    if layout.header is None and layout.first and not rows[layout.first - 1]:
        # NumPy and gnuplot write the header as the last comment.
        line = records.text(layout.first - 1).lstrip("# \t").encode() + b"\n"
        names = split_records(line, separator).cells(0)
        if len(names) == layout.fields and all(map(is_word, names)):
            rows[layout.first - 1] = names
            layout = replace(layout, header=layout.first - 1)
    if layout.header is not None and len(rows[layout.header]) == layout.fields - 1:
        # R leaves its quoted row names out of the header. Any other mismatch is refused.
        body = [at for at in range(layout.first, len(rows)) if filled(rows[at])]
        labels = {rows[at][0] for at in body if records.text(at).startswith('"')}
        if len(labels) == len(body) and records.text(layout.header).startswith('"'):
            rows[layout.header].insert(0, "")
    return _Attempt(separator, records, rows, layout)


def _without_separator(
    head: bytes, final: bool, known: Collection[str], cut: _Attempt | None
) -> _Attempt | None:
    """Columns aligned with spaces, or a lone column whose numbers hold commas."""
    spaced = _attempt(head, final, SPACES, known)
    if b"  " in head:
        gapped = _attempt(head, final, GAPS, known)  # names and labels may hold single spaces
        as_good = len(gapped.layout.valued) >= len(spaced.layout.valued) or not spaced.fits
        if as_good and gapped.fits and _is_aligned(gapped, known, 1):
            return gapped
    if _is_aligned(spaced, known, 0.5) and (spaced.fits or not cut):
        return spaced
    if cut and cut.separator == ",":
        lone = _attempt(head, final, UNBROKEN, known)
        named = lone.header and "," not in lone.header[0]
        if named and all(_ONE_NUMBER.fullmatch(row[0]) for row in lone.body):
            return lone
    return None


def _is_aligned(spaced: _Attempt, known: Collection[str], share: float) -> bool:
    """Whether spaces part columns in this `share` of rows, not just the words of '5 May 2024'."""
    body, layout = spaced.body, spaced.layout
    names = set(map(folded, known))
    if layout.fields < 2 or any(folded(" ".join(row)) in names for row in spaced.rows):
        return False
    if sum(len(row) == layout.fields for row in body[:-2]) < share * len(body[:-2]):
        return False
    if spaced.fits:
        return bool(layout.valued) or not body
    titled = any(map(filled, spaced.rows[: layout.first]))
    timed = any(":" in cell for row in body[:5] for cell in row)
    return len(layout.valued) > 1 and not (titled and (timed or len(layout.valued) < layout.fields))


def _shape(attempt: _Attempt, where: str) -> Shape:
    layout, records, header = attempt.layout, attempt.records, attempt.header
    if not header and not attempt.body:
        raise LeastwrongError(f"{where} is empty. Give a table with a header and some rows.")
    if header and not attempt.fits:
        raise _mismatch(attempt, where)
    width = len(attempt.names) or layout.fields
    if width > MOST_COLUMNS:
        raise LeastwrongError(
            f"{where} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Give data this wide as an array."
        )
    names, notes = distinct([" ".join(name.splitlines()) for name in attempt.names] or [""] * width)
    needed = min(max(layout.valued, default=width - 1) + 1, extent(attempt.names) or width)
    return Shape(
        attempt.separator,
        tuple(names),
        tuple(header),
        int(records.lines[layout.first]),
        int(records.starts[layout.first]) * 8,  # aligning spaces have been squeezed out
        len(records.data) // len(records),
        width if attempt.separator in (SPACES, GAPS) else needed,
        layout.valued,
        (*_skipped(attempt, where), *notes),
    )


def _skipped(attempt: _Attempt, where: str) -> Iterator[str]:
    layout, records = attempt.layout, attempt.records
    start = layout.first if layout.header is None else layout.header
    lines = (" ".join(filter(None, records.cells(at))) for at in range(start))
    if titles := list(filter(None, lines)):
        count = counted(len(titles), "line")
        yield f"Skipped {count} above the table in {where}, starting with {quoted(titles[0])}."
    if layout.header is None:
        yield f"{where} has no header, so its columns are named 'column 1' and so on."
    elif layout.first > start + 1:
        below = quoted(records.text(start + 1))
        if attempt.names[1:] == attempt.header[1:]:
            yield f"Skipped {below} under the header of {where}."
        else:
            yield f"Joined {below} to the header above it in {where}."


def _mismatch(attempt: _Attempt, where: str) -> LeastwrongError:
    layout, records, header = attempt.layout, attempt.records, attempt.header
    rows = enumerate(attempt.rows[layout.first :], layout.first)
    at, row = next((at, row) for at, row in rows if filled(row) and len(row) != len(header))
    return LeastwrongError(
        f"The header in line {records.lines[layout.header or 0] + 1} of {where} has "
        f"{counted(len(header), 'name')}, but line {records.lines[at] + 1} has "
        f"{counted(len(row), 'field')}: {quoted(records.text(at))}. "
        "Edit the header so that each field has one name."
    )
