"""What every source of rows offers: a sample, and reductions over its batches."""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from leastwrong.parallel import in_order
from leastwrong.tables.batch import Batch, stack
from leastwrong.tables.column import Column

GLANCED_ROWS = 8_000


class Table(ABC):
    """Rows that can be read any number of times, always in the same order."""

    name: str  # for messages: "sales.csv", "the frame"
    columns: Mapping[str, Column]
    rows: int  # exact if `sampled_whole`, otherwise an estimate
    sampled_whole: bool  # whether `sample` gives every row, in order
    in_memory = False  # and so quick to read again
    guessed_encoding = False  # and so its names may have been misread
    # Compiling takes some 60 ms, once a process. A smaller table takes NumPy under a millisecond.
    large_cells = 100_000

    @abstractmethod
    def sample(self, names: Sequence[str]) -> Batch:
        """Rows spread over the whole table, in order. Unreadable cells are blank."""

    @abstractmethod
    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """Every row, in order, in batches of bounded size. May raise `Misjudged`."""

    def reduce[T](
        self, names: Sequence[str], task: Callable[[Batch], T], merge: Callable[[T, T], T]
    ) -> T:
        """Apply `task` to every batch and merge the results in order. There is always a batch."""
        return functools.reduce(merge, in_order(self.sized(names, task), self.batches(names)))

    def glances(self, names: Sequence[str]) -> Iterator[Batch]:
        """Rows that are quick to read: the sample, and then a run of neighbours if it has none."""
        yield self.sample(names)
        if not self.sampled_whole:
            yield next(self.batches(names)).take(slice(GLANCED_ROWS))

    def all_rows(self, names: Sequence[str]) -> Batch:
        """As one batch, which may be a view of the user's own arrays."""
        return stack(self.reduce(names, lambda batch: [batch], operator.add))

    def sized[T](self, names: Sequence[str], task: Callable[[Batch], T]) -> Callable[[Batch], T]:
        """`task`, told whether this is a large table. The choice is the same on every run."""
        if self.rows * len(names) < self.large_cells:
            return task

        def with_kernels(batch: Batch) -> T:
            from leastwrong.jit.compiler import can_compile

            return task(replace(batch, large=can_compile()))

        return with_kernels

    def reading_as(self, columns: Sequence[Column]) -> Table:
        """The same rows, with some columns read as these say. A table that cannot gives itself."""
        return self

    def digests(self) -> list[tuple[str, str]]:
        """The name and a hash of each file that the rows come from."""
        return []

    def notes(self, names: Sequence[str]) -> list[str]:
        """Everything that was skipped or assumed in reading these columns."""
        return []

    def locate(self, positions: Sequence[int]) -> list[str]:
        """Rows as their owner would look them up: 'row 7 (line 9 of sales.csv)'."""
        return [f"row {position + 1} (index {position})" for position in positions]


class Misjudged(Exception):
    """The rows contradict what the sample suggested. `table` reads them better: start again."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self.table = table
