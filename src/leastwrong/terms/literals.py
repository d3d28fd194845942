"""Read the numbers, dates and lists that a formula spells out."""

import math
import re
from contextlib import suppress
from decimal import Decimal

from leastwrong.terms.syntax import FALSE, TRUE, Reader, refusal
from leastwrong.wording import as_days

MOST_STEPS = 1_000
# For each unit: what completes its text as a moment, how that is spelt, and an example.
MOMENTS = {
    "date": ("", r"\d{4}-\d\d-\d\d([ T][\d:]+)?", "'2024-03-01'"),
    "time": ("1970-01-01 ", r"\d\d:[\d:]+", "'06:00'"),
}


def read_answer(reader: Reader) -> bool:
    if not (answer := reader.take(*TRUE, *FALSE)):
        raise reader.unexpected("TRUE or FALSE")
    return answer in TRUE


def read_numbers(reader: Reader, unit: str, what: str) -> list[float]:
    """One, or `c(1, 2)`, `[1, 2]`, `1:3` or `seq(0, 9, 3)`. `what` they are is for a refusal."""

    def several() -> list[float]:
        numbers = [read_number(reader, unit, what)]
        while reader.take(","):
            numbers.append(read_number(reader, unit, what))
        return numbers

    if reader.take("seq"):
        return _sequence(reader.bracketed(several))
    if reader.take("["):
        numbers = several()
        reader.expect("]")
        return numbers
    if reader.take("c") or reader.next == "(":
        return reader.bracketed(several)
    first = read_number(reader, unit, what)
    if not reader.take(":"):
        return [first]
    last = read_number(reader, unit, what)
    return _sequence([first, last, math.copysign(1, last - first)])


def read_number(reader: Reader, unit: str, what: str) -> float:
    """A bare number is refused where it would be taken for a count of days."""
    reader.keyword("from", "to", "by")
    sign = -1 if reader.take("-", "+") == "-" else 1
    if reader.take("Inf", "inf", "np.inf"):
        return sign * math.inf
    if unit in MOMENTS:
        prefix, pattern, example = MOMENTS[unit]
        if re.fullmatch(pattern, text := reader.text() or ""):
            with suppress(ValueError):
                return as_days(prefix + text)
        raise refusal(f"needs the {what} of a {unit} in quotes", f"Write each as {example}")
    if not reader.at_number:
        raise refusal(f"has {what} that are not numbers", "Write them as c(0, 10, 20)")
    number = sign * reader.number()
    return float(Decimal(repr(number)) / 100) if reader.take("%") else number


def _sequence(arguments: list[float]) -> list[float]:
    """From `seq(start, end, step)`, in decimal, so that steps of 0.1 land on 0.3 exactly."""
    if len(arguments) == 3 and all(map(math.isfinite, arguments)) and arguments[2]:
        start, end, step = (Decimal(repr(number)) for number in arguments)
        if 0 <= (steps := int((end - start) / step)) <= MOST_STEPS:
            return [float(start + k * step) for k in range(steps + 1)]
    raise refusal(
        f"needs a start, an end and a step in its seq(), for at most {MOST_STEPS:,} intervals",
        "Write it as seq(0, 100, 10)",
    )
