"""From solved columns to a shape, and what must be remembered to add rows to it."""

import math

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.shapes.axes import UNKNOWN, levels_of
from leastwrong.shapes.node_rows import Axes
from leastwrong.shapes.shape import Piece, Shape
from leastwrong.shaping.columns import Columns
from leastwrong.shaping.draft import Draft
from leastwrong.shaping.memory import Memory
from leastwrong.shaping.penalties import Factor


def errors_of(columns: Columns, factor: Factor, noise: float) -> list[Array]:
    """For each block but the intercept, those of its heights against their average."""
    found = []
    for block, span in zip(columns.blocks[1:], columns.spans[1:], strict=True):
        root, values = factor.inverse_root[span.start :, span], block.basis.values
        if len(block.axes) == 1:
            values = values - block.axes[0].usage @ values
        variances = np.einsum("ij,ij->i", values @ (root.T @ root), values)
        found.append(np.sqrt(noise * variances.clip(0)))
    return found


def finished(draft: Draft, lift: float) -> tuple[Shape, Memory]:
    """All the draft's columns must be active."""
    columns, noise, factor = draft.columns, draft.noise, draft.solution.factor
    each = zip(
        columns.blocks[1:], columns.spans[1:], errors_of(columns, factor, noise), strict=True
    )
    pieces = []
    for block, span, errors in each:
        if levels_of(block.axes):
            errors[UNKNOWN] = math.sqrt(noise * draft.sizes[span.start])
        heights = block.basis.values @ draft.coefficients[span]
        pieces.append(_piece(draft, block.axes, heights, errors))
    for crowd in draft.crowds:
        errors = np.sqrt(noise / crowd.precisions(draft.weights))
        pieces.append(_piece(draft, (crowd.axis,), crowd.heights, errors))
    shape = Shape(draft.scale, float(draft.coefficients[0]) + lift, tuple(pieces))
    kept = tuple(block.kept for block in columns.blocks[1:])
    return shape, Memory(kept, factor.lower.astype(np.float32), draft.examples.mean_weight)


def _piece(draft: Draft, axes: Axes, heights: Array, errors: Array) -> Piece:
    sizes, weights = [axis.size for axis in axes], draft.examples.weights
    rows, shares = draft.examples.locator.rows([axes]), weights / weights.sum()
    added = rows.times(heights)
    mean = float(shares @ added)
    heights, errors, usage = (each.reshape(sizes) for each in (heights, errors, rows.sums(shares)))
    return Piece(axes, heights, errors, usage, mean, math.sqrt(shares @ (added - mean) ** 2))
