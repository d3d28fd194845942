"""Forward tests see no later row, and ranges hold what they say."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from made_up_series import cut, daily, dates, monthly, rms, shops

import leastwrong as lw


@pytest.mark.parametrize("table", [daily(800), monthly(), shops()], ids=["days", "months", "shops"])
def test_no_forward_test_has_seen_a_later_row(table):
    """Spoiling the rows from one test's start on leaves it, and the earlier ones, alone."""
    outlook = lw.fit(table, "sold").predictor.outlook
    starts, times = outlook.tried.starts, np.unique(table.date)
    for k in (0, len(starts) // 2, len(starts) - 2):
        is_later = table.date >= times[starts[k] - outlook.timeline.end]
        factors = np.where(is_later, np.random.default_rng(k).uniform(1, 3, len(table)), 1)
        spoilt = lw.fit(table.assign(sold=table.sold * factors), "sold").predictor.outlook.tried
        unseen = starts[k + 1] - starts[0]
        ours, theirs = (
            own.predictions[:, np.argsort(own.places)] for own in (outlook.tried, spoilt)
        )
        np.testing.assert_allclose(theirs[:unseen], ours[:unseen], rtol=1e-9)
        assert not np.allclose(theirs[unseen:], ours[unseen:], rtol=0.01)


def test_the_figures_are_those_of_the_tests_which_cover_a_year():
    table = daily(800)
    model = lw.fit(table, "sold")
    sold, predictions = table.sold.to_numpy(), model.predictor.outlook.tried.predictions[:, 0]
    assert len(predictions) >= 365 and model.horizon == 28
    assert model.holdout_rmse == pytest.approx(rms(predictions - sold[-len(predictions) :]))
    starts = range(800 - len(predictions), 800, 28)
    naive = [sold[k : k + 28] - np.tile(sold[k - 7 : k], 4) for k in starts]
    assert model.naive_rmse == pytest.approx(rms(naive))


def test_it_says_when_repeating_does_as_well(lone):
    walk = np.random.default_rng(2).normal(size=60).cumsum()
    model = lw.fit({"year": np.arange(1950, 2010), "y": walk}, "y", horizon=1)
    assert "Simply repeating the last value did" in model.summary()
    assert "Simply repeating" not in lone.summary()


def test_a_random_walks_range_grows_as_the_root_of_the_distance():
    leads, widths = np.array([1, 4, 16, 64]), []
    for walk in np.random.default_rng(0).normal(size=(12, 600)).cumsum(axis=1):
        made = lw.fit({"date": dates(600), "y": walk}, "y").forecast(ahead=64)
        widths.append((made["high"] - made["low"]).to_numpy()[leads - 1])
    np.testing.assert_allclose(np.mean(widths, axis=0), 2 * 1.96 * np.sqrt(leads), rtol=0.25)


def test_each_series_has_a_range_of_its_own_size():
    generator, parts = np.random.default_rng(0), []
    for name, noise in (("calm", 1), ("wild", 10)):
        sold = 500 + 50 * (dates(300).day_of_week == 5) + generator.normal(0, noise, 300)
        parts.append(pd.DataFrame({"date": dates(300), "shop": name, "sold": sold}))
    made = lw.fit(pd.concat(parts), "sold").forecast(ahead=1)
    np.testing.assert_allclose(made["high"] - made["low"], [3.92, 39.2], rtol=0.35)


def test_only_a_far_date_is_noted(lone):
    notes = lone.forecast(ahead=400)["note"]
    assert not any(notes[:28]) and "far beyond the 28 days" in notes[-1]


def test_no_range_is_below_zero():
    sold = np.random.default_rng(0).poisson(0.3 + 2 * (dates(200).day_of_week == 5))
    assert lw.fit({"date": dates(200), "sold": sold}, "sold").forecast(ahead=300)["low"].min() == 0


def test_a_feature_that_is_not_given_widens_the_range(chain):
    given, usual = chain.forecast({"temp": 15, "offer": False}, ahead=7), chain.forecast(ahead=7)
    assert not any(given["note"]) and "'temp' and 'offer' were not given" in usual["note"][0]
    assert ((usual["high"] - usual["low"]) > 1.5 * (given["high"] - given["low"])).all()
    with pytest.raises(lw.LeastwrongError, match="temp"):
        chain.predict({"date": dates(1), "store": 1, "item": "tea", "tepm": 15})


def shared_walks(seed):
    generator = np.random.default_rng(seed)
    steps = generator.normal(size=(164, 1)) + generator.normal(size=(164, 5))
    sold = (300 + steps.cumsum(axis=0)).ravel()
    return pd.DataFrame({"date": dates(164).repeat(5), "shop": list("abcde") * 164, "sold": sold})


@pytest.mark.parametrize(
    "make",
    [
        lambda seed: daily(164, seed, drift=0.02),
        lambda seed: daily(164, seed, drift=0),
        lambda seed: shops(114, seed, stores=2, items=["tea"]),
        shared_walks,
    ],
    ids=["drifting", "steady", "features not given", "moving together"],
)
def test_ranges_and_those_of_totals_hold_their_level(make):
    rows, totals = [], []
    for seed in range(60):
        known, later = cut(make(seed), 14)
        keys = [name for name in ("store", "shop", "date") if name in later]
        made = lw.fit(known, "sold", horizon=14).forecast(later[keys], level=0.8, total=True)
        actual = np.append(later.sold, later.sold.sum())
        inside = ((made.low <= actual) & (actual <= made.high)).to_numpy()
        assert made.prediction["total"] == pytest.approx(made.prediction.iloc[:-1].sum())
        rows.append(inside[:-1].mean())
        totals.append(inside[-1])
    assert 0.74 < np.mean(rows) < 0.89 and 0.68 < np.mean(totals) < 0.94


def test_a_lines_total_has_the_t_interval_of_the_sum():
    generator = np.random.default_rng(0)
    table = pd.DataFrame({"x": generator.normal(size=40), "shop": list("abcd") * 10})
    table["y"] = 5 + table.x + generator.normal(size=40)
    design = sm.add_constant(pd.get_dummies(table[["x", "shop"]], drop_first=True, dtype=float))
    theirs, summed = sm.OLS(table.y, design).fit(), design[:9].sum().to_numpy()
    deviation = np.sqrt(9 * theirs.scale + summed @ theirs.cov_params() @ summed)
    expected = summed @ theirs.params + np.array([0, -1, 1]) * 2.0301079282503425 * deviation
    rows = pd.concat([table[:9], table[:1].assign(x=np.nan)])
    *numbers, note = lw.fit(table, "y", ["x", "shop"]).forecast(rows, total=True).iloc[-1]
    np.testing.assert_allclose(numbers, expected, rtol=1e-9)
    assert note == "the total of 9 rows, without the 1 that had no prediction"


def test_a_shapes_total_holds_its_level():
    inside = []
    for seed in range(50):
        generator = np.random.default_rng(seed)
        x = generator.uniform(-2, 2, 900)
        y = 10 + x**2 + generator.normal(size=900)
        model = lw.fit({"x": x[:300], "y": y[:300]}, "y")
        _, low, high, _ = model.forecast({"x": x[300:]}, level=0.8, total=True).row(-1)
        inside.append(low <= y[300:].sum() <= high)
    assert 0.68 < np.mean(inside) < 0.95


def test_a_score_compares_with_the_last_season_and_the_promise():
    known, later = cut(shops(), 14)
    model = lw.fit(known, "sold", horizon=14)
    score = model.score(later, by="store")
    last_week = cut(known, 7)[1].sold.to_numpy().reshape(6, 7)
    assert score.naive_rmse == pytest.approx(rms(np.tile(last_week, 2).ravel() - later.sold))
    misses = (model.predict(later) - later.sold).groupby(later.store.astype(str)).apply(rms)
    assert {group.value: group.rmse for group in score.groups} == pytest.approx(misses.to_dict())
    assert (
        not score.promise_broken and model.score(later.assign(sold=later.sold * 1.2)).promise_broken
    )
    assert model.score(known).naive_rmse is None


@pytest.mark.parametrize("season", [0, 1])
def test_a_category_that_is_not_given_counts_as_its_average(season):
    generator, sunny = np.random.default_rng(0), np.random.default_rng(1).random(300) < 0.55
    sold = (
        100 + 80 * sunny + generator.normal(0, 5, 300) + 30 * season * (dates(300).day_of_week == 6)
    )
    weather = np.where(sunny, "sun", "rain")
    model = lw.fit({"date": dates(300), "weather": weather, "sold": sold}, "sold")
    made = model.forecast(ahead=7)[1:]  # without the Sunday
    np.testing.assert_allclose(made["prediction"], 100 + 80 * sunny.mean(), atol=5)
    assert made["low"].max() < 100 and made["high"].min() > 180
    rows = made.select("date")
    np.testing.assert_allclose(model.why(rows).sum_horizontal(), made["prediction"])


def test_a_rare_count_is_within_its_range():
    generator = np.random.default_rng(0)
    sold = generator.random(400) < 0.08 + 0.3 * (dates(400).day_of_week == 5)
    model = lw.fit({"date": dates(300), "sold": 1 * sold[:300] + (np.arange(300) == 9)}, "sold")
    assert model.score({"date": dates(400)[300:], "sold": 1 * sold[300:]}).coverage > 0.94


def test_a_closed_series_or_day_is_noted():
    table = shops(items=["tea"])
    is_closed = (table.store == 1) & (table.date > dates(100)[-1])
    is_closed |= (table.store == 2) & (table.date.dt.day_of_week == 6)
    made = lw.fit(table[~is_closed], "sold").forecast(ahead=7, total=True).to_pandas()
    noted = made[:-1][made.note[:-1].str.contains("may be closed")]
    assert noted.store.tolist() == [1] * 7 + [2] and noted.date.iloc[-1].day_name() == "Sunday"
    assert "is for series that may be closed" in made.note.iloc[-1]


def test_rows_beyond_the_horizon_do_not_break_the_promised_miss():
    walk = np.random.default_rng(3).normal(size=400).cumsum()
    known, later = cut(pd.DataFrame({"date": dates(400), "y": walk}), 100)
    score = lw.fit(known, "y", horizon=1).score(later)
    assert score.rmse > 2 * score.promised_rmse and not score.promise_broken


def test_the_line_gets_no_credit_for_rows_that_it_refuses():
    """It is almost exact in a month that it has seen, but most tested rows are in a new one."""
    table = daily(300, drift=0, noise=0.001)
    table["day"], table["month"] = table.date.dt.day_name(), table.date.dt.month_name()
    model, line = lw.fit(table, "sold"), lw.fit(table, "sold", shape="line")
    assert line.holdout_refused and line.holdout_rmse < 0.05 * model.baseline_rmse
    assert 0.5 * model.baseline_rmse < model.line_rmse < model.baseline_rmse
