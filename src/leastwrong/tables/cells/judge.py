"""Decide how each column of a table is read.

A spelling is settled by the first of these that speaks: the user's option, the column's own
cells, the table's other columns, the saved model, the column's coherence, and convention.
Coherence that is firm comes before the other columns.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import polars as pl

from leastwrong.tables.cells.evidence import Evidence, examine
from leastwrong.tables.cells.numbers import (
    multiples,
    padded_width,
    read_numbers,
    units,
    without_word,
)
from leastwrong.tables.cells.parsing import as_text, complaint, parse, typed_column
from leastwrong.tables.cells.words import TEXT_BLANKS, blank_values
from leastwrong.tables.cells.zones import zone_of
from leastwrong.tables.column import Column, Reading
from leastwrong.wording import listed, quoted

_ORDERS: dict[str | None, str] = {
    "dmy": "as day-first dates",
    "mdy": "as month-first dates",
    "ymd": "as year-first dates",
}

_NA_IS_A_CODE = "with NA as a code like the others (if it marks a blank, add --missing NA)"


@dataclass(frozen=True)
class Verdict:
    column: Column
    remarks: tuple[str, ...] = ()  # each completes "Read 'price' ..."
    unsettled: bool = False  # its own cells read both ways, so more of them might change it


@dataclass(frozen=True)
class Judge:
    reading: Reading = field(default_factory=Reading)
    known: Mapping[str, Column] = field(default_factory=dict)
    lenient: bool = False
    finite: bool = True  # whether an infinite value is a problem
    separator: str | None = None  # of a text file, whose columns were all written alike
    typed: bool = False  # whether the source gives each column a type, as a frame does

    def verdicts(
        self, cells: Mapping[str, pl.Series], place: Callable[[str, int], str]
    ) -> dict[str, Verdict]:
        """`place` names a row of a column, for messages."""
        shown = {
            name: examine(column, name, self._blanks(name), self.known.get(name))
            for name, column in cells.items()
            if column.dtype == pl.String
        }
        others = {evidence.spelling for evidence in shown.values()}
        # Columns that are spelt as the model knows them say nothing new of its other columns.
        changed = {
            shown[name].spelling
            for name, known in self.known.items()
            if name in shown and shown[name].spelling != (known.decimal or known.dates)
        }
        spelt = {name for name, known in self.known.items() if known.decimal}
        verdicts = {}
        for name, column in cells.items():
            verdict = (
                self._spelt(name, shown[name], changed if name in spelt else others)
                if name in shown
                else self._typed(name, column)
            )
            if name in shown and name not in self.known:
                verdict = self._as_stored(verdict, column)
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
            missing = tuple(dict.fromkeys((*missing, *numbers.filter(numbers.is_finite()))))
        return replace(column, blanks=blanks, missing=missing)

    def _typed(self, name: str, cells: pl.Series) -> Verdict:
        column = self.known.get(name) or typed_column(name, cells)
        assert column
        return Verdict(self._with_blanks(column))

    def _spelt(self, name: str, shown: Evidence, others: Collection[str | None]) -> Verdict:
        unit = shown.units[0] if shown.units else ""
        column = self.known.get(name) or Column(
            name,
            shown.kind,
            unit=unit,
            unit_word=shown.unit_word,
            duration=shown.duration,
            multiples=shown.multiples,
            quarters=shown.quarters,
        )
        remarks = [
            "as text, since too many cells are not plain numbers or dates" if shown.mixed else ""
        ]
        if shown.kind == "date":
            order = self.reading.dates or shown.spelling or self._order(column, shown, others)
            column = replace(column, dates=cast("Any", order))
            if not self.reading.dates and (shown.spelling or shown.doubtful):
                remarks.append(_ORDERS.get(order, ""))
            if column.quarters:
                remarks.append("as quarters")
            if shown.first_year:
                year = column.first_year or shown.first_year
                column = replace(column, first_year=year)
                remarks.append(f"with two-digit years as lying between {year} and {year + 99}")
        elif shown.kind == "number" and column.unit != "time":
            mark = self.reading.decimal or shown.spelling or self._mark(column, shown, others)
            column = replace(column, decimal=cast("Any", mark))
            if not self.reading.decimal:
                remarks.append(self._remark_on_mark(mark, shown, others))
            if "%" in shown.units:
                remarks.append("as fractions, so that 12% is 0.12")
            if shown.unit_word:
                remarks.append(f"as numbers, without the unit {quoted(shown.unit_word)}")
            if shown.multiples:
                remarks.append("with endings such as K and million as multiples")
            if shown.duration:
                remarks.append(
                    "as durations in minutes, so that 44:06 is 44.1 "
                    "(or in hours, if that means 44 hours and 6 minutes)"
                )
        elif shown.kind == "category" and name not in self.known:
            if "none" in self.reading.missing:
                column = replace(column, kept=TEXT_BLANKS[1:])
            elif shown.coded:
                column = replace(column, kept=("NA",))
                remarks.append(_NA_IS_A_CODE * shown.has_na)
        unsettled = bool(shown.doubtful) and not shown.spelling
        return Verdict(self._with_blanks(column), tuple(filter(None, remarks)), unsettled)

    def _as_stored(self, verdict: Verdict, cells: pl.Series) -> Verdict:
        """Add what a column of text shows of being labels: leading zeros, and its very type."""
        column, remarks = verdict.column, verdict.remarks
        numbers = column.kind == "number"
        column = replace(column, width=padded_width(cells) if numbers else 0)
        column = replace(column, zone=zone_of(cells) if column.kind == "date" else "")
        if self.typed:
            # A word such as '?' explains why numbers became text, unless they have leading zeros.
            filled = cells.filter(~blank_values(cells, column.blanks)) if column.width else cells
            digits = numbers and filled.str.contains("^[0-9]*$").all()
            column = replace(column, typed_as="digits" if digits else "text")
            if column.kind in ("number", "date"):
                remarks = (f"as {column.kind}s, although the cells are stored as text", *remarks)
        return replace(verdict, column=column, remarks=remarks)

    def _remark_on_mark(
        self, mark: str | None, shown: Evidence, others: Collection[str | None]
    ) -> str:
        if not mark or not (shown.spelling or shown.doubtful):
            return ""
        if mark == ",":
            if shown.spelling or "," in str(shown.doubtful):
                return "with a decimal comma"
            return "with a point between thousands (if it is a decimal point, add --decimal .)"
        if shown.spelling:
            return ""
        if "," in str(shown.doubtful):
            return "with a comma between thousands (if it is a decimal comma, add --decimal ,)"
        if "," in others or (self.separator == ";" and "." not in others):
            return "with a decimal point (if it stands between thousands, add --decimal ,)"
        return ""

    def _order(self, column: Column, shown: Evidence, others: Collection[str | None]) -> str | None:
        orders = [order for order in _ORDERS if order and order in others]
        if len(orders) == 1 and not (shown.leaning.torn or shown.leaning.spelling == "ymd"):
            return orders[0]
        if column.dates or shown.leaning.spelling or shown.leaning.torn:
            return column.dates or shown.leaning.spelling
        # No country writes month-first dates with points.
        pointed = shown.doubtful and re.match(r"\d+\. ?\d+\.", shown.doubtful)
        return "dmy" if pointed else None

    def _mark(self, column: Column, shown: Evidence, others: Collection[str | None]) -> str | None:
        leaning, torn, firm = shown.leaning
        if firm:
            return leaning
        marks = [mark for mark in ".," if mark in others and self.separator]
        if len(marks) == 1:
            return marks[0]
        if column.decimal or not shown.doubtful:
            return column.decimal
        if leaning == "," or (leaning and not torn):
            return None if torn else leaning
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
        if column.kind in ("category", "empty", "key") or (
            shown and shown.clean and column.decimal != ","
        ):
            return None

        def found(cell: str) -> str:
            bare = (
                multiples(cells)[0] if column.multiples else without_word(cells, column.unit_word)
            )
            row = (bare.str.strip_chars() == cell).arg_true()[0]
            return f"Column {quoted(name)} has {quoted(cell)} in {place(name, row)}"

        if shown and shown.yearless and not self.known.get(name, Column(name)).first_year:
            return (
                f"{found(shown.yearless)}, and no cell shows whether that number is a day or a "
                "year. Write the dates with their years in full."
            )
        if shown and shown.doubtful and not (column.dates or column.decimal):
            mark = "comma" if "," in shown.doubtful else "point"
            ways = f"a decimal {mark} or a {mark} between thousands. Add --decimal , or --decimal ."
            if column.kind == "date" and shown.leaning.torn:
                ways = "year-first. Add --dates ymd, --dates dmy or --dates mdy"
            elif column.kind == "date":
                ways = "day-first or month-first. Add --dates dmy or --dates mdy"
            return (
                f"{found(shown.doubtful)}, and no cell shows whether that is {ways} to say which."
            )
        if self.lenient:
            return None
        if shown and (mixed := _mixed_units(column, cells, shown.units, place)):
            return mixed
        if len(unreadable := parse(cells, column, self.finite)[1]):
            row = int(unreadable[0])
            return complaint(column, as_text(cells[row : row + 1])[0], place(name, row))
        return None


def _mixed_units(
    column: Column, cells: pl.Series, signs: Sequence[str], place: Callable[[str, int], str]
) -> str | None:
    """Dollars beside euros, or a bare 12 beside 15%, cannot be compared."""
    if len(signs) > 1:
        each = units(cells)
        odd = each != each.drop_nulls()[0]
    elif "%" in signs:
        odd = units(cells).is_null() & (read_numbers(cells, column.decimal).abs() > 1)
        signs = ("percentages", "plain numbers")
    else:
        return None
    for row in odd.arg_true()[:1]:
        return (
            f"Column {quoted(column.name)} mixes {listed(signs)}, as with {quoted(cells[row])} in "
            f"{place(column.name, row)}. Write all its cells in one unit."
        )
    return None


def remarks_on(verdicts: Mapping[str, Verdict], names: Collection[str]) -> list[str]:
    """One sentence for all of these columns that were read in the same way."""
    alike: dict[str, list[str]] = {}
    for name in names:
        for remark in verdicts[name].remarks if name in verdicts else ():
            alike.setdefault(remark, []).append(quoted(name))
    return [f"Read {listed(columns)} {remark}." for remark, columns in alike.items()]
