"""Compiled jobs on rows that each belong to one of many groups.

Each group has a record, made of lines that are as long as a row, padded to whole vectors.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import batched
from typing import Any

import numpy as np

from leastwrong.jit import columns
from leastwrong.jit.columns import BLOCK, PITCH
from leastwrong.jit.compiler import Floats, Int, Ints, compiled
from leastwrong.jit.language import LANES, REGISTERS, Code, Value
from leastwrong.moments.block import Block
from leastwrong.moments.moments import Array, Indices

# The lines of a record of sums. The last is followed by one for each column's cross-products.
_ORIGIN, _LOW, _HIGH, _COUNTS, _SUMS = range(5)


def _padded(width: int) -> int:
    return -(-width // LANES) * LANES


def _blocks(
    code: Code, width: int, layout: Value, size: Value, scale: Value, scratch: Value
) -> Iterator[tuple[Value, Value, Value]]:
    """Loop over blocks: where each starts, its rows, and their rescaled values row by row.

    After those comes a zero for each row, or NaN if it has a blank.
    """
    line, by_row = _padded(width), scratch.at((width + 2 * LANES) * PITCH)
    for start in code.range(0, size, BLOCK):
        rows = code.least(size - start, BLOCK)
        for j, source in columns.read_block(
            code, layout, code.constant(width), start, rows, scratch
        ):
            ahead, times = columns.upcoming(layout, j, start + BLOCK), scale[j].broadcast()
            for i in code.range(0, rows, 4 * LANES):
                ahead.at(i).prefetch()
                ahead.at(i + 2 * LANES).prefetch()
                last = (rows - 1) // LANES * LANES
                places = [code.least(i + k * LANES, last) for k in range(4)]
                values = [source.load(place) * times for place in places]
                for place, own in zip(places, values, strict=True):
                    scratch.store(j * PITCH + place, own)
        for i in code.range(0, rows, LANES):
            blank = code.zeros()
            for at in range(0, line, LANES):
                square = [
                    scratch.at(i).load(j * PITCH) if j < width else code.zeros()
                    for j in range(at, at + LANES)
                ]
                for own in square:
                    blank = code.multiply_add(own, code.zeros(), blank)
                for k, own in enumerate(code.transpose(square)):
                    by_row.at(i * line).store(k * line + at, own)
            by_row.at(i).store(BLOCK * line, blank)
        yield start, rows, by_row


@cache
def _summing(width: int) -> Callable[..., None]:
    line, length = _padded(width), (_SUMS + 1 + width) * _padded(width)

    def changes(
        code: Code, record: Value, row: Value, weight: Value
    ) -> Iterator[tuple[int, Value]]:
        counted = code.vector([code.constant(1.0), weight])
        yield _COUNTS * line, record.load(_COUNTS * line) + counted
        for at in range(0, line, LANES):
            own = row.load(at)
            low = _LOW * line + at
            high = _HIGH * line + at
            sums = _SUMS * line + at
            weighted = (own - record.load(at)) * weight
            yield low, code.least(own, record.load(low))
            yield high, code.greatest(own, record.load(high))
            yield sums, record.load(sums) + weighted
            for j in range(min(width, at + LANES)):
                value, place = row[j].broadcast() - record[j].broadcast(), sums + (1 + j) * line
                yield place, code.multiply_add(value, weighted, record.load(place))

    def kernel(
        code: Code,
        layout: Ints,
        size: Int,
        scale: Floats,
        scratch: Floats,
        codes: Ints,
        weights: Floats,
        weight_step: Int,
        records: Floats,
    ) -> None:
        for start, rows, by_row in _blocks(code, width, layout, size, scale, scratch):
            for i in code.range(0, rows):
                group, weight = codes[start + i], weights[(start + i) * weight_step]
                with code.when(group > -1), code.when(weight + by_row[i + BLOCK * line] > 0):
                    record = records.at(group * length)
                    # Some processors hold up a load that follows a store, so each come in runs.
                    each = changes(code, record, by_row.at(i * line), weight)
                    for run in batched(each, REGISTERS - 4, strict=False):
                        for place, value in run:
                            record.store(place, value)

    return kernel


def _reading(block: Block, exponent: Indices) -> tuple[Any, ...]:
    scratch = columns.scratch_for(2 * _padded(len(exponent)) + 1)
    return columns.describe(block.pieces), block.size, np.ldexp(1.0, -exponent), scratch


def _records(count: int, lines: int, width: int) -> Array:
    return columns.aligned_zeros(count * lines * _padded(width)).reshape(count, lines, -1)


def summed(
    block: Block, codes: Indices, origins: Array, exponent: Indices
) -> tuple[Array, Indices, Array, Array]:
    """Each group's cross-products, rows, lows and highs."""
    (width, count), scale = origins.shape, np.ldexp(1.0, -exponent)[:, None]
    records = _records(count, _SUMS + 1 + width, width)
    records[:, _ORIGIN, :width] = (origins * scale).T
    records[:, _LOW], records[:, _HIGH] = np.inf, -np.inf
    weights = np.ones(1) if block.weights is None else np.ascontiguousarray(block.weights)
    step = int(block.weights is not None)
    compiled(_summing(width))(*_reading(block, exponent), codes, weights, step, records)
    cross = np.empty((1 + width, 1 + width, count))
    rows, cross[0, 0] = records[:, _COUNTS, :2].T
    cross[0, 1:] = cross[1:, 0] = records[:, _SUMS, :width].T
    for j in range(1, 1 + width):
        cross[j, j:] = cross[j:, j] = records[:, _SUMS + j, j - 1 : width].T
    low, high = (records[:, end, :width].T / scale for end in (_LOW, _HIGH))
    return cross, rows.astype(np.int64), low, high


