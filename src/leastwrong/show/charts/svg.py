"""A chart's geometry for a page.

Paths lie in a square that the browser stretches, while text and strokes keep their size. So one
drawing serves a phone, a desk and paper, with no script.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.show.charts.chart import Axis, Chart, Mark
from leastwrong.show.charts.ticks import ticks

SIDE = 2_000
_LAYERS = 12  # dots in one path do not darken each other, so crowds are dealt into several
_FAR = 50  # sides: a point that is further out is drawn here


class Text(NamedTuple):
    x: float  # percent
    y: float
    words: str


@dataclass(frozen=True)
class Drawing:
    chart: Chart
    across: list[Text]
    up: list[Text]
    paths: list[tuple[Mark, str]]
    tags: list[tuple[Mark, Text]]
    side: int = SIDE


def drawing(chart: Chart) -> Drawing:
    def percent(axis: Axis, value: float) -> float:
        return round(100 * float(axis.shares(np.array(value))), 2)

    tags = [
        (mark, Text(percent(chart.x, x), 100 - percent(chart.y, y), mark.label))
        for mark in chart.marks
        if mark.kind == "tag"
        for x, y in zip(mark.x, mark.y, strict=True)
    ]
    long = len(max((words for _, words in ticks(chart.x, 7)), key=len, default="")) > 5
    return Drawing(
        chart,
        [Text(percent(chart.x, v), 100, words) for v, words in ticks(chart.x, 4 if long else 7)],
        [Text(0, 100 - percent(chart.y, v), words) for v, words in ticks(chart.y, 7)],
        [(mark, path) for mark in chart.marks for path in _paths(chart, mark) if path],
        [(mark, text) for mark, text in tags if 0 <= text.x <= 100 and 0 <= text.y <= 100],
    )


def _paths(chart: Chart, mark: Mark) -> list[str]:
    top = mark.y if mark.top is None else mark.top
    shares = np.array([chart.x.shares(mark.x), *(1 - chart.y.shares(v) for v in (mark.y, top))])
    known = np.isfinite(shares).all(axis=0)
    x, y, top = np.round(shares[:, known].clip(-_FAR, _FAR) * SIDE, 1)
    if mark.kind == "tag" or not known.any():
        return []
    if mark.kind == "dots":
        points = [f"M{a:.0f} {b:.0f}h.01" for a, b in zip(x.tolist(), y.tolist(), strict=True)]
        return ["".join(points[layer::_LAYERS]) for layer in range(_LAYERS)]
    if mark.kind == "sticks":
        return ["".join(f"M{a:g} {b:g}V{c:g}" for a, b, c in zip(x, y, top, strict=True))]
    if mark.kind == "bars":
        width = 0.9 * (x[1] - x[0])
        bars = zip(x - width / 2, y, top, strict=True)
        return ["".join(f"M{a:g} {b:g}V{c:g}h{width:g}V{b:g}z" for a, b, c in bars)]
    if mark.kind == "band":
        return [_joined(np.append(x, x[::-1]), np.append(y, top[::-1])) + "z"]
    # A line breaks where it has no value.
    breaks = np.flatnonzero(np.diff(np.flatnonzero(known)) > 1) + 1
    return ["".join(map(_joined, np.split(x, breaks), np.split(y, breaks), strict=True))]


def _joined(x: Array, y: Array) -> str:
    return "M" + " ".join(f"{a:g} {b:g}" for a, b in zip(x.tolist(), y.tolist(), strict=True))
