"""CSV and its relatives, read in blocks."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.errors import LeastwrongError
from leastwrong.parallel import in_order
from leastwrong.tables.column import Column
from leastwrong.tables.formats import source
from leastwrong.tables.formats.decoding import LONGEST_LINE, Text, too_long
from leastwrong.tables.formats.fields import read_cells
from leastwrong.tables.formats.records import Records, split_records
from leastwrong.tables.formats.shape import Shape, find_shape
from leastwrong.tables.formats.source import Chunk
from leastwrong.tables.formats.totals import HEAD_ROWS, DataRecords, totals_in
from leastwrong.tables.formats.trimming import Trimmed, trim

_HEAD_BYTES, _HEAD_LINES = 1 << 16, 150
_BLOCK_ROWS = 120_000  # short rows swell the most when they are parsed
_SAMPLE_SPOTS = 50
_STREAM_SAMPLED = 512 << 20  # a stream has no middle to jump to, so its sample stops here


@dataclass(frozen=True)
class _Places:
    """The line of each row of a block, kept as the few rows where the numbering jumps."""

    file: Delimited
    offset: int  # lines are counted from this byte
    rows: NDArray[Any]
    lines: NDArray[Any]

    @classmethod
    def of(cls, file: Delimited, offset: int, lines: NDArray[Any]) -> _Places:
        rows = np.flatnonzero(np.diff(lines, prepend=-2) != 1)
        return cls(file, offset, rows, lines[rows])

    def __call__(self, row: int) -> str:
        run = np.searchsorted(self.rows, row, side="right") - 1
        return self.file.place(self.offset, int(self.lines[run] + row - self.rows[run]))


@dataclass(frozen=True)
class _Block:
    records: Records
    offset: int
    line: int  # how many lie between `offset` and the block
    final: bool  # whether the file ends with it


@dataclass(frozen=True)
class Delimited:
    text: Text
    shape: Shape
    keep_blanks: bool
    sheet: bool = False  # the text stands for a spreadsheet, whose lines are called rows
    start: int = 0
    stop: int | None = None
    totals: NDArray[Any] | None = None  # their lines, in order; None until all are searched

    @property
    def name(self) -> str:
        return self.text.input.name

    @property
    def names(self) -> Sequence[str]:
        return self.shape.names

    @property
    def size(self) -> int:
        return self.text.input.size

    @property
    def separator(self) -> str | None:
        return None if self.sheet else self.shape.separator

    @property
    def typed(self) -> bool:
        return False

    @property
    def guessed_encoding(self) -> bool:
        return self.text.guessed

    @property
    def notes(self) -> Sequence[str]:
        if not self.guessed_encoding:
            return self.shape.notes
        return (
            *self.shape.notes,
            f"Read {self.name} as Windows-1252 text; --encoding names another.",
        )

    def place(self, offset: int, line: int) -> str:
        line += self.text.lines_before(offset)
        return f"{'row' if self.sheet else 'line'} {line + 1} of {self.name}"

    def chunks(self, names: Sequence[str], numbers: Mapping[str, Column]) -> Iterator[Chunk]:
        quick = dict(numbers)
        size = min(source.BLOCK_BYTES, _BLOCK_ROWS * self.shape.row_bytes)
        if len(names) > 2 * len(quick):  # cells kept as text take several times the room
            size //= 2
        blocks = self._blocks(size, self.start, self.stop)
        return in_order(lambda block: self._chunk(block, names, quick), blocks)

    def sample(self, rows: int) -> tuple[list[Chunk], int]:
        spots = max(1, min(_SAMPLE_SPOTS, rows // 100))
        each = rows // spots + 1
        blocks, total = (
            self._spread(spots, each) if self.text.seekable else self._streamed(spots, each)
        )
        chunks = [self._chunk(block, self.names, {}, strict=False) for block in blocks]
        density = sum(chunk.size for chunk in chunks) / max(
            1, sum(chunk.weight for chunk in chunks)
        )
        return chunks, round(total * density)

    def split(self) -> Sequence[Delimited]:
        if not self.text.seekable or self.sheet:
            return [self]
        # The last stretch must be long enough to hold the whole footer.
        size = source.PART_BYTES
        stretches = self._stretches(range(size, self.size - size // 16, size))
        return [replace(self, start=start, stop=stop) for start, stop in stretches]

    def without_totals(self, thorough: bool = True) -> Delimited:
        if self.totals is not None or self.keep_blanks:  # each row to predict gets an answer
            return self
        size = min(source.BLOCK_BYTES, 2 * HEAD_ROWS * self.shape.row_bytes)
        if (head := next(self._blocks(size, 0, None), None)) is None:
            return self

        def data(block: _Block) -> DataRecords:
            return DataRecords(block.records, self._trimmed(block).kept, block.line)

        def blocks() -> Iterator[DataRecords]:
            return map(data, self._blocks(source.BLOCK_BYTES // 4, 0, None))

        totals = totals_in(self.shape, data(head), None if head.final else blocks, thorough)
        return replace(self, totals=totals)

    def _stretches(self, offsets: Iterable[int]) -> list[tuple[int, int | None]]:
        """The file, cut at the first record after each offset that lies among the data."""
        cuts = sorted({self._record_after(at) for at in offsets if at >= self.shape.top_bytes})
        cuts = [at for at in cuts if at < self.size]
        return list(zip([0, *cuts], [*cuts, None], strict=True))

    def _blocks(self, size: int, start: int, stop: int | None) -> Iterator[_Block]:
        pieces = self.text.blocks(size, start, stop)
        data, line, top = next(pieces, b""), 0, 0 if start else self.shape.top
        while data:
            following = next(pieces, b"")
            if len(following) < size // 2:  # a footer must not be cut off from the rows above it
                data, following = data + following, next(pieces, b"")
            if line < top:
                *above, data = data.split(b"\n", top - line)
                line += len(above)
            if not following:
                data = _ended(data) if line >= top else b""
            records = split_records(data, self.shape.separator, final=not following)
            yield _Block(records, start, line, final=not following and stop is None)
            line += int(records.lines[-1])
            unfinished = records.data[records.starts[-1] :]
            if len(unfinished) > LONGEST_LINE:
                raise too_long(self.name)
            data = unfinished + following

    def _record_after(self, offset: int) -> int:
        """The start of a line that is followed by whole rows, so is not inside a quoted cell."""
        for _ in range(_HEAD_LINES):
            offset = self.text.line_after(offset)
            data = next(self.text.blocks(1 << 12, offset), b"")
            fields = split_records(_ended(data), self.shape.separator, final=False).fields[:3]
            even = data.partition(b"\n")[0].count(b'"') % 2 == 0
            if not data or (even and len(fields) and (fields >= self.shape.needed).all()):
                return offset
        return self.size

    def _spread(self, spots: int, rows: int) -> tuple[list[_Block], int]:
        size = min(rows * (self.shape.row_bytes + 1), 4 * source.BLOCK_BYTES // spots)
        offsets = np.linspace(0, max(0, self.size - size), spots).astype(int).tolist()
        blocks: list[_Block] = []
        for stretch in self._stretches(filter(None, offsets)):
            blocks += islice((b for b in self._blocks(size, *stretch) if len(b.records)), 1)
        return blocks, self.size

    def _streamed(self, spots: int, rows: int) -> tuple[list[_Block], int]:
        blocks: list[_Block] = []
        total, stride = 0, 1
        for count, block in enumerate(self._blocks(source.BLOCK_BYTES // 8, 0, None)):
            records = block.records
            total += len(records.data)
            if count % stride == 0:
                part = records.data[: records.starts[min(rows, len(records))]]
                whole = block.final and len(records) <= rows
                blocks.append(
                    replace(block, records=split_records(part, records.separator), final=whole)
                )
            if len(blocks) > 1.5 * spots:
                blocks, stride = blocks[::2], stride * 2
            if total > _STREAM_SAMPLED * spots / _SAMPLE_SPOTS:
                return blocks, max(total, self.size * (3 if self.text.input.packing else 1))
        return blocks, total

    def _trimmed(self, block: _Block) -> Trimmed:
        def place(record: int) -> str:
            return self.place(block.offset, block.line + int(block.records.lines[record]))

        totals = self.totals
        if totals is not None and len(totals):
            lines = self.text.lines_before(block.offset) + block.line + block.records.lines
            totals = np.searchsorted(lines, totals[slice(*np.searchsorted(totals, lines[[0, -1]]))])
        return trim(block.records, self.shape, place, block.final, self.keep_blanks, totals)

    def _chunk(
        self, block: _Block, names: Sequence[str], quick: dict[str, Column], strict: bool = True
    ) -> Chunk:
        records, trimmed = block.records, self._trimmed(block)
        lines = block.line + records.lines[:-1]
        if strict and trimmed.fault:
            raise trimmed.fault()
        size = int(trimmed.kept.sum())
        cells = read_cells(records, trimmed.kept, self.names, names, quick) if names else {}
        if any(len(column) != size for column in cells.values()):
            first = self.place(block.offset, block.line)
            raise LeastwrongError(f"Cannot tell the rows apart from {first}. Save it again.")
        places = _Places.of(self, block.offset, lines[trimmed.kept])
        doubt = self.totals is None and trimmed.ends_in_a_label
        return Chunk(cells, size, places, len(records.data), trimmed.counts, trimmed.notes, doubt)


def _ended(data: bytes) -> bytes:
    """With a final newline, and without the end-of-file mark of DOS."""
    data = data.removesuffix(b"\x1a")
    return data if not data or data.endswith(b"\n") else data + b"\n"


def open_delimited(
    text: Text, known: Collection[str], keep_blanks: bool, sheet: bool = False
) -> Delimited:
    head, final = b"", True
    for block in text.blocks(_HEAD_BYTES):
        if len(head) > LONGEST_LINE // 4 or head.count(b"\n") - head.count(b"\n#") > _HEAD_LINES:
            final = False
            break
        head += block
    shape = find_shape(_ended(head), final, text.input.name, known, "," if sheet else None)
    return Delimited(text, shape, keep_blanks, sheet).without_totals(thorough=False)
