"""Every refusal is a `LeastwrongError`: one or two sentences with the cause and the fix."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Rational, Real
from typing import Any, cast


class LeastwrongError(ValueError):
    """The request cannot be met. The message gives the cause and the fix."""


class RowError(LeastwrongError):
    """A fault in one row, which the table that holds the row can `locate` for people."""

    def __init__(self, problem: str, position: int, fix: str) -> None:
        super().__init__(problem, position, fix)
        self.problem, self.position, self.fix = problem, position, fix

    @classmethod
    def infinite(cls, quoted_name: str, position: int) -> RowError:
        return cls(f"{quoted_name} is infinite", position, "Correct that cell, or make it blank.")

    def at(self, place: str) -> LeastwrongError:
        return LeastwrongError(f"{self.problem} in {place}. {self.fix}")

    def __str__(self) -> str:
        return str(self.at(f"row {self.position + 1}"))


class NoSuchColumnError(LeastwrongError):
    """A name that the table lacks, to which the table may have advice to add."""


class TooFewRowsError(LeastwrongError):
    """Which stops a fit, but not the fits of the other groups."""


class NoSuchGroupError(LeastwrongError, KeyError):
    """A group that has no model."""

    __str__ = LeastwrongError.__str__


class DivergenceError(LeastwrongError):
    """Gradient descent went uphill. `trace` holds its steps and `rate_limit` a stable rate."""

    def __init__(self, message: str, trace: Any = None, rate_limit: float | None = None) -> None:
        super().__init__(message)
        self.trace, self.rate_limit = trace, rate_limit


class MissingExtraError(LeastwrongError, ImportError):
    """An optional dependency is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports that an extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}: run pip install '.[{extra}]' in leastwrong's source folder."
        ) from None


def lowered[T](value: T) -> T:
    """An option's value, which matches in any letter case."""
    return cast("T", value.lower()) if isinstance(value, str) else value


def check_choice(option: str, value: object, choices: tuple[object, ...]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        allowed = ", ".join(str(choice) for choice in choices if choice is not None)
        raise LeastwrongError(f"{option} cannot be {value!r}. Choose one of: {allowed}.")


def check_share(option: str, value: float) -> None:
    is_float = isinstance(value, Real) and not isinstance(value, Rational)  # NumPy's too
    if not (is_float and 0 < value < 1):
        raise LeastwrongError(
            f"{option} cannot be {value!r}. Give a share between 0 and 1, such as 0.9."
        )


def check_count(option: str, value: object) -> None:
    if isinstance(value, bool) or not (isinstance(value, Integral) and int(value) >= 1):
        raise LeastwrongError(
            f"{option} cannot be {value!r}. Give a whole number of steps, from 1."
        )


def changed(name: str) -> LeastwrongError:
    return LeastwrongError(
        f"The rows of {name} changed while they were being read. "
        "Run this again when nothing is writing to them."
    )
