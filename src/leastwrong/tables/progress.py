"""A progress bar for long jobs. It is off unless the command turns it on."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

PATIENCE = 1.0  # seconds before the bar appears

_bars: ContextVar[ExitStack | None] = ContextVar("bars", default=None)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Bars end with the block, so that an error is never printed under a live one."""
    with ExitStack() as bars:
        token = _bars.set(bars)
        try:
            yield
        finally:
            _bars.reset(token)


@contextmanager
def progress(job: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with how much is done so far, out of about `total`."""
    bars, began = _bars.get(), time.monotonic()
    bar: Any = None
    starting = threading.Lock()

    def advance(done: int) -> None:
        nonlocal bar
        with starting:
            if bar is None:
                if bars is None or time.monotonic() - began < PATIENCE or not sys.stderr.isatty():
                    return
                bar = bars.enter_context(_bar())
                bar.add_task(job)
        bar.update(bar.task_ids[0], completed=done, total=max(total, done))

    try:
        yield advance
    finally:
        if bar is not None:
            bar.stop()


def _bar() -> Any:
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        Progress,
        TaskProgressColumn,
        TextColumn,
        TimeRemainingColumn,
    )

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
