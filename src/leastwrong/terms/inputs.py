"""A batch as terms read it: with blanks filled, and a rule for values that do not exist."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from leastwrong.errors import RowError
from leastwrong.moments.moments import Array, Mask
from leastwrong.tables.batch import Batch, Cells, Levels
from leastwrong.tables.column import Column
from leastwrong.wording import as_date, as_days, quoted, spelt

BLANK_LEVEL = "(blank)"


class Inputs(NamedTuple):
    batch: Batch
    columns: Mapping[str, Column]
    fills: Mapping[str, float]  # for the columns whose blanks are kept, the number that stands in
    strict: bool  # whether a value that does not exist, such as log(0), is an error or a blank
    # Columns that no table has, such as a date's weekday, and how to compute each.
    derived: Mapping[str, Callable[[Inputs], Cells]] = MappingProxyType({})

    def cells(self, name: str) -> Cells:
        if name in self.derived and name not in self.batch.values:
            return self.derived[name](self)
        return self.batch[name]

    def numbers(self, name: str) -> Array:
        values, fill = np.asarray(self.cells(name), np.float64), self.fills.get(name)
        return values if fill is None else np.where(np.isnan(values), fill, values)

    def levels(self, name: str) -> Levels:
        """Any column as a category. A blank that is kept is a level of its own."""
        cells = self.cells(name)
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
    return Levels(codes[index], [level_name(value, column) for value in values[known].tolist()])


def level_name(value: float, column: Column) -> str:
    if column.kind == "flag":
        return "yes" if value else "no"
    if column.kind == "date":
        return as_date(value)
    text = spelt(value)
    return text.zfill(column.width) if text.isdigit() else text


def number_of(level: str, column: Column) -> float:
    """The inverse of a number's name as a level."""
    if column.kind == "flag" and level in ("yes", "true", "no", "false"):
        return float(level in ("yes", "true"))
    return as_days(level) if column.kind == "date" else float(level)
