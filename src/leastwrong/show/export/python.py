"""A function that needs only Python's standard library."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from leastwrong.design.expression import FUNCTIONS
from leastwrong.show.export.dialect import Dialect, Key, literal
from leastwrong.sources.column import Column
from leastwrong.sources.names import folded

_HELPERS = {
    "text": '''
def text(cell):
    """Letter case and padding do not count, and a blank is empty."""
    return "" if cell is None or cell != cell else " ".join(str(cell).split()).casefold()
''',
    "number": """
def number(cell, blanks=()):
    value = math.nan if text(cell) in ("", "na", "n/a", "?") else float(cell)
    return math.nan if value in blanks else value
""",
    "flag": """
def flag(cell):
    words = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
    return words[text(cell)] if text(cell) in words else number(cell)
""",
    "days": '''
def days(cell):
    """Since 1970-01-01, from a date, a datetime or text such as 2024-03-01."""
    if text(cell) in ("", "na", "n/a", "?"):
        return math.nan
    moment = datetime.datetime.fromisoformat(str(cell).strip())
    return moment.replace(tzinfo=moment.tzinfo or datetime.timezone.utc).timestamp() / 86400
''',
    "clock": '''
def clock(cell):
    """The fraction of a day, from a time, text such as 18:30, or that fraction."""
    return days("1970-01-01 " + text(cell)) if ":" in text(cell) else number(cell)
''',
    "filled": """
def filled(value, fill):
    return fill if math.isnan(value) else value
""",
}
_NEEDS = {"flag": ("number",), "clock": ("days", "number")}
_PREDICT = '''
def predict(row):
    """The prediction for a mapping from column names to values, or None if there is none."""
    try:
        prediction = {}
    except (ArithmeticError, ValueError):
        return None
    return prediction if math.isfinite(prediction) else None'''


class Python(Dialect):
    functions: ClassVar = {name: f"math.{name}({{}})" for name in FUNCTIONS} | {
        "abs": "abs({})",
        "^": "math.pow({}, {})",
    }
    used = frozenset({"text"})

    def _call(self, helper: str, *arguments: str) -> str:
        self.used |= {helper, *_NEEDS.get(helper, ())}
        return f"{helper}({', '.join(arguments)})"

    def number(self, column: Column) -> str:
        cell = f"row[{column.name!r}]"
        special = {"date": "days", "flag": "flag", "time": "clock"}
        if helper := special.get(column.kind) or special.get(column.unit):
            return self._call(helper, cell)
        return self._call("number", cell, *[repr(tuple(column.missing))] * bool(column.missing))

    def filled(self, column: Column, fill: float) -> str:
        return self._call("filled", self.number(column), literal(fill))

    def blank(self, column: Column) -> str:
        return f"math.isnan({self.number(column)})"

    def look_up(self, column: Column, number: str | None, cases: Mapping[Key, str]) -> str:
        pairs = (f"{folded(k) if isinstance(k, str) else k!r}: {v}" for k, v in cases.items())
        key = number or f"text(row[{column.name!r}])"
        return f"{{{', '.join(pairs)}}}.get({key}, math.nan)"

    def total(self, terms: list[str]) -> str:
        """A list, since Python cannot compile a very long chain of additions."""
        items = (term.removeprefix(" + ") for term in terms)
        items = ("-" + item[3:] if item.startswith(" - ") else item for item in items)
        return "sum([\n" + "".join(f"{' ' * 12}{item},\n" for item in items) + " " * 8 + "])"

    def finished(self, prediction: str) -> str:
        imports = "import datetime\n" * ("days" in self.used) + "import math\n"
        helpers = [code for name, code in _HELPERS.items() if name in self.used]
        return "\n".join([imports, *helpers, _PREDICT.format(prediction)])

    def hints(self) -> list[str]:
        return ["Call predict(row) with a dict from column names to values. It may return None."]
