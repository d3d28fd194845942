"""The figures that need each row's own miss: leave-one-out, robust errors and influence."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leastwrong.assess.refusals import Refusals, Refused
from leastwrong.moments.moments import Array, Mask
from leastwrong.moments.rows import Rows
from leastwrong.solvers.system import Spread

_LONE = 1e-9  # a row with a leverage this near 1 determines a term alone
_UNSTEADY = 1e-5  # and this near, the leave-one-out shortcut loses too many digits
_MOST_NAMED = 5


@dataclass(frozen=True)
class RowFit:
    """What a row needs to know about the fit. Misses are for the rescaled target."""

    misses: Array
    spread: Spread | None
    counts: bool
    weight: float  # of all the rows
    rss: float
    rank: float
    dof: float
    mean: float  # of the shifted target, or of its exponential for a log target
    smear: float | None = None  # for a log target
    errors: str = "classical"
    # For leave-one-out: the rows with no prediction, and those for which the shortcut is wrong.
    refusals: Refusals | None = None
    exceptions: Callable[[Examined], Mask] | None = None

    def values(self, rows: Rows) -> Array:
        """The target, on the scale of `in_units`."""
        return rows.dense[:, -1] if self.smear is None else np.exp(rows.dense[:, -1])

    def in_units(self, rows: Rows, misses: Array) -> Array:
        """For a log target, these misses in the target's own units, over e to its origin."""
        if self.smear is None:
            return misses
        with np.errstate(over="ignore"):
            return self.values(rows) * (1 - self.smear * np.exp(-misses))


@dataclass(frozen=True)
class Examined:
    """Rows with their misses and, for a least-squares or ridge fit, their leverages."""

    rows: Rows
    misses: Array
    leverage: Array | None = None  # of a row of unit weight
    own: Array | None = None  # of the row itself, or of one of its repeats
    unseen: Array | None = None  # the miss had the row been left out; NaN for a lone row


def is_unsteady(seen: Examined) -> Mask:
    assert seen.own is not None
    return seen.own > 1 - _UNSTEADY


def examine(fit: RowFit, rows: Rows) -> Examined:
    misses = rows.times(fit.misses)
    if fit.spread is None:
        return Examined(rows, misses)
    leverage = fit.spread.leverage(rows)
    own = leverage if fit.counts else rows.weighted(leverage)
    return Examined(
        rows, misses, leverage, own, misses / np.where(own < 1 - _LONE, 1 - own, np.nan)
    )


@dataclass(frozen=True)
class RowSums:
    # Over the rows that would be answered: the squares of the leave-one-out misses, `exceptions`
    # aside; those of the average's; and the weight.
    squares: Array
    refused: Refused
    exceptions: list[Rows]
    lone: int
    leverage: float  # the largest, lone rows aside
    drivers: list[tuple[float, int]]  # how hard a row pulls on the fit, and its position
    meat: Array | None  # the middle of the robust sandwich, in whitened coordinates
    lone_pull: Array | None  # the same for the lone rows, whose misses say nothing

    def merge(self, other: RowSums) -> RowSums:
        robust = self.meat is not None and self.lone_pull is not None
        return RowSums(
            self.squares + other.squares,
            self.refused + other.refused,
            self.exceptions + other.exceptions,
            self.lone + other.lone,
            max(self.leverage, other.leverage),
            sorted(self.drivers + other.drivers, reverse=True)[:_MOST_NAMED],
            self.meat + other.meat if robust else None,  # type: ignore[operator]
            self.lone_pull + other.lone_pull if robust else None,  # type: ignore[operator]
        )


def summarise(fit: RowFit, seen: Examined) -> RowSums:
    rows, own, unseen, leverage = seen.rows, seen.own, seen.unseen, seen.leverage
    assert fit.spread and own is not None and unseen is not None and leverage is not None
    lone = np.isnan(unseen)
    unit = 1.0 if fit.counts or rows.weights is None else rows.weights  # what leaves with a row
    if lone.any():
        unseen, leverage = np.where(lone, 0, unseen), np.where(lone, 0, leverage)
    answered, refused, exceptions = rows.each_weight, Refused(), []
    if fit.refusals and (refusing := fit.refusals(rows)).any():
        answered, refused = np.where(refusing, 0, answered), Refused.among(rows, refusing)
    held = np.where(answered > 0, fit.in_units(rows, unseen), 0)
    if fit.exceptions and len(apart := np.flatnonzero(fit.exceptions(seen) & (answered > 0))):
        held[apart], exceptions = 0, [rows.take(apart)]
    plain = (fit.values(rows) - fit.mean) / np.maximum(1 - unit / fit.weight, 1e-300)
    meat = lone_pull = None
    if fit.errors != "classical":
        white, scored = fit.spread.whitened(rows), rows.weighted(1.0 - lone)
        pulls = (
            white
            * (np.sqrt(scored * unit) * (unseen if fit.errors == "hc3" else seen.misses))[:, None]
        )
        meat, lone_pull = pulls.T @ pulls, white[lone].T @ rows.weighted(white)[lone]
    return RowSums(
        np.array([held * held @ answered, plain * plain @ answered, answered.sum()]),
        refused,
        exceptions,
        int(lone.sum()),
        float(leverage.max(initial=0)),
        _drivers(fit, seen, own, unseen * unit),
        meat,
        lone_pull,
    )


def _drivers(fit: RowFit, seen: Examined, own: Array, unseen: Array) -> list[tuple[float, int]]:
    """Rows that are far off the fit of the others, and move it or its error a lot."""
    if fit.dof < 3 or not fit.rss:
        return []
    freed = seen.misses * unseen / fit.rss  # the share of the RSS that would go with the row
    # A studentised miss this large has about one chance in a hundred in a table of clean rows.
    odd = (4.5 + 14 / fit.dof) ** 2
    suspects = np.flatnonzero(freed > odd / (odd + fit.dof - 1))
    if not len(suspects):
        return []
    freed, own = freed[suspects], own[suspects]
    cook = freed * own / (1 - own) * fit.dof / max(1, fit.rank)
    pulls = zip(
        np.maximum(cook / 0.5, freed / 0.1).tolist(),
        seen.rows.positions[suspects].tolist(),
        strict=True,
    )
    return sorted((pair for pair in pulls if pair[0] > 1), reverse=True)[:_MOST_NAMED]


def log_sums(misses: Array, rows: Rows) -> tuple[Array]:
    """What the smearing factor and the RSS in the target's own units are made from."""
    missed, target = rows.times(misses), rows.dense[:, -1]
    with np.errstate(over="ignore", invalid="ignore"):
        median = np.exp(target - missed)
        parts = np.array([median * np.expm1(missed), median])
        return (np.append(parts @ rows.weighted(parts.T), rows.weighted(np.expm1(missed)).sum()),)


def smeared(sums: Array, weight: float) -> tuple[float, float]:
    """Duan's smearing factor, which turns a median into a mean, and the RSS that it leaves."""
    lift = float(sums[4] / weight)
    rss = float(sums[0] - 2 * lift * sums[1] + lift**2 * sums[3])
    return 1 + lift, max(rss, 0) if math.isfinite(rss) else math.inf
