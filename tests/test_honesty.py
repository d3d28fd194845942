"""Held-out error, statistics, ranges and findings."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from oracles import dummies, elastic_net, line, lstsq, problem, with_ones
from scipy import stats

import leastwrong as lw
from leastwrong.splits.by_position import ByPosition


def refitted_misses(X, y, groups, weights=None, fit=lstsq):
    misses = np.empty(len(y))
    for group in np.unique(groups):
        out = groups == group
        misses[out] = y[out] - with_ones(X[out]) @ fit(
            X[~out], y[~out], None if weights is None else weights[~out]
        )
    return misses


def rms(values, weights=None):
    return np.sqrt(np.average(np.square(values), weights=weights))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("holdout", ["loo", "kfold"])
def test_held_out_error_equals_refitting(weighted, holdout):
    X, y = problem(47, 3)
    weights = np.random.default_rng(0).uniform(0.2, 4, 47) if weighted else None
    groups = np.arange(47) if holdout == "loo" else ByPosition().of(np.arange(47), None)
    model = lw.fit(X, y, weights=weights, holdout=holdout)
    assert model.holdout_rmse == pytest.approx(
        rms(refitted_misses(X, y, groups, weights), weights), rel=1e-10
    )
    assert model.baseline_rmse == pytest.approx(
        rms(refitted_misses(X[:, :0], y, groups, weights), weights), rel=1e-10
    )


@pytest.mark.parametrize("holdout", ["loo", "kfold"])
def test_a_lone_level_neither_breaks_nor_flatters(holdout):
    X, y = problem(40, 1)
    shop = np.array(["a", "b"] * 19 + ["b", "lone"])
    y[-1] += 1e6
    groups = np.arange(40) if holdout == "loo" else ByPosition().of(np.arange(40), None)
    misses = refitted_misses(np.hstack([X[:-1], dummies(shop[:-1])]), y[:-1], groups[:-1])
    model = lw.fit({"x": X[:, 0], "shop": shop, "y": y}, "y", holdout=holdout)
    assert model.holdout_rmse == pytest.approx(rms(misses), rel=1e-8)
    assert any("determine" in note for note in model.notes)


@pytest.mark.parametrize("rows", [100, 50_000])
def test_dates_are_tested_forward_in_any_order(rows):
    generator, hours = np.random.default_rng(0), np.arange(rows)
    y = np.cumsum(generator.normal(size=rows))
    table = pd.DataFrame({"when": pd.Timestamp("2001-01-01") + pd.to_timedelta(hours, "h"), "y": y})
    model, shuffled = (
        lw.fit(own, "y", shape="line") for own in (table, table.sample(frac=1, random_state=1))
    )
    tenth, X = rows // 10, hours[:, None]
    misses = [
        y[k : k + tenth] - with_ones(X[k : k + tenth]) @ lstsq(X[:k], y[:k])
        for k in range(5 * tenth, rows, tenth)
    ]
    assert model.holdout_method == "forward"
    assert model.holdout_rmse == pytest.approx(rms(misses), rel=1e-8 if rows == 100 else 0.1)
    assert shuffled.holdout_rmse == pytest.approx(model.holdout_rmse, rel=1e-8)
    assert any("follow one another" in finding for finding in model.findings)
    assert lw.fit(table, "y", shape="line", holdout="loo").holdout_method == "loo"


@pytest.mark.parametrize("errors", ["classical", "hc1", "hc3"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("rows", [30, 30_000])
def test_statistics_agree_with_statsmodels(errors, intercept, rows):
    X, y = problem(rows, 3, noise=8)
    weights = np.random.default_rng(0).uniform(0.2, 4, rows)
    model = lw.fit(X, y, weights=weights, errors=errors, intercept=intercept, interval="classical")
    design, root, first = with_ones(X) if intercept else X, np.sqrt(weights), int(not intercept)
    peer = sm.WLS(y, design, weights).fit()
    robust = sm.OLS(y * root, design * root[:, None]).fit(
        cov_type={"classical": "nonrobust"}.get(errors, errors.upper()), use_t=True
    )
    for ours, theirs in (
        (model.std_errors, robust.bse),
        (model.t_values, robust.tvalues),
        (model.p_values, robust.pvalues),
        (model.confidence_intervals(), robust.conf_int()),
    ):
        np.testing.assert_allclose(list(ours.values())[first:], theirs, rtol=1e-7, atol=1e-300)
    # R counts the variance as a parameter, and statsmodels does not.
    np.testing.assert_allclose(
        [model.r2, model.adjusted_r2, model.f_statistic, model.f_p_value, model.aic, model.bic],
        [
            peer.rsquared,
            peer.rsquared_adj,
            peer.fvalue,
            peer.f_pvalue,
            peer.aic + 2,
            peer.bic + np.log(rows),
        ],
        rtol=1e-8,
    )
    wanted = peer.get_prediction(design[:5], weights=weights.mean()).conf_int(obs=True, alpha=0.2)
    np.testing.assert_allclose(
        model.forecast(X[:5], level=0.8).select("low", "high"), wanted, rtol=1e-9
    )


@pytest.mark.parametrize("errors", ["classical", "hc1", "hc3"])
def test_counts_are_repeated_rows(errors):
    X, y = problem(25, 2)
    counts = np.random.default_rng(0).integers(0, 4, 25)
    model = lw.fit(X, y, counts=counts, errors=errors)
    repeated = lw.fit(np.repeat(X, counts, axis=0), np.repeat(y, counts), errors=errors)
    for key in (
        "coefficients",
        "std_errors",
        "p_values",
        "rss",
        "rmse",
        "holdout_rmse",
        "baseline_rmse",
        "aic",
        "adjusted_r2",
    ):
        assert getattr(model, key) == pytest.approx(getattr(repeated, key), rel=1e-9), key
    np.testing.assert_allclose(model.forecast(X)["high"], repeated.forecast(X)["high"], rtol=1e-9)


@pytest.mark.parametrize(("ridge", "lasso"), [(0.5, 0), (0, 0.8), (0.2, 0.4), (0, 1e-3), (0, 1e3)])
def test_penalties_minimise_the_stated_objective(ridge, lasso):
    X, y = problem(80, 6)
    X[:, 1] += 5 * X[:, 0]
    X *= [1, 100, 0.01, 1, 1, 1]
    weights = np.random.default_rng(0).uniform(0.2, 4, 80)
    model, wanted = (
        lw.fit(X, y, ridge=ridge, lasso=lasso, weights=weights, holdout="kfold"),
        elastic_net(X, y, ridge, lasso, weights),
    )
    np.testing.assert_allclose(line(model), wanted, rtol=1e-8)
    assert model.rmse == pytest.approx(rms(y - with_ones(X) @ wanted, weights), rel=1e-9)
    misses = refitted_misses(
        X,
        y,
        ByPosition().of(np.arange(80), None),
        weights,
        lambda X, y, w: elastic_net(X, y, ridge, lasso, w),
    )
    assert model.holdout_rmse == pytest.approx(rms(misses, weights), rel=1e-7)
    assert set(model.std_errors.values()) | set(model.p_values.values()) | {model.aic} == {None}
    made = model.forecast(X[:1])
    assert (made["high"] - made["prediction"])[0] == pytest.approx(
        stats.t.ppf(0.975, 80) * model.holdout_rmse, rel=1e-7
    )


def test_a_tuned_lasso_does_not_claim_to_beat_noise():
    ratios = []
    for seed in range(12):
        generator = np.random.default_rng(seed)
        model = lw.fit(generator.normal(size=(60, 40)), generator.normal(size=60), lasso="auto")
        ratios.append(model.holdout_rmse / model.baseline_rmse)
    assert np.mean(ratios) > 0.995


@pytest.mark.parametrize(
    "options", [{"lasso": "auto"}, {"ridge": "auto"}, {"ridge": "auto", "lasso": "auto"}]
)
def test_tuning_helps_where_features_are_many(options):
    X = np.random.default_rng(0).normal(size=(2_050, 40))
    y = X[:, :3] @ [3, -2, 2] + np.random.default_rng(1).normal(0, 3, 2_050)
    tuned, plain = lw.fit(X[:50], y[:50], **options), lw.fit(X[:50], y[:50])
    assert tuned.score(X[50:], y[50:]).rmse < 0.8 * plain.score(X[50:], y[50:]).rmse
    np.testing.assert_allclose(
        line(tuned), elastic_net(X[:50], y[:50], tuned.ridge, tuned.lasso), rtol=1e-6
    )


@pytest.mark.parametrize("degree", [1, 2, 3, 5])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_degree_auto_finds_the_true_degree(degree, noise):
    generator = np.random.default_rng(degree)
    x = generator.uniform(-1, 1, 200)
    y = np.polynomial.chebyshev.chebval(x, np.ones(degree + 1)) + noise * generator.normal(size=200)
    model = lw.fit(x + 2_000, y, degree="auto")
    assert model.degree == len(model.coefficients) == degree
    assert model.degrees[0].rmse == pytest.approx(
        np.std(y - np.polyval(np.polyfit(x, y, 1), x)), abs=1e-6
    )
    assert model.holdout_rmse == pytest.approx(noise, rel=0.2, abs=1e-6)


def test_degree_auto_sees_a_curve_past_one_wild_row():
    x, noise = np.random.default_rng(0).uniform(-1, 1, (2, 100_000))
    y = x + 3 * x**2 + noise / 5
    y[5] = 1_000
    assert lw.fit(x, y, degree="auto").degree == 2


def test_a_log_target_is_reported_in_its_own_units():
    X, z = problem(60, 2, noise=0.4)
    y = np.exp(z)
    model, fitted = lw.fit(X, y, formula="log(y) ~ x0 + x1"), with_ones(X) @ lstsq(X, z)
    smear = np.exp(z - fitted).mean()
    np.testing.assert_allclose(model.predict(X), np.exp(fitted) * smear, rtol=1e-10)
    assert model.rmse == pytest.approx(rms(y - np.exp(fitted) * smear), rel=1e-9)
    assert model.r2 == pytest.approx(np.corrcoef(z, fitted)[0, 1] ** 2)
    for holdout, groups in (
        ("loo", np.arange(60)),
        ("kfold", ByPosition().of(np.arange(60), None)),
    ):
        unseen = np.exp(z - refitted_misses(X, z, groups)) * smear
        model = lw.fit(X, y, formula="log(y) ~ x0 + x1", holdout=holdout)
        assert model.holdout_rmse == pytest.approx(rms(y - unseen), rel=1e-9)
        assert model.baseline_rmse == pytest.approx(
            rms(refitted_misses(X[:, :0], y, groups)), rel=1e-9
        )


def test_ranges_hold_with_fifteen_rows():
    held, enough = [], []
    for seed in range(400):
        X, y = problem(65, 1, seed)
        made = lw.fit(X[:15], y[:15]).forecast(X[15:], level=0.9, enough=0.8)
        held.append((made["low"].to_numpy() <= y[15:]) & (y[15:] <= made["high"].to_numpy()))
        enough.append(y[15:] <= made["enough"].to_numpy())
    assert (np.mean(held), np.mean(enough)) == pytest.approx((0.9, 0.8), abs=0.015)


@pytest.mark.parametrize("rows", [3_000, 200_000])
@pytest.mark.parametrize("skewed", [False, True])
@pytest.mark.parametrize("options", [{}, {"lasso": 0.01}, {"holdout": "none"}])
def test_ranges_hold_where_the_spread_grows(rows, skewed, options):
    generator = np.random.default_rng(rows)
    x = generator.lognormal(1, 0.7, rows + 40_000)
    noise = generator.exponential(size=len(x)) - 1 if skewed else generator.normal(size=len(x))
    y = 5 * x + x * noise
    model = lw.fit(x[:rows], y[:rows], **options)
    made = model.forecast(x[rows:]).with_columns(y=y[rows:]).sort("prediction")
    held = ((made["low"] <= made["y"]) & (made["y"] <= made["high"])).to_numpy()
    assert 0.93 < held.mean() < 0.97
    assert min(part.mean() for part in np.array_split(held, 5)) > 0.9
    assert model.score(x[rows:], y[rows:]).coverage == pytest.approx(held.mean())
    assert lw.fit(x[:rows], y[:rows], interval="classical").interval == "classical"


@pytest.mark.parametrize("levels", [1, 2, 6])
def test_ranges_hold_where_predictions_tie(levels):
    generator = np.random.default_rng(levels)
    group = generator.geometric(0.7, 45_000).clip(max=levels)
    table = pd.DataFrame(
        {"group": group.astype(str), "y": group * generator.exponential(size=45_000)}
    )
    model = lw.fit(table[:5_000].sort_values("y"), formula="y ~ C(group)")
    assert model.interval == "by_size"
    for _, new in table[5_000:].groupby(group[5_000:].clip(max=3)):
        assert 0.91 < model.score(new).coverage < 0.98


def test_a_forward_test_does_not_learn_from_what_it_tests():
    day = np.arange(400.0)
    y = day / 10 + 100 * (day >= 370) + np.random.default_rng(0).normal(size=400)
    model = lw.fit({"day": day, "promotion": day >= 370, "y": y}, "y", time="day", shape="line")
    assert model.holdout_rmse == pytest.approx(100 * np.sqrt(30 / 200), rel=0.02)


def test_a_row_says_when_the_data_cannot_speak_for_it():
    generator = np.random.default_rng(0)
    celsius, size = generator.uniform(0, 30, (2, 100))
    table = {
        "c": celsius,
        "f": celsius * 1.8 + 32,
        "size": size,
        "twin": size + generator.normal(size=100),
    }
    model = lw.fit(table, celsius + size + generator.normal(size=100))
    new = {
        "c": [10, 99, 10, 10],
        "f": [50, 210.2, 70, 50],
        "size": [9, 9, 9, 3],
        "twin": [9, 9, 9, 27],
    }
    plain, outside, broken, unlike = model.forecast(new)["note"]
    assert plain == ""
    assert "'c' is outside the range" in outside
    assert "'f' disagrees" in broken
    assert "combination" in unlike


def test_score_reports_the_miss_and_the_bias():
    X, y = problem(90, 2)
    model = lw.fit(X[:50], y[:50])
    misses, score = (
        with_ones(X[50:]) @ lstsq(X[:50], y[:50]) - y[50:] - 2,
        model.score(X[50:], y[50:] + 2),
    )
    assert (score.rows, score.promised_rmse) == (40, model.holdout_rmse)
    assert (score.rmse, score.bias, score.r2) == pytest.approx(
        (rms(misses), misses.mean(), 1 - rms(misses) ** 2 / y[50:].var())
    )


@pytest.mark.parametrize(("rows", "columns"), [(16, 1), (40, 3), (300, 8), (3_000, 3)])
def test_clean_data_seldom_draws_a_remark(rows, columns):
    models = [lw.fit(*problem(rows, columns, seed, noise=0.4)) for seed in range(150)]
    assert np.mean([bool(model.findings) for model in models]) < 0.04
    assert np.mean([model.interval != "classical" for model in models]) < 0.03


@pytest.mark.parametrize("rows", [200, 150_000])
@pytest.mark.parametrize(
    "words", ["row 8 ", "curve with 'x1'", "spread grows", "'x0' with 'x1'", "capped"]
)
def test_each_fault_is_found(words, rows):
    X, y = problem(rows, 2)
    if words.startswith("row"):
        y[7] += 1e4
    elif words.startswith("curve"):
        y += X[:, 1] ** 2
    elif words.startswith("spread"):
        y += np.random.default_rng(5).normal(size=rows) * (X.sum(axis=1) + 4).clip(0) ** 2 / 6
    elif words == "capped":
        y = y.clip(max=np.quantile(y, 0.9))
    else:
        X[:, 1] = X[:, 0] + X[:, 1] / 50
    assert any(words in finding for finding in lw.fit(X, y).findings)
