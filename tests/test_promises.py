"""The promised miss is the miss that `predict` makes, by refitting through the public calls."""

import numpy as np
import pandas as pd
import pytest
from oracles import exact_fit, line

import leastwrong as lw
from leastwrong.splits.by_position import ByPosition, OneTenth


def held_out_rows(model, table):
    """For each test, the rows learned from and the rows scored."""
    rows = np.arange(len(table))
    if model.holdout_method == "forward":
        tenths = rows * 10 // len(table)
        return [(tenths < k, tenths == k) for k in range(5, 10)]
    folds = rows if model.holdout_method == "loo" else ByPosition().of(rows, None)
    tested = [9] if model.holdout_method == "split" else np.unique(folds)
    return [(folds != k, folds == k) for k in tested]


def assert_promise_kept(table, method, tolerance=1e-6, /, **options):
    how = {"forward": {"time": "t"}, "split": {}}.get(method, {"holdout": method})
    model = lw.fit(table.assign(t=np.arange(len(table))), exclude="t", **how, **options)
    assert model.holdout_method == method
    y, weights = table.y.to_numpy(), table.get("w", pd.Series(1, table.index)).to_numpy()
    misses, plain, scored = [], [], []
    for learned, tested in held_out_rows(model, table):
        refitted = lw.fit(table[learned], holdout="none", **options)
        misses += list(y[tested] - refitted.predict(table[tested]))
        plain += list(y[tested] - np.average(y[learned], weights=weights[learned]))
        scored += list(weights[tested])
    answered = ~np.isnan(misses)
    rmse, baseline = (
        np.sqrt(np.average(np.square(values)[answered], weights=np.array(scored)[answered]))
        for values in (misses, plain)
    )
    assert model.holdout_refused == (~answered).sum()
    assert model.holdout_rmse == pytest.approx(rmse, rel=tolerance)
    assert model.baseline_rmse == pytest.approx(baseline, rel=1e-6)
    assert any(f"leaves out {model.holdout_refused} row" in note for note in model.notes) == bool(
        model.holdout_refused
    )
    return model


def houses(rows=60, seed=0):
    generator = np.random.default_rng(seed)
    table = pd.DataFrame({name: generator.uniform(1, 9, rows) for name in "ab"})
    table["g"], table["h"] = (generator.choice(list(c), rows) for c in ("pqr", "uv"))
    return table.assign(y=table.a + 3 * (table.g == "q") + generator.normal(size=rows))


def lone_levels(table):
    table.loc[[40, 55], "g"] = "a first level", "z"
    table.loc[[40, 55], "y"] += 1_000


def one_row_columns(table):
    table["pool"], table["open"] = 0.0, False
    table.loc[45, ["pool", "y"]], table.loc[57, ["open", "y"]] = (7.0, 90), (True, -50)


def broken_relations(table):
    table["f"], table["twin"] = 1.8 * table.a + 32, table.h
    table.loc[50, "f"] += 5
    table.loc[52, "twin"] = "v" if table.h[52] == "u" else "u"
    table.loc[[50, 52], "y"] += 30


def lone_blanks(table):
    table.loc[44, ["b", "y"]], table.loc[51, ["h", "y"]] = (np.nan, 500), (None, 500)


def typing_error(table):
    table.loc[56, "a"] = 1e5


def wild_typing_error(table):
    table.loc[56, "a"] = 1e11


def near_twins(table):
    table["twin"] = table.a + 1e-6 * np.random.default_rng(1).normal(size=len(table))
    table.loc[56, "twin"] += 1


FAULTS = [
    lone_levels,
    one_row_columns,
    broken_relations,
    lone_blanks,
    typing_error,
    wild_typing_error,
    near_twins,
]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("method", ["loo", "kfold", "forward"])
@pytest.mark.parametrize("variant", ["plain", "weights", "no intercept", "curve", "near perfect"])
def test_least_squares(fault, method, variant):
    table, options = houses(), {}
    if variant == "near perfect":
        table["y"] = 1e5 * table.a + table.y
    fault(table)
    if variant == "weights":
        table["w"], options = np.random.default_rng(2).uniform(0.2, 4, 60), {"weights": "w"}
    if variant == "no intercept":
        options = {"intercept": False}
    if variant == "curve" and fault not in (wild_typing_error, near_twins):
        options = {"degree": 3}
    named = None if fault is lone_blanks else list(table.columns.drop(["y", "w"], errors="ignore"))
    if variant == "near perfect" and not named:
        table["y"] -= 0.9999e5 * table.a
    assert_promise_kept(table, method, 1e-4, target="y", features=named, **options)


