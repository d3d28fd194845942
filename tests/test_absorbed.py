"""A large category is never made into columns, and every answer is as if it had been."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from oracles import dummies, elastic_net, line, lstsq, with_ones

import leastwrong as lw
from leastwrong.splits.by_position import ByPosition

FEATURES = ["x", "kind", "shop"]


def shops(levels=90, rows=2_700, seed=0):
    generator = np.random.default_rng(seed)
    shop, kind = generator.permutation(rows) % levels, generator.integers(0, 3, rows)
    x = generator.normal(size=rows) + shop / levels
    noise = generator.normal(size=rows) * (1 + np.abs(x))
    return pd.DataFrame(
        {
            "x": x,
            "kind": np.array(list("abc"))[kind],
            "shop": [f"shop {k:06}" for k in shop],
            "day": generator.permutation(rows),
            "w": generator.uniform(0.5, 2, rows),
            "y": 5 + 2 * x + kind + generator.normal(size=levels)[shop] + noise,
        }
    )


def columns(table):
    return np.column_stack([table.x, dummies(table.kind), dummies(table.shop)])


def held_out_rmse(table, trials, fit):
    X, y = columns(table), table.y.to_numpy()
    misses = [y[new] - with_ones(X[new]) @ fit(X[known], y[known]) for known, new in trials]
    return np.sqrt(np.mean(np.concatenate(misses) ** 2))


PENALTIES = [(0, 0), (0.3, 0), (0, 0.1), (0.1, 0.05)]


def oracle(ridge, lasso):
    return (lambda X, y: elastic_net(X, y, ridge, lasso)) if ridge or lasso else lstsq


@pytest.mark.parametrize(("ridge", "lasso"), PENALTIES)
def test_ten_folds(ridge, lasso):
    table, fit = shops(), oracle(ridge, lasso)
    model = lw.fit(table, "y", FEATURES, ridge=ridge, lasso=lasso, holdout="kfold")
    np.testing.assert_allclose(line(model), fit(columns(table), table.y), atol=1e-8)
    folds = ByPosition().of(np.arange(len(table)), None)
    trials = [(folds != fold, folds == fold) for fold in range(10)]
    assert model.holdout_rmse == pytest.approx(held_out_rmse(table, trials, fit), rel=1e-8)


@pytest.mark.parametrize(("ridge", "lasso"), PENALTIES)
def test_forward(ridge, lasso):
    table = shops()
    model = lw.fit(table, "y", FEATURES, ridge=ridge, lasso=lasso, time="day")
    tenths = table.day.to_numpy() // 270
    trials = [(tenths < tenth, tenths == tenth) for tenth in range(5, 10)]
    expected = held_out_rmse(table, trials, oracle(ridge, lasso))
    assert (model.holdout_method, model.holdout_rmse) == ("forward", pytest.approx(expected, 1e-8))


@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_a_chosen_penalty_is_better_than_one_far_from_it(name):
    table = shops(200, 1_600)
    model = lw.fit(table, "y", FEATURES, **{name: "auto"})
    expected = elastic_net(columns(table), table.y, model.ridge, model.lasso)
    np.testing.assert_allclose(line(model), expected, atol=1e-8)
    misses = [
        lw.fit(table, "y", FEATURES, holdout="kfold", **{name: getattr(model, name) * times})
        for times in (0.3, 1, 3)
    ]
    assert np.argmin([fit.holdout_rmse for fit in misses]) == 1


@pytest.mark.parametrize("levels", [4, 90])
@pytest.mark.parametrize("errors", ["classical", "hc1", "hc3"])
def test_covariance(errors, levels, tmp_path):
    table = shops(levels, 900)
    lw.fit(table, "y", FEATURES, weights="w", errors=errors).save(tmp_path / "model.json")
    model, kind = lw.load(tmp_path / "model.json"), errors.upper().replace("CLASSICAL", "nonrobust")
    peer = sm.WLS(table.y.to_numpy(), with_ones(columns(table)), table.w.to_numpy())
    expected = peer.fit(cov_type=kind).cov_params()
    np.testing.assert_allclose(model.covariance, expected, rtol=1e-8, atol=1e-12)
    np.testing.assert_allclose(list(model.std_errors.values()), np.sqrt(expected.diagonal()), 1e-9)


def test_a_covariance_too_large_to_make_is_refused():
    model = lw.fit(shops(10_500, 21_000), "y", FEATURES)
    with pytest.raises(lw.LeastwrongError, match="Use std_errors"):
        _ = model.covariance


def test_with_no_intercept_every_level_has_its_own():
    table = shops()
    model = lw.fit(table, formula="y ~ 0 + shop + x")
    peer = sm.OLS(
        table.y, np.column_stack([pd.get_dummies(table.shop), table.x]).astype(float)
    ).fit()
    np.testing.assert_allclose(line(model)[1:], peer.params, rtol=1e-9)
    np.testing.assert_allclose(model.covariance, peer.cov_params(), atol=1e-12)


def test_of_columns_that_repeat_each_other_the_last_is_left_out():
    table = shops()
    table["size"] = np.sqrt(table.shop.str[-6:].astype(int))
    after = lw.fit(table, "y", ["x", "shop", "size"])
    assert "size" not in after.coefficients and "shop[shop 000089]" in after.coefficients
    before = lw.fit(table, "y", ["x", "size", "shop"])
    X = np.column_stack([table.x, table["size"], dummies(table.shop)[:, :-1]])
    np.testing.assert_allclose(line(before), lstsq(X, table.y.to_numpy()), atol=1e-8)


@pytest.mark.parametrize("ridge", [0, 0.3])
def test_descent_reaches_the_minimum(ridge):
    table = shops()
    model = lw.fit(table, "y", FEATURES, solver="descent", ridge=ridge)
    assert model.descent.outcome == "converged" and model.trace.loss[0] > 1.2 * model.trace.loss[-1]
    np.testing.assert_allclose(line(model), oracle(ridge, 0)(columns(table), table.y), atol=1e-6)


@pytest.mark.parametrize(("ridge", "lasso"), PENALTIES)
def test_update(ridge, lasso):
    table = shops()
    first = table.shop < "shop 000050"  # too few levels to be absorbed
    model = lw.fit(table[first], "y", FEATURES, ridge=ridge, lasso=lasso).update(table[~first])
    np.testing.assert_allclose(
        line(model), oracle(ridge, lasso)(columns(table), table.y), atol=1e-8
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"time": "day"},
        {"holdout": "kfold"},
        {"ridge": "auto"},
        {"lasso": 0.01},
        {"errors": "hc3"},
    ],
    ids=str,
)
def test_memory_and_the_file_grow_with_the_levels_and_not_their_square(options, tmp_path):
    peaks, sizes = [], []
    for levels in (700, 2_800):
        table = shops(levels, 4 * levels)
        tracemalloc.start()
        model = lw.fit(table, "y", FEATURES, **options)
        model.save(tmp_path / "model.json")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        sizes.append((tmp_path / "model.json").stat().st_size)
    assert sizes[1] < 4.5 * sizes[0]
    assert peaks[1] < 8 * 2_800**2  # one square matrix


def test_a_descent_converges_where_the_levels_explain_everything():
    table = shops().assign(y=lambda table: table.shop.str[-2:].astype(float))
    assert lw.fit(table, "y", ["x", "shop"], solver="descent").descent.outcome == "converged"


def test_a_descent_that_is_cut_short_is_still_tested():
    model = lw.fit(shops(), "y", FEATURES, steps=1)
    assert (model.descent.outcome, model.holdout_method) == ("step_limit", "kfold")
    assert model.holdout_rmse > model.rmse > lw.fit(shops(), "y", FEATURES).rmse


@pytest.mark.parametrize("levels", [10, 90])
@pytest.mark.parametrize("between", [1e5, 1e6, 1e7, 1e9])
def test_a_number_that_varies_little_within_levels_costs_no_level(levels, between):
    table = shops(levels, 900)
    table["x"] += between * np.sin(table.shop.str[-2:].astype(int))
    model = lw.fit(table, "y", ["x", "shop"])
    within = table[["x", "y"]] - table.groupby("shop")[["x", "y"]].transform("mean")
    assert len(model.coefficients) == levels
    assert model.coefficients["x"] == pytest.approx(
        within.x @ within.y / (within.x @ within.x), 1e-5
    )
