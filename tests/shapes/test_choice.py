"""When a shape is chosen over the line, and the advice to try one."""

import shlex

import numpy as np
import pandas as pd
import pytest
from oracles import problem
from planted import days, prices

import leastwrong as lw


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


def test_a_pair_that_a_line_misses_gets_advice():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
    findings = lw.fit({"a": a, "b": b, "y": a + a * b + noise}, "y", ["a", "b"]).findings
    assert any(finding.endswith("Try --shape auto.") for finding in findings)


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
