"""The columns of several blocks side by side, and their products over rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwrong.moments.moments import Array, Indices, Mask, spans_of
from leastwrong.shapes.node_rows import Locator, NodeRows
from leastwrong.shaping.basis import JOINT, Block


@dataclass(frozen=True, eq=False)
class Columns:
    """No row's columns are ever written out: sums are taken at the nodes, and then combined."""

    blocks: tuple[Block, ...]  # the intercept's first

    @cached_property
    def spans(self) -> list[slice]:
        return spans_of(len(block.kept) for block in self.blocks)

    @cached_property
    def _node_spans(self) -> list[slice]:
        return spans_of(len(block.basis.values) for block in self.blocks)

    @cached_property
    def _parts(self) -> list[tuple[Array, slice, slice]]:
        values = (block.basis.values for block in self.blocks)
        return list(zip(values, self._node_spans, self.spans, strict=True))

    @property
    def size(self) -> int:
        return int(self.spans[-1].stop)

    @property
    def nodes(self) -> int:
        return int(self._node_spans[-1].stop)

    @cached_property
    def profile(self) -> Array:
        return np.concatenate([block.basis.profile for block in self.blocks])

    @cached_property
    def kinds(self) -> Indices:
        return np.concatenate([block.basis.kinds for block in self.blocks])

    @cached_property
    def owners(self) -> Indices:
        """Each column's block."""
        return np.repeat(np.arange(len(self.blocks)), [len(block.kept) for block in self.blocks])

    @cached_property
    def groups(self) -> Indices:
        """The columns with one number here share a penalty."""
        return self.owners * (JOINT + 1) + self.kinds

    @property
    def paired(self) -> set[str]:
        """The features that are in a pair or a trio."""
        return {axis.name for block in self.blocks if block.axes[1:] for axis in block.axes}

    def rows(self, locator: Locator) -> NodeRows:
        return locator.rows([block.axes for block in self.blocks])

    def heights(self, coefficients: Array) -> Array:
        """At the nodes, from a value for each column."""
        return np.concatenate([values @ coefficients[own] for values, _, own in self._parts])

    def combined(self, sums: Array) -> Array:
        """For each column, from sums at the nodes."""
        return np.concatenate([sums[nodes] @ values for values, nodes, _ in self._parts])

    def strips(self, rows: NodeRows, weights: Array, first: int = 0) -> Iterator[Array]:
        for piece in range(first, len(self.blocks)):
            strip = rows.empty_strip(piece)
            rows.add_cross(piece, weights, strip)
            yield strip

    def gram(self, strips: Iterable[Array], known: Array | None = None) -> Array:
        """If the corner for the first few blocks is `known`, the strips are those of the others."""
        start = 0 if known is None else len(known)
        later = [part for part in self._parts if part[2].start >= start]
        mixed = np.zeros((self.size - start, self.nodes))
        for strip, (values, nodes, own) in zip(strips, later, strict=True):
            mixed[own.start - start : own.stop - start, : nodes.stop] = values.T @ strip
        gram = np.zeros((self.size, self.size))
        for values, nodes, own in self._parts:
            top = max(own.start, start)
            gram[top:, own] = mixed[top - start :, nodes] @ values
            gram[own, top:] = gram[top:, own].T
        if known is not None:
            gram[:start, :start] = known
        return gram

    def quadratic(self, rows: NodeRows, matrix: Array) -> Array:
        """x'Ax for each row's columns x, and a symmetric matrix A."""
        mixed = np.zeros((self.size, self.nodes))
        for values, nodes, own in self._parts:
            mixed[own.start :, nodes] = matrix[own.start :, own] @ values.T
            mixed[own.stop :, nodes] *= 2  # for their mirror images above the diagonal
        out = np.zeros(rows.size)
        for piece, (values, nodes, own) in enumerate(self._parts):
            rows.add_quadratic(piece, values @ mixed[own, : nodes.stop], out)
        return out

    def take(self, kept: Mask) -> Columns:
        """A block with no column left goes."""
        pairs = zip(self.blocks, (kept[span].nonzero()[0] for span in self.spans), strict=True)
        return Columns(tuple(block.take(own) for block, own in pairs if len(own)))
