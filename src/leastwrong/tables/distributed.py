"""Dask frames and arrays, and files spread over a Dask cluster."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from leastwrong.errors import LeastwrongError, needs_extra
from leastwrong.tables.arrays import as_vector, open_array, with_columns
from leastwrong.tables.batch import Batch, stack
from leastwrong.tables.column import Column, Reading
from leastwrong.tables.frames import frame_batch, index_columns, open_frame
from leastwrong.tables.inputs import unchanging
from leastwrong.tables.partitioned import Partitioned, Reader, gathered, later
from leastwrong.tables.table import Misjudged, Table

with needs_extra("dask"):
    import dask

if TYPE_CHECKING:
    from leastwrong.tables.files import FileTable


def open_distributed(
    data: Any,
    reading: Reading,
    known: Sequence[Column],
    beside: Mapping[str, Any],
    scheduler: str | None,
) -> Table:
    if isinstance(data, list):
        from leastwrong.tables.files import open_files

        return _Files(open_files(data, reading, known), scheduler)
    if hasattr(data, "columns"):
        return _Frame(data, reading, known, beside, scheduler)
    if dask.is_dask_collection(data):  # type: ignore[attr-defined]
        return _Array(data if hasattr(data, "blocks") else data.values, known, beside, scheduler)
    raise LeastwrongError(
        "A scheduler spreads files or Dask collections, not a table in memory. Drop it."
    )


class _Frame(Partitioned):
    def __init__(
        self,
        frame: Any,
        reading: Reading,
        known: Sequence[Column],
        beside: Mapping[str, Any],
        scheduler: str | None,
    ) -> None:
        import pandas as pd

        if not all(map(dask.is_dask_collection, beside.values())):  # type: ignore[attr-defined]
            raise LeastwrongError(
                "Beside a Dask frame, the target and the weights are its columns. Give their names."
            )
        self.name, self.scheduler = "the frame", scheduler
        self.frame = frame.assign(**beside) if beside else frame
        for name in index_columns(frame._meta, known):
            self.frame = self.frame.rename_axis(name).reset_index()
        parts = self.frame.to_delayed()
        samples = self.glance(
            parts, len(self.frame.columns), lambda part, rows: part.iloc[rows], len
        )
        self._sampled = pd.concat([s for s in samples if len(s)] or samples)
        # Partitions that know different levels are joined as plain text.
        categorical = self.frame.select_dtypes("category").columns
        self._sampled = self._sampled.astype(dict.fromkeys(categorical, "category"))
        self._judge(reading, known)

    def _judge(self, reading: Reading, known: Sequence[Column]) -> None:
        self._reading, self._known = reading, known
        self.judged = open_frame(self._sampled.reset_index(drop=True), known, False, reading)
        self.own = dict(zip(self.judged.columns, self.frame.columns, strict=True))
        # A text column that is blank in the sample may hold anything further on.
        self.columns = {
            name: replace(column, kind="category")
            if column.kind == "empty" and not self.sampled_whole
            else column
            for name, column in self.judged.columns.items()
        }

    def reading_as(self, columns: Sequence[Column]) -> Table:
        known = {column.name: column for column in (*self._known, *columns)}
        table = copy(self)
        table._judge(self._reading, list(known.values()))
        return table

    def sample(self, names: Sequence[str]) -> Batch:
        return frame_batch(self._sampled, [self.columns[name] for name in names], 0)

    def partitions(self, names: Sequence[str]) -> tuple[list[Any], Reader]:
        columns = [self.columns[name] for name in names]
        for column in columns:
            if column.problem:
                raise LeastwrongError(column.problem)
        used = self.frame[[self.own[name] for name in names]] if names else self.frame
        return used.to_delayed(), lambda part, start: [frame_batch(part, columns, start)]

    def notes(self, names: Sequence[str]) -> list[str]:
        return self.judged.notes(names)


class _Array(Partitioned):
    def __init__(
        self, array: Any, known: Sequence[Column], beside: Mapping[str, Any], scheduler: str | None
    ) -> None:
        self.name, self.scheduler = "X", scheduler
        array = array.rechunk({1: -1}) if array.ndim == 2 and array.numblocks[1] > 1 else array
        blocks = [
            array.to_delayed().ravel(),
            *(_aligned(v, array, name) for name, v in beside.items()),
        ]
        self.parts = [later(gathered)(*group) for group in zip(*blocks, strict=True)]
        names = list(beside)

        def opened(part: Sequence[Any]) -> Any:
            return with_columns(
                open_array(part[0].reshape(-1, 1) if part[0].ndim < 2 else part[0], known),
                dict(zip(names, part[1:], strict=True)),
            )

        def pick(part: Sequence[Any], rows: Any) -> Any:
            table = opened(part)
            return table.columns, table.batch.take(rows)

        self.read: Reader = lambda part, start: [replace(opened(part).batch, start=start)]
        samples = self.glance(
            self.parts,
            array.shape[-1] if array.ndim > 1 else 1,
            pick,
            lambda part: part[0].shape[0],
        )
        self.columns, self._sample = samples[0][0], stack([batch for _, batch in samples])

    def sample(self, names: Sequence[str]) -> Batch:
        return self._sample

    def partitions(self, names: Sequence[str]) -> tuple[list[Any], Reader]:
        return self.parts, self.read


def _aligned(vector: Any, array: Any, name: str) -> Any:
    """The blocks of `vector` that go with the blocks of `array`'s rows."""
    import dask.array as da

    if dask.is_dask_collection(vector):  # type: ignore[attr-defined]
        vector = vector if hasattr(vector, "blocks") else vector.values
        if vector.numblocks[0] == array.numblocks[0] and np.isnan(vector.shape[0] + array.shape[0]):
            return vector.to_delayed().ravel()
        vector = vector.compute_chunk_sizes() if np.isnan(vector.shape[0]) else vector
    if np.isnan(array.shape[0]):
        array.compute_chunk_sizes()
    if not dask.is_dask_collection(vector) or vector.size != array.shape[0]:  # type: ignore[attr-defined]
        vector = da.from_array(as_vector(vector, array.shape[0], name))  # type: ignore[no-untyped-call]
    return vector.ravel().rechunk((array.chunks[0],)).to_delayed()


