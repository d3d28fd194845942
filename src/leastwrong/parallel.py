"""Run work on a thread a core, with BLAS held to one thread meanwhile."""

import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

# The files that hold a control group's microseconds of work, and the period that they are for.
_V1_QUOTA, _V2_QUOTA = ("cpu.cfs_quota_us", "cpu.cfs_period_us"), ("cpu.max",)


class _Shared:
    """What all the fits in this process share."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.blas_wishes: list[int] = []  # the most threads that each running job allows BLAS
        self.blas_limit: Any = None
        self.limits_scipy = False

    def limit_blas(self) -> None:
        """The limit is process-wide, so the strictest wish holds, and none restores it."""
        if self.blas_limit is not None:
            self.blas_limit.restore_original_limits()
            self.blas_limit = None
        if self.blas_wishes:
            self.limits_scipy = _has_scipy()
            blas = _blas(self.limits_scipy)
            self.blas_limit = blas.limit(limits=min(self.blas_wishes), user_api="blas")

    def leave_parent(self) -> None:
        """A forked child has none of the threads that held the lock or BLAS."""
        self.lock, self.blas_wishes = threading.RLock(), []
        self.limit_blas()


shared = _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: shared.lock.acquire(),
        after_in_parent=lambda: shared.lock.release(),
        after_in_child=shared.leave_parent,
    )


def cores() -> int:
    """How many threads can run at once."""
    return min(_visible_cores(), _quota() or _visible_cores())


def _visible_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _quota() -> int | None:
    return cpu_quota(Path("/"))


def cpu_quota(root: Path) -> int | None:
    """The cores' worth of time that this process's control groups allow, if they set a limit.

    joblib knows this too, but importing it takes longer than a fit of a million rows.
    """
    quotas = []
    for line in _words_in(root / "proc/self/cgroup"):
        controllers, _, group = line.partition(":")[2].partition(":/")
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 1 has a tree for each controller, and version 2 has one for all.
        tree, files = ("cpu", _V1_QUOTA) if controllers else ("", _V2_QUOTA)
        for ancestor in (Path(group), *Path(group).parents):
            folder = root / "sys/fs/cgroup" / tree / ancestor
            words = [word for file in files for word in _words_in(folder / file)]
            if len(words) == 2 and all(map(str.isdigit, words)):
                quotas.append(math.ceil(int(words[0]) / int(words[1])))
    return min(quotas, default=None)


def _words_in(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _has_scipy() -> bool:
    return "scipy.linalg" in sys.modules


@cache
def _blas(has_scipy: bool) -> Any:
    """It knows the libraries that are loaded, and SciPy brings a BLAS of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def blas_threads(most: int) -> Iterator[None]:
    with shared.lock:
        stricter = all(most < wish for wish in shared.blas_wishes)
        shared.blas_wishes.append(most)
        if stricter or shared.limits_scipy != _has_scipy():
            shared.limit_blas()
    try:
        yield
    finally:
        with shared.lock:
            shared.blas_wishes.remove(most)
            if all(most < wish for wish in shared.blas_wishes):
                shared.limit_blas()


def blas_for(rows: int, columns: int) -> AbstractContextManager[None]:
    """Hold BLAS to one thread, unless the table is tiny or factorising it is the main job.

    Its idle threads spin for a while after each call, and would take cores from ours.
    """
    if rows * columns <= 20_000:
        return nullcontext()
    if not 700 < columns <= 3_001 or rows > 10 * columns:
        return blas_threads(1)
    return blas_threads(cores()) if cores() < _visible_cores() else nullcontext()


def in_order[A, T](task: Callable[[A], T], items: Iterable[A]) -> Iterator[T]:
    """`map` on threads. Items are drawn only as results are taken, so memory stays bounded."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2:
        yield from map(task, first)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    workers, items = cores(), chain(first, items)
    del first
    pool = ThreadPoolExecutor(workers)
    running: deque[Future[T]] = deque()
    with blas_threads(1):
        try:
            for item in items:
                running.append(pool.submit(task, item))
                if len(running) > workers:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
