"""The loops over located rows, compiled. The last bit of a prediction is as NumPy gives it."""

from __future__ import annotations

from collections.abc import Iterator

from leastwrong.jit.compiler import Floats, Int, Ints
from leastwrong.jit.language import Code, Value

SEARCH_STEPS = 6  # which tell 64 intervals apart
_RUN = 2_048  # rows, which stay in the cache while every slot meets every other
_TOGETHER = 4  # slots: their sums do not wait for one another


def locate(
    code: Code, values: Floats, size: Int, knots: Floats, last: Int, nodes: Ints, shares: Floats
) -> None:
    """A search with no branch. `knots` go on past the `last` interval, as infinities."""
    for row in code.range(0, size):
        value, low = values[row], code.constant(0)
        for step in (1 << power for power in reversed(range(SEARCH_STEPS))):
            low = code.choose(value < knots[low + step], low, low + step)
        low = code.least(low, last)
        past = (value - knots[low]) / (knots[low + 1] - knots[low])
        past = code.least(code.greatest(past, 0.0), 1.0)
        node = code.choose(value.equals(value), low + 1, 0)
        nodes[row], nodes[size + row] = node, node + 1
        shares[row], shares[size + row] = code.constant(1.0) - past, past


def _meetings(
    code: Code, size: Value, first: Value, last: Value
) -> Iterator[tuple[Value, Value, list[Value]]]:
    """Loop over the rows, the slots from `first` to `last`, and a few of all those before `last`.

    Gives the row, and the places of those slots in it.
    """
    whole = last // _TOGETHER * _TOGETHER
    for start in code.range(0, size, _RUN):
        stop = code.least(start + _RUN, size)
        for begin, end, step in ((0, whole, _TOGETHER), (whole, last, 1)):
            for other in code.range(begin, end, step):
                others = [(other + k) * size for k in range(step)]
                for slot in code.range(first, last):
                    own = slot * size
                    for row in code.range(start, stop):
                        yield row, own + row, [place + row for place in others]


def cross(
    code: Code,
    nodes: Ints,
    shares: Floats,
    size: Int,
    first: Int,
    last: Int,
    base: Int,
    width: Int,
    strip: Floats,
    weights: Floats,
) -> None:
    for row, own, others in _meetings(code, size, first, last):
        line, amount = strip.at((nodes[own] - base) * width), shares[own] * weights[row]
        for other in others:
            cell = line.at(nodes[other])
            cell[0] = cell[0] + amount * shares[other]


def quadratic(
    code: Code,
    nodes: Ints,
    shares: Floats,
    size: Int,
    first: Int,
    last: Int,
    base: Int,
    width: Int,
    strip: Floats,
    out: Floats,
) -> None:
    for row, own, others in _meetings(code, size, first, last):
        line = strip.at((nodes[own] - base) * width)
        total, *rest = (line[nodes[other]] * shares[other] for other in others)
        out[row] = out[row] + shares[own] * sum(rest, total)


def _entries(code: Code, size: Value, slots: Value) -> Iterator[tuple[Value, Value]]:
    """Loop over each row and its place in each slot."""
    for slot in code.range(0, slots):
        for row in code.range(0, size):
            yield row, slot * size + row


def times(
    code: Code, nodes: Ints, shares: Floats, size: Int, slots: Int, heights: Floats, out: Floats
) -> None:
    for row, place in _entries(code, size, slots):
        out[row] = out[row] + heights[nodes[place]] * shares[place]


def sums(
    code: Code, nodes: Ints, shares: Floats, size: Int, slots: Int, values: Floats, out: Floats
) -> None:
    for row, place in _entries(code, size, slots):
        cell = out.at(nodes[place])
        cell[0] = cell[0] + values[row] * shares[place]
