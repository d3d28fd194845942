"""The words that stand for a blank, or for yes and no."""

from collections.abc import Sequence

import polars as pl

from leastwrong.tables.column import Column

_SHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!")
# In text these are matched exactly: 'Na' is sodium, and 'None' is a kind of garage.
TEXT_BLANKS = (
    *("", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?", "-", "–", "—"),
    *_SHEET_ERRORS,
)
# Among numbers and dates, these are matched in any letter case.
VALUE_BLANKS = frozenset(word.lower() for word in TEXT_BLANKS) | {
    *("none", "nil", "nat", "missing", "n.a.", "n.a", "n/d", "#na", "#nv", "#error!", "#calc!"),
    *(".", "..", "...", "--", "---", "−", "$-", "$ -"),
}

FLAGS = {"yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}
# These do not make a column yes/no, but are understood in one.
SHORT_FLAGS = {"y": 1.0, "n": 0.0, "t": 1.0, "f": 0.0, "1": 1.0, "0": 0.0}


def blank_text(cells: pl.Series, more: Sequence[str], but: Sequence[str] = ()) -> pl.Series:
    words = [*(word for word in TEXT_BLANKS if word not in but), *more]
    return cells.str.strip_chars().is_in(words).fill_null(True)


def blank_labels(cells: pl.Series, column: Column) -> pl.Series:
    """Where levels are kept as they are, 'NA' and '-' are levels like any other."""
    if column.matching == "loose":
        return blank_text(cells, column.blanks, column.kept)
    blanks = column.blanks if column.matching == "exact" else ("", *column.blanks)
    return cells.is_in(list(blanks)).fill_null(True)


def blank_values(cells: pl.Series, more: Sequence[str]) -> pl.Series:
    words = [*VALUE_BLANKS, *(word.lower() for word in more)]
    listed = cells.str.strip_chars().str.to_lowercase().is_in(words)
    return (listed | cells.str.contains(r"^[\p{P}\s−]*$")).fill_null(True)  # such as : or ***


def read_flags(cells: pl.Series) -> pl.Series:
    words = cells.str.strip_chars().str.to_lowercase()
    return words.replace_strict(FLAGS | SHORT_FLAGS, default=None, return_dtype=pl.Float64)
