"""What a search finds, on tables whose truth is known."""

import sys

import numpy as np
import pandas as pd
import pytest
from planted import bowl, days, gappy, prices, rms, truth

import leastwrong as lw
from leastwrong.tables import progress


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


def test_a_typing_error_in_a_feature_is_named():
    table = days(300)
    table.loc[5, "temp"] = 2_150
    assert any("'temp' is 2,150 in row 6" in text for text in lw.fit(table, "kwh").findings)


def test_a_long_search_shows_its_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.showing_progress():
        lw.fit(days(300), "kwh")
    assert "Choosing the shape" in capsys.readouterr().err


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
