"""Categories after a |. Numbers that are written out are from fixest 0.14, on the same table."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from panels import workers
from scipy import sparse
from scipy.sparse.linalg import splu

import leastwrong as lw
from leastwrong.problems import within

TABLE = workers().dropna()


@pytest.mark.parametrize(
    ("rows_each", "formula", "groups", "errors", "p"),
    [
        (8, "y ~ x + z | worker + year", ["firm"], [0.0737530664, 0.2431091367], 0.03580816646),
        (
            8,
            "y ~ x + z | worker + firm + year",
            ["firm", "region"],
            [0.07437660628, 0.2097860401],
            0.02182901036,
        ),
        (8, "y ~ x + z | worker + year", ["state"], [0.049602633, 0.2316936118], 0.01125736074),
        (2, "y ~ x + z | worker + firm", ["firm"], [0.04284083153, 0.5203867354], 0.3409590895),
        (2, "y ~ x + z | firm^year", ["region"], [0.06284238829, 0.2850655264], 0.2468110695),
        (8, "y ~ x + z", ["firm", "year"], [0.07995094696, 0.3016789042], 0.07830477898),
    ],
)
@pytest.mark.parametrize("source", ["frame", "file", "dask"])
def test_clustered_errors_are_fixests(rows_each, formula, groups, errors, p, source, tmp_path):
    data = table = workers(rows_each=rows_each)
    if source == "file":
        table.to_csv(data := tmp_path / "workers.csv", index=False)
    elif source == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=3)
    model = lw.fit(data, formula=formula, weights="w", groups=groups)
    assert [model.std_errors["x"], model.std_errors["z"]] == pytest.approx(errors, rel=1e-7)
    assert model.p_values["z"] == pytest.approx(p, rel=1e-6)


@pytest.mark.parametrize("errors", ["classical", "hc1", "hc3"])
@pytest.mark.parametrize("absorbed", [["worker"], ["year", "worker", "firm"]])
def test_absorbing_equals_a_column_for_each_level(absorbed, errors):
    model = lw.fit(
        TABLE, formula=f"y ~ c * z + x | {' + '.join(absorbed)}", weights="w", errors=errors
    )
    columns = " + ".join(f"C({name})" for name in absorbed)
    kind = {"cov_type": errors.upper()} if errors != "classical" else {}
    peer = smf.wls(f"y ~ c * z + x + {columns}", TABLE, weights=TABLE.w).fit(use_t=True, **kind)
    model = pickle.loads(pickle.dumps(model))
    names = [name.replace("[", "[T.") for name in model.table()["term"]]
    assert len(names) == 6
    np.testing.assert_allclose(model.table()["estimate"], peer.params[names], rtol=1e-8)
    np.testing.assert_allclose(model.covariance, peer.cov_params().loc[names, names], rtol=1e-7)
    np.testing.assert_allclose(model.predict(TABLE), peer.fittedvalues, rtol=1e-10)
    assert (model.dof, model.r2) == pytest.approx((peer.df_resid, peer.rsquared))


@pytest.mark.parametrize("target", ["y", "log(y)"])
@pytest.mark.parametrize(
    "options", [{}, {"holdout": "kfold"}, {"groups": "region"}, {"counts": "n"}, {"time": "region"}]
)
def test_its_tests_and_ranges_are_those_of_the_columns(target, options):
    table = TABLE.assign(n=1 + TABLE.index % 3, region=TABLE.region % 10)
    ours, same = (
        lw.fit(table, formula=f"{target} ~ x + z {rest}", **options)
        for rest in ("| worker + year", "+ C(worker) + C(year)")
    )
    for key in ("rmse", "holdout_rmse", "baseline_rmse", "holdout_refused"):
        assert getattr(ours, key) == pytest.approx(getattr(same, key), rel=1e-4)
    made = (model.forecast(table[:9], total=True).drop(columns="note") for model in (ours, same))
    np.testing.assert_allclose(*made, rtol=1e-4)
    np.testing.assert_allclose(ours.residuals(table), same.residuals(table), rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(ours.why(table), same.why(table), atol=1e-6)


@pytest.mark.parametrize("rows_each", [3, 8])
def test_the_leverages_of_a_large_table_are_near_enough(rows_each, monkeypatch):
    table, formula = workers(3_000, rows_each), "y ~ x + z | worker + firm + region"
    exact = lw.fit(table, formula=formula).holdout_rmse
    monkeypatch.setattr(within, "_EXACT", (0, 0, 0))
    assert lw.fit(table, formula=formula).holdout_rmse == pytest.approx(exact, rel=0.03)


def directly(table, absorbed):
    """The slope, by factorising the normal equations with a column for every level."""
    parts = [pd.factorize(table[name])[0] for name in absorbed]
    ones, rows = np.ones(len(table)), np.arange(len(table))
    levels = sparse.hstack([sparse.csc_array((ones, (rows, codes))) for codes in parts]).tocsc()
    factor = splu((levels.T @ levels + 1e-9 * sparse.eye_array(levels.shape[1])).tocsc())
    left = table[["x", "y"]].to_numpy()
    for _ in range(4):
        left = left - levels @ factor.solve(levels.T @ left)
    return left[:, 0] @ left[:, 1] / (left[:, 0] @ left[:, 0])


@pytest.mark.parametrize("mixing", ["chain", "islands", "core and chain", "grid"])
def test_poorly_connected_levels(mixing):
    generator, row = np.random.default_rng(0), np.arange(12_000)
    worker, steps = row // 4, generator.integers(0, 2, (2, len(row)))
    firm = {
        "chain": worker // 3 + steps[0],
        "islands": worker // 30 * 10 + generator.integers(0, 10, len(row)),
        "core and chain": np.where(
            worker < 1_500, generator.integers(0, 501, len(row)), worker // 3 + steps[0]
        ),
        "grid": (worker % 30 + steps[0]) * 40 + worker // 100 + steps[1],
    }[mixing]
    x = np.sqrt(firm) + generator.normal(size=len(row))
    y = x + np.sin(firm / 50) * 40 + generator.normal(size=len(row))
    table = pd.DataFrame({"worker": worker, "firm": firm, "year": row % 4, "x": x, "y": y})
    model = lw.fit(table, formula="y ~ x | worker + firm + year")
    assert model.coefficients["x"] == pytest.approx(
        directly(table, ["worker", "firm", "year"]), rel=1e-8
    )


def test_a_large_file_in_many_parts(tmp_path):
    table = workers(200_000, 4).dropna()
    table.to_parquet(path := tmp_path / "workers.parquet", row_group_size=10_000)
    model = lw.fit(path, formula="y ~ x | worker + year", groups="worker")
    assert model.coefficients["x"] == pytest.approx(directly(table, ["worker", "year"]), rel=1e-8)
    assert model.rmse == pytest.approx(lw.rmse(table.y, model.predict(path)))


@pytest.mark.parametrize("rows", [400, 30_000])
def test_a_term_that_the_categories_explain_is_left_out(rows):
    table = workers(rows).assign(
        age=lambda t: t.year - 1960 - t.worker % 30, faint=lambda t: 1e5 * t.worker + t.z
    )
    model = lw.fit(table, formula="y ~ age + x + faint | worker + year")
    same = lw.fit(table, formula="y ~ x + z | worker + year")
    assert list(model.coefficients.values()) == pytest.approx(
        list(same.coefficients.values()), rel=1e-5
    )
    assert "'age': it is redundant, since it follows from the absorbed" in " ".join(model.notes)


def test_new_rows():
    model = lw.fit(TABLE, formula="y ~ . - w - c - state - region | worker + firm^year")
    new = pd.concat([TABLE[:1]] * 4).assign(worker=[TABLE.worker[0]] * 3 + [999])
    new["firm"] = [TABLE.firm[0], f" {TABLE.firm[0].upper()}", None, TABLE.firm[0]]
    made = model.forecast(new)
    assert list(model.coefficients) == ["x", "z"]
    assert made.prediction.iloc[0] == made.prediction.iloc[1] == model.predict(TABLE)[0]
    assert list(made.note[2:]) == [
        "'firm' is blank",
        "the model has never seen this level of 'worker'",
    ]


def test_the_summary_counts_the_levels(run, tmp_path):
    TABLE.to_csv(path := tmp_path / "workers.csv", index=False)
    text = run("fit", path, "--formula", "y ~ x | worker + year", "--details").stdout
    assert "worker (50 levels) and year (8 levels)" in text
    assert "worker[" not in text


def test_long_numbers_stay_apart():
    table = TABLE.assign(worker=TABLE.worker + 2**60)
    assert lw.fit(table, formula="y ~ x | worker").absorbed == {"worker": 50}


def test_refusals():
    for options in ({"ridge": 1.0}, {"robust": True}, {"solver": "descent"}):
        with pytest.raises(lw.LeastwrongError, match="plain, exact fit"):
            lw.fit(TABLE, formula="y ~ x | worker", **options)
    model = lw.fit(TABLE, formula="y ~ x | worker", groups="firm")
    with pytest.raises(lw.LeastwrongError, match="needs its old rows"):
        model.update(workers(seed=1))
    with pytest.raises(lw.LeastwrongError, match="the mean has no band"):
        model.forecast(TABLE, of="mean")


def test_compare_does_not_count_levels_that_others_repeat():
    models = [lw.fit(TABLE, formula=f"y ~ x | {own}") for own in ("state", "state + worker")]
    small, large = (smf.ols(f"y ~ x + C({own})", TABLE).fit() for own in ("state", "worker"))
    assert lw.compare(*models)["f", "p", "constraints"].row(1) == pytest.approx(
        large.compare_f_test(small)
    )


def test_within_r2_is_against_the_categories_alone():
    alone, whole = (smf.ols(f"y ~ C(worker) + C(year){x}", TABLE).fit() for x in ("", " + x"))
    model = pickle.loads(pickle.dumps(lw.fit(TABLE, formula="y ~ x | worker + year")))
    assert model.within_r2 == pytest.approx(1 - whole.ssr / alone.ssr, rel=1e-9)


@pytest.mark.parametrize("other", ["state", "one"])
def test_a_category_that_adds_nothing_is_saved(other):
    table = TABLE.assign(one=1)
    model = pickle.loads(pickle.dumps(lw.fit(table, formula=f"y ~ x | worker + {other}")))
    alone = lw.fit(table, formula="y ~ x | worker")
    np.testing.assert_allclose(model.predict(table), alone.predict(table))


def test_a_blank_is_forecast_beside_a_redundant_term_and_a_text():
    table = TABLE.assign(age=2.0 * TABLE.worker)
    model = lw.fit(table, formula="y ~ x + age + c | worker")
    forecast = model.forecast(table[:3].assign(x=[np.nan, 50, 51]))
    assert forecast["prediction"].isna().tolist() == [True, False, False]


def test_a_category_that_is_all_blank_is_named():
    with pytest.raises(lw.LeastwrongError, match="'plant' is blank in 398 rows"):
        lw.fit(TABLE.assign(plant=None), formula="y ~ x | plant", groups="firm")


def test_an_amount_after_the_bar_is_named():
    notes = lw.fit(TABLE, formula="y ~ x | firm + z").notes
    assert any(note.startswith("'z' is absorbed as 398 levels") for note in notes)
