"""What a column holds and how its cells are spelt."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from leastwrong.errors import LeastwrongError, check_choice, lowered
from leastwrong.tables.names import folded

Order = Literal["dmy", "mdy", "ymd"]
# A "key" is a number made from each cell's text. It is quicker than levels for counting repeats.
Kind = Literal["number", "date", "flag", "category", "empty", "key"]
# Which spellings are one level: those alike but for case and padding, but for padding, or none.
Matching = Literal["loose", "trimmed", "exact"]

OFFSETS = "as written"
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]*[1-9])?")


@dataclass(frozen=True)
class Column:
    """How one column is read. A model keeps these, to read new rows the same way."""

    name: str
    kind: Kind = "number"
    decimal: Literal[".", ","] | None = None  # None: the cells gave no evidence
    dates: Order | None = None
    missing: tuple[float, ...] = ()  # numbers that stand for a blank
    unit: str = ""  # a currency sign, "%", or "time" for a time of day, as a fraction of a day
    single: bool = False  # stored as float32 or less, so rounded more coarsely
    problem: str | None = None  # why it cannot be read; raised only if the column is used
    blanks: tuple[str, ...] = ()  # the user's own spellings of a blank
    first_year: int | None = None  # two-digit years lie in the hundred that start with this one
    unit_word: str = ""  # follows each number, as in "72.5 kg"
    duration: bool = False  # written as 44:06 or 1:44:06, and read as minutes
    quarters: bool = False  # whether 2024/2 is a quarter, and not a month
    multiples: bool = False  # whether numbers may end in K, M, million and the like
    kept: tuple[str, ...] = ()  # words for a blank that are levels here, as NA is among regions
    matching: Matching = "loose"
    order: tuple[str, ...] = ()  # the levels as the column's type declares them
    width: int = 0  # whole numbers are padded with zeros to this many digits, as in 02139
    # In a source whose columns have types: that this one's is text, and whether only digits.
    typed_as: Literal["text", "digits"] | None = None
    zone: str = ""  # of dates that have one other than UTC: its name, or else OFFSETS
    local: bool = False  # whether they are read as the clock there showed them, and not in UTC

    @property
    def takes_numbers_as_given(self) -> bool:
        return self.kind == "number" and not self.missing

    @cached_property
    def declares_numbers(self) -> bool:
        """Whether its declared levels are plain numbers, so that a file's 1.0 is the level 1."""
        return bool(self.order) and all(map(_PLAIN_NUMBER.fullmatch, self.order))

    @property
    def key(self) -> Callable[[str], str]:
        """Gives what the spellings of one level have in common."""
        return folded if self.matching == "loose" else str


@dataclass(frozen=True)
class Reading:
    """The user's instructions for reading a file."""

    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    dates: Order | None = None
    missing: tuple[str, ...] = ()  # more spellings of a blank; "none" keeps cells as typed


AS_FOUND = Reading()


def reading_of(options: dict[str, Any]) -> Reading:
    """From keyword arguments, as the library's functions take them."""
    if not options:
        return AS_FOUND
    if unknown := options.keys() - Reading.__dataclass_fields__:
        raise LeastwrongError(f"There is no option {min(unknown)!r}. Check its spelling.")
    options = options | {"dates": lowered(options.get("dates"))}
    check_choice("decimal", options.get("decimal"), (".", ",", None))
    check_choice("dates", options.get("dates"), ("dmy", "mdy", "ymd", None))
    missing = options.get("missing")
    missing = (
        missing if isinstance(missing, list | tuple | set) else [] if missing is None else [missing]
    )
    options = options | {"missing": tuple(map(str, missing))}
    return Reading(**options)
