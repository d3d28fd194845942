"""The fitted equation as LaTeX, which MathJax and KaTeX read too."""

from __future__ import annotations

import math
import re

from leastwrong.design.design import Slot
from leastwrong.design.expression import FUNCTIONS, Expr, label, parts_of, spelt
from leastwrong.model.fitted import Fitted
from leastwrong.show.equation import Equation
from leastwrong.wording import printable, rounded

# These stand outside \text, where MathJax would print their backslashes.
_SPECIAL = {sign: "\\" + sign for sign in "#$%&_{}"} | {
    "\\": r"{\backslash}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "<": "{<}",
    ">": "{>}",
    "|": "{|}",
}
_SPECIALS = re.compile(f"([{re.escape(''.join(_SPECIAL))}])")
_NAMES = {"log": r"\ln", "log2": r"\log_{2}", "log10": r"\log_{10}"}
_ON_A_LINE = 4  # terms


def equation(model: Fitted, full: bool = False) -> str:
    """Without dollar signs. Coefficients are rounded for reading, unless `full`."""
    written = Equation.of(model)

    def product(value: float, slot: Slot | None) -> str:
        number = _number(spelt(value) if full else rounded(value, written.digits), value)
        return rf"{number} \cdot {_slot(slot)}" if slot else number

    pieces = written.pieces(product)
    left = rf"\widehat{{{_expr(model.predictor.plan.targets[0])}}}"
    if len(pieces) <= _ON_A_LINE + 1:
        return f"{left} = {' '.join(pieces)}"
    lines = (" ".join(pieces[k : k + _ON_A_LINE]) for k in range(0, len(pieces), _ON_A_LINE))
    body = " \\\\\n  &".join(lines)
    return f"\\begin{{aligned}}\n{left} ={{}} &{body}\n\\end{{aligned}}"


def _number(digits: str, value: float) -> str:
    if math.isinf(value):
        return r"\text{(too large)}"
    mantissa, _, exponent = digits.replace(",", "").partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa


def _text(name: str) -> str:
    pieces = filter(None, _SPECIALS.split(printable(name)))
    return "".join(_SPECIAL.get(piece) or rf"\text{{{piece}}}" for piece in pieces)


def _slot(slot: Slot) -> str:
    levels = iter(slot.levels)
    return r" \cdot ".join(
        _text(f"{part.name}[{next(levels)}]") if part.op == "category" else _expr(part, True)
        for part in parts_of(slot.term)
    )


def _expr(expr: Expr, closed: bool = False) -> str:
    """If `closed`, in a form that can be multiplied as it stands."""
    op, args = expr.op, expr.args
    if op == "number":
        return _number(spelt(expr.value), expr.value)
    if not args:
        return _text(label(expr))
    if op == "I":
        return _expr(args[0], closed)
    if op in ("power", "^"):
        exponent = _expr(args[1]) if op == "^" else spelt(expr.value)
        if exponent == "1":
            return _expr(args[0], closed)
        base = rf"\left({_expr(args[0])}\right)" if args[0].args else _expr(args[0])
        return f"{{{base}}}^{{{exponent}}}"
    if op == "/":
        return rf"\frac{{{_expr(args[0])}}}{{{_expr(args[1])}}}"
    if op in ("*", ":"):
        return r" \cdot ".join(_expr(argument, True) for argument in args)
    if op in FUNCTIONS:
        inner = _expr(args[0])
        special = {
            "sqrt": rf"\sqrt{{{inner}}}",
            "abs": rf"\left|{inner}\right|",
            "log1p": rf"\ln\left(1 + {inner}\right)",
        }
        return special.get(op) or _NAMES.get(op, "\\" + op) + rf"\left({inner}\right)"
    last = _expr(args[-1], op != "+")
    text = f"-{last}" if op == "negate" else f"{_expr(args[0])} {op} {last}"
    return rf"\left({text}\right)" if closed else text
