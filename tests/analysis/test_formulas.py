"""R's formulas. The numbers that are written out are from R 4.5 and mgcv 1.9, on the same table."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from panels import trial

import leastwrong as lw

TABLE = trial()
NEW = {"x": [0.2, 5, 12], "z": 0.5, "k": 1, "a": "b", "b": "p"}


@pytest.mark.parametrize(
    ("formula", "coefficients", "predictions"),
    [
        (
            "y ~ ns(x, 4)",
            [22.546643, -6.425056348, 4.133336428, -3.039321048, -2.138514139],
            [23.37541748, 18.17498537, 12.57538787],
        ),
        (
            "y ~ ns(log(x), knots = c(1, 1.5), Boundary.knots = c(0.5, 2))",
            [21.98250011, -3.693957978, -2.851638091, -0.1776046029],
            [26.80220881, 19.14790508, 24.2592998],
        ),
        (
            "y ~ bs(x, df = 5) + z",
            [
                21.45600691,
                3.221542741,
                -7.086530084,
                2.092280971,
                2.345520451,
                -2.88441098,
                1.575546367,
            ],
            [17.16651769, 19.36766389, -1.201518186],
        ),
        (
            "y ~ bs(x, knots = c(3, 6), degree = 2)",
            [22.5003953, 0.09691524374, -6.217364308, 2.734022383, -2.530349081],
            [21.92084234, 18.4219705, 11.83937516],
        ),
        (
            "y ~ ns(pmax(x, 5), 4)",
            [20.30826161, -1.698707983, 6.723896387, -1.282508199, 0.3072144252],
            [20.30826161, 20.30826161, 12.16949283],
        ),
    ],
)
def test_splines_are_rs(formula, coefficients, predictions):
    model = lw.fit(TABLE, formula=formula)
    np.testing.assert_allclose(model.table()["estimate"], coefficients, rtol=1e-8)
    np.testing.assert_allclose(model.predict(NEW), predictions, rtol=1e-8)


def test_knots_come_from_every_row_of_a_large_file(tmp_path):
    table = trial(300_000).sort_values("x")
    table.to_csv(path := tmp_path / "sorted.csv", index=False)
    ours, theirs = lw.fit(path, formula="y ~ bs(x, df=6)"), smf.ols("y ~ bs(x, df=6)", table).fit()
    np.testing.assert_allclose(ours.table()["estimate"], theirs.params, rtol=1e-8)


@pytest.mark.parametrize("formula", ["y ~ ns(x, 4)", "y ~ scale(x) * a", "y ~ s(x, k = 3)"])
def test_counts_are_repeated_rows_to_the_knots_too(formula):
    table = TABLE.assign(n=TABLE.k + 1)
    counted = lw.fit(table, formula=formula, counts="n")
    written = lw.fit(table.loc[table.index.repeat(table.n)], formula=formula)
    np.testing.assert_allclose(
        counted.table()["std_error"], written.table()["std_error"], rtol=1e-5
    )


def test_a_penalised_curve_is_mgcvs_by_reml():
    model = lw.fit(TABLE, formula="y ~ s(x) + z")
    np.testing.assert_allclose(
        model.predict(NEW), [23.21178893, 19.02130925, 14.72208341], rtol=1e-4
    )
    assert model.rows - model.dof == pytest.approx(8.264137079, rel=1e-4)
    assert model.std_errors["z"] == pytest.approx(0.1638512433, rel=1e-4)
    assert model.test("s(x)").constraints == pytest.approx(8.264137079 - 2, rel=1e-4)


def test_a_penalised_curve_of_a_straight_effect_is_straight():
    table = TABLE.assign(y=3 * TABLE.x + (-1) ** TABLE.x.rank())
    assert lw.fit(table, formula="y ~ s(x)").test("x").constraints < 1.01


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ('y ~ C(a, ref="b") * x', 'y ~ C(a, Treatment("b")) * x'),
        ('y ~ relevel(factor(a), ref = "c") + x', 'y ~ C(a, Treatment("c")) + x'),
        ("y ~ C(k, Treatment(reference=2))", "y ~ C(k, Treatment(2))"),
        ("y ~ I(x > 5) + (k <= 1)", "y ~ I(x > 5) + I(k <= 1)"),
        ("y ~ I(x > 5):w", "y ~ I(x > 5):w"),
        ('y ~ I(x >= 3 & k != 2) + I(a == "b")', 'y ~ I((x >= 3) & (k != 2)) + I(a == "b")'),
        ('y ~ I(!(a %in% c("a", "c")) | k %in% c(1, 3))', 'y ~ I((a == "b") | (k % 2 == 1))'),
        ("y ~ ifelse(x > 4, log(x - 4), 0)", "y ~ np.log(np.where(x > 4, x - 4, 1))"),
        ("y ~ pmax(x - 5, 0) + pmin(x, 3, k)", "y ~ np.maximum(x - 5, 0) + np.minimum(x, k)"),
        ("y ~ a/x", "y ~ a + a:x"),
        ("y ~ (a + b)/x", "y ~ a + b + a:b:x"),
        ("y ~ a + b %in% a", "y ~ a + a:b"),
        ("y ~ scale(x) * scale(w, scale = FALSE)", "y ~ standardize(x, ddof=1) * center(w)"),
        ("np.log(y) ~ np.sqrt(x) + np.power(w, 2) + Q('k')",) * 2,
        ("y ~ log(x, 2) + log(w, base = 3)", "y ~ np.log2(x) + I(np.log(w) / np.log(3))"),
    ],
)
def test_formulas_equal_statsmodels(ours, theirs):
    table, fit = lw.fit(TABLE, formula=ours).table(), smf.ols(theirs, TABLE).fit()
    np.testing.assert_allclose(sorted(table["estimate"]), sorted(fit.params), rtol=1e-9)
    np.testing.assert_allclose(sorted(table["std_error"]), sorted(fit.bse), rtol=1e-9)


def test_a_date_and_a_flag_compare_in_their_own_terms():
    days = np.datetime64("2024-03-01") + np.arange(8)
    table = {"day": days, "open": [True, False] * 4, "y": [1, 0, 1, 0, 6, 5, 6, 5]}
    model = lw.fit(table, formula="y ~ I(day >= '2024-03-05') + I(open == 'yes')")
    assert list(model.coefficients.values()) == pytest.approx([5, 1])


@pytest.mark.parametrize("holdout", ["loo", "kfold"])
@pytest.mark.parametrize("rest", ["x + a", "x - 1", "x | a + b"])
def test_an_offset_is_taken_from_the_target(rest, holdout):
    options = {"weights": "w", "holdout": holdout}
    ours = lw.fit(TABLE, formula=f"y ~ offset(2 * z) + offset(k) + {rest}", **options)
    same = lw.fit(TABLE, formula=f"I(y - 2 * z - k) ~ {rest}", **options)
    assert ours.coefficients == pytest.approx(same.coefficients)
    for key in ("rmse", "holdout_rmse", "r2", "aic", "f_statistic"):
        assert getattr(ours, key) == pytest.approx(getattr(same, key))
    np.testing.assert_allclose(ours.predict(NEW), same.predict(NEW) + 2)


def test_an_offset_of_a_log_scales_the_prediction():
    model = lw.fit(TABLE, formula="log(y) ~ x + offset(log(w))")
    assert model.predict({"x": 2, "w": 3}) == pytest.approx(3 * model.predict({"x": 2, "w": 1}))
    assert model.rmse == pytest.approx(lw.rmse(TABLE.y, model.predict(TABLE)))


@pytest.mark.parametrize(
    "formula", ["y ~ x + offset(k)", "y ~ ns(x, knots = 5, Boundary.knots = c(0, 9))"]
)
def test_new_terms_take_updates(formula):
    updated = lw.fit(TABLE[:60], formula=formula).update(TABLE[60:])
    assert updated.coefficients == pytest.approx(lw.fit(TABLE, formula=formula).coefficients)


@pytest.mark.parametrize(
    ("right_side", "message"),
    [
        ("x %% 2", "the operator %%, which is not known"),
        ("I(x %/% 2)", "the operator %/%, which is not known"),
        ("x + (1 | a)", "Use --groups"),
        ("x > 3", "inside I()"),
        ("I(x = 3)", "Compare with =="),
        ('C(a, ref="d")', "the level 'd', which 'a' does not have"),
        ('I(a == "d")', "the level 'd'"),
        ('I(x == "d")', "which holds numbers"),
        ("relevel(factor(k), 2)", "takes as a place"),
        ("bs(a)", "holds text"),
        ("bs(x, knots = 99)", "not between the ends"),
        ("ns(x, df = 0)", "df is not from 1"),
        ("s(x):a", "in a product"),
        ("x - offset(z)", "subtracts an offset"),
        ("ifelse(x > 1, 2)", "It takes 3"),
        ("ifelse(x > 2, log(x - 5), 0)", "has no value"),
        ("x | a | k ~ z", "after its |"),
    ],
)
def test_refusals(right_side, message):
    with pytest.raises(lw.LeastwrongError) as refusal:
        lw.fit(TABLE, formula=f"y ~ {right_side}")
    assert message in str(refusal.value)


def test_a_formula_in_the_wrong_place_gets_the_right_call(run, ice_cream):
    for call in (lambda: lw.fit("y ~ x", TABLE), lambda: lw.fit("y ~ x", data=TABLE)):
        with pytest.raises(lw.LeastwrongError, match=r"lw\.fit\(data, formula='y ~ x'\)"):
            call()
    assert (
        "--formula 'log(cones) ~ temp'"
        in run("fit", ice_cream, "-y", "log(cones)", "-x", "temp").stderr
    )
    assert lw.fit(data=TABLE, target="y", features="x").rows == len(TABLE)


def test_option_values_match_in_any_case():
    model = lw.fit(TABLE, "y", ["x"], errors="HC3", holdout="KFold", shape="Line", dates="DMY")
    assert (model.errors, model.holdout_method) == ("hc3", "kfold")
    assert model.export("SQL") == model.export("sql")
    assert lw.fit(TABLE, "y", ["x"], solver="Descent", method="Plain").descent.method == "plain"
    assert lw.fit(TABLE, "y", ["x"], ridge="AUTO").ridge > 0


@pytest.mark.parametrize("options", [{"degree": 2}, {"intercept": False}, {"formula": "y ~ a/x"}])
def test_a_models_formula_fits_it_again(options):
    table = TABLE.rename(columns={"w": "unit price"})
    named = {} if "formula" in options else {"target": "y", "features": ["x", "unit price", "a"]}
    model = lw.fit(table, **named, **options)
    assert lw.fit(table, formula=model.formula).coefficients == pytest.approx(model.coefficients)


def test_the_version_is_the_commands(run):
    assert run("--version").stdout.split()[-1] == lw.__version__


@pytest.mark.parametrize(
    ("ours", "patsys"),
    [
        ("I(x - mean(x))", "I(x - x.mean())"),
        ("I((x - median(x, na.rm = TRUE)) / sd(x))", "I((x - x.median()) / x.std())"),
        ("I((x - min(x)) / max(x))", "I((x - x.min()) / x.max())"),
        ("as.numeric(x > 4)", "I(1 * (x > 4))"),
        ("I(k %in% 1:2)", "I(k.isin([1, 2]))"),
        ("factor(a, levels = c('b', 'a', 'c'))", "C(a, levels=['b', 'a', 'c'])"),
        ("C(k, levels=[2, 0, 1, 3])", "C(k, levels=[2, 0, 1, 3])"),
        ("base::log(x)", "np.log(x)"),
    ],
)
def test_everyday_spellings(ours, patsys):
    model, peer = lw.fit(TABLE, formula=f"y ~ {ours}"), smf.ols(f"y ~ {patsys}", TABLE).fit()
    np.testing.assert_allclose(model.table()["estimate"], peer.params, rtol=1e-9)
    np.testing.assert_allclose(model.predict(TABLE[:3]), peer.fittedvalues[:3], rtol=1e-9)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("factor(a, labels = c('p', 'q', 'r'))", "the argument 'labels'"),
        ("factor(a, levels = c('b', 'a'))", "without 'c'"),
        ("max(x, 0)", "Use pmax"),
        ("x z", "Correct it"),
        ("I(nothing == 'a')", "which is empty"),
    ],
)
def test_the_advice_fits_the_fault(term, message):
    with pytest.raises(lw.LeastwrongError, match=message):
        lw.fit(TABLE.assign(nothing=None), formula=f"y ~ {term}")
