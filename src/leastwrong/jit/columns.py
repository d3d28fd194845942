"""Read float columns of any order and stride inside a kernel, a block of rows at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.jit.language import FLOAT, LANES, SINGLE, Code, Value

BLOCK = 128  # rows: thirty-two columns of them fit the first-level cache
PITCH = BLOCK + 8  # an odd number of cache lines, so that columns do not evict one another
_ADDRESS, _STRIDE, _ITEM, _GROUP, _AHEAD, _FIELDS = range(6)


def describe(pieces: Sequence[NDArray[Any]]) -> NDArray[np.int64]:
    """Where each column of these matrices lies in memory.

    Columns that lie side by side in a row are read in groups. The first of a group holds its
    size, and the others hold zero.
    """
    layout: list[list[int]] = []
    first, follower = 0, (0, 0, 0)
    for piece in pieces:
        start, (down, across), item = piece.ctypes.data, piece.strides, piece.itemsize
        for address in (start + j * across for j in range(piece.shape[1])):
            if down == item or (address, down, item) != follower:
                first = len(layout)
            place = len(layout) - first
            layout.append([address, down, item, 0, address + place * item * (BLOCK - 1)])
            layout[-1 - place % LANES][_GROUP] += 1
            follower = address + item, down, item
    return np.array(layout, np.int64)


def aligned_zeros(count: int) -> NDArray[np.float64]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    room = np.zeros(count + 8)
    return room[-room.ctypes.data // 8 % 8 :][:count]


def scratch_for(width: int) -> NDArray[np.float64]:
    return aligned_zeros((width + 2 * LANES) * PITCH)


def upcoming(layout: Value, column: Value, row: Value) -> Value:
    """A pointer to this column's share of the block that starts at `row`, for prefetching."""
    fields = layout.at(column * _FIELDS)
    return (fields[_AHEAD] + row * fields[_STRIDE]).pointing_to(FLOAT)


def read_block(
    code: Code, layout: Value, width: Value, start: Value, rows: Value, scratch: Value
) -> Iterator[tuple[Value, Value]]:
    """Loop over the columns, giving each one's number and a pointer to its `rows` as float64.

    A column that does not already lie that way is first copied to its place in `scratch`, and
    padded to whole vectors with its last value.
    """
    whole = (rows // LANES * LANES).equals(rows)
    for column in code.range(0, width):
        fields, place = layout.at(column * _FIELDS), scratch.at(column * PITCH)
        stride, item, group = fields[_STRIDE], fields[_ITEM], fields[_GROUP]
        address, source = fields[_ADDRESS] + start * stride, code.variable(place)
        contiguous = code.choose(whole, stride, 0).equals(item)
        for kind, size in ((FLOAT, 8), (SINGLE, 4)):
            with code.when(item.equals(size)), code.either(contiguous) as (straight, scattered):
                with straight:
                    if kind == FLOAT:
                        source.value = address.pointing_to(FLOAT)
                    else:
                        for i in code.range(0, rows, LANES):
                            place.store(i, address.pointing_to(kind).load(i))
                with scattered, code.when(group > 0):
                    _transpose(code, address, stride, rows, group, kind, place)
        yield column, source.value


def _transpose(
    code: Code, address: Value, stride: Value, rows: Value, group: Value, kind: Any, to: Value
) -> None:
    """Copy a group of columns that lie side by side, a square of them at a time."""
    offsets = [code.variable(stride * k) for k in range(LANES)]
    for i in code.range(0, rows, LANES):
        with code.when(i + LANES > rows):
            for k, offset in enumerate(offsets):
                offset.value = code.least(rows - i - 1, k) * stride
        first = address + i * stride
        square = [(first + offset.value).pointing_to(kind).load_first(group) for offset in offsets]
        for k, values in enumerate(code.transpose(square)):
            to.at(i).store(k * PITCH, values)
