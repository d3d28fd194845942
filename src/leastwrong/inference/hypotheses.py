"""Read a hypothesis about the coefficients: a whole term, or equations such as `tv = 2 * radio`."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from leastwrong.errors import LeastwrongError
from leastwrong.tables.names import folded, nearest_name
from leastwrong.terms.design import Design
from leastwrong.wording import listed, quoted

CONSTANT = -1  # stands for the place of a plain number in an equation
type Linear = dict[int, float]  # a multiple of the coefficient in each place

_NUMBER = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WRAPPED = re.compile(
    r"(?:c|factor|as\.factor|poly|relevel)\(([^(),]*)(?:,[^()]*(?:\([^()]*\))?)?\)"
)
_MOST_CHARACTERS, _MOST_BRACKETS = 20_000, 100


class Hypothesis(NamedTuple):
    whole: list[int]  # the places of the terms that are to be zero
    equations: list[Linear]  # each is to be zero


def _plainly(name: str) -> frozenset[str]:
    """What the spellings of one term have in common."""
    text = "".join(folded(name).replace("`", "").split())
    return frozenset(_WRAPPED.sub(r"\1", _WRAPPED.sub(r"\1", text)).split(":"))


class Names:
    """What the terms and coefficients of a design are called."""

    def __init__(self, design: Design, estimated: Collection[int]) -> None:
        self._design, self._estimated = design, set(estimated)

    @cached_property
    def wholes(self) -> dict[str, list[int]]:
        """The estimated places of each term as a formula has it."""
        found: dict[str, list[int]] = {}
        terms = self._design.plan.terms
        for place, k in enumerate(self._design.by_slot(list(range(len(terms)))).tolist(), 1):
            found.setdefault(terms[k].whole, []).extend([place] * (place in self._estimated))
        return found

    def term(self, text: str) -> list[int] | None:
        """A spline may go by the name of its column."""
        if text in self.wholes:
            return self.wholes[text]
        splines = {t.subject: t.whole for t in self._design.plan.features if t.base is not t}
        for names in (dict(zip(self.wholes, self.wholes, strict=True)), splines):
            if found := [
                whole for name, whole in names.items() if _plainly(name) == _plainly(text)
            ]:
                return self.wholes[found[0]]
        return None

    @cached_property
    def _coefficients(self) -> dict[str, int | None]:
        """None for a reference level, whose coefficient is zero."""
        design, found = self._design, dict[str, int | None]()
        for term in (
            t for t in design.plan.grouped if t.groupings[0].has_reference and not t.parts[1:]
        ):
            found[term.column_name([design.firsts[term.label]])] = None
        found |= {name: places[0] for name, places in self.wholes.items() if len(places) == 1}
        found |= {"intercept": 0, "(Intercept)": 0}
        found |= {name: place for place, name in enumerate(design.names, 1)}
        return {name.lower(): place for name, place in found.items()} | found

    def coefficient(self, text: str) -> tuple[str, Linear] | None:
        """The longest name that `text` starts with."""
        if quoted_name := re.match("`([^`]+)`", text):
            spellings = [(quoted_name[0], quoted_name[0]), (quoted_name[0], quoted_name[1])]
        else:
            ends = (end.start() for end in re.finditer(r"(?<!\w)|(?!\w)", text[:300]))
            spellings = [(text[:end], text[:end]) for end in sorted(ends, reverse=True) if end]
        for typed, name in spellings:
            for key in (key for key in (name, name.lower()) if key in self._coefficients):
                if (place := self._coefficients[key]) is not None and place not in self._estimated:
                    raise LeastwrongError(
                        f"{quoted(name)} was not estimated, so it cannot be tested. See the notes."
                    )
                return typed, {} if place is None else {place: 1.0}
        return None

    def unknown(self, text: str) -> LeastwrongError:
        word = re.split(r"[-+*/=,]", text)[0].strip() or text
        if places := self.term(word):
            names = listed((quoted(self._design.names[place - 1]) for place in places), 4)
            return LeastwrongError(
                f"{quoted(word)} has several coefficients: {names}. Name one in an equation, "
                "or test the whole term by its name alone."
            )
        if word in self._design.plan.absorbed:
            return LeastwrongError(
                f"{quoted(word)} is absorbed, and has no coefficients to test. Fit a model "
                "without it, and use lw.compare."
            )
        nearest = nearest_name(word, [*self.wholes, *self._design.names[:10_000]])
        advice = f"Its terms are {listed(map(quoted, self.wholes), 12) or 'the intercept alone'}."
        advice = advice if nearest is None else f"Did you mean {quoted(nearest)}?"
        return LeastwrongError(f"The model has no term or coefficient {quoted(word)}. {advice}")


def read_hypothesis(parts: list[str], names: Names) -> Hypothesis:
    """Commas join the parts of one, too."""
    if sum(map(len, parts)) > _MOST_CHARACTERS or any(p.count("(") > _MOST_BRACKETS for p in parts):
        raise LeastwrongError("The hypothesis is too long. Test a whole term, or use lw.compare.")
    found = Hypothesis([], [])
    for text in (piece for part in parts for piece in _pieces(part, names)):
        if (places := names.term(text)) is None:
            found.equations.extend(_Equations(text, names).read())
        elif not places:
            raise LeastwrongError(f"{quoted(text)} has no estimated coefficient. See the notes.")
        else:
            found.whole.extend(place for place in places if place not in found.whole)
    return found


def _pieces(text: str, names: Names) -> Iterator[str]:
    """Split at the commas that are in no brackets or name."""
    if names.term(text.strip()) is not None:
        yield text.strip()
        return
    start = depth = at = 0
    while at < len(text):
        if depth == 0 and text[at] == ",":
            yield text[start:at].strip()
            start = at + 1
        depth += (text[at] in "([") - (text[at] in ")]")
        at += len(named[0]) if (named := re.match("`[^`]*`", text[at:])) else 1
    yield text[start:].strip()


class _Equations:
    """Recursive descent on `a = b = c`, in which a side alone is taken to equal zero."""

    def __init__(self, text: str, names: Names) -> None:
        self._whole, self._left, self._names = text, text, names

    def read(self) -> list[Linear]:
        sides = [self._sum()]
        while self._take("==", "="):
            sides.append(self._sum())
        if self._left.strip():
            raise self._refusal(f"has {quoted(self._left.strip())} where +, - or = should be")
        equations = [_added(sides[0], side, -1) for side in sides[1:] or [{}]]
        if not all(any(each[place] for place in each if place != CONSTANT) for each in equations):
            raise self._refusal("says nothing of any coefficient")
        return equations

    def _refusal(self, cause: str) -> LeastwrongError:
        return LeastwrongError(
            f"The hypothesis {quoted(self._whole)} {cause}. Write it as 'a = 2 * b', "
            "or give the name of a term."
        )

    def _take(self, *signs: str) -> str:
        self._left = self._left.lstrip()
        sign = next(filter(self._left.startswith, signs), "")
        self._left = self._left.removeprefix(sign)
        return sign

    def _sum(self) -> Linear:
        total: Linear = {}
        sign = self._take("+", "-") or "+"
        while sign:
            total = _added(total, self._product(), 1 if sign == "+" else -1)
            sign = self._take("+", "-")
        return total

    def _product(self) -> Linear:
        value = self._operand()
        while sign := self._take("*", "/"):
            other = self._operand()
            if sign == "*" and value.keys() == {CONSTANT}:
                value, other = other, value
            if other.keys() != {CONSTANT} or (sign == "/" and not other[CONSTANT]):
                raise self._refusal("is not linear in the coefficients")
            value = _added({}, value, other[CONSTANT] ** (1 if sign == "*" else -1))
        return value

    def _operand(self) -> Linear:
        sign = -1 if self._take("-") else 1
        self._take()
        number, named = _NUMBER.match(self._left), self._names.coefficient(self._left)
        if named and len(named[0]) > len(number[0] if number else ""):
            self._take(named[0])
            return _added({}, named[1], sign)
        if number:
            return {CONSTANT: sign * float(self._take(number[0]))}
        if not self._take("("):
            raise self._names.unknown(self._left) if self._left else self._refusal("ends too soon")
        value = self._sum()
        if not self._take(")"):
            raise self._refusal("has a bracket that is not closed")
        return _added({}, value, sign)


def _added(ours: Linear, theirs: Linear, times: float) -> Linear:
    return {k: ours.get(k, 0.0) + times * theirs.get(k, 0.0) for k in ours | theirs}
