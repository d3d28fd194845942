"""A shaped model's equation: an intercept and a few pieces, added up on a scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.shapes.axes import Axis, Knots, levels_of
from leastwrong.shapes.node_rows import Axes, Locator, NodeRows
from leastwrong.shapes.scales import Scale
from leastwrong.terms.language import Language


@dataclass(frozen=True, eq=False)
class Piece:
    """What one feature adds, or what some add together beyond their own pieces.

    A piece of several features averages to nothing along each of them. So a feature's own piece
    is its effect averaged over the known rows, whatever pairs it is in.
    """

    axes: Axes
    heights: Array  # with a dimension for each axis
    errors: Array  # the standard error of each height, against their average
    usage: Array  # the share of the known rows at each node
    mean: float  # of what it adds to the known rows
    deviation: float

    @classmethod
    def of(cls, axes: Axes, heights: Array, errors: Array, usage: Array) -> Piece:
        """For rows that are taken to lie on the nodes."""
        mean = float(np.vdot(usage, heights))
        deviation = float(np.sqrt(np.vdot(usage, (heights - mean) ** 2)))
        return cls(axes, heights, errors, usage, mean, deviation)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(axis.name for axis in self.axes)

    @property
    def reads(self) -> list[str]:
        """The columns that locate a row."""
        return [name for axis in self.axes for name in axis.reads]

    @cached_property
    def doubts(self) -> Array:
        """The variance that each node adds to a row's miss, for being rare or never seen."""
        guessed = reduce(np.maximum.outer, [axis.doubts for axis in self.axes])
        is_levels = levels_of(self.axes) is not None
        return np.asarray(np.maximum(guessed * self.deviation, self.errors * is_levels) ** 2)

    def added(self, locator: Locator) -> Array:
        """To each row, beyond its average."""
        return locator.rows([self.axes]).times(self.heights.ravel()) - self.mean

    def written(self, language: Language) -> str:
        """The finest curve is innermost, as a curve of formulas is longer than one of numbers."""
        lengths = [axis.size if isinstance(axis, Knots) else 0 for axis in self.axes]
        order = sorted(range(len(lengths)), key=lengths.__getitem__)
        return _written(language, [self.axes[k] for k in order], self.heights.transpose(order))


def _written(language: Language, axes: Sequence[Axis], heights: Array) -> str:
    outer, *inner = axes
    if not heights.any():
        return "0"
    cases = [_written(language, inner, line) for line in heights] if inner else heights.tolist()
    return outer.written(language, cases)


@dataclass(frozen=True, eq=False)
class Shape:
    scale: Scale
    intercept: float
    pieces: tuple[Piece, ...]
    mean: float | None = None  # of the target, if a curved scale's unit is not that

    @cached_property
    def names(self) -> set[str]:
        """Of the columns that it uses."""
        return {name for piece in self.pieces for name in piece.reads}

    @cached_property
    def heights(self) -> Array:
        """Of all the nodes, as `rows` numbers them."""
        return np.concatenate([[self.intercept], *(piece.heights.ravel() for piece in self.pieces)])

    @cached_property
    def typical(self) -> float:
        """The sum for a row in which every piece adds its average."""
        return self.intercept + sum(piece.mean for piece in self.pieces)

    def rows(self, locator: Locator) -> NodeRows:
        return locator.rows([(), *(piece.axes for piece in self.pieces)])
