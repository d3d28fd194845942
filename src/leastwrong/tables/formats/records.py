"""Find the records of a block of delimited text, and count the fields of each.

Polars pads short rows and, when it reads only some columns, ignores long ones. Either would shift
cells silently, so the shape of every record is checked here first, on one bit for each byte
(Langdale and Lemire, "Parsing gigabytes of JSON per second").
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

type Bits = NDArray[np.uint64]

# As separators, these stand for any run of white space, and for one wider than a single space.
SPACES, GAPS = " ", "  "
UNBROKEN = "\x1f"  # a separator that text never holds, for files of one column
_NEWLINE, _RETURN, _SPACE, _QUOTE = b'\n\r "'
_PIECE = 1 << 19
_ONE, _LAST = np.uint64(1), np.uint64(63)
_QUOTED = '"(?:[^"]|"")*"'


@dataclass(frozen=True)
class Records:
    """Whole records in standard CSV. `data` may go on with one that is not finished."""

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
        """Without their quotes and padding."""
        text, mark = self.text(record), re.escape(self.separator)
        if '"' not in text:
            return [cell.strip() for cell in text.split(self.separator)]
        cells = re.findall(f'(?:"((?:[^"]++|"")*+)"|([^{mark}]*)){mark}', text + self.separator)
        return [(inside.replace('""', '"') or bare).strip() for inside, bare in cells]

    def byte_at(self, positions: NDArray[Any]) -> NDArray[Any]:
        found: NDArray[Any] = np.frombuffer(self.data, np.uint8).take(positions, mode="clip")
        return found

    @cached_property
    def leading(self) -> NDArray[Any]:
        """The first byte of each record."""
        return self.byte_at(self.starts[:-1])

    def starting(self, prefix: bytes) -> NDArray[Any]:
        """The records that start with `prefix`."""
        found = np.flatnonzero(self.leading == prefix[0])
        for place, byte in enumerate(prefix[1:], 1):
            found = found[self.byte_at(self.starts[found] + place) == byte]
        return found

    def blank(self) -> NDArray[Any]:
        """Which records hold nothing but separators, quotes and white space."""
        mark = ord(self.separator)
        blank: NDArray[Any] = (self.leading <= _SPACE) | (self.leading == mark)
        blank[self.starting(b'""')] = True
        if blank.any():
            ink = _bits(self.data, _SPACE, np.greater)
            ink &= ~(_bits(self.data, mark) | _bits(self.data, _QUOTE))
            blank &= np.diff(_count_before(ink, self.starts)) == 0
        return blank

    def only(self, kept: NDArray[Any]) -> bytes:
        if kept.all():
            return self.data[: self.starts[-1]]
        data = np.frombuffer(self.data, np.uint8)[: self.starts[-1]]
        return bytes(data[np.repeat(kept, np.diff(self.starts))])


def split_records(data: bytes, separator: str, final: bool = True) -> Records:
    """`data` ends in a newline. Unless it is `final`, a record that is still open is left out."""
    if separator in (SPACES, GAPS):
        data, separator = _collapse_spaces(data, separator), "\t"
    records = _scan(data, separator)
    if records is None or (final and records.starts[-1] < len(data)):
        records = _scan(_requote(data, separator, final), separator)
        assert records is not None
    return records


def _bits(data: bytes, byte: int, compare: np.ufunc = np.equal) -> Bits:
    """One bit for each byte. Working in pieces keeps the temporary masks in the cache."""
    raw, words = np.frombuffer(data, np.uint8), np.zeros(len(data) // 64 + 1, "<u8")
    for at in range(0, len(raw), _PIECE):
        packed = np.packbits(compare(raw[at : at + _PIECE], byte), bitorder="little")
        words.view(np.uint8)[at // 8 :][: len(packed)] = packed
    return words


def _positions(bits: Bits) -> NDArray[Any]:
    """Where the set bits are, for few of them."""
    octets = bits.view(np.uint8)
    used = np.flatnonzero(octets != 0)
    found = np.flatnonzero(np.unpackbits(octets[used], bitorder="little").view(bool))
    positions: NDArray[Any] = used[found >> 3] * 8 + (found & 7)
    return positions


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
    marks, newlines = _bits(data, ord(separator)), _bits(data, _NEWLINE)
    ends = newlines
    if b'"' in data:
        quotes = _bits(data, _QUOTE)
        inside, edges = _inside_quotes(quotes), marks | quotes | newlines
        after_edge = edges << _ONE | np.append(_ONE, edges[:-1] >> _LAST)
        edges |= _bits(data, _RETURN)
        before_edge = edges >> _ONE | np.append(edges[1:] << _LAST, np.uint64(0))
        if (quotes & (inside & ~after_edge | ~inside & ~before_edge)).any():
            return None
        marks, ends = marks & ~inside, newlines & ~inside
    starts = np.append(0, _positions(ends) + 1)
    lines = np.arange(len(starts)) if ends is newlines else _count_before(newlines, starts)
    return Records(data, separator, starts, np.diff(_count_before(marks, starts)) + 1, lines)


def _collapse_spaces(data: bytes, separator: str) -> bytes:
    word = "[^ \t\r]+"
    cell = word if separator == SPACES else f"{word}(?: {word})*"
    lines = pl.Series([data.decode()]).str.split("\n").explode()
    joined = lines.str.extract_all(f"{_QUOTED}|{cell}").list.join("\t")
    text: str = lines.zip_with(lines.str.starts_with("# "), joined).str.join("\n")[0]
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
