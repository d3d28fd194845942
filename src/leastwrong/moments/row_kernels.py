"""Compiled jobs on the rows of a large table. The first two give NumPy's result, bit for bit."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.jit import columns
from leastwrong.jit.columns import BLOCK
from leastwrong.jit.compiler import Floats, Int, Ints, compiled
from leastwrong.jit.language import LANES, REGISTERS, Code, Value
from leastwrong.moments.moments import Array, Indices, Shift

_TALL, _GROUP = 3 * LANES, 8 if REGISTERS >= 32 else 3  # rows and columns that fit the registers


def _vectors(
    code: Code, layout: Value, j: Value, source: Value, start: Value, rows: Value
) -> Iterator[tuple[Value, Value]]:
    """Loop over one column of a block, and fetch the next block meanwhile."""
    ahead = columns.upcoming(layout, j, start + BLOCK)
    for i in code.range(0, rows, LANES):
        ahead.at(i).prefetch()
        yield start + i, source.load(i)


def _combine(
    code: Code,
    layout: Ints,
    width: Int,
    size: Int,
    scale: Floats,
    origin: Floats,
    scratch: Floats,
    slopes: Floats,
    sums: Floats,
) -> None:
    for start in code.range(0, size, BLOCK):
        rows = code.least(size - start, BLOCK)
        for j, source in columns.read_block(code, layout, width, start, rows, scratch):
            times, less, slope = scale[j].broadcast(), origin[j].broadcast(), slopes[j].broadcast()
            for i, x in _vectors(code, layout, j, source, start, rows):
                sums.store(i, sums.load(i) + (x * times - less) * slope)


def _shift(
    code: Code,
    layout: Ints,
    width: Int,
    size: Int,
    scale: Floats,
    origin: Floats,
    scratch: Floats,
    out: Floats,
    pitch: Int,
    ends: Floats,
) -> None:
    for start in code.range(0, size, BLOCK):
        rows = code.least(size - start, BLOCK)
        for j, source in columns.read_block(code, layout, width, start, rows, scratch):
            times, less, own = scale[j].broadcast(), origin[j].broadcast(), ends.at(j * (3 * LANES))
            low, high, blank = (code.variable(own.load(k * LANES)) for k in range(3))
            for i, x in _vectors(code, layout, j, source, start, rows):
                low.value, high.value = code.least(x, low.value), code.greatest(x, high.value)
                blank.value += x - x
                out.store(j * pitch + i, x * times - less)
            for k, end in enumerate((low, high, blank)):
                own.store(k * LANES, end.value)


def _reading(pieces: Sequence[NDArray[Any]], shift: Shift) -> tuple[Any, ...]:
    layout = columns.describe(pieces)
    scratch = columns.scratch_for(len(layout))
    return layout, len(layout), len(pieces[0]), shift.scale, shift.origin * shift.scale, scratch


def combined(pieces: Sequence[NDArray[Any]], shift: Shift, start: float, slopes: Array) -> Array:
    sums = np.full(len(pieces[0]) + LANES, start)
    compiled(_combine)(*_reading(pieces, shift), slopes, sums)
    return sums[:-LANES]


def shifted(pieces: Sequence[NDArray[Any]], shift: Shift) -> tuple[Array, Array, Array]:
    size, width = len(pieces[0]), len(shift.origin)
    out, ends = np.empty((1 + width, size + LANES)), np.empty((width, 3, LANES))
    out[0], ends[:] = 1, np.array([[np.inf], [-np.inf], [0]])
    compiled(_shift)(*_reading(pieces, shift), out[1:], size + LANES, ends)
    blank = ends[:, 2].sum(axis=1)
    return out[:, :size].T, ends[:, 0].min(axis=1) + blank, ends[:, 1].max(axis=1) + blank


def _lengths(
    code: Code,
    matrix: Floats,
    pitch: Int,
    size: Int,
    factor: Floats,
    depths: Ints,
    groups: Int,
    width: Int,
    block: Floats,
    out: Floats,
) -> None:
    for start in code.range(0, size, _TALL):
        # A strip of the rows is packed, to stay in the first-level cache for all the groups.
        for j in code.range(0, width):
            column = matrix.at(j * pitch + start)
            column.at(4 * _TALL).prefetch()
            for v in range(0, _TALL, LANES):
                block.store(j * _TALL + v, column.at(v).load_first(size - start - v))
        totals = [code.variable(code.zeros()) for _ in range(0, _TALL, LANES)]
        for group in code.range(0, groups):
            sums = [[code.variable(code.zeros()) for _ in totals] for _ in range(_GROUP)]
            for j in code.range(0, depths[group]):
                values = [block.at(j * _TALL).load(v) for v in range(0, _TALL, LANES)]
                for k, row in enumerate(sums):
                    weight = factor.at((group * width + j) * _GROUP)[k].broadcast()
                    for total, x in zip(row, values, strict=True):
                        total.value = code.multiply_add(x, weight, total.value)
            for row in sums:
                for total, part in zip(totals, row, strict=True):
                    total.value = code.multiply_add(part.value, part.value, total.value)
        for v, total in enumerate(totals):
            out.store(start + v * LANES, total.value)


def packed(factor: Array) -> tuple[Array, Indices]:
    """A factor's columns in groups, and the row at which each group's zeros begin."""
    width, groups = len(factor), -(-factor.shape[1] // _GROUP)
    padded = np.zeros((width, groups * _GROUP))
    padded[:, : factor.shape[1]] = factor
    grouped = np.ascontiguousarray(padded.reshape(width, groups, _GROUP).transpose(1, 0, 2))
    return grouped, width - np.argmax(grouped[:, ::-1].any(axis=2), axis=1)


def squared_lengths(matrix: Array, grouped: Array, depths: Indices) -> Array:
    """Of each row of a column-order `matrix` times the factor, whose zeros cost nothing."""
    size, width = len(matrix), grouped.shape[1]
    out, block = np.empty(size + _TALL), columns.aligned_zeros(width * _TALL)
    compiled(_lengths)(
        matrix, matrix.strides[1] // 8, size, grouped, depths, len(depths), width, block, out
    )
    return out[:size]
