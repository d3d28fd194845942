"""Read arithmetic from a formula, by recursive descent: loosest binding first."""

import math
import re
from collections.abc import Callable

from leastwrong.terms.kinds.arithmetic import FUNCTIONS, Constant, Function, Operation
from leastwrong.terms.kinds.number import Number
from leastwrong.terms.syntax import Reader, refusal
from leastwrong.terms.term import Term
from leastwrong.wording import listed, quoted


def read_expression(reader: Reader) -> Term:
    return _chain(reader, ("+", "-"), _product)


def _product(reader: Reader) -> Term:
    return _chain(reader, ("*", "/"), _signed)


def _chain(reader: Reader, signs: tuple[str, ...], operand: Callable[[Reader], Term]) -> Term:
    with reader.nesting():
        value = operand(reader)
        while sign := reader.take(*signs):
            reader.deeper()
            value = Operation(sign, (value, operand(reader)))
    return value


def _signed(reader: Reader) -> Term:
    with reader.nesting():
        if reader.take("-"):
            reader.deeper()
            return Operation("negate", (_signed(reader),))
        value = read_operand(reader)
        if not reader.take("^"):
            return value
        reader.deeper()
        return Operation("^", (value, _signed(reader)))


def read_operand(reader: Reader) -> Term:
    token = reader.next
    if token == "(":
        return reader.bracketed(lambda: read_expression(reader))
    if reader.at_number and math.isfinite(float(token)):
        return Constant(reader.number())
    if reader.at_call and re.fullmatch(r"[\w.]+", token):
        if not reader.take(*FUNCTIONS):
            known = listed([*FUNCTIONS, *reader.calls], 30)
            raise refusal(
                f"cannot use {quoted(token)} as a function there",
                f"It knows {known}, and a column with brackets goes in `back quotes`",
            )
        return Function(token, reader.bracketed(lambda: read_expression(reader)))
    if token not in reader.columns and reader.take("pi"):
        return Constant(math.pi)
    return Number(reader.name())
