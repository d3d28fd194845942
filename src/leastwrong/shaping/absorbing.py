"""Fit a shape's heights to all the rows of a table, in flat memory. Its pieces stay.

This is how a shape found on a sample gets the rest of the rows, and how an update adds more. The
first pass sums the cross-products. Each pass measures the residuals, and gives one step.
"""

import math
import operator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, spans_of
from leastwrong.prediction.bounds import Bounds
from leastwrong.prediction.shaped import ROWS_AT_A_TIME
from leastwrong.shapes.axes import UNKNOWN, levels_of
from leastwrong.shapes.node_rows import Locator
from leastwrong.shapes.shape import Shape
from leastwrong.shaping.basis import INTERCEPT, Block
from leastwrong.shaping.columns import Columns
from leastwrong.shaping.finishing import errors_of
from leastwrong.shaping.learning import bounds_for
from leastwrong.shaping.memory import Memory
from leastwrong.shaping.penalties import Factor
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table
from leastwrong.terms.blocks import usable
from leastwrong.terms.plan import Plan
from leastwrong.terms.target import TargetExtent

_MOST_PASSES = 16
_SETTLED = 5e-4  # of the squared residuals: a step that would gain less is not worth a pass


class Hold(NamedTuple):
    """What keeps some coefficients from following the table's rows: penalties, or earlier rows."""

    precision: Array  # a matrix for the columns; a vector for a crowd
    pull: Array  # where they start


@dataclass(frozen=True, eq=False)
class Start:
    shape: Shape
    memory: Memory
    noise: float
    holds: list[Hold]  # of the columns, and then of each crowd

    @cached_property
    def columns(self) -> Columns:
        each = zip(self.shape.pieces, self.memory.kept, strict=False)
        return Columns((INTERCEPT, *(Block(piece.axes, kept) for piece, kept in each)))

    @cached_property
    def crowd_nodes(self) -> list[slice]:
        sizes = [piece.heights.size for piece in self.shape.pieces[len(self.memory.kept) :]]
        return spans_of(sizes, self.columns.nodes)


class Absorbed(NamedTuple):
    shape: Shape
    memory: Memory
    squares: float  # of the table's misses, by their weights, over the scale's unit
    growth: float  # of the squared residuals of the rows that held it


class _Sums(NamedTuple):
    pulls: Array  # at each node
    residuals: float  # squared
    misses: float
    weights: Array  # at each node; this and the next only in the first pass
    gram: Array

    def merge(self, other: _Sums) -> _Sums:
        return _Sums._make(map(operator.add, self, other, strict=True))


def absorb(start: Start, plan: Plan, extent: TargetExtent, table: Table) -> Absorbed:
    bounds = bounds_for(plan, extent, start.shape.scale)
    columns, heights, holds = start.columns, start.shape.heights.copy(), start.holds

    def read(first: bool) -> _Sums:
        task = partial(_sums, start, plan, bounds, heights, first)
        return table.reduce(plan.names, task, _Sums.merge)

    first = sums = read(first=True)
    factor = Factor.of(first.gram + holds[0].precision)
    crowds = list(zip(start.crowd_nodes, holds[1:], strict=True))
    precisions = [first.weights[nodes] + hold.precision for nodes, hold in crowds]
    moves = [np.zeros(len(hold.pull)) for hold in holds]
    for done in range(1, _MOST_PASSES):
        # The columns and the crowds overlap, so only the one with most to gain takes its step.
        pulls = [columns.combined(sums.pulls), *(sums.pulls[nodes] for nodes, _ in crowds)]
        pulls = [p + h.pull - _times(h, m) for p, h, m in zip(pulls, holds, moves, strict=True)]
        for pull in pulls[1:]:
            pull[UNKNOWN] = 0
        steps = [factor.solve(pulls[0]), *map(np.divide, pulls[1:], precisions, strict=True)]
        gains = list(map(np.dot, pulls, steps, strict=True))
        if max(gains) <= _SETTLED * sums.residuals and done > 1:
            break
        best = int(np.argmax(gains))
        moves[best] += steps[best]
        if best:
            heights[start.crowd_nodes[best - 1]] += steps[best]
        else:
            heights[: columns.nodes] += columns.heights(steps[0])
        if start.shape.scale.is_plain and not crowds and sums.misses == sums.residuals:
            # Nothing was curved or held at a bound, so the step was exact and the sums can tell.
            fall = float(steps[0] @ (2 * columns.combined(sums.pulls) - first.gram @ steps[0]))
            if fall < sums.misses / 2:  # or they would cancel
                sums = sums._replace(misses=sums.misses - fall)
                break
        sums = read(first=False)

    errors = errors_of(columns, factor, start.noise)
    errors += [np.sqrt(start.noise / precision) for precision in precisions]
    return Absorbed(
        _with_heights(start.shape, heights, errors, first.weights),
        replace(start.memory, lower=factor.lower.astype(np.float32)),
        sums.misses,
        sum(float(move @ _times(hold, move)) for hold, move in zip(holds, moves, strict=True)),
    )


def _times(hold: Hold, move: Array) -> Array:
    return np.asarray(hold.precision @ move if hold.precision.ndim == 2 else hold.precision * move)


def _with_heights(shape: Shape, heights: Array, errors: list[Array], weights: Array) -> Shape:
    pieces, spans = [], spans_of((piece.heights.size for piece in shape.pieces), start=1)
    for piece, nodes, own_errors in zip(shape.pieces, spans, errors, strict=True):
        sizes = piece.heights.shape
        own, own_errors = heights[nodes].reshape(sizes), own_errors.reshape(sizes)
        if levels_of(piece.axes):
            own_errors[UNKNOWN] = piece.errors[UNKNOWN]
        if not piece.deviation:  # no row had shown it
            usage = weights[nodes] / weights[nodes].sum()
            deviation = math.sqrt(usage @ (heights[nodes] - usage @ heights[nodes]) ** 2)
            piece = replace(piece, usage=usage.reshape(sizes), deviation=deviation)
        mean = float(np.vdot(piece.usage, own))
        pieces.append(replace(piece, heights=own, errors=own_errors, mean=mean))
    return Shape(shape.scale, float(heights[0]), tuple(pieces))


def _sums(
    start: Start, plan: Plan, bounds: Bounds, heights: Array, first: bool, batch: Batch
) -> _Sums:
    shape, scale, columns = start.shape, start.shape.scale, start.columns
    pulls, node_weights = np.zeros((2, len(heights)))
    strips: list[Array] = []
    squares = misses = 0.0
    for part in batch.split(ROWS_AT_A_TIME):
        known, weights = usable(plan, part)
        weights = np.where(known, weights / start.memory.mean_weight, 0)
        rows = shape.rows(Locator(plan.reading_unfilled(part), part.large))
        fitted = rows.times(heights)
        predicted = scale.predicted(fitted)
        actual = np.where(known, part.numbers(plan.target.predicted.label), predicted)
        misses += float(weights @ ((actual - bounds.held(predicted)) / scale.unit) ** 2)
        if not scale.is_plain:
            weights *= scale.emphasis(fitted if first else rows.times(shape.heights))
        residuals = scale.residuals(actual, fitted)
        pulls += rows.sums(weights * residuals)
        squares += float(weights @ residuals**2)
        if first:
            node_weights += rows.sums(weights)
            strips = strips or list(map(rows.empty_strip, range(len(columns.blocks))))
            for piece, strip in enumerate(strips):
                rows.add_cross(piece, weights, strip)
    return _Sums(
        pulls, squares, misses, node_weights, columns.gram(strips) if first else np.zeros(0)
    )
