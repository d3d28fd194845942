"""Cut checked records into columns, with Polars."""

from collections.abc import Collection, Sequence
from typing import Any

import polars as pl
from numpy.typing import NDArray

from leastwrong.tables.cells.numbers import read_plain
from leastwrong.tables.column import Column
from leastwrong.tables.formats.records import Records

_HIDDEN_POINT = "\x01"


def read_cells(
    records: Records,
    kept: NDArray[Any],
    names: Sequence[str],
    wanted: Sequence[str],
    quick: dict[str, Column],
) -> dict[str, pl.Series]:
    """The `wanted` columns as text, but the `quick` ones as numbers if all their cells are plain.

    Columns that turn out not to be are struck from `quick`, so later blocks are read only once.
    """
    data, separator = records.only(kept), records.separator
    # Polars takes the width from the first line, and unpacks one that starts like zlib's 'x^'.
    padded = not data or records.fields[kept.argmax()] != len(names) or data[0] in b"x\r\n\xef"
    if padded:
        data = separator.join("0" * len(names)).encode() + b"\n" + data
    position = {name: at for at, name in enumerate(names)}

    def read(floats: Collection[str], comma: bool) -> dict[str, pl.Series]:
        # Asked for decimal commas, Polars still takes 1.234 for a decimal, so points are hidden.
        hidden = comma and b"." in data
        frame = pl.read_csv(
            data.replace(b".", _HIDDEN_POINT.encode()) if hidden else data,
            has_header=False,
            separator=separator,
            schema={str(position[n]): types[n] if n in floats else pl.String for n in names},
            columns=sorted({position[name] for name in wanted}),
            decimal_comma=comma,
            truncate_ragged_lines=True,
        ).slice(int(padded))
        cells = {name: frame.get_column(str(position[name])) for name in wanted}
        for name in set(wanted).difference(floats) if hidden else ():
            cells[name] = cells[name].str.replace_all(_HIDDEN_POINT, ".", literal=True)
        return cells

    marks = {name: column.decimal for name, column in quick.copy().items()}
    # A column that has shown no decimal mark is read as whole numbers, so that one is noticed.
    types = {name: pl.Float64() if mark else pl.Int64() for name, mark in marks.items()}
    comma = "," in marks.values() and separator != ","
    floats = {name for name, mark in marks.items() if (mark == ",") == comma}
    try:
        return read(floats, comma)
    except pl.exceptions.ComputeError:
        cells = read((), comma=False)
    for name in floats:
        text, mark = cells[name], marks[name]
        values = read_plain(text, mark) if mark else text.cast(pl.Int64, strict=False)
        if values.null_count() > text.null_count():
            quick.pop(name, None)
    return cells
