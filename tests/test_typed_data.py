"""Typed data is taken as given."""

import sqlite3

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import line, lstsq, problem

import leastwrong as lw

LEVELS = {
    "case": ["AA", "Aa", "aa"],
    "signs": ["NA", "+", "-"],
    "versions": ["3.1", "3.10", "3.2"],
    "ids": [2**60 + 1, 2**60 + 2, 2**60 + 3],
    "zeros": ["7", "07", "007"],
}


def groups(levels, repeats=4):
    """Each level's mean is ten times its place in `levels`."""
    y = np.tile([0.0, 10, 20], repeats) + np.repeat(np.resize([1, -1], repeats), 3)
    return pd.DataFrame({"g": levels * repeats, "y": y})


def saved_as(ending):
    def save(table, folder):
        path = folder / f"table.{ending}"
        getattr(table, f"to_{ending}")(path, index=False)
        return path

    return save


def in_polars(kind):
    return lambda table, _: pl.from_pandas(table).cast({"g": pl.String}).cast({"g": kind(table)})


TYPED = {
    "pandas": lambda table, _: table.astype({"g": "category"}),
    "dask": lambda table, _: dd.from_pandas(table, 3).astype({"g": "category"}),
    "enum": in_polars(lambda table: pl.Enum(table.g[:3].astype(str).tolist())),
    "categorical": in_polars(lambda _: pl.Categorical),
}
UNTYPED = {
    "frame": lambda table, _: table,
    "lazy": lambda table, _: pl.from_pandas(table).lazy(),
    "dask": lambda table, _: dd.from_pandas(table, 3),
    "csv": saved_as("csv"),
    "parquet": saved_as("parquet"),
}


