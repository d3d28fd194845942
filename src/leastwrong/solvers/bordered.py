"""Cross-products with a large category in them, in time and memory that grow with its levels.

The levels share no row, so their own cross-products are a diagonal. Given the other coefficients,
each level's is then a formula, with any penalty. What is left is a small problem in the others.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, Indices
from leastwrong.solvers.penalised import leading_to, through_zero
from leastwrong.solvers.standardised import Penalty, Standardised
from leastwrong.solvers.system import AbsorbedLevels, System

_LEAST_DAMPING = 1e-11  # keeps a direction that the levels explain wholly above rounding
_MOST_STEPS = 100
_SETTLED = 1e-9  # a step's gain as a share of the loss, where fits are only to be compared


class Shrinkage(NamedTuple):
    """How a penalty acts on each level."""

    inverse_weights: Array  # with the ridge added; zero for a level that cannot move
    thresholds: Array  # a level with less pull than this stays at zero

    def coefficients(self, pulls: Array) -> Array:
        """`pulls` are the levels' sums of the residuals that the other columns leave."""
        shrunk = pulls - np.minimum(np.maximum(pulls, -self.thresholds), self.thresholds)
        return np.asarray(shrunk * self.inverse_weights)


@dataclass(frozen=True, eq=False)
class Bordered:
    """A stack of such cross-products, one for each set of rows."""

    corner: Array  # set, other column, other column
    border: Array  # set, other column, level
    weights: Array  # set, level

    @cached_property
    def variances(self) -> Array:
        """Of each level's column, times the weight of all the rows."""
        return np.asarray(self.weights * (1 - self.weights / self.corner[:, :1, 0]).clip(0))

    @cached_property
    def _lengths(self) -> Array:
        return np.asarray(np.sqrt(self.variances * self.corner[:, :1, 0]))

    @cached_property
    def _empty(self) -> Array:
        """Infinite for a level with no rows, and zero for the others."""
        return np.where(self.weights > 0, 0, np.inf)

    def shrinkage(self, penalty: Penalty) -> Shrinkage:
        inverse_weights = 1 / (self.weights + penalty.ridge * self.variances + self._empty)
        return Shrinkage(inverse_weights, penalty.lasso / 2 * self._lengths)

    def pulls(self, combinations: Array) -> Array:
        """Each level's sum of one combination of the other columns, for each set."""
        return np.asarray((combinations[:, None] @ self.border)[:, 0])

    def standardised_pulls(self, combinations: Array) -> Array:
        return self.pulls(combinations) / np.where(self._lengths > 0, self._lengths, np.inf)

    def reduced(self, inverse_weights: Array) -> Array:
        """The other columns' cross-products, less what the levels explain of them."""
        within = self.corner - (self.border * inverse_weights[:, None]) @ self.border.mT
        return np.asarray((within + within.mT) / 2)

    def squares(self, combinations: Array, levels: Array) -> Array:
        """Of the residuals: a combination of the other columns, less each level's coefficient."""
        own = np.einsum("si,sij,sj->s", combinations, self.corner, combinations)
        moved = self.weights * levels - 2 * self.pulls(combinations)
        return np.asarray(np.maximum(own + np.einsum("sl,sl->s", levels, moved), 0))


def absorbing(
    system: System, sums: Bordered, ridge: float, levels: Indices, rest: Indices
) -> System:
    """`system`, which has the other columns of one set of rows, with the levels taken out."""
    inverse_weights, plain = sums.shrinkage(Penalty(ridge)).inverse_weights, through_zero(system)
    border = sums.border
    if system.origins is not None:
        border = border + system.origins[:, None] * border[:, :1]
    means = (border[0] * inverse_weights).T
    if plain.basis is not None:
        border = system.about_origins(plain.basis).T @ sums.border
    grams = Bordered(plain.grams, border, sums.weights).reduced(inverse_weights)
    return replace(
        plain, grams=grams, absorbed=AbsorbedLevels(levels, rest, inverse_weights[0], means)
    )


class _Point(NamedTuple):
    """For each set of rows, a fit whose levels are at their best for its other coefficients."""

    slopes: Array  # standardised
    to_residuals: Array  # of the other columns, as they stand
    levels: Array
    loss: Array  # with the penalties

    def where(self, chosen: Array, other: _Point) -> _Point:
        return _Point(*(np.where(chosen, a.T, b.T).T for a, b in zip(self, other, strict=True)))


