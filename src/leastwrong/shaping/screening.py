"""How much a piece would help, judged from the residuals alone, without fitting it.

Each column is set against the residuals as if it were the only one. The evidence for a group of
columns is the log of how much likelier that makes the residuals, at the size that suits it best.
A column's noise is measured on its own rows, so that an uneven spread, or one wild row, is no
evidence.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.shapes.axes import Axis, Cycle, Knots
from leastwrong.shapes.node_rows import Axes, Locator
from leastwrong.shaping.basis import STRAIGHT, WAVES, centred_basis
from leastwrong.shaping.examples import Examples

_SIGNALS = 4.0 ** np.arange(9)  # over the noise, for a column that all the rows have
_SCREENED_WAVES = 5  # of each number in a pair
_SCREENED_LEVELS = 12
_SCREENED_JOINT = 24  # columns of a pair, to which a third feature may be joined
_MOST_PAIRED = 24  # features


class Evidence(NamedTuple):
    strength: float
    size: float  # the variance that suits its columns, over the noise's


class Pulls(NamedTuple):
    """Each residual times its weight, over the deviation of one with a weight of one."""

    values: Array
    variances: Array  # half as each is, and half as it is expected to be
    weights: Array

    @classmethod
    def of(cls, residuals: Array, weights: Array) -> Pulls:
        residuals = np.where(weights > 0, residuals, 0)
        residuals = residuals / (np.abs(residuals).max() or 1.0)
        residuals -= weights @ residuals / weights.sum()
        noise = weights @ residuals**2 / np.count_nonzero(weights)
        values = weights * residuals / (np.sqrt(noise) or 1.0)
        return cls(values, (values**2 + weights) / 2, weights)

    def at_nodes(self, axis: Axis, locator: Locator) -> list[Array]:
        rows = locator.rows([(axis,)])
        return list(map(rows.sums, self))


def gains(sums: Array, variances: Array, information: Array, rows: float) -> Array:
    """For each of the `_SIGNALS`, and each column."""
    signal = np.multiply.outer((_SIGNALS / rows).astype(sums.dtype), information)
    return np.asarray(
        (sums**2 / (variances + 1e-30) * signal / (1 + signal) - np.log1p(signal)) / 2
    )


def _best(by_signal: Array, rows: float) -> Evidence:
    best = int(by_signal.argmax())
    return Evidence(float(by_signal[best]), float(_SIGNALS[best] / rows))


def for_waves(axis: Axis, locator: Locator, pulls: Pulls) -> Evidence:
    basis, rows = centred_basis(axis), float(pulls.weights.sum())
    values, profile, _ = basis.take(np.flatnonzero(basis.kinds == WAVES))
    straight = basis.values[:, :1]  # the residuals have none of this left
    values = values - straight * (axis.usage @ (straight * values)) / (axis.usage @ straight**2)
    sums, variances, weights = pulls.at_nodes(axis, locator)
    squares = values * values
    found = gains(sums @ values, variances @ squares, weights @ squares * profile, rows)
    return _best(found.sum(axis=1), rows)


def for_levels(axis: Axis, locator: Locator, pulls: Pulls) -> Evidence:
    rows = float(pulls.weights.sum()) / max(1.0, axis.size / 64)
    sums, variances, weights = pulls.at_nodes(axis, locator)
    return _best(gains(sums, variances, weights, rows).sum(axis=1), rows)


def is_jagged(axis: Axis, locator: Locator, pulls: Pulls) -> bool:
    """Whether neighbouring levels are hardly more alike than any two, as a curve's would be."""
    sums, _, weights = pulls.at_nodes(axis, locator)
    means = sums[weights > 0] / weights[weights > 0]
    return bool((np.diff(means) ** 2).sum() > len(means) * means.var())


