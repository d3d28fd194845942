"""Choose the reader for a file by its content, since endings mislead."""

from __future__ import annotations

from collections.abc import Collection

from leastwrong.errors import LeastwrongError
from leastwrong.sources.column import Reading
from leastwrong.sources.formats.decoding import open_text
from leastwrong.sources.formats.delimited import open_delimited
from leastwrong.sources.formats.source import Source
from leastwrong.sources.inputs import Input

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_FORMATS = {
    "compressed with something other than gzip": (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"),
    "a PDF document": (b"%PDF-",),
    "a web page or XML": (b"<!doctype", b"<!DOCTYPE", b"<html", b"<HTML", b"<?xml", b"<table"),
    "JSON": (b'{"', b"[{", b"{\n", b"[\n", b"{\r", b"[\r"),
    "a pointer to a file in Git LFS": (b"version https://git-lfs",),
}


def open_source(file: Input, reading: Reading, known: Collection[str], keep_blanks: bool) -> Source:
    with file.open() as stream:
        head = stream.read(1 << 16)
    if head.startswith(_WORKBOOKS):
        from leastwrong.sources.formats.sheets import open_sheet

        return open_sheet(file, reading, known, keep_blanks)
    if reading.sheet is not None:
        raise LeastwrongError(f"{file.name} is not a workbook, so it has no sheets. Drop --sheet.")
    if head.startswith(b"PAR1") and not head[4:5].isalnum() and head[4:5] not in b",;\t _":
        from leastwrong.sources.formats.columnar import open_columnar

        if file.packed:
            raise LeastwrongError(f"{file.name} is Parquet inside gzip. Unpack it first.")
        return open_columnar(file.name, file)
    for form, starts in _OTHER_FORMATS.items():
        if head.lstrip().startswith(starts):
            raise LeastwrongError(f"{file.name} is {form}. Give the table as CSV, Parquet or xlsx.")
    return open_delimited(open_text(file, head, reading.encoding), known, keep_blanks)
