import pickle

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from panels import trial
from scipy import stats

import leastwrong as lw

TABLE = trial().dropna()
KINDS = {
    "classical": ({}, {}),
    "hc1": ({"errors": "hc1"}, {"cov_type": "HC1"}),
    "hc3": ({"errors": "hc3"}, {"cov_type": "HC3"}),
    "clustered": ({"groups": "ward"}, {"cov_type": "cluster", "cov_kwds": {"groups": TABLE.ward}}),
}


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


def both(formula, kind, theirs=None, table=TABLE):
    """Ours has been through its saved form."""
    ours = lw.fit(table, formula=formula, weights="w", **KINDS[kind][0])
    peer = smf.wls(theirs or formula, table, weights=table.w).fit(use_t=True, **KINDS[kind][1])
    return pickle.loads(pickle.dumps(ours)), peer


@pytest.mark.parametrize("target", ["y", "np.log(y)"])
def test_the_table_and_the_covariance(kind, target):
    model, peer = both(f"{target} ~ a + x + z", kind)
    table = model.table(0.9)
    assert table["term"].to_list() == ["intercept", "a[b]", "a[c]", "x", "z"]
    wanted = np.column_stack(
        [peer.params, peer.bse, peer.tvalues, peer.pvalues, peer.conf_int(0.1)]
    )
    np.testing.assert_allclose(table.drop("term").to_numpy(), wanted, rtol=1e-8)
    np.testing.assert_allclose(model.covariance, peer.cov_params(), rtol=1e-8)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("a", "a[T.b] = 0, a[T.c] = 0"),
        ("C(a)", "a[T.b] = 0, a[T.c] = 0"),
        ("x:a", "a[T.b]:x = 0, a[T.c]:x = 0"),
        ("a, z", "a[T.b] = 0, a[T.c] = 0, z = 0"),
        (["x = 1", "z"], "x = 1, z = 0"),
        ("a[a] = a[b] = a[c]", "a[T.b] = 0, a[T.c] = 0"),
        ("z", "z = 0"),
        ("z = 2 * x", "z = 2 * x"),
        ("(a[b] + `a[c]`) / 2 - 1e-1 == -Z", "0.5 * a[T.b] + 0.5 * a[T.c] + z = 0.1"),
        ("intercept + 5*x + a[b] + a[b]:x*5 = 20", "Intercept + 5*x + a[T.b] + 5*a[T.b]:x = 20"),
    ],
)
def test_hypotheses(kind, ours, theirs):
    model, peer = both("np.log(y) ~ a * x + z", kind)
    test, wanted = model.test(ours), peer.f_test(theirs)
    assert (test.f, test.p) == pytest.approx((wanted.fvalue, wanted.pvalue), rel=1e-7)
    assert (test.constraints, test.dof) == (wanted.df_num, wanted.df_denom)
    if test.constraints > 1:
        assert test.estimate is None
    else:
        assert test.std_error == pytest.approx(peer.t_test(theirs).sd.item(), rel=1e-8)
        assert (test.estimate / test.std_error) ** 2 == pytest.approx(test.f)


def test_a_contrast_is_its_left_side_less_its_right():
    model = lw.fit(TABLE, formula="y ~ x + z")
    slopes = model.coefficients
    assert model.test("x = 2 * z + 1").estimate == pytest.approx(slopes["x"] - 2 * slopes["z"] - 1)
    assert (model.test("x").low, model.test("x").high) == pytest.approx(
        model.confidence_intervals()["x"]
    )


@pytest.mark.parametrize("name", ["x", "poly(x, 3)"])
def test_a_curve_far_from_zero_is_tested_whole(kind, name):
    model, _ = both("y ~ poly(x, 3) + z", kind, "y ~ z", TABLE.assign(x=TABLE.x + 1e6))
    _, peer = both("y ~ z", kind, "y ~ z + x + I(x**2) + I(x**3)")
    assert model.test(name).f == pytest.approx(peer.f_test(np.eye(5)[2:]).fvalue, rel=1e-6)


def test_a_large_category_has_tests_and_bands():
    table = trial(2_000).dropna().assign(a=lambda t: "s" + (t.index % 100).astype(str))
    for kind in ("classical", "hc1"):
        model, peer = both("y ~ a + x", kind, table=table)
        assert model.test("a").f == pytest.approx(peer.f_test(np.eye(101)[1:100]).fvalue)
        band = peer.get_prediction(table[:5]).conf_int()
        np.testing.assert_allclose(model.forecast(table[:5], of="mean")[["low", "high"]], band)


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ("zz", "Did you mean 'z'"),
        ("a = x", "has several coefficients"),
        ("x * z = 1", "not linear"),
        ("x = x", "says nothing"),
        ("x = 1, 2 * x = 2", "follows from the others"),
        ("x +", "ends too soon"),
        ("I(2 * x)", "no estimated coefficient"),
    ],
)
def test_hypotheses_that_are_refused(hypothesis, message):
    with pytest.raises(lw.LeastwrongError, match=message):
        lw.fit(TABLE, formula="y ~ a + x + z + I(2 * x)").test(hypothesis)


