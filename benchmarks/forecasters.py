"""The peers for series in time. Each is told the season and the series, which leastwrong is not."""

import logging
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from prophet import Prophet
from sklearn.ensemble import HistGradientBoostingRegressor
from statsforecast.models import AutoETS

from benchmarks.accuracy import for_boosters

logging.getLogger("cmdstanpy").disabled = True
logging.getLogger("prophet").disabled = True


class Task(NamedTuple):
    """The time is the column `date`, in order."""

    target: str
    season: int
    series: str | None = None


def each_series(method, task, known, new):
    if task.series is None:
        return method(task, known, new)
    predictions, history = pd.Series(np.nan, new.index), known.groupby(task.series)
    for name, own in new.groupby(task.series):
        predictions[own.index] = method(task, history.get_group(name), own)
    return predictions.to_numpy()


def last_season(task, known, new):
    return np.resize(known[task.target].to_numpy(float)[-task.season :], len(new))


def ets(task, known, new):
    values = known[task.target].to_numpy(float)
    return AutoETS(season_length=task.season).forecast(values, len(new), level=[95])["mean"]


def fitted_prophet(task, known):
    model = Prophet()
    for name in known.select_dtypes(["number", "bool"]):
        if name not in (task.target, task.series):
            model.add_regressor(name)
    return model.fit(known.rename(columns={"date": "ds", task.target: "y"}))


def prophet(task, known, new):
    return fitted_prophet(task, known).predict(new.rename(columns={"date": "ds"})).yhat.to_numpy()


def boosting(task, known, new):
    """One model of all the series, with calendar columns."""
    table = pd.concat([known.drop(columns=task.target), new], ignore_index=True)
    dates = table.pop("date")
    days = (dates - dates.min()) / pd.Timedelta(days=1)
    calendar = {"weekday": dates.dt.day_of_week, "day": dates.dt.day_of_year, "hour": dates.dt.hour}
    X = for_boosters(table.assign(days=days, **calendar))
    model = HistGradientBoostingRegressor(random_state=0).fit(X[: len(known)], known[task.target])
    return model.predict(X[len(known) :])


PEERS = {
    "the last season's": partial(each_series, last_season),
    "AutoETS's": partial(each_series, ets),
    "Prophet's": partial(each_series, prophet),
    "boosting's": boosting,
}
