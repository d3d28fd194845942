"""Parse a model formula as R's users write it."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from leastwrong.design.expression import (
    FUNCTIONS,
    MOST_DEGREE,
    Expr,
    column,
    leaves,
    number,
    parts_of,
    product_of,
)
from leastwrong.errors import LeastwrongError
from leastwrong.tables.names import find_column
from leastwrong.wording import listed, quoted

MOST_DEPTH = 50
MOST_TERMS = 3_000
_MOST_CHARACTERS = 200_000
_CATEGORY_CALLS = ("C", "factor", "as.factor")
_NUMBER = re.compile(r"(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?")
_TOKEN = re.compile(rf"`[^`]+`|{_NUMBER.pattern}(?![\w.])|[\w.]+|\*\*|\S")

T = TypeVar("T")
Terms: TypeAlias = dict[frozenset[Expr], Expr]  # a:b and b:a are one term, spelt as it first was


@dataclass(frozen=True)
class Formula:
    target: Expr
    terms: tuple[Expr, ...]
    intercept: bool


def parse(text: str, names: Collection[str], where: str, not_in_dot: Collection[str]) -> Formula:
    """`names` are the table's columns. A dot stands for those that have no other role."""
    if len(text) > _MOST_CHARACTERS:
        raise _refusal(f"is over {_MOST_CHARACTERS:,} characters long", "Use . for all columns")
    if "~" not in text:
        raise _refusal("has no ~", "Write it as 'target ~ feature + feature'")
    return _Parser(text, names, where).formula(not_in_dot)


def _refusal(cause: str, fix: str) -> LeastwrongError:
    return LeastwrongError(f"The formula {cause}. {fix}.")


def _check_count(terms: int) -> None:
    if terms > MOST_TERMS:
        raise _refusal(f"has over {MOST_TERMS:,} terms", "Use fewer interactions")


def _plain(part: Expr) -> Expr:
    """While parsing, the first power of a poly() is marked as one. It is its base all the same."""
    return part.args[0] if part.op == "power" and part.value == 1 else part


def _terms(terms: Iterable[Expr]) -> Terms:
    found: Terms = {}
    for term in terms:
        found.setdefault(frozenset(map(_plain, parts_of(term))), term)
        _check_count(len(found))
    return found


