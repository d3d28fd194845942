"""What a chosen shape finds, promises and refuses, on tables whose truth is known."""

import json
import pickle
import shlex
import sys

import numpy as np
import pandas as pd
import pytest
from oracles import problem
from planted import SHOPS, days, gappy, prices, rms, truth

import leastwrong as lw
from leastwrong.sklearn import ShapedLeastSquares
from leastwrong.tables import progress


@pytest.fixture(scope="module")
def model():
    return lw.fit(days(1_500), "kwh")


@pytest.fixture(scope="module")
def priced():
    return lw.fit(prices(1_500)[0], "price")


def test_curves_levels_and_a_pair_are_found(model):
    new = days(5_000, seed=1)
    assert model.shape == "shaped"
    assert rms(model.predict(new) - truth(new)) < 0.6
    assert ("open", "temp") in [piece.names for piece in model.predictor.shape.pieces]
    assert model.coefficients["staff"] == pytest.approx(1.5, abs=0.06)
    assert model.line_rmse == pytest.approx(lw.fit(days(1_500), "kwh", shape="line").holdout_rmse)
    assert model.rmse == pytest.approx(model.score(days(1_500)).rmse, rel=1e-9)


def test_effects_that_multiply_get_a_log_scale_and_stay_means(priced):
    new, mean = prices(5_000, seed=1)
    predicted = priced.predict(new)
    assert "log(price) =" in priced.summary()
    assert rms(predicted / mean - 1) < 0.025
    assert predicted.mean() == pytest.approx(mean.mean(), rel=0.01)


def test_counts_with_zeros_are_predicted_by_their_mean():
    generator = np.random.default_rng(0)
    a, b = generator.uniform(-2, 2, (2, 6_000))
    table = pd.DataFrame({"a": a, "b": b, "visits": generator.poisson(np.exp(a + b / 2))})
    predicted = lw.fit(table, "visits").predict(table)
    assert rms(predicted - np.exp(a + b / 2)) < 0.2


@pytest.mark.parametrize("count", [12, 150, 900])
def test_whole_numbers_that_are_labels(count):
    generator = np.random.default_rng(count)
    effects, code = generator.normal(0, 5, count), generator.integers(0, count, 9_000)
    table = pd.DataFrame({"bay": code, "y": effects[code] + generator.normal(size=9_000)})
    model = lw.fit(table, "y")
    assert rms(model.predict(table) - effects[code]) < 1.3 * np.sqrt(count / 9_000) + 0.02
    assert any("act as labels" in note for note in model.notes)


def test_a_quick_wave_is_not_missed():
    x = np.random.default_rng(0).uniform(0, 1, 8_000)
    y = np.sin(40 * x) + np.random.default_rng(1).normal(0, 0.5, 8_000)
    assert rms(lw.fit({"x": x, "y": y}, "y").predict({"x": x}) - np.sin(40 * x)) < 0.08


def test_a_pair_with_no_effects_of_its_own():
    X = np.random.default_rng(0).normal(size=(2_000, 6))
    y = X[:, 1] * X[:, 4] + np.random.default_rng(1).normal(0, 0.3, 2_000)
    assert lw.fit(X, y, shape="auto").holdout_rmse < 0.36


@pytest.mark.parametrize("rows", [20, 60, 400, 5_000])
def test_straight_tables_and_noise_stay_lines(rows):
    bent = 0
    for seed in range(40):
        X, y = problem(rows, 1 + seed % 5, seed=seed)
        bent += lw.fit(X, y, shape="auto").shape == "shaped"
        noise = np.random.default_rng([seed, 1]).normal(size=rows)
        assert lw.fit(X, noise, shape="auto").shape == "line"
    assert bent <= 2


def test_a_gain_that_noise_could_give_is_called_so():
    for seed in range(60):
        x, y = np.random.default_rng(seed).normal(size=(2, 15))
        model = lw.fit({"x": x, "y": y}, "y")
        said = " ".join(model.summary().split())
        if model.holdout_rmse < 0.98 * model.baseline_rmse and model.f_p_value > 0.01:
            assert "which may be chance" in said


def test_a_line_that_is_kept_is_the_line(ice_cream):
    chosen, line = lw.fit(ice_cream, "cones"), lw.fit(ice_cream, "cones", "temp")
    assert (chosen.shape, chosen.line_rmse) == ("line", line.holdout_rmse)
    assert chosen.to_dict() == line.to_dict()


