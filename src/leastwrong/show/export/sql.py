"""One SQL expression. It is standard SQL, but for SQLite's `julianday`, and its MIN and MAX."""

import string
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

from leastwrong.errors import LeastwrongError
from leastwrong.show.export.dialect import FLAGS, Dialect, literal, signed
from leastwrong.tables.column import Column
from leastwrong.tables.names import folded
from leastwrong.terms.spellings import spellings
from leastwrong.wording import quoted

_CHAIN = 100  # additions in a row: SQLite refuses an expression that is 1,000 deep
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_LEVEL = {"loose": "LOWER(TRIM({}))", "trimmed": "TRIM({})", "exact": "{}"}
_EPOCHS = {"date": 2440587.5, "time": 2451544.5}  # SQLite puts a bare time on 2000-01-01


def _name(column: Column) -> str:
    if not "".join(column.name.split()).isprintable():
        raise LeastwrongError(
            f"The name {quoted(column.name)} has a control character, which SQL cannot spell. "
            "Rename the column and fit again."
        )
    return '"' + column.name.replace('"', '""') + '"'


def _string(text: str) -> str:
    pieces = (
        c if c.isprintable() else f"' || char({ord(c)}) || '" for c in text.replace("'", "''")
    )
    return f"'{''.join(pieces)}'"


def _case(value: str, whens: Mapping[str, str], otherwise: str | None) -> str:
    branches = [f"WHEN {key} THEN {case}" for key, case in whens.items()]
    branches += [] if otherwise is None else [f"ELSE {otherwise}"]
    return f"({' '.join(filter(None, ['CASE', value, *branches, 'END']))})"


class Sql(Dialect):
    functions: ClassVar = {
        "log": "LN({})",
        "log2": "(LN({}) / LN(2.0))",
        "log10": "LOG10({})",
        "log1p": "LN(1.0 + {})",
        "^": "POWER({}, {})",
        ">": "(CASE WHEN {} > {} THEN 1 ELSE 0 END)",
        "if": "(CASE WHEN {} = 1 THEN {} ELSE {} END)",
        "max": "MAX({}, {})",
        "min": "MIN({}, {})",
        "floor": "FLOOR({})",
        "mod": "({0} - {1} * FLOOR({0} * 1.0 / {1}))",
        "month": "CAST(strftime('%m', {} + 2440587.5) AS INTEGER)",
        "date": "(julianday(printf('%04d-%02d-01', {}, {})) - 2440587.5)",
        "/": "(1.0 * {} / NULLIF({}, 0))",  # whole numbers would divide as whole numbers
    } | {name: f"{name.upper()}({{}})" for name in ("sqrt", "exp", "abs", "sin", "cos")}

    def number(self, column: Column) -> str:
        cell = _name(column)
        if column.kind == "flag":
            return self.by_text(column, FLAGS | {"1.0": "1", "0.0": "0"})
        if column.local:  # without any offset, such as +01:00
            cell = f"SUBSTR({cell}, 1, LENGTH({cell}) - 6 * ({cell} GLOB '*:*[-+]??:??'))"
        if epoch := _EPOCHS.get(column.kind) or _EPOCHS.get(column.unit):
            # A Julian day is only good to the millisecond, so it is rounded to that.
            return f"(ROUND((julianday({cell}) - {epoch}) * 86400000) / 86400000.0)"
        for marker in column.missing:
            cell = f"NULLIF({cell}, {marker!r})"
        return cell

    def filled(self, column: Column, fill: float) -> str:
        return f"COALESCE({self.number(column)}, {literal(fill)})"

    def blank(self, column: Column) -> str:
        return f"(CASE WHEN {self.number(column)} IS NULL THEN 1 ELSE 0 END)"

    @cached_property
    def _seen(self) -> dict[tuple[str, str], list[str]]:
        """The ways in which the table spelt each column's levels."""
        moments, found = self.moments, dict[tuple[str, str], list[str]]()
        if moments is not None and moments.levels is not None:
            for grouping, texts in spellings(self.plan, moments.levels).items():
                for text in texts:
                    found.setdefault((grouping.label, folded(text)), []).append(text.strip(" "))
        return found

    def _usual_spellings(self, column: Column, level: str) -> list[str]:
        """SQLite's LOWER leaves all but A to Z alone, so these are listed."""
        usual = [level, level.lower(), level.upper(), level.title()]
        usual += self._seen.get((column.name, folded(level)), [])
        return [text for text in usual if folded(text) == folded(level)]

    def by_text(
        self, column: Column, cases: Mapping[str, str], otherwise: str | None = None
    ) -> str:
        whens: dict[str, str] = {}
        for level, case in cases.items():
            if column.matching != "loose":
                whens[_string(level)] = case
                continue
            for text in self._usual_spellings(column, level):
                whens.setdefault(_string(text.translate(_ASCII_LOWER)), case)
        cell = f"COALESCE(CAST({_name(column)} AS TEXT), '')"
        return _case(_LEVEL[column.matching].format(cell), whens, otherwise)

    def by_number(
        self, number: str, cases: Mapping[float, str], otherwise: str | None = None
    ) -> str:
        return _case(number, {repr(value): case for value, case in cases.items()}, otherwise)

    def interpolated(self, value: str, knots: Sequence[float], heights: Sequence[float]) -> str:
        whens = {f"{value} <= {knots[0]!r}": literal(heights[0])}
        for (left, right), (low, high) in zip(pairwise(knots), pairwise(heights), strict=True):
            slope = (high - low) / (right - left)
            whens[f"{value} < {right!r}"] = f"{low!r}{signed(slope)} * ({value}{signed(-left)})"
        return _case("", whens | {f"{value} >= {knots[-1]!r}": literal(heights[-1])}, None)

    def total(self, terms: list[str]) -> str:
        if len(terms) <= _CHAIN:
            return "\n ".join(terms)
        chains = ("\n ".join(terms[k : k + _CHAIN]) for k in range(0, len(terms), _CHAIN))
        return self.total([f"{' + ' * (k > 0)}({chain})" for k, chain in enumerate(chains)])

    def finished(self, prediction: str) -> str:
        return prediction

    def hints(self) -> list[str]:
        said = ["Use it as: SELECT *, <this> AS prediction FROM your_table. Blanks must be NULL."]
        columns = map(self.plan.by_name.__getitem__, self.plan.inputs)
        if any(_EPOCHS.keys() & {column.kind, column.unit} for column in columns):
            said.append(
                "Dates and times are read by SQLite's julianday, from text such as 2024-03-01 or "
                "18:30. In another database, put days since 1970-01-01 in its place."
            )
        return said
