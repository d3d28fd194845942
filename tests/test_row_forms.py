"""A row means the same however it is passed."""

import csv
import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from oracles import line, lstsq, problem

import leastwrong as lw
from leastwrong.cli import commands
from leastwrong.sklearn import LeastSquares


def cars(rows=40):
    X, y = problem(rows, 2)
    return pd.DataFrame({"mpg": y, "hp": X[:, 0], "wt": X[:, 1]}, [f"car {k}" for k in range(rows)])


def test_a_labelled_series_is_one_row_matched_by_name():
    table = cars()
    model, wanted = lw.fit(table, formula="mpg ~ wt + hp"), lstsq(table[["wt", "hp"]], table.mpg)
    assert model.predict(pd.Series({"hp": 100, "wt": 3})) == pytest.approx([wanted @ [1, 3, 100]])
    assert model.predict(pd.Series({"HP": 100, "Wt": 3})) == pytest.approx([wanted @ [1, 3, 100]])
    assert model.predict(table.iloc[2]) == model.predict(table)[2:3]
    pd.testing.assert_frame_equal(model.forecast(table.iloc[2]), model.forecast(table.iloc[2:3]))
    tuples = list(table[:3].itertuples())
    for rows in (tuples, [table.iloc[k] for k in range(3)]):
        np.testing.assert_array_equal(model.predict(rows), model.predict(table[:3]))
    assert model.forecast(tuples[2])["prediction"][0] == model.predict(table)[2]
    assert model.update(table.iloc[2]).rows == 41
    with pytest.raises(lw.LeastwrongError, match="no column 'wt'"):
        model.predict(pd.Series({"hp": 100, "weight": 3}))
    with pytest.raises(lw.LeastwrongError, match="no column 'wt'"):
        model.predict(table.hp[:2])


def test_a_series_may_be_the_column_of_a_lone_feature():
    table = cars()
    for model in (lw.fit(table, "mpg", "hp"), lw.fit(table.hp, table.mpg)):
        wanted = model.predict(table.hp.to_numpy())
        np.testing.assert_array_equal(model.predict(table.hp), wanted)
        np.testing.assert_array_equal(model.predict(pd.Series(table.hp.to_numpy())), wanted)
    assert lw.fit(table, "mpg", "hp").predict(table.iloc[2]) == wanted[2:3]


def test_numbered_columns_are_matched_too():
    table = cars().set_axis([0, 1, 2], axis=1).reset_index(drop=True)
    for features in (["2", "1"], ["1"]):
        model = lw.fit(table, 0, features)
        wanted = model.predict(table)
        for row in (0, 2, 5):
            assert model.predict(table.iloc[row]) == wanted[row : row + 1]
    np.testing.assert_array_equal(model.predict(table[1]), wanted)


def test_the_reading_rules_hold_for_one_row():
    marked = lw.fit({"x": [1, 2, 3, -999, 5], "y": [2, 4, 7, 0, 9]}, "y", "x", missing=-999)
    for new in ({"x": -999}, [-999], [[-999.0]], np.array([[-999.0]]), pd.Series({"x": -999})):
        assert np.isnan(marked.predict(new)).all()
    days = pd.date_range("2024-01-01", periods=9)
    dated = lw.fit({"day": days, "y": np.arange(9.0)}, "y")
    count = (np.datetime64("2024-03-01") - np.datetime64(0, "D")).astype(int)
    for new in ({"day": 20240301}, [20240301], [["2024-03-01"]], np.array([[float(count)]])):
        assert dated.predict(new) == pytest.approx([60])


def test_rows_in_different_orders_are_refused():
    table = cars().reset_index(drop=True)
    X, ordered = table[["hp", "wt"]], table.sort_values("hp")
    model = lw.fit(X, table.mpg)
    for mismatched in (
        lambda: lw.fit(ordered[["hp", "wt"]], table.mpg),
        lambda: lw.fit(ordered.hp, table.mpg),
        lambda: lw.fit(ordered, "mpg", weights=table.wt**2),
        lambda: lw.fit(X.to_numpy(), table.mpg, weights=ordered.wt**2),
        lambda: lw.fit({"hp": ordered.hp, "mpg": table.mpg}, "mpg"),
        lambda: model.score(ordered[["hp", "wt"]], table.mpg),
        lambda: model.update(ordered[["hp", "wt"]], table.mpg),
    ):
        with pytest.raises(lw.LeastwrongError, match=r"index.*another order.*\.loc"):
            mismatched()
    unrelated = lw.fit(X, table.mpg.set_axis(table.index + 7))
    np.testing.assert_array_equal(line(unrelated), line(model))
    estimator = LeastSquares().fit(ordered[["hp", "wt"]], table.mpg)
    np.testing.assert_allclose(estimator.coef_, lstsq(ordered[["hp", "wt"]], table.mpg)[1:])


def untidy():
    generator = np.random.default_rng(0)
    table = cars(60).assign(id=np.arange(60) + 500, w=generator.uniform(1, 2, 60))
    table = table.assign(kpl=table.mpg * 0.425, make=generator.choice(list("abc"), 60))
    table.iloc[3, 1] = np.nan
    return table


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas, dict, dd.from_pandas])
def test_values_are_checked_as_names_are(frame):
    table = frame(untidy().reset_index(drop=True))
    wanted = lw.fit(table, "mpg", weights="w")
    assert (wanted.features, wanted.rows) == (["hp", "wt", "make"], 60)
    assert lw.fit(table, table["mpg"], weights=table["w"]).to_dict() == wanted.to_dict()
    if frame is not dd.from_pandas:
        bare = lw.fit(table, table["mpg"].to_numpy(), weights=table["w"].to_list())
        assert bare.to_dict() == wanted.to_dict()


