"""A target or weights that come as their own array, beside the table."""

import sys
from collections.abc import Collection, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.tables.forms import is_array, is_dask, is_file_object, paths_in
from leastwrong.wording import printable, quoted


class Beside:
    """Gives each such array a column's name. Those that the table lacks are kept in `values`."""

    def __init__(self, data: Any) -> None:
        self.data = data
        self.values: dict[str, Any] = {}

    def target(self, given: Any, any_column: bool) -> str | None:
        """Unless `any_column` may be the target, values stand only for the one that they name."""
        if given is None or _is_name(given):
            return None if given is None else str(given)
        # The last column is never taken: y may equal the x that it is predicted from.
        if column := self._column_of(given, any_column and len(self._names()) > 1):
            return column
        own = getattr(given, "name", None)
        free = own and isinstance(own, str) and own not in self._names()
        return self._added(given, str(own) if free else "y")

    def weights(self, given: Any) -> str | None:
        if given is None or _is_name(given):
            return None if given is None else str(given)
        # Beside a separate target every column is a feature, even one that the weights equal.
        column = None if self.values else self._column_of(given, True)
        return column or self._added(given, "weights")

    def index_names(self) -> tuple[str, ...]:
        """Beside a separate target, a frame's index only labels its rows."""
        if is_array(self.data):
            return ()
        from leastwrong.tables.frames import index_columns

        return tuple(index_columns(getattr(self.data, "_meta", self.data)))  # Dask's empty copy

    def _names(self) -> Collection[Any]:
        data = self.data
        if hasattr(type(data), "collect_schema"):
            return data.collect_schema()  # type: ignore[no-any-return]
        if isinstance(data, Mapping):
            return data
        if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
            return data[0]
        if isinstance(data, np.ndarray):
            return data.dtype.names or ()
        return getattr(data, "column_names", getattr(data, "columns", ()))

    def _column_of(self, given: Any, any_column: bool) -> str | None:
        """A series computed from a column keeps that column's name, so the values decide."""
        data, own = self.data, getattr(given, "name", None)
        if is_array(data) or paths_in(data) or is_file_object(data):
            return None
        if is_dask(data) or is_dask(given):
            from dask.base import tokenize

            named = is_dask(data) and own in list(self._names())
            return str(own) if named and tokenize(data[own]) == tokenize(given) else None
        from leastwrong.tables.frames import columns_holding

        equal = columns_holding(data, given)
        if str(own) in equal:
            return str(own)
        # Weights of one and a column of ones agree by chance.
        if equal and any_column and _varies(np.asarray(given).ravel()):
            return equal[0]
        return None

    def _added(self, given: Any, name: str) -> str:
        while name in self._names() or name in self.values:
            name += "_"
        self.values[name] = given
        return name


def _is_name(given: Any) -> bool:
    return isinstance(given, str | int | np.integer)


def _varies(values: Any) -> bool:
    return values.dtype == object or bool((values != values[:1]).any())


def check_row_order(data: Any, beside: Mapping[str, Any]) -> None:
    """Rows are paired by position, which is surely wrong if pandas would pair them otherwise."""
    if (pandas := sys.modules.get("pandas")) is None:
        return
    parts = {quoted(str(name)): cells for name, cells in beside.items()}
    if isinstance(data, Mapping):
        parts = {quoted(str(name)): cells for name, cells in data.items()} | parts
    else:
        parts = {"the features": data} | parts
    indexes: dict[str, Any] = {}
    for name, part in parts.items():
        labelled = isinstance(part, pandas.Series | pandas.DataFrame)
        if labelled and not any(map(part.index.equals, indexes.values())):
            indexes[name] = part.index
    for (first, ours), (second, theirs) in combinations(indexes.items(), 2):
        if _same_labels(ours, theirs):
            starts = [printable(", ".join(map(str, index[:3]))) for index in (ours, theirs)]
            raise LeastwrongError(
                f"The index of {second} ({starts[1]}, ...) has the same labels as the index of "
                f"{first} ({starts[0]}, ...) in another order, so their rows would be mismatched. "
                "Put them in one order, as with y.loc[X.index], or pass y.to_numpy() to pair "
                "them by position."
            )


def _same_labels(ours: Any, theirs: Any) -> bool:
    if len(ours) != len(theirs) or ours.nlevels != theirs.nlevels:
        return False
    return bool(ours.isin(theirs).all() and theirs.isin(ours).all())