@dataclass(frozen=True, eq=False)
class Joints:
    """Sets the products of features' first few columns against residuals, all in one product."""

    axes: list[Axis]
    lines: Array  # the values of each screened column, in single precision
    profile: Array
    ends: Indices  # of each axis's lines, after a zero

    @classmethod
    def of(cls, examples: Examples, weights: Array) -> Joints:
        axes, lines, profiles = _most_telling(examples, weights), [], []
        for axis in axes:
            values, profile, _ = centred_basis(axis).take(_screened(axis, examples))
            nodes, shares = examples.locator.on((axis,))
            at_nodes = values.T.astype(np.float32).take(nodes, axis=1)
            lines.append(np.einsum("csr,sr->cr", at_nodes, shares.astype(np.float32)))
            profiles.append(profile.astype(np.float32))
        ends = np.cumsum([0, *map(len, profiles)])
        return cls(axes, np.concatenate(lines), np.concatenate(profiles), ends)

    @cached_property
    def _squares(self) -> Array:
        return self.lines**2

    def pairs(self, pulls: Pulls, least: float) -> Iterator[tuple[Axes, Evidence]]:
        found = self._gains(self.lines, self._squares, self.profile, pulls)
        found, rows = np.add.reduceat(found, self.ends[:-1], axis=1), float(pulls.weights.sum())
        for j, k in np.argwhere(np.triu(found.max(axis=0) > least, 1)).tolist():
            yield (self.axes[j], self.axes[k]), _best(found[:, j, k], rows)

    def agreements(self, pulls: Pulls, half: Mask) -> dict[Axes, float]:
        """For each pair, how far these rows and the others pull one way: 1 at most, 0 by chance."""
        sides = (np.where(own, pulls.values, 0).astype(np.float32) for own in (half, ~half))
        ours, theirs = ((self.lines * side) @ self.lines.T for side in sides)
        noise = (self._squares * pulls.variances.astype(np.float32)) @ self._squares.T + 1e-30

        def by_pair(products: Array) -> Array:
            sums = np.add.reduceat(products / noise, self.ends[:-1], axis=0)
            return np.asarray(np.add.reduceat(sums, self.ends[:-1], axis=1))

        found = by_pair(ours * theirs) / (np.sqrt(by_pair(ours**2) * by_pair(theirs**2)) + 1e-30)
        return dict(zip(product(self.axes, repeat=2), found.ravel().tolist(), strict=True))

    def trios(
        self, pairs: Sequence[Axes], pulls: Pulls, least: float
    ) -> Iterator[tuple[list[str], Evidence]]:
        """The names of each of these pairs with each other feature."""
        rows = float(pulls.weights.sum())
        for pair in pairs:
            first, second = (slice(*self.ends[self.axes.index(axis) :][:2]) for axis in pair)
            profiles = np.outer(self.profile[first], self.profile[second])
            largest = np.argsort(-profiles.ravel(), kind="stable")[:_SCREENED_JOINT]
            ours, theirs = np.unravel_index(largest, profiles.shape)
            lines = self.lines[first][ours] * self.lines[second][theirs]
            found = self._gains(lines, lines**2, profiles[ours, theirs], pulls).sum(axis=1)
            for k in np.flatnonzero(found.max(axis=0) > least).tolist():
                if (third := self.axes[k]) not in pair:
                    yield sorted(axis.name for axis in (*pair, third)), _best(found[:, k], rows)

    def _gains(self, lines: Array, squares: Array, profile: Array, pulls: Pulls) -> Array:
        """For each of the `_SIGNALS`, each of these lines, and each axis."""
        sums = (lines * pulls.values.astype(np.float32)) @ self.lines.T
        variances = (squares * pulls.variances.astype(np.float32)) @ self._squares.T
        information = variances * np.outer(profile, self.profile)
        found = gains(sums, variances, information, float(pulls.weights.sum()))
        return np.asarray(np.add.reduceat(found, self.ends[:-1], axis=2))


def _most_telling(examples: Examples, weights: Array) -> list[Axis]:
    """Of many features, those that say most about the target by themselves."""
    axes = list(examples.pair_axes.values())
    if len(axes) <= _MOST_PAIRED:
        return axes
    pulls = Pulls.of(examples.actual, weights)
    ranked = sorted(axes, key=lambda axis: -for_levels(axis, examples.locator, pulls).strength)
    return sorted(ranked[:_MOST_PAIRED], key=axes.index)


def _screened(axis: Axis, examples: Examples) -> Indices:
    kinds = centred_basis(axis).kinds
    places = np.arange(len(kinds))
    if not isinstance(axis, Knots):
        is_season = axis.name in examples.roles.cycles  # none of its levels is commoner
        most = None if is_season else _SCREENED_LEVELS
        return np.sort(np.argsort(-axis.usage[1 + places], kind="stable")[:most])
    if WAVES not in kinds or isinstance(axis, Cycle):
        return places[: 1 + _SCREENED_WAVES]
    # The first wave stands for the straight part, and is not swayed by a wild value.
    return np.flatnonzero((kinds != STRAIGHT) & ((kinds != WAVES) | (places <= _SCREENED_WAVES)))