DESCRIBING = [
    {"features": ["temp", "open"]},
    {"degree": 1},
    {"degree": 2},
    {"intercept": False},
    {"solver": "exact"},
    {"method": "conjugate"},
    {"ridge": 0.1},
    {"lasso": 0},
    {"errors": "classical"},
    {"errors": "hc3"},
    {"interval": "classical"},
    {"holdout": "none"},
    {"shape": "line"},
]


@pytest.mark.parametrize("options", DESCRIBING, ids=str)
def test_describing_the_fit_gives_the_line(options):
    assert lw.fit(days(200), "kwh", **options).shape == "line"


def test_what_does_not_describe_it(fit_json, tmp_path):
    table = days(300).assign(w=2.0)
    assert lw.fit(table[["temp"]], table.kwh).shape == "line"
    assert lw.fit(table, formula="kwh ~ temp").shape == "line"
    for options in ({"exclude": "shop"}, {"weights": "w"}, {"holdout": "kfold"}):
        assert lw.fit(table, "kwh", **options).shape == "shaped"
    table.to_csv(path := tmp_path / "days.csv", index=False)
    assert fit_json(path, "-y", "kwh")["shape"] == "shaped"
    assert fit_json(path, "-y", "kwh", "-x", "temp", "--shape", "AUTO")["shape"] == "shaped"
    assert fit_json(path, "-y", "kwh", "--errors", "classical")["shape"] == "line"


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"degree": "auto"}, "--degree"),
        ({"intercept": False}, "--no-intercept"),
        ({"solver": "descent"}, "descent"),
        ({"ridge": 1}, "--ridge"),
        ({"lasso": "auto"}, "--lasso"),
        ({"errors": "hc1"}, "--errors"),
        ({"interval": "classical"}, "--interval"),
        ({"holdout": "none"}, "--holdout"),
        ({"target": None, "formula": "kwh ~ temp"}, "--formula"),
        ({"shape": "wavy"}, "auto, line"),
    ],
)
def test_what_makes_no_sense_is_refused(options, named):
    with pytest.raises(lw.LeastwrongError, match=named):
        lw.fit(days(50), **{"target": "kwh", "shape": "auto"} | options)


@pytest.mark.parametrize("rows", [60, 400, 3_000])
def test_the_promise_and_the_ranges_hold(rows):
    new, ratios, coverages = days(3_000, seed=99), [], []
    for seed in range(12 if rows < 1_000 else 3):
        model = lw.fit(days(rows, seed), "kwh")
        score = model.score(new)
        ratios.append(model.holdout_rmse / score.rmse)
        coverages.append(score.coverage)
    assert np.mean(ratios) == pytest.approx(1, abs=0.3 if rows < 100 else 0.08)
    assert np.mean(coverages) == pytest.approx(0.95, abs=0.035 if rows < 100 else 0.02)


def test_ranges_grow_with_the_prediction(priced):
    new, _ = prices(10_000, seed=2)
    made = priced.forecast(new).assign(actual=new.price).sort_values("prediction")
    inside = made.actual.between(made.low, made.high).to_numpy()
    assert all(0.91 < fifth.mean() < 0.985 for fifth in np.split(inside, 5))


def test_no_negative_numbers(ice_cream):
    cold = {"temp": [-20.0, 5.5, 20.0]}
    made, named = (lw.fit(ice_cream, "cones", x).forecast(cold) for x in (None, "temp"))
    assert made["prediction"].to_list()[:2] == [0, 0]
    assert (made["low"] >= 0).all() and (made["high"] > made["prediction"]).all()
    assert ["held at 0" in note for note in made["note"]] == [True, True, False]
    assert made["prediction"][2] == named["prediction"][2]
    assert named["prediction"][0] == pytest.approx(-43.8 - 20 * 7.92, abs=0.5)
    assert ["below 0" in note for note in named["note"]] == [True, True, False]
    model = lw.fit(ice_cream, "cones")
    for row in ({"temp": -20.0}, [[-20.0]], np.array([[-20.0], [-30.0]])):
        assert not model.predict(row).any()


@pytest.mark.parametrize("rows", [40, 3_000])
def test_yes_or_no_stays_between_zero_and_one(rows):
    generator = np.random.default_rng(0)
    x = generator.normal(size=rows)
    bought = np.where(generator.random(rows) < 1 / (1 + np.exp(-4 * x)), "yes", "no")
    made = lw.fit({"x": x, "bought": bought}, "bought").forecast({"x": np.linspace(-9, 9, 400)})
    low, prediction, high = (made[name].to_numpy() for name in ("low", "prediction", "high"))
    assert low.min() == 0 and high.max() == 1
    assert ((low < prediction) | (prediction == 0)).all()
    assert ((prediction < high) | (prediction == 1)).all()


