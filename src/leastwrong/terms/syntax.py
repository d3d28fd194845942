"""The tokens of a formula, and the names and numbers that they spell."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from leastwrong.errors import LeastwrongError
from leastwrong.tables.names import find_column, folded
from leastwrong.terms.term import Term
from leastwrong.terms.whole_columns import Distribution, WholeColumns, not_numbers
from leastwrong.wording import listed, quoted, spelt

MOST_DEGREE = 30
TRUE, FALSE = ("TRUE", "T", "True"), ("FALSE", "F", "False")
_MOST_DEPTH = 50
_NUMBER = r"(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
_TEXT = r"""(?:"[^"`]{0,99}"|'[^'`]{0,99}')"""
_OPERATOR = r"\*\*|[<>=!]=|&&|\|\||%[a-z*/]{0,9}%"
_PACKAGE = r"(?:\w++::(?=\w))?"  # as in splines::ns
_TOKEN = rf"{_PACKAGE}(`[^`]+`|{_TEXT}|{_NUMBER}(?![\w.])|[\w.]+|{_OPERATOR}|\S)"
_SYNONYMS = {"**": "^", "&&": "&", "||": "|"}
_CONDITIONS = ("<", "<=", ">", ">=", "==", "!=", "&", "!")
_KNOWN_SIGNS = ("+", "-", "*", "/", ":", "^", "|", "~", "%in%")


def refusal(cause: str, fix: str) -> LeastwrongError:
    return LeastwrongError(f"The formula {cause}. {fix}.")


