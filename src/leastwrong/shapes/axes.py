"""How a row's value of one feature is shared among a few nodes.

A number lies between two knots, and a level is one node. A feature's effect is then a height at
each node, and a pair's is a height at each crossing of two features' nodes.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, repeat
from typing import NamedTuple, Self

import numpy as np

from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.tables.column import Column
from leastwrong.terms.inputs import BLANK_LEVEL, Inputs
from leastwrong.terms.language import Language
from leastwrong.terms.spellings import level_names, spellings_in

UNKNOWN = 0  # the node of a blank number, or of a level that is not on the axis
_DOUBT_BEYOND = 0.5


class Located(NamedTuple):
    """Each has a line for each slot, and a column for each row. A row's shares add up to one."""

    nodes: Indices
    shares: Array


@dataclass(frozen=True, eq=False)
class Axis(ABC):
    column: Column
    usage: Array  # the share of the known rows at each node

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def reads(self) -> tuple[str, ...]:
        """The columns that locate a row."""
        return (self.name,)

    @property
    def size(self) -> int:
        return len(self.usage)

    @abstractmethod
    def located(self, inputs: Inputs, compiled: bool) -> Located: ...

    @property
    @abstractmethod
    def guessed(self) -> Mask:
        """The nodes whose heights no row has shown."""

    @property
    def doubts(self) -> Array:
        """How far each height may be out for being guessed, in deviations of its piece."""
        shares = np.where(np.arange(self.size) == UNKNOWN, 1.0, _DOUBT_BEYOND)
        return np.where(self.guessed, shares, 0.0)

    @abstractmethod
    def written(self, language: Language, cases: Sequence[float] | Sequence[str]) -> str:
        """An exported formula, from a height or a formula for each node."""

    def used_by(self, located: Located, weights: Array) -> Self:
        usage = np.bincount(located.nodes.ravel(), (located.shares * weights).ravel(), self.size)
        return replace(self, usage=usage / usage.sum())


@dataclass(frozen=True, eq=False)
class Knots(Axis):
    """A number. Beyond the first and last knot it is held."""

    knots: Array  # of the nodes after UNKNOWN, in increasing order
    seen: tuple[float, float]  # the lowest and highest value in the rows

    @cached_property
    def _search(self) -> tuple[Array, int, Indices, int]:
        """What the kernel needs to know of the knots."""
        last = len(self.knots) - 2
        steps = 2 ** np.arange(last.bit_length(), dtype=np.int64)[::-1]
        return np.append(self.knots, np.full(last + 1, np.inf)), last, steps, len(steps)

    def located(self, inputs: Inputs, compiled: bool) -> Located:
        return self.at(inputs.numbers(self.name), compiled)

    def at(self, values: Array, compiled: bool = False) -> Located:
        knots = self.knots
        nodes, shares = np.zeros((2, len(values)), np.int64), np.empty((2, len(values)))
        if compiled:
            from leastwrong.jit.compiler import compiled as machine_code
            from leastwrong.shapes.kernels import locate

            values = np.ascontiguousarray(values)
            machine_code(locate)(values, len(values), *self._search, nodes, shares)
            return Located(nodes, shares)
        low = np.searchsorted(knots[1:-1], values, side="right")
        with np.errstate(over="ignore"):
            past = (values - knots[low]) / (knots[low + 1] - knots[low])
        shares[1] = np.minimum(np.fmax(past, 0), 1)
        shares[0] = 1 - shares[1]
        nodes[0] = np.where(np.isnan(values), UNKNOWN, low + 1)
        nodes[1] = nodes[0] + 1
        return Located(nodes, shares)

    @cached_property
    def guessed(self) -> Mask:
        beyond = (self.knots < self.seen[0]) | (self.knots > self.seen[1])
        return np.append(not self.usage[UNKNOWN], beyond)

    def written(self, language: Language, cases: Sequence[float] | Sequence[str]) -> str:
        value, (blank, *at_knots) = language.cell(self.name), cases
        if isinstance(blank, str):
            hats = (_curve(language, value, self.knots, hat) for hat in np.eye(len(self.knots)))
            terms = map(language.call, repeat("*"), hats, map(str, at_knots))
            curve = language.call("+", *terms)
        else:
            blank = language.constant(blank)
            curve = _curve(language, value, self.knots, np.array(at_knots))
        return language.unless_blank(self.name, curve, blank)


@dataclass(frozen=True, eq=False)
class Cycle(Knots):
    """A number that comes round: its evenly spaced knots end with the first again."""


def corners(knots: Array, heights: Array) -> Mask:
    """The knots without which the curve would differ by more than rounding."""
    past = (knots[1:-1] - knots[:-2]) / (knots[2:] - knots[:-2])
    chord = heights[:-2] * (1 - past) + heights[2:] * past
    bends = np.abs(heights[1:-1] - chord) > 1e-14 * np.abs(heights).max()
    return np.concatenate([[True], bends, [True]])


def _curve(language: Language, value: str, knots: Array, heights: Array) -> str:
    kept = corners(knots, heights)
    return language.interpolated(value, knots[kept].tolist(), heights[kept].tolist())


