"""Choose the reader for a file by its content, since endings mislead."""

import re
from collections.abc import Collection

from leastwrong.errors import LeastwrongError
from leastwrong.tables.column import Reading
from leastwrong.tables.formats.decoding import open_text
from leastwrong.tables.formats.delimited import open_delimited
from leastwrong.tables.formats.source import Source
from leastwrong.tables.inputs import Input

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TYPED_FORMATS = {
    "Parquet": rb"PAR1[^\w,;\t ]",
    "Feather": rb"ARROW1\0",
    "JSON Lines": rb'(\xef\xbb\xbf)?\s*\{\s*"',
    "JSON": rb"(\xef\xbb\xbf)?\s*\[\s*[{\[]",
}
_OTHER_FORMATS = {
    "a PDF document": (b"%PDF-",),
    "a web page or XML": (b"<!doctype", b"<!DOCTYPE", b"<html", b"<HTML", b"<?xml", b"<table"),
    "a pointer to a file in Git LFS": (b"version https://git-lfs",),
}


def open_source(file: Input, reading: Reading, known: Collection[str], keep_blanks: bool) -> Source:
    with file.open() as stream:
        head = stream.read(1 << 16)
    if head.startswith(_WORKBOOKS):
        from leastwrong.tables.formats.sheets import open_sheet

        return open_sheet(file, reading, known, keep_blanks)
    if reading.sheet is not None:
        raise LeastwrongError(f"{file.name} is not a workbook, so it has no sheets. Drop --sheet.")
    for form, start in _TYPED_FORMATS.items():
        if re.match(start, head):
            from leastwrong.tables.formats.columnar import open_columnar

            return open_columnar(file.name, file, form)
    for form, starts in _OTHER_FORMATS.items():
        if head.lstrip().startswith(starts):
            raise LeastwrongError(f"{file.name} is {form}. Give the table as CSV, Parquet or xlsx.")
    return open_delimited(open_text(file, head, reading.encoding), known, keep_blanks)
