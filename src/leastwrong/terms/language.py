"""The few operations that an exported formula is built from."""

from collections.abc import Mapping, Sequence
from typing import Protocol


class Language(Protocol):
    """Every expression that it returns can be multiplied without brackets."""

    def constant(self, value: float) -> str: ...

    def cell(self, name: str) -> str:
        """A column as a number, with its stand-in for a blank if it has one."""

    def is_blank(self, name: str) -> str:
        """1 if the cell is blank, and 0 if not."""

    def call(self, operation: str, *arguments: str) -> str:
        """One of + - * / ^, "negate", ">" (1 or 0), "max", "min", or a function of formulas.

        Times need "floor", "mod", the "month" of a day, and the "date" of a year and month.
        """

    def moved(self, value: str, origin: float, scale: float) -> str:
        """(value - origin) * scale"""

    def interpolated(self, value: str, knots: Sequence[float], heights: Sequence[float]) -> str:
        """Straight from knot to knot, and level beyond the first and the last."""

    def unless_blank(self, name: str, formula: str, otherwise: str) -> str:
        """`otherwise` if the cell is blank."""

    def by_level(self, name: str, cases: Mapping[str, str], otherwise: str | None = None) -> str:
        """The case for a column's level. Any other gives `otherwise`, or leaves no prediction."""

    def by_number(
        self, number: str, cases: Mapping[float, str], otherwise: str | None = None
    ) -> str:
        """The same for the value of an expression."""
