"""A spreadsheet formula for row 2 of a sheet whose columns are the model's features, in order."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, groupby
from typing import ClassVar

import numpy as np
from xlsxwriter.utility import xl_col_to_name

from leastwrong.errors import LeastwrongError
from leastwrong.show.export.dialect import FLAGS, Dialect, literal
from leastwrong.tables.column import Column
from leastwrong.wording import listed, quoted, spelt

_EPOCH = 25569  # Excel's number for 1970-01-01
# From Excel's specifications and limits.
_MOST_CHARACTERS, _MOST_TEXT, _MOST_NESTED, _MOST_CHOICES = 8_192, 255, 64, 254
_MOST_COLUMNS = 16_384
_LEVEL = {"loose": "LOWER(TRIM({}))", "trimmed": "TRIM({})", "exact": '{}&""'}
_NEGATIVE = re.compile(r"^\((-[-+.\de]+)\)$")  # which an array takes only without its brackets
_STRINGS = re.compile(r'("(?:[^"]|"")*")')


def _too_much(what: str) -> LeastwrongError:
    return LeastwrongError(
        f"This model does not fit in an Excel formula: {what}. Export it to sql or python, "
        "or use predict with -o FILE.xlsx."
    )


def _string(text: str) -> str:
    if len(text) > _MOST_TEXT:
        raise _too_much(f"the level {quoted(text)} is over {_MOST_TEXT} characters long")
    if not text.isprintable():
        raise _too_much(f"the level {quoted(text)} has a control character")
    return '"' + text.replace('"', '""') + '"'


def _chosen(place: str, cases: Collection[str], otherwise: str | None) -> str:
    choices = [_NEGATIVE.sub(r"\1", case) for case in cases]
    if otherwise is not None:
        choices.append(_NEGATIVE.sub(r"\1", otherwise))
        place = f"IFERROR({place},{len(choices)})"
    values = ",".join(choices)
    if "(" not in values:
        return f"INDEX({{{values}}},1,{place})"
    if len(choices) > _MOST_CHOICES:
        raise _too_much(f"an interaction has over {_MOST_CHOICES} levels")
    return f"CHOOSE({place},{values})"


class Excel(Dialect):
    """A row with no prediction becomes an error, which IFERROR turns into a blank."""

    functions: ClassVar = {
        "log": "LN({})",
        "log2": "LOG({},2)",
        "log1p": "LN(1+{})",
        "^": "POWER({},{})",
        ">": "IF({}>{},1,0)",
        "if": "IF({},{},{})",
        "max": "MAX({},{})",
        "min": "MIN({},{})",
        "floor": "INT({})",
        "mod": "MOD({},{})",
        "month": f"MONTH({{}}+{_EPOCH})",
        "date": f"(DATE({{}},{{}},1)-{_EPOCH})",
    } | {name: f"{name.upper()}({{}})" for name in ("log10", "sqrt", "exp", "abs", "sin", "cos")}

    @cached_property
    def _places(self) -> dict[str, int]:
        if len(self.plan.inputs) > _MOST_COLUMNS:
            raise _too_much(f"it has more features than a sheet has columns ({_MOST_COLUMNS:,})")
        return {name: j for j, name in enumerate(self.plan.inputs)}

    @cached_property
    def _counted(self) -> set[int]:
        """Cells that must hold numbers. Arithmetic alone would take an empty one for zero."""
        return set()

    def _cell(self, column: Column) -> str:
        return f"{xl_col_to_name(self._places[column.name])}2"

    def _read(self, column: Column, checked: bool) -> str:
        if column.kind == "flag":
            return self.by_text(column, FLAGS)
        cell = self._cell(column)
        value = f"({cell}-{_EPOCH})" if column.kind == "date" else cell
        for marker in column.missing:
            value = f"IF({cell}={marker!r},NA(),{value})"
        if checked:
            return f"IF(ISNUMBER({cell}),{value},NA())"
        self._counted.add(self._places[column.name])
        return value

    def number(self, column: Column) -> str:
        return self._read(column, False)

    def filled(self, column: Column, fill: float) -> str:
        return f"IFERROR({self._read(column, True)},{literal(fill)})"

    def blank(self, column: Column) -> str:
        return f"ISERROR({self._read(column, True)})"

    def by_text(
        self, column: Column, cases: Mapping[str, str], otherwise: str | None = None
    ) -> str:
        spelt = str.lower if column.matching == "loose" else str
        keys = ",".join(_string(spelt(text)) for text in cases)
        # MATCH on the text itself would take * and ? in a cell for wildcards.
        level = _LEVEL[column.matching].format(self._cell(column))
        return _chosen(f"MATCH(TRUE,EXACT({level},{{{keys}}}),0)", cases.values(), otherwise)

    def by_number(
        self, number: str, cases: Mapping[float, str], otherwise: str | None = None
    ) -> str:
        return _chosen(
            f"MATCH({number},{{{','.join(map(repr, cases))}}},0)", cases.values(), otherwise
        )

    def interpolated(self, value: str, knots: Sequence[float], heights: Sequence[float]) -> str:
        """As a sum of distances from the knots, which names each number once."""
        slopes = np.diff(heights) / np.diff(knots)
        bends = ",".join(f"{bend:.13g}" for bend in np.diff(slopes, prepend=0, append=0) / 2)
        held = f"MEDIAN({knots[0]!r},{value},{knots[-1]!r})"
        distances = f"ABS({held}-{{{','.join(map(spelt, knots))}}})"
        return f"({(heights[0] + heights[-1]) / 2!r}+SUMPRODUCT({{{bends}}}*{distances}))"

    def total(self, terms: list[str]) -> str:
        return "".join(terms)

    def finished(self, prediction: str) -> str:
        if self._counted:
            runs = groupby(enumerate(sorted(self._counted)), lambda pair: pair[1] - pair[0])
            cells = ([f"{xl_col_to_name(j)}2" for _, j in run] for _, run in runs)
            spans = ",".join(":".join(dict.fromkeys([run[0], run[-1]])) for run in cells)
            prediction = f'IF(COUNT({spans})<{len(self._counted)},"",{prediction})'
        pieces = _STRINGS.split(f'=IFERROR({prediction},"")')
        pieces[::2] = [piece.replace(" ", "").upper() for piece in pieces[::2]]
        formula = "".join(pieces)
        if len(formula) > _MOST_CHARACTERS:
            raise _too_much(
                f"it needs {len(formula):,} characters, and the limit is {_MOST_CHARACTERS:,}"
            )
        depths = accumulate((c == "(") - (c == ")") for c in "".join(pieces[::2]))
        if max(depths) > _MOST_NESTED:
            raise _too_much(f"its brackets are over {_MOST_NESTED} deep")
        return formula

    def hints(self) -> list[str]:
        columns = [f"{quoted(name)} in {xl_col_to_name(j)}" for name, j in self._places.items()]
        layout = f", on a sheet with {listed(columns, 400)}" if columns else ""
        return [f"Paste it into a free cell of row 2 and fill down{layout}."]