class _Files(Partitioned):
    """Every worker must see the files at the same paths."""

    def __init__(self, local: FileTable, scheduler: str | None) -> None:
        self.local, self.scheduler, self.name, self.columns = (
            local,
            scheduler,
            local.name,
            local.columns,
        )
        # The way to judge the table again names every file, so it is sent once, not with each part.
        parts = local.parts()
        pickle.dumps(parts[0])  # piped input refuses to travel, and Dask would hide its reason
        self.rejudge, self.parts = (
            parts[0].rejudge,
            [later(replace(p, rejudge=None)) for p in parts],
        )
        self.sizes = self.each(lambda part: part.count(), self.parts)
        self.rows, self.sampled_whole = local.rows, local.sampled_whole

    def reading_as(self, columns: Sequence[Column]) -> Table:
        return _Files(self.local.reading_as(columns), self.scheduler)

    def sample(self, names: Sequence[str]) -> Batch:
        return self.local.sample(names)

    def partitions(self, names: Sequence[str]) -> tuple[list[Any], Reader]:
        rejudge = self.rejudge
        return self.parts, lambda part, start: replace(part, rejudge=rejudge).batches(names, start)

    def reduce[T](
        self, names: Sequence[str], task: Callable[[Batch], T], merge: Callable[[T, T], T]
    ) -> T:
        if not any(self.sizes):
            return self.local.reduce(names, task, merge)
        try:
            with unchanging(self.local.files):
                return super().reduce(names, task, merge)
        except Misjudged as revision:
            raise Misjudged(_Files(revision.table, self.scheduler)) from None  # type: ignore[arg-type]

    def digests(self) -> list[tuple[str, str]]:
        return self.local.digests()

    def notes(self, names: Sequence[str]) -> list[str]:
        return self.local.notes(names)

    def locate(self, positions: Sequence[int]) -> list[str]:
        return self.local.locate(positions)
