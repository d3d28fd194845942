"""Terms as small trees of arithmetic on columns. They are data, and never run as code."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Expr(NamedTuple):
    """One node. Besides the `FUNCTIONS` and `OPERATORS` of its `args`, `op` may be:

    - "column": the values of column `name`, with its blanks filled if the plan says so;
    - "flag": the same for a yes/no column;
    - "blank": 1 where column `name` is blank, and 0 elsewhere;
    - "category": the levels of column `name`; `value` is 1 if the first is the baseline;
    - "number": the constant `value`;
    - "power": `args[0]`, centred and scaled as the plan's `bases` say, to the power `value`;
    - ":": the product of `args`, which may include categories.
    """

    op: str
    name: str = ""
    args: tuple[Expr, ...] = ()
    value: float = 0.0


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": np.positive,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
}
OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "negate": np.negative,
}
BLANK_LEVEL = "(blank)"
MOST_DEGREE = 30
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "negate": 3, "^": 4}


def column(name: str) -> Expr:
    return Expr("column", name)


def number(value: float) -> Expr:
    return Expr("number", value=float(value))


def parts_of(term: Expr) -> tuple[Expr, ...]:
    return term.args if term.op == ":" else (term,)


def product_of(parts: tuple[Expr, ...]) -> Expr:
    return parts[0] if len(parts) == 1 else Expr(":", args=parts)


def categories_in(term: Expr) -> list[Expr]:
    return [part for part in parts_of(term) if part.op == "category"]


def leaves(expr: Expr) -> list[Expr]:
    """The nodes that read a column."""
    if not expr.args:
        return [] if expr.op == "number" else [expr]
    return [leaf for argument in expr.args for leaf in leaves(argument)]


def spelt(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def label(expr: Expr) -> str:
    """The name of a term, as R would print it: `temp`, `temp^2`, `log(x)`, `a:b`."""
    op, args = expr.op, expr.args
    if op in ("column", "category"):
        return expr.name
    if op in ("flag", "blank"):
        return f"{expr.name}[{'yes' if op == 'flag' else 'blank'}]"
    if op == "number":
        return spelt(expr.value)
    if op == "power":
        return label(args[0]) + (f"^{spelt(expr.value)}" if expr.value > 1 else "")
    if op == ":":
        return ":".join(map(label, args))
    if op in FUNCTIONS:
        return f"{op}({label(args[0])})"

    def operand(inner: Expr, tie: bool) -> str:
        looser = _BINDING.get(inner.op, 9) < _BINDING[op] + tie
        return f"({label(inner)})" if looser else label(inner)

    if op == "negate":
        return f"-{operand(args[0], True)}"
    sign = op if op in "/^" else f" {op} "
    return operand(args[0], op == "^") + sign + operand(args[1], op != "^")
