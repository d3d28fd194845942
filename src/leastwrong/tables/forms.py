"""Tell apart the forms in which a table can be passed."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from leastwrong.tables.arrays import is_sparse


def paths_in(data: Any) -> list[str | os.PathLike[str]]:
    """`data` as a list of paths, or an empty list if it is something else."""
    if isinstance(data, str | os.PathLike):
        return [data]
    listed = isinstance(data, list | tuple) and data and isinstance(data[0], str | os.PathLike)
    return list(data) if listed and all(isinstance(p, str | os.PathLike) for p in data) else []


def is_file_object(data: Any) -> bool:
    return not hasattr(type(data), "columns") and callable(getattr(data, "read", None))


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