@pytest.mark.parametrize("method", ["loo", "kfold", "forward"])
@pytest.mark.parametrize("formula", ["y ~ g * h + a", "y ~ g * a", "y ~ g + g:b"])
def test_products(method, formula):
    table = houses()
    table.loc[[7, 41, 58], "g"] = "rare"
    table.loc[[7, 41, 58], "h"] = "u", "u", "v"
    table.loc[[3, 49], "g"] = "two"
    table.loc[table.g == "p", "b"] = 0
    assert_promise_kept(table, method, formula=formula)


@pytest.mark.parametrize("fault", [lone_levels, one_row_columns, typing_error, wild_typing_error])
@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("loo", {"ridge": 0.01}),
        ("kfold", {"ridge": 0.01}),
        ("forward", {"ridge": 0.01}),
        ("kfold", {"lasso": 0.01}),
        ("forward", {"lasso": 0.01}),
        ("kfold", {"method": "plain", "steps": 3}),
    ],
)
def test_penalties_and_descents(fault, method, options):
    table = houses()
    fault(table)
    table.loc[40, "g"] = "y" if fault is lone_levels else "p"
    if "steps" in options and fault is wild_typing_error:
        table.loc[56, "a"] = 1e6
    # Leave-one-out keeps a ridge at its strength for all the rows, and a descent keeps its rate.
    tolerance = 0.02 if method == "loo" or "steps" in options else 1e-6
    features = list(table.columns.drop("y"))
    assert_promise_kept(table, method, tolerance, target="y", features=features, **options)


@pytest.mark.parametrize("options", [{"lasso": "auto"}, {"ridge": "auto"}, {"degree": "auto"}])
def test_tuning_is_not_judged_on_rows_that_get_no_prediction(options):
    table = houses(300)
    lone_levels(table)
    table.loc[[40, 55], "y"] -= 970
    model = assert_promise_kept(table, "kfold", 0.03, target="y", **options)
    assert all(tried.holdout_rmse < 1.3 for tried in model.degrees)


@pytest.mark.parametrize(("method", "options"), [("forward", {}), ("split", {"ridge": 1e-9})])
def test_very_many_levels(method, options):
    generator = np.random.default_rng(0)
    shop = generator.integers(0, 6_000, 9_000)
    table = pd.DataFrame({"shop": [f"s{k}" for k in shop], "x": generator.normal(size=9_000)})
    table["y"] = table.x + 10 * generator.normal(size=6_000)[shop] + generator.normal(size=9_000)
    table["till"] = table.shop  # only one category is absorbed, so this leaves a very wide design
    model = lw.fit(
        table.assign(t=table.index),
        "y",
        ["shop", "till", "x"],
        time="t" if not options else None,
        **options,
    )
    tested = (
        table.index >= 6_300
        if method == "forward"
        else OneTenth().of(table.index.to_numpy(), None) == 1
    )
    score = lw.fit(table[~tested], "y", ["shop", "x"], **options).score(table[tested])
    assert (model.holdout_method, model.holdout_refused) == (method, score.rows_dropped)
    assert model.holdout_rmse == pytest.approx(score.rmse, rel=0.01)


def test_leave_one_out_with_an_absorbed_category():
    generator = np.random.default_rng(0)
    shop = np.append(np.repeat(np.arange(510), 2), [600, 601])
    x, pool, y = generator.normal(size=len(shop)), np.zeros(len(shop)), generator.normal(size=1022)
    pool[5], y[5] = 3, 200
    table = pd.DataFrame({"shop": shop, "x": x, "pool": pool, "y": y})
    model, misses = lw.fit(table, formula="y ~ x + pool + C(shop)"), []
    # With two rows a shop, the fit is that of their differences.
    dx, dy = x[:1020:2] - x[1:1020:2], y[:1020:2] - y[1:1020:2]
    for pair in range(510):
        others = (np.arange(510) != pair) & (np.arange(510) != 2)
        misses += [dy[pair] - dx[pair] * (dx[others] @ dy[others]) / (dx[others] @ dx[others])] * 2
    assert model.holdout_refused == 2
    assert model.holdout_rmse == pytest.approx(np.sqrt(np.mean(np.square(misses))), rel=1e-8)


