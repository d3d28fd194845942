"""What every file format offers."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Protocol

import polars as pl

from leastwrong.tables.column import Column

BLOCK_BYTES = 8 << 20
PART_BYTES = 128 << 20
MOST_COLUMNS = 100_000


@dataclass(frozen=True)
class Chunk:
    """Consecutive data rows, with cells as text or in the file's own types."""

    cells: Mapping[str, pl.Series]
    size: int
    place: Callable[[int], str]  # of a row: "line 9 of sales.csv"
    weight: int = 0  # roughly the bytes that all its columns take
    # How often each thing happened, by a note with {} for the count and the noun to count in.
    counts: Mapping[tuple[str, str], int] = field(default_factory=dict)
    notes: Sequence[str] = ()
    may_hold_a_total: bool = False  # by a label, in a file that has not been searched for them


def joined(chunks: Iterable[Chunk], rows: Callable[[], int]) -> Iterator[Chunk]:
    """Chunks run together until they have `rows()`, as far as their columns are of one type."""
    waiting: list[Chunk] = []
    for chunk in chunks:
        if waiting and any(
            cells.dtype != waiting[0].cells[name].dtype for name, cells in chunk.cells.items()
        ):
            yield _as_one(waiting)
            waiting = []
        waiting.append(chunk)
        if sum(part.size for part in waiting) >= rows():
            yield _as_one(waiting)
            waiting = []
    if waiting:
        yield _as_one(waiting)


def _as_one(chunks: list[Chunk]) -> Chunk:
    if len(chunks) == 1:
        return chunks[0]
    starts, places = (
        list(accumulate((chunk.size for chunk in chunks), initial=0)),
        [c.place for c in chunks],
    )

    def place(row: int) -> str:
        at = bisect_right(starts, row) - 1
        return places[at](row - starts[at])

    cells = {name: pl.concat([chunk.cells[name] for chunk in chunks]) for name in chunks[0].cells}
    return Chunk(cells, starts[-1], place)


class Source(Protocol):
    """One file, or a stretch of one. It is small, and can be pickled."""

    @property
    def name(self) -> str: ...
    @property
    def names(self) -> Sequence[str]: ...
    @property
    def notes(self) -> Sequence[str]: ...
    @property
    def size(self) -> int:
        """Bytes as stored."""

    @property
    def separator(self) -> str | None:
        """Of a text file."""

    @property
    def typed(self) -> bool:
        """Whether each column comes with a type."""

    @property
    def guessed_encoding(self) -> bool: ...

    def chunks(self, names: Sequence[str], numbers: Mapping[str, Column]) -> Iterator[Chunk]:
        """Every row. Columns in `numbers` may come already parsed, where that is faster."""

    def sample(self, rows: int) -> tuple[list[Chunk], int]:
        """About `rows` rows from all over, with every column, and an estimate of the row count."""

    def without_totals(self) -> Source:
        """The same, after a search of all its rows for totals."""

    def split(self) -> Sequence[Source]:
        """Stretches that can be read independently, in order."""
