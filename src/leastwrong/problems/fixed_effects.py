"""What the categories after a formula's | explain of each column of a design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leastwrong.moments.moments import Array, Indices, spans_of
from leastwrong.moments.rows import Rows
from leastwrong.terms.roster import Roster

_LEAST_LEFT = 0.25  # of what the levels would leave of a row if each acted after the other


@dataclass(frozen=True, eq=False)
class FixedEffects:
    """Of one absorbed category. They average zero over the rows, which leaves the intercept."""

    roster: Roster
    weights: Array  # of each level's rows
    effects: Array  # by column of the design after its 1, and level; shifted and rescaled
    # A row's leverage from all the categories is the square of the sum of its levels' rows of
    # these, plus one over the weight of its level in the first. Without them, in each.
    roots: Array | None

    def seen(self) -> FixedEffects:
        """Without the levels that no usable row had."""
        if (kept := self.weights > 0).all():
            return self
        roots = None if self.roots is None else self.roots[kept]
        return FixedEffects(
            self.roster.only(kept), self.weights[kept], self.effects[:, kept], roots
        )

    def added(self, coefficients: Array) -> Array:
        """What each level adds to a prediction."""
        return np.asarray(np.append(-coefficients[1:], 1) @ self.effects)


def within(absorbed: Sequence[FixedEffects], codes: Sequence[Indices], rows: Rows) -> Rows:
    """These rows less what their levels explain. They may lack the target."""
    dense = np.array(rows.to_array(), order="F")
    for category, levels in zip(absorbed, codes, strict=True):
        for column, effects in zip(dense.T[1:], category.effects, strict=False):
            column -= effects.take(levels)
    tail = None if rows.tail is None else np.zeros(dense.shape)
    return replace(rows, dense=dense, where=slice(None), sparse=None, tail=tail)


def leverage_of(
    absorbed: Sequence[FixedEffects], codes: Sequence[Indices], leaving: Array | float
) -> Array:
    """What the levels add to that of the intercept and the terms, for a weight of one.

    `leaving` is the weight that each row takes from its levels if it is left out.
    """
    first, each = absorbed[0], list(zip(absorbed, codes, strict=True))
    with np.errstate(divide="ignore", invalid="ignore"):
        leverage: Array = 1 / first.weights.take(codes[0])
        if first.roots is not None:
            roots = sum(
                own.roots.take(levels, axis=0) for own, levels in each if own.roots is not None
            )
            leverage += np.einsum("ij,ij->i", roots, roots)
        elif each[1:]:
            # The sum is right on average, but must reach one only for the only row of a level.
            shares = [leverage, *(1 / own.weights.take(levels) for own, levels in each[1:])]
            leverage = np.sum(shares, axis=0)
            if len(high := np.flatnonzero(leverage * leaving > 1 - _LEAST_LEFT)):
                weights = np.broadcast_to(leaving, leverage.shape)[high]
                left = np.prod([1 - weights * share[high] for share in shares], axis=0)
                leverage[high] = np.minimum(leverage[high], (1 - _LEAST_LEFT * left) / weights)
    return np.asarray(leverage - 1 / first.weights.sum())


def leverage_of_sum(absorbed: Sequence[FixedEffects], by_level: Array) -> float:
    """The same for a sum of rows, of which each level of each category has so many."""
    spans = spans_of(own.roster.size for own in absorbed)
    each = [(own, by_level[span]) for own, span in zip(absorbed, spans, strict=True)]
    apart = [
        sums**2 @ (1 / own.weights) - sums.sum() ** 2 / own.weights.sum() for own, sums in each
    ]
    if absorbed[0].roots is None:
        return float(sum(apart))
    roots = np.sum([sums @ own.roots for own, sums in each if own.roots is not None], axis=0)
    return float(apart[0] + roots @ roots)