def packed(origins: Array, matrices: Array) -> Array:
    """Each group's record: its rescaled origins, and a line of its matrix for 1 and each column."""
    width, count = origins.shape
    records = _records(count, 2 + width, width)
    records[:, _ORIGIN, :width] = origins.T
    records[:, 1:, : matrices.shape[1]] = matrices.transpose(2, 0, 1)
    return records


@cache
def _combining(width: int) -> Callable[..., None]:
    line = _padded(width)

    def of_row(code: Code, record: Value, row: Value) -> tuple[Value, Value]:
        """Its first combination, and its squares in a vector."""
        shifted = [row[j].broadcast() - record[j].broadcast() for j in range(width)]
        sums = [record.load(line + at) for at in range(0, line, LANES)]
        for j, value in enumerate(shifted):
            own = record.at((2 + j) * line)
            sums = [code.multiply_add(value, own.load(k * LANES), s) for k, s in enumerate(sums)]
        others = code.shuffle(sums[0], code.zeros(), [LANES, *range(1, LANES)])
        squares = others * others
        for rest in sums[1:]:
            squares = code.multiply_add(rest, rest, squares)
        return code.first(sums[0]), squares

    def kernel(
        code: Code,
        layout: Ints,
        size: Int,
        scale: Floats,
        scratch: Floats,
        codes: Ints,
        records: Floats,
        firsts: Floats,
        squares: Floats,
    ) -> None:
        for start, rows, by_row in _blocks(code, width, layout, size, scale, scratch):
            for i in code.range(0, rows, LANES):
                found = []
                for k in range(LANES):
                    group = code.greatest(codes[code.least(start + i + k, size - 1)], 0)
                    found.append(
                        of_row(
                            code,
                            records.at(group * ((2 + width) * line)),
                            by_row.at((i + k) * line),
                        )
                    )
                firsts.store(start + i, code.vector([first for first, _ in found]))
                squares.store(start + i, code.totals([own for _, own in found]))

    return kernel


def combined(
    block: Block, codes: Indices, exponent: Indices, records: Array
) -> tuple[Array, Array]:
    firsts, squares = np.empty((2, block.size + LANES))
    codes = np.ascontiguousarray(codes)
    compiled(_combining(len(exponent)))(*_reading(block, exponent), codes, records, firsts, squares)
    return firsts[: block.size], squares[: block.size]
