"""The pattern of series in time, in words: "Saturdays +38%; December +21%; growing 4% a year"."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from leastwrong.inference.profiles import Profile, own_profile, used_nodes
from leastwrong.moments.moments import Array
from leastwrong.prediction.shaped import ShapedPredictor
from leastwrong.shapes.axes import Knots, Labels
from leastwrong.shapes.shape import Piece, Shape
from leastwrong.terms.days import MONTHS, WEEK, WEEKDAYS, YEAR, clock_time, day_and_month, months_of
from leastwrong.terms.seasons import ORDINARY
from leastwrong.timeline.timeline import Timeline
from leastwrong.wording import printable, rounded

_STRAIGHT = 0.8  # of the level's variance, which a steady growth must explain
_BY_CHANCE = 2.5  # times the variance that noise alone would give the level
_GOING = 0.5  # of its spread: a smaller move over the horizon goes unsaid
_STEADY = 0.2  # of the noise, for the spread of a level that hardly moves
_HIGH_FIRST = 0.6  # of the lowest part's distance from the average
_MOST_HOLIDAYS = 3
_SPANS = (("a year", YEAR), ("a month", YEAR / 12), ("a week", WEEK), ("a day", 1.0))


def pattern_sentence(predictor: ShapedPredictor) -> str | None:
    """The part of each season that stands out most, and then the trend."""
    if predictor.outlook is None:
        return None
    timeline, own = predictor.outlook.timeline, {p.names: p for p in predictor.shape.pieces}
    said = []
    for name in predictor.plan.derived:
        if name != timeline.time and (piece := own.get((name,))) and piece.deviation:
            said += _season_words(predictor, timeline, piece, coarse=True)[:1]
    said.append(_level_words(predictor, timeline, own[(timeline.time,)], briefly=True))
    return f"The pattern: {'; '.join(said)}."


def timed_words(predictor: ShapedPredictor, piece: Piece, size: str) -> str | None:
    """For a piece that only series in time have. `size` is that of its influence."""
    if predictor.outlook is None:
        return None
    timeline = predictor.outlook.timeline
    if is_of_each_series(predictor, piece):
        what = "level" if piece.names[1] == timeline.time else "season"
        return f"each has its own {what}, which differs by about {size}"
    if piece.names == (timeline.time,):
        return _level_words(predictor, timeline, piece, briefly=False)
    if len(piece.axes) == 1 and piece.names[0] in predictor.plan.derived:
        return ", ".join(_season_words(predictor, timeline, piece, coarse=False))
    return None


def is_of_each_series(predictor: ShapedPredictor, piece: Piece) -> bool:
    """Whether it holds how each series' level, or its own season, differs from the others'."""
    if predictor.outlook is None or (series := predictor.outlook.timeline.series) is None:
        return False
    timeline = predictor.outlook.timeline
    own = timeline.time, timeline.own_season(predictor.plan)
    return piece.names in [(series.name, name) for name in own]


def _change_from(predictor: ShapedPredictor, base: float) -> Callable[[float], str]:
    """As a share, if the target is an amount of something."""
    target = predictor.plan.target_measure
    if predictor.bounds and predictor.bounds.floor == 0 and base > 0 and target.unit != "%":
        return lambda change: "+" * (change > 0) + _share(max(change / base, -1))
    return lambda change: target.change(change, signed=True)


def _share(share: float) -> str:
    return f"{share:,.0%}" if abs(share) >= 0.02 else f"{rounded(100 * share, 2)}%"


def _season_words(
    predictor: ShapedPredictor, timeline: Timeline, piece: Piece, coarse: bool
) -> list[str]:
    """What stands out most comes first."""
    profile = _as_it_is_now(predictor.shape, timeline, piece)
    names, values = _parts(profile, coarse)
    base = float(np.average(profile.values, weights=profile.usage + 1e-300))
    if profile.axis.name in timeline.seasons:
        shown = [int(values.argmax()), int(values.argmin())]
        if values.max() - base < _HIGH_FIRST * (base - values.min()):
            shown.reverse()
    else:  # holidays
        base = float(values[names.index(ORDINARY)]) if ORDINARY in names else base
        shown = np.argsort(-np.abs(values - base), kind="stable")[:_MOST_HOLIDAYS].tolist()
    change = _change_from(predictor, base)
    return [f"{names[k]} {change(float(values[k]) - base)}" for k in shown if names[k] != ORDINARY]


def _as_it_is_now(shape: Shape, timeline: Timeline, season: Piece) -> Profile:
    """At the latest level, since a season is followed to the end as the level is."""
    [level] = (piece for piece in shape.pieces if piece.names == (timeline.time,))
    now = shape.typical + level.heights[used_nodes(level.axes[0])[-1]] - level.mean
    [axis], nodes = season.axes, used_nodes(season.axes[0])
    values = shape.scale.predicted(now + season.heights[nodes] - season.mean)
    return Profile(axis, nodes, values, axis.usage[nodes])


def _parts(profile: Profile, coarse: bool) -> tuple[list[str], Array]:
    """Of a season, with the prediction in each. A `coarse` year is told by its months."""
    axis, nodes, values, _, _ = profile
    if isinstance(axis, Labels):
        labels = (printable(axis.labels[node - 1]) for node in nodes)
        return [label + "s" * (label in WEEKDAYS) for label in labels], values
    assert isinstance(axis, Knots)
    places = axis.knots[nodes - 1]
    if axis.column.unit == "time":
        return [f"around {clock_time(place)}" for place in places], values
    if not coarse:
        return [f"around {day_and_month(place % 365)}" for place in places], values
    days = np.arange(365.0)
    months = months_of(days).astype(np.int64)
    return list(MONTHS), np.bincount(months, np.interp(days, places, values)) / np.bincount(months)


def _level_words(
    predictor: ShapedPredictor, timeline: Timeline, piece: Piece, briefly: bool
) -> str:
    (axis, nodes, values, usage, _), _, _ = own_profile(predictor.shape, piece)
    assert isinstance(axis, Knots)
    times, target = axis.knots[nodes - 1], predictor.plan.target_measure
    by_chance = _BY_CHANCE * float(piece.usage @ piece.errors**2)
    if piece.deviation**2 <= max(by_chance, _STEADY**2 * predictor.noise):
        return "a steady level"
    if growth := next(_growths(predictor, timeline, times, values, usage), None):
        return growth
    ahead = timeline.times(timeline.end + timeline.horizon - 1, timeline.end + timeline.horizon)
    move = float(np.interp(ahead[0], axis.knots, piece.heights[1:]) - piece.heights[nodes[-1]])
    going = f" and {'rising' if move > 0 else 'falling'}" * (abs(move) > _GOING * piece.deviation)
    now, grain = float(values[-1]), float(np.ptp(values))
    if briefly:
        average = float(np.average(values, weights=usage))
        if abs(now - average) < grain / 10:
            return "a drifting level, now near its average" + going
        change = _change_from(predictor, average)(now - average)
        return f"a drifting level, now {change} on its average{going}"
    low, high, latest = (target.value(own, grain) for own in (values.min(), values.max(), now))
    return f"the level has drifted between {low} and {high}, and is now {latest}{going}"


def _growths(
    predictor: ShapedPredictor, timeline: Timeline, times: Array, values: Array, usage: Array
) -> Iterator[str]:
    """As a share and as an amount, where either is steady."""
    target, span = predictor.plan.target_measure, float(np.ptp(times))
    name, length = next((pair for pair in _SPANS if span > 0.9 * pair[1]), _SPANS[-1])
    if not timeline.step.days:
        name, length = "a step", timeline.step.length
    is_amount = predictor.bounds is not None and predictor.bounds.floor == 0 and values.min() > 0
    if is_amount and target.unit != "%" and (slope := _steady_slope(times, np.log(values), usage)):
        size = _share(abs(math.expm1(min(slope * length, 20))))
        yield f"{'growing' if slope > 0 else 'falling'} {size} {name}"
    if slope := _steady_slope(times, values, usage):
        size = target.change(abs(slope) * length)
        yield f"{'growing' if slope > 0 else 'falling'} by {size} {name}"


def _steady_slope(times: Array, values: Array, usage: Array) -> float | None:
    unit = float(np.abs(values).max()) or 1.0
    (spread, product), (_, variance) = np.cov(times, values / unit, aweights=usage, bias=True)
    return unit * product / spread if product**2 > _STRAIGHT * spread * variance else None
