import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from panels import trial, visits

import leastwrong as lw

WILD = [4, 20, 33]
CURVES = {
    "line": lambda x: 20 + 3 * x,
    "bowl": lambda x: 40 + (x - 5) ** 2,
    "steep end": lambda x: 30 + x + 60 * np.maximum(x - 9.3, 0),
}


def mistyped(table):
    table = table.copy()
    table.loc[WILD, "y"] *= 10
    return table


def huber(model):
    return model.fit(tol=1e-14, maxiter=500, conv="coefs")


@pytest.mark.parametrize("source", ["frame", "file", "dask"])
@pytest.mark.parametrize(
    ("formula", "rows"),
    [("y ~ a + x + z", 120), ("np.log(y) ~ x * z - 1", 120), ("y ~ a + x + z", 40_000)],
)
def test_it_equals_rlm(formula, rows, source, tmp_path):
    data = table = mistyped(trial(rows))
    if source == "file":
        table.to_csv(data := tmp_path / "trial.csv", index=False)
    elif source == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=3)
    model, peer = lw.fit(data, formula=formula, robust=True), huber(smf.rlm(formula, table))
    model = pickle.loads(pickle.dumps(model))
    wanted = np.column_stack([peer.params, peer.bse, peer.pvalues])
    np.testing.assert_allclose(
        model.table()["estimate", "std_error", "p"], wanted, rtol=1e-7, atol=1e-30
    )
    np.testing.assert_allclose(model.residuals(table).weight.dropna(), peer.weights, rtol=1e-7)
    assert model.robust.scale == pytest.approx(peer.scale)
    assert (model.rows, model.rows_dropped) == (rows - 2, 2)


def test_weights_are_precisions_and_counts_are_repeats():
    table = mistyped(trial()).dropna().assign(n=lambda t: t.k + 1)
    X, root = sm.add_constant(table[["x", "z"]]), np.sqrt(table.w)
    repeated = table.index.repeat(table.n)
    for options, peer in (
        ({"weights": "w"}, sm.RLM(table.y * root, X.mul(root, axis=0))),
        ({"counts": "n"}, sm.RLM(table.y[repeated], X.loc[repeated])),
    ):
        ours, peer = lw.fit(table, "y", ["x", "z"], robust=True, **options).table(), huber(peer)
        np.testing.assert_allclose(
            ours["estimate", "std_error"], np.c_[peer.params, peer.bse], rtol=1e-7
        )


def test_clustered_errors_take_each_rows_pull():
    table = mistyped(trial()).dropna()
    peer = huber(smf.rlm("y ~ x + z", table))
    standard = peer.resid / peer.scale
    pulled = (
        peer.fittedvalues
        + peer.scale * standard.clip(-1.345, 1.345) / (standard.abs() <= 1.345).mean()
    )
    wanted = smf.ols("y ~ x + z", table.assign(y=pulled)).fit(
        cov_type="cluster", cov_kwds={"groups": table.ward}
    )
    ours = lw.fit(table, formula="y ~ x + z", robust=True, groups="ward")
    np.testing.assert_allclose(ours.covariance, wanted.cov_params(), rtol=1e-7)


def made(curve, rows, seed):
    generator = np.random.default_rng(seed)
    x, noise = generator.uniform(0, 10, rows), generator.normal(size=rows)
    return pd.DataFrame({"x": x, "y": CURVES[curve](x) + noise})


@pytest.mark.parametrize("curve", CURVES)
def test_typing_errors_are_named_and_do_no_harm(curve):
    table, new = made(curve, 300, 0), made(curve, 3_000, 1)
    plain, model = (lw.fit(mistyped(table), "y", robust=robust) for robust in (False, True))
    assert "or add --robust" in " ".join(plain.findings)
    score = model.score(new)
    assert score.rmse < 1.03 * lw.fit(table, "y").score(new).rmse < plain.score(new).rmse
    assert model.holdout_rmse == pytest.approx(score.rmse, rel=0.2)
    assert 0.92 < score.coverage < 0.98
    assert (model.shape == "line") == (curve == "line")
    assert (model.robust.wild, model.rows, model.rows_dropped) == (3, 300, 0)
    assert all(f"(index {row})" in model.notes[0] for row in WILD)
    assert "add --robust" not in " ".join(model.notes)


def test_a_forecast_does_without_its_wild_rows():
    days = np.arange(400)
    sales = 100 + 20 * (days % 7 > 4) + np.random.default_rng(0).normal(size=400)
    table = pd.DataFrame({"date": np.datetime64("2024-01-01") + days, "y": sales})
    wrong = table.assign(y=sales * np.where(np.isin(days, [100, 397]), 10, 1))
    ours, clean = lw.fit(wrong, "y", robust=True), lw.fit(table, "y")
    np.testing.assert_allclose(
        ours.forecast(ahead=7)["prediction"], clean.forecast(ahead=7)["prediction"], rtol=0.01
    )
    assert ours.robust.wild == 2


def test_it_finds_groups_too():
    table = mistyped(visits(np.random.default_rng(0), facts=2))
    model = lw.fit(table, "y", exclude="patient_id", robust=True)
    assert (model.holdout_method, model.robust.wild) == ("groups", 3)


def test_an_exact_line_with_errors_is_found_exactly():
    table = mistyped(pd.DataFrame({"x": np.arange(40.0), "y": 3 + 2 * np.arange(40.0)}))
    model = lw.fit(table, "y", ["x"], robust=True)
    assert (model.intercept, model.coefficients["x"], model.robust.wild) == pytest.approx((3, 2, 3))


def test_refusals():
    table = made("line", 200, 0)
    with pytest.raises(lw.LeastwrongError, match="for a few wild rows"):
        lw.fit(table.assign(y=table.y * (table.index % 100 < 27)), "y", ["x"], robust=True)
    with pytest.raises(lw.LeastwrongError, match="in place of auto"):
        lw.fit(table, "y", robust=True, ridge="auto")
    with pytest.raises(lw.LeastwrongError, match="needs its old rows"):
        lw.fit(table, "y", robust=True).update(made("line", 20, 1))
