"""Two columns of a table, as the points of a scatter plot."""

from dataclasses import dataclass

import numpy as np

from leastwrong.errors import LeastwrongError, RowError
from leastwrong.losses import rmse
from leastwrong.moments.moments import Array
from leastwrong.tables.batch import Batch
from leastwrong.tables.column import Column
from leastwrong.tables.names import find_column
from leastwrong.tables.table import Table
from leastwrong.wording import counted, printable, quoted, shortened

_LONGEST_NAME = 60
_DRAWABLE = 1e290  # leaves room for margins, and for a line that flies off the chart


@dataclass(frozen=True)
class Axis:
    """The page works in standard units, (value - origin) / unit, so no table can overflow it."""

    name: str
    origin: float  # the mean
    unit: float  # the standard deviation; for a constant, any size that is not zero
    date: bool
    suffix: str = ""  # follows an amount of this column: " cones"


@dataclass(frozen=True, eq=False)
class Points:
    """Every usable row. `u` and `v` are x and y in standard units."""

    x_axis: Axis
    y_axis: Axis
    x: Array
    u: Array
    v: Array
    notes: list[str]
    noun: str = "row"


def read_points(table: Table, target: str, feature: str | None) -> Points:
    columns = _columns(table, target, feature)
    names = [column.name for column in columns]

    def both(batch: Batch) -> list[Array]:
        cells = np.array([batch.numbers(name) for name in names])
        for which, row in np.argwhere(np.isinf(cells))[:1].tolist():
            raise RowError.infinite(quoted(names[which]), batch.start + row)
        return [cells]

    parts = table.reduce(names, both, list.__add__)
    cells = np.hstack(parts)
    blank = np.isnan(cells).any(axis=0)
    x, y = cells[:, ~blank] if blank.any() else cells
    if len(x) < 2:
        raise LeastwrongError(
            f"A line needs two rows with both {quoted(names[0])} and {quoted(names[1])}, and "
            f"{table.name} has {len(x)}. Add rows, or choose other columns."
        )
    if x.min() == x.max():
        raise LeastwrongError(
            f"{quoted(names[0])} is the same in every row, so a line has no slope to find. "
            "Choose a column that varies with -x."
        )
    notes = table.notes(names)
    if blank.any():
        notes = [*notes, f"Left out {counted(int(blank.sum()), 'row')} with a blank."]
    (x_axis, u), (y_axis, v) = _standard(columns[0], x), _standard(columns[1], y)
    return Points(x_axis, y_axis, x, u, v, notes)


def _columns(table: Table, target: str, feature: str | None) -> tuple[Column, Column]:
    target = find_column(target, table.columns, table.name)
    if feature is None:
        others = [name for name in table.columns if name != target]
        if len(others) != 1:
            raise LeastwrongError(
                "The explorer draws one column against another. "
                "Name the one to predict from with -x."
            )
        feature = others[0]
    feature = find_column(feature, table.columns, table.name)
    if feature == target:
        raise LeastwrongError(f"{quoted(target)} is both -x and -y. Choose two different columns.")
    columns = table.columns[feature], table.columns[target]
    for column in columns:
        if column.kind == "category":
            raise LeastwrongError(
                column.problem
                or f"{quoted(column.name)} holds text, and the explorer draws only numbers and "
                "dates. Choose another column."
            )
    return columns


def _standard(column: Column, values: Array) -> tuple[Axis, Array]:
    name, date = shortened(printable(column.name), _LONGEST_NAME), column.kind == "date"
    suffix = " days" if date else ""
    low, high = float(values.min()), float(values.max())
    if max(-low, high) > _DRAWABLE or 0 < high - low < 1 / _DRAWABLE:
        raise LeastwrongError(
            f"The numbers in {quoted(column.name)} are too large or small to draw. "
            "Change their units."
        )
    if low == high:
        return Axis(name, low, abs(low) or 1.0, date, suffix), np.zeros_like(values)
    # Taking the mean in two parts keeps the digits that a huge offset would round away.
    centred = values - (origin := float(values.mean()))
    centred -= (rest := float(centred.mean()))
    unit = rmse(centred, np.broadcast_to(0.0, centred.shape))
    return Axis(name, origin + rest, unit, date, suffix), centred / unit
