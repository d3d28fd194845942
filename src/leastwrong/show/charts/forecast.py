"""Charts of series in time: their history, the forward tests and the forecast."""

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.prediction.ahead import series_ahead
from leastwrong.prediction.forecast import forecast
from leastwrong.prediction.outlook import Outlook, largest_series
from leastwrong.prediction.predictor import Predictor
from leastwrong.show.charts.chart import Axis, Chart, Mark
from leastwrong.terms.clocks import NO_SERIES
from leastwrong.terms.measure import Measure
from leastwrong.wording import printable, shortened

_LEVEL = 0.95
_MOST_TICKS, _FEWEST_TICKS = 170, 60  # of the history, beside a forecast
_FEWEST_HORIZONS, _MOST_HORIZONS = 3, 10


def forecast_charts(predictor: Predictor) -> list[Chart]:
    """One for each of the largest series."""
    if (outlook := predictor.outlook) is None:
        raise LeastwrongError(
            f"Only a model of series in time has a forecast to plot. {NO_SERIES} Plot the 'fit'."
        )
    places = (
        outlook.tried.places if outlook.tried else largest_series(outlook.recent, outlook.timeline)
    )
    return [_of_series(predictor, outlook, place) for place in places]


def history_chart(predictor: Predictor) -> Chart | None:
    """For a lone series, if its forecast's chart shows only the end of it."""
    outlook = predictor.outlook
    if outlook is None or outlook.timeline.series or len(outlook.recent) <= _shown(outlook):
        return None
    marks = [_history(outlook, 0, len(outlook.recent))]
    caption = "The known values, further back than the chart of the forecast goes."
    return _chart(predictor, outlook, "The longer history", caption, marks)


def _shown(outlook: Outlook) -> int:
    horizon = outlook.timeline.horizon
    ticks = min(max(_MOST_TICKS, _FEWEST_HORIZONS * horizon), _MOST_HORIZONS * horizon)
    return min(len(outlook.recent), max(ticks, _FEWEST_TICKS))


def _history(outlook: Outlook, place: int, count: int) -> Mark:
    end, values = outlook.timeline.end, outlook.recent[-count:, place]
    times, known = outlook.timeline.times(end - count, end), ~np.isnan(values)
    return Mark("thin", "rows", times[known], values[known], label="actual")


def _of_series(predictor: Predictor, outlook: Outlook, place: int) -> Chart:
    timeline, plan, shown = outlook.timeline, predictor.plan, _shown(outlook)
    ahead = series_ahead(plan, timeline, timeline.horizon, np.array([place]))
    made = forecast(predictor, ahead.batch, _LEVEL)
    prediction, low, high = map(made.numbers, ("prediction", "low", "high"))
    times = timeline.times(timeline.end, timeline.end + timeline.horizon)
    horizon = timeline.step.spoken(timeline.horizon)
    marks, caption = (
        [_history(outlook, place, shown)],
        "About 19 values in 20 should fall in the band.",
    )
    if (tried := outlook.tried) is not None:
        predictions = tried.predictions[:, tried.places.index(place)]
        tested = timeline.times(tried.starts[0], tried.starts[0] + len(predictions))
        if (in_view := tested >= timeline.times(timeline.end - shown, timeline.end)[0]).any():
            marks.append(
                Mark(
                    "thin", "series4", tested[in_view], predictions[in_view], label="forward tests"
                )
            )
            caption = f"Each forward test predicted {horizon} from the rows before it. {caption}"
    if any(usual.doubt for usual in outlook.usual.values()):
        caption += " The features are taken as usual for the season."
    if len(times) == 1:
        marks.append(Mark("sticks", "model", times, low, high, "95% range"))
    else:
        marks.insert(0, Mark("band", "model", times, low, high, "95% range"))
    marks.append(
        Mark("line" if times[1:].size else "dots", "model", times, prediction, label="forecast")
    )
    title = f"The next {horizon}"
    if series := timeline.series:
        title = ": ".join(
            shortened(printable(text), 30) for text in (series.name, series.labels[place])
        )
    return _chart(predictor, outlook, title, caption, marks)


def _chart(
    predictor: Predictor, outlook: Outlook, title: str, caption: str, marks: list[Mark]
) -> Chart:
    time, target = (
        Measure.of(predictor.plan.by_name[outlook.timeline.time]),
        predictor.plan.target_measure,
    )
    values = [own for mark in marks for own in (mark.y, mark.top) if own is not None]
    across = Axis.around(time.name, *(mark.x for mark in marks), unit=time.unit)
    return Chart(title, caption, across, Axis.around(target.name, *values, unit=target.unit), marks)
