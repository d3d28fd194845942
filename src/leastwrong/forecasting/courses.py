"""From rows to what patterns leave of each series, and from a state back to predictions."""

from collections.abc import Iterable

import numpy as np

from leastwrong.forecasting.following import Courses
from leastwrong.forecasting.state import FilterState
from leastwrong.moments.moments import Array, Indices
from leastwrong.prediction.bounds import Bounds
from leastwrong.shapes.axes import Labels
from leastwrong.shapes.scales import Scale
from leastwrong.tables.batch import Batch
from leastwrong.terms.clocks import cells_at
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.plan import Plan
from leastwrong.terms.target import TargetExtent
from leastwrong.timeline.timeline import DatedRows, Timeline

_LIFTING_STEPS = 3
_MARGINS = 0.5, 10.0  # spans of the target: with no trend, and at the most
_FOLLOWED = 30  # horizons


def at_ticks(plan: Plan, timeline: Timeline, first: int, stop: int) -> Inputs:
    """A row for each, which has only its time."""
    cells = cells_at(plan.term_of(timeline.time), timeline.times(first, stop))
    return plan.reading_unfilled(Batch(cells, stop - first))


def season_axis(plan: Plan, timeline: Timeline, first: int) -> Labels | None:
    """The season that each series has for itself."""
    if (name := timeline.own_season(plan)) is None:
        return None
    inputs = at_ticks(plan, timeline, first, timeline.end)
    return Labels.of(inputs, name, np.ones(inputs.batch.size))


def slots_of(season: Labels | None, inputs: Inputs) -> Indices:
    if season is None:
        return np.zeros(inputs.batch.size, np.int64)
    return np.asarray(season.located(inputs, compiled=False).nodes[0])


def courses_of(
    rows: DatedRows, left: Iterable[Array], patterns: int, season: Labels | None
) -> Courses:
    """`left` has what each of so many patterns leaves of each row."""
    timeline, span = rows.timeline, (rows.start, rows.timeline.end)
    weights = rows.totals(1.0, *span)
    values = np.empty((len(weights), patterns, timeline.count))
    for k, own in enumerate(left):  # one at a time, to spare memory
        values[:, k] = rows.totals(own, *span) / weights
    slots = slots_of(season, at_ticks(rows.plan, timeline, *span))
    return Courses(values, weights, slots, timeline.horizon)


def lifts(scale: Scale, state: FilterState, recent: Array) -> Array:
    """What each series' level needs for it to give a mean, as it was fitted on a curved scale.

    `recent` has the target in the ticks before the state.
    """
    found = np.zeros(recent.shape[1])
    if scale.is_plain:
        return found
    means = np.nansum(recent, axis=0) / (~np.isnan(recent)).sum(axis=0).clip(1)
    aims, reach = scale.fitted(means), np.sqrt(state.next_variances.clip(0, 1))
    for _ in range(_LIFTING_STEPS):
        low, high = (scale.predicted(aims - found + side * reach) for side in (-1, 1))
        found = (scale.fitted(low / 2 + high / 2) - (aims - found)).clip(0, reach)
    return found


def bounds_of(extent: TargetExtent, scale: Scale, state: FilterState, horizon: int) -> Bounds:
    """Near the known values, but as far beyond them as the trend goes in a good many horizons."""
    near, far = (Bounds.around(extent, margin) for margin in _MARGINS)
    moves = np.diff(state.levels(np.array([1.0, _FOLLOWED * horizon])), axis=0)
    ends = scale.fitted(np.array([near.lowest, near.highest]))
    low, high = scale.predicted(ends + np.array([min(moves.min(), 0), max(moves.max(), 0)]))
    return far._replace(
        lowest=max(far.lowest, min(low, near.lowest)), highest=min(far.highest, high)
    )


def variances(state: FilterState, leads: Array) -> Array:
    """By lead and series. One with few values, or no miss as yet, leans to the others."""
    own = state.variances(leads)
    has_misses = (state.counts > 2) & (own[0] > 0)
    if not has_misses.any():
        return np.full(own.shape, 1e-30)
    if len(has_misses) == 1:
        return own
    usual = np.median(own[:, has_misses], axis=1, keepdims=True)
    share = np.minimum(2 / state.counts.clip(1), 1) ** 2
    return np.asarray(np.clip(own, 1e-4 * usual, None) ** (1 - share) * usual**share)
