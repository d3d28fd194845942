"""Search delimited text for rows that are totals, without slowing a large file that has none."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leastwrong.sources.cells.evidence import examine
from leastwrong.sources.cells.numbers import read_numbers, read_plain
from leastwrong.sources.column import Column
from leastwrong.sources.formats.fields import read_cells
from leastwrong.sources.formats.ledger import Ledger, find_averages, find_totals, has_a_sum
from leastwrong.sources.formats.records import Records
from leastwrong.sources.formats.shape import Shape

# The first so many rows are always searched. A total of more than that is far above the others.
HEAD_ROWS = 2_000
_MOST_COLUMNS = 16
# These words only add to the evidence of the sums.
LABEL = r"(grand |sub-? ?)?(totals?|totaal|totale|sum|summe|gesamt|average|avg|mean)"
_LABELLED = rf"(?i)(^| ){LABEL}([ :]|$)|^ *all( |$)"

Cells: TypeAlias = dict[str, pl.Series]
Rows: TypeAlias = tuple[Records, NDArray[Any]]  # and which of them are data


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
    decimals: dict[str, str]
    grains: NDArray[Any]
    columns: list[NDArray[Any]]  # the numbers in those rows

    @classmethod
    def of(cls, shape: Shape, cells: Cells) -> _Numbers:
        decimals, columns = {}, []
        for name in _summable(shape):
            decimal, values = _read(cells[name], shape.separator)
            if len(values := values[np.isfinite(values)]) > 1:
                decimals[name] = decimal
                columns.append(values)
        return cls(shape, decimals, np.array(list(map(_grain, columns))), columns)

    def ledger(self, cells: Cells, keys: NDArray[Any]) -> Ledger:
        columns = [read_numbers(cells[name], mark) for name, mark in self.decimals.items()]
        values = np.column_stack([column.to_numpy() for column in columns])
        filled = np.isfinite(values)
        values = np.where(filled, values, 0)
        empty = sum(column.is_null().to_numpy() for column in cells.values() if column.has_nulls())
        gappy = np.broadcast_to(empty > np.median(empty), len(values))
        # A column whose cells are all numbers has no label in it.
        numeric = {
            name for name, known in zip(self.decimals, filled.all(axis=0), strict=True) if known
        }
        labelled = np.zeros(len(values), bool)
        for name in cells.keys() - numeric:
            labelled |= cells[name].str.contains(_LABELLED).fill_null(False).to_numpy()
        counts = filled.astype(np.float32), (values != 0).astype(np.float32)
        return Ledger(values, *counts, np.ones(len(values), bool), labelled, gappy, keys)

    def summaries(self, ledger: Ledger) -> NDArray[Any]:
        totals = find_totals(ledger, self.grains)
        if not ledger.labelled.any():
            return totals
        return np.union1d(totals, find_averages(ledger, self.grains, totals))


def _summable(shape: Shape) -> list[str]:
    valued = [shape.names[at] for at in sorted(shape.valued) if at < len(shape.names)]
    return valued[:: -(-len(valued) // _MOST_COLUMNS) or 1]


def _cells(shape: Shape, rows: Rows) -> Cells:
    """Of the columns that may be summed, and the first ones, which may hold a label."""
    wanted = dict.fromkeys([*_summable(shape), *shape.names[:_MOST_COLUMNS]])
    return read_cells(*rows, shape.names, list(wanted), {})


def _read(cells: pl.Series, separator: str) -> tuple[str, NDArray[Any]]:
    """The column's decimal mark, and its numbers."""
    plain = read_plain(cells, ".")
    if separator == "," and plain.null_count() == cells.null_count():
        return ".", plain.to_numpy()
    shown = examine(cells, "", (), Column(""))
    decimal = shown.spelling or ("," if separator == ";" else shown.leaning) or "."
    return decimal, read_numbers(cells, decimal).to_numpy()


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
    shape: Shape, head: Rows, blocks: Callable[[], Iterable[Rows]] | None, thorough: bool
) -> NDArray[Any] | None:
    """The hashes of the records that are totals or averages. `blocks` is None if `head` is all.

    Unless the search is `thorough`, it gives None for a longer file with none in its head.
    """
    nothing = np.empty(0, np.uint64)
    if not head[1].any() or not _summable(shape):
        return nothing
    if not (numbers := _Numbers.of(shape, cells := _cells(shape, head))).decimals:
        return nothing
    ledger = numbers.ledger(cells, np.flatnonzero(head[1]))
    found = numbers.summaries(ledger)
    if blocks is None:
        return head[0].hashes[ledger.keys[found]] if len(found) else nothing

    def ledgers() -> Iterator[Ledger]:
        for records, kept in blocks():
            if kept.any():
                yield numbers.ledger(_cells(shape, (records, kept)), records.hashes[kept])

    if not len(found):
        if not thorough:
            return None
        limits = [Reach.of(values).least for values in numbers.columns]
        # Most such files only have a few huge values, and need not be held to learn that.
        ledger = Ledger.joined(
            [
                part.condensed((np.abs(part.values) > limits).any(axis=1) | part.labelled)
                for part in ledgers()
            ]
        )
        found = numbers.summaries(ledger)
        at_the_ends = set(found.tolist()) <= {0, len(ledger) - 2, len(ledger) - 1}
        if at_the_ends and (len(found) or not has_a_sum(ledger, numbers.grains)):
            return np.asarray(ledger.keys[found])
    ledger = Ledger.joined(list(ledgers()))
    return np.asarray(ledger.keys[numbers.summaries(ledger)])
