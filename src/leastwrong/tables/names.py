"""Find the column that the user means."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

from leastwrong.errors import LeastwrongError, NoSuchColumnError
from leastwrong.wording import listed, quoted


def folded(text: str) -> str:
    """What is left of a name or level when case, padding and Unicode's form do not count."""
    if not text.isascii():
        visible = (c for c in text if unicodedata.category(c) != "Cf")
        text = unicodedata.normalize("NFKC", "".join(visible))
    return " ".join(text.split()).casefold()


@lru_cache(maxsize=4_096)
def words_of(name: str) -> str:
    """`unitPrice` and `Unit_price` are both "unit price"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def find_column(wanted: str, names: Collection[str], where: str) -> str:
    """The name that is `wanted`, exactly or in another letter case."""
    if wanted in names:
        return wanted
    alike = [name for name in names if folded(name) == folded(wanted)]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise LeastwrongError(
            f"{quoted(wanted)} could be {listed(map(quoted, alike), last='or')} in {where}. "
            "Give the name in its exact letter case."
        )
    nearest = nearest_name(wanted, names)
    advice = (
        f"Did you mean {quoted(nearest)}?"
        if nearest is not None
        else f"Its columns are {listed(map(quoted, names), 12)}."
    )
    raise NoSuchColumnError(f"There is no column {quoted(wanted)} in {where}. {advice}")


def nearest_name(wanted: str, names: Collection[str]) -> str | None:
    """One that `wanted` may be a slip for."""
    from difflib import get_close_matches

    by_folded = {folded(name): name for name in names}
    return next((by_folded[name] for name in get_close_matches(folded(wanted), by_folded, 1)), None)
