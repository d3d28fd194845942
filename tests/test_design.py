"""Categories, formulas, and the choice of features."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import dummies, line, lstsq, problem

import leastwrong as lw


def shops(rows=120, seed=0):
    generator = np.random.default_rng(seed)
    table = pd.DataFrame({name: generator.uniform(1, 5, rows) for name in "abc"})
    table["g"], table["h"] = (
        generator.choice(list("pqrs"), rows),
        generator.choice(["u", "v"], rows),
    )
    table["k"], table["open"] = generator.choice([2, 10, 1], rows), generator.random(rows) < 0.5
    table["y"] = np.exp(0.3 * table.a + (table.g == "q") + generator.normal(0, 0.2, rows))
    return table


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("y ~ a * b + g", None),
        ("y ~ g * a", None),
        ("y ~ g * h", None),
        ("y ~ g + g:a", None),
        ("y ~ g + h + a - 1", None),
        ("y ~ 0 + a:g", None),
        ("y ~ (a + b + c)^2 - a:c", "y ~ (a + b + c)**2 - a:c"),
        ("y ~ C(k) + open", None),
        ("y ~ open * a", None),
        ("y ~ . - k - open", "y ~ a + b + c + g + h"),
        ("y ~ poly(a, 3) * h", "y ~ (a + I(a**2) + I(a**3)) * h"),
        ("y ~ poly(a, 3) - a", "y ~ I(a**2) + I(a**3)"),
        (
            "Y ~ log(`a`) + sqrt(b) + exp(c) + I(-a^2 / (b + 1))",
            "y ~ np.log(a) + np.sqrt(b) + np.exp(c) + I(-a**2 / (b + 1))",
        ),
        ("y ~ 1", None),
    ],
)
def test_formulas_agree_with_statsmodels(ours, theirs):
    table, new = shops(), shops(20, 1)
    model, peer = lw.fit(table, formula=ours), smf.ols(theirs or ours, table).fit()
    constant = "Intercept" in peer.params
    np.testing.assert_allclose(sorted(line(model)[not constant :]), sorted(peer.params), rtol=1e-8)
    np.testing.assert_allclose(
        sorted(list(model.std_errors.values())[not constant :]), sorted(peer.bse), rtol=1e-8
    )
    made, wanted = model.forecast(new), peer.get_prediction(new).summary_frame()
    np.testing.assert_allclose(
        made[["prediction", "low"]], wanted[["mean", "obs_ci_lower"]], rtol=1e-8
    )


def test_terms_are_named_as_in_r():
    model = lw.fit(shops(), formula="y ~ h:a + poly(b, 2) + C(k) + open + I(a*(b-c)^2)")
    assert list(model.coefficients) == [
        "b",
        "b^2",
        "k[2]",
        "k[10]",
        "open[yes]",
        "I(a * (b - c)^2)",
        "h[u]:a",
        "h[v]:a",
    ]


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ __import__('os')", "__import__"),
        ("y ~ a^2", r"I\(x\^2\)"),
        ("y ~ a +", "ends"),
        ("y ~ aa", "Did you mean 'a'"),
        ("y ~ log(g)", "'g' holds text"),
        ("y ~ y", "target"),
        ("y ~ " + "(" * 500 + "a" + ")" * 500, "nested"),
        ("y ~ I(" + "-" * 500 + "a)", "nested"),
        ("y ~ " + "*".join(f"I(a+{k})" for k in range(30)), "3,000 terms"),
        ("y ~ log(k - 1)", r"is 0 in row \d+"),
    ],
)
def test_bad_formulas_are_refused(formula, words):
    with pytest.raises(lw.LeastwrongError, match=words):
        lw.fit(shops(), formula=formula)


TOKENS = [
    *"abg+-*:.()^,~`10/",
    "poly(",
    "log(",
    "C(",
    "I(",
    " ",
    "2",
    "1e999",
    "open",
    "poly(a,2)",
    "a+",
    "(a)",
]
SMALL = shops(30)


@settings(max_examples=400)
@given(st.lists(st.sampled_from(TOKENS), max_size=7))
def test_any_formula_fits_or_is_refused(tokens):
    try:
        model = lw.fit(SMALL, formula="y ~ " + "".join(tokens))
    except lw.LeastwrongError:
        return
    assert lw.rmse(SMALL.y, model.predict(SMALL)) == pytest.approx(model.rmse, rel=1e-6, abs=1e-9)


def test_levels_grow_fold_and_sort():
    X, y = problem(300_000, 2)
    levels = np.random.default_rng(0).choice(["north", "South", "west"], len(y))
    typed = levels.astype(object)
    typed[::1_000] = np.char.add(np.char.upper(levels[::1_000]), " ")
    typed[-1] = levels[-1] = "east"
    model = lw.fit({"a": X[:, 0], "b": X[:, 1], "shop": typed, "y": y}, "y")
    assert list(model.coefficients)[2:] == ["shop[north]", "shop[South]", "shop[west]"]
    np.testing.assert_allclose(
        line(model), lstsq(np.hstack([X, dummies(np.char.lower(levels))]), y), rtol=1e-7
    )
    assert any("case or padding" in note for note in model.notes)
    assert model.holdout_rmse == pytest.approx(1, abs=0.01)
    assert np.isnan(model.predict({"a": 0, "b": 0, "shop": [" NORTH", "moon"]})).tolist() == [
        False,
        True,
    ]


def test_an_unseen_combination_of_levels_is_not_guessed():
    table = shops().query("g != 'r' or h != 'v'")
    made = lw.fit(table, formula="y ~ g * h").forecast({"g": ["r", "r"], "h": ["u", "v"]})
    assert made["prediction"][0] == pytest.approx(table.query("g == 'r'").y.mean())
    assert made["prediction"][1] is None
    assert "never seen" in made["note"][1]


def test_features_are_chosen_with_care():
    table = shops().drop(columns=["k", "open"]).assign(y=lambda t: t.y.round(2))
    order = np.random.default_rng(0).permutation(len(table))
    table = table.assign(
        id=order + 5_000,
        row=np.arange(len(table)),
        day=order + 1,
        remark=[f"said {k}" for k in order],
        nothing=np.nan,
        takings=table.y * table.a,
        y_per_b=(table.y / table.b).round(3),
        grade=np.where(table.y > 3.5, "good", "poor"),
        pounds=(table.y * 2.20462).round(2),
    )
    model = lw.fit(table, "y")
    assert model.features == ["a", "b", "c", "g", "h", "day"]
    for name in ("id", "row", "remark", "nothing", "takings", "y_per_b", "grade", "pounds"):
        assert any(note.startswith("Left out") and f"'{name}'" in note for note in model.notes)


def test_what_the_target_was_computed_from_stays():
    sold, price = np.random.default_rng(0).integers(5, 40, (2, 50))
    assert lw.fit({"sold": sold, "price": price / 10, "y": sold * price / 10}, "y").features == [
        "sold",
        "price",
    ]
    assert lw.fit({"sold": sold, "y": 2 * sold}, "y").coefficients == {"sold": 2}
    assert "identity" in lw.fit({"a": sold, "b": price, "y": sold + price}, "y").notes[-1]


@pytest.mark.parametrize("rows", [120, 60_000])
def test_gaps_are_filled_only_for_chosen_features(rows):
    table = shops(rows)[["a", "b", "g", "y"]].astype({"g": object})
    table.loc[3::7, "a"], table.loc[rows - 2, "b"], table.loc[::11, "g"] = np.nan, np.nan, None
    a, b = (table[name].fillna(table[name].mean()) for name in "ab")
    design = np.column_stack(
        [a, a**2, table.a.isna(), b, b**2, table.b.isna(), dummies(table.g.fillna("z"))]
    )
    model, wanted = lw.fit(table, "y", degree=2), lstsq(design, table.y)
    assert (model.rows, model.rows_dropped) == (rows, 0)
    np.testing.assert_allclose(line(model), wanted, rtol=1e-7)
    np.testing.assert_allclose(model.predict(table), wanted[0] + design @ wanted[1:], rtol=1e-9)
    named = lw.fit(table, "y", ["a", "b", "g"])
    assert named.rows == len(table.dropna())
    assert "'a' cost the most" in named.notes[0]


def test_features_that_only_look_suspect_stay():
    generator = np.random.default_rng(0)
    hours, rate, year = (
        generator.integers(5, 40, 60),
        generator.integers(900, 3_000, 60) / 100,
        np.arange(60),
    )
    noisy = generator.normal(size=60)
    for table in (
        {"hours": hours, "hourly rate": rate, "y": (hours * rate).round(2)},
        {"year": year, "era": np.where(year < 30, "before", "after"), "y": year + noisy / 9},
        {
            "order": 20 + 15 * year,
            "uv index": generator.permutation(60),
            "rank": generator.permutation(60),
            "y": noisy,
        },
        {"celsius": noisy, "station": ["same"] * 60, "y": 1.8 * noisy + 32},
        {"no": year, "y": noisy},
    ):
        assert lw.fit(table, "y").features == list(table)[:-1]


def test_a_leak_is_found_beside_an_excluded_column():
    table = shops().assign(takings=lambda t: t.y * t.a)
    assert "takings" not in lw.fit(table, "y", exclude="a").features


def test_a_series_stands_for_a_column_only_if_it_equals_it():
    table = shops()[["a", "b", "y"]]
    assert lw.fit(table, table.y).features == ["a", "b"]
    target, weights = 3 * table.a + table.y.to_numpy(), 1 / table.b
    model = lw.fit(table[["a", "b"]], target, weights=weights)
    np.testing.assert_allclose(line(model), lstsq(table[["a", "b"]], target, weights.to_numpy()))


def test_a_gappy_column_that_the_sample_misses():
    X, y = problem(400_000, 1)
    rare = np.full(400_000, np.nan)
    rare[[11, 12]] = 3
    model = lw.fit({"x": X[:, 0], "rare": rare, "y": y}, "y")
    assert list(model.coefficients) == ["x", "rare[blank]"]
    np.testing.assert_allclose(
        line(model), lstsq(np.column_stack([X, np.isnan(rare)]), y), rtol=1e-8
    )


def test_two_terms_with_one_name_both_keep_their_coefficients():
    X, y = problem(50, 3)
    table = {"a": X[:, 0], "b": X[:, 1], "a:b": X[:, 2], "y": y}
    model = lw.fit(table, formula="y ~ `a:b` + a:b")
    assert list(model.coefficients) == ["a:b", "a:b (2)"]
    np.testing.assert_allclose(line(model), lstsq(np.column_stack([X[:, 2], X[:, 0] * X[:, 1]]), y))
