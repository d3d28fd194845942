"""Follow each series through time, and average the stiffnesses by their misses so far.

An average of such fits is one itself: a level, two slopes, a recent excess and a season.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwrong.forecasting.recursion import Recursion
from leastwrong.forecasting.stiffness import SEASON, Stiffnesses, reaches
from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.parallel import in_order
from leastwrong.timeline.timeline import latest_known

_SEASON_EVIDENCE = 3.0  # log likelihood, without which a series has no season of its own
# Misses one tick ahead favour a level that is too quick to extend. So their likelihood counts
# only in part, and for no more than so many ticks. The misses at the horizon do the rest.
_LIKELIHOOD, _TELLING_TICKS, _SHORT = 0.25, 150, 4
_SHARPNESS = 4.0  # of the weights in those misses, times the root of how many horizons they span
_OWN, _POOLED = 0.5, 2.0  # the parts that a series and the others play in its weights
_LEADS, _ORIGINS_IN_HORIZON, _MOST_ORIGINS = 6, 4, 300  # at which the misses are taken
_NOISE_HORIZONS, _FEWEST_FOR_NOISE = 4, 40  # over which a series' noise is measured
_MANY_NUMBERS = 1.5e7  # ticks × series × parts, beyond which fewer stiffnesses are tried
_CACHED = 200_000  # numbers, for the series that are followed together


class Courses(NamedTuple):
    """What some shapes leave of each series. All have the same weights."""

    values: Array  # tick, shape, series; NaN in a gap
    weights: Array  # tick, series
    slots: Indices  # of each tick in the season, from one; zero if it has none
    horizon: int


@dataclass(frozen=True, eq=False)
class Stand:
    """Where the series stand after some tick. The last axes are the shapes and the series."""

    transition: Array
    states: Array  # by part
    # These three are in the squared units of the values.
    doubts: Array  # between the parts before the season
    steps: Array  # by part, with one for the whole season
    next_doubts: Array
    counts: Array  # of the values seen
    log_likelihoods: Array  # of the best stiffness

    def of_shape(self, shape: int) -> Stand:
        return Stand(self.transition, *(own[..., shape, :] for own in self._arrays))

    @property
    def _arrays(self) -> tuple[Array, ...]:
        own = self.states, self.doubts, self.steps, self.next_doubts
        return *own, self.counts, self.log_likelihoods

    @staticmethod
    def joined(stands: Sequence[Stand], order: Indices) -> Stand:
        each = zip(*(stand._arrays for stand in stands), strict=True)
        arrays = (np.concatenate(own, axis=-1)[..., order] for own in each)
        return Stand(stands[0].transition, *arrays)

    @property
    def seasons(self) -> Array:
        return self.states[SEASON:]

    def levels(self, leads: Array) -> Array:
        """By lead and series, for one shape. They are without the season."""
        return np.asarray(reaches(self.transition, leads) @ self.states[:SEASON])

    def variances(self, leads: Array) -> Array:
        """Of the misses at these leads, which start at one and increase."""
        reach = reaches(self.transition, leads)
        unsure = np.einsum("hi,hj->hij", reach, reach).reshape(len(leads), -1)
        unsure = unsure @ self.doubts.reshape(SEASON**2, -1)
        # Each step to come adds to the miss. Between two leads, the trapezium rule adds them up.
        squares, gaps = reach**2, np.diff(leads)[:, None]
        added = squares[:-1] * (gaps + 1) / 2 + squares[1:] * (gaps - 1) / 2
        moved = np.vstack([np.zeros(SEASON), added.cumsum(axis=0)]) @ self.steps[:SEASON]
        growth = unsure - unsure[0] + moved + np.outer(leads - 1, self.steps[SEASON])
        return np.asarray(self.next_doubts + np.maximum.accumulate(growth))


def follow(courses: Courses, stops: Sequence[int]) -> list[Stand]:
    """Where the series stand before each of these ticks, which are in increasing order."""
    ticks, shapes, count = courses.values.shape
    parts = SEASON + 1 + int(courses.slots.max())
    few = ticks * count * parts**2 > _MANY_NUMBERS
    tried = Stiffnesses.tried(courses.horizon, int(courses.slots.max()), ticks, few)
    patterns: dict[bytes, int] = {}
    groups = np.array([patterns.setdefault(w.tobytes(), len(patterns)) for w in courses.weights.T])
    order = np.argsort(groups, kind="stable")
    is_first = np.diff(groups[order], prepend=-1) > 0
    numbers = np.cumsum(tried.count * parts * (shapes + parts * is_first))
    pieces = min(count, math.ceil(numbers[-1] / _CACHED))
    ends = np.searchsorted(numbers, np.arange(1, pieces) * numbers[-1] / pieces) + 1
    together = [own for own in np.split(order, ends) if len(own)]
    task = partial(_follow, courses, tried, groups, stops)
    found = zip(*in_order(task, together), strict=True)
    return [Stand.joined(stands, np.argsort(order)) for stands in found]


def _follow(
    courses: Courses, tried: Stiffnesses, groups: Indices, stops: Sequence[int], series: Indices
) -> list[Stand]:
    horizon, slots, shapes = courses.horizon, courses.slots, courses.values.shape[1]
    values = courses.values[:, :, series].reshape(len(slots), -1)
    _, firsts, groups = np.unique(groups[series], return_index=True, return_inverse=True)
    weights, known = courses.weights[:, series[firsts]], ~np.isnan(values)
    memory = max(_NOISE_HORIZONS * horizon, _FEWEST_FOR_NOISE)
    starts = np.nan_to_num(latest_known(values[::-1]))
    recursion = Recursion(tried, 1 + int(slots.max()), np.tile(groups, shapes), starts, memory)
    values = np.where(known, values, 0)

    leads = np.unique(np.linspace(0, horizon, 1 + _LEADS)[1:].round().clip(1).astype(np.int64))
    reach, stride = reaches(tried.transition, leads.astype(float)), _stride(courses)
    waiting: deque[tuple[int, Array]] = deque()  # misses count once their last tick is past
    losses, stands, scored = np.zeros_like(recursion.squares), [], 0
    for tick in range(stops[-1] + 1):
        while waiting and waiting[0][0] < tick:
            losses, scored = losses + np.sqrt(waiting.popleft()[1]), scored + 1
        if tick in stops:
            stands.append(_averaged(recursion, losses, scored * stride, horizon, shapes))
        if tick == stops[-1]:
            break
        ahead = tick + leads - 1
        if tick % stride == 0 and tick > slots.max() + 1 and ahead[-1] < len(slots):
            states = recursion.states
            misses = recursion.levels(reach) + states[SEASON + slots[ahead]]
            misses -= values[ahead, None]
            judged = known[ahead] & (recursion.counts > slots.max() + 1)[recursion.groups]
            waiting.append((ahead[-1], np.einsum("hcs,hcs,hs->cs", misses, misses, judged)))
        recursion.see(values[tick], weights[tick], slots[tick])
    return stands


def _stride(courses: Courses) -> int:
    """Between the ticks from which misses are taken. It must not keep to one part of the season."""
    stride = max(1, courses.horizon // _ORIGINS_IN_HORIZON, len(courses.slots) // _MOST_ORIGINS)
    while math.gcd(stride, int(courses.slots.max()) or 1) > 1:
        stride += 1
    return stride


def _averaged(recursion: Recursion, losses: Array, ticks: int, horizon: int, shapes: int) -> Stand:
    """`losses` add up the typical misses over the horizon, from so many `ticks` of time.

    They are not squared, or one jump in the level would decide for good.
    """
    tried, groups = recursion.tried, recursion.groups

    def by_shape(values: Array) -> Array:
        return values.reshape(*values.shape[:-1], shapes, -1)

    counts = by_shape(np.broadcast_to(recursion.counts[groups], losses.shape[1:]))
    likelihoods = by_shape(recursion.log_likelihoods())
    barred = np.where(tried.seasonal[:, None, None] & ~_has_season(likelihoods, tried), -np.inf, 0)
    scores = _LIKELIHOOD * likelihoods * np.minimum(1, _TELLING_TICKS / (counts + 1))
    scores *= min(1, _SHORT / horizon)
    scores -= _SHARPNESS * math.sqrt(ticks / horizon) * np.log(by_shape(losses) + 1e-10)
    others = 1 - 1 / counts.shape[1]
    pooled = np.clip(scores - scores.max(axis=0), -30, 0).mean(axis=2, keepdims=True)
    shares = _shares(scores * (1 - (1 - _OWN) * others) + _POOLED * others * pooled + barred)

    # The doubts are those of the stiffnesses that describe each series best.
    noise = _shares(likelihoods + barred).reshape(losses.shape) * recursion.noise
    return Stand(
        tried.transition,
        by_shape((recursion.states * shares.reshape(losses.shape)).sum(axis=1)),
        by_shape((recursion.doubts[:, :SEASON][..., groups] * noise).sum(axis=2)),
        by_shape(recursion.steps[..., 0] @ noise),
        by_shape((recursion.next_doubts()[:, groups] * noise).sum(axis=0)),
        counts.copy(),
        (likelihoods + barred).max(axis=0),
    )


def _has_season(likelihoods: Array, tried: Stiffnesses) -> Mask:
    """By the evidence of a series itself, or of all of them together."""
    seasonal, plain = likelihoods[tried.seasonal], likelihoods[~tried.seasonal]
    if not len(seasonal):
        return np.zeros(plain.shape[1:], bool)
    own = seasonal.max(axis=0) - plain.max(axis=0) - math.log(plain.shape[2])
    # Each level and trend comes with each season in turn.
    kinds = likelihoods.reshape(len(plain), -1, *plain.shape[1:]).max(axis=0).sum(axis=2)
    together = kinds[1:].max(axis=0) - kinds[0]
    return np.asarray(np.maximum(own, together[:, None]) > _SEASON_EVIDENCE)


def _shares(scores: Array) -> Array:
    weights = np.exp(scores - scores.max(axis=0))
    return np.asarray(weights / weights.sum(axis=0))
