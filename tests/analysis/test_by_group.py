import csv
import io
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from panels import shops, visits

import leastwrong as lw

FIGURES = ("rows", "intercept", "rmse", "r2", "aic", "baseline_rmse")
PLAIN = {"formula": "y ~ x + z + promo"}


def figures(model):
    own = [getattr(model, key) for key in FIGURES]
    return np.array([*own, *model.coefficients.values(), *model.std_errors.values()], float)


def assert_as_if_alone(models, table, options, shop, holdout_tolerance=1e-8):
    own = table[table.shop == shop]
    model = models[shop]
    alone = lw.fit(
        own.drop(columns="shop"),
        **options,
        interval="classical" if "ridge" not in options else None,
    )
    assert figures(model) == pytest.approx(figures(alone), rel=1e-7, nan_ok=True)
    assert model.holdout_rmse == pytest.approx(alone.holdout_rmse, rel=holdout_tolerance)
    lines = models.table().filter(shop=shop).drop("shop")
    assert lines["term"].to_list() == alone.table()["term"].to_list()
    np.testing.assert_allclose(
        lines.drop("term"), alone.table().drop("term"), rtol=1e-6, atol=1e-12
    )
    np.testing.assert_allclose(models.predict(own), alone.predict(own), rtol=1e-9)
    np.testing.assert_allclose(
        models.forecast(own).iloc[:, :3], alone.forecast(own).iloc[:, :3], rtol=1e-8
    )


@pytest.mark.parametrize(("count", "each"), [(4, 30), (60, 30), (1_000, 40)])
@pytest.mark.parametrize(
    "options",
    [
        PLAIN,
        PLAIN | {"weights": "w"},
        PLAIN | {"counts": "n"},
        {"formula": "y ~ x + z - 1"},
        {"formula": "log(y) ~ log(x) + poly(z, 2) + x:z", "weights": "w"},
        {"target": "y", "features": ["x"], "degree": 3},
    ],
)
def test_each_group_is_fitted_as_if_alone(count, each, options):
    table = shops(count, each)
    table.loc[::50, "x"] = np.nan
    models = pickle.loads(pickle.dumps(lw.fit(table, **options, by="shop")))
    assert list(models) == list(range(count))
    for shop in (0, count - 1):
        assert_as_if_alone(models, table, options, shop)


@pytest.mark.parametrize(
    "options",
    [
        PLAIN | {"errors": "hc3"},
        PLAIN | {"ridge": 0.1},
        PLAIN | {"robust": True},
        {"formula": "y ~ x + C(n)"},
        {"formula": "y ~ x | n"},
    ],
)
def test_other_options_apply_to_each_group(options):
    table = shops(60, 40)
    assert_as_if_alone(
        pickle.loads(pickle.dumps(lw.fit(table, **options, by="shop"))), table, options, 7
    )


@pytest.mark.parametrize("source", ["file", "dask"])
def test_large_groups_from_other_sources(source, tmp_path):
    table = shops(100, 1_000)
    table.to_csv(data := tmp_path / "shops.csv", index=False)
    if source == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=3)
    assert_as_if_alone(lw.fit(data, **PLAIN, by="shop"), table, PLAIN, 99, holdout_tolerance=1e-3)


@pytest.mark.parametrize("width", [1, 4, 9])
def test_the_kernels_at_other_widths(width):
    generator = np.random.default_rng(0)
    X, shop = generator.normal(size=(60_001, width)), generator.integers(0, 2_000, 60_001)
    table = (
        pd.DataFrame(X)
        .add_prefix("x")
        .astype("float32")
        .assign(shop=shop, y=X.sum(axis=1) + generator.normal(size=len(X)))
    )
    assert_as_if_alone(lw.fit(table, "y", by="shop"), table, {"target": "y"}, shop[-1])


def test_groups_far_apart_keep_their_digits():
    table = shops(200, 20)
    table["x"] += 1e6 * table.shop
    models = lw.fit(table, **PLAIN, by="shop")
    assert not models.collection.apart
    assert_as_if_alone(models, table, PLAIN, 150)


