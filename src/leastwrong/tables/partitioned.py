"""A table whose partitions are reduced by Dask.

Workers reduce their own partitions and the results merge as a tree, so only one result, and a
sample of bounded size, ever reaches the client.
"""

import functools
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

from leastwrong.errors import LeastwrongError, needs_extra
from leastwrong.tables.batch import Batch
from leastwrong.tables.memory import SAMPLE_ROWS, spread_rows
from leastwrong.tables.table import Table
from leastwrong.wording import quoted

with needs_extra("dask"):
    import dask


Reader = Callable[[Any, int], Iterable[Batch]]  # from a partition and its first row's position

_FAN_IN = 8
_CONNECTING = 10  # seconds
_SAMPLED_CELLS = 400_000
later: Any = functools.partial(dask.delayed, pure=False, traverse=False)  # type: ignore[attr-defined]


def _computed(work: Any, scheduler: str | None) -> Any:
    """On the cluster at this address, or wherever Dask is set to compute."""
    if scheduler is None:
        return work.compute()
    with needs_extra("dask"):
        from distributed import Client, KilledWorker
    try:
        client: Any = Client(scheduler, timeout=_CONNECTING, set_as_default=False)  # type: ignore[no-untyped-call]
    except OSError, ValueError:
        raise LeastwrongError(
            f"No Dask scheduler answers at {quoted(scheduler)}. Start one with dask scheduler, "
            "or check the address."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECTING)
            return client.compute(work).result()
        except TimeoutError, KilledWorker:
            raise LeastwrongError(
                f"The cluster at {quoted(scheduler)} has no worker that lasts. "
                "Start one with dask worker."
            ) from None


def _reduced[T](
    read: Reader, task: Callable[[Batch], T], merge: Callable[[T, T], T], part: Any, start: int
) -> T:
    return functools.reduce(merge, map(task, read(part, start)))


def _merged[T](merge: Callable[[T, T], T], *results: T) -> T:
    return functools.reduce(merge, results)


class Partitioned(Table):
    """Folds go by a row's position in the whole table, so the partitions are counted first."""

    scheduler: str | None
    sizes: list[int]

    @abstractmethod
    def partitions(self, names: Sequence[str]) -> tuple[list[Any], Reader]:
        """The delayed partitions, and how to read one."""

    def each[T](self, job: Callable[[Any], T], parts: Iterable[Any]) -> list[T]:
        job = later(job)
        return list(_computed(later(gathered)(*map(job, parts)), self.scheduler))

    def _filled(self, names: Sequence[str]) -> tuple[list[tuple[Any, int]], Reader]:
        parts, read = self.partitions(names)
        starts = accumulate(self.sizes, initial=0)
        placed = [
            (part, start)
            for part, start, size in zip(parts, starts, self.sizes, strict=False)
            if size
        ]
        return placed or [(parts[0], 0)], read

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        placed, read = self._filled(names)
        for part, start in placed:
            yield from read(_computed(part, self.scheduler), start)

    def reduce[T](
        self, names: Sequence[str], task: Callable[[Batch], T], merge: Callable[[T, T], T]
    ) -> T:
        placed, read = self._filled(names)
        job, merging = (
            later(_Job(functools.partial(_reduced, read, self.sized(names, task), merge))),
            later(_Job(functools.partial(_merged, merge))),
        )
        level = [job(part, start) for part, start in placed]
        while len(level) > 1:
            level = [merging(*level[at : at + _FAN_IN]) for at in range(0, len(level), _FAN_IN)]
        return _computed(level[0], self.scheduler)  # type: ignore[no-any-return]

    def glance[T](
        self,
        parts: list[Any],
        width: int,
        pick: Callable[[Any, Any], T],
        count: Callable[[Any], int],
    ) -> list[T]:
        """Count the partitions and take some rows from each, in one pass."""
        share = -(-max(128, min(SAMPLE_ROWS, _SAMPLED_CELLS // width)) // len(parts))

        def look(part: Any) -> tuple[int, T]:
            return count(part), pick(part, spread_rows(count(part), share))

        seen = self.each(look, parts)
        self.sizes = [size for size, _ in seen]
        self.rows, self.sampled_whole = sum(self.sizes), max(self.sizes) <= share
        return [sample for _, sample in seen]


class _Job:
    """Keeps Dask from taking a function's arguments apart in search of tasks."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.__name__ = function, "leastwrong"

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def gathered[T](*results: T) -> tuple[T, ...]:
    return results
