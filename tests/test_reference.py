"""NIST's certified values, and R's answers for tables that nobody cleaned."""

import json
import re

import numpy as np
import polars as pl
import pytest
from oracles import line

import leastwrong as lw

NIST = {
    "Norris": [],
    "Pontius": ["--degree", 2],
    "NoInt1": ["--no-intercept"],
    "NoInt2": ["--no-intercept"],
    "Filip": ["--degree", 10],
    "Longley": [],
    **{f"Wampler{k}": ["--degree", 5] for k in range(1, 6)},
}


def nist(reference, name, folder):
    """The data as a CSV file, the certified coefficients and standard errors, and the RSS."""
    lines = (reference / "nist" / f"{name}.dat").read_text().splitlines()
    rows = [text.split() for text in lines[60:] if text.strip()]
    header = ["y", *(f"x{j}" for j in range(1, len(rows[0])))]
    path = folder / f"{name}.csv"
    path.write_text("\n".join(map(",".join, [header, *rows])))
    certified = np.array([t.split()[1:] for t in lines[30:60] if re.match(r"\s*B\d+ ", t)], float)
    rss = next(float(t.split()[2]) for t in lines[30:60] if re.match(r"Residual +\d", t))
    return path, *certified.T, rss


@pytest.mark.parametrize("name", NIST)
def test_nist_digits(name, reference, fit_json, tmp_path):
    path, coefficients, errors, _ = nist(reference, name, tmp_path)
    fitted, first = fit_json(path, "-y", "y", *NIST[name]), name.startswith("NoInt")
    found = [fitted["intercept"], *fitted["coefficients"].values()][first:]
    np.testing.assert_allclose(found, coefficients, rtol=1e-13)
    if errors.all():
        np.testing.assert_allclose(list(fitted["std_errors"].values())[first:], errors, rtol=1e-10)


@pytest.mark.parametrize("repeats", [1, 4_000])
def test_filip_as_raw_powers_keeps_full_rank(repeats, reference, tmp_path):
    path, coefficients, _, rss = nist(reference, "Filip", tmp_path)
    y, x = np.tile(pl.read_csv(path).to_numpy(), (repeats, 1)).T
    model = lw.fit(x[:, None] ** np.arange(1, 11), y)
    np.testing.assert_allclose(line(model), coefficients, rtol=1e-6)
    assert model.rss / repeats == pytest.approx(rss, rel=1e-6)
    assert model.rmse < model.holdout_rmse < 1.5 * model.rmse


@pytest.mark.parametrize("method", ["auto", "plain", "momentum", "minibatch"])
@pytest.mark.parametrize("name", NIST)
def test_descent_on_nist_reaches_the_minimum_or_says_not(
    name, method, reference, fit_json, tmp_path
):
    path, _, _, rss = nist(reference, name, tmp_path)
    fitted = fit_json(
        path, "-y", "y", *NIST[name], "--method", method, "--steps", 400, "--holdout", "none"
    )
    slack = 1e-22 * fitted["rows"] * fitted["flat_rmse"] ** 2
    if fitted["descent"]["outcome"] == "converged":
        assert fitted["rss"] == pytest.approx(rss, rel=1e-10, abs=slack)
    else:
        assert method != "auto"
        assert "did not converge" in fitted["notes"][0]
        assert fitted["rss"] > rss


@pytest.mark.parametrize("index", range(15))
def test_agrees_with_r(index, reference, fit_json):
    expected = json.loads((reference / "tables" / "expected.json").read_text())[index]
    arguments = [
        reference / "tables" / expected["file"],
        "-y",
        expected["target"],
        "--holdout",
        "loo",
    ]
    arguments += [part for name in expected["features"] for part in ("-x", name)]
    fitted = fit_json(*arguments)
    fitted["leave_one_out_rmse"] = fitted["holdout_rmse"]
    fitted["hc1_std_errors"] = fit_json(*arguments, "--errors", "hc1")["std_errors"]
    for key in expected.keys() - {"file", "target", "features"}:
        wanted = expected[key]
        found = (
            {name: fitted[key][name] for name in wanted}
            if isinstance(wanted, dict)
            else fitted[key]
        )
        assert found == pytest.approx(wanted, rel=1e-7, abs=0), key


def test_ames_with_only_a_target(reference):
    model = lw.fit(reference / "tables" / "ames_housing.csv", "SalePrice")
    assert model.rows == 2_930
    assert not {"Order", "PID", "column 1"} & set(model.features)
    assert model.r2 > 0.9
    assert model.rmse < model.holdout_rmse < 1.6 * model.rmse


def test_lemonade_leaves_out_revenue(reference):
    model = lw.fit(reference / "tables" / "Lemonade.xlsx", "Sales")
    assert not {"Revenue", "MadeQuota", "OverallPerformance"} & set(model.features)
    assert any("'Revenue'" in note and "'Price'" in note for note in model.notes)


@pytest.mark.parametrize(
    ("name", "target"), [("insurance", "charges"), ("california_housing", "median_house_value")]
)
def test_ranges_hold_on_held_out_halves(name, target, reference):
    table, inside, fifths = pl.read_csv(reference / "tables" / f"{name}.csv"), [], []
    for seed in range(6):
        rows = table.sample(fraction=1, shuffle=True, seed=seed)
        old, new = rows[: len(rows) // 2], rows[len(rows) // 2 :]
        made = (
            lw.fit(old, target)
            .forecast(new)
            .with_columns(actual=new[target])
            .drop_nulls()
            .sort("prediction")
        )
        held = made.select(pl.col("actual").is_between("low", "high")).to_numpy()
        inside.append(held.mean())
        fifths.append([part.mean() for part in np.array_split(held, 5)])
    assert 0.93 < np.mean(inside) < 0.97
    assert np.mean(fifths, axis=0).min() > 0.90


@pytest.mark.parametrize("degree", [11, 12])
def test_the_furthest_film_counts_in_the_promise(degree, reference):
    table = pl.read_csv(reference / "tables" / "cost_revenue_dirty.csv")
    x, y = (
        table[name].str.replace_all("[$,]", "").cast(float).to_numpy()
        for name in ("production_budget_usd", "worldwide_gross_usd")
    )
    others = np.arange(len(x)) != x.argmax()
    miss = np.polynomial.Chebyshev.fit(x[others], y[others], degree)(x.max()) - y[x.argmax()]
    assert lw.fit(x, y, degree=degree).holdout_rmse == pytest.approx(
        abs(miss) / np.sqrt(len(x)), rel=0.01
    )
