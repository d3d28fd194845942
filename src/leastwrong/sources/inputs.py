"""From the paths that the user gave to streams of bytes."""

from __future__ import annotations

import glob
import io
import os
import re
import shutil
import stat
import sys
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import IO, Any, cast

from leastwrong.atomic import PathLike
from leastwrong.errors import LeastwrongError
from leastwrong.sources.table import changed
from leastwrong.wording import printable

_TABLE_NAME = re.compile(r"\.(csv|tsv|tab|dat|data|txt|parquet|pq|xls[xmb]?|ods)(\.gz)?$", re.I)
# Tables shrink some 5 to 50 times; gzip's own limit, reached by a run of one byte, is 1,032.
_FREELY_UNPACKED, _MOST_GROWTH = 32 << 20, 500
_HIDDEN = (".", "_", "~$")  # also Spark's _SUCCESS, and the lock file of an open workbook


def expand(paths: Sequence[PathLike]) -> list[Path]:
    """The files that paths, folders and globs stand for, each once, in a repeatable order."""
    found: dict[str, Path] = {}
    for given in paths:
        for path in _matches(os.fspath(given)):
            for file in _tables_in(path) if path.is_dir() else [path]:
                found.setdefault(os.path.realpath(file), file)
    if not found:
        raise LeastwrongError("No table was given. Name a file, a folder or a pattern.")
    return list(found.values())


def _matches(given: str) -> list[Path]:
    path = given if os.path.exists(given) else os.path.expanduser(given)
    if given == "-" or os.path.exists(path):
        return [Path(path)]
    if "://" in given:
        raise LeastwrongError(f"{printable(given)} is not a local file. Download it first.")
    if "\0" not in path and (matches := sorted(glob.glob(path, recursive=True))):
        return [Path(match) for match in matches]
    from difflib import get_close_matches

    folder, name = os.path.split(path)
    near = get_close_matches(name, glob.glob("*", root_dir=folder or None), n=1, cutoff=0.8)
    advice = (
        f"Did you mean {printable(os.path.join(folder, near[0]))}?" if near else "Check the path."
    )
    raise LeastwrongError(f"There is no file {printable(given)}. {advice}")


def _tables_in(folder: Path) -> list[Path]:
    files = sorted(
        path
        for path in folder.rglob("*")
        if _TABLE_NAME.search(path.name)
        and path.is_file()
        and not any(part.startswith(_HIDDEN) for part in path.relative_to(folder).parts)
    )
    # Beside real tables, a .txt file is a read-me.
    files = [path for path in files if path.suffix.lower() != ".txt"] or files
    if not files:
        raise LeastwrongError(
            f"The folder {printable(str(folder))} holds no CSV, Parquet or spreadsheet file. "
            "Name the files themselves."
        )
    return files


class _Spool:
    """A pipe's content, in a file that has no name and so cannot outlive the process."""

    def __init__(self, stream: IO[bytes]) -> None:
        import tempfile

        self.file, self.lock = tempfile.TemporaryFile(), Lock()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        shutil.copyfileobj(stream, self.file, 1 << 20)
        self.file.flush()
        self.size = self.file.tell()

    def __reduce__(self) -> Any:
        raise LeastwrongError("Other processes cannot read a pipe. Save it to a file first.")


class _SpoolReader(io.RawIOBase):
    """Reads a spool from a position of its own, so that readers do not disturb each other."""

    def __init__(self, spool: _Spool) -> None:
        self.spool, self.position = spool, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = offset + (0, self.position, self.spool.size)[whence]
        return self.position

    def readinto(self, buffer: Any) -> int:
        with self.spool.lock:
            self.spool.file.seek(self.position)
            count = self.spool.file.readinto(buffer)
        self.position += count
        return count


@dataclass(frozen=True)
class Input:
    """Bytes that can be read any number of times."""

    name: str  # for messages
    content: Path | bytes | _Spool
    size: int  # as stored
    packed: bool = False
    stamp: tuple[int, ...] | None = None  # of a file, when it was first opened

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, unpacked."""
        with _reading(self.name), self.stored() as stream:
            if self.packed:
                import gzip

                yield cast("IO[bytes]", gzip.GzipFile(fileobj=stream))
            else:
                yield stream

    def check_growth(self, stream: Any) -> None:
        """Refuse a gzip bomb. `stream` came from `open`, and has been read some way."""
        if self.packed and stream.tell() > _FREELY_UNPACKED + _MOST_GROWTH * stream.fileobj.tell():
            raise LeastwrongError(
                f"{self.name} unpacks to over {_MOST_GROWTH} times its size. "
                "If it really is a table, unpack it first."
            )

    def whole(self) -> IO[bytes] | bytes:
        """For a library that needs a real file or real bytes."""
        assert not isinstance(self.content, Path)
        if isinstance(self.content, bytes):
            return self.content
        # A handle of its own, since Polars reads from the descriptor and not from Python's buffer.
        file = io.FileIO(self.content.file.fileno(), closefd=False)
        file.seek(0)
        return file

    def stored(self) -> IO[bytes]:
        if isinstance(self.content, _Spool):
            return io.BufferedReader(_SpoolReader(self.content))
        return (
            io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")
        )


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, OSError) as error:
        if cause := getattr(error, "strerror", None):
            raise LeastwrongError(f"Cannot read {name}: {cause.lower()}.") from None
        raise damaged(name, "gzip") from None


def _stamp(path: Path) -> tuple[int, ...] | None:
    """What any write, replacement or removal alters."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def unchanging(files: Sequence[Input]) -> Iterator[None]:
    """Wrap a read. A change is the true cause of any fault that it met, so that is reported."""

    def check() -> None:
        for file in files:
            if isinstance(file.content, Path) and _stamp(file.content) != file.stamp:
                raise changed(file.name)

    check()
    try:
        yield
    except Exception:
        check()
        raise
    check()


def damaged(name: str, form: str) -> LeastwrongError:
    return LeastwrongError(f"{name} is a damaged or incomplete {form} file. Save or copy it again.")


def open_input(path: Path, name: str) -> Input:
    piped = str(path) == "-"
    name = "standard input" if piped else printable(name)
    content: Path | _Spool
    with _reading(name):
        if piped:
            if sys.stdin is None or sys.stdin.isatty():
                raise LeastwrongError("Nothing is piped to standard input. Name a file instead.")
            content = _Spool(sys.stdin.buffer)
        elif stat.S_ISREG(path.stat().st_mode):
            content = path.absolute()
        elif path.is_char_device():
            raise LeastwrongError(f"{name} is a device, not a table. Name a file instead.")
        else:
            with path.open("rb") as stream:
                content = _Spool(stream)
        size = content.stat().st_size if isinstance(content, Path) else content.size
        stamp = _stamp(content) if isinstance(content, Path) else None
        with Input(name, content, size).stored() as stream:
            return Input(name, content, size, stream.read(2) == b"\x1f\x8b", stamp)