@pytest.mark.parametrize("value", [1e3, -1e3, 1e300])
def test_one_wild_value_gives_no_wild_prediction(value, priced, ice_cream):
    made = priced.forecast({"size": value, "age": 0.1, "grade": "a"}).row(0, named=True)
    assert 0 <= made["low"] <= made["prediction"] < made["high"] < 3 * prices(1_500)[0].price.max()
    assert made["prediction"] < 1.2 * prices(1_500)[0].price.max()
    assert "'size' is outside the range seen" in made["note"]
    assert 0 <= lw.fit(ice_cream, "cones").predict({"temp": value})[0] < 800


def test_an_exact_line_is_followed_to_any_distance():
    model = lw.fit({"x": np.arange(20.0), "y": 2 * np.arange(20.0)}, "y")
    assert model.predict({"x": 1e6}) == pytest.approx(2e6)


def test_a_new_level_is_an_average_one(model):
    rows = days(1).loc[[0] * 6].assign(shop=[*SHOPS, "moon", None])
    made = model.forecast(rows)
    widths = (made.high - made.low).to_numpy()
    np.testing.assert_allclose(made.prediction[4:], made.prediction[:4].mean(), atol=0.2)
    assert widths[4:].min() > 1.5 * widths[:4].max()
    assert made.note[:4].eq("").all()
    assert "never seen 'moon' in 'shop'" in made.note.iloc[4]
    assert "'shop' is blank" in made.note.iloc[5]
    assert model.predict(rows.assign(shop=" NORTH"))[0] == made.prediction.iloc[0]


def test_a_cell_that_cannot_be_read_gets_no_prediction(model):
    made = model.forecast(days(3).assign(temp=["2O", "inf", "20"]))
    assert made.prediction.isna().tolist() == [True, True, False]
    assert "cannot be read" in made.note[0]


@pytest.mark.parametrize(("rows", "count"), [(12_000, 3_000), (150_000, 20_000)])
def test_thousands_of_levels_are_shrunk(rows, count):
    generator = np.random.default_rng(0)
    effects, level = generator.normal(0, 0.5, count), generator.integers(0, count, rows)
    x, noise = generator.normal(size=(2, rows))
    table = pd.DataFrame(
        {"x": x, "maker": [f"m{k}" for k in level], "y": x + effects[level] + noise}
    )
    model = lw.fit(table, "y")
    # With a quarter of the noise's variance, a level is best guessed with four more rows of zero.
    best = np.bincount(level, effects[level] + noise) / (np.bincount(level) + 4)
    assert model.shape == "shaped"
    assert rms(model.predict(table) - x - best[level]) < 0.04
    assert model.rmse == pytest.approx(model.score(table).rmse, rel=1e-6)


def test_blanks_are_learned():
    model, new = lw.fit(gappy(days(3_000)), "kwh"), gappy(days(3_000, seed=1), seed=1)
    blank = new.staff.isna() & new.shop.notna()
    assert model.rows == 3_000
    assert np.mean((model.predict(new) - new.kwh)[blank]) == pytest.approx(0, abs=0.8)


def test_weights_are_precisions():
    table = days(2_000, noise=0)
    spread = np.where(np.arange(2_000) % 2, 1.0, 30.0)
    table = table.assign(kwh=table.kwh + spread * np.random.default_rng(1).normal(size=2_000))
    table = pd.concat([table.assign(w=spread**-2), days(50, seed=5).assign(kwh=1e6, w=0.0)])
    model = lw.fit(table, "kwh", weights="w")
    assert rms(model.predict(table) - truth(table)) < 0.5
    rescaled = lw.fit(table.assign(w=table.w * 1024), "kwh", weights="w")
    np.testing.assert_allclose(rescaled.predict(table), model.predict(table), rtol=1e-9)


def test_counts_are_repeated_rows():
    table = days(300).assign(n=np.arange(300) % 4)
    counted = lw.fit(table, "kwh", counts="n")
    written_out = lw.fit(table.loc[table.index.repeat(table.n)].drop(columns="n"), "kwh")
    np.testing.assert_allclose(counted.predict(table), written_out.predict(table), rtol=1e-9)


