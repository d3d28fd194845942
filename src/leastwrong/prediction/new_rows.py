"""Read new rows the way that a model's own were read."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from leastwrong.errors import LeastwrongError, check_share
from leastwrong.moments.moments import Array
from leastwrong.parallel import in_order
from leastwrong.prediction.line import LinePredictor
from leastwrong.prediction.predictor import Needs
from leastwrong.prediction.row_forms import (
    by_labels,
    from_positions,
    is_labelled_row,
    is_positional,
)
from leastwrong.tables.batch import Batch, Levels, stack
from leastwrong.tables.column import Column, Reading
from leastwrong.tables.names import find_column, folded
from leastwrong.tables.opening import open_table, reading_from
from leastwrong.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

_ALIKE = 0.85  # of the letters in two names

type Make = Callable[[Batch], Batch]
type Total = Callable[[Table], Batch]  # one more row, after all the others


def one_row(predictor: LinePredictor, new: Any) -> Sequence[float] | None:
    """`new` as plain floats, if it is one row of numbers for a model that is a plain line."""
    if predictor.line is None:
        return None
    names = predictor.needed
    if type(new) is np.ndarray and new.size == len(names) and new.dtype.kind in "fiu":
        new = new.tolist()
    if type(new) is dict:
        if len(new) > len(names) and not all(map(np.isscalar, new.values())):
            return None
        new = [new.get(name) for name in names]
    if type(new) is list and len(new) == 1 and type(new[0]) is list:
        new = new[0]
    if type(new) is not list or len(new) != len(names):
        return None
    return new if all(isinstance(value, float) or _is_small_int(value) for value in new) else None


def _is_small_int(value: Any) -> bool:
    return isinstance(value, int) and value.bit_length() < 64


def is_small_matrix(predictor: LinePredictor, new: Any) -> bool:
    """Whether `new` needs no reading, and is too small for threads or a kernel."""
    plain = predictor.line is not None and type(new) is np.ndarray and new.dtype == float
    return plain and new.shape[1:] == (len(predictor.needed),) and new.size < Table.large_cells


def known_columns(predictor: Needs, answers: bool) -> list[Column]:
    plan = predictor.plan
    return list(plan.columns if answers else plan.columns[: len(plan.inputs)])


def open_new(
    predictor: Needs,
    new: Any,
    reading: Reading,
    answers: bool = False,
    target: Any = None,
    weights: Any = None,
) -> Table:
    """Rows to predict or, with `answers`, rows whose target is known."""
    plan, beside = predictor.plan, {}
    new = by_labels(plan, new)
    if target is not None:
        beside[plan.target.predicted.inputs[0]] = target
    elif answers and is_positional(new):
        raise LeastwrongError("An array holds only the features. Pass the known answers after it.")
    if weights is not None:
        if plan.weights is None:
            raise LeastwrongError(
                "The model was fitted without weights. Drop them, or fit it again."
            )
        beside[plan.weights] = weights
    known: Sequence[Column] = known_columns(predictor, answers)
    if is_positional(new):
        new, known = from_positions(new, known_columns(predictor, False), known)
    return open_table(new, reading, known, lenient=not answers, beside=beside)


def names_in(predictor: Needs, table: Table, answers: bool = False) -> list[str]:
    """The model's columns that the table has. It is an error to lack one that is needed."""
    plan = predictor.plan
    answered = (*predictor.needed, *plan.target.predicted.inputs) if answers else ()
    for name in (*predictor.required, *answered):
        if name not in table.columns:
            find_column(name, table.columns, table.name)
    if predictor.outlook is not None:  # a feature that is misspelt is not one that is not given
        strangers = [name for name in table.columns if name not in plan.by_name]
        for name in predictor.needed:
            if name not in table.columns and any(_is_slip(name, other) for other in strangers):
                find_column(name, strangers, table.name)
    return [name for name in (plan.names if answers else plan.inputs) if name in table.columns]


def _is_slip(name: str, other: str) -> bool:
    from difflib import SequenceMatcher

    ours, theirs = folded(name), folded(other)
    return sorted(ours) == sorted(theirs) or SequenceMatcher(None, ours, theirs).ratio() > _ALIKE


def check_shares(level: float, enough: float | None) -> None:
    check_share("level", level)
    if enough is not None:
        check_share("enough", enough)


def as_polars(made: Batch) -> pl.DataFrame:
    import polars as pl

    return pl.DataFrame(
        [
            pl.Series(name, cells.labels, pl.String).gather(cells.codes)
            if isinstance(cells, Levels)
            else pl.Series(name, cells, nan_to_null=True)
            for name, cells in made.values.items()
        ]
    )


def predictions_of(
    predictor: Needs, new: Any, reading: Reading, predict: Callable[[Batch], Array]
) -> Array:
    def run(table: Table) -> Array:
        names = names_in(predictor, table)
        parts = table.reduce(names, lambda batch: [predict(batch)], operator.add)
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    return reading_from(open_new(predictor, new, reading), run)


def frame_of(
    predictor: Needs,
    new: Any,
    reading: Reading,
    make: Make,
    total: Total | None = None,
    answers: bool = False,
    target: Any = None,
) -> Any:
    """What is made of each row: pandas for pandas rows, otherwise Polars."""

    def run(table: Table) -> Batch:
        parts = table.reduce(
            names_in(predictor, table, answers), lambda batch: [make(batch)], operator.add
        )
        return stack([*parts, total(table)] if total else parts)

    made = reading_from(open_new(predictor, new, reading, answers, target), run)
    if isinstance(new, tuple) or not type(new).__module__.startswith("pandas"):
        return as_polars(made)
    import pandas as pd

    columns = {
        name: np.array(cells.labels, object)[cells.codes] if isinstance(cells, Levels) else cells
        for name, cells in made.values.items()
    }
    index = new.index
    if is_labelled_row(predictor.plan, new):
        index = [] if new.name is None else [new.name]
    if total is not None:
        index = [*index, "total"]
    return pd.DataFrame(columns, index=index if len(index) == made.size else None)


def beside_inputs(
    predictor: Needs, table: Any, make: Make, total: Total | None = None
) -> Iterator[pl.DataFrame]:
    """The table's columns as they were typed, and then what is made of them, a batch at a time.

    An input column that has one of those names is kept, with `_input` after its name.
    """

    def joined(pair: tuple[pl.DataFrame, Batch]) -> pl.DataFrame:
        typed, made = pair[0], as_polars(make(pair[1]))
        for name in set(made.columns).intersection(typed.columns):
            free = name + "_input"
            while free in typed.columns:
                free += "_"
            typed = typed.rename({name: free})
        return typed.hstack(made)

    names = reading_from(table, lambda table: names_in(predictor, table))
    frames = in_order(joined, table.typed_batches(names))
    return frames if total is None else _ending_with(as_polars(reading_from(table, total)), frames)


def _ending_with(last: pl.DataFrame, frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    first = next(frames)
    return chain([first], frames, [first.clear(1).with_columns(last.get_columns())])
