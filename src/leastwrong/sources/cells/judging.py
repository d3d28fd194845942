"""Decide how each column of a table is read.

A spelling is settled by the first of these that speaks: the user's option, the column's own
cells, the saved model, the table's other columns, and convention.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from leastwrong.sources.cells.evidence import Evidence, examine
from leastwrong.sources.cells.numbers import read_numbers, units
from leastwrong.sources.cells.parsing import as_text, complaint, parse, typed_column
from leastwrong.sources.column import Column, Reading
from leastwrong.wording import listed, quoted

# Each of these completes "Read 'price' ...".
_ASSUMED = {
    ",": "with a decimal comma",
    "dmy": "as day-first dates",
    "mdy": "as month-first dates",
}
_GUESSED = {
    (".", ","): "with a comma between thousands (if it is a decimal comma, add --decimal ,)",
    (",", "."): "with a point between thousands (if it is a decimal point, add --decimal .)",
    (".", "."): "with a decimal point (if it stands between thousands, add --decimal ,)",
}


@dataclass(frozen=True)
class Verdict:
    column: Column
    remarks: tuple[str, ...] = ()  # how it was read, where that is worth a note
    unsettled: bool = False  # its own cells read both ways, so more of them might change it


@dataclass(frozen=True)
class Judge:
    reading: Reading = field(default_factory=Reading)
    known: Mapping[str, Column] = field(default_factory=dict)
    lenient: bool = False
    finite: bool = True  # whether an infinite value is a problem
    separator: str | None = None  # of a text file, whose columns were all written alike

    def verdicts(
        self, cells: Mapping[str, pl.Series], place: Callable[[str, int], str]
    ) -> dict[str, Verdict]:
        """`place` names a row of a column, for messages."""
        shown = {
            name: examine(column, self._blanks(name), self.known.get(name))
            for name, column in cells.items()
            if column.dtype == pl.String
        }
        others = {evidence.spelling for evidence in shown.values()}
        verdicts = {}
        for name, column in cells.items():
            verdict = (
                self._spelt(name, shown[name], others)
                if name in shown
                else self._typed(name, column)
            )
            if not verdict.column.problem:
                problem = self._problem(verdict.column, column, shown.get(name), place)
                verdict = replace(verdict, column=replace(verdict.column, problem=problem))
            verdicts[name] = verdict
        return verdicts

    def _blanks(self, name: str) -> tuple[str, ...]:
        given = (word.strip() for word in self.reading.missing if word != "none")
        return tuple(dict.fromkeys((*given, *self.known.get(name, Column(name)).blanks)))

    def _with_blanks(self, column: Column) -> Column:
        blanks, known = self._blanks(column.name), self.known.get(column.name)
        missing = known.missing if known and "none" not in self.reading.missing else ()
        if blanks and column.kind == "number":
            words = pl.Series(blanks)
            numbers = read_numbers(words, column.decimal).fill_null(read_numbers(words, "."))
            missing = tuple(dict.fromkeys((*missing, *numbers.drop_nulls().drop_nans())))
        return replace(column, blanks=blanks, missing=missing)

    def _typed(self, name: str, cells: pl.Series) -> Verdict:
        column = self.known.get(name) or typed_column(name, cells)
        assert column
        return Verdict(self._with_blanks(column))

    def _spelt(self, name: str, shown: Evidence, others: Collection[str | None]) -> Verdict:
        known = self.known.get(name)
        column = known or Column(name, shown.kind, unit=shown.units[0] if shown.units else "")
        remarks = ["as text, since too many cells are not numbers or dates"] if shown.mixed else []
        if shown.kind not in ("number", "date") or column.unit == "time":
            return Verdict(self._with_blanks(column), tuple(remarks))
        dated = shown.kind == "date"
        given = self.reading.dates if dated else self.reading.decimal
        spelling: Any = given or shown.spelling or (column.dates if dated else column.decimal)
        doubt = None if given or shown.spelling else shown.doubtful
        if not spelling:
            spelling = self._order(doubt, others) if dated else self._mark(shown, others)
            if doubt and not dated:
                guess = spelling, "," if "," in doubt else "."
                if guess in _GUESSED and (guess != (".", ".") or self._may_be_thousands(others)):
                    remarks.append(_GUESSED[guess])
        if not given and (shown.spelling or doubt) and spelling in _ASSUMED and not remarks:
            remarks.append(_ASSUMED[spelling])
        if "%" in shown.units:
            remarks.append("as fractions, so that 12% is 0.12")
        column = replace(column, dates=spelling) if dated else replace(column, decimal=spelling)
        return Verdict(self._with_blanks(column), tuple(remarks), unsettled=bool(doubt))

    def _may_be_thousands(self, others: Collection[str | None]) -> bool:
        return "," in others or (self.separator == ";" and "." not in others)

    def _order(self, doubt: str | None, others: Collection[str | None]) -> str | None:
        orders = [order for order in ("dmy", "mdy") if order in others]
        if len(orders) == 1:
            return orders[0]
        # No country writes month-first dates with points.
        return "dmy" if doubt and re.match(r"\d+\. ?\d+\.", doubt) else None

    def _mark(self, shown: Evidence, others: Collection[str | None]) -> str | None:
        marks = [mark for mark in ".," if mark in others and self.separator]
        if len(marks) == 1:
            return marks[0]
        if not shown.doubtful:
            return None
        english = self.separator == "," or {"$", "£"} & set(shown.units)
        return "." if english or "," not in shown.doubtful else None

    def _problem(
        self,
        column: Column,
        cells: pl.Series,
        shown: Evidence | None,
        place: Callable[[str, int], str],
    ) -> str | None:
        name = column.name
        if column.kind in ("category", "empty") or (
            shown and shown.clean and column.decimal != ","
        ):
            return None
        if shown and shown.doubtful and not (column.dates or column.decimal):
            row = (cells.str.strip_chars() == shown.doubtful).arg_true()[0]
            ways = (
                "day-first or month-first. Add --dates dmy or --dates mdy"
                if column.kind == "date"
                else "a decimal comma or a comma between thousands. Add --decimal , or --decimal ."
            )
            found = f"Column {quoted(name)} has {quoted(shown.doubtful)} in {place(name, row)}"
            return f"{found}, and no cell shows whether that is {ways} to say which."
        if self.lenient:
            return None
        if len(unreadable := parse(cells, column, self.finite)[1]):
            row = int(unreadable[0])
            return complaint(column, as_text(cells[row : row + 1])[0], place(name, row))
        if shown and len(shown.units) > 1:
            signs = units(cells)
            row = (signs != signs.drop_nulls()[0]).arg_true()[0]
            return (
                f"Column {quoted(name)} mixes {listed(shown.units)}, as with {quoted(cells[row])} "
                f"in {place(name, row)}. Convert it to one unit."
            )
        return None


def remarks_on(verdicts: Mapping[str, Verdict], names: Collection[str]) -> list[str]:
    """One sentence for all of these columns that were read in the same way."""
    alike: dict[str, list[str]] = {}
    for name in names:
        for remark in verdicts[name].remarks if name in verdicts else ():
            alike.setdefault(remark, []).append(quoted(name))
    return [f"Read {listed(columns)} {remark}." for remark, columns in alike.items()]
