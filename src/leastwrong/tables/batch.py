"""Some rows of a table, as arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.errors import changed

type Index = slice | NDArray[Any]


@dataclass(frozen=True)
class Levels:
    """A column of text. Each batch has its own list of labels, and may not use them all."""

    codes: NDArray[np.integer]  # an index into `labels`, or -1 for a blank
    labels: Sequence[str]  # distinct, as typed

    def __getitem__(self, rows: Index) -> Levels:
        return Levels(self.codes[rows], self.labels)

    def compacted(self) -> Levels:
        """Without the labels that none of these rows has."""
        if len(self.labels) <= len(self.codes):
            used = np.flatnonzero(np.bincount(self.codes + 1)[1:])
        else:
            used = np.unique(self.codes[self.codes >= 0])
        if len(used) == len(self.labels):
            return self
        codes = np.where(self.codes < 0, -1, np.searchsorted(used, self.codes))
        return Levels(codes, [self.labels[code] for code in used.tolist()])


# Numbers, dates (days since 1970-01-01) and flags (0 or 1) are arrays, with NaN for a blank.
type Cells = NDArray[Any] | Levels


def blanks_in(cells: Cells) -> NDArray[np.bool_]:
    return np.asarray(cells.codes < 0 if isinstance(cells, Levels) else cells != cells)


def codes_of(cells: Cells) -> NDArray[Any]:
    """Numbers that are equal where the cells are."""
    return cells.codes if isinstance(cells, Levels) else cells


@dataclass(frozen=True)
class Batch:
    """Rows of named columns."""

    values: Mapping[str, Cells]
    size: int
    start: int = 0  # the position of the first row among all the data rows of the table
    # In a lenient read, the cells left blank for being unreadable: column -> row -> text.
    unreadable: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    # Features that came as one array, dense or sparse, stay together: their names and the array.
    matrix: tuple[Mapping[str, int], Any] | None = None
    large: bool = False  # whether its table is large enough to repay compiling a kernel

    def __getitem__(self, name: str) -> Cells:
        if self.matrix is None or name in self.values:
            return self.values[name]
        index, matrix = self.matrix
        column = matrix[:, [index[name]]] if self.is_sparse else matrix[:, index[name]]
        return np.asarray(column.toarray().ravel() if self.is_sparse else column)

    @property
    def is_sparse(self) -> bool:
        return self.matrix is not None and not isinstance(self.matrix[1], np.ndarray)

    def numbers(self, name: str) -> NDArray[np.float64]:
        return np.asarray(self[name], np.float64)

    def take(self, rows: Index) -> Batch:
        """Some of these rows. Only a slice keeps its position and its unreadable cells."""
        values = {name: cells[rows] for name, cells in self.values.items()}
        matrix = self.matrix and (self.matrix[0], _rows_of(self.matrix[1], rows))
        if isinstance(rows, slice):
            kept = range(self.size)[rows]
            unreadable = {
                name: {row - kept.start: text for row, text in cells.items() if row in kept}
                for name, cells in self.unreadable.items()
            }
            return Batch(values, len(kept), self.start + kept.start, unreadable, matrix, self.large)
        return Batch(values, len(rows), matrix=matrix)

    def compacted(self) -> Batch:
        """Whose text columns no longer list all the labels of their table."""
        each = self.values.items()
        return replace(
            self, values={n: c.compacted() if isinstance(c, Levels) else c for n, c in each}
        )

    def own[T: np.generic](self, by_position: NDArray[T]) -> NDArray[T]:
        """These rows' values, from those of every row of the table."""
        values = by_position[self.start : self.start + self.size]
        if len(values) < self.size:
            raise changed("the table")
        return np.ascontiguousarray(values)

    def split(self, rows: int) -> Iterator[Batch]:
        if self.size <= rows:
            yield self
        else:
            yield from (self.take(slice(at, at + rows)) for at in range(0, self.size, rows))


def _rows_of(matrix: Any, rows: Index) -> Any:
    if (
        isinstance(rows, np.ndarray)
        and isinstance(matrix, np.ndarray)
        and matrix.flags.c_contiguous
    ):
        return matrix.take(rows, axis=0)  # several times quicker than indexing, for short rows
    if isinstance(rows, slice) and not isinstance(matrix, np.ndarray):  # SciPy would sift them
        starts = matrix.indptr[rows.start : None if rows.stop is None else rows.stop + 1]
        entries = slice(starts[0], starts[-1])
        parts = matrix.data[entries], matrix.indices[entries], starts - starts[0]
        return type(matrix)(parts, (len(starts) - 1, matrix.shape[1]))
    return matrix[rows]


def stack(batches: Sequence[Batch]) -> Batch:
    """The rows of several batches with the same columns, one after another."""
    first = batches[0]
    if len(batches) == 1:
        return first
    values = {name: _join([batch.values[name] for batch in batches]) for name in first.values}
    matrix = first.matrix
    if matrix:
        parts = [batch.matrix[1] for batch in batches if batch.matrix]
        if first.is_sparse:
            from scipy.sparse import vstack

            matrix = matrix[0], vstack(parts, format="csr")
        else:
            matrix = matrix[0], np.concatenate(parts)
    return Batch(values, sum(batch.size for batch in batches), first.start, matrix=matrix)


def _join(parts: Sequence[Any]) -> Cells:
    if not isinstance(parts[0], Levels):
        return np.concatenate(parts)
    known: dict[str, int] = {}
    codes = []
    for part in parts:
        renumbered = np.full(len(part.labels) + 1, -1)
        used = np.arange(len(part.labels))
        if len(used) > 100:  # a sample of a batch still has all its labels
            used = np.bincount(part.codes + 1)[1:].nonzero()[0]
        renumbered[used] = [known.setdefault(part.labels[i], len(known)) for i in used.tolist()]
        same = (renumbered[:-1] == np.arange(len(part.labels))).all()
        codes.append(part.codes if same else renumbered[part.codes])
    return Levels(np.concatenate(codes), list(known))
