"""A chart for each feature's effect, and for each pair's."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.inference.profiles import level_of, own_profile, slices
from leastwrong.inference.why import why
from leastwrong.moments.moments import Array, Indices
from leastwrong.prediction.shaped import ShapedPredictor
from leastwrong.results.result import Result, shaped_of
from leastwrong.shapes.axes import Axis as FeatureAxis
from leastwrong.shapes.axes import Knots, Labels
from leastwrong.shapes.shape import Piece
from leastwrong.show.charts.chart import SERIES, Axis, Chart, Mark
from leastwrong.show.charts.rows import Dots
from leastwrong.show.pattern_words import is_of_each_series
from leastwrong.show.shape_words import node_name, ranked, subject
from leastwrong.terms.days import abbreviated
from leastwrong.terms.measure import Measure
from leastwrong.terms.seasons import ORDINARY
from leastwrong.wording import printable, shortened

_ALL_DOTS = 16_000  # in all the charts together, which keeps a page small
_MOST_DOTS = 1_200
_MOST_LEVELS = 12
_LABEL = 16  # characters
_CHARACTERS_ACROSS = 36  # of the names under a small chart
_OUT_OF_VIEW = 0.01  # of the dots at each end, which may leave the chart


def effect_charts(model: Result, data: Any, most: int, seasons: bool | None = None) -> list[Chart]:
    """The effects that move the predictions most come first.

    `seasons` asks for only those of a season or of the holidays, or for only the others.
    """
    if (predictor := shaped_of(model)) is None:
        return _of_line(Dots.of(model, data))[:most]
    dots = None
    with suppress(*() if data is not None else (LeastwrongError,)):  # a loaded model has no rows
        dots = Dots.of(model, data)
    pieces = [p for p in ranked(predictor.shape) if not is_of_each_series(predictor, p)]
    pieces = [p for p in pieces if seasons in (None, _is_seasonal(predictor, p))][:most]
    count = min(_MOST_DOTS, _ALL_DOTS // max(1, len(pieces)))
    charts = (
        _of_joint(predictor, piece) if piece.axes[1:] else _of_own(predictor, piece, dots, count)
        for piece in pieces
    )
    return list(filter(None, charts))


def _is_seasonal(predictor: ShapedPredictor, piece: Piece) -> bool:
    time = predictor.outlook and predictor.outlook.timeline.time
    return all(name in predictor.plan.derived and name != time for name in piece.names)


def _in_turn(predictor: ShapedPredictor, axis: FeatureAxis) -> Axis | None:
    """The levels of a season from left to right, with as many names as have room."""
    seasons = predictor.outlook.timeline.seasons if predictor.outlook else ()
    if axis.name not in seasons or not isinstance(axis, Labels):
        return None
    names = list(map(abbreviated, axis.labels))
    each = math.ceil(len(names) * (max(map(len, names)) + 1) / _CHARACTERS_ACROSS)
    return Axis.of_levels(axis.name, [name * (k % each == 0) for k, name in enumerate(names)])


def _is_curve(axis: FeatureAxis) -> bool:
    return isinstance(axis, Knots) and axis.column.kind != "flag" and axis.seen[0] < axis.seen[1]


def _of_own(predictor: ShapedPredictor, piece: Piece, dots: Dots | None, count: int) -> Chart:
    shape, target = predictor.shape, predictor.plan.target_measure
    (profile, low, high), title = own_profile(shape, piece), subject(shape, piece)
    if across := _in_turn(predictor, axis := profile.axis):
        x = profile.nodes.astype(float) - 1
        marks = [Mark("band", "model", x, low, high), Mark("line", "model", x, profile.values)]
        up = Axis.around(target.name, low, high, unit=target.unit)
        return Chart(
            title, "The prediction through the season, with its 95% band.", across, up, marks
        )
    if not _is_curve(axis):
        shown, levels, caption = _levels(axis, profile.nodes, profile.values)
        marks = [_whiskers(low[shown], high[shown]), _level_dots(profile.values[shown])]
        across = Axis.around(target.name, low[shown], high[shown], unit=target.unit)
        return Chart(
            title, f"Each level's prediction, with its 95% band.{caption}", across, levels, marks
        )

    assert isinstance(axis, Knots)
    x, caption = axis.knots[profile.nodes - 1], "The prediction along it, with its 95% band."
    marks = [Mark("band", "model", x, low, high), Mark("line", "model", x, profile.values)]
    if dots is not None:
        some = np.unique(np.linspace(0, dots.batch.size - 1, count).astype(int))
        batch, scale = dots.batch.take(some), shape.scale
        own = level_of(shape, piece) + piece.mean + piece.added(predictor.locator(batch))
        residuals = scale.residuals(dots.actual[some], predictor.fitted(batch))
        y = scale.predicted(own) + residuals * scale.slope(own)
        marks.insert(0, Mark("dots", "rows", predictor.locator(batch).inputs.numbers(axis.name), y))
        caption += " Each dot is a row, with the other effects taken out."
    return _along(title, caption, axis, target, marks)


def _of_joint(predictor: ShapedPredictor, piece: Piece) -> Chart | None:
    profiles, target = slices(predictor, piece), predictor.plan.target_measure
    if not profiles:
        return None
    title, axis = subject(predictor.shape, piece), profiles[0].axis
    others = " and ".join(printable(other.name) for other, _ in profiles[0].given)
    caption, marks = f"The prediction at a few values of {others}, where there are rows.", []
    series = [
        (profile, f"series{k % SERIES}", ", ".join(_held(*given) for given in profile.given))
        for k, profile in enumerate(profiles)
    ]
    if across := _in_turn(predictor, axis):
        marks = [
            Mark("line", colour, p.nodes.astype(float) - 1, p.values, label=n)
            for p, colour, n in series
        ]
        up = Axis.around(target.name, *(mark.y for mark in marks), unit=target.unit)
        return Chart(title, caption, across, up, marks)
    if isinstance(axis, Knots) and _is_curve(axis):
        for profile, colour, name in series:
            x = axis.knots[profile.nodes - 1]
            marks.append(Mark("line", colour, x, profile.values, label=name))
        return _along(title, caption, axis, target, marks)

    used = np.unique(np.concatenate([profile.nodes for profile in profiles]))
    means = [np.mean([v for p in profiles for v in p.values[p.nodes == node]]) for node in used]
    shown, levels, more = _levels(axis, used, np.array(means))
    for profile, colour, name in series:
        own, places = np.nonzero(profile.nodes[:, None] == used[shown])
        marks.append(Mark("dots", colour, profile.values[own], places.astype(float), label=name))
    across = Axis.around(target.name, *(mark.x for mark in marks), unit=target.unit)
    return Chart(title, caption + more, across, levels, marks)


def _held(axis: FeatureAxis, node: int) -> str:
    return f"{shortened(printable(axis.name), _LABEL)} {shortened(node_name(axis, node), _LABEL)}"


def _along(title: str, caption: str, axis: Knots, target: Measure, marks: list[Mark]) -> Chart:
    """A wild value, or a few wild dots, would squeeze the rest of the curve out of sight."""
    feature, lines = Measure.of(axis.column), [mark for mark in marks if mark.kind == "line"]
    x = np.unique(np.concatenate([line.x for line in lines]))
    ends = x[[0, -1]]
    if len(x) > 8:
        ends = np.clip(ends, 2 * x[1] - x[-2], 2 * x[-2] - x[1])
    in_view = [np.interp(line.x.clip(*ends), line.x, line.y) for line in lines]
    in_view += [
        np.quantile(mark.y, [_OUT_OF_VIEW, 1 - _OUT_OF_VIEW])
        for mark in marks
        if mark.kind == "dots"
    ]
    across = Axis.around(feature.name, ends, unit=feature.unit)
    return Chart(
        title, caption, across, Axis.around(target.name, *in_view, unit=target.unit), marks
    )


def _levels(axis: FeatureAxis, nodes: Indices, values: Array) -> tuple[Indices, Axis, str]:
    """The places of the commonest of these levels, in the order of their values."""
    shown = np.argsort(-axis.usage[nodes], kind="stable")[:_MOST_LEVELS]
    shown = shown[np.argsort(values[shown], kind="stable")]
    names = [shortened(node_name(axis, node), _LABEL) for node in nodes[shown]]
    if isinstance(axis, Labels) and ORDINARY in axis.column.order:  # holidays
        names = [shortened(abbreviated(axis.labels[node - 1]), _LABEL + 4) for node in nodes[shown]]
    caption = f" These are the {len(shown)} commonest of {len(nodes):,}."
    return shown, Axis.of_levels(printable(axis.name), names), caption * (len(shown) < len(nodes))


def _level_dots(values: Array) -> Mark:
    return Mark("dots", "model", values, np.arange(float(len(values))))


def _whiskers(low: Array, high: Array) -> Mark:
    """One line, broken between the levels."""
    x = np.column_stack([low, high, np.full(len(low), np.nan)]).ravel()
    return Mark("line", "guide", x, np.repeat(np.arange(float(len(low))), 3))


def _of_line(dots: Dots) -> list[Chart]:
    """What each feature adds to each row, among the rows with the other effects taken out."""
    model, target, batch = dots.model, dots.target, dots.batch
    plan, parts = model.predictor.plan, why(model.predictor, model.moments, dots.batch)
    base, charts = parts.numbers(next(iter(parts.values))), []
    numbers = {amount.column for term in plan.terms for amount in term.amounts}
    for name in sorted(model.predictor.needed, key=lambda name: -parts.numbers(name).std()):
        own, feature = base + parts.numbers(name), Measure.of(plan.by_name[name])
        caption = "Each blue dot is a row, with the other effects taken out."
        values = Axis.around(target.name, own, own + dots.misses, unit=target.unit)
        if name not in numbers:
            levels = plan.reading(batch, strict=False).levels(name)
            codes, counts = np.unique(levels.codes, return_counts=True)
            codes = codes[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]
            means = np.array([own[levels.codes == code].mean() for code in codes])
            codes, means = codes[means.argsort()], np.sort(means)
            rows, places = np.nonzero(levels.codes[:, None] == codes)
            marks = [
                Mark("dots", "rows", (own + dots.misses)[rows], places.astype(float)),
                _level_dots(means),
            ]
            names = [shortened(printable(levels.labels[code]), _LABEL) for code in codes]
            charts.append(
                Chart(feature.name, caption, values, Axis.of_levels(feature.name, names), marks)
            )
            continue
        x = batch.numbers(name)
        order = np.argsort(x)
        marks = [
            Mark("dots", "rows", x, own + dots.misses),
            Mark("line", "model", x[order], own[order]),
        ]
        across = Axis.around(feature.name, x, unit=feature.unit)
        charts.append(Chart(feature.name, caption, across, values, marks))
    return charts
