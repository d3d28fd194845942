"""A file, a pipe or an open stream, as bytes that can be read again."""

import hashlib
import io
import sys
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import IO, Any

from leastwrong.errors import LeastwrongError, changed
from leastwrong.tables.packing import packing_of, unpacked
from leastwrong.wording import printable

# Tables shrink some 5 to 50 times; gzip's own limit, reached by a run of one byte, is 1,032.
_FREELY_UNPACKED, _MOST_GROWTH = 32 << 20, 500
MOST_UNPACKED = 1 << 30  # for a format that has to be held whole
_DIGESTED = 1 << 18  # bytes at each of the start, middle and end


class _Spool:
    """A pipe's content, in a file that has no name and so cannot outlive the process."""

    def __init__(self, stream: IO[Any]) -> None:
        import tempfile

        self.file, self.lock = tempfile.TemporaryFile(), Lock()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        while piece := stream.read(1 << 20):
            self.file.write(piece.encode() if isinstance(piece, str) else piece)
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
    packing: str | None = None
    stamp: tuple[int, ...] | None = None  # of a file, when it was first opened

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, unpacked."""
        with _reading(self.name, self.packing), self.stored() as stream:
            yield unpacked(stream, self.packing, self.name) if self.packing else stream

    def check_growth(self, unpacked_bytes: int) -> None:
        if self.packing and unpacked_bytes > _FREELY_UNPACKED + _MOST_GROWTH * self.size:
            raise LeastwrongError(
                f"{self.name} unpacks to over {_MOST_GROWTH} times its size. "
                "If it really is a table, unpack it first."
            )

    def read(self) -> bytes:
        """All the content, unpacked."""
        with self.open() as stream:
            content = stream.read(
                min(MOST_UNPACKED, _FREELY_UNPACKED + _MOST_GROWTH * self.size) + 1
            )
        self.check_growth(len(content))
        if len(content) > MOST_UNPACKED:
            raise LeastwrongError(
                f"{self.name} unpacks to over {MOST_UNPACKED >> 30} GB. Save it as CSV or Parquet."
            )
        return content

    def digest(self) -> str | None:
        """A hash of its size and some stretches of it. None for a lone line, which has no rows."""
        with _reading(self.name), self.stored() as stream:
            pieces = [stream.read(_DIGESTED)]
            for start in (self.size // 2, self.size - _DIGESTED) if self.size > _DIGESTED else ():
                stream.seek(start)
                pieces.append(stream.read(_DIGESTED))
        if self.size < 1_000 and len(pieces[0].splitlines()) < 2:
            return None
        return hashlib.sha256(b"%d" % self.size + b"".join(pieces)).hexdigest()[:16]

    def whole(self) -> Path | IO[bytes] | bytes:
        """For a library that needs a real file or real bytes."""
        if not isinstance(self.content, _Spool):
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
def _reading(name: str, packing: str | None = None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if cause := getattr(error, "strerror", None):
            raise LeastwrongError(f"Cannot read {name}: {cause.lower()}.") from None
        if packing and not isinstance(error, ValueError):  # each unpacker has its own kind
            raise damaged(name, packing) from None
        raise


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


def open_stream(stream: IO[Any], name: str) -> Input:
    try:
        with _reading(name):
            spool = _Spool(stream)
    except UnicodeError as error:
        encoding = getattr(error, "encoding", "valid")
        raise LeastwrongError(
            f"{name.capitalize()} is not all {encoding} text. Open it with its own encoding, "
            "or as bytes."
        ) from None
    return _opened(name, spool, spool.size, None)


def open_input(path: Path, name: str) -> Input:
    if str(path) == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise LeastwrongError("Nothing is piped to standard input. Name a file instead.")
        return open_stream(sys.stdin.buffer, "standard input")
    name = printable(name)
    with _reading(name):
        if path.is_file():
            return _opened(name, path.absolute(), path.stat().st_size, _stamp(path))
        if path.is_char_device():
            raise LeastwrongError(f"{name} is a device, not a table. Name a file instead.")
        with path.open("rb") as stream:
            return open_stream(stream, name)


def _opened(name: str, content: Path | _Spool, size: int, stamp: tuple[int, ...] | None) -> Input:
    with Input(name, content, size).stored() as stream:
        return Input(name, content, size, packing_of(stream), stamp)
