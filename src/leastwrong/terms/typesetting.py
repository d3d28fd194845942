"""Names and numbers in LaTeX, which MathJax and KaTeX read too."""

import re

from leastwrong.wording import printable

# These stand outside \text, where MathJax would print their backslashes.
_SPECIAL = {sign: "\\" + sign for sign in "#$%&_{}"} | {
    "\\": r"{\backslash}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "<": "{<}",
    ">": "{>}",
    "|": "{|}",
}
_SPECIALS = f"([{re.escape(''.join(_SPECIAL))}])"


def latex_text(name: str) -> str:
    pieces = filter(None, re.split(_SPECIALS, printable(name)))
    return "".join(_SPECIAL.get(piece) or rf"\text{{{piece}}}" for piece in pieces)


def latex_number(digits: str) -> str:
    if digits == "inf":
        return r"\text{(too large)}"
    mantissa, _, exponent = digits.replace(",", "").partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa


def latex_power(base: str, exponent: str, bracketed: bool) -> str:
    base = rf"\left({base}\right)" if bracketed else base
    return f"{{{base}}}^{{{exponent}}}"
