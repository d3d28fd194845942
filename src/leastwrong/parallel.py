"""Run work on a thread a core, with BLAS held to one thread meanwhile."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

A = TypeVar("A")
T = TypeVar("T")


class _Shared:
    """What all the fits in this process share."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.blas_holders = 0
        self.blas_limit: Any = None

    def leave_parent(self) -> None:
        """A forked child has none of the threads that held the lock or BLAS."""
        if self.blas_holders:
            self.blas_limit.restore_original_limits()
        self.lock, self.blas_holders = threading.RLock(), 0


shared = _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: shared.lock.acquire(),
        after_in_parent=lambda: shared.lock.release(),
        after_in_child=shared.leave_parent,
    )


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The limit is process-wide, so the first fit in sets it and the last one out restores it."""
    with shared.lock:
        if not shared.blas_holders:
            shared.blas_limit = _blas().limit(limits=1, user_api="blas")
        shared.blas_holders += 1
    try:
        yield
    finally:
        with shared.lock:
            shared.blas_holders -= 1
            if not shared.blas_holders:
                shared.blas_limit.restore_original_limits()


def blas_for(rows: int, columns: int) -> AbstractContextManager[None]:
    """Hold BLAS to one thread, unless the table is tiny or factorising it is the main job.

    Its idle threads spin for a while after each call, and would take cores from ours.
    """
    return (
        single_threaded_blas()
        if rows * columns > 20_000 and (not 700 < columns <= 3_001 or rows > 10 * columns)
        else nullcontext()
    )


def in_order(task: Callable[[A], T], items: Iterable[A]) -> Iterator[T]:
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
    with single_threaded_blas():
        try:
            for item in items:
                running.append(pool.submit(task, item))
                if len(running) > workers:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
