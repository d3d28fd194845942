"""Wide and sparse designs, large categories, and updates."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from oracles import dummies, elastic_net, exact_fit, line, lstsq, problem, with_ones
from scipy.sparse.linalg import lsqr

import leastwrong as lw


def sparse_problem(rows, columns):
    generator = np.random.default_rng(0)
    X = sp.random_array((rows, columns), density=8 / columns, format="csr", rng=generator)
    return X, 5 + X @ generator.normal(size=columns) + generator.normal(size=rows) / 4


@pytest.mark.parametrize("ridge", [0, 0.1])
def test_wide_sparse_matrices_are_fitted_as_they_are(ridge):
    X, y = sparse_problem(30_000, 4_000)
    before, model = X.copy(), lw.fit(X, y, ridge=ridge)
    spread = np.sqrt(X.power(2).mean(axis=0) - X.mean(axis=0) ** 2)
    penalty = sp.diags_array(np.append(0, spread * np.sqrt(ridge * len(y))))
    design = sp.hstack([np.ones((len(y), 1)), X])
    wanted = lsqr(
        sp.vstack([design, penalty]), np.append(y, np.zeros(4_001)), atol=1e-14, btol=1e-14
    )[0]
    np.testing.assert_allclose(line(model), wanted, atol=1e-6)
    np.testing.assert_allclose(model.predict(X), design @ wanted, atol=1e-6)
    assert model.rss == pytest.approx(((y - design @ wanted) ** 2).sum(), rel=1e-8)
    assert (model.descent.outcome, model.holdout_method) == ("converged", "split")
    assert any("no standard errors" in note for note in model.notes)
    assert model.rmse < model.holdout_rmse < 1.5 * model.rmse
    assert model.score(X, y).coverage > 0.95
    assert (before != X).nnz == 0


@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 100), (0, 1e-200), (0, 1e200)])
def test_sparse_columns_may_have_offsets_and_any_unit(offset, unit):
    X, y = sparse_problem(20_000, 1_200)
    z = np.random.default_rng(1).normal(size=len(y))
    plain, odd = (sp.hstack([X, column[:, None]]).tocsr() for column in (z, offset + unit * z))
    wanted = lsqr(sp.hstack([np.ones((len(y), 1)), plain]), y + 5 * z, atol=1e-14, btol=1e-14)
    model = lw.fit(odd, y + 5 * z)
    assert (model.coefficients["x1200"] * unit, model.rss) == pytest.approx(
        (wanted[0][-1], wanted[3] ** 2)
    )
    assert lw.rss(y + 5 * z, model.predict(odd)) == pytest.approx(model.rss)


def panel(rows, levels, seed=0):
    generator = np.random.default_rng(seed)
    (X, y), codes = problem(rows, 2, seed), generator.integers(0, levels, rows)
    shop = np.char.add("s", np.char.zfill(codes.astype(str), 6))
    return pd.DataFrame({"a": X[:, 0] + codes % 7, "shop": shop, "b": X[:, 1], "y": y + codes % 13})


@pytest.mark.parametrize("errors", ["classical", "hc1"])
def test_a_large_category_is_absorbed_exactly(errors):
    table = panel(4_000, 600).assign(size=lambda t: t.shop.str[1:].astype(float))
    model = lw.fit(table, "y", ["a", "shop", "b", "size"], errors=errors, interval="classical")
    design = with_ones(np.column_stack([table.a, dummies(table.shop), table.b]))
    peer = sm.OLS(table.y.to_numpy(), design).fit(cov_type={"hc1": "HC1"}.get(errors, "nonrobust"))
    np.testing.assert_allclose(line(model), peer.params, atol=1e-9)
    given = slice(None) if errors == "classical" else [0, 1, -1]
    np.testing.assert_allclose(
        np.array(list(model.std_errors.values()), float)[given], peer.bse[given], rtol=1e-8
    )
    leverage = peer.get_influence().hat_matrix_diag
    unseen = peer.resid[leverage < 0.999] / (1 - leverage[leverage < 0.999])
    assert model.holdout_rmse == pytest.approx(np.sqrt(np.mean(unseen**2)), rel=1e-8)
    if errors == "classical":
        wanted = peer.get_prediction(design[:9]).conf_int(obs=True)
        np.testing.assert_allclose(model.forecast(table[:9])[["low", "high"]], wanted, rtol=1e-8)


def test_a_hundred_thousand_levels():
    table = panel(400_000, 110_000)
    within = table[["a", "b", "y"]] - table.groupby("shop")[["a", "b", "y"]].transform("mean")
    slopes, rss = np.linalg.lstsq(within[["a", "b"]], within.y, rcond=None)[:2]
    model = lw.fit(table, "y", shape="line")
    np.testing.assert_allclose(
        [model.coefficients["a"], model.coefficients["b"], model.rss], [*slopes, *rss], rtol=1e-10
    )


def test_two_large_categories():
    table = panel(40_000, 3_500).assign(maker=panel(40_000, 3_200, 1).shop)
    model = lw.fit(table, "y", shape="line")
    misses = table.y - model.predict(table)
    for name in ("shop", "maker"):  # the normal equations
        assert misses.groupby(table[name]).mean().abs().max() < 1e-6
    assert abs(misses @ table.a) < 1e-3
    with pytest.raises(lw.LeastwrongError, match="conjugate gradients"):
        lw.fit(table, "y", lasso=0.1)


@pytest.mark.parametrize("levels", [4, 700])
def test_an_update_equals_a_fit_on_all_rows(levels, tmp_path):
    table = panel(3_000, levels).assign(w=lambda t: 1 + t.b**2, still=1.0)
    table.loc[2_990:, ["shop", "still"]] = "a new first level", 2.0
    table.loc[2_995:, "still"], table.loc[2_000:, "a"] = 3.0, table.a[2_000:] + 1e4
    lw.fit(table[:2_000], "y", weights="w").save(tmp_path / "model.json")
    model = lw.load(tmp_path / "model.json").update(table[2_000:2_001]).update(table[2_001:])
    design = with_ones(np.column_stack([table.a, dummies(table.shop), table.b, table.still]))
    peer = sm.WLS(table.y.to_numpy(), design, table.w).fit()
    np.testing.assert_allclose(line(model), peer.params, rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(list(model.std_errors.values()), peer.bse, rtol=1e-7)
    assert (model.rows, model.rss, model.aic) == pytest.approx(
        (3_000, peer.ssr, peer.aic + 2), rel=1e-8
    )
    assert (model.holdout_rmse, model.holdout_method, model.findings) == (None, None, [])


def test_an_update_keeps_the_digits_of_a_near_perfect_fit():
    X, y = problem(60, 2, noise=1e-7)
    model = lw.fit(X[:20], y[:20]).update(X[20:], y[20:])
    assert model.rss == pytest.approx(exact_fit(X, y)[1], rel=1e-6, abs=0)


def test_updates_of_other_kinds_of_model():
    X, y = problem(80, 2, noise=0.3)
    for options, wanted in (
        ({"ridge": 0.2}, elastic_net(X, y, 0.2, 0)),
        ({"lasso": 0.2}, elastic_net(X, y, 0, 0.2)),
        ({"solver": "descent", "errors": "hc3"}, lstsq(X, y)),
        ({"degree": 2}, lstsq(np.column_stack([X[:, 0], X[:, 0] ** 2, X[:, 1], X[:, 1] ** 2]), y)),
    ):
        np.testing.assert_allclose(
            line(lw.fit(X[:30], y[:30], **options).update(X[30:], y[30:])), wanted, rtol=1e-8
        )
    logged = lw.fit(X[:30], np.exp(y[:30]), formula="log(y) ~ .").update(X[30:], np.exp(y[30:]))
    np.testing.assert_allclose(line(logged), lstsq(X, y), rtol=1e-9)
    assert logged.rmse is None
    fitted = with_ones(X) @ lstsq(X, y)
    np.testing.assert_allclose(
        logged.predict(X), np.exp(fitted) * np.exp(y - fitted).mean(), rtol=0.005
    )


def test_an_update_that_would_lose_its_digits_is_refused():
    X, y = problem(60, 2)
    X[:, 1] = X[:, 0] + 1e-9 * X[:, 1]
    with pytest.raises(lw.LeastwrongError, match="digits"):
        lw.fit(X[:30], y[:30]).update(X[30:], y[30:])


def test_a_file_with_more_levels_than_a_batch_has_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("leastwrong.tables.formats.source.BLOCK_BYTES", 20_000)
    table, path = panel(200_000, 9_000), tmp_path / "panel.csv"
    table.to_csv(path, index=False)
    within = table[["a", "b", "y"]] - table.groupby("shop")[["a", "b", "y"]].transform("mean")
    model, slopes = lw.fit(path, "y"), np.linalg.lstsq(within[["a", "b"]], within.y, rcond=None)[0]
    np.testing.assert_allclose(
        [model.coefficients["a"], model.coefficients["b"]], slopes, rtol=1e-10
    )
    lines = path.read_text().splitlines()
    lines[150_007] = "2O,s000001,1,1"
    path.write_text("\n".join(lines))
    with pytest.raises(lw.LeastwrongError, match="'2O' in line 150008 "):
        lw.fit(path, "y")
