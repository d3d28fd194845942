"""Charts as matplotlib figures. Nothing here uses pyplot, so no display is needed."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, Locator, NullLocator

from leastwrong.errors import LeastwrongError, check_choice, lowered
from leastwrong.results.result import Result
from leastwrong.show.charts.chart import COLOURS, Axis, Chart, Mark
from leastwrong.show.charts.losses import contours_chart, loss_chart
from leastwrong.show.charts.rows import Dots, fit_chart, misses_chart
from leastwrong.show.charts.ticks import ticks
from leastwrong.wording import shortened

_OF_ROWS = {"fit": fit_chart, "misses": misses_chart}
_OF_LOSS = {"loss": loss_chart, "contours": contours_chart}
_MOST_PANELS = 60
_LINES = {"line": (2.0, "-"), "dashes": (1.2, "--"), "thin": (0.8, "-")}
# Names are text: a dollar sign in one must not start mathematics.
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


class Plot(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


class _Ticks(Locator, Formatter):
    """The page's ticks, worked out afresh for whatever part of the axis is in view."""

    def __init__(self, scale: Axis, most: int) -> None:
        self.scale, self.most = scale, most

    def found(self) -> dict[float, str]:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        return dict(ticks(replace(self.scale, low=low, high=high), self.most))

    def __call__(self, *tick: Any) -> Any:
        if not tick:
            return list(self.found())
        return self.found().get(tick[0], f"{tick[0]:.6g}").replace("$", r"\$")


def plot(model: Result, kind: str = "fit", ax: Any = None, data: Any = None) -> Figure:
    check_choice("kind", kind := lowered(kind), (*_OF_ROWS, "forecast", "effects", *_OF_LOSS))
    if ax is not None and not isinstance(ax, Axes):
        raise LeastwrongError("ax must be one matplotlib Axes. Pass the table as data=.")
    if kind in (*_OF_LOSS, "forecast") and data is not None:
        raise LeastwrongError(f"The {kind} plot takes no rows. Drop data=, or plot the 'fit'.")
    if kind == "effects":
        return _panels(_effects(model, data, _MOST_PANELS if ax is None else 1), ax)
    if kind == "forecast":
        from leastwrong.show.charts.forecast import forecast_charts

        return _panels(forecast_charts(model.predictor), ax, one_legend=True)
    chart = _OF_ROWS[kind](Dots.of(model, data)) if kind in _OF_ROWS else _OF_LOSS[kind](model)
    if ax is None:
        ax = Plot(figsize=(7, 4.4), layout="constrained").add_subplot()
    _legend(ax, _draw(chart, ax))
    return ax.figure.figure  # type: ignore[no-any-return]


def _effects(model: Result, data: Any, most: int) -> list[Chart]:
    from leastwrong.show.charts.effects import effect_charts

    if not (charts := effect_charts(model, data, most)):
        raise LeastwrongError(
            "This model has no feature with an effect to plot. Plot the 'misses'."
        )
    return charts


def _panels(charts: list[Chart], ax: Axes | None, one_legend: bool = False) -> Figure:
    """A panel for each or, on one `ax`, the first."""
    if ax is not None:
        _legend(ax, _draw(charts[0], ax))
        return ax.figure.figure
    across = min(len(charts), max(3, round(len(charts) ** 0.5)))
    down = -(-len(charts) // across)
    size = (9, 4.4) if one_legend and not charts[1:] else (4.4 * across, 3.1 * down)
    figure = Plot(figsize=size, layout="constrained")
    for k, chart in enumerate(charts):
        keys = _draw(chart, panel := figure.add_subplot(down, across, k + 1), most_ticks=5)
        if not one_legend:
            _legend(panel, keys)
        elif k == 0:
            _legend(figure, keys, loc="outside lower center", ncols=len(keys))
    return figure


def _legend(owner: Axes | Figure, keys: list[tuple[Any, str]], **place: Any) -> None:
    """Labels are set afterwards, since matplotlib hides those that start with an underscore."""
    if keys:
        artists, labels = [artist for artist, _ in keys], ["key"] * len(keys)
        legend = owner.legend(artists, labels, edgecolor="none", fontsize="small", **place)
        for text, (_, label) in zip(legend.get_texts(), keys, strict=True):
            text.set(text=label, **_AS_TEXT)


def _draw(chart: Chart, ax: Axes, most_ticks: int = 7) -> list[tuple[Any, str]]:
    """Gives what a legend would list."""
    if chart.y.log:
        ax.set_yscale("log")
    ax.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high), axisbelow=True)
    drawn = [(_mark(mark, ax), mark.label) for mark in chart.marks]
    for side, axis in ((ax.xaxis, chart.x), (ax.yaxis, chart.y)):
        side.set_label_text(shortened(axis.label, 60), **_AS_TEXT)
        side.set_major_locator(_Ticks(axis, most_ticks))
        side.set_major_formatter(_Ticks(axis, most_ticks))
        side.set_minor_locator(NullLocator())
    ax.set_title(shortened(chart.title, 56), loc="left", **_AS_TEXT)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color=COLOURS["guide"], alpha=0.2, linewidth=0.6)
    return [(artist, label) for artist, label in drawn if artist and label]


def _mark(mark: Mark, ax: Axes) -> Any:
    colour, x, y = COLOURS[mark.colour], mark.x, mark.y
    top = y if mark.top is None else mark.top
    if mark.kind == "dots":
        width, opacity = mark.dot
        return ax.scatter(x, y, (0.72 * width) ** 2, colour, alpha=opacity, lw=0, zorder=2)
    if mark.kind == "band":
        return ax.fill_between(x, y, top, color=colour, alpha=0.13, lw=0)
    if mark.kind == "sticks":
        return ax.vlines(x, y, top, colour, lw=1, zorder=1)
    if mark.kind == "bars":
        return ax.bar(x, top, 0.9 * np.diff(x).min(), color=colour)
    if mark.kind == "tag":
        style: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "size": "small"}
        for point in zip(x, y, strict=True):
            ax.annotate(mark.label, point, (0, 5), color=colour, **style, **_AS_TEXT)
        return None
    width, dashes = _LINES[mark.kind]
    return ax.plot(x, y, dashes, color=colour, lw=width, zorder=2)[0]
