"""Bytes as blocks of whole lines in UTF-8."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

from leastwrong.errors import LeastwrongError
from leastwrong.tables.inputs import Input
from leastwrong.wording import quoted

LONGEST_LINE = 16 << 20
# Open-ended detection takes small Western files for Chinese.
_CANDIDATES = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_NOT_ASCII = re.compile(rb"[^\x01-\x7f]")


def _detect(data: bytes, name: str) -> str | None:
    """From the first accents. None for ASCII, which says nothing yet and spares the detector."""
    first = None if data.isascii() and b"\0" not in data else _NOT_ASCII.search(data)
    if not first:
        return None
    start = max(0, first.start() - 1024) & ~3
    window = data[start : start + 65536]
    if b"\0" not in window and len(data) >= 65536:  # so it may end in the middle of a character
        window = window.rstrip(bytes(range(128, 256)))
    if window.isascii() and b"\0" not in window:
        return None
    import chardet

    encoding = chardet.detect(window, include_encodings=_CANDIDATES)["encoding"]
    if not encoding:
        raise LeastwrongError(
            f"{name} is not text, Parquet or a spreadsheet. Save the table as CSV, "
            "or name its encoding with --encoding."
        )
    return codecs.lookup(encoding).name


@dataclass(frozen=True)
class Text:
    input: Input
    encoding: str | None
    # UTF-16 and old Mac line ends have no newline byte to cut at, so they are read as a stream.
    streamed: bool
    wide: bool = False  # whether the encoding takes several bytes even for a newline
    guessed: bool = False  # whether the header could as well be in another encoding
    _lines_at: dict[int, int] = field(default_factory=lambda: {0: 0}, compare=False)  # by offset

    @property
    def seekable(self) -> bool:
        return not (self.streamed or self.input.packing)

    def blocks(self, size: int, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """About `size` bytes at a time. `start` and `stop` are at the starts of lines."""
        encoding = "utf-8" if self.wide else self.encoding
        try:
            with self.input.open() as stream:
                for block in self._read(stream, size, start, stop):
                    if len(block) >= size + LONGEST_LINE and not block.endswith(b"\n"):
                        raise too_long(self.input.name)
                    self.input.check_growth(stream.tell())
                    if not block.isascii():
                        encoding = encoding or _detect(block, self.input.name) or "utf-8"
                        block = block.decode(encoding).encode()
                    yield block.removeprefix(codecs.BOM_UTF8)
        except UnicodeError:
            raise LeastwrongError(
                f"{self.input.name} is not all {self.encoding or 'UTF-8 or Windows-1252'} text. "
                "Name its encoding with --encoding, or save it as UTF-8."
            ) from None

    def _read(self, stream: IO[bytes], size: int, start: int, stop: int | None) -> Iterator[bytes]:
        """Whole lines that end in newline bytes. Only a `wide` encoding is changed, to UTF-8."""
        if self.streamed:
            # Latin-1 lets every byte through as it is.
            stored, given = (self.encoding, "utf-8") if self.wide else ("latin-1", "latin-1")
            with io.TextIOWrapper(stream, stored) as text:
                while lines := text.read(size) + text.readline(LONGEST_LINE):
                    yield lines.encode(given)
            return
        stream.seek(start)
        while block := self._lines(stream, size if stop is None else min(size, stop - start)):
            start += len(block)
            yield block

    def _lines(self, stream: IO[bytes], size: int) -> bytes:
        """`size` bytes, and the rest of the line that the last of them is in."""
        if size <= 0:
            return b""
        if self.input.packing:
            return stream.read(size - 1) + stream.readline(LONGEST_LINE + 1)
        # Looking ahead for the line's end spares copying the block to add it.
        start = stream.tell()
        stream.seek(start + size - 1)
        size += len(stream.readline(LONGEST_LINE + 1)) - 1
        stream.seek(start)
        return stream.read(min(size, self.input.size - start))

    def line_after(self, offset: int) -> int:
        """Where the next line starts."""
        with self.input.open() as stream:
            stream.seek(offset)
            return offset + len(stream.readline(LONGEST_LINE))

    def lines_before(self, offset: int) -> int:
        known = self._lines_at
        if offset not in known:
            start = max(at for at in list(known) if at < offset)
            with self.input.open() as stream:
                stream.seek(start)
                sizes = (min(1 << 20, offset - at) for at in range(start, offset, 1 << 20))
                known[offset] = known[start] + sum(stream.read(size).count(b"\n") for size in sizes)
        return known[offset]


def too_long(name: str) -> LeastwrongError:
    return LeastwrongError(
        f"{name} has a row of over {LONGEST_LINE >> 20} MB. Check that it is a table, "
        "and that every quote in it is closed."
    )


def open_text(source: Input, head: bytes, given: str | None) -> Text:
    """`head` is the start of the content, and `given` the encoding that the user named."""
    try:
        encoding = codecs.lookup(given).name if given else _detect(head, source.name)
        newline = "\n".encode(encoding or "ascii").removeprefix(codecs.BOM_UTF8)
    except LookupError, UnicodeError:
        raise LeastwrongError(
            f"There is no encoding {quoted(given or '')}. Try utf-8, utf-16, cp1252 or latin-1."
        ) from None
    wide, old_mac = newline != b"\n", re.search(rb"\r[^\n]", head) is not None
    return Text(source, encoding, wide or old_mac, wide, not given and encoding == "cp1252")
