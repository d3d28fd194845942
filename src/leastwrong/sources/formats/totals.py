"""Search delimited text for rows that are totals, without slowing a large file that has none."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leastwrong.sources.cells.evidence import examine
from leastwrong.sources.cells.numbers import read_numbers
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
_LABELLED = rf"(?i)^((.* )?{LABEL}([ :].*)?|all( .*)?)$"

Rows: TypeAlias = tuple[Records, NDArray[Any]]  # and which of them are data


def outlying(values: NDArray[Any]) -> float:
    """The size from which a number among these may be a total of over `HEAD_ROWS` rows."""
    values = values[np.isfinite(values)]
    if len(values) < 100:
        return np.inf
    usual = np.quantile(np.abs(values), 0.99)
    return float(max(HEAD_ROWS / 4 * abs(values.clip(-usual, usual).mean()), 10 * usual)) or np.inf


@dataclass(frozen=True)
class _Numbers:
    """How to read the columns that may be summed, as the first rows show it."""

    shape: Shape
    decimals: dict[str, str]
    grains: NDArray[Any]
    limits: NDArray[Any]

    @classmethod
    def of(cls, shape: Shape, head: Rows) -> _Numbers:
        valued = [shape.names[at] for at in sorted(shape.valued) if at < len(shape.names)]
        names = valued[:: -(-len(valued) // _MOST_COLUMNS) or 1]
        decimals, grains, limits = {}, [], []
        for name, cells in read_cells(*head, shape.names, names, {}).items() if names else ():
            shown = examine(cells, name, (), Column(name))
            decimal = shown.spelling or ("," if shape.separator == ";" else shown.leaning) or "."
            values = read_numbers(cells, decimal).to_numpy()
            if np.isfinite(values).sum() > 1:
                decimals[name] = decimal
                grains.append(_grain(values[np.isfinite(values)]))
                limits.append(outlying(values))
        return cls(shape, decimals, np.array(grains), np.array(limits))

    def ledger(self, rows: Rows) -> Ledger:
        (records, kept), names = rows, self.shape.names
        wanted = dict.fromkeys([*self.decimals, *names[:_MOST_COLUMNS]])
        cells = read_cells(records, kept, names, list(wanted), {})
        columns = [read_numbers(cells[name], mark) for name, mark in self.decimals.items()]
        values = np.column_stack([column.to_numpy() for column in columns])
        filled = np.isfinite(values)
        values = np.where(filled, values, 0)
        marks = pl.DataFrame(list(cells.values())).select(
            labelled=pl.any_horizontal(
                pl.all().str.strip_chars().str.contains(_LABELLED)
            ).fill_null(False),
            empty=pl.sum_horizontal(pl.all().is_null()),
        )
        empty = marks["empty"].to_numpy()
        gappy = empty > np.median(empty)
        counts = filled.astype(np.float32), (values != 0).astype(np.float32)
        labelled, keys = marks["labelled"].to_numpy(writable=True), records.hashes[kept]
        return Ledger(values, *counts, np.ones(len(values), bool), labelled, gappy, keys)

    def summaries(self, ledger: Ledger) -> NDArray[Any]:
        totals = find_totals(ledger, self.grains)
        if not ledger.labelled.any():
            return totals
        return np.union1d(totals, find_averages(ledger, self.grains, totals))


def _grain(values: NDArray[Any]) -> float:
    """The largest step that they are all multiples of."""
    size = np.abs(values).max() or 1.0
    for decimals in range(7):
        scaled = values * 10**decimals
        if size * 10**decimals < 1e15 and np.allclose(scaled, scaled.round(), rtol=1e-13, atol=0):
            return float(max(1, np.gcd.reduce(scaled.round().astype(np.int64))) / 10**decimals)
    return float(1e-12 * size)


def totals_in(
    shape: Shape, head: Rows, blocks: Callable[[], Iterable[Rows]] | None, thorough: bool
) -> NDArray[Any] | None:
    """The hashes of the records that are totals or averages. `blocks` is None if `head` is all.

    Unless the search is `thorough`, it gives None for a longer file with none in its head.
    """
    nothing = np.empty(0, np.uint64)
    if not head[1].any() or not (numbers := _Numbers.of(shape, head)).decimals:
        return nothing
    ledger = numbers.ledger(head)
    found = numbers.summaries(ledger)
    if blocks is None:
        return np.asarray(ledger.keys[found])

    def ledgers() -> Iterator[Ledger]:
        return (numbers.ledger(rows) for rows in blocks() if rows[1].any())

    if not len(found):
        if not thorough:
            return None
        # Most such files only have a few huge values, and need not be held to learn that.
        ledger = Ledger.joined(
            [
                part.condensed((np.abs(part.values) > numbers.limits).any(axis=1) | part.labelled)
                for part in ledgers()
            ]
        )
        found = numbers.summaries(ledger)
        at_the_ends = set(found.tolist()) <= {0, len(ledger) - 2, len(ledger) - 1}
        if at_the_ends and (len(found) or not has_a_sum(ledger, numbers.grains)):
            return np.asarray(ledger.keys[found])
    ledger = Ledger.joined(list(ledgers()))
    return np.asarray(ledger.keys[numbers.summaries(ledger)])