@pytest.mark.parametrize("count", [6, 80])
def test_awkward_groups_do_not_stop_the_others(count):
    table = shops(count, 30)
    table.loc[table.shop == 1, "promo"] = False
    table.loc[table.shop == 2, "z"] = 2 * table.x
    table.loc[table.shop == 3, "x"] = np.nan
    table = table.drop(table.index[table.shop == 4][3:])
    table["shop"] = table.shop.astype(float).mask(table.index == 0)
    models = lw.fit(table, **PLAIN, by="shop")
    assert len(models) == count - 2 and list(models.skipped) == ["3", "4"]
    assert "too few rows for the terms: '3' and '4'" in models.notes[0]
    assert models.rows + models.rows_dropped == len(table)
    for shop in (1, 2):
        assert_as_if_alone(models, table, PLAIN, shop)
    with pytest.raises(KeyError, match="too few rows"):
        models[4]
    assert 4 not in models and "none" not in models
    new = {"shop": [0, 4, 999, None, 0, 0], "x": [5, 5, 5, 5, None, 99], "z": 0, "promo": True}
    notes = models.forecast(new)["note"].to_list()
    assert np.isnan(models.predict(new)).tolist() == [False, True, True, True, True, False]
    for note, words in zip(
        notes,
        [
            "",
            "could not be fitted",
            "no model for '999'",
            "'shop' is blank",
            "'x' is blank",
            "outside the range",
        ],
        strict=True,
    ):
        assert words in note and bool(note) == bool(words)


def test_chosen_features_keep_their_blanks_in_every_group():
    table = shops(80, 30)[["shop", "x", "z", "y"]]
    table.loc[::7, "z"] = np.nan
    models, own = lw.fit(table, "y", by="shop"), table[table.shop == 5]
    assert models.rows == len(table)
    np.testing.assert_allclose(models.predict(own), lw.fit(own, "y", shape="line").predict(own))


def test_a_faulty_row_is_named_by_its_place_in_the_table():
    table = shops(5, 30)
    table.loc[77, "x"] = -1
    with pytest.raises(lw.LeastwrongError, match=r"row 78 \(index 77\)"):
        lw.fit(table, formula="y ~ log(x)", by="shop")


def test_groups_are_lines_unless_a_shape_is_asked_for():
    table = shops(2, 200)[["shop", "x", "y"]]
    table["y"] += (table.x - 5) ** 2
    assert lw.fit(table, "y", by="shop")[0].shape == "line"
    shaped = pickle.loads(pickle.dumps(lw.fit(table, "y", by="shop", shape="auto")))
    own = table[table.shop == 1]
    assert shaped[1].shape == "shaped"
    np.testing.assert_allclose(
        shaped.predict(own), lw.fit(own, "y", ["x"], shape="auto").predict(own)
    )


