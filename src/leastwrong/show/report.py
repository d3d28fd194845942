"""One self-contained page that a table's owner can send to someone else."""

from collections import ChainMap
from contextlib import suppress

from leastwrong.atomic import PathLike, replacing
from leastwrong.errors import LeastwrongError
from leastwrong.inference.landscape import varied_columns
from leastwrong.results.result import Result, line_of, shaped_of
from leastwrong.show.charts import losses, rows
from leastwrong.show.charts.chart import COLOURS, Chart
from leastwrong.show.charts.svg import drawing
from leastwrong.show.content import describe
from leastwrong.show.pages import render, typeset
from leastwrong.show.statistics import statistics

# These keep the page under a megabyte.
_EFFECTS = 100
_TERMS = 400
_EQUATION_TERMS = 20
_EFFECT_CHARTS = 60


def write_report(model: Result, path: PathLike) -> None:
    """Whole, or not at all."""
    page = report_html(model).encode()
    with replacing(path) as stream:
        stream.write(page)


def report_html(model: Result) -> str:
    groups = {
        "forecast": _forecast_charts(model),
        "season": _effect_charts(model, seasons=True),
        "effect": _effect_charts(model, seasons=False),
    }
    named = {
        group: {f"{group} {k}": chart for k, chart in enumerate(own)}
        for group, own in groups.items()
    }
    charts, outlook = ChainMap(_charts(model), *named.values()), model.predictor.outlook
    return render(
        "report.html",
        content=describe(model, _EFFECTS),
        charts={name: drawing(chart) for name, chart in charts.items()},
        groups={group: list(own) for group, own in named.items()},
        series=outlook.timeline.count if outlook else 0,
        equation=typeset(model, _EQUATION_TERMS),
        statistics=statistics(model, _TERMS),
        colours=COLOURS,
        explained={},  # the template gathers the terms that it uses, for paper
    )


def _forecast_charts(model: Result) -> list[Chart]:
    if model.predictor.outlook is None:
        return []
    from leastwrong.show.charts.forecast import forecast_charts, history_chart

    return [*forecast_charts(model.predictor), *filter(None, [history_chart(model.predictor)])]


def _effect_charts(model: Result, seasons: bool) -> list[Chart]:
    """A line's effects are straight, so words say all that a chart would."""
    if shaped_of(model) is None:
        return []
    from leastwrong.show.charts.effects import effect_charts

    return effect_charts(model, None, _EFFECT_CHARTS, seasons)


def _charts(model: Result) -> dict[str, Chart]:
    """Those that this model has."""
    charts, outlook = {}, model.predictor.outlook
    time = outlook.timeline.time if outlook else model.predictor.plan.time
    with suppress(LeastwrongError):  # it holds no rows
        dots = rows.Dots.of(model)
        charts["fit"] = rows.fit_chart(dots)
        if dots.misses.any():
            charts |= {"misses": rows.misses_chart(dots), "histogram": rows.histogram(dots)}
            if time:
                charts["time"] = rows.misses_chart(dots, time)
    if model.figures.degrees:
        charts["degrees"] = losses.degrees_chart(model.figures)
    if model.trace is not None and len(model.trace) > 1:
        charts["loss"] = losses.loss_chart(model)
        if varied_columns(line_of(model), model.moments):
            charts["contours"] = losses.contours_chart(model)
    return charts