def _crossed(left: Terms, right: Terms) -> Terms:
    """A poly() is one variable, as a category is, so its powers never multiply each other."""
    _check_count(len(left) * len(right) // 20)  # so many pairs are never mostly repeats
    products = []
    for a, b in itertools.product(left.values(), right.values()):
        parts = tuple({_plain(part): part for part in (*parts_of(a), *parts_of(b))}.values())
        bases = [part.args for part in parts if part.op == "power"]
        if len(set(bases)) == len(bases):
            products.append(product_of(parts))
    return _terms(products)


def _joined(*sets: Terms) -> Terms:
    return _terms(term for terms in sets for term in terms.values())


class _Parser:
    """Recursive descent: one method for each level of precedence, loosest first."""

    def __init__(self, text: str, names: Collection[str], where: str) -> None:
        self.tokens = ["", *reversed(["^" if t == "**" else t for t in _TOKEN.findall(text)])]
        self.names, self.where = names, where
        self.depth, self.intercept = 0, True
        self.dot: Terms = {}

    def take(self, *wanted: str) -> str:
        return self.tokens.pop() if self.tokens[-1] in wanted else ""

    def unexpected(self, wanted: str) -> LeastwrongError:
        found = f"has {quoted(self.tokens[-1])}" if self.tokens[-1] else "ends"
        fix = "Put a name that has spaces or signs in `back quotes`"
        return _refusal(f"{found} where {wanted} should be", fix)

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise self.unexpected(token)

    def deeper(self) -> None:
        self.depth += 1
        if self.depth > MOST_DEPTH:
            raise _refusal(f"is nested over {MOST_DEPTH} deep", "Compute that column first")

    def bracketed(self, inner: Callable[[], T]) -> T:
        outer = self.depth
        self.expect("(")
        self.deeper()
        result = inner()
        self.expect(")")
        self.depth = outer
        return result

    def formula(self, not_in_dot: Collection[str]) -> Formula:
        target = self.arithmetic()
        self.expect("~")
        taken = {*not_in_dot, *(leaf.name for leaf in leaves(target))}
        if not leaves(target):
            raise _refusal("has no column before the ~", "Name the target there")
        self.dot = {frozenset([column(n)]): column(n) for n in self.names if n not in taken}
        terms = self.sum()
        if self.tokens[-1]:
            raise self.unexpected("+, -, * or :")
        plain = (product_of(tuple(map(_plain, parts_of(term)))) for term in terms.values())
        in_order = sorted(plain, key=lambda term: len(parts_of(term)))
        return Formula(target, tuple(in_order), self.intercept)

    def sum(self) -> Terms:
        terms: Terms = {}
        sign = self.take("+", "-") or "+"
        while sign:
            if constant := self.take("0", "1"):
                self.intercept = (constant == "1") == (sign == "+")
            elif sign == "+":
                terms |= {key: term for key, term in self.product().items() if key not in terms}
                _check_count(len(terms))
            else:
                for key in self.product():
                    terms.pop(key, None)
            sign = self.take("+", "-")
        return terms

    def product(self) -> Terms:
        terms = self.interaction()
        while self.take("*"):
            right = self.interaction()
            terms = _joined(terms, right, _crossed(terms, right))
        return terms

    def interaction(self) -> Terms:
        terms = self.expansion()
        while self.take(":"):
            terms = _crossed(terms, self.expansion())
        return terms

    def expansion(self) -> Terms:
        terms = base = self.term()
        if self.take("^"):
            if len(base) == 1:  # R reads x^2 as plain x, which is never what was meant
                raise _refusal("raises a lone term with ^", "Write I(x^2) or poly(x, 2)")
            for _ in range(self.degree() - 1):
                terms = _joined(terms, _crossed(terms, base))
        return terms

    def term(self) -> Terms:
        if self.take("."):
            return dict(self.dot)
        if self.tokens[-1] == "(":
            return self.bracketed(self.sum)
        if self.tokens[-2:-1] == ["("]:
            if self.take("poly"):
                return self.bracketed(self.powers)
            if self.take(*_CATEGORY_CALLS):
                return _terms([Expr("category", self.bracketed(self.name))])
        if _NUMBER.fullmatch(self.tokens[-1]):
            raise self.unexpected("a column")
        value = self.operand()
        if not leaves(value):
            raise _refusal("has a term with no column in it", "Remove that term")
        return _terms([value])

    def powers(self) -> Terms:
        base = self.arithmetic()
        if not leaves(base):
            raise _refusal("has a poly() with no column in it", "Write it as poly(x, 2)")
        if base.op not in FUNCTIONS and base.op != "column":
            base = Expr("I", args=(base,))
        self.expect(",")
        if self.take("degree"):
            self.expect("=")
        degree = self.degree()
        if self.take(","):  # powers are always reported raw
            for token in ("raw", "="):
                self.expect(token)
            if not self.take("TRUE", "T", "True"):
                raise self.unexpected("TRUE")
        return _terms(Expr("power", "", (base,), k) for k in range(1, degree + 1))

    def degree(self) -> int:
        if token := self.take(*map(str, range(1, MOST_DEGREE + 1))):
            return int(token)
        raise self.unexpected(f"a whole number from 1 to {MOST_DEGREE}")

    def arithmetic(self) -> Expr:
        return self.chain(("+", "-"), lambda: self.chain(("*", "/"), self.signed))

    def chain(self, signs: tuple[str, ...], operand: Callable[[], Expr]) -> Expr:
        outer, value = self.depth, operand()
        while sign := self.take(*signs):
            self.deeper()
            value = Expr(sign, args=(value, operand()))
        self.depth = outer
        return value

    def signed(self) -> Expr:
        outer = self.depth
        if self.take("-"):
            self.deeper()
            value = Expr("negate", args=(self.signed(),))
        else:
            value = self.operand()
            if self.take("^"):
                self.deeper()
                value = Expr("^", args=(value, self.signed()))
        self.depth = outer
        return value

    def operand(self) -> Expr:
        token = self.tokens[-1]
        if token == "(":
            return self.bracketed(self.arithmetic)
        if _NUMBER.fullmatch(token) and math.isfinite(float(token)):
            return number(float(self.tokens.pop()))
        if self.tokens[-2:-1] == ["("] and re.fullmatch(r"[\w.]+", token):
            if not self.take(*FUNCTIONS):
                known = listed([*FUNCTIONS, "poly", "C"], 20)
                raise _refusal(
                    f"cannot use {quoted(token)} as a function there",
                    f"It knows {known}, and a column with brackets goes in `back quotes`",
                )
            return Expr(token, args=(self.bracketed(self.arithmetic),))
        if token == "pi" and token not in self.names:
            self.tokens.pop()
            return number(math.pi)
        return column(self.name())

    def name(self) -> str:
        if not re.fullmatch(r"`[^`]+`|[\w.]+", self.tokens[-1]):
            raise self.unexpected("a column")
        return find_column(self.tokens.pop().strip("`"), self.names, self.where)