@pytest.mark.parametrize("options", [{"ridge": 0.1}, {"shape": "auto"}])
def test_a_fit_without_a_covariance_says_why(options):
    model = lw.fit(TABLE, "y", ["x", "z"], **options)
    assert model.table()["std_error"].is_null().all()
    for call in (lambda: model.test("x"), lambda: model.forecast(TABLE, of="mean")):
        with pytest.raises(lw.LeastwrongError, match=r"no tests or bands, since (a pen|its shape)"):
            call()
    np.testing.assert_allclose(model.residuals(TABLE).residual, TABLE.y - model.predict(TABLE))


@pytest.mark.parametrize("target", ["y", "np.log(y)"])
def test_the_band_of_the_mean(kind, target):
    model, peer = both(f"{target} ~ a + x + z", kind)
    band, wanted = model.forecast(TABLE, 0.8, of="mean"), peer.get_prediction(TABLE)
    reach = stats.t.ppf(0.9, 14 if kind == "clustered" else peer.df_resid) * wanted.se_mean
    on_scale = np.log if "log" in target else np.asarray
    np.testing.assert_allclose(on_scale(band.high) - on_scale(band.prediction), reach, rtol=1e-8)
    np.testing.assert_allclose(on_scale(band.prediction) - on_scale(band.low), reach, rtol=1e-8)


def test_residuals(tmp_path):
    table = trial()
    table.to_csv(path := tmp_path / "trial.csv", index=False)
    model, peer = both("np.log(y) ~ a + x + z", "classical")
    influence = sm.OLS(peer.model.wendog, peer.model.wexog).fit().get_influence()
    wanted = [peer.fittedvalues, peer.resid, influence.hat_matrix_diag]
    wanted += [influence.resid_studentized_external, influence.cooks_distance[0]]
    ours = model.residuals(table)
    assert list(ours) == ["fitted", "residual", "leverage", "studentised", "cooks_distance"]
    assert ours.loc[[3, 9]].isna().all(axis=None)
    np.testing.assert_allclose(ours.dropna(), np.transpose(wanted), rtol=1e-7)
    np.testing.assert_allclose(model.residuals(path).to_numpy(), ours)


def test_compare_is_anova():
    formulas = ["y ~ 1", "y ~ x", "y ~ x + a", "y ~ bs(x, df=5) + a", "y ~ bs(x, df=5) + a * z"]
    models = [lw.fit(TABLE, formula=formula, weights="w") for formula in formulas]
    peers = [smf.wls(formula, TABLE, weights=TABLE.w).fit() for formula in formulas]
    table, wanted = lw.compare(*models), sm.stats.anova_lm(*peers)
    assert table["model"].to_list() == formulas
    np.testing.assert_allclose(table["f"][1:], wanted["F"][1:], rtol=1e-8)
    p = stats.f.sf(wanted["F"], wanted["df_diff"], peers[-1].df_resid)  # as R has it
    np.testing.assert_allclose(table["p"][1:], p[1:], rtol=1e-7)
    np.testing.assert_allclose(table["aic"], [peer.aic + 2 for peer in peers])
    assert table["holdout_rmse"].to_list() == [model.holdout_rmse for model in models]


def test_compare_follows_the_errors(kind):
    small, large = (
        lw.fit(TABLE, formula=formula, weights="w", **KINDS[kind][0])
        for formula in ("y ~ z + k", "y ~ z + C(k) + x")
    )
    _, peer = both("y ~ z", kind, "y ~ z + k + I(k**2) + I(k**3) + x")
    for pair in ((small, large), (large, small)):
        assert lw.compare(*pair)["f"][1] == pytest.approx(peer.f_test(np.eye(6)[3:]).fvalue)


@pytest.mark.parametrize(
    ("other", "note"),
    [("y ~ a + b", "not nested"), ("log(y) ~ x + a", "another scale"), ("y ~ x + z", "other rows")],
)
def test_compare_says_why_it_has_no_test(other, note):
    table = lw.compare(*(lw.fit(trial(), formula=formula) for formula in ("y ~ x", other)))
    assert table["f"].is_null().all()
    assert note in table["note"][1]


def test_details_test_each_category_and_curve_whole():
    model = lw.fit(TABLE, formula="y ~ a + poly(x, 3) + z + I(z^2) + w")
    lines = str(model.summary()).partition("as a whole\n")[2].partition("\n\n")[0].splitlines()
    shown = {
        name: float(f) for name, _, f, _ in (line.strip().rsplit(None, 3) for line in lines[1:])
    }
    assert shown == pytest.approx(
        {name: model.test(name).f for name in ("a", "x", "z, I(z^2)")}, rel=0.01
    )
