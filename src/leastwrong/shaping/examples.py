"""The rows that a search learns from, and the axes that their features lie on.

Rows are put in an order of their own, and features in that of their names, so the order in the
table cannot matter. Axes are made from the features alone, and never see the target.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.problems.problem import Problem
from leastwrong.shapes.axes import Axis, Cycle, Knots, Labels
from leastwrong.shapes.node_rows import Locator
from leastwrong.shaping.repeats import distinct
from leastwrong.tables.batch import Batch, Levels
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.plan import Plan
from leastwrong.terms.term import inputs_of

_REACH = 0.5  # of the span of a feature: how far past its ends a straight part is followed
_TIME_REACH = 10.0  # the same for the time, whose new values all lie past its end
_MOST_KNOTS, _FEWEST_IN_CYCLE = 63, 6
# How often the values of a number must repeat, on average, if they may be labels.
_WHOLE_REPEATS, _OTHER_REPEATS = 1.33, 10
_CURVE_NODES = 2_000  # for the curves of all the features together
# The most knots, and levels, of a feature in a piece of two and of three.
_COARSE = {2: (20, 48), 3: (7, 12)}
_COMPILED_CELLS = 3_000


class Roles(NamedTuple):
    """What a series in time asks of the search, beyond what it does for any table."""

    level: str | None = None  # the time, whose curve takes up the drift and is in no pair
    level_knots: int = 2  # the most: with more, it could follow a season too
    cycles: Mapping[str, float] = MappingProxyType({})  # numbers that come round, by their period
    straight: frozenset[str] = frozenset()  # numbers so slow that a bend would only mark a time
    apart: frozenset[str] = frozenset()  # two features that are not to be a pair
    # Rows that are near in time miss alike, which passes for evidence. So a pair must show in each
    # of two halves, which are made of long stretches. This marks the rows of one.
    half: Mask | None = None
    alone: str | None = None  # a category that is in no pair


@dataclass(frozen=True, eq=False)
class Examples:
    plan: Plan
    batch: Batch
    actual: Array
    weights: Array
    copies: Array  # how many rows of the table each stands for
    origins: Indices  # each one's place among the rows that were given
    mean_weight: float  # the weight in the table that counts as one here
    ends: Mapping[str, tuple[float, float]]  # of each number, in all the rows of the table
    whole: bool  # whether they are all the rows of the table
    searched: bool = True  # and so worth compiling kernels for
    roles: Roles = Roles()  # noqa: RUF009  (it is a tuple)

    @classmethod
    def of(cls, problem: Problem) -> Examples:
        """From the usable rows of its sample."""
        plan, passes, mean_weight = problem.plan, problem.passes, problem.totals.mean_weight
        assert passes is not None
        batch, sampled = passes.sample.batch, passes.sampled()
        rows = np.searchsorted(passes.sample.positions, sampled.positions)
        cells = {name: batch[name][rows] for name in sorted(plan.inputs)}
        cells = {name: own if isinstance(own, Levels) else own + 0.0 for name, own in cells.items()}
        actual, ones = batch.numbers(plan.target.predicted.label)[rows] + 0.0, np.ones(len(rows))
        given = sampled.each_weight / mean_weight
        bits = [_bits(own, plan, name) for name, own in cells.items()]
        found = distinct(bits, actual, *((ones, given) if plan.counts else (given, ones)))

        order, copies = found.places, float(found.copies.mean())
        return cls(
            plan,
            Batch({name: own[order] for name, own in cells.items()}, len(order)),
            actual[order],
            found.weights / copies,
            found.copies,
            order,
            mean_weight * copies,
            problem.feature_ends,
            whole=found.whole and passes.all_sampled,
        )

    def thinned(self, most: int, searched: bool) -> Examples:
        """No more than so many rows, which are a fair sample."""
        some = np.arange(0, self.size, -(-self.size // most))
        return replace(
            self,
            batch=self.batch.take(some),
            actual=self.actual[some],
            weights=self.weights[some],
            copies=self.copies[some],
            origins=self.origins[some],
            whole=self.whole and self.size <= most,
            searched=searched,
        )

    def settle_axes(self) -> None:
        """Axes are known by identity, so searches on several threads must not each make them."""
        for name in ("locator", "axes", "label_axes", "pair_axes", "trio_axes"):
            getattr(self, name)

    @property
    def precisions(self) -> Array:
        """A row is no more precise for being copied."""
        return np.asarray(self.weights * (self.copies.mean() / self.copies))

    @property
    def size(self) -> int:
        return self.batch.size

    @cached_property
    def inputs(self) -> Inputs:
        return self.plan.reading_unfilled(self.batch)

    @cached_property
    def locator(self) -> Locator:
        if not self.searched or self.size * len(self.plan.inputs) < _COMPILED_CELLS:
            return Locator(self.inputs, compiled=False)
        from leastwrong.jit.compiler import can_compile

        return Locator(self.inputs, can_compile())

    @cached_property
    def _categories(self) -> list[str]:
        texts = {name for name, cells in self.batch.values.items() if isinstance(cells, Levels)}
        return sorted(texts | (self.batch.values.keys() & inputs_of(self.plan.grouped)))

    @cached_property
    def _sorted(self) -> dict[str, Array]:
        """The values of each number that varies."""
        found = {}
        for name, cells in self.batch.values.items():
            if not (isinstance(cells, Levels) or name in self._categories):
                ordered = np.sort(cells[~np.isnan(cells)].astype(float))
                if len(ordered) and (ordered[0] < ordered[-1] or len(ordered) < self.size):
                    found[name] = ordered
        return found

    @cached_property
    def _free(self) -> list[str]:
        """The numbers that may be in pairs, or be labels."""
        bound = {self.plan.time, self.roles.level, *self.roles.straight}
        return [name for name in self._sorted if name not in bound]

    @cached_property
    def _levels(self) -> dict[str, Labels]:
        return {name: axis for name in self._categories if (axis := self._labels(name)).size > 2}

    @cached_property
    def axes(self) -> list[Axis]:
        """One for each feature that varies."""
        most = min(_MOST_KNOTS, _CURVE_NODES // max(1, len(self._sorted)))
        count = max(3, min(most, int(3 * self.size ** (1 / 3))))
        curves = [self._knots(name, count, _REACH) for name in self._sorted]
        return sorted([*curves, *self._levels.values()], key=lambda axis: axis.name)

    @cached_property
    def pair_axes(self) -> dict[str, Axis]:
        """Coarser ones, since a pair has a height for each crossing."""
        return self._coarse(*_COARSE[2])

    @cached_property
    def trio_axes(self) -> dict[str, Axis]:
        return self._coarse(*_COARSE[3])

    def _coarse(self, most_knots: int, levels: int) -> dict[str, Axis]:
        knots = max(3, min(most_knots, round(self.size**0.38)))
        found: list[Axis] = [self._knots(name, knots, 0.0) for name in self._free]
        for axis in (axis for axis in self._levels.values() if axis.name != self.roles.alone):
            if len(axis.labels) > levels:
                commonest = np.sort(np.argsort(-axis.usage[1:], kind="stable")[:levels])
                labels = tuple(axis.labels[k] for k in commonest.tolist())
                axis = self._used(Labels(axis.column, np.zeros(1 + levels), labels))
            found.append(axis)
        return {axis.name: axis for axis in sorted(found, key=lambda axis: axis.name)}

    @cached_property
    def label_axes(self) -> list[Labels]:
        """For the numbers that repeat enough to be labels."""
        found = []
        for name in self._free:
            ordered = self._sorted[name]
            values, column = 1 + np.count_nonzero(np.diff(ordered)), self.plan.by_name[name]
            plain = column.kind == "number" and not column.unit
            repeats = _OTHER_REPEATS if (ordered % 1).any() else _WHOLE_REPEATS
            if plain and 3 < values < len(ordered) / repeats:
                found.append(self._labels(name))
        return found

    def _knots(self, name: str, count: int, reach: float) -> Knots:
        ordered = self._sorted[name]
        if period := self.roles.cycles.get(name):
            knots = np.linspace(0, period, 1 + max(count, _FEWEST_IN_CYCLE))
            cycle = Cycle(self.plan.by_name[name], np.zeros(1 + len(knots)), knots, (0, period))
            return self._used(cycle)
        if name == self.roles.level:
            count, reach = min(count, self.roles.level_knots), 0.0
        elif name == self.plan.time:  # a bend in time says little of the times to come
            count, reach = 2, _TIME_REACH
        elif name in self.roles.straight:
            count = 2
        knots = _quantiles(ordered, count)
        low, high = float(knots[0]), float(knots[-1])
        if low == high:  # only its blanks differ
            knots = np.array([low, low + max(1.0, abs(low))])
        elif reach and self.plan.by_name[name].kind != "flag":
            least, most = self.ends[name]
            outer = np.array([least - reach * (most - least), most + reach * (most - least)])
            knots = np.unique(np.append(knots, outer[np.isfinite(outer)]))
        column = self.plan.by_name[name]
        return self._used(Knots(column, np.zeros(1 + len(knots)), knots, (low, high)))

    def straight_axis(self, name: str) -> Knots:
        """From the table's lowest value to its highest, of which the sample may show neither."""
        ends = self.ends[name]
        return self._used(Knots(self.plan.by_name[name], np.zeros(3), np.array(ends), ends))

    def _labels(self, name: str) -> Labels:
        return Labels.of(self.inputs, name, self.weights)

    def _used[A: Axis](self, axis: A) -> A:
        located = axis.located(self.inputs, self.locator.compiled)
        axis = axis.used_by(located, self.weights)
        self.locator.remember(axis, located)
        return axis


def _bits(cells: Array | Levels, plan: Plan, name: str) -> NDArray[np.uint64]:
    if not isinstance(cells, Levels):
        return np.where(np.isnan(cells), np.inf, cells.astype(float)).view(np.uint64)
    keys = map(plan.by_name[name].key, cells.labels)
    hashes = [zlib.crc32(key.encode(errors="replace")) for key in keys]
    return np.array([*hashes, 0], np.uint64).take(cells.codes)


def _quantiles(ordered: Array, count: int) -> Array:
    """Values with about as many rows between each two, but that a pile on one takes one step."""
    starts = np.flatnonzero(np.append(True, ordered[1:] > ordered[:-1]))
    if len(starts) <= count:
        return ordered[starts]
    ranks = np.minimum(np.diff(starts, append=len(ordered)), len(ordered) / count).cumsum()
    places = np.searchsorted(ranks, np.linspace(0, ranks[-1], count)).clip(0, len(starts) - 1)
    return np.unique(ordered[starts[places]])
