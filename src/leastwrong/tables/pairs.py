"""New rows typed on the command line, as NAME=VALUE."""

from collections.abc import Sequence

import polars as pl

from leastwrong.errors import LeastwrongError
from leastwrong.tables.batch import Batch
from leastwrong.tables.cells.judge import Judge
from leastwrong.tables.column import Column, Reading
from leastwrong.tables.judged import JudgedTable
from leastwrong.tables.names import find_column, folded
from leastwrong.wording import counted, quoted


class PairTable(JudgedTable):
    def locate(self, positions: Sequence[int]) -> list[str]:
        return [f"row {position + 1} of the arguments" for position in positions]


def open_pairs(pairs: Sequence[str], reading: Reading, known: Sequence[Column]) -> PairTable:
    """A name given several times makes several rows; one given once holds for them all."""
    models = {column.name: column for column in known}
    if not pairs:
        raise LeastwrongError("No values were given. Write each as NAME=VALUE.")
    given: dict[str, list[str]] = {}
    for pair in pairs:
        name, value = _split(pair, models)
        given.setdefault(name, []).append(value)
    size = max(map(len, given.values()))
    for name, values in given.items():
        if len(values) not in (1, size):
            raise LeastwrongError(
                f"{quoted(name)} has {counted(len(values), 'value')}, but another name has {size}. "
                "Give each name once, or once for every row."
            )
    cells = {name: pl.Series(values * (size // len(values))) for name, values in given.items()}
    return PairTable("the arguments", {}, Batch({}, size), cells, Judge(reading, models))


def _split(pair: str, names: dict[str, Column]) -> tuple[str, str]:
    """Names and values may both hold '=', so cut at the one that ends a known name."""
    cuts = [at for at, character in enumerate(pair) if character == "="]
    if not cuts:
        raise LeastwrongError(f"{quoted(pair)} has no '='. Write each value as NAME=VALUE.")
    spellings = set(map(folded, names))
    cut = next((at for at in cuts if folded(pair[:at]) in spellings), cuts[0])
    value = pair[cut + 1 :].encode(errors="replace").decode()  # arguments may hold stray bytes
    return find_column(pair[:cut], names, "the model"), value
