"""Write a file whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from leastwrong.errors import LeastwrongError
from leastwrong.wording import printable

type PathLike = str | os.PathLike[str]

_MOST_WAIT = 600  # seconds


def _unwritable(path: PathLike, cause: str) -> LeastwrongError:
    return LeastwrongError(f"Cannot write {printable(str(path))}: {cause}. Choose another place.")


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike]) -> None:
    """Refuse, before any work is done, outputs that clash or cannot be written."""
    inputs, taken = list(inputs), set()
    for output in filter(None, outputs):
        path = Path(os.path.realpath(output))
        if path.exists() and any(os.path.exists(i) and path.samefile(i) for i in inputs):
            raise _unwritable(output, "it is an input, which would be overwritten")
        if path in taken:
            raise _unwritable(output, "it is named for two outputs")
        if path.is_dir():
            raise _unwritable(output, "it is a folder")
        if not path.parent.is_dir():
            raise _unwritable(output, "its folder does not exist")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise _unwritable(output, "permission is denied")
        taken.add(path)


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Wait until no other process or thread is changing `path`, and keep them out meanwhile."""
    from filelock import SoftFileLock, Timeout

    target = Path(os.path.realpath(path))
    marker = target.with_name(f".{target.name[:100]}.lock")
    # This kind leaves no file behind, and takes over from a process here that has died.
    lock = SoftFileLock(marker, timeout=_MOST_WAIT, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise LeastwrongError(
            f"Another update has held {printable(str(path))} for {_MOST_WAIT // 60} minutes. "
            f"If none is running, delete {printable(str(marker))}."
        ) from None
    except OSError as error:
        raise _unwritable(path, (error.strerror or str(error)).lower()) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file to write, which takes the place of `path` only when the block ends well."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.tmp")
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or pipe is not replaced
            with open(path, "wb") as stream:
                yield stream
            return
        try:
            with draft.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(path, (error.strerror or str(error)).lower()) from None
