"""Columns that may say whose row it is: a patient's, a pupil's or a firm's."""

import re
from collections.abc import Collection

import numpy as np

from leastwrong.tables.batch import Cells, Levels, codes_of
from leastwrong.tables.column import Column
from leastwrong.tables.names import words_of
from leastwrong.tables.table import Table
from leastwrong.terms.choosing.roles import is_laid_out_by, is_named_as_subject

_TIME = re.compile(
    r"(.* )?(time|date|year|yr|quarter|month|week|day|hour|period|wave|visit)s?( .*)?"
)
_CODE = re.compile(r"([^\W\d]{1,12}[-_ #]?)\d+")  # such as P017
_FEWEST_CODES, _MOST_CODES = 10, 100
_MOST_SUSPECTS = 4
FEWEST_GROUPS = 5


def identifiers(
    table: Table, names: Collection[str], likely: Collection[str] = ()
) -> tuple[str, ...]:
    """By their names, or by values that are one word and a number.

    The `likely` ones may also be known by how their rows are laid out.
    """
    sound = (column for name in names if not (column := table.columns[name]).problem)
    found = [
        column.name
        for column in sound
        if column.kind in ("number", "category") and not column.unit
        if is_named_as_subject(column.name) or _by_its_values(table, column, column.name in likely)
    ]
    return tuple(found[:_MOST_SUSPECTS])


def main_identifier(table: Table, names: Collection[str]) -> str | None:
    """The one with the most values, unless they are too few for a new one to be expected."""
    if not (found := identifiers(table, names)):
        return None
    batch = next(table.glances(found))
    counts = {name: len(np.unique(codes_of(batch[name]))) for name in found}
    name = max(found, key=counts.__getitem__)
    return name if counts[name] >= FEWEST_GROUPS else None


def _by_its_values(table: Table, column: Column, is_likely: bool) -> bool:
    glances = (batch[column.name] for batch in table.glances([column.name]))
    if is_likely and not _TIME.fullmatch(words_of(column.name)):
        return any(_are_codes(cells) or is_laid_out_by(cells) for cells in glances)
    return column.kind == "category" and _are_codes(next(glances))


def _are_codes(cells: Cells) -> bool:
    if not isinstance(cells, Levels) or len(cells.labels) < _FEWEST_CODES:
        return False
    matches = [_CODE.fullmatch(label.strip()) for label in cells.labels[:_MOST_CODES]]
    return all(matches) and len({match[1].lower() for match in matches if match}) == 1
