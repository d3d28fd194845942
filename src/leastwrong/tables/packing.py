"""Compressed files, known by their first bytes."""

import re
from importlib import import_module
from pathlib import PurePath
from typing import IO

from leastwrong.errors import LeastwrongError
from leastwrong.tables.paths import tables_among
from leastwrong.wording import listed, quoted

_STARTS = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9]1AY",
    "xz": rb"\xfd7zXZ",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "zip": rb"PK\x03\x04",
}
_MODULES = {"xz": "lzma", "zstd": "compression.zstd"}
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


def packing_of(stream: IO[bytes]) -> str | None:
    """A workbook is a zip file too, but its reader unpacks it."""
    head = stream.read(8)
    packing = next((name for name, start in _STARTS.items() if re.match(start, head)), None)
    if packing != "zip":
        return packing
    import zipfile

    try:
        return None if _WORKBOOK_PARTS.intersection(zipfile.ZipFile(stream).namelist()) else "zip"
    except zipfile.BadZipFile:
        return None


def unpacked(stream: IO[bytes], packing: str, name: str) -> IO[bytes]:
    if packing != "zip":
        opened: IO[bytes] = import_module(_MODULES.get(packing, packing)).open(stream)
        return opened
    import zipfile

    archive = zipfile.ZipFile(stream)
    entries = {PurePath(e.filename): e for e in archive.infolist() if not e.is_dir()}
    tables = tables_among(list(entries)) or list(entries)
    if len(tables) != 1:
        found = listed(quoted(table.as_posix()) for table in tables)
        raise LeastwrongError(
            f"{name} holds {found or 'no file'}, where one table is needed. "
            "Unpack it, and name the files to read."
        )
    try:
        return archive.open(entries[tables[0]])
    except RuntimeError:
        raise LeastwrongError(
            f"{name} is locked with a password, or packed in an unusual way. Unpack it first."
        ) from None
