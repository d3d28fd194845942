"""Compiled jobs on rows that each belong to one of many groups.

A row is made a few vectors: 1, its columns, and zeros. Each group has a record of such lines.
"""

import operator
from collections.abc import Callable, Iterator
from functools import cache, reduce
from typing import Any

import numpy as np

from leastwrong.jit import columns
from leastwrong.jit.columns import BLOCK, PITCH
from leastwrong.jit.compiler import Floats, Int, Ints, compiled
from leastwrong.jit.language import LANES, Code, Value
from leastwrong.moments.block import Block
from leastwrong.moments.moments import Array, Indices

# The lines of a record of sums, before those of the cross-products.
_ORIGIN, _LOW, _HIGH, _ROWS, _CROSS = range(5)


def _padded(width: int) -> int:
    return -(-(1 + width) // LANES) * LANES


def _rows(
    code: Code, width: int, layout: Value, size: Value, scale: Value, scratch: Value
) -> Iterator[tuple[Value, list[Value]]]:
    """Loop over the rows, giving each one's number and its rescaled values."""
    for start in code.range(0, size, BLOCK):
        rows = code.least(size - start, BLOCK)
        for j, source in columns.read_block(
            code, layout, code.constant(width), start, rows, scratch
        ):
            ahead, times = columns.upcoming(layout, j, start + BLOCK), scale[j].broadcast()
            for i in code.range(0, rows, LANES):
                ahead.at(i).prefetch()
                scratch.store(j * PITCH + i, source.load(i) * times)
        for i in code.range(0, rows):
            yield start + i, [code.constant(1.0), *(scratch[i + j * PITCH] for j in range(width))]


@cache
def _summing(width: int) -> Callable[..., None]:
    line = _padded(width)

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
        for row, values in _rows(code, width, layout, size, scale, scratch):
            group, weight = codes[row], weights[row * weight_step]
            blank = reduce(operator.add, (value * 0 for value in values))
            with code.when(group > -1), code.when(weight + blank > 0):
                record = records.at(group * ((_CROSS + 1 + width) * line))
                record[_ROWS * line] += 1
                shifted = [value - record[j] for j, value in enumerate(values)]
                for at in range(0, line, LANES):
                    own, low, high = (
                        code.vector(values[at : at + LANES]),
                        _LOW * line + at,
                        _HIGH * line + at,
                    )
                    record.store(low, code.least(own, record.load(low)))
                    record.store(high, code.greatest(own, record.load(high)))
                    weighted = (own - record.load(at)) * weight
                    for j, value in enumerate(shifted[: at + LANES]):
                        place = (_CROSS + j) * line + at
                        record.store(place, code.multiply_add(value, weighted, record.load(place)))

    return kernel


def _reading(block: Block, exponent: Indices) -> tuple[Any, ...]:
    scratch = columns.scratch_for(len(exponent))
    return columns.describe(block.pieces), block.size, np.ldexp(1.0, -exponent), scratch


def summed(
    block: Block, codes: Indices, origins: Array, exponent: Indices
) -> tuple[Array, Indices, Array, Array]:
    """Each group's cross-products, rows, lows and highs."""
    (width, count), scale = origins.shape, np.ldexp(1.0, -exponent)[:, None]
    shape = count, _CROSS + 1 + width, _padded(width)
    records = columns.aligned_zeros(int(np.prod(shape))).reshape(shape)
    records[:, _ORIGIN, 1 : 1 + width] = (origins * scale).T
    records[:, _LOW], records[:, _HIGH] = np.inf, -np.inf
    weights = np.ones(1) if block.weights is None else np.ascontiguousarray(block.weights)
    step = int(block.weights is not None)
    compiled(_summing(width))(*_reading(block, exponent), codes, weights, step, records)
    cross = np.empty((1 + width, 1 + width, count))
    for j in range(1 + width):
        cross[j, j:] = cross[j:, j] = records[:, _CROSS + j, j : 1 + width].T
    low, high = (records[:, end, 1 : 1 + width].T / scale for end in (_LOW, _HIGH))
    return cross, records[:, _ROWS, 0].astype(np.int64), low, high


def packed(origins: Array, matrices: Array) -> Array:
    """Each group's record: its rescaled origins, and a line of its matrix for each column."""
    width, count = origins.shape
    shape = count, 2 + width, _padded(width)
    records = columns.aligned_zeros(int(np.prod(shape))).reshape(shape)
    records[:, _ORIGIN, 1 : 1 + width] = origins.T
    records[:, 1:, : matrices.shape[1]] = matrices.transpose(2, 0, 1)
    return records


@cache
def _combining(width: int) -> Callable[..., None]:
    line = _padded(width)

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
        but_first = code.vector([code.constant(float(lane > 0)) for lane in range(LANES)])
        for row, values in _rows(code, width, layout, size, scale, scratch):
            record = records.at(code.greatest(codes[row], 0) * ((2 + width) * line))
            shifted, total = [value - record[j] for j, value in enumerate(values)], code.zeros()
            for at in range(0, line, LANES):
                sums = code.zeros()
                for j, value in enumerate(shifted):
                    sums = code.multiply_add(value, record.load((1 + j) * line + at), sums)
                if not at:
                    firsts[row], sums = code.first(sums), sums * but_first
                total = code.multiply_add(sums, sums, total)
            squares[row] = code.total(total)

    return kernel


def combined(
    block: Block, codes: Indices, exponent: Indices, records: Array
) -> tuple[Array, Array]:
    firsts, squares = np.empty((2, block.size))
    compiled(_combining(len(exponent)))(*_reading(block, exponent), codes, records, firsts, squares)
    return firsts, squares
