"""What all the series share: their seasons and the effects of the features.

It is found by the search for any shape. Beside those, the search gets a curve in time, so that
they need not stand in for a drift. That curve is then dropped, as it is too wiggly to extend.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from leastwrong.forecasting import signs
from leastwrong.forecasting.special_days import days_that_stand_out
from leastwrong.moments.hashing import scrambled
from leastwrong.moments.moments import Array, Indices
from leastwrong.prediction.shaped import sum_of
from leastwrong.shapes.scales import SCALES, Scale
from leastwrong.shapes.shape import Shape
from leastwrong.shaping.draft import Draft
from leastwrong.shaping.examples import Examples, Roles
from leastwrong.shaping.finishing import finished
from leastwrong.shaping.learning import Learning
from leastwrong.shaping.search import search
from leastwrong.tables.batch import Batch, Levels
from leastwrong.terms.days import HAIR, WEEK, YEAR
from leastwrong.terms.plan import Plan
from leastwrong.terms.seasons import occasions
from leastwrong.timeline.calendar_columns import calendar_columns
from leastwrong.timeline.finding import free_name
from leastwrong.timeline.timeline import DatedRows

_MOST_ROWS, _MOST_CELLS = 60_000, 600_000  # in a search
_FEWEST_ROWS = 10
_SEASON_EVIDENCE = 3.0
_STRETCHES = 10  # of time, which are dealt into two halves
_MONTHS, _WEEKS = 12, 52


@dataclass(frozen=True, eq=False)
class Pattern:
    plan: Plan  # with any holidays that the shape reads
    shape: Shape

    def fitted(self, batch: Batch) -> Array:
        return sum_of(self.shape, self.plan, batch)

    def left(self, rows: DatedRows) -> Array:
        """What it leaves of the target, on its scale."""
        return self.shape.scale.fitted(rows.actual) - self.fitted(rows.batch)


def bare_patterns(rows: DatedRows) -> list[Pattern]:
    """With no pieces, on each scale that these rows allow. The plain one is first."""
    low, size = float(rows.actual.min()), float(np.abs(rows.actual).max()) or 1.0
    mean, deviation = (size * float(figure(rows.actual / size)) for figure in (np.mean, np.std))
    kinds = SCALES.values() if low > 1e-3 * mean > 0 else [Scale]
    scales = (kind.of(mean, deviation or size, low) for kind in kinds)
    return [Pattern(rows.plan, Shape(scale, 0.0, ())) for scale in scales]


def pattern_of(rows: DatedRows, holidays: Mapping[int, str]) -> Pattern | None:
    """None if a series' own level and season are all that there is to find."""
    timeline, plan = rows.timeline, rows.plan
    signed = signs.some_series(rows)
    own_columns = (*timeline.own_columns(plan), *calendar_columns(signed))
    features = [name for name in plan.inputs if name not in own_columns]
    is_lone = timeline.count == 1 and not features
    if rows.size < _FEWEST_ROWS or not np.ptp(rows.actual):
        return None
    if is_lone and timeline.seasons == _own(rows) and not holidays:
        return None
    grid = signs.grid_of(signed, signed.actual)
    plan, seasons = _with_occasions(rows, grid, holidays)
    seasons += _shown_seasons(rows, grid)
    slow = {
        name: signs.grid_of(signed, signed.batch.numbers(name)) for name in _amounts(rows, features)
    }
    slow = {name: own for name, own in slow.items() if signs.is_slow(own)}
    unseasoned = signs.without_season(grid, timeline.period if timeline.step.per_week else 1)
    idle = {name for name, own in slow.items() if not signs.moves_with(own, unseasoned)}
    features = [name for name in features if name not in idle]
    if timeline.count == 1 and not features and set(seasons) <= set(_own(rows)):
        return None

    between_knots = min(2 * timeline.period, max(2 * timeline.step.ticks_in(WEEK), 4))
    roles = Roles(
        level=timeline.time,
        level_knots=2 + len(grid) // between_knots,
        cycles={name: plan.derived[name].period for name in seasons},
        straight=frozenset(slow),
        apart=frozenset([timeline.series.name if timeline.series else "", *_own(rows)]),
    )
    examples = _examples(rows, plan, [timeline.time, *timeline.keys, *seasons, *features], roles)
    learning = Learning(examples, examples.weights)
    draft = _with_sure_seasons(search(learning), set(seasons) & set(timeline.seasons))
    shape, _ = finished(draft, learning.lift(draft))
    kept = tuple(piece for piece in shape.pieces if piece.names != (timeline.time,))
    return _with_sure_week(Pattern(plan, replace(shape, pieces=kept)), signed)