def test_no_order_of_rows_or_columns_matters(model):
    table = days(1_500)
    other = lw.fit(table.sample(frac=1, random_state=0).iloc[:, ::-1], "kwh")
    np.testing.assert_array_equal(other.predict(table), model.predict(table))
    assert other.summary().split("What moves")[1] == model.summary().split("What moves")[1]


@pytest.mark.parametrize(("factor", "offset"), [(1e-150, 0), (1e160, 0), (1, 1e9)])
def test_units_do_not_matter(model, factor, offset):
    table = days(1_500)
    moved = table.assign(kwh=table.kwh * factor + offset, staff=table.staff * factor + offset)
    predicted = (lw.fit(moved, "kwh").predict(moved) - offset) / factor
    assert rms(predicted - model.predict(table)) < 0.2


def test_a_large_table_is_fitted_on_all_its_rows():
    table, new = days(400_000, noise=20), days(20_000, seed=1, noise=20)
    table.loc[399_997:, "shop"] = "rare"
    model = lw.fit(table, "kwh")
    # The 40,000 or so that the search sees would leave an error of 0.6.
    assert rms(model.predict(new) - truth(new)) < 0.4
    assert model.rmse == pytest.approx(model.score(table).rmse, rel=1e-9)
    assert model.holdout_rmse == pytest.approx(20, rel=0.02)
    assert model.forecast(table[-1:]).note.eq("").all()


def test_dates_are_tested_forward():
    table = days(1_000).assign(day=pd.date_range("2020-01-01", periods=1_000))
    table["kwh"] += 0.05 * np.arange(1_000)
    model = lw.fit(table[:800], "kwh")
    assert (model.shape, model.holdout_method) == ("shaped", "forward")
    assert model.score(table[800:]).rmse < 2.5


@pytest.mark.parametrize("kind", ["plain", "log", "line", "formula"])
def test_why_adds_up_to_the_prediction(kind, model, priced):
    new = prices(200, seed=1)[0] if kind == "log" else days(200, seed=1)
    fitted = {
        "plain": lambda: model,
        "log": lambda: priced,
        "line": lambda: lw.fit(days(300), "kwh", shape="line"),
        "formula": lambda: lw.fit(days(300), formula="log(kwh) ~ poly(temp, 2) + shop * staff"),
    }[kind]()
    parts = fitted.why(new)
    assert list(parts.columns) == ["base", *fitted.features]
    np.testing.assert_allclose(parts.sum(axis=1), fitted.predict(new), rtol=1e-9)
    if kind in ("plain", "line"):
        assert parts.base[0] == pytest.approx(days(1_500 if kind == "plain" else 300).kwh.mean())
        assert np.polyfit(new.staff, parts.staff, 1)[0] == pytest.approx(1.5, abs=0.6)


def test_why_on_the_command_line(model, run, tmp_path):
    model.save(path := tmp_path / "model.json")
    row = ["temp=30", "open=yes", "staff=2", "shop=west"]
    [made] = json.loads(run("predict", path, *row, "--why", "--json").stdout)
    parts = [value for name, value in made.items() if name.startswith("why_")]
    assert len(parts) == 5 and sum(parts) == pytest.approx(made["prediction"])
    assert "a typical row" in run("predict", path, *row, "--why", "--words").stdout
    days(3).to_csv(rows := tmp_path / "rows.csv", index=False)
    assert run("predict", path, rows, "--why", "--words").stdout.count("why: ") == 3


