"""A shape's promise, ranges and bounds, and the split of each prediction."""

import json

import numpy as np
import pytest
from planted import SHOPS, bowl, days, gappy, prices

import leastwrong as lw
from leastwrong.sklearn import ShapedLeastSquares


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


def test_a_row_gets_the_same_bits_in_any_batch(model):
    new = days(60_000, seed=1)  # enough for the kernels
    alone = [model.predict(new[k : k + 1])[0] for k in range(0, 60_000, 3_001)]
    assert model.predict(new)[::3_001].tolist() == alone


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


def test_the_promise_holds_where_many_levels_have_one_row():
    generator = np.random.default_rng(0)
    effects, level = generator.normal(0, 4, 50_000), generator.integers(0, 50_000, 120_000)
    table = bowl(120_000, 0).assign(maker=[f"m{k}" for k in level])
    table["y"] += effects[level] + generator.normal(size=120_000)
    model = lw.fit(table[20_000:], "y")
    score = model.score(table[:20_000])
    assert model.holdout_rmse == pytest.approx(score.rmse, rel=0.05)
    assert score.coverage == pytest.approx(0.95, abs=0.02)
