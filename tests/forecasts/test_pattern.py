"""Planted seasons are found, and absent ones are not invented."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from made_up_series import WEEK, cut, daily, dates, hourly, monthly, rms, shops

import leastwrong as lw

SEASONS = ("weekday", "month", "time of year", "time of day", "week of the year", "holiday")


def seasons_in(model):
    return {season for season in SEASONS for name in model.coefficients if name.startswith(season)}


def said(model, pattern):
    return float(re.search(pattern, " ".join(model.summary().split()))[1])


@pytest.mark.parametrize("seed", range(3))
def test_a_week_is_found_and_worded(seed):
    model = lw.fit(daily(seed=seed), "sold")
    assert seasons_in(model) == {"weekday"}
    assert said(model, r"Saturdays \+(\d+)%") == pytest.approx(100 * (1.4 / WEEK.mean() - 1), abs=4)


def test_a_month_and_a_growth_are_found_and_worded():
    model = lw.fit(monthly(), "sold")
    assert said(model, r"December \+(\d+)%") == pytest.approx(100 * (1.3 / 1.025 - 1), abs=2)
    assert said(model, r"growing (\d+)% a year") == 4


def test_a_year_is_found_in_days():
    table = daily(1_300, drift=0)
    table["sold"] *= 1 + 0.3 * np.cos(2 * np.pi * (table.date.dt.day_of_year - 200) / 365)
    known, later = cut(table, 200)
    model = lw.fit(known, "sold")
    assert seasons_in(model) == {"weekday", "time of year"} and "July +" in model.summary()
    assert rms(model.predict(later) / later.sold - 1) < 0.055


@pytest.mark.parametrize(("step", "year"), [("W", 52.18), ("MS", 12)])
@pytest.mark.parametrize("count", [1, 40])
def test_a_smooth_year_is_not_taken_for_a_drift(step, year, count):
    when = dates(round(3 * year), step).repeat(count)
    truth = 100 + 30 * np.cos(2 * np.pi * when.day_of_year / 365)
    sold = truth + np.random.default_rng(0).normal(0, 2, len(when))
    shop = [f"shop {k % count}" for k in range(len(when))]
    known, later = cut(pd.DataFrame({"date": when, "shop": shop, "sold": sold}), round(year / 2))
    assert rms(lw.fit(known, "sold").predict(later) - later.sold) < 3


def test_the_hours_differ_at_weekends():
    known, later = cut(hourly(dates(24 * 56, "h")), 168)
    assert rms(lw.fit(known, "sold").predict(later) - later.sold) < 1.3


@pytest.mark.parametrize(("step", "count"), [("D", 900), ("MS", 96), ("W", 170), ("h", 500)])
def test_a_random_walk_has_no_season(step, count):
    walks = np.random.default_rng(0).normal(size=(10, count)).cumsum(axis=1)
    models = [lw.fit({"date": dates(count, step), "y": walk}, "y") for walk in walks]
    assert all(model.shape == "shaped" for model in models)
    assert sum(bool(seasons_in(model)) for model in models) <= 1


@pytest.mark.parametrize("count", [30, 400])
def test_a_line_with_noise_stays_a_line(count):
    noises = np.random.default_rng(0).normal(size=(20, count))
    tables = ({"date": dates(count), "y": 9 + np.arange(count) / 20 + own} for own in noises)
    assert sum(lw.fit(table, "y").shape == "line" for table in tables) >= 19


def test_a_series_that_is_three_days_old_shares_the_season():
    table = shops(stores=4, items=["tea"])
    known, later = cut(table[(table.store != 4) | (table.date >= dates(200)[-17])], 14)
    later = later[later.store == 4]
    assert rms(lw.fit(known, "sold").predict(later) / later.sold - 1) < 0.06


def test_a_series_differs_where_its_rows_show_it():
    table = shops(stores=4, items=["tea"])
    table.loc[(table.store == 2) & (table.date.dt.day_of_week == 0), "sold"] *= 2
    known, later = cut(table, 14)
    errors = lw.fit(known, "sold").predict(later) / later.sold - 1
    assert errors.groupby(later.store).apply(rms).max() < 0.06


def test_public_holidays():
    table = daily(700, drift=0)
    closed = ["2021-04-02", "2021-04-05", "2022-04-15", "2022-04-18"]  # around two Easters
    table.loc[table.date.isin(pd.to_datetime(closed)), "sold"] *= 0.3
    easter = {"date": pd.to_datetime(["2023-04-07", "2023-04-21"])}
    good_friday, other_friday = lw.fit(table, "sold", holidays="Germany").predict(easter)
    assert good_friday / other_friday == pytest.approx(0.3, abs=0.1)


def test_a_slow_feature_does_not_stand_in_for_time():
    table = daily(drift=0.02)
    table["index"] = (
        100 + np.arange(400) / 10 + np.random.default_rng(1).normal(0, 0.1, 400).cumsum()
    )
    model, row = lw.fit(table, "sold"), {"date": dates(401)[-1:]}
    assert model.predict(row | {"index": [140]}) == model.predict(row | {"index": [300]})


def test_seasons_in_a_formula_are_categories():
    table = hourly(dates(3_000, "5h"))
    ours = lw.fit(table, formula="sold ~ weekday(date) + month(date) + hour(date)")
    theirs = smf.ols(
        "sold ~ C(date.dt.day_of_week) + C(date.dt.month) + C(date.dt.hour)", table
    ).fit()
    np.testing.assert_allclose([ours.intercept, *ours.coefficients.values()], theirs.params, 1e-8)
    np.testing.assert_allclose(list(ours.std_errors.values()), theirs.bse, 1e-8)


@pytest.mark.parametrize("unit", [1e-150, 1e150, -1])
def test_units_do_not_matter(unit):
    table = monthly()
    made = lw.fit(table.assign(sold=table.sold * unit), "sold").forecast(ahead=12)
    plain = lw.fit(table, "sold").forecast(ahead=12)
    np.testing.assert_allclose(
        made["prediction"] / unit, plain["prediction"], 0.03 if unit < 0 else 1e-6
    )


def test_a_slow_feature_that_matters_shows_through_a_season():
    table = daily().assign(promotion=np.arange(400) // 90 % 2)
    table["sold"] *= 1 + 0.3 * table.promotion
    without, with_it = lw.fit(table, "sold").predict(
        {"date": dates(401)[[-1, -1]], "promotion": [0, 1]}
    )
    assert with_it / without == pytest.approx(1.3, abs=0.05)


def test_columns_that_spell_out_the_date_change_nothing():
    table = daily(drift=0)
    spelt = table.assign(day=table.date.dt.day_name(), month=table.date.dt.month)
    spelt["weekend"] = table.date.dt.day_of_week > 4
    ours, plain = (lw.fit(own, "sold").forecast(ahead=40) for own in (spelt, table))
    np.testing.assert_allclose(ours["prediction"], plain["prediction"])


def test_a_short_curved_growth_is_no_line():
    sold = 100 * 1.2 ** np.arange(10)
    made = lw.fit({"year": np.arange(2015, 2025), "sold": sold.round()}, "sold").forecast(ahead=1)
    _, prediction, low, high, _ = made.row(0)
    assert prediction > 1.05 * sold[-1] and low < 1.2 * sold[-1] < high


def test_a_level_that_stays_put_is_called_steady():
    said = [lw.fit(daily(seed=seed, drift=0), "sold").summary() for seed in range(5)]
    assert all("a steady level" in text for text in said)