def test_a_saved_shape_gives_the_same_bits(tmp_path):
    table = gappy(days(600))
    model, new = lw.fit(table, "kwh"), gappy(days(200, seed=1)).replace("west", "moon")
    model.save(tmp_path / "model.json")
    for other in (lw.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert other.forecast(new).equals(model.forecast(new))
        assert other.why(new).equals(model.why(new))
        assert (other.to_dict(), other.summary()) == (model.to_dict(), model.summary())
        assert other.update(new).forecast(new).equals(model.update(new).forecast(new))


def test_a_row_gets_the_same_bits_in_any_batch(model):
    new = days(60_000, seed=1)  # enough for the kernels
    alone = [model.predict(new[k : k + 1])[0] for k in range(0, 60_000, 3_001)]
    assert model.predict(new)[::3_001].tolist() == alone


def test_an_update_keeps_the_shape_and_learns_the_rows():
    first, more, new = days(300), days(6_000, seed=1), days(2_000, seed=2)
    is_new = (more.shop == "east") & (more.index < 1_200)
    more = more.assign(shop=more.shop.mask(is_new, "moon"), kwh=more.kwh + 20 * is_new)
    before = lw.fit(first, "kwh")
    after = before.update(more[:3_000]).update(more[3_000:])
    assert (after.shape, after.rows) == ("shaped", 6_300)
    assert rms(after.predict(new) - truth(new)) < 0.6 * rms(before.predict(new) - truth(new))
    moved = after.predict(new.assign(shop="moon")) - after.predict(new.assign(shop="east"))
    assert moved.mean() == pytest.approx(20, abs=0.6)
    assert after.rmse == pytest.approx(after.score(pd.concat([first, more])).rmse, rel=0.02)
    np.testing.assert_allclose(before.update(more).predict(new), after.predict(new), rtol=1e-5)
    with pytest.raises(lw.LeastwrongError, match="already in the model"):
        after.update(first)


def test_an_update_on_a_log_scale_follows_a_change(priced):
    more, mean = prices(15_000, seed=3)
    after = priced.update(more.assign(price=3 * more.price))
    assert np.median(after.predict(more) / mean) == pytest.approx(2.8, abs=0.15)


def test_an_update_lifts_a_bound_that_no_longer_holds(ice_cream):
    model = lw.fit(ice_cream, "cones")
    assert model.update({"temp": [20.0], "cones": [110]}).predict({"temp": 0.0}) == 0
    assert model.update({"temp": [1.0], "cones": [-30]}).predict({"temp": 0.0}) < -30


def test_p_values_are_withheld(model):
    assert set(model.p_values.values()) == {None} and model.covariance is None
    assert "--shape line" in model.summary()


@pytest.mark.parametrize("options", [["-x", "temp"], ["--ridge", "0.1"], ["--holdout", "none"]])
def test_the_advice_for_a_curve_helps(options, fit_json, tmp_path):
    days(300).to_csv(path := tmp_path / "days.csv", index=False)
    line = fit_json(path, "-y", "kwh", *options)
    [advice] = [finding.partition("Try ")[2] for finding in line["findings"] if "Try" in finding]
    added, _, dropped = advice.rstrip(".").partition(" in place of ")
    kept = [] if dropped.startswith(options[0]) else options
    assert fit_json(path, "-y", "kwh", *kept, *shlex.split(added))["rmse"] < 0.8 * line["rmse"]


def test_no_advice_is_to_fit_a_log():
    findings = lw.fit(prices(1_000)[0], "price", shape="line").findings
    assert any("spread grows" in finding for finding in findings)
    assert not any("log" in finding for finding in findings)


@pytest.mark.parametrize("curved", [True, False])
def test_the_estimator_takes_categories_and_blanks(curved):
    table = gappy(days(800)).astype({"shop": "category"})
    X, y = table.drop(columns="kwh"), table.kwh
    y = y if curved else 2 * X.temp + np.random.default_rng(0).normal(size=800)
    estimator = ShapedLeastSquares().fit(X, y)
    assert estimator.model_.shape == ("shaped" if curved else "line")
    assert estimator.score(X, y) > 0.9
    strange = estimator.predict(X[:50].assign(shop="moon", temp=np.nan))
    assert strange.mean() == pytest.approx(y.mean(), abs=5)


def test_a_curve_goes_on_as_it_ended():
    model, x = lw.fit(days(1_500), "kwh", ["temp"], shape="auto"), np.linspace(0, 10, 400)
    beyond = model.predict({"temp": [-10.0, 0.0, 36.0, 46.0, 100.0, 1e6]})
    assert np.diff(beyond)[[0, 2, 4]] == pytest.approx([-30, 40, 0], abs=5)
    plateau = lw.fit({"x": x, "y": np.minimum(x, 5) + 0.1 * np.sin(x**3)}, "y")
    assert plateau.predict({"x": 14}) == pytest.approx(5, abs=0.3)


def test_an_exact_curve_has_a_sane_range_past_its_end():
    x = np.arange(1.0, 21)
    made = lw.fit({"x": x, "y": x**2}, "y").forecast({"x": 21}).row(0, named=True)
    assert 300 < made["low"] < 441 < made["high"] < 600


def test_a_typing_error_in_a_feature_is_named():
    table = days(300)
    table.loc[5, "temp"] = 2_150
    assert any("'temp' is 2,150 in row 6" in text for text in lw.fit(table, "kwh").findings)


def test_a_pair_that_a_line_misses_gets_advice():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
    findings = lw.fit({"a": a, "b": b, "y": a + a * b + noise}, "y", ["a", "b"]).findings
    assert any(finding.endswith("Try --shape auto.") for finding in findings)


def test_a_long_search_shows_its_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.showing_progress():
        lw.fit(days(300), "kwh")
    assert "Choosing the shape" in capsys.readouterr().err


@pytest.mark.parametrize("features", [1, 4])
@pytest.mark.parametrize("copies", [2, 10, 1_000])
def test_copies_of_a_row_are_no_evidence(copies, features):
    for seed in range(4):
        noise = pd.DataFrame(np.random.default_rng(seed).normal(size=(200, 1 + features)))
        assert lw.fit(noise.assign(n=copies), 0, counts="n").shape == "line"
    model = lw.fit(days(300).assign(n=copies), "kwh", counts="n")
    score = model.score(days(3_000, seed=1))
    assert model.holdout_rmse == pytest.approx(score.rmse, rel=0.12)
    assert score.coverage > 0.92


def test_a_few_settings_that_repeat_are_evidence():
    a, b, chance = np.random.default_rng(0).random((3, 2_000))
    table = pd.DataFrame({"a": a > 0.5, "b": b > 0.5})
    either = table.a != table.b
    assert lw.fit(table.assign(y=5.0 * either), "y").holdout_rmse < 0.01
    model = lw.fit(table.assign(y=chance < 0.1 + 0.8 * either), "y")
    np.testing.assert_allclose(model.predict(table), 0.1 + 0.8 * either, atol=0.04)
    assert model.score(table.assign(y=chance < 0.1 + 0.8 * either)).coverage >= 0.95


def bowl(rows, seed):
    generator = np.random.default_rng(seed)
    x, z = generator.uniform(-2, 2, (2, rows))
    return pd.DataFrame({"x": x, "z": z, "y": x**2 + z + generator.normal(0, 0.3, rows)})


def test_an_update_learns_a_first_blank():
    old, more = bowl(1_000, 0), bowl(300, 1)
    model = lw.fit(old, "y").update(more.assign(x=np.nan, y=more.z + 10))
    assert model.score(old).rmse < 0.32
    assert model.predict({"x": None, "z": 0}) == pytest.approx(10, abs=0.1)


def test_an_update_that_the_scale_cannot_give_is_refused(priced):
    with pytest.raises(lw.LeastwrongError, match="negative 'price'"):
        priced.update(prices(30, seed=1)[0].assign(price=-5.0))


@pytest.mark.parametrize("rows", [2_000, 100_000])
def test_a_long_tail_does_not_hide_a_curve(rows):
    for seed in range(6):
        table, tail = bowl(rows, seed), np.random.default_rng(seed).lognormal(0, 2, rows)
        assert lw.fit(table.assign(z=tail, y=table.y - table.z + tail), "y").rmse < 0.4


def test_a_rare_flag_that_the_sample_lacks_is_used():
    for seed in range(3):
        table, rare = bowl(300_000, seed), np.arange(300_000) % 100_000 == 777 * seed
        model = lw.fit(table.assign(f=rare, y=table.y + 1_000 * rare), "y")
        assert model.holdout_rmse < 0.32
        assert model.coefficients["f[yes]"] == pytest.approx(1_000, abs=1)


def test_large_categories_that_do_nothing_are_left_out(tmp_path):
    table, generator = bowl(30_000, 0), np.random.default_rng(1)
    for name in "abc":
        table[name] = [f"{name}{k}" for k in generator.integers(0, 2_000, 30_000)]
    model = lw.fit(table, "y")
    assert list(model.why(table[:1]).iloc[0, 3:]) == [0, 0, 0]
    model.save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 1e6


def test_the_promise_holds_where_many_levels_have_one_row():
    generator = np.random.default_rng(0)
    effects, level = generator.normal(0, 4, 50_000), generator.integers(0, 50_000, 120_000)
    table = bowl(120_000, 0).assign(maker=[f"m{k}" for k in level])
    table["y"] += effects[level] + generator.normal(size=120_000)
    model = lw.fit(table[20_000:], "y")
    score = model.score(table[:20_000])
    assert model.holdout_rmse == pytest.approx(score.rmse, rel=0.05)
    assert score.coverage == pytest.approx(0.95, abs=0.02)