@pytest.mark.parametrize("count", [3, 70])
def test_through_the_command(count, run, fit_json, tmp_path):
    table = shops(count, 30).assign(shop=lambda t: "shop " + t.shop.astype(str))
    table.loc[::2, "shop"] = table.shop.str.upper()
    path, saved = tmp_path / "shops.csv", tmp_path / "models.json"
    table.to_csv(path, index=False)
    output = fit_json(path, "-y", "y", "-x", "x", "--by", "shop", "--save", saved)
    own = table[table.shop.str.lower() == "shop 1"]
    peer = smf.ols("y ~ x", own).fit()
    assert len(output["models"]) == count
    assert output["models"][1]["std_errors"]["x"] == pytest.approx(peer.bse["x"])
    [row] = csv.DictReader(io.StringIO(run("predict", saved, "shop=Shop 1", "x=4").stdout))
    assert float(row["prediction"]) == pytest.approx(peer.predict(pd.DataFrame({"x": [4]})).item())
    score = lw.load(saved).score(path, by="shop")
    assert (score.rmse, len(score.groups)) == (pytest.approx(output["rmse"]), count)
    assert (
        f"for each shop ({count} models"
        in run("fit", path, "-y", "y", "--by", "shop", "--details").stdout
    )
    for arguments in (
        ["export", saved, "--to", "sql"],
        ["update", saved, path],
        ["predict", saved, path, "--why"],
    ):
        assert "has a model for each 'shop'" in run(*arguments).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["x", "shop"], "by": "shop"}, "for --by alone"),
        ({"features": ["z"], "by": "x"}, "No 'x' could be fitted"),
        ({"by": ["shop", "n"]}, "one column"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(lw.LeastwrongError, match=message):
        lw.fit(shops(5, 30), "y", **options)


def test_each_of_a_few_groups_finds_its_repeated_measures():
    table = visits(np.random.default_rng(0), facts=1).assign(arm=lambda t: t.patient_id % 2)
    models = lw.fit(table, "y", exclude="patient_id", by="arm")
    assert [model.holdout_method for model in models.values()] == ["groups", "groups"]


@pytest.mark.parametrize("step", [2, -1])
def test_a_frame_that_is_a_view_of_another(step):
    table = shops(100, 2_400)[::step]
    models, copied = (lw.fit(own, **PLAIN, by="shop") for own in (table, table.copy()))
    assert models.table().equals(copied.table())
    np.testing.assert_array_equal(models.predict(table), copied.predict(table.copy()))


def test_a_blank_that_a_group_never_had_is_its_own_average():
    table = shops(80, 30)[["shop", "x", "y"]].assign(x=lambda t: t.x + 100 * t.shop)
    table.loc[table.index[table.shop == 1][:3], "x"] = np.nan
    models, new = lw.fit(table, "y", by="shop"), {"shop": 0, "x": None}
    made = models.forecast(new)
    assert made["prediction"][0] == pytest.approx(table.y[table.shop == 0].mean())
    assert made["prediction"][0] == pytest.approx(models[0].predict(new)[0])
    assert made["note"][0].startswith("'x' is blank")


def test_a_group_knows_only_its_own_labels():
    table = shops(5, 60).assign(till=lambda t: "t" + (10 * t.shop + t.index % 4).astype(str))
    ours = lw.fit(table, **PLAIN, by="shop", groups="till")[3]
    assert ours.holdout_rmse == pytest.approx(
        lw.fit(table[table.shop == 3], **PLAIN, groups="till").holdout_rmse
    )


@pytest.mark.parametrize("count", [6, 60])
@pytest.mark.parametrize("kind", ["weights", "counts"])
def test_the_pooled_miss_counts_each_group_by_its_weight(count, kind):
    table = shops(count, 20)
    is_heavy = table.shop < count / 2
    table["n"] = np.where(is_heavy, 100, 1)
    table["y"] += np.where(is_heavy, 0, 10 * np.cos(table.index))
    models = pickle.loads(pickle.dumps(lw.fit(table, **PLAIN, by="shop", **{kind: "n"})))
    squares = (table.y - models.predict(table)) ** 2
    assert models.rmse == pytest.approx(np.sqrt(np.average(squares, weights=table.n)))


@pytest.mark.parametrize("factor", [1e12, 1e160])
def test_one_huge_group_costs_the_others_no_digits(factor):
    table = shops(60, 20)
    table.loc[table.shop == 3, "y"] *= factor
    model, alone = lw.fit(table, **PLAIN, by="shop")[4], lw.fit(table[table.shop == 4], **PLAIN)
    assert figures(model) == pytest.approx(figures(alone), rel=1e-9)


def test_many_groups_say_what_they_left_out():
    table = shops(60, 20)
    table.loc[table.shop < 7, "z"] = 1
    table.loc[table.index[table.shop == 9][:3], "x"] = np.nan
    models = pickle.loads(pickle.dumps(lw.fit(table, formula="y ~ x + z", by="shop")))
    assert "Left out 'z' in 7 groups, where it never varies." in models.notes
    assert (models[9].rows_dropped, models[10].rows_dropped) == (3, 0)


def test_every_key_finds_its_model():
    table, start = shops(4, 20), pd.Timestamp("2020-01-01")
    moments = table.assign(shop=start + pd.to_timedelta(table.shop * 2_250, "ms"))
    assert [model.rows for model in lw.fit(moments, "y", "x", by="shop").values()] == [20] * 4
    tenths = table.assign(shop=(table.shop / 10).astype("float32"))
    assert np.float32(0.1) in lw.fit(tenths, "y", "x", by="shop")
    assert "perhaps" not in lw.fit(table, "y", "x", by="promo")
    moments = table.assign(shop=start + pd.to_timedelta(table.shop * 250, "ms"))
    with pytest.raises(lw.LeastwrongError, match="names a group to the second"):
        lw.fit(moments, "y", "x", by="shop")


def test_a_curve_through_every_row_is_no_model():
    table = shops(30, 6)
    models = lw.fit(table, formula="y ~ s(x) + z + w", by="shop")
    assert min(model.dof for model in models.values()) > 0.5


def test_what_is_for_one_model_says_so():
    models = lw.fit(table := shops(3, 20), "y", "x", by="shop")
    with pytest.raises(AttributeError, match=r"models\[group\].residuals"):
        models.residuals(table)
    with pytest.raises(lw.LeastwrongError, match="total is for one model"):
        models.forecast(table, total=True)
