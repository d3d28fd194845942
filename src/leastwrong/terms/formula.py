"""Parse a model formula as R's users write it."""

import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import reduce

from leastwrong.terms.kinds.arithmetic import Function
from leastwrong.terms.kinds.expression import read_expression, read_operand
from leastwrong.terms.kinds.logic import Answer
from leastwrong.terms.kinds.number import Number
from leastwrong.terms.kinds.power import Power
from leastwrong.terms.kinds.product import product_of
from leastwrong.terms.kinds.spline import Spline
from leastwrong.terms.registry import CALLS, target_of
from leastwrong.terms.syntax import Reader, refusal
from leastwrong.terms.target import Target
from leastwrong.terms.term import Term
from leastwrong.terms.whole_columns import WholeColumns
from leastwrong.wording import quoted

_MOST_TERMS = 3_000
_MOST_CHARACTERS = 200_000

type Terms = dict[frozenset[Term], Term]  # a:b and b:a are one term, spelt as it first was


@dataclass(frozen=True)
class Formula:
    target: Target
    terms: tuple[Term, ...]
    intercept: bool
    absorbed: tuple[tuple[str, ...], ...] = ()  # the columns of each category after the |


def parse(text: str, rows: WholeColumns, not_in_dot: Collection[str]) -> Formula:
    """A dot stands for those of the table's columns that have no other role."""
    if len(text) > _MOST_CHARACTERS:
        raise refusal(f"is over {_MOST_CHARACTERS:,} characters long", "Use . for all columns")
    if "~" not in text:
        raise refusal("has no ~", "Write it as 'target ~ feature + feature'")
    reader = Reader(text, rows, CALLS)
    target = read_expression(reader)
    reader.expect("~")
    if not target.inputs:
        raise refusal("has no column before the ~", "Name the target there")
    taken = {*not_in_dot, *target.inputs}
    right_side = _RightSide(reader, [Number(name) for name in reader.columns if name not in taken])
    terms = right_side.sum().values()
    absorbed = _absorbed(reader) if reader.take("|") else ()
    if absorbed and right_side.has_dot:  # which was read before these were known
        apart = {name for names in absorbed for name in names}
        if apart - taken:
            return parse(text, rows, {*not_in_dot, *apart})
    if reader.next:
        raise reader.unexpected("+, -, * or :")
    plain = (product_of([_plain(part) for part in term.parts]) for term in terms)
    in_order = tuple(sorted(plain, key=lambda term: len(term.parts)))
    for part in (part for term in in_order if term.parts[1:] for part in term.parts):
        if part.is_offset or part.is_penalised:
            raise refusal(f"has {part.whole} in a product", "Add it by itself, or use ns()")
    return Formula(target_of(target), in_order, right_side.intercept, absorbed)


def _absorbed(reader: Reader) -> tuple[tuple[str, ...], ...]:
    """What follows the |: columns, of which `a^b` or `a:b` has a level for each combination."""

    def column() -> str:
        is_marked = reader.at_call and reader.take("C", "factor", "as.factor")
        return reader.bracketed(reader.name) if is_marked else reader.name()

    found: dict[frozenset[str], tuple[str, ...]] = {}
    while not found or reader.take("+"):
        names = [column()]
        while reader.take("^", ":"):
            names.append(column())
        found.setdefault(frozenset(names), tuple(dict.fromkeys(names)))
    if reader.next:
        raise refusal(
            f"has {quoted(reader.next)} after its |",
            "List only categories there, as firm + year or firm^year",
        )
    return tuple(found.values())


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
    """A poly() or a spline is one variable, so its columns never multiply each other."""
    _check_count(len(left) * len(right) // 20)  # so many pairs are never mostly repeats
    products = []
    for a, b in itertools.product(left.values(), right.values()):
        parts = list({_plain(part): part for part in (*a.parts, *b.parts)}.values())
        bases = [part.base for part in parts if isinstance(part, Power | Spline)]
        if len(set(bases)) == len(bases):
            products.append(product_of(parts))
    return _terms(products)


def _together(terms: Terms) -> Terms:
    """The product of all their variables, which is what another term is nested in."""
    variables: dict[str, list[Term]] = {}
    for part in (part for term in terms.values() for part in term.parts):
        variables.setdefault(part.whole, []).append(part)
    return reduce(_crossed, map(_terms, variables.values())) if variables else {}


def _joined(*sets: Terms) -> Terms:
    return _terms(term for terms in sets for term in terms.values())


class _RightSide:
    """Recursive descent: one method for each level of precedence, loosest first."""

    def __init__(self, reader: Reader, dot: list[Term]) -> None:
        self.reader, self.dot, self.intercept = reader, dot, True
        self.has_dot = False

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
                for key, term in self.product().items():
                    if terms.pop(key, None) is None and term.is_offset:
                        raise refusal("subtracts an offset()", "Put the sign inside it")
            sign = self.reader.take("+", "-")
        return terms

    def product(self) -> Terms:
        terms = self.nesting()
        while sign := self.reader.take("*", "/"):
            right = self.nesting()
            if sign == "*":
                terms = _joined(terms, right, _crossed(terms, right))
            else:
                terms = _joined(terms, _crossed(_together(terms), right))
        return terms

    def nesting(self) -> Terms:
        terms = self.interaction()
        while self.reader.take("%in%"):
            terms = _crossed(terms, _together(self.interaction()))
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
            self.has_dot = True
            return {frozenset([term]): term for term in self.dot}
        if reader.next == "(" and not reader.at_condition:
            return reader.bracketed(self.sum)
        if reader.at_call and (call := reader.take(*CALLS)):
            return _terms(reader.bracketed(lambda: CALLS[call](reader)))
        if reader.at_number:
            raise reader.unexpected("a column")
        value = read_operand(reader)
        if not value.inputs:
            raise refusal("has a term with no column in it", "Remove that term")
        if not value.is_condition:
            return _terms([value])
        return _terms([Answer(value if isinstance(value, Function) else Function("I", value))])
