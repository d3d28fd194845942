"""Everything that the explorer shows, worked out over all the rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.prediction.forecast import forecast
from leastwrong.results.result import Result
from leastwrong.show.explorer.points import Axis, Points
from leastwrong.tables.batch import Batch

MOST_DEGREE = 12
LEVEL = 0.95
_DRAWN_ROWS = 300  # each has a stick that moves in every frame
_CURVE_POINTS = 240
_CLOCK_STEPS = (1, 10, 60, 600, 3_600, 10_800, 86_400)  # seconds
_NOISE = 1e-13  # in standard units, a miss this small is rounding


@dataclass(frozen=True)
class Curve:
    degree: int
    heights: list[float]  # at each of the scene's `grid`
    fitted: float
    held_out: float | None


@dataclass(frozen=True)
class Forecasts:
    """The best line's prediction and range at round values of x, in even steps."""

    step: float
    x: list[float]  # in the data's units
    start: int  # the one shown first
    prediction: list[float]
    low: list[float] | None
    high: list[float] | None


@dataclass(frozen=True)
class Scene:
    """Heights, slopes and misses are in standard units."""

    x: Axis
    y: Axis
    noun: str
    rows: int
    notes: list[str]
    u: list[float]  # the rows that are drawn, from left to right
    v: list[float]
    flat: float  # the typical miss of the flat line
    tilt: float  # the slope of the best line, which passes through the origin
    rate_limits: Mapping[str, float]  # for each `scale` that descent can work in
    grid: list[float]
    curves: list[Curve]  # from degree 1 up
    holdout_method: str | None
    floor: float  # the least typical miss of any curve
    distinct: int  # values of x
    forecasts: Forecasts


def most_degree(points: Points) -> int:
    """Higher degrees bend no further once a curve can reach every distinct x."""
    return min(MOST_DEGREE, len(np.unique(points.u)) - 1)


def scene_of(points: Points, fits: Sequence[Result], rate_limits: Mapping[str, float]) -> Scene:
    """`fits` are of `points.v` on `points.u`, one for each degree."""
    drawn, line = _drawn(points.u), fits[0]
    u = points.u[drawn]
    grid = np.union1d(np.linspace(u[0], u[-1], _CURVE_POINTS), u)
    floor, distinct = _floor(points)
    return Scene(
        x=points.x_axis,
        y=points.y_axis,
        noun=points.noun,
        rows=len(points.u),
        notes=points.notes,
        u=u.tolist(),
        v=points.v[drawn].tolist(),
        flat=_clean(line.figures.flat_rmse),
        tilt=line.figures.coefficients[line.predictor.plan.inputs[0]] or 0.0,
        rate_limits=rate_limits,
        grid=grid.tolist(),
        curves=[_curve(fit, grid) for fit in fits],
        holdout_method=line.figures.holdout_method,
        floor=floor,
        distinct=distinct,
        forecasts=_forecasts(points, line),
    )


def _clean(miss: float | None) -> float:
    return miss if miss and miss > _NOISE else 0.0


def _drawn(u: Array) -> Any:
    """All the rows, or a seeded sample with the two at the ends, in order of x."""
    rows = np.arange(len(u))
    if len(u) > _DRAWN_ROWS:
        ends = [u.argmin(), u.argmax()]
        rest = np.random.default_rng(0).choice(np.delete(rows, ends), _DRAWN_ROWS - 2, False)
        rows = np.append(ends, rest)
    return rows[u[rows].argsort(kind="stable")]


def _floor(points: Points) -> tuple[float, int]:
    """A curve has one height at each x, and the best height there is those rows' mean."""
    _, group, counts = np.unique(points.x, return_inverse=True, return_counts=True)
    misses = points.v - (np.bincount(group, points.v) / counts)[group]
    return _clean(math.sqrt(misses @ misses / len(misses))), len(counts)


def _at(fit: Result, u: Array) -> Batch:
    return Batch({fit.predictor.plan.inputs[0]: u}, len(u))


def _curve(fit: Result, grid: Array) -> Curve:
    # With a coefficient for each row, the rows that remain cannot settle the curve.
    tested = fit.figures.holdout_rmse is not None and fit.figures.rows > fit.figures.degree + 1
    return Curve(
        fit.figures.degree,
        fit.predictor.predict(_at(fit, grid)).round(6).tolist(),
        _clean(fit.figures.rmse),
        _clean(fit.figures.holdout_rmse) if tested else None,
    )


def _round_step(finest: float, date: bool) -> float:
    if date and finest < 1:
        return next(s / 86_400 for s in _CLOCK_STEPS if s / 86_400 >= finest)
    power = math.floor(math.log10(finest))
    return next(step for k in (1, 2, 5, 10) if (step := float(f"{k}e{power}")) >= finest)


def _forecasts(points: Points, line: Result) -> Forecasts:
    axis, low, high = points.x_axis, float(points.x.min()), float(points.x.max())
    span = high - low
    step = _round_step(max(span / 80, 2 * math.ulp(max(-low, high))), axis.date)
    first, last = math.floor((low - span / 5) / step), math.ceil((high + span / 5) / step)
    if low >= 0 and not axis.date:  # such a column is usually a size, which cannot be negative
        first = max(first, 0)
    x = np.arange(first, last + 1) * step
    made = forecast(line.predictor, _at(line, (x - axis.origin) / axis.unit), LEVEL)
    ranged = line.predictor.ranges is not None
    return Forecasts(
        step,
        x.tolist(),
        int(np.abs(x - (high - span / 16)).argmin()),
        made.numbers("prediction").tolist(),
        made.numbers("low").tolist() if ranged else None,
        made.numbers("high").tolist() if ranged else None,
    )
