"""NumPy arrays, lists and sparse matrices as tables."""

import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.errors import LeastwrongError
from leastwrong.tables.batch import Batch
from leastwrong.tables.column import Column
from leastwrong.tables.memory import MemoryTable
from leastwrong.tables.table import Table
from leastwrong.wording import counted, listed, quoted


class ArrayTable(MemoryTable):
    """Its columns came as numbers, and are only parsed if they must be read as something else."""

    def reading_as(self, columns: Sequence[Column]) -> Table:
        from leastwrong.tables.cells.judge import Judge
        from leastwrong.tables.judged import JudgedTable

        ready = Batch({name: self.batch[name] for name in self.columns}, self.rows)
        judge = Judge(finite=False, typed=True)
        return JudgedTable(self.name, self.columns, ready, {}, judge).reading_as(columns)


def is_sparse(data: object) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data)


def unmasked(data: Any) -> Any:
    """What a masked array hides is blank."""
    if hasattr(data, "mask") and isinstance(data, np.ma.MaskedArray):
        return np.where(data.mask, np.nan, data.data)
    return data


def as_numbers(data: Any, what: str) -> NDArray[Any]:
    """`data` as an array of a real numeric type, copied only if it is not one yet."""
    try:
        array = np.asarray(unmasked(data))
        if array.dtype.kind == "M":
            return np.asarray((array - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
        if array.dtype.kind in "OUS":
            array = array.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise LeastwrongError(
            f"{what} must hold only numbers, in rows of one length ({str(error)[:100]}). "
            "For text columns, pass a frame or a dict of columns."
        ) from None
    if array.dtype.kind not in "biuf":
        raise LeastwrongError(f"{what} holds {array.dtype} values. Pass real numbers.")
    return array


def as_vector(data: Any, rows: int, what: str) -> NDArray[Any]:
    vector = as_numbers(data, what)
    if vector.shape not in ((rows,), (rows, 1)):
        raise LeastwrongError(
            f"{what} has shape {vector.shape}, but there are {counted(rows, 'row')}. "
            "Pass one number for each row."
        )
    return vector.reshape(rows)


def is_single(array: Any) -> bool:
    return bool(array.dtype.kind == "f" and array.dtype.itemsize < 8)


@lru_cache(maxsize=4)
def _numbered(width: int, single: bool) -> tuple[dict[str, Column], dict[str, int]]:
    index = {f"x{j}": j for j in range(width)}
    return {name: Column(name, single=single) for name in index}, index


def as_matrix(array: Any, known: Sequence[Column]) -> Any:
    """Rows by columns. If a model's features are `known`, there must be a column for each."""
    if array.ndim < 2:  # the values of a lone feature, or one row for a model with several
        array = array.reshape((1, -1) if len(known) > 1 else (-1, 1))
    if array.ndim > 2 or array.dtype.kind == "c" or not array.shape[1]:
        raise LeastwrongError(
            f"X has shape {array.shape} and type {array.dtype}. "
            "Pass real numbers, as rows by one or more columns."
        )
    if known and array.shape[1] != len(known):
        raise LeastwrongError(
            f"The model needs {listed(quoted(c.name) for c in known)}, which an array of "
            f"{counted(array.shape[1], 'column')} does not give. Pass a frame or a dict with "
            "those names, or an array with those columns in that order."
        )
    return array


def open_array(data: Any, known: Sequence[Column] = ()) -> ArrayTable:
    """A matrix whose columns are x0, x1, ..., or the `known` features of a model, in order."""
    matrix = as_matrix(data.tocsr() if is_sparse(data) else as_numbers(data, "X"), known)
    if known:
        columns, index = {c.name: c for c in known}, {c.name: j for j, c in enumerate(known)}
    else:
        columns, index = _numbered(matrix.shape[1], is_single(matrix))
    return ArrayTable("X", columns, Batch({}, matrix.shape[0], matrix=(index, matrix)))


def with_columns(table: ArrayTable, extra: Mapping[str, Any]) -> ArrayTable:
    """`table` beside more columns, such as a target that came as its own array."""
    vectors = {name: as_vector(data, table.rows, name) for name, data in extra.items()}
    columns = {name: Column(name, single=is_single(v)) for name, v in vectors.items()}
    batch = Batch({**table.batch.values, **vectors}, table.rows, matrix=table.batch.matrix)
    return ArrayTable(table.name, {**table.columns, **columns}, batch)
