"""Find the records of a block of delimited text, and count the fields of each.

Polars pads short rows and, when it reads only some columns, ignores long ones. Either would shift
cells silently, so the shape of every record is checked here first, on one bit for each byte
(Langdale and Lemire, "Parsing gigabytes of JSON per second").
"""

from __future__ import annotations

import csv
import io
import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

Bits: TypeAlias = NDArray[np.uint64]

SPACES = " "  # as a separator: any run of spaces and tabs
UNBROKEN = "\x1f"  # a separator that text never holds, for files of one column
_ONE, _LAST = np.uint64(1), np.uint64(63)
_QUOTED = '"(?:[^"]|"")*"'


@dataclass(frozen=True)
class Records:
    """Whole records in standard CSV. Only the last line of a file may have lacked its newline."""

    data: bytes
    separator: str
    starts: NDArray[Any]  # one more than there are records
    fields: NDArray[Any]
    lines: NDArray[Any]  # how many lines come before each record; likewise one more

    def __len__(self) -> int:
        return len(self.fields)

    def text(self, record: int) -> str:
        return self.data[self.starts[record] : self.starts[record + 1]].decode().rstrip("\r\n")

    def cells(self, record: int) -> list[str]:
        # The csv module refuses long cells, and its limit is shared by the whole process.
        text = self.text(record)
        if '"' not in text:
            return text.split(self.separator)
        if len(text) < csv.field_size_limit() and "\r" not in text:
            return next(csv.reader(io.StringIO(text), delimiter=self.separator))
        mark = re.escape(self.separator)
        cells = re.findall(f'(?:"((?:[^"]++|"")*+)"|([^{mark}]*)){mark}', text + self.separator)
        return [inside.replace('""', '"') or bare for inside, bare in cells]

    def leading(self, place: int = 0) -> NDArray[Any]:
        """The byte at `place` in each record."""
        return np.frombuffer(self.data, np.uint8).take(self.starts[:-1] + place, mode="clip")

    def blank(self) -> NDArray[Any]:
        """Which records hold nothing but separators, quotes and white space."""
        fillers = list(f'{self.separator}" \t\r\n'.encode())
        first = self.leading()
        blank = (first <= 32) | (first == fillers[0]) | ((first == 34) & (self.leading(1) == 34))
        if blank.any():
            data = np.frombuffer(self.data, np.uint8)
            ink = _bits(data > 32) & ~_bits(data == fillers[0]) & ~_bits(data == 34)
            blank &= np.diff(_count_before(ink, self.starts)) == 0
        return blank

    def only(self, kept: NDArray[Any]) -> bytes | memoryview:
        if kept.all():
            return memoryview(self.data)[: self.starts[-1]]
        data = np.frombuffer(self.data, np.uint8)[: self.starts[-1]]
        return data[np.repeat(kept, np.diff(self.starts))].tobytes()


def split_records(data: bytes, separator: str, final: bool = True) -> Records:
    """`data` ends in a newline. Unless it is `final`, a record that is still open is left out."""
    if separator == SPACES:
        data, separator = _collapse_spaces(data), "\t"
    records = _scan(data, separator)
    if records is None or (final and records.starts[-1] < len(data)):
        records = _scan(_requote(data, separator, final), separator)
        assert records is not None
    return records


def _bits(mask: NDArray[Any]) -> Bits:
    words = np.zeros(len(mask) // 64 + 1, "<u8")
    packed = np.packbits(mask, bitorder="little")
    words.view(np.uint8)[: len(packed)] = packed
    return words


def _count_before(bits: Bits, positions: NDArray[Any]) -> NDArray[Any]:
    totals = np.cumsum(np.bitwise_count(bits), dtype=np.int64)
    word = positions >> 6
    counts: NDArray[Any] = totals[word] - np.bitwise_count(
        bits[word] >> (positions & 63).astype(np.uint64)
    )
    return counts


def _inside_quotes(quotes: Bits) -> Bits:
    """Set from each opening quote up to, but not at, its closing one: a running parity."""
    inside = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << np.uint64(shift)
    inside[1:] ^= -np.bitwise_xor.accumulate(inside >> _LAST)[:-1]
    return inside


def _scan(data: bytes, separator: str) -> Records | None:
    """None if a quote stands anywhere but around a whole field."""
    raw = np.frombuffer(data, np.uint8)
    marks = _bits(raw == ord(separator))
    is_newline = raw == 10
    ends = np.flatnonzero(is_newline)
    lines = np.arange(len(ends) + 1)
    if b'"' in data:
        quotes = _bits(raw == 34)
        inside, edges = _inside_quotes(quotes), marks | quotes | _bits(is_newline)
        after_edge = edges << _ONE | np.append(_ONE, edges[:-1] >> _LAST)
        edges |= _bits(raw == 13)
        before_edge = edges >> _ONE | np.append(edges[1:] << _LAST, np.uint64(0))
        if (quotes & (inside & ~after_edge | ~inside & ~before_edge)).any():
            return None
        marks &= ~inside
        closed = inside[ends >> 6] >> (ends & 63).astype(np.uint64) & _ONE == 0
        ends, lines = ends[closed], lines[np.append(True, closed)]
    starts = np.append(0, ends + 1)
    return Records(data, separator, starts, np.diff(_count_before(marks, starts)) + 1, lines)


def _collapse_spaces(data: bytes) -> bytes:
    lines = pl.Series([data.decode()]).str.split("\n").explode()
    joined = lines.str.extract_all(f"{_QUOTED}|[^ \t\r]+").list.join("\t")
    comment = lines.str.starts_with("# ")
    text: str = lines.zip_with(comment, joined).str.join("\n")[0]
    return text.encode()


def _requote(data: bytes, separator: str, final: bool) -> bytes:
    """Standard CSV from text with padded, backslashed or stray quotes, as in `5" pipe`."""
    end, escaped = rf"(?:\x{ord(separator):02x}|\r?\n)", r'"(?:[^"\\]|\\.)*"'
    bare = rf"[^\x{ord(separator):02x}\n]*"
    unclosed = "" if final else r'|"[^"]*\z'
    pattern = f" *{_QUOTED} *{end}| *{escaped} *{end}{unclosed}|{bare}{end}"
    fields = pl.Series("field", [data.decode()]).str.extract_all(pattern).explode().to_frame()
    field = pl.col("field")
    unpadded = field.str.replace(f'(?s)^ *(".*") *({end})$', "${1}${2}")
    wrapped = field.str.replace_all('"', '""').str.replace(f"(?s)^(.*?)({end})$", '"${1}"${2}')
    keep = ~field.str.contains('"', literal=True) | field.str.contains(f"^{_QUOTED}{end}$")
    if not final:
        keep |= field.str.contains(r'^"[^"]*\n[^"]*\n$')
    standard = (
        pl.when(keep)
        .then(field)
        .when(field.str.contains(f"^ *{_QUOTED} *{end}$"))
        .then(unpadded)
        .when(field.str.contains(f"^ *{escaped} *{end}$"))
        .then(unpadded.str.replace_many(["\\\\", '\\"'], ["\\", '""']))
        .otherwise(wrapped)
    )
    text: str = fields.select(standard.str.join("")).item()
    return text.encode()
