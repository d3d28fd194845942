"""A function that needs only Python's standard library."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from leastwrong.show.export.dialect import Dialect, literal
from leastwrong.tables.cells.words import TEXT_BLANKS
from leastwrong.tables.column import Column
from leastwrong.tables.names import folded

_HELPERS = {
    "typed": '''
def typed(cell):
    """The cell as text. A blank is empty, and the number 3.0 is 3."""
    if isinstance(cell, str):
        return cell
    text = str(cell).removesuffix(".0").removesuffix(" 00:00:00")
    return "" if text in ("None", "nan", "NaT", "<NA>") else text
''',
    "text": '''
def text(cell):
    """Letter case, padding and invisible characters do not count."""
    visible = "".join(c for c in typed(cell) if unicodedata.category(c) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", visible).split()).casefold()
''',
    "number": """
def number(cell, blanks=()):
    if text(cell) in ("", "na", "n/a", "?", *blanks):
        return math.nan
    return math.nan if float(cell) in blanks else float(cell)
""",
    "flag": """
def flag(cell, blanks=()):
    if text(cell) in ("", "na", "n/a", "?", *blanks):
        return math.nan
    return float(("no", "yes", "false", "true", "n", "y", "f", "t", "0", "1").index(text(cell)) % 2)
""",
    "days": '''
def days(cell, blanks=()):
    """Since 1970-01-01, from a date, a datetime or text such as 2024-03-01."""
    if text(cell) in ("", "na", "n/a", "?", *blanks):
        return math.nan
    moment = datetime.datetime.fromisoformat(typed(cell).strip())
    return moment.replace(tzinfo=moment.tzinfo or datetime.timezone.utc).timestamp() / 86400
''',
    "local_days": '''
def local_days(cell, blanks=()):
    """The same for the time on the clock, whatever its zone."""
    if math.isnan(days(cell, blanks)):
        return math.nan
    return days(datetime.datetime.fromisoformat(typed(cell).strip()).replace(tzinfo=None))
''',
    "clock": '''
def clock(cell, blanks=()):
    """The fraction of a day, from a time, text such as 18:30, or that fraction."""
    return days("1970-01-01 " + text(cell)) if ":" in text(cell) else number(cell, blanks)
''',
    "curve": '''
def curve(value, knots, heights):
    """Straight from knot to knot, and level beyond the first and the last."""
    if math.isinf(value):
        raise ValueError
    k = sum(value >= knot for knot in knots[1:-1])
    past = min(max((value - knots[k]) / (knots[k + 1] - knots[k]), 0), 1)
    return heights[k] * (1 - past) + heights[k + 1] * past
''',
    "filled": """
def filled(value, fill):
    return fill if math.isnan(value) else value
""",
}
_IN_MATH = ("log", "log2", "log10", "log1p", "sqrt", "exp", "sin", "cos")
_NEEDS = {"local_days": ("days",), "clock": ("days", "number")}
_LEVEL = {"loose": "text({})", "trimmed": "typed({}).strip()", "exact": "typed({})"}
_PREDICT = '''
def predict(row):
    """The prediction for a mapping from column names to values, or None if there is none."""
    try:
        prediction = {}
    except (ArithmeticError, ValueError):
        return None
    return prediction if math.isfinite(prediction) else None'''


def _looked_up(
    key: str, cases: Mapping[str, str] | Mapping[float, str], otherwise: str | None
) -> str:
    pairs = ", ".join(f"{level!r}: {case}" for level, case in cases.items())
    return f"{{{pairs}}}.get({key}, {otherwise or 'math.nan'})"


class Python(Dialect):
    functions: ClassVar = {name: f"math.{name}({{}})" for name in _IN_MATH} | {
        "abs": "abs({})",
        "^": "math.pow({}, {})",
        ">": "({} > {})",
        "if": "({1} if {0} else {2})",
        "max": "max({}, {})",  # which keeps a NaN that comes first
        "min": "min({}, {})",
        "floor": "math.floor({})",
        "mod": "({} % {})",
        "month": "datetime.date.fromordinal(math.floor({}) + 719163).month",
        "date": "(datetime.date(int({}), int({}), 1).toordinal() - 719163)",
    }
    blank_texts = TEXT_BLANKS
    used = frozenset({"typed", "text"})

    def _call(self, helper: str, *arguments: str) -> str:
        self.used |= {helper, *_NEEDS.get(helper, ())}
        return f"{helper}({', '.join(arguments)})"

    def number(self, column: Column) -> str:
        cell = f"row[{column.name!r}]"
        special = {
            "date": "local_days" if column.local else "days",
            "flag": "flag",
            "time": "clock",
        }
        helper = special.get(column.kind) or special.get(column.unit, "number")
        blanks = (*column.missing, *map(folded, column.blanks))
        return self._call(helper, cell, repr(blanks)) if blanks else self._call(helper, cell)

    def filled(self, column: Column, fill: float) -> str:
        return self._call("filled", self.number(column), literal(fill))

    def blank(self, column: Column) -> str:
        return f"math.isnan({self.number(column)})"

    def by_text(
        self, column: Column, cases: Mapping[str, str], otherwise: str | None = None
    ) -> str:
        level = _LEVEL[column.matching].format(f"row[{column.name!r}]")
        return _looked_up(
            level, {column.key(text): case for text, case in cases.items()}, otherwise
        )

    def by_number(
        self, number: str, cases: Mapping[float, str], otherwise: str | None = None
    ) -> str:
        return _looked_up(number, cases, otherwise)

    def interpolated(self, value: str, knots: Sequence[float], heights: Sequence[float]) -> str:
        return self._call("curve", value, repr(knots), repr(heights))

    def total(self, terms: list[str]) -> str:
        """A list, since Python cannot compile a very long chain of additions."""
        items = (term.removeprefix(" + ") for term in terms)
        items = ("-" + item[3:] if item.startswith(" - ") else item for item in items)
        return "sum([\n" + "".join(f"{' ' * 12}{item},\n" for item in items) + " " * 8 + "])"

    def finished(self, prediction: str) -> str:
        helpers = [code for name, code in _HELPERS.items() if name in self.used]
        is_dated = "days" in self.used or "datetime." in prediction
        imports = "import datetime\n" * is_dated + "import math\nimport unicodedata\n"
        return "\n".join([imports, *helpers, _PREDICT.format(prediction)])

    def hints(self) -> list[str]:
        return ["Call predict(row) with a dict from column names to values. It may return None."]
