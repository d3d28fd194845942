"""The names of months and of time zones."""

import re
import unicodedata
from collections import defaultdict
from functools import cache

_NAMES = "january february march april may june july august september october november december"
ENGLISH_MONTHS = {
    spelling: number
    for number, name in enumerate(_NAMES.split(), 1)
    for spelling in (name, name[:3], "sept" if number == 9 else name)
}
_LANGUAGES = ("de", "de_AT", "fr", "es", "it", "pt", "nl", "sv", "da", "nb", "pl", "ru")
# Hours ahead of UTC. Names with several common meanings, such as IST, are left out.
ZONES = {
    **dict.fromkeys(("utc", "gmt", "wet"), 0),
    "bst": 1,
    "west": 1,
    "cet": 1,
    "cest": 2,
    "eet": 2,
    "eest": 3,
    "msk": 3,
    "jst": 9,
    "aest": 10,
    "aedt": 11,
    "edt": -4,
    "est": -5,
    "cdt": -5,
    "cst": -6,
    "mdt": -6,
    "mst": -7,
    "pdt": -7,
    "pst": -8,
}


@cache
def all_months() -> dict[str, int]:
    """In the main European languages, in full and short, with or without their accents."""
    from babel.dates import get_month_names

    meanings = defaultdict(set, {"mrz": {3}, "maerz": {3}})  # as Excel and typewriters have it
    for language in _LANGUAGES:
        for width in ("wide", "abbreviated"):
            for context in ("format", "stand-alone"):
                for number, name in get_month_names(width, context, language).items():
                    name = name.lower().rstrip(".")
                    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name))
                    for spelling in (name, bare, name[:3], bare[:3]):
                        meanings[spelling].add(number)
    sure = {name: min(numbers) for name, numbers in meanings.items() if len(numbers) == 1}
    return sure | ENGLISH_MONTHS


def is_month(word: str, cell: str) -> bool:
    """Other languages take a tenth of a second to load, so only a date asks for them."""
    if word in ENGLISH_MONTHS:
        return True
    dated = re.search(r"(?<!\d)(19|20)\d\d(?!\d)|^\d\d?\W+\w+\W+\d\d$|^\w{3,4}\.?-\d\d$", cell)
    return bool(dated) and len(word) > 2 and len(cell) < 40 and word in all_months()
