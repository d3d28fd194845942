"""The columns that a piece's heights are made of, and how large each is expected to be.

A curve is a straight line plus a random walk from knot to knot. Such a walk is a sum of cosines
whose sizes fall as their frequency rises, so a smooth curve needs only the first few. A category
has a column for each level. A pair's columns are products of its features' own.

A saved model names these columns by number, to be updated in. They must not change.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from leastwrong.moments.moments import Array, Indices
from leastwrong.shapes.axes import UNKNOWN, Axis, Cycle, Knots
from leastwrong.shapes.node_rows import Axes

# The columns of one kind in one piece share a penalty.
STRAIGHT, WAVES, BLANK, LEVELS, JOINT = range(5)
_END_SHARE = 0.3  # of the rows


class Basis(NamedTuple):
    values: Array  # node, column
    profile: Array  # each column's variance beforehand, against the first of its kind
    kinds: Indices

    def take(self, columns: Indices) -> Basis:
        return Basis(self.values[:, columns], self.profile[columns], self.kinds[columns])


def own_basis(axis: Axis) -> Basis:
    """A level has no reference, so that a rare one leans to the average and a new one is that."""
    if isinstance(axis, Knots):
        return centred_basis(axis)
    count = axis.size - 1
    return Basis(np.eye(axis.size)[:, 1:], np.ones(count), np.full(count, LEVELS))


_CENTRED: WeakKeyDictionary[Axis, Basis] = WeakKeyDictionary()


def centred_basis(axis: Axis) -> Basis:
    """Each column averages to nothing over the known rows."""
    if (basis := _CENTRED.get(axis)) is None:
        if isinstance(axis, Cycle):
            basis = _harmonics(axis)
        else:
            basis = _curve(axis) if isinstance(axis, Knots) else _contrasts(axis)
        _CENTRED[axis] = basis
    return basis


def _harmonics(axis: Cycle) -> Basis:
    """A random walk that comes round. Its slowest two waves take the place of a straight part."""
    count, usage = len(axis.knots) - 1, axis.usage[1:]
    frequencies = 1 + np.arange(count - 1) // 2
    turns = np.outer(np.arange(count + 1) / count, frequencies) - np.arange(count - 1) % 2 / 4
    waves = np.sqrt(2) * np.cos(2 * np.pi * turns)
    values = np.vstack([np.zeros(count - 1), waves - usage @ waves])
    is_slowest = frequencies == 1
    profile = np.where(is_slowest, 1.0, 1 / frequencies**2)
    return Basis(values, profile, np.where(is_slowest, STRAIGHT, WAVES))


def _contrasts(axis: Axis) -> Basis:
    values = np.eye(axis.size)[:, 1:] - axis.usage[1:]
    if not axis.usage[UNKNOWN]:
        values[UNKNOWN] = 0
        if axis.size == 3:  # the two columns would mirror each other
            values = 2 * values[:, :1]
    return Basis(values, np.ones(values.shape[1]), np.full(values.shape[1], LEVELS))


def _curve(axis: Knots) -> Basis:
    usage = axis.usage[1:] / axis.usage[1:].sum()
    inside = ~axis.guessed[1:]
    count = int(inside.sum())
    straight = (axis.knots - axis.knots[0]) / (axis.knots[-1] - axis.knots[0])
    straight -= usage @ straight
    straight /= np.sqrt(usage @ straight**2) or 1.0
    places = (np.cumsum(inside) - 0.5).clip(0.5) * (np.pi / count)
    frequencies = np.arange(1, count if count > 2 else 1)
    waves = np.sqrt(2) * np.cos(np.outer(places, frequencies))
    for outer, inward in ((0, slice(None)), (-1, slice(None, None, -1))):
        if not inside[outer] and count > 2:
            waves[outer] = _carried_on(axis.knots[inward], usage[inward], waves[inward])
    steps = np.sin(frequencies * (np.pi / 2 / count))

    has_blanks = bool(axis.usage[UNKNOWN])
    values = np.zeros((axis.size, 1 + len(steps) + has_blanks))
    values[1:, 0], values[1:, 1 : 1 + len(steps)] = straight, waves - usage @ waves
    if has_blanks:
        values[:, -1] = 2 * ((np.arange(axis.size) == UNKNOWN) - axis.usage[UNKNOWN])
    profile = np.concatenate([[1.0], (steps[:1] / steps) ** 2, [1.0] * has_blanks])
    return Basis(
        values, profile, np.array([STRAIGHT, *[WAVES] * len(steps), *[BLANK] * has_blanks])
    )


def _carried_on(knots: Array, usage: Array, waves: Array) -> Array:
    """At the first knot, which lies outside the rows: on along the slope of the nearest of them."""
    nearest = slice(1, max(3, 1 + int(np.searchsorted(usage.cumsum(), _END_SHARE))))
    distances = (knots[nearest] - knots[1]) / (knots[0] - knots[1])
    weights = usage[nearest] + 1e-12
    distances -= weights @ distances / weights.sum()
    slopes = (weights * distances) @ waves[nearest] / (weights @ distances**2)
    return np.asarray(waves[1] + slopes)


def joint_profile(axes: Axes) -> Array:
    return np.asarray(reduce(np.multiply.outer, [centred_basis(a).profile for a in axes]).ravel())


@dataclass(frozen=True, eq=False)
class Block:
    """The columns of one piece that are worth solving for. The intercept's has no axes."""

    axes: Axes
    kept: Indices  # among all that it could have

    @classmethod
    def whole(cls, axis: Axis) -> Block:
        count = len(centred_basis(axis).profile) if isinstance(axis, Knots) else axis.size - 1
        return cls((axis,), np.arange(count))

    @cached_property
    def basis(self) -> Basis:
        if not self.axes:
            return Basis(np.ones((1, 1)), np.ones(1), np.full(1, STRAIGHT))
        if len(self.axes) == 1:
            return own_basis(self.axes[0]).take(self.kept)
        bases = list(map(centred_basis, self.axes))
        places = np.unravel_index(self.kept, [len(basis.profile) for basis in bases])
        values, profile = np.ones((1, len(self.kept))), np.ones(len(self.kept))
        for basis, own in zip(bases, places, strict=True):
            values = (values[:, None] * basis.values[:, own]).reshape(-1, len(own))
            profile = profile * basis.profile[own]
        return Basis(values, profile, np.full(len(self.kept), JOINT))

    def take(self, columns: Indices) -> Block:
        return self if len(columns) == len(self.kept) else replace(self, kept=self.kept[columns])


INTERCEPT = Block((), np.zeros(1, np.int64))