class Reader:
    def __init__(self, text: str, rows: WholeColumns, calls: Collection[str]) -> None:
        """`calls` are the functions that make terms, and so have no place in arithmetic."""
        self._text, self._matches = text, list(re.finditer(_TOKEN, text))
        tokens = [_SYNONYMS.get(match[1], match[1]) for match in self._matches]
        self._tokens = ["", "", *reversed(tokens)]
        self._rows, self.columns, self.calls = rows, rows.table.columns, calls
        self._depth = 0

    @property
    def position(self) -> int:
        """How many tokens have been taken."""
        return len(self._matches) + 2 - len(self._tokens)

    def typed_since(self, position: int) -> str:
        first, last = self._matches[position], self._matches[self.position - 1]
        return " ".join(self._text[first.start() : last.end()].replace("`", "").split())

    @property
    def next(self) -> str:
        """Empty at the end."""
        return self._tokens[-1]

    @property
    def at_call(self) -> bool:
        return self._tokens[-2] == "("

    @property
    def at_number(self) -> bool:
        return bool(re.fullmatch(_NUMBER, self.next))

    @property
    def at_text(self) -> bool:
        return bool(re.fullmatch(_TEXT, self.next))

    @property
    def at_condition(self) -> bool:
        """Whether the bracket that comes next, or else the one that is open, holds a condition."""
        depth = int(self.next != "(")
        for token in reversed(self._tokens):
            depth += (token == "(") - (token == ")")
            if not depth or (depth == 1 and token in _CONDITIONS):
                return bool(depth)
        return False

    def take(self, *wanted: str) -> str:
        return self._tokens.pop() if self.next in wanted else ""

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise self.unexpected(token)

    def unexpected(self, wanted: str) -> LeastwrongError:
        if (token := self.next) in _CONDITIONS:
            return refusal(f"has {token} outside a term", "Put a condition inside I(), as I(x > 3)")
        if token == "|":
            return refusal(
                "has a random effect, which is not fitted here",
                "Use --groups for rows that belong together, or absorb them: y ~ x | group",
            )
        if token == "=":
            return refusal(f"has = where {wanted} should be", "Compare with ==, as I(x == 3)")
        if re.fullmatch(r"%.*%|[$@;?\\]", token) and token not in _KNOWN_SIGNS:
            known = " ".join(_KNOWN_SIGNS)
            return refusal(f"uses the operator {token}, which is not known", f"Use {known}")
        word, sign = self._tokens[-1 - (token == ",") :: -1][:2]
        if sign == "=" and word not in self.columns:
            return refusal(f"has the argument {quoted(word)}, which is not known there", "Drop it")
        found = f"has {quoted(self.next)}" if self.next else "ends"
        return refusal(f"{found} where {wanted} should be", self._advice())

    def _advice(self) -> str:
        """Back quotes, if a column that needs them has a word of the formula in it."""
        words = {folded(match[1]) for match in self._matches}
        odd = (name for name in self.columns if not re.fullmatch(r"[\w.]+", name))
        if any(words.intersection(re.findall(r"[\w.]+", folded(name))) for name in odd):
            return "Put a name that has spaces or signs in `back quotes`"
        return "Correct it, or compute that column first"

    def keyword(self, *names: str) -> str:
        """Takes `name =`, if one of these comes next."""
        if name := self.take(*names):
            self.expect("=")
        return name

    def bracketed[T](self, inner: Callable[[], T]) -> T:
        self.expect("(")
        with self.nesting():
            self.deeper()
            result = inner()
        self.expect(")")
        return result

    def name(self) -> str:
        if not re.fullmatch(r"`[^`]+`|[\w.]+", self.next):
            raise self.unexpected("a column")
        return self.find(self._tokens.pop().strip("`"))

    def find(self, name: str) -> str:
        return find_column(name, self.columns, self._rows.table.name)

    def level(self, name: str) -> str:
        """The level of that column that comes next, as the table spells it."""
        if (text := self.text()) is None:
            sign = -1 if self.take("-") else 1
            if not self.at_number:
                raise self.unexpected(f"a level of {quoted(name)} in quotes")
            text = spelt(sign * self.number())
        levels = self._rows.levels(name)
        for key in (str, folded):
            if found := [level for level in levels if key(level) == key(text)]:
                return found[0]
        raise refusal(
            f"names the level {quoted(text)}, which {quoted(name)} does not have",
            f"Its levels are {listed(map(quoted, levels), 12)}",
        )

    def levels(self, name: str) -> list[str]:
        """One, or several as `c("a", "b")` or `["a", "b"]`."""
        self.take("c")
        if not (bracket := self.take("(", "[")):
            return [self.level(name)]
        levels = [self.level(name)]
        while self.take(","):
            levels.append(self.level(name))
        self.expect(")" if bracket == "(" else "]")
        return levels

    def all_levels(self, name: str) -> list[str]:
        """R would make a blank of any that is not listed."""
        levels = self.levels(name)
        given = set(map(folded, levels))
        if missing := [own for own in self._rows.levels(name) if folded(own) not in given]:
            raise refusal(
                f"lists the levels of {quoted(name)} without {listed(map(quoted, missing))}",
                "List them all, or give only the first, as ref =",
            )
        return levels

    def distribution(self, value: Term) -> Distribution:
        for amount in value.amounts:
            if self.columns[amount.label].kind == "category":
                raise not_numbers(self._rows.table, amount.label)
        if not (value.inputs and len((seen := self._rows.distribution(value)).values)):
            raise refusal(f"needs values of {quoted(value.label)}, and no row has one", "Drop it")
        return seen

    def number(self) -> float:
        if not self.at_number:
            raise self.unexpected("a number")
        return float(self._tokens.pop())

    def text(self) -> str | None:
        """What stands between quotation marks, if such a token comes next."""
        return self._tokens.pop()[1:-1] if self.at_text else None

    def degree(self) -> int:
        if token := self.take(*map(str, range(1, MOST_DEGREE + 1))):
            return int(token)
        raise self.unexpected(f"a whole number from 1 to {MOST_DEGREE}")

    @contextmanager
    def nesting(self) -> Iterator[None]:
        """At its end, the depth is as it was before any call of `deeper`."""
        outer = self._depth
        yield
        self._depth = outer

    def deeper(self) -> None:
        self._depth += 1
        if self._depth > _MOST_DEPTH:
            raise refusal(f"is nested over {_MOST_DEPTH} deep", "Compute that column first")
