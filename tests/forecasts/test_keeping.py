"""A forecast is saved, updated, exported and asked for as any model is."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from exports import in_python, in_spreadsheet, in_sqlite
from made_up_series import cut, daily, dates, hourly, monthly, rms, shops

import leastwrong as lw
from leastwrong.show.report import report_html


def straight(count=120):
    noise = np.random.default_rng(1).normal(size=count)
    return pd.DataFrame({"date": dates(count), "sold": 50 + np.arange(count) / 10 + noise})


def with_a_year():
    table = daily(1_200)
    table["sold"] *= 1 + 0.3 * np.cos(table.date.dt.day_of_year / 58.1)
    table.loc[table.date.dt.strftime("%m-%d") == "12-25", "sold"] /= 3
    return table


def in_two_columns():
    table = monthly()
    return table.assign(year=table.date.dt.year, month=table.date.dt.strftime("%B"))


TABLES = {
    "a line": straight,
    "shops": lambda: shops(120),
    "a year": with_a_year,
    "hours": lambda: hourly(dates(24 * 30, "h")),
    "zoned": lambda: hourly(pd.date_range("2024-03-01", periods=730, freq="h", tz="Europe/Rome")),
    "weeks": lambda: with_a_year().resample("W", on="date").mean().reset_index(),
    "two columns": in_two_columns,
}


@pytest.fixture(scope="module")
def cases():
    found = {}
    for kind, make in TABLES.items():
        known, later = (own.drop(columns=["date"] * ("year" in own)) for own in cut(make(), 12))
        found[kind] = lw.fit(known, "sold"), later
    return found


@pytest.mark.parametrize("kind", TABLES)
def test_a_saved_forecast_is_the_same(kind, cases):
    model, later = cases[kind]
    loaded = pickle.loads(pickle.dumps(model))
    for ours, theirs in ((model, loaded), (model.update(later), loaded.update(later))):
        assert ours.forecast(ahead=40, total=True).equals(theirs.forecast(ahead=40, total=True))
        assert (ours.to_dict(), ours.summary()) == (theirs.to_dict(), theirs.summary())
    assert loaded.score(later) == model.score(later)


@pytest.mark.parametrize("kind", TABLES)
def test_it_is_drawn_and_explained(kind, cases):
    model, later = cases[kind]
    page = report_html(model)
    assert page.index("forward tests") < page.index("How wrong it will be") and len(page) < 1e6
    assert ("The seasons" in page) == (kind != "a line")
    assert len(model.plot("forecast").axes) == (6 if kind == "shops" else 1)
    assert model.plot("effects").axes and model.plot("fit").axes
    np.testing.assert_allclose(model.why(later).sum(axis=1), model.predict(later))


def records(later):
    return later.drop(columns="sold").to_dict("records")


@pytest.mark.parametrize("engine", [in_python, in_sqlite])
@pytest.mark.parametrize("kind", TABLES)
def test_an_export_equals_predict(kind, engine, cases):
    model, later = cases[kind]
    *made, timeless = engine(model, [*records(later), dict.fromkeys(records(later)[0])])
    np.testing.assert_allclose(made, model.predict(later), rtol=1e-9)
    assert timeless is None


def test_a_spreadsheet_equals_predict(cases, tmp_path):
    some = [cases[kind] for kind in ("a line", "two columns", "weeks")]
    results = in_spreadsheet([(model, records(later)) for model, later in some], tmp_path)
    for (model, later), made in zip(some, results, strict=True):
        np.testing.assert_allclose(made, model.predict(later), rtol=1e-9)


@pytest.mark.parametrize(
    "table", [daily(330, drift=0.02), shops(150, stores=2, items=["tea"])], ids=["one", "several"]
)
def test_daily_updates_are_as_good_as_refitting(table):
    known, later = cut(table, 40)
    model, misses = lw.fit(known, "sold", horizon=7), []
    for day, rows in later.groupby("date"):
        refitted = lw.fit(table[table.date < day], "sold", horizon=7)
        misses.append([own.predict(rows) - rows.sold for own in (model, refitted)])
        model = model.update(rows)
    updated, afresh = map(rms, zip(*misses, strict=True))
    assert updated < 1.05 * afresh


def test_an_update_moves_the_level_and_takes_in_a_new_series():
    known, later = cut(shops(), 14)
    later = pd.concat([later.assign(sold=later.sold * 1.5), later[:14].assign(store=9, item="pie")])
    earlier, last = cut(later, 3)
    model = lw.fit(known, "sold", horizon=7).update(earlier)
    assert rms(model.predict(last) / last.sold - 1) < 0.1
    assert model.forecast({"item": "PIE"}, ahead=1).row(0)[:3] == (last.date.min().date(), 9, "pie")


def test_an_update_refuses_a_known_time_or_a_leap(lone):
    with pytest.raises(lw.LeastwrongError, match=r"already has 2022-02-07.*--again"):
        lone.update({"date": dates(401)[-2:], "sold": [1.0, 2.0]})
    assert lone.update({"date": dates(401)[-2:], "sold": [170.0, 180.0]}, again=True).rows == 402
    with pytest.raises(lw.LeastwrongError, match="leaps from 2022-02-07 to 2202-02-08"):
        lone.update({"date": ["2202-02-08"], "sold": [1.0]})


def test_an_updated_line_goes_on_from_its_new_end(cases):
    model, later = cases["a line"]
    made = model.update(later).forecast(ahead=1)
    expected = lw.fit(straight(), "sold", ["date"]).predict({"date": dates(121)[-1:]})
    assert made.row(0)[:2] == (dates(121)[-1].date(), pytest.approx(expected[0]))


def test_features_are_given_once_or_for_each_time(chain):
    made = chain.forecast({"store": 2, "item": "tea", "temp": [10, 20], "offer": True}, ahead=2)
    np.testing.assert_array_equal(made["prediction"], chain.predict(made))
    assert made["temp"].to_list() == [10, 20]


@pytest.mark.parametrize(
    ("new", "ahead", "words"),
    [
        (None, None, "ahead=N"),
        (None, 0, "from 1 up"),
        (None, 10**9, "fewer steps"),
        ({"temp": [1, 2]}, 3, "once for every time"),
        ({"temp": "warm"}, 3, "warm"),
        ({"tepm": 3}, 3, "temp"),
        ({"store": 7}, 3, "picks the series"),
        ({"date": "2030-01-01"}, 3, "makes the times itself"),
    ],
)
def test_refusals_name_the_cause(chain, new, ahead, words):
    with pytest.raises(lw.LeastwrongError, match=words):
        chain.forecast(new, ahead=ahead)


def test_the_commands(run, tmp_path):
    known, later = cut(shops(100), 7)
    known.to_csv(table := tmp_path / "known.csv", index=False)
    later.to_csv(week := tmp_path / "week.csv", index=False)
    text = run("fit", table, "-y", "sold", "--horizon", 7, "--save", path := tmp_path / "m.json")
    assert "than repeating the last week" in " ".join(text.stdout.split())
    made = pl.read_csv(io.StringIO(run("predict", path, "--ahead", 7, "--total").stdout))
    expected = lw.load(path).forecast(ahead=7, total=True)
    assert made["high"].to_list() == expected["high"].to_list() and made["date"][0] == "2021-04-07"
    words = run("predict", path, week, "--total", "--why", "--words").stdout
    assert "The total of 42 rows" in words
    assert "cake" in run("score", path, week, "--by", "ITEM").stdout
    assert (
        len(json.loads(run("score", path, week, "--by", "weekday", "--json").stdout)["groups"]) == 7
    )
    assert "Give a TABLE" in run("predict", path).stderr


def test_a_line_is_guarded_too(cases):
    model, later = cases["a line"]
    with pytest.raises(lw.LeastwrongError, match="leaps"):
        model.update({"date": ["2201-01-01"], "sold": [60.0]})
    assert any("above the line" in note for note in model.update(later.assign(sold=90.0)).notes)


def test_a_feature_that_first_varies_in_an_update_must_be_given():
    model = lw.fit(straight().assign(offer=0.0), "sold", ["date", "offer"], shape="auto")
    model = model.update({"date": dates(122)[-2:], "offer": [1.0, 1.0], "sold": [70.0, 71.0]})
    with pytest.raises(lw.LeastwrongError, match="offer"):
        model.forecast(ahead=1)


def test_filling_in_an_old_row_leaves_tomorrow_alone():
    table = daily().assign(price=5 + np.random.default_rng(1).normal(0, 0.1, 400).cumsum())
    table["sold"] *= np.exp(-0.3 * table.price)
    model = lw.fit(table.drop(index=20), "sold")
    before, after = (
        own.forecast(ahead=1)["prediction"][0] for own in (model, model.update(table[20:21]))
    )
    assert "price" in model.predictor.needed and after == pytest.approx(before, rel=0.005)


def test_an_update_refuses_a_day_that_was_always_closed():
    table = daily(201)
    model = lw.fit(table[table.date.dt.day_of_week < 5], "sold")
    with pytest.raises(lw.LeastwrongError, match=r"always skipped.*2021-07-24"):
        model.update({"date": ["2021-07-24"], "sold": [100.0]})
