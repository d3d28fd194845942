"""A batch as terms read it: with blanks filled, and a rule for values that do not exist."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from leastwrong.errors import RowError
from leastwrong.moments.moments import Array, Mask
from leastwrong.tables.batch import Batch, Levels
from leastwrong.tables.column import Column
from leastwrong.wording import as_date, quoted, spelt

BLANK_LEVEL = "(blank)"


class Inputs(NamedTuple):
    batch: Batch
    columns: Mapping[str, Column]
    fills: Mapping[str, float]  # for the columns whose blanks are kept, the number that stands in
    strict: bool  # whether a value that does not exist, such as log(0), is an error or a blank

    def numbers(self, name: str) -> Array:
        values, fill = self.batch.numbers(name), self.fills.get(name)
        return values if fill is None else np.where(np.isnan(values), fill, values)

    def levels(self, name: str) -> Levels:
        """Any column as a category. A blank that is kept is a level of its own."""
        cells = self.batch[name]
        if not isinstance(cells, Levels):
            cells = _as_levels(cells, self.columns[name])
        if name not in self.fills:
            return cells
        labels = list(dict.fromkeys([*cells.labels, BLANK_LEVEL]))
        return Levels(np.where(cells.codes < 0, labels.index(BLANK_LEVEL), cells.codes), labels)

    def refuse(self, rows: Mask, term: str, argument: str, value: str, fix: str) -> None:
        """If strict, name the first of these rows, in which a term's argument has that `value`."""
        if self.strict and rows.any():
            row = int(rows.argmax())
            cause = f"{quoted(term)} has no value because {quoted(argument)} is"
            raise RowError(f"{cause} {value}", self.batch.start + row, fix)


def _as_levels(numbers: Array, column: Column) -> Levels:
    values, index = np.unique(numbers, return_inverse=True)
    known = np.isfinite(values)
    codes = np.where(known, known.cumsum() - 1, -1)
    return Levels(codes[index], [_level_name(value, column) for value in values[known].tolist()])


def _level_name(value: float, column: Column) -> str:
    if column.kind == "flag":
        return "yes" if value else "no"
    if column.kind == "date":
        return as_date(value)
    text = spelt(value)
    return text.zfill(column.width) if text.isdigit() else text
