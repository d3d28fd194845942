"""Search delimited text for rows that are totals, without slowing a large file that has none."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leastwrong.tables.cells.evidence import examine
from leastwrong.tables.cells.numbers import read_numbers, read_plain, unit_words, without_word
from leastwrong.tables.column import Column
from leastwrong.tables.formats.fields import read_cells
from leastwrong.tables.formats.ledger import Ledger
from leastwrong.tables.formats.records import Records
from leastwrong.tables.formats.shape import Shape
from leastwrong.tables.formats.summaries import find_summaries, has_a_sum

# The first so many rows are always searched. A total of more than that is far above the others.
HEAD_ROWS = 2_000
_MOST_COLUMNS, _MOST_WORDED = 16, 2
_FIRST_ROWS = 200  # enough to show a column's unit, or a common level
# These words only add to the evidence of the sums.
LABEL = (
    r"(grand |sub-? ?)?(totals?|totaal|totale|sum|summe|gesamt"
    r"|average|avg|mean|mittelwert|durchschnitt|moyenne|promedio)"
)
_LABELLED = rf"(?i)(^| ){LABEL}([ :]|$)|^ *all( |$)"

type Texts = dict[str, pl.Series]


class DataRecords(NamedTuple):
    records: Records
    kept: NDArray[Any]  # which of them are data
    line: int  # how many lie before them in the file


def gains_a_label(pieces: Iterable[pl.Series]) -> bool:
    """Whether a word such as 'Total' turns up late in a column of text, unlike a mere level."""
    if not (pieces := [piece for piece in pieces if piece.dtype == pl.String]):
        return False
    cells, label = pl.concat(pieces), rf"(?i)^ *(\S+ )?{LABEL}:? *$"
    if len(cells) <= HEAD_ROWS or cells.head(_FIRST_ROWS).str.contains(label).any():
        return False
    return cells.str.contains(label).any()


class Reach(NamedTuple):
    """How large a column's number must be, to be a total that the head does not show."""

    least: float  # for over `HEAD_ROWS` rows
    per_row: float  # the first total sums every row above it, which few huge values come near

    @classmethod
    def of(cls, values: NDArray[Any], one_file: bool = True) -> Reach:
        values = values[np.isfinite(values)]
        if len(values) < 100:
            return cls(np.inf, 0)
        usual = float(np.partition(np.abs(values), at := len(values) * 99 // 100)[at])
        mean = abs(float(values.clip(-usual, usual).mean()))
        return cls(max(HEAD_ROWS / 4 * mean, 10 * usual) or np.inf, mean / 4 * one_file)

    def is_passed(self, values: NDArray[Any], start: int, step: float = 1) -> bool:
        """By any of these values, which lie `step` rows apart from row `start` on."""
        large = np.flatnonzero(np.abs(values) > self.least)
        return bool((np.abs(values[large]) > self.per_row * (start + step * large)).any())


@dataclass(frozen=True)
class _Numbers:
    """How to read the columns that may be summed, as the first rows show it."""

    shape: Shape
    spellings: dict[str, Column]
    grains: NDArray[Any]
    columns: list[NDArray[Any]]  # the numbers in those rows

    @classmethod
    def of(cls, shape: Shape, cells: Texts) -> _Numbers:
        spellings, columns = {}, []
        for name in cells:
            values = _read(cells[name], spelling := _spelling(cells[name], shape.separator))
            if len(values := values[np.isfinite(values)]) > 1:
                spellings[name] = spelling
                columns.append(values)
        return cls(shape, spellings, np.array(list(map(_grain, columns))), columns)

    def ledger(self, rows: DataRecords, cells: Texts | None = None) -> Ledger:
        cells = cells or _cells(self.shape, rows, self.spellings)
        values = np.column_stack([_read(cells[name], way) for name, way in self.spellings.items()])
        filled = np.isfinite(values)
        values = np.where(filled, values, 0)
        empty = sum(column.is_null().to_numpy() for column in cells.values() if column.has_nulls())
        gappy = np.broadcast_to(empty > np.median(empty), len(values))
        # A column whose cells are all numbers has no label in it.
        numeric = {
            name for name, known in zip(self.spellings, filled.all(axis=0), strict=True) if known
        }
        labelled = np.zeros(len(values), bool)
        for name in cells.keys() - numeric:
            labelled |= cells[name].str.contains(_LABELLED).fill_null(False).to_numpy()
        worded = [name for name in self.shape.names[:_MOST_COLUMNS] if name not in self.spellings]
        words = np.zeros((len(values), _MOST_WORDED), np.uint64)
        for at, name in enumerate(worded[:_MOST_WORDED]):
            words[:, at] = cells[name].hash().set(cells[name].is_null(), 0).to_numpy()
        counts = filled.astype(np.float32), (values != 0).astype(np.float32)
        lines = rows.line + rows.records.lines[:-1][rows.kept]
        return Ledger(values, *counts, np.ones(len(values), bool), labelled, gappy, words, lines)


def _summable(shape: Shape, head: DataRecords) -> list[str]:
    """Of many columns, some of those filled in the shortest row, since totals may leave gaps."""
    valued = [at for at in sorted(shape.valued) if at < len(shape.names)]
    if len(valued) > _MOST_COLUMNS:
        lengths = np.where(head.kept, np.diff(head.records.starts), np.inf)
        row = head.records.cells(int(lengths.argmin()))
        valued.sort(key=lambda at: not any(row[at : at + 1]))
        valued[2:] = valued[2 :: -(-len(valued) // (_MOST_COLUMNS - 2))]
    return [shape.names[at] for at in valued]


def _cells(shape: Shape, rows: DataRecords, summable: Iterable[str]) -> Texts:
    """Of the columns that may be summed, and the first ones, which may hold a label."""
    wanted = dict.fromkeys([*summable, *shape.names[:_MOST_COLUMNS]])
    return read_cells(rows.records, rows.kept, shape.names, list(wanted), {})


def _spelling(cells: pl.Series, separator: str) -> Column:
    """The column's decimal mark and unit."""
    if separator == "," and read_plain(cells, ".").null_count() == cells.null_count():
        return Column("", decimal=".")
    words = unit_words(cells.head(_FIRST_ROWS)).drop_nulls()
    word = words[0] if 2 * len(words) > min(len(cells), _FIRST_ROWS) else ""
    shown = examine(cells, "", (), Column("", unit_word=word))
    is_comma = (shown.spelling or ("," if separator == ";" else shown.leaning.spelling)) == ","
    return Column("", decimal="," if is_comma else ".", unit_word=word)


def _read(cells: pl.Series, spelling: Column) -> NDArray[Any]:
    return read_numbers(without_word(cells, spelling.unit_word), spelling.decimal).to_numpy()


def _grain(values: NDArray[Any]) -> float:
    """The largest step that they are all multiples of."""
    size = np.abs(values).max() or 1.0
    for decimals in range(7):
        scaled = values * 10**decimals
        whole = np.abs(scaled - scaled.round()) <= 1e-13 * np.abs(scaled)
        if size * 10**decimals < 1e15 and whole.all():
            return float(max(1, np.gcd.reduce(scaled.round().astype(np.int64))) / 10**decimals)
    return float(1e-12 * size)


def totals_in(
    shape: Shape,
    head: DataRecords,
    blocks: Callable[[], Iterable[DataRecords]] | None,
    thorough: bool,
) -> NDArray[Any] | None:
    """The lines, in order, that are totals or averages. `blocks` is None if `head` is all.

    Unless the search is `thorough`, it gives None for a longer file with none in its head.
    """
    nothing = np.empty(0, int)
    if not head.kept.any() or not (summable := _summable(shape, head)):
        return nothing
    cells = _cells(shape, head, summable)
    numbers = _Numbers.of(shape, {name: cells[name] for name in summable})
    if not numbers.spellings:
        return nothing

    def search(ledger: Ledger) -> NDArray[Any]:
        return np.asarray(ledger.lines[find_summaries(ledger, numbers.grains)])

    in_head = search(numbers.ledger(head, cells))
    if blocks is None:
        return in_head
    if not (len(in_head) or thorough):
        return None

    def ledgers() -> Iterator[Ledger]:
        return (numbers.ledger(rows) for rows in blocks() if rows.kept.any())

    if not len(in_head):
        # Most such files only have a few huge values, and need not be held to learn that.
        limits = [Reach.of(values).least for values in numbers.columns]
        outline = Ledger.joined(
            [
                part.condensed((np.abs(part.values) > limits).any(axis=1) | part.labelled)
                for part in ledgers()
            ]
        )
        found = search(outline)
        if not (len(found) or has_a_sum(outline, numbers.grains)):
            return nothing
        # Totals inside the table, unlike those at its ends, may have smaller ones beside them.
        if len(found) and np.isin(found, [outline.lines[0], *outline.lines[-2:]]).all():
            return found
    return search(Ledger.joined(list(ledgers())))
