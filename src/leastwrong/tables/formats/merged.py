"""Merged cells, whose value a workbook keeps in their first cell only."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree import ElementTree

type Merge = tuple[tuple[int, int], tuple[int, int]]  # its first and last row and column

_HEADER_ROWS = 12  # a header lies within so many of the top
_YEARS = frozenset(range(1800, 2100))  # the only numbers that name groups of columns
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def fill_merged(rows: list[list[Any]], merges: Iterable[Merge]) -> None:
    """The value belongs to all its rows and, in a header, to all its columns."""
    for (top, left), (bottom, right) in merges:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        before, after = rows[top][:left], rows[top][left + 1 :]
        below_before = rows[top + 1][:left] if top + 1 < len(rows) else []
        if right > left and not any([*before, *after, *below_before]):  # a title or a footnote
            continue
        numbers = [cell for cell in rows[top] if isinstance(cell, float)]
        in_header = top < _HEADER_ROWS and all(number in _YEARS for number in numbers)
        for row in rows[top : bottom + 1]:
            for column in range(left, min(right + 1, len(row)) if in_header else left + 1):
                row[column] = rows[top][left]


def ods_merges(content: bytes, sheet: str) -> Iterator[Merge]:
    """The workbook reader finds none in OpenDocument."""
    xml = zipfile.ZipFile(io.BytesIO(content)).read("content.xml")
    if b"-spanned" not in xml:
        return

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_TABLE}number-{what}", 1))

    tables = ElementTree.fromstring(xml).iter(f"{_TABLE}table")
    table, top = next(table for table in tables if table.get(f"{_TABLE}name") == sheet), 0
    for row in table.iter(f"{_TABLE}table-row"):
        left = 0
        for cell in row:
            last = top + count(cell, "rows-spanned") - 1, left + count(cell, "columns-spanned") - 1
            if last != (top, left):
                yield (top, left), last
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")
