"""Write each series' level and season as pieces, beside those of the pattern."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leastwrong.forecasting.courses import lifts, variances
from leastwrong.forecasting.following import Courses
from leastwrong.forecasting.pattern import Pattern
from leastwrong.forecasting.state import FilterState
from leastwrong.moments.moments import Array, finite
from leastwrong.prediction.spread import Spread
from leastwrong.shapes.axes import Axis, Knots, Labels
from leastwrong.shapes.shape import Piece, Shape
from leastwrong.timeline.timeline import Timeline

_MOST_PAST_KNOTS, _MOST_PAST_HEIGHTS = 48, 100_000
_FEWEST_TICKS = 4  # between two knots in the past
_SMOOTHING = 0.02  # the penalty on a step between them, in ticks' worth of weight
_GROWTH, _FURTHEST = 1.4, 100  # from one lead to the next, and the last in horizons


def leads_for(timeline: Timeline) -> Array:
    count = math.ceil(math.log(_FURTHEST * timeline.horizon, _GROWTH))
    return np.unique(np.round(_GROWTH ** np.arange(count + 1)))


def spread_of(pattern: Pattern, timeline: Timeline, state: FilterState) -> Spread:
    """A new series may be at any of the levels that the others are."""
    leads = leads_for(timeline)
    own = variances(state, leads)
    of_keys = (p for p in pattern.shape.pieces if set(p.reads) <= set(timeline.keys))
    new = own.mean(axis=1) + state.levels(leads).var(axis=1) + sum(p.deviation**2 for p in of_keys)
    return Spread(leads, np.column_stack([own, np.maximum.accumulate(new)]), np.ones(len(leads)))


def whole_shape(
    pattern: Pattern,
    timeline: Timeline,
    season: Labels | None,
    courses: Courses,
    state: FilterState,
    actual: Array,
) -> Shape:
    """The level is a curve through the known times, which goes on as the forecast.

    `actual` is the target by tick and series, in at least the recent ticks.
    """
    pieces, weights = list(pattern.shape.pieces), courses.weights
    shares = weights.sum(axis=0) / weights.sum()
    noise = float(shares @ np.minimum(state.next_variances, 1e3))
    seasons = state.seasons.copy()
    middles = season.usage @ seasons if season else seasons[0].copy()
    seasons[1:] -= middles
    if season is not None and seasons[1:].any():
        seasons[0] = 0
        errors = np.sqrt(noise / np.maximum(season.usage * np.count_nonzero(weights), 1))
        shared, *own = _split(season, timeline.series, seasons, errors, shares)
        pieces = [*_merged(pieces, shared), *own]

    ticks, past, usage = _past(timeline, courses, courses.values[:, 0] - seasons[courses.slots])
    leads = leads_for(timeline)
    times = timeline.step.times(np.append(ticks, timeline.end - 1 + leads))
    usage = np.concatenate([[0], usage, np.zeros(len(leads))])
    seen = float(times[0]), float(times[len(ticks) - 1])
    axis = Knots(pattern.plan.by_name[timeline.time], usage, times, seen)
    levels = np.vstack([past[-1], past, state.levels(leads) + middles])
    levels += lifts(pattern.shape.scale, state, actual[-timeline.recent_span :])
    errors = np.sqrt(noise / np.maximum(usage * np.count_nonzero(weights), 1))
    pieces += _split(axis, timeline.series, levels, errors, shares)
    return replace(pattern.shape, pieces=tuple(pieces), mean=finite(float(np.nanmean(actual))))


def _past(timeline: Timeline, courses: Courses, values: Array) -> tuple[Array, Array, Array]:
    """Knots, as ticks; each series' heights there, by least squares; and the knots' usage."""
    count, weights = len(values), courses.weights
    most = min(_MOST_PAST_KNOTS, _MOST_PAST_HEIGHTS // timeline.count)
    size = max(2, min(most, 1 + count // max(timeline.period, _FEWEST_TICKS)))
    knots = np.unique(np.linspace(0, count - 1, size).round())
    hats = np.array([np.interp(np.arange(count), knots, hat) for hat in np.eye(len(knots))])
    steps, places = np.diff(np.eye(len(knots)), axis=0), np.arange(len(knots))
    gram = np.zeros((timeline.count, len(knots), len(knots)))
    gram[:, places, places] = weights.T @ hats.T**2
    gram[:, places[1:], places[:-1]] = weights.T @ (hats[1:] * hats[:-1]).T
    gram[:, places[:-1], places[1:]] = gram[:, places[1:], places[:-1]]
    gram += _SMOOTHING * steps.T @ steps + 1e-9 * np.eye(len(knots))
    sums = hats @ (np.nan_to_num(values) * weights)
    heights = np.linalg.solve(gram, sums.T[..., None])[..., 0].T
    usage = hats @ weights.sum(axis=1)
    return timeline.end - count + knots, heights.astype(float), usage / usage.sum()


def _split(
    axis: Axis, series: Labels | None, heights: Array, errors: Array, shares: Array
) -> Iterator[Piece]:
    """Heights by node and series, as what the series share and how each differs from that."""
    shared = heights @ shares
    yield Piece.of((axis,), shared, errors, axis.usage)
    if series is not None:
        own = np.vstack([np.zeros(axis.size), heights.T - shared])
        usage = np.outer(np.append(0, shares), axis.usage)
        yield Piece.of((series, axis), own, np.zeros(own.shape), usage)


def _merged(pieces: list[Piece], season: Piece) -> list[Piece]:
    """With this season in place of the pattern's, which it adds to."""
    [axis] = season.axes
    assert isinstance(axis, Labels)
    others = [piece for piece in pieces if piece.names != season.names]
    heights = season.heights.copy()
    for piece in pieces:
        if piece.names == season.names and isinstance(known := piece.axes[0], Labels):
            heights[1:] += piece.heights[known.nodes_of(axis.labels)]
    return [*others, Piece.of((axis,), heights, season.errors, axis.usage)]
