"""Round values along an axis, with their labels."""

import math

import numpy as np

from leastwrong.show.charts.chart import Axis
from leastwrong.terms.days import MONTHS, first_days
from leastwrong.terms.measure import Measure, digits_for
from leastwrong.wording import as_date, rounded

_SUFFIXES = ((1e12, "T"), (1e9, "bn"), (1e6, "M"), (1e3, "k"))
_SQUEEZE = 0.85  # a few too many read better than half as many
_CALENDAR = 2.9e6  # days from 1970 to about the year 9999


def ticks(axis: Axis, most: int) -> list[tuple[float, str]]:
    """No more than about `most` of them."""
    if axis.names:
        return [(float(k), name) for k, name in enumerate(axis.names) if name]
    if axis.log:
        low, high = math.log10(axis.low), math.log10(axis.high)
        return [(10.0**k, _power(k)) for k in _multiples(low, high, max(1, _step(low, high, most)))]
    if axis.unit == "date" and max(abs(axis.low), abs(axis.high)) < _CALENDAR:
        return _dates(axis.low, axis.high, most)
    if axis.unit == "time of year":
        months = range(0, 12, 2)
        return [(float(first_days(np.array(month))), MONTHS[month][:3]) for month in months]
    if axis.unit == "time" and axis.low > -0.1 and axis.high < 1.1:
        return _dates(max(0, axis.low), min(axis.high, 0.9999), most)
    step = max(_step(axis.low, axis.high, most), axis.unit == "count")
    values = _multiples(axis.low, axis.high, step)
    if axis.unit == "%":
        return [(value, Measure("", "%").value(value, step)) for value in values]
    largest, sign = max(map(abs, values), default=0), "" if axis.unit.isalpha() else axis.unit
    size, suffix = next(
        (pair for pair in _SUFFIXES if pair[0] <= largest < 1e15 and step >= pair[0] / 10),
        (1.0, ""),
    )
    if largest < 20_000:
        size, suffix = 1.0, ""

    def written(value: float) -> str:
        text = rounded(abs(value) / size, digits_for(value, step))
        text = text.replace(",", "") if largest < 10_000 else text  # years have no comma
        return f"{'−' * (value < 0)}{sign}{text}{suffix}" if value else "0"

    return [(value, written(value)) for value in values]


def _power(exponent: float) -> str:
    return rounded(10.0**exponent) if -4 <= exponent <= 6 else f"1e{exponent:.0f}"


def _step(low: float, high: float, most: int) -> float:
    least = max(_SQUEEZE * (high / most - low / most), 1e-300)
    size = 10.0 ** math.floor(math.log10(least))
    return next(k * size for k in (1, 2, 5, 10, 20) if k * size >= least)


def _multiples(low: float, high: float, step: float) -> list[float]:
    return [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _dates(low: float, high: float, most: int) -> list[tuple[float, str]]:
    least = _SQUEEZE * (high - low) / most
    if least > 15:
        months = next((k for k in (1, 2, 3, 6) if 30.5 * k >= least), 0)
        months = months or 12 * math.ceil(_step(low / 365.25, high / 365.25, most))
        first, last = np.array([low, high]).astype("M8[D]").astype("M8[M]").astype(int).tolist()
        # Months count from January 1970, and years should be round in the calendar.
        counts = np.array(_multiples(first + 1 + 23_640, last + 23_640, months), int) - 23_640
        days = counts.astype("M8[M]").astype("M8[D]").astype(float).tolist()
        return [(day, as_date(day)[: 7 if months < 12 else 4]) for day in days]
    if least > 0.5:
        return [(day, as_date(day)) for day in _multiples(low, high, math.ceil(least * 1.2))]
    seconds = (1, 5, 15, 30, 60, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200)
    step = next(k for k in seconds if k >= least * 86_400)
    return [
        (day, (as_date(day)[11:] or "00:00:00")[: 5 if step >= 60 else 8])
        for day in _multiples(low, high, step / 86_400)
    ]
