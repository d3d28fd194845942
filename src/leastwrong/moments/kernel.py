"""The compiled pass: shift, range and cross-products in one read of the rows."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.jit import columns
from leastwrong.jit.columns import BLOCK, PITCH, aligned_zeros
from leastwrong.jit.compiler import Floats, Int, Ints, compiled
from leastwrong.jit.language import LANES, REGISTERS, Code, Value
from leastwrong.moments.moments import Array, Shift

TILE = 4 if REGISTERS >= 32 else 3  # a tile's sums and both its edges stay in registers
_AREA = -(-TILE * TILE // LANES) * LANES
_NARROW = 24  # columns
_PANEL = 6 * TILE  # columns that stay in the first-level cache while the others stream past


def _add_tile(code: Code, left: Value, right: Value, rows: Value, to: Value, ahead: Value) -> None:
    """Add the products of TILE columns with TILE others, summed over a block's rows."""
    pairs = list(product(range(TILE), repeat=2))
    sums = {(a, b): code.variable(code.zeros()) for a, b in pairs if left is not right or a <= b}
    for k in range(0, _AREA, 8):
        to.at(k + 4 * _AREA).prefetch()  # the sums of a wide table outgrow the cache
    for i in code.range(0, rows, LANES):
        ahead.at(i).prefetch()  # the next block arrives while this one is multiplied
        first, second = (
            [side.at(i).load(k * PITCH) for k in range(TILE)] for side in (left, right)
        )
        for (a, b), total in sums.items():
            total.value = code.multiply_add(first[a], second[b], total.value)
    vectors = [sums[pair].value if pair in sums else code.zeros() for pair in pairs]
    for k in range(0, len(vectors), LANES):
        to.store(k, to.load(k) + code.totals(vectors[k : k + LANES]))


def _add_products(
    code: Code, block: Value, width: Value, rows: Value, tiles: Value, layout: Value, then: Value
) -> None:
    """Add the upper triangle of a block's cross-products to `tiles`."""
    size, fetched = width + 1, code.variable(0)
    across = (size + (TILE - 1)) // TILE

    def add(a: Value, b: Value) -> None:
        left = block.at(a * PITCH)
        to = tiles.at((b // TILE * across + a // TILE) * _AREA)
        ahead = columns.upcoming(layout, code.least(fetched.value, width - 1), then)
        _add_tile(code, left, left if a is b else block.at(b * PITCH), rows, to, ahead)
        fetched.value += 1

    for panel in code.range(0, size, _PANEL):
        for b in code.range(panel, size, TILE):
            for a in code.range(panel, code.least(b, panel + _PANEL), TILE):
                add(a, b)
            with code.when(b < panel + _PANEL):
                add(b, b)


def _unpack(code: Code, tiles: Value, size: Value, folds: Value, cross: Value) -> None:
    """Write each fold's tiles out as a symmetric matrix."""
    across = (size + (TILE - 1)) // TILE
    for fold in code.range(0, folds):
        for b in code.range(0, size):
            strip = tiles.at((fold * across + b // TILE) * across * _AREA + (b - b // TILE * TILE))
            for a in code.range(0, b + 1):
                value = strip[a // TILE * (_AREA - TILE * TILE) + a * TILE]
                cross[(fold * size + a) * size + b] = cross[(fold * size + b) * size + a] = value


def _kernel(
    code: Code,
    layout: Ints,
    width: Int,
    scale: Floats,
    offset: Floats,
    roots: Floats,
    weighted: Int,
    edges: Ints,
    targets: Ints,
    runs: Int,
    block: Floats,
    tiles: Floats,
    low: Floats,
    high: Floats,
    folds: Int,
    cross: Floats,
) -> None:
    for run in code.range(0, runs):
        for start in code.range(edges[run], edges[run + 1], BLOCK):
            rows = code.least(edges[run + 1] - start, BLOCK)
            # Column 0 is the root of each row's weight. It is zero in the padding.
            for i in code.range(0, rows, LANES):
                block.store(i, roots.at(start * weighted + i).load_first(rows - i))
            shifted = block.at(PITCH)
            for j, source in columns.read_block(code, layout, width, start, rows, shifted):
                least, most = (code.variable(end.load(j * LANES)) for end in (low, high))
                times, plus, out = (
                    scale[j].broadcast(),
                    offset[j].broadcast(),
                    shifted.at(j * PITCH),
                )
                # A few columns have too little arithmetic to fetch the next block behind.
                ahead = columns.upcoming(
                    layout, j, code.choose(width < _NARROW, start + 2 * BLOCK, start)
                )
                for i in code.range(0, rows, LANES):
                    ahead.at(i).prefetch()
                    x = source.load(i)
                    least.value, most.value = (
                        code.least(x, least.value),
                        code.greatest(x, most.value),
                    )
                    out.store(i, code.multiply_add(x, times, plus) * block.load(i))
                low.store(j * LANES, least.value)
                high.store(j * LANES, most.value)
            _add_products(code, block, width, rows, tiles.at(targets[run]), layout, start + rows)
    _unpack(code, tiles, width + 1, folds, cross)


def cross_products(
    pieces: Sequence[NDArray[Any]],
    shift: Shift,
    weights: Array | None,
    runs: tuple[NDArray[np.int64], NDArray[np.int64]],
    folds: int,
) -> tuple[Array, Array, Array]:
    """Each fold's cross-products of 1 and the shifted columns, and each column's low and high.

    `runs` are the edges of stretches of rows, and the fold of each. A blank or infinite cell
    shows as a sum that is not finite.
    """
    layout, (edges, which) = columns.describe(pieces), runs
    width = len(layout)
    across = width // TILE + 1
    tiles = aligned_zeros(folds * across**2 * _AREA)
    low, high = np.full((width, LANES), np.inf), np.full((width, LANES), -np.inf)
    cross = np.empty((folds, width + 1, width + 1))
    roots = np.ones(BLOCK) if weights is None else np.sqrt(weights)
    compiled(_kernel)(
        *(layout, width, shift.scale, -shift.origin * shift.scale, roots, weights is not None),
        *(edges, which * (across**2 * _AREA), len(which)),
        *(columns.scratch_for(width), tiles, low, high, folds, cross),
    )
    return cross, low.min(axis=1), high.max(axis=1)