class BorderedPaths:
    """Penalised fits of the other columns, by Newton's method.

    While the same levels stay at zero and the others keep their signs, the loss is that of a small
    penalised problem. Its minimum is the next step. A step that fails is damped towards the one
    that holds the levels still, which cannot fail (Levenberg and Marquardt).
    """

    def __init__(self, system: System, sums: Bordered) -> None:
        """`system` tells which of the other columns are skipped, and their origins."""
        self._system, self._sums = system, sums
        self._unreduced = Standardised(sums.corner, system.skipped, system.origins)
        self._flat = self._unreduced.to_residuals(np.zeros((*self._unreduced.pull.shape, 1)))[
            :, :, 0
        ]

    def pulls(self) -> Array:
        """On every standardised slope and level, when all are zero."""
        on_levels = self._sums.standardised_pulls(self._in_sums(self._flat))
        return np.hstack([self._unreduced.whole_pull, on_levels])

    def paths(self, penalties: list[Penalty]) -> Array:
        """By set, column and penalty, close enough to compare them. Give the strongest first."""
        return np.stack([to_residuals for _, to_residuals in self._follow(penalties)], axis=2)

    def minimum(self, penalty: Penalty) -> tuple[Array, Array]:
        """For the first set, the exact fit's combination of the other columns, and its levels."""
        start = self._follow(leading_to(penalty, self.pulls()))[-1]
        point = self._descend(penalty, *start, exactly=True)
        return point.to_residuals[0], point.levels[0]

    def _follow(self, penalties: list[Penalty]) -> list[tuple[Array, Array]]:
        slopes, to_residuals, found = np.zeros(self._unreduced.pull.shape), self._flat, []
        for penalty in penalties:
            if penalty.lasso:
                slopes, to_residuals, _, _ = self._descend(
                    penalty, slopes, to_residuals, exactly=False
                )
            else:  # no level stays at zero, so one step is exact
                inverse_weights = self._sums.shrinkage(penalty).inverse_weights
                small = self._small(self._sums.reduced(inverse_weights))
                to_residuals = small.to_residuals(small.paths([penalty]))[:, :, 0]
            found.append((slopes, to_residuals))
        return found

    def _descend(
        self, penalty: Penalty, slopes: Array, to_residuals: Array, exactly: bool
    ) -> _Point:
        shrinkage = self._sums.shrinkage(penalty)
        point = self._measured(penalty, shrinkage, slopes, to_residuals)
        damping = np.full(len(slopes), _LEAST_DAMPING)
        noticeable = 0.1 / self._sums.weights.shape[1]  # a tenth of an average level's weight
        rounding = 1e-14 * self._sums.corner[:, -1, -1]
        done = np.zeros(len(slopes), bool)
        for _ in range(_MOST_STEPS):
            small = self._small(self._curvature(point, shrinkage, damping))
            if exactly:
                slopes = small.finished(0, penalty, point.slopes[0], positive=False)[None]
            else:
                slopes = small.paths([penalty], start=point.slopes)[:, :, 0]
            to_residuals = small.to_residuals(slopes[:, :, None])[:, :, 0]
            step = self._measured(penalty, shrinkage, slopes, to_residuals)

            gain = point.loss - step.loss
            same_signs = (np.sign(step.levels) == np.sign(point.levels)).all(axis=1)
            succeeded = (gain >= -rounding) | same_signs
            done |= same_signs & (damping == _LEAST_DAMPING)
            if not exactly:
                done |= (np.abs(gain) < _SETTLED * point.loss + rounding) & (damping < noticeable)
            point = step.where(succeeded, point)
            if done.all():
                break
            eased = np.where(same_signs, 0, damping / 30)
            damping = np.where(succeeded, eased, np.maximum(10 * damping, noticeable))
            damping = damping.clip(_LEAST_DAMPING, 1)
        return point

    def _small(self, grams: Array) -> Standardised:
        return Standardised(grams, self._system.skipped, self._system.origins, self._unreduced)

    def _in_sums(self, to_residuals: Array) -> Array:
        return self._system.about_origins(to_residuals[:, :, None])[:, :, 0]

    def _measured(
        self, penalty: Penalty, shrinkage: Shrinkage, slopes: Array, to_residuals: Array
    ) -> _Point:
        sums, combination = self._sums, self._in_sums(to_residuals)
        pulls = sums.pulls(combination)
        levels = shrinkage.coefficients(pulls)
        loss = np.einsum("si,si->s", combination, (sums.corner @ combination[:, :, None])[:, :, 0])
        loss -= np.einsum("sl,sl->s", np.abs(levels), np.abs(pulls) - shrinkage.thresholds)
        on_slopes = (penalty.ridge * slopes**2 + penalty.lasso * np.abs(slopes)).sum(axis=1)
        return _Point(slopes, to_residuals, levels, loss + on_slopes * sums.corner[:, 0, 0])

    def _curvature(self, point: _Point, shrinkage: Shrinkage, damping: Array) -> Array:
        """Cross-products whose least squares have the loss's gradient and curvature at `point`."""
        sums, combination = self._sums, self._in_sums(point.to_residuals)[:, :, None]
        grams = sums.reduced(
            shrinkage.inverse_weights * (point.levels != 0) * (1 - damping[:, None])
        )
        gradient = sums.corner @ combination - sums.border @ point.levels[:, :, None]
        # The target's weight in the combination is one, so its column can make up the difference.
        grams[:, :-1, -1] += (gradient - grams @ combination)[:, :-1, 0]
        grams[:, -1, :-1] = grams[:, :-1, -1]
        return grams
