"""Small pieces of English that errors, notes and reports share."""

import math
import shlex
import unicodedata
from collections.abc import Iterable


def printable(text: str) -> str:
    """`text` with control and direction characters spelt out, so it cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Cs", "Zl", "Zp") else c
        for c in text
    )


def quoted(text: str) -> str:
    """A name or cell from a table, safe and short enough for a sentence."""
    return f"'{printable(text if len(text) <= 60 else text[:57] + '...')}'"


def listed(items: Iterable[str], most: int = 6, last: str = "and") -> str:
    """'a, b and c', or 'a, b and 7 more'."""
    words = list(items)
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: int, noun: str, plural: str = "") -> str:
    """'1 row', '2,930 rows'."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def rounded(value: float, digits: int = 3) -> str:
    """A number as people write it: 18.4, 194, 68,635, 0.00182, 8.16e+199."""
    if value == 0 or not 1e-5 <= abs(value) < 1e15:
        return f"{value + 0.0:.{digits}g}"
    text = f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def option(name: str, column: str) -> str:
    """Ready to paste into a shell."""
    return f"--{name} {shlex.quote(printable(column))}"


def excluding(names: Iterable[str]) -> str:
    """The options that leave these columns out."""
    return " ".join(option("exclude", name) for name in names)


def shortened(text: str, most: int) -> str:
    """The middle goes, since names that are alike tend to differ at their ends."""
    if len(text) <= most:
        return text
    return text[: most - most // 3 - 1] + "…" + text[len(text) - most // 3 :]


def spelt(value: float) -> str:
    """A number in full, as it would be typed: 3, 0.1, 1e+30."""
    return repr(float(value) + 0.0).removesuffix(".0")


def as_date(days: float) -> str:
    import numpy as np  # only now, so that `leastwrong --help` loads no numerics

    moment = np.datetime64(round(min(max(days, -1e8), 1e8) * 86_400), "s")
    return str(moment).removesuffix("T00:00:00").replace("T", " ")


def as_moment(days: float, unit: str) -> str:
    """As a "date", or as a "time" of day."""
    moment = as_date(days)
    return moment if unit == "date" else moment[11:].removesuffix(":00") or "00:00"


def as_days(date: str) -> float:
    """The inverse of `as_date`."""
    import numpy as np

    return float(np.datetime64(date, "s").astype(np.int64)) / 86_400
