"""Predictions for a large batch, compiled. The arithmetic is NumPy's, step for step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.jit import columns
from leastwrong.jit.compiler import Floats, Int, Ints, compiled
from leastwrong.jit.language import LANES, Code
from leastwrong.moments.moments import Array, Shift


def _kernel(
    code: Code,
    layout: Ints,
    width: Int,
    size: Int,
    scale: Floats,
    origin: Floats,
    slopes: Floats,
    scratch: Floats,
    sums: Floats,
) -> None:
    for start in code.range(0, size, columns.BLOCK):
        rows, out = code.least(size - start, columns.BLOCK), sums.at(start)
        for j, source in columns.read_block(code, layout, width, start, rows, scratch):
            times, less, slope = scale[j].spread(), origin[j].spread(), slopes[j].spread()
            ahead = columns.upcoming(layout, j, start + columns.BLOCK)
            for i in code.range(0, rows, LANES):
                ahead.at(i).prefetch()
                out.store(i, out.load(i) + (source.load(i) * times - less) * slope)


def combine(pieces: Sequence[NDArray[Any]], shift: Shift, start: float, slopes: Array) -> Array:
    layout, size = columns.describe(pieces), len(pieces[0])
    sums = np.full(size + LANES, start)
    scratch, origin = columns.scratch_for(len(layout)), shift.origin * shift.scale
    compiled(_kernel)(layout, len(layout), size, shift.scale, origin, slopes, scratch, sums)
    return sums[:size]
