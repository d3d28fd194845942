"""Parse a model formula as R's users write it."""

import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from leastwrong.terms.kinds.expression import read_expression, read_operand
from leastwrong.terms.kinds.number import Number
from leastwrong.terms.kinds.power import Power
from leastwrong.terms.kinds.product import product_of
from leastwrong.terms.registry import CALLS, target_of
from leastwrong.terms.syntax import Reader, refusal
from leastwrong.terms.target import Target
from leastwrong.terms.term import Columns, Term

_MOST_TERMS = 3_000
_MOST_CHARACTERS = 200_000

type Terms = dict[frozenset[Term], Term]  # a:b and b:a are one term, spelt as it first was


@dataclass(frozen=True)
class Formula:
    target: Target
    terms: tuple[Term, ...]
    intercept: bool


def parse(text: str, columns: Columns, where: str, not_in_dot: Collection[str]) -> Formula:
    """A dot stands for those of the table's columns that have no other role."""
    if len(text) > _MOST_CHARACTERS:
        raise refusal(f"is over {_MOST_CHARACTERS:,} characters long", "Use . for all columns")
    if "~" not in text:
        raise refusal("has no ~", "Write it as 'target ~ feature + feature'")
    reader = Reader(text, columns, where, CALLS)
    target = read_expression(reader)
    reader.expect("~")
    if not target.inputs:
        raise refusal("has no column before the ~", "Name the target there")
    taken = {*not_in_dot, *target.inputs}
    right_side = _RightSide(reader, [Number(name) for name in columns if name not in taken])
    terms = right_side.sum().values()
    if reader.next:
        raise reader.unexpected("+, -, * or :")
    plain = (product_of([_plain(part) for part in term.parts]) for term in terms)
    in_order = tuple(sorted(plain, key=lambda term: len(term.parts)))
    return Formula(target_of(target), in_order, right_side.intercept)


def _check_count(terms: int) -> None:
    if terms > _MOST_TERMS:
        raise refusal(f"has over {_MOST_TERMS:,} terms", "Use fewer interactions")


def _plain(part: Term) -> Term:
    """While parsing, the first power of a poly() is marked as one. It is its base all the same."""
    return part.base if isinstance(part, Power) and part.power == 1 else part


def _terms(terms: Iterable[Term]) -> Terms:
    found: Terms = {}
    for term in terms:
        found.setdefault(frozenset(map(_plain, term.parts)), term)
        _check_count(len(found))
    return found


def _crossed(left: Terms, right: Terms) -> Terms:
    """A poly() is one variable, as a category is, so its powers never multiply each other."""
    _check_count(len(left) * len(right) // 20)  # so many pairs are never mostly repeats
    products = []
    for a, b in itertools.product(left.values(), right.values()):
        parts = list({_plain(part): part for part in (*a.parts, *b.parts)}.values())
        bases = [part.base for part in parts if isinstance(part, Power)]
        if len(set(bases)) == len(bases):
            products.append(product_of(parts))
    return _terms(products)


def _joined(*sets: Terms) -> Terms:
    return _terms(term for terms in sets for term in terms.values())


class _RightSide:
    """Recursive descent: one method for each level of precedence, loosest first."""

    def __init__(self, reader: Reader, dot: list[Term]) -> None:
        self.reader, self.dot, self.intercept = reader, dot, True

    def sum(self) -> Terms:
        terms: Terms = {}
        sign = self.reader.take("+", "-") or "+"
        while sign:
            if constant := self.reader.take("0", "1"):
                self.intercept = (constant == "1") == (sign == "+")
            elif sign == "+":
                terms |= {key: term for key, term in self.product().items() if key not in terms}
                _check_count(len(terms))
            else:
                for key in self.product():
                    terms.pop(key, None)
            sign = self.reader.take("+", "-")
        return terms

    def product(self) -> Terms:
        terms = self.interaction()
        while self.reader.take("*"):
            right = self.interaction()
            terms = _joined(terms, right, _crossed(terms, right))
        return terms

    def interaction(self) -> Terms:
        terms = self.expansion()
        while self.reader.take(":"):
            terms = _crossed(terms, self.expansion())
        return terms

    def expansion(self) -> Terms:
        terms = base = self.term()
        if self.reader.take("^"):
            if len(base) == 1:  # R reads x^2 as plain x, which is never what was meant
                raise refusal("raises a lone term with ^", "Write I(x^2) or poly(x, 2)")
            for _ in range(self.reader.degree() - 1):
                terms = _joined(terms, _crossed(terms, base))
        return terms

    def term(self) -> Terms:
        reader = self.reader
        if reader.take("."):
            return {frozenset([term]): term for term in self.dot}
        if reader.next == "(":
            return reader.bracketed(self.sum)
        if reader.at_call and (call := reader.take(*CALLS)):
            return _terms(reader.bracketed(lambda: CALLS[call](reader)))
        if reader.at_number:
            raise reader.unexpected("a column")
        value = read_operand(reader)
        if not value.inputs:
            raise refusal("has a term with no column in it", "Remove that term")
        return _terms([value])
