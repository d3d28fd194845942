"""The tokens of a formula, and the names and numbers that they spell."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from leastwrong.errors import LeastwrongError
from leastwrong.tables.names import find_column
from leastwrong.terms.term import Columns
from leastwrong.wording import quoted

MOST_DEGREE = 30
TRUE, FALSE = ("TRUE", "T", "True"), ("FALSE", "F", "False")
_MOST_DEPTH = 50
_NUMBER = r"(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
_TEXT = r"""(?:"[^"`]{0,99}"|'[^'`]{0,99}')"""
_TOKEN = rf"`[^`]+`|{_TEXT}|{_NUMBER}(?![\w.])|[\w.]+|\*\*|\S"


def refusal(cause: str, fix: str) -> LeastwrongError:
    return LeastwrongError(f"The formula {cause}. {fix}.")


class Reader:
    def __init__(self, text: str, columns: Columns, where: str, calls: Collection[str]) -> None:
        """`calls` are the functions that make terms, and so have no place in arithmetic."""
        tokens = ["^" if token == "**" else token for token in re.findall(_TOKEN, text)]
        self._tokens = ["", "", *reversed(tokens)]
        self.columns, self._where, self.calls = columns, where, calls
        self._depth = 0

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

    def take(self, *wanted: str) -> str:
        return self._tokens.pop() if self.next in wanted else ""

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise self.unexpected(token)

    def unexpected(self, wanted: str) -> LeastwrongError:
        found = f"has {quoted(self.next)}" if self.next else "ends"
        fix = "Put a name that has spaces or signs in `back quotes`"
        return refusal(f"{found} where {wanted} should be", fix)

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
        return find_column(self._tokens.pop().strip("`"), self.columns, self._where)

    def number(self) -> float:
        if not self.at_number:
            raise self.unexpected("a number")
        return float(self._tokens.pop())

    def text(self) -> str | None:
        """What stands between quotation marks, if such a token comes next."""
        return self._tokens.pop()[1:-1] if re.fullmatch(_TEXT, self.next) else None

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
