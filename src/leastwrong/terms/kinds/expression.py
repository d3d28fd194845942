"""Read arithmetic and conditions from a formula, by recursive descent: loosest binding first."""

import math
import re
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from leastwrong.terms.kinds.arithmetic import FUNCTIONS, Constant, Function, Operation
from leastwrong.terms.kinds.logic import COMPARISONS, Among, Choice, Extreme, Logic
from leastwrong.terms.kinds.number import Number
from leastwrong.terms.kinds.scaled import Scaled, Statistic
from leastwrong.terms.literals import MOMENTS, read_answer, read_number, read_numbers
from leastwrong.terms.syntax import FALSE, TRUE, Reader, refusal
from leastwrong.terms.term import Term
from leastwrong.terms.whole_columns import Distribution
from leastwrong.wording import listed, quoted

_FLAGS = {"yes": 1.0, "true": 1.0, "y": 1.0, "no": 0.0, "false": 0.0, "n": 0.0}
_MOST_LISTED = 50  # numbers after %in%, each of which nests the condition deeper


def read_expression(reader: Reader) -> Term:
    return _chain(reader, ("|",), _conjunction, Logic)


def _conjunction(reader: Reader) -> Term:
    return _chain(reader, ("&",), _negation, Logic)


def _negation(reader: Reader) -> Term:
    with reader.nesting():
        if reader.take("!"):
            reader.deeper()
            return Logic("!", (_negation(reader),))
    return _comparison(reader)


def _comparison(reader: Reader) -> Term:
    left = _sum(reader)
    if not (sign := reader.take(*COMPARISONS, "%in%")):
        return left
    if left.column and reader.columns[left.column].kind == "category":
        return _among_levels(reader, left.column, sign)
    unit = left.measure(reader.columns).unit
    if sign != "%in%":
        return Logic(sign, (left, _compared(reader, left, unit)))
    if len(numbers := read_numbers(reader, unit, "values")) > _MOST_LISTED:
        raise refusal(f"has over {_MOST_LISTED} values after %in%", "Use cut() or C()")
    each = (Logic("==", (left, Constant(number))) for number in numbers)
    return reduce(lambda either, other: Logic("|", (either, other)), each)


def _compared(reader: Reader, left: Term, unit: str) -> Term:
    """What stands to the right of a comparison of numbers."""
    if unit in MOMENTS and (reader.at_text or reader.at_number):
        return Constant(read_number(reader, unit, "value"), unit)
    if (text := reader.text()) is None:
        return _sum(reader)
    if left.column and reader.columns[left.column].kind == "flag" and text.lower() in _FLAGS:
        return Constant(_FLAGS[text.lower()])
    if left.column and reader.columns[left.column].kind == "empty":
        raise refusal(f"compares {quoted(left.label)}, which is empty", "Fill it in, or drop it")
    raise refusal(
        f"compares {quoted(left.label)}, which holds numbers, with the text {quoted(text)}",
        "Write a number without quotes",
    )


def _among_levels(reader: Reader, name: str, sign: str) -> Term:
    if sign not in ("==", "!=", "%in%"):
        raise refusal(f"uses {sign} on the text of {quoted(name)}", "Use ==, != or %in%")
    among = Among(name, tuple(reader.levels(name) if sign == "%in%" else [reader.level(name)]))
    return Logic("!", (among,)) if sign == "!=" else among


def _sum(reader: Reader) -> Term:
    return _chain(reader, ("+", "-"), _product, Operation)


def _product(reader: Reader) -> Term:
    return _chain(reader, ("*", "/"), _signed, Operation)


def _chain(
    reader: Reader,
    signs: tuple[str, ...],
    operand: Callable[[Reader], Term],
    kind: Callable[[str, tuple[Term, ...]], Term],
) -> Term:
    with reader.nesting():
        value = operand(reader)
        while sign := reader.take(*signs):
            reader.deeper()
            value = kind(sign, (value, operand(reader)))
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
        return _call(reader, token)
    if token not in reader.columns and reader.take("pi", "np.pi", "math.pi"):
        return Constant(math.pi)
    if token not in reader.columns and len(token) > 1 and token in (*TRUE, *FALSE):
        return Constant(float(read_answer(reader)))
    if reader.at_text:
        raise refusal(
            f"has the text {token} where a number or a column should be",
            "Put a column's name in `back quotes`, and use a condition by itself as a category",
        )
    return Number(reader.name())


