"""Polars' threads do not survive a fork, and the child would wait for them for ever."""

import os
import sys

_polars_started = False
_polars_lost = False


def _has_polars_threads() -> bool:
    """Importing Polars starts none of its workers, so a fork before its first job is safe."""
    if "polars" not in sys.modules:
        return False
    from pathlib import Path

    try:
        names = [(task / "comm").read_text() for task in Path("/proc/self/task").iterdir()]
    except OSError:  # there is no telling
        return True
    return any(name.startswith(("polars-0", "async-exec", "tokio")) for name in names)


def _before_fork() -> None:
    global _polars_started
    _polars_started = _polars_started or _has_polars_threads()


def _in_child() -> None:
    global _polars_lost
    _polars_lost = _polars_started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)


def check_polars() -> None:
    """Call this before giving Polars work."""
    if _polars_lost:
        from leastwrong.errors import LeastwrongError

        raise LeastwrongError(
            "This process was forked from one that had used Polars, which reads files and text "
            "columns and would now hang. Start the workers with spawn: "
            "multiprocessing.get_context('spawn').Pool()."
        )
