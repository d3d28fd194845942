"""Follow each series through time, under every stiffness, and note the misses of each."""

import math
from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwrong.forecasting.averaging import averaged
from leastwrong.forecasting.recursion import Recursion
from leastwrong.forecasting.state import FilterState
from leastwrong.forecasting.stiffness import SEASON, Stiffnesses, reaches
from leastwrong.moments.moments import Array, Indices
from leastwrong.parallel import in_order
from leastwrong.timeline.timeline import latest_known

_LEADS, _ORIGINS_IN_HORIZON, _MOST_ORIGINS = 6, 4, 300  # at which the misses are taken
_NOISE_HORIZONS, _FEWEST_FOR_NOISE = 4, 40  # over which a series' noise is measured
# A level has forgotten what came so many horizons, and seasons, before. Such ticks are skipped.
_REMEMBERED, _FEWEST_REMEMBERED = 12, 400
_MANY_NUMBERS = 1.5e7  # ticks × series × parts, beyond which fewer stiffnesses are tried
_CACHED = 200_000  # numbers, for the series that are followed together


class Courses(NamedTuple):
    """What some shapes leave of each series. All have the same weights."""

    values: Array  # tick, shape, series; NaN in a gap
    weights: Array  # tick, series
    slots: Indices  # of each tick in the season, from one; zero if it has none
    horizon: int


def follow(courses: Courses, stops: Sequence[int]) -> list[FilterState]:
    """Where the series stand before each of these ticks, which are in increasing order."""
    first = first_followed(courses, stops[0])
    later = courses.values[first:], courses.weights[first:], courses.slots[first:]
    courses, stops = Courses(*later, courses.horizon), [stop - first for stop in stops]
    ticks, shapes, count = courses.values.shape
    parts = SEASON + 1 + int(courses.slots.max())
    few = ticks * count * parts**2 > _MANY_NUMBERS
    tried = Stiffnesses.tried(courses.horizon, int(courses.slots.max()), ticks, few)
    patterns: dict[bytes, int] = {}
    groups = np.array([patterns.setdefault(w.tobytes(), len(patterns)) for w in courses.weights.T])
    together = _cache_sized(groups, tried.count * parts * shapes, tried.count * parts**2)
    found = zip(*in_order(partial(_follow, courses, tried, groups, stops), together), strict=True)
    return [FilterState.joined(each, np.argsort(np.concatenate(together))) for each in found]


def first_followed(courses: Courses, stop: int) -> int:
    """The first tick that matters from this one on, unless some series has only earlier ones."""
    remembered = _REMEMBERED * max(courses.horizon, int(courses.slots.max()))
    first = max(0, stop - max(remembered, _FEWEST_REMEMBERED))
    before, since = (
        own.any(axis=0) for own in (courses.weights[:first], courses.weights[first:stop])
    )
    return 0 if (before & ~since).any() else first


def _cache_sized(groups: Indices, for_series: int, for_group: int) -> list[Indices]:
    """The series to follow together, if each, and each group of them, takes so many numbers."""
    order = np.argsort(groups, kind="stable")
    is_first = np.diff(groups[order], prepend=-1) > 0
    numbers = np.cumsum(for_series + for_group * is_first)
    count = min(len(groups), math.ceil(numbers[-1] / _CACHED))
    ends = np.searchsorted(numbers, np.arange(1, count) * numbers[-1] / count) + 1
    return [own for own in np.split(order, ends) if len(own)]


def _follow(
    courses: Courses, tried: Stiffnesses, groups: Indices, stops: Sequence[int], series: Indices
) -> list[FilterState]:
    horizon, slots, shapes = courses.horizon, courses.slots, courses.values.shape[1]
    values = courses.values[:, :, series].reshape(len(slots), -1)
    _, firsts, groups = np.unique(groups[series], return_index=True, return_inverse=True)
    weights, known = courses.weights[:, series[firsts]], ~np.isnan(values)
    noise_window = max(_NOISE_HORIZONS * horizon, _FEWEST_FOR_NOISE)
    starts = np.nan_to_num(latest_known(values[::-1]))
    heights, groups = int(slots.max()), np.tile(groups, shapes)
    recursion = Recursion(tried, 1 + heights, groups, weights, starts, noise_window)
    values = np.where(known, values, 0)

    leads = np.unique(np.linspace(0, horizon, 1 + _LEADS)[1:].round().clip(1).astype(np.int64))
    reach, stride = reaches(tried.transition, leads.astype(float)), _stride(courses)
    waiting: deque[tuple[int, Array]] = deque()  # misses count once their last tick is past
    losses, found, scored = np.zeros_like(recursion.squares), [], 0
    for tick in range(stops[-1] + 1):
        while waiting and waiting[0][0] < tick:
            losses, scored = losses + np.sqrt(waiting.popleft()[1]), scored + 1
        if tick in stops:
            found.append(averaged(recursion, losses, scored * stride, horizon, shapes))
        if tick == stops[-1]:
            break
        if tick % stride == 0 and heights + 1 < tick <= len(slots) - horizon:
            ahead = tick + leads - 1
            misses = recursion.levels(reach) + recursion.states[SEASON + slots[ahead]]
            misses -= values[ahead, None]
            judged = known[ahead] & (recursion.counts > heights + 1)[recursion.groups]
            waiting.append((ahead[-1], np.einsum("hcs,hcs,hs->cs", misses, misses, judged)))
        recursion.see(values[tick], slots[tick])
    return found


def _stride(courses: Courses) -> int:
    """Between the ticks from which misses are taken. It must not keep to one part of the season."""
    stride = max(1, courses.horizon // _ORIGINS_IN_HORIZON, len(courses.slots) // _MOST_ORIGINS)
    while math.gcd(stride, int(courses.slots.max()) or 1) > 1:
        stride += 1
    return stride