@dataclass(frozen=True, eq=False)
class Labels(Axis):
    """A category, or numbers that are taken as one."""

    labels: tuple[str, ...]  # of the nodes after UNKNOWN

    @staticmethod
    def of(inputs: Inputs, name: str, weights: Array) -> Labels:
        """With the levels that these rows have, each in its commonest spelling."""
        labels = level_names(name, spellings_in(inputs.levels(name)), inputs.columns)
        axis = Labels(inputs.columns[name], np.zeros(1 + len(labels)), labels)
        return axis.used_by(axis.located(inputs, compiled=False), weights)

    @cached_property
    def _by_key(self) -> Mapping[str, int]:
        return dict(zip(map(self.column.key, self.labels), range(1, self.size), strict=True))

    @cached_property
    def _by_spelling(self) -> Mapping[str, int]:
        return dict(zip(self.labels, range(1, self.size), strict=True))

    def nodes_of(self, labels: Sequence[str]) -> Indices:
        exact = map(self._by_spelling.get, labels, repeat(UNKNOWN))
        nodes = np.fromiter(exact, np.int64, len(labels))
        for k in np.flatnonzero(nodes == UNKNOWN).tolist():
            nodes[k] = self._by_key.get(self.column.key(labels[k]), UNKNOWN)
        return nodes

    def located(self, inputs: Inputs, compiled: bool) -> Located:
        levels = inputs.levels(self.name)
        labels, codes = [*levels.labels, BLANK_LEVEL], levels.codes
        if len(labels) > len(codes):  # some rows of a batch still have all its labels
            used, codes = np.unique(codes, return_inverse=True)
            labels = [labels[code] for code in used.tolist()]
        return Located(self.nodes_of(labels)[codes][None], np.ones((1, len(codes))))

    @cached_property
    def guessed(self) -> Mask:
        return np.asarray(np.arange(self.size) == UNKNOWN)

    def written(self, language: Language, cases: Sequence[float] | Sequence[str]) -> str:
        unknown, *known = (c if isinstance(c, str) else language.constant(c) for c in cases)
        return language.by_level(self.name, dict(zip(self.labels, known, strict=True)), unknown)

    def unknown(self, spellings: Counter[str]) -> Counter[str]:
        """Those that have no node."""
        new = compress(spellings, self.nodes_of(list(spellings)) == UNKNOWN)
        return Counter({label: spellings[label] for label in new})

    def with_labels(self, more: Sequence[str]) -> Labels:
        usage = np.append(self.usage, np.zeros(len(more)))
        return replace(self, usage=usage, labels=(*self.labels, *more))


@dataclass(frozen=True, eq=False)
class Combinations(Labels):
    """The levels of several categories that have occurred together."""

    parts: tuple[Labels, ...]
    crossings: Indices  # among the parts' nodes, for each label

    @classmethod
    def among(cls, parts: Sequence[Labels], crossings: Indices, usage: Array) -> Combinations:
        nodes = np.unravel_index(crossings, [part.size for part in parts])
        each = ([part.labels[k - 1] for k in own] for part, own in zip(parts, nodes, strict=True))
        labels = tuple(map(", ".join, zip(*each, strict=True)))
        column = Column(" and ".join(part.name for part in parts), "category")
        return cls(column, usage, labels, tuple(parts), crossings)

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(part.name for part in self.parts)

    @property
    def part_nodes(self) -> tuple[Indices, ...]:
        """For each part, its node in each label."""
        return np.unravel_index(self.crossings, [part.size for part in self.parts])

    def located(self, inputs: Inputs, compiled: bool) -> Located:
        crossings, shares = crossed(self.parts, [p.located(inputs, compiled) for p in self.parts])
        order = np.argsort(self.crossings)
        nearest = order[np.searchsorted(self.crossings[order[:-1]], crossings)]
        return Located(np.where(self.crossings[nearest] == crossings, 1 + nearest, UNKNOWN), shares)

    def written(self, language: Language, cases: Sequence[float] | Sequence[str]) -> str:
        unknown, *known = (c if isinstance(c, str) else language.constant(c) for c in cases)
        part_nodes = self.part_nodes

        def nested(depth: int, places: Indices) -> str:
            if depth == len(self.parts):
                return known[int(places[0])]
            part, nodes = self.parts[depth], part_nodes[depth][places]
            inner = {part.labels[k - 1]: nested(depth + 1, places[nodes == k]) for k in set(nodes)}
            return language.by_level(part.name, inner, unknown)

        return nested(0, np.arange(len(known)))


def crossed(axes: Sequence[Axis], each: Sequence[Located]) -> Located:
    """Among the crossings of these axes' nodes, the last axis counting fastest."""
    nodes, shares = each[0]
    rows = nodes.shape[1]
    for axis, other in zip(axes[1:], each[1:], strict=True):
        slots = len(nodes) * len(other.nodes)
        nodes = (nodes[:, None] * axis.size + other.nodes).reshape(slots, rows)
        shares = (shares[:, None] * other.shares).reshape(slots, rows)
    return Located(nodes, shares)


def levels_of(axes: Sequence[Axis]) -> Labels | None:
    """The axis of a piece that is one category's own."""
    return axes[0] if len(axes) == 1 and isinstance(axes[0], Labels) else None
