"""Open whatever the user passed as a table, importing only what that kind needs."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from leastwrong.errors import LeastwrongError, RowError
from leastwrong.sources.arrays import is_sparse, open_array, with_columns
from leastwrong.sources.column import AS_FOUND, Column, Reading
from leastwrong.sources.table import Misjudged, Table

T = TypeVar("T")


def paths_in(data: Any) -> list[str | os.PathLike[str]]:
    """`data` as a list of paths, or an empty list if it is something else."""
    if isinstance(data, str | os.PathLike):
        return [data]
    listed = isinstance(data, list | tuple) and data and isinstance(data[0], str | os.PathLike)
    return list(data) if listed and all(isinstance(p, str | os.PathLike) for p in data) else []


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def is_array(data: Any) -> bool:
    """Whether `data` has numbers by position, as opposed to columns by name."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is None
    if isinstance(data, list | tuple):
        return not (data and isinstance(data[0], Mapping | str | os.PathLike))
    if isinstance(data, int | float | range | np.number) or is_sparse(data):
        return True
    return hasattr(data, "__array__") and not any(
        hasattr(type(data), a) for a in ("columns", "schema")
    )


def _names_in(data: Any) -> Collection[Any]:
    """The column names of a frame or dict."""
    if hasattr(type(data), "collect_schema"):
        return data.collect_schema()  # type: ignore[no-any-return]
    return (
        data
        if isinstance(data, Mapping)
        else getattr(data, "column_names", getattr(data, "columns", ()))
    )


class Beside:
    """Columns that came as their own arrays, beside `data`."""

    def __init__(self, data: Any) -> None:
        self.data = data
        self.values: dict[str, Any] = {}

    def name(self, given: Any, default: str, as_target: bool = False) -> str | None:
        """The column that is `given` by name, or a free name for these values."""
        if given is None or isinstance(given, str | int | np.integer):
            return None if given is None else str(given)
        taken, own = _names_in(self.data), getattr(given, "name", None)
        name = default
        if as_target and own and isinstance(own, str) and not is_dask(given):
            # A series computed from a column keeps that column's name, so the values decide.
            if own in taken and _equal(self.data, own, given):
                self.values[own] = given
                return own
            name = default if own in taken else own
        while name in taken or name in self.values:
            name += "_"
        self.values[name] = given
        return name


def _equal(frame: Any, name: str, values: Any) -> bool:
    try:
        return np.array_equal(np.asarray(frame[name], float), np.asarray(values, float), True)
    except (TypeError, ValueError):
        return False


def open_table(
    data: Any,
    reading: Reading = AS_FOUND,
    known: Sequence[Column] = (),
    lenient: bool = False,
    beside: Mapping[str, Any] | None = None,
    scheduler: str | None = None,
) -> Table:
    """`known` are a model's columns. `beside` are more columns, each given as its own array."""
    paths = paths_in(data)
    if paths and beside:
        raise LeastwrongError(
            "With a file, the target and the weights are columns in it. Give their names."
        )
    if is_dask(data) or scheduler:
        from leastwrong.sources.distributed import open_distributed

        return open_distributed(paths or data, reading, known, beside or {}, scheduler)
    if paths:
        from leastwrong.sources.files import open_files

        return open_files(paths, reading, known, lenient)
    if is_array(data):
        if reading is not AS_FOUND and reading != AS_FOUND:
            raise LeastwrongError(
                "An array is taken as given, so it has no reading options. Drop them."
            )
        return with_columns(open_array(data, known), beside or {})
    from leastwrong.sources.frames import open_frame

    if reading.sheet or reading.encoding:
        raise LeastwrongError(
            "A frame has no sheet or encoding. Drop that option, or pass the file's path."
        )
    if isinstance(data, np.ndarray):
        data = {name: data[name] for name in data.dtype.names or ()}
    return open_frame(data, known, lenient, reading, beside)


def reading_from(table: Table, job: Callable[[Table], T]) -> T:
    """Do a job on a table: again if its sample misled, and with faulty rows named for people."""
    while True:
        try:
            return job(table)
        except Misjudged as revision:
            table = revision.table
        except RowError as error:
            raise error.at(table.locate([error.position])[0]) from None
