"""Coordinate descent along a path of lasso penalties, compiled."""

from __future__ import annotations

import numpy as np

from leastwrong.jit.compiler import Float, Floats, Int, compiled
from leastwrong.jit.language import LANES, Code
from leastwrong.moments.moments import Array

_MOST_SWEEPS = 200
_SETTLED = 1e-10  # a sweep's gain, as a share of what the best single feature explains


def _kernel(
    code: Code,
    matrix: Floats,
    size: Int,
    width: Int,
    ridges: Floats,
    lassos: Floats,
    count: Int,
    floor: Float,
    settled: Float,
    tug: Floats,
    slopes: Floats,
    path: Floats,
) -> None:
    for k in code.range(0, count):
        threshold, gain = lassos[k] * 0.5, code.variable(np.inf)
        for _ in code.range(0, _MOST_SWEEPS):
            with code.when(gain.value > settled):
                gain.value = code.constant(0.0)
                for j in code.range(0, size):
                    row, old = matrix.at(j * width), slopes[j]
                    alone = tug[j] + row[j] * old
                    shrunk = alone - code.greatest(code.least(alone, threshold), threshold * -1)
                    new = code.greatest(shrunk / (row[j] + ridges[k]), floor)
                    back = old - new
                    with code.when(back * back > 0):
                        slopes[j], gain.value = new, gain.value + back * back
                        for i in code.range(0, width, LANES):
                            tug.store(i, code.multiply_add(row.load(i), back, tug.load(i)))
        for j in code.range(0, size):
            path[k * size + j] = slopes[j]


def coordinate_descent(
    matrix: Array, pull: Array, ridges: Array, lassos: Array, positive: bool
) -> Array:
    """The slopes for each pair of penalties, each found from the one before."""
    size = len(pull)
    width = -(-size // LANES) * LANES
    padded, path = np.zeros((size + 1, width)), np.empty((len(ridges), size))
    padded[:size, :size], padded[size, :size] = matrix, pull
    floor, settled = 0.0 if positive else -np.inf, _SETTLED * float((pull**2).max())
    compiled(_kernel)(
        padded,
        size,
        width,
        ridges,
        lassos,
        len(ridges),
        floor,
        settled,
        padded[size],
        np.zeros(size),
        path,
    )
    return path.T
