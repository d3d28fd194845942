"""Coordinate descent along a path of lasso penalties, compiled."""

import numpy as np

from leastwrong.jit.compiler import Float, Floats, Int, compiled
from leastwrong.jit.language import LANES, Code, Value
from leastwrong.moments.moments import Array

_MOST_SWEEPS = 200
_SETTLED = 1e-10  # a sweep's gain, as a share of what the best single feature explains


def _sweep(
    code: Code, matrix: Value, size: Value, width: Value, ridge: Value, lasso: Value, floor: Value
) -> Value:
    """Set each slope to its best in turn, and give the sum of the squared moves.

    After the matrix come two more rows: what still pulls on each slope, and the slopes.
    """
    tug, slopes = matrix.at(size * width), matrix.at((size + 1) * width)
    threshold, gain = lasso * 0.5, code.variable(0.0)
    for j in code.range(0, size):
        row, old = matrix.at(j * width), slopes[j]
        alone = tug[j] + row[j] * old
        shrunk = alone - code.greatest(code.least(alone, threshold), threshold * -1)
        new = code.greatest(shrunk / (row[j] + ridge), floor)
        back = old - new
        with code.when(back * back > 0):
            slopes[j], gain.value = new, gain.value + back * back
            for i in code.range(0, width, LANES):
                tug.store(i, code.multiply_add(row.load(i), back, tug.load(i)))
    return gain.value


def _kernel(
    code: Code,
    problems: Int,
    matrices: Floats,
    size: Int,
    width: Int,
    ridges: Floats,
    lassos: Floats,
    count: Int,
    floor: Float,
    settled: Float,
    paths: Floats,
) -> None:
    for problem in code.range(0, problems):
        matrix = matrices.at(problem * (size + 2) * width)
        for k in code.range(0, count):
            gain = code.variable(np.inf)
            for _ in code.range(0, _MOST_SWEEPS):
                with code.when(gain.value > settled):
                    gain.value = _sweep(code, matrix, size, width, ridges[k], lassos[k], floor)
            for j in code.range(0, size):
                paths[(problem * count + k) * size + j] = matrix[(size + 1) * width + j]


def coordinate_descent(
    matrices: Array, pulls: Array, start: Array, ridges: Array, lassos: Array, positive: bool
) -> Array:
    """For each problem, the slopes for each pair of penalties, each found from the one before."""
    count, size = pulls.shape
    width = -(-size // LANES) * LANES
    padded, paths = np.zeros((count, size + 2, width)), np.empty((count, len(ridges), size))
    padded[:, :size, :size] = matrices
    padded[:, size, :size] = pulls - np.einsum("sij,sj->si", matrices, start)
    padded[:, size + 1, :size] = start
    floor, settled = 0.0 if positive else -np.inf, _SETTLED * float((pulls**2).max())
    compiled(_kernel)(
        count, padded, size, width, ridges, lassos, len(ridges), floor, settled, paths
    )
    return paths.mT