def _with_sure_week(pattern: Pattern, rows: DatedRows) -> Pattern:
    """In a few weeks of hours, a wandering level would pass for the weekday's effect."""
    timeline, derived = rows.timeline, pattern.plan.derived
    weeks = [(name,) for name in timeline.seasons if derived[name].period == WEEK]
    others = tuple(piece for piece in pattern.shape.pieces if piece.names not in weeks)
    if timeline.step.days >= 1 or len(others) == len(pattern.shape.pieces):
        return pattern
    without = replace(pattern, shape=replace(pattern.shape, pieces=others))
    grid = signs.grid_of(rows, without.left(rows))
    times = timeline.times(rows.start, rows.start + len(grid))
    return pattern if signs.repeats(grid, times, WEEK, WEEK) else without


def _own(rows: DatedRows) -> tuple[str, ...]:
    name = rows.timeline.own_season(rows.plan)
    return () if name is None else (name,)


def _amounts(rows: DatedRows, features: list[str]) -> list[str]:
    grouped = {name for term in rows.plan.grouped for name in term.inputs}
    numbers = (name for name in features if name not in grouped)
    return [name for name in numbers if rows.plan.by_name[name].kind != "flag"]


def _shown_seasons(rows: DatedRows, grid: Array) -> list[str]:
    """A short cycle must have come round twice, and a year must have been seen to repeat."""
    timeline, found = rows.timeline, []
    times, days = timeline.times(rows.start, rows.start + len(grid)), timeline.step.days
    for name in timeline.seasons:
        period = rows.plan.derived[name].period
        if period < YEAR:
            is_shown = times[-1] - times[0] + days >= 2 * period
        else:
            parts = [round(YEAR / days)] if days >= WEEK else [_MONTHS, _WEEKS]
            is_shown = any(signs.repeats(grid, times, YEAR, count) for count in parts)
        found += [name] * bool(is_shown)
    return found


def _with_occasions(
    rows: DatedRows, grid: Array, holidays: Mapping[int, str]
) -> tuple[Plan, list[str]]:
    """Holidays take the place of the days that the rows show."""
    timeline, plan, names = rows.timeline, rows.plan, dict(holidays)
    if timeline.step.per_week:
        course = signs.mean_of_series(signs.standardised(grid))
        known = ~np.isnan(course)
        times = timeline.times(rows.start, rows.start + len(grid))[known]
        days, places = np.unique(np.floor(times + HAIR).astype(np.int64), return_inverse=True)
        shown = days_that_stand_out(days, np.bincount(places, course[known]) / np.bincount(places))
        beside = {day: name for day, name in names.items() if name.startswith("the day ")}
        names = beside | shown | {day: names[day] for day in names.keys() - beside.keys()}
    if timeline.step.days == WEEK:
        names = {day: name for day, name in names.items() if not name.startswith("the day ")}
    if not names:
        return plan, []
    name, clock = free_name("holiday", plan), plan.term_of(timeline.time)
    term = occasions(clock, timeline.step.days, timeline.step.boundary(timeline.end), names)
    return replace(plan, derived=plan.derived | {name: term}), [name]


def _examples(rows: DatedRows, plan: Plan, names: list[str], roles: Roles) -> Examples:
    most = min(_MOST_ROWS, max(_MOST_CELLS // len(names), _MOST_ROWS // 6))
    some: Indices = np.arange(rows.size)
    if rows.size > most:
        draws = scrambled(some.astype(np.uint64)) >> np.uint64(32)
        some = np.flatnonzero(draws < 2**32 * most / rows.size)
    inputs, weights = plan.reading_unfilled(rows.batch.take(some)), rows.weights[some]
    cells = {name: inputs.cells(name) for name in sorted(names)}
    numbers = {name: inputs.numbers(name) for name in names if not isinstance(cells[name], Levels)}
    ends = {name: (np.fmin.reduce(own), np.fmax.reduce(own)) for name, own in numbers.items()}
    return Examples(
        replace(plan, time=roles.level),
        Batch(cells | numbers, len(some)),
        rows.actual[some],
        weights / weights.mean(),
        np.ones(len(some)),
        some,
        float(weights.mean()),
        ends,
        whole=len(some) == rows.size,
        roles=roles._replace(half=np.arange(len(some)) * _STRETCHES // len(some) % 2 == 1),
    )


def _with_sure_seasons(draft: Draft, seasons: set[str]) -> Draft:
    """A season is put into words, so it needs more evidence than a feature does."""
    columns, evidence = draft.columns, draft.solution.evidence(draft.columns, draft.noise)
    kept = np.ones(columns.size, bool)
    for block, span in zip(columns.blocks, columns.spans, strict=True):
        if seasons & {axis.name for axis in block.axes}:
            is_needed = len(block.axes) == 1 and block.axes[0].name in columns.paired
            kept[span] = is_needed or evidence[span].max() > _SEASON_EVIDENCE
    return draft if kept.all() else draft.only(kept).tuned(0).settled(2)