def test_weights_apart_leave_the_features_to_be_chosen():
    table = untidy()
    apart = lw.fit(table.drop(columns="w"), "mpg", weights=table.w)
    assert apart.to_dict() == lw.fit(table, "mpg", weights="w").to_dict()
    with pytest.raises(lw.LeastwrongError, match="'make' holds text"):
        lw.fit(table, formula="mpg ~ log(make)", weights=np.arange(60) + 1)


def test_a_frame_beside_a_target_is_named_features():
    table, names = untidy(), ["hp", "id", "make"]
    assert lw.fit(table[names], table.mpg).to_dict() == lw.fit(table, "mpg", names).to_dict()
    assert lw.fit(table[["wt", "w"]], table.mpg, weights=table.w).features == ["wt", "w"]
    assert lw.fit({"x": [1, 2, 4]}, [1, 2, 4]).coefficients == {"x": 1}
    assert lw.fit({"x": [1, 2, 4]}, ["$2", "$4", "$8"]).coefficients == {"x": 2}


@pytest.mark.parametrize("hidden", ["X", "y", "sample_weight"])
def test_the_estimator_does_not_fit_what_a_mask_hides(hidden):
    given = dict(zip("Xy", problem(20, 2), strict=True), sample_weight=np.ones(20))
    fitted = LeastSquares().fit(**given)
    given[hidden] = np.ma.masked_equal(given[hidden], given[hidden].flat[3])
    with pytest.raises(ValueError, match="NaN"):
        LeastSquares().fit(**given)
    with pytest.raises(ValueError, match="NaN"):
        fitted.predict(np.ma.masked_greater(np.eye(2), 0))


CELLS = {
    "x": st.sampled_from([None, -999, 3, "2O"]) | st.floats(-9, 9),
    "gappy": st.sampled_from([None, -999, 2, "2O"]) | st.floats(-9, 9),
    "day": st.sampled_from([None, "2024-03-01", 20240301, "2023-12-31 06:00", "soon"]),
    "open": st.sampled_from([None, "yes", "No", True, 0, 7]),
    "shop": st.sampled_from([None, "?", "west", " WEST", "east", "moon"]),
    "gene": st.sampled_from(["AA", "Aa", "aa", "NA", "aA"]),
    "zip": st.sampled_from(["02139", 2139, 10001, "10001", 99999]),
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, generator = tmp_path_factory.mktemp("forms"), np.random.default_rng(0)
    X, y = problem(90, 2)
    X[::9, 1] = -999
    table = pd.DataFrame({"x": X[:, 0], "gappy": X[:, 1], "y": y}).assign(
        day=pd.date_range("2024-01-01", periods=90),
        open=generator.random(90) < 0.5,
        shop=generator.choice(["west", "east", None], 90),
        gene=pd.Categorical(generator.choice(["AA", "Aa", "aa", "NA"], 90)),
        zip=generator.choice(["02139", "10001"], 90),
    )
    found = []
    for k, names in enumerate([["x"], ["day"], ["open"], ["x", "gappy"], list(CELLS)]):
        model, exported = lw.fit(table[[*names, "y"]], "y", missing=-999), {}
        assert model.features == names
        model.save(folder / f"{k}.json")
        exec(model.export("python"), exported)
        found.append((model, folder / f"{k}.json", exported["predict"]))
    return found


@given(st.integers(0, 4), st.fixed_dictionaries(CELLS))
def test_every_call_agrees_on_every_form_of_a_row(models, which, cells):
    model, saved, exported = models[which]
    row = {name: cells[name] for name in model.features}
    path = saved.with_name("row.csv")
    pd.DataFrame([row | {"y": 0}]).to_csv(path, index=False)
    answered = [row | {"y": 0}, pd.Series(row | {"y": 0}), pd.DataFrame([row | {"y": 0}]), path]
    wanted = model.predict(row)

    for new in (*answered, [list(row.values())], pl.DataFrame([row])):
        np.testing.assert_array_equal(model.predict(new), wanted)
        np.testing.assert_array_equal(np.array(model.forecast(new)["prediction"], float), wanted)
    for new in answered:
        if np.isnan(wanted[0]):
            with pytest.raises(lw.LeastwrongError):
                model.score(new)
        else:
            assert model.score(new).bias == pytest.approx(wanted[0], rel=1e-12)
    for new in (row, answered[1]):
        assert [exported(new) or np.nan] == pytest.approx(wanted, rel=1e-9, nan_ok=True)
    pairs = [f"{name}={'' if cell is None else cell}" for name, cell in row.items()]
    for arguments in ([str(path)], pairs):
        result = CliRunner().invoke(commands, ["predict", str(saved), *arguments])
        if result.exit_code:  # a cell typed on the command line is refused if it cannot be read
            assert (arguments, np.isnan(wanted[0])) == (pairs, True)
            continue
        [printed] = csv.DictReader(io.StringIO(result.stdout))
        np.testing.assert_array_equal([float(printed["prediction"] or "nan")], wanted)
