"""Charts of the rows: the fit among them, and its misses."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.moments.moments import Array
from leastwrong.prediction.forecast import forecast
from leastwrong.prediction.new_rows import names_in, open_new
from leastwrong.results.result import Result, line_of, shaped_of
from leastwrong.show.charts.chart import SERIES, Axis, Chart, Mark
from leastwrong.tables.batch import Batch
from leastwrong.tables.column import AS_FOUND
from leastwrong.tables.opening import reading_from
from leastwrong.terms.design import Design
from leastwrong.terms.level_rows import rows_by_level
from leastwrong.terms.measure import Measure
from leastwrong.wording import printable, shortened

_MOST_DOTS = 6_000
_MOST_STICKS = 60
_CURVE_POINTS = 240
_LEVEL = 0.95


@dataclass(frozen=True, eq=False)
class Dots:
    """Rows that have both a prediction and a real value."""

    model: Result
    batch: Batch
    actual: Array
    predicted: Array
    caption: str  # says so if they are a sample

    @classmethod
    def of(cls, model: Result, data: Any = None) -> Dots:
        """`data` is a table with the target in it, or a pair of features and answers."""
        predictor, plan = model.predictor, model.predictor.plan
        batch = model.sample if data is None else _read(model, data)
        if batch is None:
            raise LeastwrongError(
                "This model holds no rows to plot, as when it is loaded, updated or one of many "
                "groups. Pass the table as data=."
            )
        batch = predictor.completed(batch)
        actual = plan.target.predicted.values(plan.reading(batch, strict=False))
        predicted = predictor.predict(batch)
        usable = np.isfinite(actual) & np.isfinite(predicted)
        if plan.weights is not None and plan.weights in batch.values:
            usable &= batch.numbers(plan.weights) > 0
        if not len(kept := np.flatnonzero(usable)):
            raise LeastwrongError(
                "No row has both a prediction and a known answer. Pass other rows as data=."
            )
        total = model.figures.rows if data is None else len(kept)
        if len(kept) > _MOST_DOTS:
            kept = np.sort(np.random.default_rng(0).choice(kept, _MOST_DOTS, replace=False))
        caption = f" The chart shows a sample of {len(kept):,} rows." * (len(kept) < total)
        return cls(model, batch.take(kept), actual[kept], predicted[kept], caption)

    @property
    def target(self) -> Measure:
        return self.model.predictor.plan.target_measure

    @property
    def misses(self) -> Array:
        """Rounding error in an exact fit is no miss."""
        misses = self.actual - self.predicted
        return np.where(np.abs(misses) > 1e-14 * np.abs(self.actual).max(), misses, 0)


def _read(model: Result, data: Any) -> Batch:
    rows, answers = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    table = open_new(model.predictor, rows, AS_FOUND, answers=True, target=answers)
    return reading_from(table, lambda t: t.sample(names_in(model.predictor, t, answers=True)))


def fit_chart(dots: Dots) -> Chart:
    """The line itself where one number, and perhaps a few levels, decide it."""
    plan, moments = dots.model.predictor.plan, dots.model.moments
    has_seasons = dots.model.predictor.outlook is not None and shaped_of(dots.model) is not None
    if len(plan.inputs) > 2 or len(plan.grouped) > 2 or has_seasons or plan.absorbed:
        return _against_actual(dots)
    if shaped_of(dots.model) is None or moments is None:
        design = line_of(dots.model).design
    else:
        design = Design.of(plan, moments.levels)
    levels = {
        name: own
        for term, own in zip(plan.grouped, design.levels, strict=True)
        for grouping in term.groupings
        if (name := grouping.column) is not None
    }
    groups = [name for name in plan.inputs if name in levels or plan.by_name[name].kind == "flag"]
    numbers = [name for name in plan.inputs if name not in groups]
    if len(numbers) != 1 or any(len(own) > SERIES for own in levels.values()):
        return _against_actual(dots)
    if not np.isfinite(dots.batch.numbers(numbers[0])).any():
        return _against_actual(dots)
    return _along(dots, numbers[0], groups[0] if groups else None)


def _curve(dots: Dots, name: str, rows: Any) -> tuple[Array, Batch]:
    """The forecast over the span of these rows, with any other input as the first has it."""
    x = dots.batch.numbers(name)[rows]
    shares = np.linspace(0, 1, _CURVE_POINTS)
    grid = x.min() * (1 - shares) + x.max() * shares
    alike = dots.batch.take(np.full(_CURVE_POINTS, rows[0]))
    values = {other: alike[other] for other in dots.model.predictor.plan.inputs} | {name: grid}
    return grid, forecast(dots.model.predictor, Batch(values, _CURVE_POINTS), _LEVEL)


def _along(dots: Dots, name: str, group: str | None) -> Chart:
    plan, target = dots.model.predictor.plan, dots.target
    x, feature = dots.batch.numbers(name), Measure.of(plan.by_name[name])
    marks, reach = [], [dots.actual]
    caption = "Each dot is a row."
    if group is None:
        grid, made = _curve(dots, name, np.flatnonzero(np.isfinite(x)))
        line, low, high = map(made.numbers, ("prediction", "low", "high"))
        if len(x) <= _MOST_STICKS:
            marks.append(Mark("sticks", "guide", x, dots.actual, dots.predicted))
            caption = "Each dot is a row, and its stick is the miss."
        if np.isfinite(low).any():
            marks.insert(0, Mark("band", "model", grid, low, high, "95% range"))
            caption += " About 19 new rows in 20 should fall in the band."
        marks.append(Mark("dots", "rows", x, dots.actual, label="actual"))
        marks.append(Mark("line", "model", grid, line, label="predicted"))
        # A wild curve may leave the chart, so that the rows stay legible.
        spare = np.ptp(dots.actual) / 2
        reach.append(np.clip([line, low, high], reach[0].min() - spare, reach[0].max() + spare))
    else:
        caption = f"Each dot is a row, and each line is the prediction for one {printable(group)}."
        for k, (level, within) in enumerate(rows_by_level(plan, dots.batch, group)):
            if len(rows := np.flatnonzero(within & np.isfinite(x))):
                grid, made = _curve(dots, name, rows)
                colour, line = f"series{k % SERIES}", made.numbers("prediction")
                marks.insert(0, Mark("dots", colour, x[rows], dots.actual[rows]))
                marks.append(
                    Mark("line", colour, grid, line, label=shortened(printable(level), 24))
                )
                reach.append(line)
    return Chart(
        f"{target.name} against {feature.name}",
        caption + dots.caption,
        Axis.around(feature.name, x, unit=feature.unit),
        Axis.around(target.name, *reach, unit=target.unit),
        marks,
    )


def _against_actual(dots: Dots) -> Chart:
    target = dots.target
    x = Axis.around(f"predicted {target.name}", dots.predicted, unit=target.unit)
    ends = np.array([x.low, x.high])
    marks = [
        Mark("dots", "rows", dots.predicted, dots.actual, label="a row"),
        Mark("line", "model", ends, ends, label="no miss"),
    ]
    caption = "Each dot is a row. The nearer it is to the line, the better it was predicted."
    reach = [dots.actual, dots.predicted]
    if band := _usual_range(dots):
        marks.insert(0, band)
        caption += " The band is the 95% range of an ordinary row."
    y = Axis.around(f"actual {target.name}", *reach, unit=target.unit)
    return Chart("Actual against predicted", caption + dots.caption, x, y, marks)


def _usual_range(dots: Dots) -> Mark | None:
    """By size of prediction, for a row of average leverage."""
    model, predictor = dots.model, dots.model.predictor
    if predictor.ranges is None:
        return None
    fitted = predictor.fitted(dots.batch)
    grid = np.linspace(fitted.min(), fitted.max(), _CURVE_POINTS)
    shares = (1 - _LEVEL) / 2, (1 + _LEVEL) / 2
    low, high = (predictor.usual_end(share, grid, model.figures.rows) for share in shares)
    if (bounds := predictor.bounds) is not None:
        low, high = (np.clip(end, bounds.floor, bounds.ceiling) for end in (low, high))
    return Mark("band", "model", predictor.predicted(grid), low, high, "95% range")


def _miss_axis(dots: Dots, *values: Any) -> Axis:
    unit = "" if dots.target.unit in ("date", "time") else dots.target.unit
    return Axis.around("miss (actual − predicted)", *values, unit=unit)


def misses_chart(dots: Dots, over: str | None = None) -> Chart:
    """Against the prediction, or `over` a column."""
    if over is None:
        measure, x = Measure(f"predicted {dots.target.name}", dots.target.unit), dots.predicted
        title = "Misses by size of prediction"
        caption = (
            "A sound fit leaves a level, even cloud. A bend or a funnel is a pattern it lacks."
        )
    else:
        plan = dots.model.predictor.plan
        measure, x = Measure.of(plan.by_name[over]), plan.reading_unfilled(dots.batch).numbers(over)
        title = "Misses over time"
        caption = "Long runs above or below zero mean that a season or a trend is missing."
    axis, typical = Axis.around(measure.name, x, unit=measure.unit), dots.model.figures.rmse or 0.0
    ends, flat, misses = np.array([axis.low, axis.high]), np.ones(2), dots.misses
    marks = [Mark("dots", "rows", x, misses), Mark("line", "model", ends, 0 * flat)]
    if not misses.any():
        return Chart(title, "Every row is matched exactly.", axis, _miss_axis(dots, 0), marks)
    if len(x) <= _MOST_STICKS:
        marks.insert(0, Mark("sticks", "guide", x, misses, 0 * misses))
    label = f"typical miss, ±{dots.target.change(typical)}"
    marks.insert(0, Mark("band", "model", ends, -typical * flat, typical * flat, label))
    y = _miss_axis(dots, misses, [-typical, typical])
    return Chart(title, caption + dots.caption, axis, y, marks)


def histogram(dots: Dots) -> Chart:
    misses = dots.misses
    counts, edges = np.histogram(misses, int(np.clip(1.5 * len(misses) ** 0.5, 6, 40)))
    middles, heights = edges[:-1] / 2 + edges[1:] / 2, counts.astype(float)
    sizes = np.sort(np.abs(misses))
    half, most = (sizes[int(np.ceil(share * len(sizes))) - 1] for share in (0.5, 0.9))
    return Chart(
        "How large the misses are",
        f"Half are within {dots.target.amount(half)}, and nine in ten within "
        f"{dots.target.change(most)}.{dots.caption}",
        _miss_axis(dots, edges),
        Axis("rows", 0, 1.06 * counts.max(), "count"),
        [Mark("bars", "rows", middles, np.zeros_like(heights), heights)],
    )
