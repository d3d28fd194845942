"""The loops over located rows, compiled. The last bit of a prediction is as NumPy gives it."""

from collections.abc import Iterator

from leastwrong.jit.compiler import Floats, Int, Ints
from leastwrong.jit.language import INT, Code, Value

_RUN = 2_048  # rows, which stay in the cache while every slot meets every other
_TOGETHER = 4  # slots: their sums do not wait for one another


def locate(
    code: Code,
    values: Floats,
    size: Int,
    knots: Floats,
    last: Int,
    steps: Ints,
    depth: Int,
    nodes: Ints,
    shares: Floats,
) -> None:
    """A binary search of all the rows in step, with no branch to guess wrongly.

    `nodes` start as zeros. `knots` go on past the `last` interval, as infinities.
    """
    for level in code.range(0, depth):
        step = steps[level]
        for row in code.range(0, size):
            further = nodes[row] + step
            nodes[row] = further - code.emit("zext", (values[row] < knots[further]).raw, INT) * step
    for row in code.range(0, size):
        value, low = values[row], code.least(nodes[row], last)
        past = (value - knots[low]) / (knots[low + 1] - knots[low])
        past = code.least(code.greatest(past, 0.0), 1.0)
        node = code.choose(value.equals(value), low + 1, 0)
        nodes[row], nodes[size + row] = node, node + 1
        shares[row], shares[size + row] = code.constant(1.0) - past, past


def _tiles(
    code: Code, size: Value, first: Value, last: Value
) -> Iterator[tuple[Value, list[Value], list[Value]]]:
    """Loop over the rows, and over a few slots from `first` to `last` with a few of all before it.

    Gives the row, and where each of those slots starts.
    """
    for start in code.range(0, size, _RUN):
        stop = code.least(start + _RUN, size)
        for others in _groups(code, code.constant(0), last, _TOGETHER, size):
            for own in _groups(code, first, last, 2, size):
                for row in code.range(start, stop):
                    yield row, own, others


def _groups(code: Code, first: Value, last: Value, most: int, size: Value) -> Iterator[list[Value]]:
    """Loop over slots, so many at a time and then the rest one by one."""
    whole = first + (last - first) // most * most
    for begin, end, count in ((first, whole, most), (whole, last, 1)):
        for slot in code.range(begin, end, count):
            yield [(slot + k) * size for k in range(count)]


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
    for row, own, others in _tiles(code, size, first, last):
        nodes_here, shares_here, weight = nodes.at(row), shares.at(row), weights[row]
        lines = [strip.at((nodes_here[slot] - base) * width) for slot in own]
        amounts = [shares_here[slot] * weight for slot in own]
        for other in others:
            node, share = nodes_here[other], shares_here[other]
            for line, amount in zip(lines, amounts, strict=True):
                line[node] = line[node] + amount * share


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
    for row, own, others in _tiles(code, size, first, last):
        nodes_here, shares_here, total = nodes.at(row), shares.at(row), out[row]
        for slot in own:
            line = strip.at((nodes_here[slot] - base) * width)
            one, *rest = (line[nodes_here[other]] * shares_here[other] for other in others)
            total = total + shares_here[slot] * sum(rest, one)
        out[row] = total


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
