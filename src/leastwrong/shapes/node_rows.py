"""Rows as a sparse matrix with a column for each node, and the products that a fit needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwrong.moments.moments import Array, Indices, spans_of
from leastwrong.shapes.axes import Axis, Located, crossed
from leastwrong.terms.inputs import Inputs

Axes = tuple[Axis, ...]  # of one piece of a shape; the intercept has none


class Locator:
    """Locates some rows on any axis, once."""

    def __init__(self, inputs: Inputs, compiled: bool) -> None:
        self.inputs, self.compiled, self.size = inputs, compiled, inputs.batch.size
        self._found: dict[Axis, Located] = {}

    def remember(self, axis: Axis, located: Located) -> None:
        self._found[axis] = located

    def on(self, axes: Axes) -> Located:
        if not axes:
            return Located(np.zeros((1, self.size), np.int64), np.ones((1, self.size)))
        for axis in axes:
            if axis not in self._found:
                self._found[axis] = axis.located(self.inputs, self.compiled)
        return crossed(axes, [self._found[axis] for axis in axes])

    def rows(self, pieces: Sequence[Axes]) -> NodeRows:
        each = list(map(self.on, pieces))
        slots = spans_of(len(located.nodes) for located in each)
        spans = spans_of(math.prod(axis.size for axis in axes) for axes in pieces)
        nodes = np.empty((slots[-1].stop, self.size), np.int64)
        for located, own, span in zip(each, slots, spans, strict=True):
            np.add(located.nodes, span.start, out=nodes[own])
        shares = np.concatenate([located.shares for located in each])
        return NodeRows(nodes, shares, slots, spans, self.compiled)


@dataclass(frozen=True, eq=False)
class NodeRows:
    """Nodes are numbered through all the pieces.

    Products between nodes are kept in strips, which make up a triangle: a piece's strip has a
    line for each of its nodes, and a column for each node of itself and the pieces before it.
    """

    nodes: Indices  # slot, row
    shares: Array
    slots: list[slice]  # of each piece
    spans: list[slice]  # each piece's nodes
    compiled: bool

    @property
    def size(self) -> int:
        return int(self.nodes.shape[1])

    def take(self, rows: Indices) -> NodeRows:
        if len(rows) == self.size:
            return self
        return replace(self, nodes=self.nodes.take(rows, 1), shares=self.shares.take(rows, 1))

    def times(self, heights: Array) -> Array:
        """Added slot by slot, so that a row gets the same bits in any batch."""
        if not self.compiled:
            return np.asarray((heights[self.nodes] * self.shares).cumsum(axis=0)[-1] + 0.0)
        out = np.zeros(self.size)
        self._run("times", len(self.nodes), heights, out)
        return out

    def sums(self, values: Array) -> Array:
        """At each node, of the rows' values by their shares in it."""
        count = self.spans[-1].stop
        if not self.compiled:
            sums = np.bincount(self.nodes.ravel(), (self.shares * values).ravel(), count)
            return sums.astype(float)
        out = np.zeros(count)
        self._run("sums", len(self.nodes), values, out)
        return out

    def empty_strip(self, piece: int) -> Array:
        span = self.spans[piece]
        return np.zeros((span.stop - span.start, span.stop))

    def add_cross(self, piece: int, weights: Array, strip: Array) -> None:
        """Add these rows' weighted cross-products to a piece's strip."""
        if self.compiled:
            self._run("cross", *self._extent(piece), strip, weights)
            return
        cells, products = self._meetings(piece)
        sums = np.bincount(cells.ravel(), (products * weights).ravel(), strip.size)
        strip += sums.reshape(strip.shape)

    def add_quadratic(self, piece: int, strip: Array, out: Array) -> None:
        """Add a strip's part of x'Ax, for each row x."""
        if self.compiled:
            self._run("quadratic", *self._extent(piece), np.ascontiguousarray(strip), out)
            return
        cells, products = self._meetings(piece)
        out += (strip.ravel()[cells] * products).sum(axis=(0, 1))

    def _meetings(self, piece: int) -> tuple[Indices, Array]:
        first, last, base, width = self._extent(piece)
        cells = (self.nodes[first:last, None] - base) * width + self.nodes[:last]
        return cells, self.shares[first:last, None] * self.shares[:last]

    def _extent(self, piece: int) -> tuple[int, int, int, int]:
        slots, span = self.slots[piece], self.spans[piece]
        return slots.start, slots.stop, span.start, span.stop

    def _run(self, kernel: str, *arguments: Any) -> None:
        from leastwrong.jit.compiler import compiled
        from leastwrong.shapes import kernels

        compiled(getattr(kernels, kernel))(self.nodes, self.shares, self.size, *arguments)
