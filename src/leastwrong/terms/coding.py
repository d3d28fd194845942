"""Give each term its kind, once the table has said what each column holds."""

from collections import defaultdict
from dataclasses import replace

from leastwrong.terms.kinds.category import Category
from leastwrong.terms.kinds.number import Flag, Number
from leastwrong.terms.kinds.power import Power
from leastwrong.terms.kinds.product import Product, product_of
from leastwrong.terms.term import Columns, Grouping, Term


def coded(terms: list[Term], columns: Columns, intercept: bool) -> list[Term]:
    """Text becomes a category, and each grouping has a reference wherever R's `lm` takes one.

    That is where the rest of its term is already in the model, or the intercept if it is alone.
    """
    kinds = {name: c.kind for name, c in columns.items() if c.kind in ("category", "flag")}
    if not kinds and all(type(term) is Number for term in terms):
        return terms
    categories = (part for term in terms for part in term.parts if isinstance(part, Category))
    firsts = {category.name: category.first for category in categories if category.first}
    found: list[Term] = []
    earlier: list[set[str]] = []
    has_constant = intercept
    for term in terms:
        parts, labels = [], {part.label for part in term.parts}
        for part in term.parts:
            kind = kinds.get(part.name) if isinstance(part, Number) else None
            if kind == "flag" and part is term and has_constant:
                part = Flag(part.label)
            elif kind or isinstance(part, Category):
                part = Category(part.label, first=firsts.get(part.label))
            if isinstance(part, Grouping):
                if others := labels - {part.label}:
                    part = part.with_reference(any(others <= before for before in earlier))
                else:
                    part = part.with_reference(has_constant)
                    has_constant = True  # all its levels together stand in for an intercept
            parts.append(part)
        found.append(product_of(parts))
        earlier.append(labels)
    return found


def with_powers(terms: list[Term], degree: int) -> list[Term]:
    """Each column of numbers is followed by its powers."""
    found = []
    for term in terms:
        found.append(term)
        if type(term) is Number:
            found += [Power(term, power) for power in range(2, degree + 1)]
    return found


def with_centring(terms: list[Term], allowed: bool) -> list[Term]:
    """Centring powers changes nothing only if every lower power, down to 1, is there too."""
    powers: defaultdict[Term, set[int]] = defaultdict(set)
    for term in terms:
        powers[term.base].add(term.degree)
    centred = {base for base, own in powers.items() if allowed and len(own) == max(own) > 1}

    def settled(term: Term) -> Term:
        if isinstance(term, Product):
            return Product(tuple(p.raw if isinstance(p, Power) else p for p in term.parts))
        if term.base not in centred:
            return term
        return replace(term if isinstance(term, Power) else Power(term, 1), centred=True)

    return list(map(settled, terms))