def test_a_row_counted_twice_predicts_itself():
    table = houses(20).assign(n=1)
    table.loc[[3, 4], "g"], table.loc[3, "n"] = ["twice", "once"], 2
    written_out = lw.fit(table.loc[table.index.repeat(table.n)], "y", ["a", "g"])
    counted = lw.fit(table, "y", ["a", "g"], counts="n")
    assert counted.holdout_refused == written_out.holdout_refused == 1
    assert counted.holdout_rmse == pytest.approx(written_out.holdout_rmse)


@pytest.mark.parametrize("degree", [8, 11, 12, 16])
@pytest.mark.parametrize("method", ["loo", "kfold"])
def test_a_curve_is_scored_on_its_furthest_row(degree, method):
    generator = np.random.default_rng(0)
    x = np.append(generator.lognormal(0, 0.5, 79), 9)
    table = pd.DataFrame({"x": x, "y": x + generator.normal(size=80)})
    model = assert_promise_kept(table, method, 1e-3, target="y", degree=degree)
    assert model.holdout_rmse > 100


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("options", [{"lasso": 0.02}, {"ridge": 0.02}])
def test_a_column_of_zeros_does_no_work_without_an_intercept(seed, options):
    table = houses(31, seed)[["a", "y"]].assign(pool=0.0)
    table["w"], table.loc[28, "pool"] = np.random.default_rng(seed).uniform(0.2, 4, 31), 1
    assert_promise_kept(table, "kfold", formula="y ~ a + pool + 0", weights="w", **options)


@pytest.mark.parametrize("holdout", ["loo", "kfold"])
def test_a_miss_that_overflows_is_not_passed_over(holdout):
    table = houses(30).assign(y=lambda t: np.exp(t.y / 2))
    table.loc[7, "a"] = 1e5
    model = lw.fit(table, formula="log(y) ~ a", holdout=holdout)
    assert model.holdout_rmse is None
    assert any("too large to hold" in note for note in model.notes)


def far_from_zero(rows=100):
    generator = np.random.default_rng(0)
    X = 1e7 + 10 * generator.normal(size=(rows, 3))
    return X, X @ [1, 2, -1.5] + generator.normal(size=rows)


@pytest.mark.parametrize(
    "options",
    [{"ridge": "auto"}, {"lasso": "auto"}, {"ridge": 1e-6}, {"lasso": 1e-3}, {"degree": 2}],
)
def test_no_intercept_on_columns_far_from_zero(options):
    X, y = far_from_zero(2_300)
    model = lw.fit(X[:300], y[:300], intercept=False, **options)
    assert model.holdout_rmse < 1.1
    assert model.holdout_rmse == pytest.approx(model.score(X[300:], y[300:]).rmse, rel=0.1)
    assert model.flat_rmse == pytest.approx(y[:300].std(), rel=1e-9)
    assert not any("redundant" in note for note in model.notes)
    assert (model.forecast(X[:300])["note"] == "").all()


@pytest.mark.parametrize("ridge", [1e-6, 0.5])
def test_such_a_ridge_is_exact_and_can_be_updated(ridge):
    X, y = far_from_zero()
    penalty = np.diag(np.sqrt(ridge * len(y)) * X.std(axis=0))
    wanted = exact_fit(np.vstack([X, penalty]), np.append(y, [0] * 3), intercept=False)[0]
    whole = lw.fit(X, y, intercept=False, ridge=ridge)
    updated = lw.fit(X[:50], y[:50], intercept=False, ridge=ridge).update(X[50:], y[50:])
    for model in (whole, updated):
        np.testing.assert_allclose(line(model)[1:], wanted, rtol=1e-8)
        assert model.rmse == pytest.approx(lw.rmse(y, X @ wanted), rel=1e-6)


def test_a_degree_is_not_chosen_from_lost_digits():
    with pytest.raises(lw.LeastwrongError, match="Give a --degree"):
        lw.fit(*far_from_zero(), intercept=False, degree="auto")
