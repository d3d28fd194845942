"""What each term that leastwrong prints means. The words themselves are in `glossary.toml`."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from leastwrong.errors import LeastwrongError, check_choice, lowered
from leastwrong.wording import listed, quoted


@dataclass(frozen=True)
class Entry:
    """`formula` is plain text and `latex` is the same, typeset. Both may be empty."""

    term: str
    definition: str
    formula: str
    latex: str
    example: str
    aliases: tuple[str, ...]


_WORDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_THETA: dict[str, str] = {}
ENTRIES: dict[str, Entry] = {}
for _term, _fields in _WORDS.items():
    ENTRIES[_term.lower()] = Entry(
        _term,
        " ".join(_fields["definition"].split()),
        _fields.get("formula", ""),
        _fields.get("latex", ""),
        " ".join(_fields["example"].split()),
        tuple(_fields.get("aliases", ())),
    )
    if "theta" in _fields:
        _THETA[_term.lower()] = _fields["theta"]


def _key(name: str) -> str:
    return " ".join(name.casefold().replace("-", " ").replace("_", " ").split())


_BY_NAME = {_key(name): e for e in ENTRIES.values() for name in (e.term, *e.aliases)}


def look_up(term: str) -> Entry:
    """The entry for a term or one of its other names, in any letter case."""
    key = _key(term)
    if entry := _BY_NAME.get(key) or _BY_NAME.get(key.removesuffix("s")):
        return entry
    from difflib import get_close_matches

    nearest = dict.fromkeys(_BY_NAME[name].term for name in get_close_matches(key, _BY_NAME, 2))
    advice = (
        f"Did you mean {listed(map(quoted, nearest), last='or')}?"
        if nearest
        else "Run 'leastwrong explain' for the list."
    )
    raise LeastwrongError(f"The glossary has no {quoted(term)}. {advice}")


def notations(entry: Entry) -> dict[str, str]:
    """An entry's LaTeX in each notation that it has: "hat" for ŷ, and "theta" for h_θ(x⁽ⁱ⁾)."""
    found = {"hat": entry.latex, "theta": _THETA.get(entry.term.lower(), "")}
    return {notation: text for notation, text in found.items() if text}


def latex(term: str, notation: str = "hat") -> str:
    r"""The formula for a term, such as "RSS", "MSE" or "update rule", as LaTeX.

    `notation` is "hat" for the statistician's ŷ, or "theta" for machine learning's h_θ(x⁽ⁱ⁾).

    >>> print(latex("RSS"))
    \mathrm{RSS} = \sum_{i=1}^{n} \left(y_i - \hat{y}_i\right)^2
    """
    check_choice("notation", notation := lowered(notation), ("hat", "theta"))
    entry = look_up(term)
    if notation not in (found := notations(entry)):
        raise LeastwrongError(
            f"{quoted(entry.term)} has no formula in the {notation} notation. "
            "RSS, MSE and the update rule have both."
        )
    return found[notation]
