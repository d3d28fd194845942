"""Give names to new rows that came as a Series, a list or an array.

They are then read by the rules of a frame, so that a row means the same in any form.
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from numbers import Real
from typing import Any

import numpy as np

from leastwrong.tables.arrays import as_matrix, is_sparse
from leastwrong.tables.column import Column
from leastwrong.tables.forms import is_array, is_dask, paths_in
from leastwrong.tables.names import folded
from leastwrong.terms.plan import Plan

_FIRST_COMPACT_DATE = 100_000  # such as 202401; as a count of days, this is in the year 2243


def is_series(new: Any) -> bool:
    return "pandas" in sys.modules and isinstance(new, sys.modules["pandas"].Series)


def is_labelled_row(plan: Plan, new: Any) -> bool:
    """Whether `new` is a pandas Series that holds one row, as opposed to one column."""
    if not is_series(new):
        return False
    if new.index.inferred_type != "string":
        return _is_numbered_row(plan, new)
    names = set(map(folded, plan.inputs))
    if folded(str(new.name)) in names and str(new.name) not in new.index:
        return False
    # A model of an array has no names of its own to look for.
    from_array = all(name == f"x{j}" for j, name in enumerate(plan.inputs))
    return not from_array or not names.isdisjoint(map(folded, new.index))


def _is_numbered_row(plan: Plan, series: Any) -> bool:
    """The columns of a frame may be numbered, but so are the rows of a column."""
    if series.index.dtype != object and not all(map(str.isdigit, plan.inputs)):
        return False
    if len(plan.inputs) != 1 or not plan.inputs[0].isdigit():
        return set(map(str, series.index)) >= set(plan.inputs)
    from_a_frame = series.name is not None and str(series.name) not in plan.inputs
    whole_row = from_a_frame or len(series) == len(plan.names)
    return whole_row and set(map(str, series.index)) >= set(plan.names)


def by_labels(plan: Plan, new: Any) -> Any:
    """Labelled rows, or a column that bears a feature's name, as dicts. Anything else stays."""
    if _is_named_tuple(plan, new):
        return new._asdict()
    if (
        type(new) is list
        and new
        and (is_labelled_row(plan, new[0]) or _is_named_tuple(plan, new[0]))
    ):
        return [by_labels(plan, row) for row in new]
    if is_labelled_row(plan, new):
        row = dict(zip(map(str, new.index), new.tolist(), strict=True))
        absent = [c.name for c in plan.columns if c.kind == "date" and c.name not in row]
        from_a_date_index = len(absent) == 1 and isinstance(new.name, date)
        return {absent[0]: new.name, **row} if from_a_date_index else row
    if is_series(new) and folded(str(new.name)) in map(folded, plan.inputs):
        return {new.name: new}
    return new


def _is_named_tuple(plan: Plan, new: Any) -> bool:
    if not (isinstance(new, tuple) and hasattr(new, "_fields")):
        return False
    return not set(map(folded, plan.inputs)).isdisjoint(map(folded, new._fields))


def is_positional(new: Any) -> bool:
    """Unlike a table to fit, a row may start with text: ["west", 3]."""
    if isinstance(new, list | tuple) and new and not paths_in(new):
        return not isinstance(new[0], Mapping)
    return is_array(new)


def from_positions(
    new: Any, inputs: Sequence[Column], known: Sequence[Column]
) -> tuple[Any, Sequence[Column]]:
    """Cells in the order of `inputs`, and the columns to read them as.

    Plain numbers for plain columns stay one array. Otherwise they become a dict of columns.
    """
    plain = all(column.takes_numbers_as_given for column in known)
    if not inputs or (plain and not _has_objects(new)):
        return new, inputs
    if isinstance(new, list | tuple):
        new = np.array(new, object)
    matrix = as_matrix(new.toarray() if is_sparse(new) else np.asanyarray(new), inputs)
    cells = {column.name: matrix[:, j] for j, column in enumerate(inputs)}
    # An array of numbers can hold a date only as its count of days.
    counted = {c.name for c in inputs if c.kind == "date" and _counts_days(cells[c.name])}
    return cells, [replace(c, kind="number") if c.name in counted else c for c in known]


def _has_objects(new: Any) -> bool:
    try:
        return not (is_sparse(new) or is_dask(new)) and np.asarray(new).dtype.kind in "OU"
    except ValueError:  # ragged, which opening it as an array explains
        return False


def _counts_days(cells: Any) -> bool:
    if cells.dtype == object and all(isinstance(cell, Real | None) for cell in cells):
        cells = cells.astype(float)
    return cells.dtype.kind in "fiu" and not (cells >= _FIRST_COMPACT_DATE).any()
