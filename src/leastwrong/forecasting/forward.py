"""Fit a dated table, and test the whole of that forward in time.

A test replays a routine: fit the rows up to some time, update with each later one, and forecast.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from leastwrong.forecasting.courses import bounds_of, courses_of, lifts, season_axis, variances
from leastwrong.forecasting.following import Courses, first_followed, follow
from leastwrong.forecasting.pattern import Pattern, bare_patterns, pattern_of
from leastwrong.forecasting.state import FilterState
from leastwrong.moments.moments import Array, Indices
from leastwrong.parallel import in_order
from leastwrong.shapes.axes import Labels
from leastwrong.shapes.scales import RootScale
from leastwrong.terms.target import TargetExtent
from leastwrong.timeline.timeline import DatedRows

_REFITS = 3  # of the pattern, in the tests
_THREADED_ROWS = 750
# The root lies between adding and multiplying, and so is never far wrong. Another scale must be
# this much likelier, in logs.
_ROOT_FIRST = 20.0


class WindowTest(NamedTuple):
    """One forward test. Each array but the last has a value for each of its rows."""

    start: int
    rows: DatedRows
    fitted: Array
    slopes: Array  # of the scale there
    predicted: Array
    variances: Array  # by lead and series, as the fit expected them

    @property
    def leads(self) -> Indices:
        return self.rows.ticks - self.start + 1


class Fitted(NamedTuple):
    pattern: Pattern
    courses: Courses  # that it alone leaves
    season: Labels | None
    state: FilterState  # at the end
    windows: list[WindowTest]


def fitted_forward(
    rows: DatedRows, windows: Sequence[range], holidays: Mapping[int, str]
) -> Fitted:
    timeline, start = rows.timeline, rows.start
    each = math.ceil(len(windows) / _REFITS)
    cuts = [*(window.start for window in windows[::each]), timeline.end]
    patterns, choices = _patterns(rows, cuts, holidays)
    sums = [pattern.fitted(rows.batch) for pattern in patterns]
    scaled = (pattern.shape.scale.fitted(rows.actual) for pattern in patterns)
    season = season_axis(rows.plan, timeline, start)
    courses = courses_of(rows, map(np.subtract, scaled, sums, strict=True), len(patterns), season)
    stops = [window.start - start for window in windows]
    *states, last = follow(courses, [*stops, timeline.end - start])

    actual, followed, tested = rows.grid, first_followed(courses, stops[0]), []
    for k, (window, stop, state) in enumerate(zip(windows, stops, states, strict=True)):
        best = _likeliest(choices[k // each], patterns, state, actual[followed:stop])
        first, after = np.searchsorted(rows.ticks, [window.start, window.stop])
        judged = first + np.flatnonzero(state.counts[best, rows.places[first:after]])
        if len(judged):
            own, slots = rows.take(judged), courses.slots[rows.ticks[judged] - start]
            state = state.of_shape(best)
            fitted = sums[best][judged] + state.seasons[slots, own.places]
            tested.append(_window(window, own, fitted, patterns[best], state, actual[:stop]))
    best = _likeliest(choices[-1], patterns, last, actual[followed:])
    own_courses = courses._replace(values=courses.values[:, [best]])
    return Fitted(patterns[best], own_courses, season, last.of_shape(best), tested)


def _patterns(
    rows: DatedRows, cuts: list[int], holidays: Mapping[int, str]
) -> tuple[list[Pattern], list[list[int]]]:
    """All that are needed, and for each cut the places of those that the rows before it allow."""

    def before(cut: int) -> Pattern | None:
        with np.errstate(all="ignore"):
            return pattern_of(rows.between(rows.start, cut), holidays)

    each = in_order if rows.size > _THREADED_ROWS else map
    found = list(each(before, cuts[::-1]))[::-1]  # the longest first
    patterns = bare_patterns(rows.between(rows.start, cuts[0])) if None in found else []
    bare, choices = list(range(len(patterns))), []
    for pattern in found:
        choices.append(bare if pattern is None else [len(patterns)])
        patterns += filter(None, [pattern])
    return patterns, choices


def _likeliest(among: list[int], patterns: list[Pattern], state: FilterState, actual: Array) -> int:
    """Of bare patterns, which differ only in their scales. `actual` is what `state` has seen."""
    values = actual[~np.isnan(actual)]
    if len(among) == 1 or values.min() <= 0:
        return among[0]

    def evidence(place: int) -> float:
        scale = patterns[place].shape.scale
        stretch = np.log(scale.slope(scale.fitted(values[actual.shape[1] :]))).sum()
        favour = _ROOT_FIRST * isinstance(scale, RootScale)
        return float(state.log_likelihoods[place].sum() - stretch + favour)

    return max(among, key=evidence)


def _window(
    window: range,
    rows: DatedRows,
    fitted: Array,
    pattern: Pattern,
    state: FilterState,
    earlier: Array,
) -> WindowTest:
    """`fitted` lacks only the levels, and `earlier` is the target before the window."""
    scale, leads = pattern.shape.scale, np.arange(1.0, len(window) + 1)
    levels = state.levels(leads) + lifts(scale, state, earlier[-rows.timeline.recent_span :])
    fitted = fitted + levels[rows.ticks - window.start, rows.places]
    extent = TargetExtent(np.fmin.reduce(earlier, None), np.fmax.reduce(earlier, None), 0.5, 0)
    predicted = bounds_of(extent, scale, state, rows.timeline.horizon).held(scale.predicted(fitted))
    fitted = scale.fitted(predicted)
    return WindowTest(
        window.start, rows, fitted, scale.slope(fitted), predicted, variances(state, leads)
    )


def rms(misses: Array, weights: Array) -> float | None:
    """Of those that are known."""
    if not (known := ~np.isnan(misses)).any():
        return None
    unit = float(np.abs(misses[known]).max()) or 1.0
    return unit * math.sqrt(np.average((misses[known] / unit) ** 2, weights=weights[known]))