def assert_levels_kept(model, table, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = lw.load(tmp_path / "model.json")
    assert (model.rows, len(model.coefficients)) == (len(table), 2)
    assert set(model.coefficients) < {f"g[{level}]" for level in table.g}
    for new in (table[:3], saved_as("csv")(table[:3], tmp_path)):
        np.testing.assert_allclose(loaded.predict(new), [0, 10, 20], atol=1e-9)
    assert len(loaded.update(table[:3]).coefficients) == 2
    exported, database = {}, sqlite3.connect(":memory:")
    exec(loaded.export("python"), exported)
    query = f"SELECT {loaded.export('sql')} FROM (SELECT ? AS g)"
    for level, mean in zip(table.g[:3].tolist(), [0, 10, 20], strict=True):
        assert exported["predict"]({"g": level}) == pytest.approx(mean, abs=1e-9)
        assert database.execute(query, [level]).fetchone()[0] == pytest.approx(mean, abs=1e-9)
    database.close()


@pytest.mark.parametrize("form", TYPED)
@pytest.mark.parametrize("levels", LEVELS)
def test_a_categorical_keeps_its_levels(form, levels, tmp_path):
    table = groups(LEVELS[levels])
    assert_levels_kept(lw.fit(TYPED[form](table, tmp_path), "y"), table, tmp_path)


@pytest.mark.parametrize("form", UNTYPED)
@pytest.mark.parametrize("levels", LEVELS)
def test_anything_in_c_keeps_its_levels(form, levels, tmp_path):
    table = groups(LEVELS[levels])
    model = lw.fit(UNTYPED[form](table, tmp_path), formula="y ~ C(g)")
    assert_levels_kept(model, table, tmp_path)


@pytest.mark.parametrize("levels", [[0.5, 1.0, 1.5], list(pd.date_range("2024-01-01", periods=3))])
def test_declared_numbers_and_dates_match_as_a_file_writes_them(levels, tmp_path):
    table = groups(levels).astype({"g": "category"})
    model, exported = lw.fit(table, "y"), {}
    exec(model.export("python"), exported)
    from_file = model.predict(saved_as("csv")(table[:3], tmp_path))
    for found in (from_file, [exported["predict"]({"g": level}) for level in levels]):
        np.testing.assert_allclose(found, [0, 10, 20], atol=1e-9)


def test_a_spelling_that_the_sample_misses_is_a_level(tmp_path):
    rows = ["3.1,1,some words\n", "3.2,2,some words\n"] * 300_000
    rows[300_001] = rows[300_003] = "3.10,9,some words\n"
    (tmp_path / "table.csv").write_text("g,y,remark\n" + "".join(rows))
    model = lw.fit(tmp_path / "table.csv", formula="y ~ C(g)")
    assert model.coefficients == pytest.approx({"g[3.10]": 8, "g[3.2]": 1})


def test_c_in_a_file_still_reads_numbers_and_padding(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("dose,g,y\n0.50,NA,1\n0.50,EU ,2\n10.00, EU,5\n10.00,NA,4\nNA,NA,0\n0.50,,0\n")
    model = lw.fit(path, formula="y ~ C(dose) + C(g)")
    assert model.coefficients == pytest.approx({"dose[10]": 3, "g[NA]": -1})
    assert model.predict({"dose": 0.5, "g": "EU"}) == pytest.approx([2])
    assert any("--missing 'NA'" in note for note in model.notes)
    assert lw.fit(path, formula="y ~ C(g)", missing="NA").rows == 2


def test_another_spelling_of_a_declared_level_is_not_guessed():
    model = lw.fit(groups(["AA", "Aa", "BB"]).astype({"g": "category"}), "y")
    assert "never seen 'bb'" in model.forecast({"g": "bb"})["note"][0]


def test_a_declared_order_gives_the_baseline():
    table, order = groups(["low", "medium", "high"]), ["none", "low", "medium", "high"]
    for frame in (
        table.astype({"g": pd.CategoricalDtype(order)}),
        pl.from_pandas(table).cast({"g": pl.Enum(order)}),
    ):
        for model in (lw.fit(frame, "y"), lw.fit(frame, formula="y ~ C(g)")):
            assert list(model.coefficients) == ["g[medium]", "g[high]"]
            np.testing.assert_allclose(line(model), [0, 10, 20], atol=1e-9)
    assert list(model.update(table[:4]).coefficients) == ["g[medium]", "g[high]"]


@pytest.mark.parametrize("form", ["frame", "lazy", "dask", "parquet"])
@pytest.mark.parametrize("features", [None, "g"])
def test_digits_held_as_text_are_labels(form, features, tmp_path):
    table = groups(["02139", "10001", "94110"])
    model = lw.fit(UNTYPED[form](table, tmp_path), "y", features)
    assert model.coefficients == pytest.approx({"g[10001]": 10, "g[94110]": 20})
    assert any("as labels" in note for note in model.notes)
    assert model.predict({"g": 2139}) == pytest.approx([0], abs=1e-9)


def test_other_text_is_still_read_with_a_note():
    table = {
        "day": ["2024-01-01", "2024-01-02", "2024-01-04", "2024-01-08", "2024-01-09"],
        "price": ["$1", "$3.50", "$2", "$1,000", "$7"],
        "power": ["130", "?", "95", "88", "70"],
        "y": ["1", "5", "2", "9", "4"],
    }
    for name, kind in (("day", "dates"), ("price", "numbers"), ("power", "numbers")):
        model = lw.fit(table, "y", name)
        assert list(model.coefficients) == [name]
        assert any(f"'{name}'" in note and f"as {kind}" in note for note in model.notes)
    assert list(lw.fit(table, formula="price ~ log(y)").coefficients) == ["log(y)"]


@pytest.mark.parametrize("ending", ["csv", "excel"])
def test_a_sheet_or_text_file_has_no_types(ending, tmp_path):
    path = tmp_path / ("table.xlsx" if ending == "excel" else "table.csv")
    getattr(groups([1, 2, 3]), f"to_{ending}")(path, index=False)
    model = lw.fit(path, "y")
    assert (model.coefficients, model.notes) == (pytest.approx({"g": 10}), [])


@pytest.mark.parametrize("formula", ["(poly(x, 2) + z)^2", "(poly(x, 2) + z) * (z + poly(x, 2))"])
def test_the_powers_of_a_poly_do_not_multiply_each_other(formula):
    X, y = problem(40, 2)
    x, z = X.T
    model = lw.fit({"x": x, "z": z, "y": y}, formula=f"y ~ {formula}")
    assert list(model.coefficients) == ["x", "x^2", "z", "x:z", "x^2:z"]
    wanted = lstsq(np.column_stack([x, x**2, z, x * z, x**2 * z]), y)
    np.testing.assert_allclose(line(model), wanted, rtol=1e-9)


@pytest.mark.parametrize("errors", ["classical", "hc3"])
def test_no_intercept_has_no_standard_error(errors):
    model = lw.fit(*problem(30, 2), intercept=False, errors=errors)
    figures = model.std_errors, model.t_values, model.p_values, model.confidence_intervals()
    assert [by_term["intercept"] for by_term in figures] == [None] * 4
    assert model.std_errors["x0"] > 0
