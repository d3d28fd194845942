"""Recognise the rows that sum up or average the rows above them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leastwrong.sources.cells.numbers import read_numbers
from leastwrong.sources.formats.fields import read_cells
from leastwrong.sources.formats.records import Records
from leastwrong.sources.formats.shape import Shape

TOTAL = r"(grand |sub-? ?)?(totals?|totaal|totale|sum|summe|gesamt)"
AVERAGE = r"(average|avg|mean)"
_LABEL = rf"(?i)^(.* )?{TOTAL}([ :].*)?$|^{AVERAGE}:?$"
_STEMS = ["tota", "sum", "gesamt", "average", "avg", "mean"]
_GROUPS = 60  # how many earlier subtotals a total may reach over, unless it is the grand total


@dataclass(frozen=True)
class _Sums:
    """The numbers of a table, with running sums that leave out its `summaries`."""

    values: NDArray[Any]
    grain: NDArray[Any]  # the last decimal place of each value
    running: NDArray[Any]  # above each row: the sum, the count, the nonzeros, the sum of sizes

    @classmethod
    def of(
        cls, cells: Mapping[str, pl.Series], shape: Shape, decimal: str, summaries: NDArray[Any]
    ) -> _Sums:
        columns = [cells[shape.names[at]] for at in sorted(shape.valued) if at < len(shape.names)]
        values = np.column_stack([read_numbers(c, decimal).to_numpy() for c in columns])
        values[np.isinf(values)] = np.nan
        places = [c.str.extract(f"[{decimal}]([0-9]+)").str.len_bytes() for c in columns]
        grain = 0.1 ** np.column_stack([count.fill_null(0).to_numpy() for count in places])
        counted = ~np.isnan(values)
        counted[summaries] = False
        terms = np.where(counted, values, 0)
        each = np.stack([terms, counted, terms != 0, abs(terms)])
        return cls(values, grain, each.cumsum(axis=1) - each)

    def summed(self, row: int, starts: list[int], loosely: bool = False) -> int:
        """How many rows this one sums up, from the best of `starts`; 0 if it does not."""
        total, count, nonzero, size = self.running[:, [row]] - self.running[:, starts]
        value, grain = self.values[row], self.grain[row]
        # Totals are often worked out before their terms are rounded.
        slack = np.minimum(grain * np.sqrt(count), abs(value) / 100) + abs(value) * 1e-9
        sums = (abs(total - value) <= slack) & (count > 0)
        # Few numbers, or numbers of both signs, can add up by chance.
        found = (sums & (nonzero > 2) & (abs(value) * 2 > size)).any(axis=1)
        if loosely:
            means = abs(total / np.maximum(count, 1) - value) <= np.minimum(grain / 2, slack * 5)
            agreeing = (sums | (means & (count > 1))).sum(axis=1)
            found |= agreeing * 2 > np.count_nonzero(~np.isnan(value))
        return int(count[found].max(initial=0))


def _cells(records: Records, shape: Shape, kept: NDArray[Any]) -> dict[str, pl.Series]:
    return read_cells(records, kept, shape.names, shape.names, {})


def _has_numbers(shape: Shape) -> bool:
    return len(shape.names) > min(shape.valued, default=len(shape.names))


def last_adds_up(records: Records, shape: Shape, rows: NDArray[Any]) -> bool:
    """Whether the last of these records sums up the others, too well for chance."""
    if not _has_numbers(shape):
        return False
    cells = _cells(records, shape, np.isin(np.arange(len(records)), rows))
    readings = (_Sums.of(cells, shape, decimal, rows[:0]) for decimal in ".,")
    return any(sums.summed(len(rows) - 1, [0]) for sums in readings)


def find_totals(records: Records, shape: Shape, kept: NDArray[Any]) -> list[int]:
    """Which of the `kept` records, a whole table, are labelled as totals and really are."""
    text = pl.Series([records.data.decode()])
    hinted = text.str.contains_any(_STEMS, ascii_case_insensitive=True)[0]
    if not (hinted and kept.any() and _has_numbers(shape)):
        return []
    cells = _cells(records, shape, kept)
    found = (column.str.strip_chars().str.extract(_LABEL, 0) for column in cells.values())
    labels = pl.select(pl.coalesce(found)).to_series().str.to_lowercase()
    rows = labels.is_not_null().arg_true().to_numpy()
    if not len(rows):
        return []
    labelled = dict(zip(rows.tolist(), labels.drop_nulls(), strict=True))
    readings = (_confirmed(labelled, _Sums.of(cells, shape, mark, rows)) for mark in ".,")
    return list(map(int, np.flatnonzero(kept)[max(readings, key=len)]))


def _confirmed(labels: Mapping[int, str], sums: _Sums) -> list[int]:
    starts, spans = [0], {}
    for row in labels:
        if span := sums.summed(row, [0, *starts[-_GROUPS:]], loosely=True):
            spans[row] = span
        starts.append(row + 1)
    if max(spans.values(), default=0) < 2:  # repeating one row is no evidence by itself
        return []
    # 'Total' may be a level like any other, whose rows add up now and then by chance.
    uses, hits = Counter(labels.values()), Counter(labels[row] for row in spans)
    return [
        row
        for row in spans
        if labels[row].startswith("sub") or hits[labels[row]] * 2 > uses[labels[row]]
    ]