def _call(reader: Reader, token: str) -> Term:
    name = re.sub(r"^(np|numpy|math)\.", "", token)
    if (read := _CALLS.get(_SYNONYMS.get(name, name))) is None:
        known = listed([*_CALLS, *reader.calls], 50)
        raise refusal(
            f"cannot use {quoted(token)} as a function there",
            f"It knows {known}, and a column with brackets goes in `back quotes`",
        )
    reader.expect(token)
    return reader.bracketed(lambda: read(reader))


def _function(name: str, reader: Reader) -> Term:
    value = read_expression(reader)
    if name != "log" or not reader.take(","):
        return Function(name, value)
    reader.keyword("base")
    base = read_expression(reader)
    if base.label in ("2", "10"):
        return Function(f"log{base.label}", value)
    return Function("I", Operation("/", (Function("log", value), Function("log", base))))


def _arguments(reader: Reader, name: str, fewest: int, most: float) -> tuple[Term, ...]:
    found = [read_expression(reader)]
    with reader.nesting():
        while reader.take(","):
            reader.deeper()
            found.append(read_expression(reader))
    if not fewest <= len(found) <= most:
        wanted = f"{fewest}{' or more' * (most > fewest)}"
        raise refusal(f"gives {name}() {len(found)} of its arguments", f"It takes {wanted}")
    return tuple(found)


def _scaled(name: str, lost_dof: int | None, reader: Reader) -> Term:
    """R's `scale` divides by n - 1 and patsy's `standardize` by n. None leaves the units alone."""
    start, value = reader.position, read_expression(reader)
    wanted = {"center": True, "scale": lost_dof is not None}
    while name == "scale" and reader.take(","):
        if not (option := reader.keyword(*wanted)):
            raise reader.unexpected("center = or scale =")
        wanted[option] = read_answer(reader)
    call, seen = f"{name}({reader.typed_since(start)})", reader.distribution(value)
    centre = seen.mean if wanted["center"] else 0.0
    unit = seen.deviation(centre, lost_dof or 0) if wanted["scale"] else 1.0
    if not unit or (wanted["scale"] and len(seen.values) < 2):
        raise refusal(f"cannot scale {quoted(value.label)}, which never varies", "Leave it out")
    return Scaled(call, value, centre, unit)


def _statistic(name: str, reader: Reader) -> Term:
    """Of the values that are not blank, whether or not `na.rm` says so."""
    start, value = reader.position, read_expression(reader)
    call, seen = f"{name}({reader.typed_since(start)})", reader.distribution(value)
    if reader.take(","):
        if not reader.keyword("na.rm"):
            raise refusal(f"gives {name}() more than a column", "Use pmax or pmin for each row's")
        read_answer(reader)
    return Statistic(call, _STATISTICS[name](seen))


def _as_number(reader: Reader) -> Term:
    value = read_expression(reader)
    return Function("I", Operation("*", (value, Constant(1)))) if value.is_condition else value


def _quoted_name(reader: Reader) -> Term:
    if (text := reader.text()) is None:
        raise reader.unexpected("a name in quotes")
    return Number(reader.find(text))


_STATISTICS: dict[str, Callable[[Distribution], float]] = {
    "mean": lambda seen: seen.mean,
    "median": lambda seen: float(seen.quantiles(np.array(0.5))),
    "sd": lambda seen: seen.deviation(seen.mean, 1),
    "min": lambda seen: float(seen.values[0]),
    "max": lambda seen: float(seen.values[-1]),
}
# Each reads what stands between the function's brackets.
_CALLS: dict[str, Callable[[Reader], Term]] = {
    **{name: partial(_function, name) for name in FUNCTIONS},
    "ifelse": lambda reader: Choice(*_arguments(reader, "ifelse", 3, 3)),
    "pmax": lambda reader: Extreme(True, _arguments(reader, "pmax", 2, math.inf)),
    "pmin": lambda reader: Extreme(False, _arguments(reader, "pmin", 2, math.inf)),
    "power": lambda reader: Function("I", Operation("^", _arguments(reader, "power", 2, 2))),
    "square": lambda reader: Function("I", Operation("^", (read_expression(reader), Constant(2)))),
    "scale": partial(_scaled, "scale", 1),
    "standardize": partial(_scaled, "standardize", 0),
    "center": partial(_scaled, "center", None),
    **{name: partial(_statistic, name) for name in _STATISTICS},
    "as.numeric": _as_number,
    "Q": _quoted_name,
}
_SYNONYMS = {"where": "ifelse", "maximum": "pmax", "minimum": "pmin", "absolute": "abs"}
