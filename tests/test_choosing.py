"""Features are chosen for true reasons."""

import itertools
import re
import shlex

import numpy as np
import pandas as pd
import pytest

import leastwrong as lw


def features(table):
    return lw.fit(table, "y", holdout="none").features


def costs(rows, effect, seed):
    generator = np.random.default_rng([rows, effect, seed])
    age, smoker = generator.integers(20, 65, rows), generator.random(rows) < 0.3
    cost = 1000 + 10 * age + effect * smoker + generator.normal(0, 100, rows)
    return {"age": age, "smoker": smoker.astype(int), "y": cost}


def test_true_causes_are_not_taken_for_leaks():
    tables = itertools.product([30, 60, 200, 1000], [400, 650, 900, 1500, 10**6], range(50))
    dropped = [table for table in tables if "smoker" not in features(costs(*table))]
    assert len(dropped) < 5
    assert all("smoker" in features(costs(200, 900, seed)) for seed in range(100))


@pytest.mark.parametrize("noise", [0.01, 0.1, 1, 3, 10])
def test_a_number_that_predicts_almost_perfectly_stays(noise):
    for seed in range(20):
        generator = np.random.default_rng(seed)
        units, other = generator.integers(1, 200, 150), generator.normal(size=150)
        y = 10 * units + noise * (other + generator.normal(size=150))
        assert features({"units": units, "other": other, "y": y}) == ["units", "other"]


@pytest.mark.parametrize(("name", "rows"), [("passed", 50), ("z", 200), ("z", 30_000)])
@pytest.mark.parametrize("marks", [[50], [42], [40, 50, 60]])
def test_bands_cut_from_the_target_are_caught(name, rows, marks):
    for seed in range(10):
        generator = np.random.default_rng(seed)
        hours = generator.uniform(0, 10, rows)
        y = np.round(30 + 4 * hours + generator.normal(0, 8, rows))
        assert features({"hours": hours, name: np.searchsorted(marks, y), "y": y}) == ["hours"]


@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_the_target_in_another_unit_is_caught(decimals):
    for seed in range(30):
        generator = np.random.default_rng(seed)
        height, kilos = generator.normal(size=80), generator.uniform(40, 140, 80)
        pounds = np.round(kilos * 2.20462, decimals)
        for y in (kilos, kilos.round(1)):
            assert features({"height": height, "pounds": pounds, "y": y}) == ["height"]


def test_a_leak_with_a_cell_typed_over_is_caught():
    other, y = np.random.default_rng(0).uniform(0, 1_000, (2, 200)).round(2)
    euros = (0.92 * y).round(2)
    euros[7] += 1
    assert features({"other": other, "euros": euros, "y": y}) == ["other"]


def test_a_switch_that_holds_the_target_at_zero_stays():
    generator = np.random.default_rng(0)
    temp, is_open = generator.uniform(1, 30, 365), generator.random(365) < 0.9
    y = is_open * np.ceil(generator.exponential(10 * temp))
    assert features({"temp": temp, "open": is_open, "y": y}) == ["temp", "open"]


def test_a_doubtful_column_is_kept_with_a_note():
    y, other = np.linspace(0, 1, 30), np.random.default_rng(0).normal(size=30)
    model = lw.fit({"other": other, "big one": y > 0.5, "y": y}, "y")
    assert "big one" in model.features
    assert any("Kept" in note and "--exclude 'big one'" in note for note in model.notes)


def chain(name, numbers):
    generator = np.random.default_rng(0)
    store, temp = np.repeat(np.arange(len(numbers)), 8), generator.normal(size=8 * len(numbers))
    y = generator.normal(0, 50, len(numbers))[store] + 3 * temp + generator.normal(size=len(store))
    return pd.DataFrame({name: np.array(numbers)[store], "temp": temp, "y": y})


@pytest.mark.parametrize(
    "name",
    ["Store", "shop", "DEPT", "zip", "product_code", "Store Number", "storeNo", "Postal Code"],
)
@pytest.mark.parametrize("numbers", [range(1, 46), range(1001, 9000, 613), 2**60 + np.arange(9)])
def test_numbers_that_are_labels_get_levels(name, numbers):
    table = chain(name, numbers)
    model = lw.fit(table, "y")
    assert len(model.coefficients) == len(numbers)
    assert model.coefficients["temp"] == pytest.approx(3, abs=0.4)
    assert len(lw.fit(table[[name, "y"]], "y").coefficients) == len(numbers) - 1
    if max(numbers) < 2**53:
        assert list(lw.fit(table, "y", [name]).coefficients) == [name]


@pytest.mark.parametrize(
    "name",
    ["stores", "store size", "number of stores", "lines of code", "sales per shop", "school"],
)
def test_amounts_with_such_a_word_keep_their_slope(name):
    assert list(lw.fit(chain(name, range(1, 9)), "y", shape="line").coefficients) == [name, "temp"]


def test_name_and_values_must_agree():
    fractions = chain("store", np.arange(9) + 0.5)
    spent = chain("store", range(9)).assign(store=np.arange(72) * 37 + 100)
    for table in (fractions, spent):
        assert list(lw.fit(table, "y", shape="line").coefficients) == ["store", "temp"]
    assert features(spent.assign(store=np.arange(72) + 1)) == ["temp"]


def test_leading_zeros_mark_labels(tmp_path):
    chain("area", ["02139", "10001", "00501"]).to_csv(tmp_path / "table.csv", index=False)
    model = lw.fit(tmp_path / "table.csv", "y")
    assert list(model.coefficients) == ["area[02139]", "area[10001]", "temp"]
    np.testing.assert_allclose(
        model.predict(pd.read_csv(tmp_path / "table.csv")),
        model.predict(tmp_path / "table.csv"),
    )


@pytest.mark.parametrize("order", ["sorted", "by turns", "shuffled"])
@pytest.mark.parametrize("form", ["frame", "numbers", "file"])
def test_row_order_never_changes_the_features(order, form, tmp_path):
    generator, shops, visits = np.random.default_rng(0), 20_000, 12
    shop = np.repeat(np.arange(shops), visits)
    size = generator.normal(size=shops)[shop]
    x = size + generator.normal(size=len(shop))
    table = pd.DataFrame({"shop": shop * 7, "x": x, "row": np.arange(len(shop)) * 2})
    table["y"] = x + 2 * size + generator.normal(size=len(shop))
    if form != "numbers":
        table = table.assign(shop="s" + table.shop.astype(str), remark="r" + table.row.astype(str))
    keys = {"sorted": shop, "by turns": table.index % visits, "shuffled": generator.random(len(x))}
    table = table.iloc[np.argsort(keys[order], kind="stable")]
    if form == "file":
        table.to_csv(tmp_path / "table.csv", index=False)
    model = lw.fit(tmp_path / "table.csv" if form == "file" else table, "y", holdout="none")
    assert model.features == ["shop", "x"]
    assert model.coefficients["x"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("name", ["index", "Unnamed: 0", "no", "order", "id"])
def test_row_numbers_go_in_any_order(name):
    table = chain("size", range(9)).assign(**{name: np.arange(72) + np.arange(72) // 10})
    for rows in (table, table[::-1], table.sample(frac=1, random_state=0)):
        assert features(rows) == ["size", "temp"]


def test_names_that_repeat_are_not_free_text():
    generator = np.random.default_rng(0)
    common = generator.integers(0, 40, 700)
    names = [f"model {k}" for k in (*common, *range(40, 340))]
    table = {"name": names, "age": generator.normal(size=1000), "y": generator.normal(size=1000)}
    assert features(table) == ["name", "age"]


def rents(rows, exceptions):
    generator = np.random.default_rng(rows)
    area, fees, tax = generator.integers([30, 0, 0], [120, 900, 200], (rows, 3)).T
    rent = 15 * area + generator.integers(0, 1400, rows)
    extra = generator.integers(1, 400, rows) * (generator.random(rows) < exceptions)
    total = rent + fees + tax + extra
    return pd.DataFrame({"area": area, "fees": fees, "tax": tax, "rent": rent, "all in": total})


@pytest.mark.parametrize("rows", [40, 500, 120_000])
@pytest.mark.parametrize("exceptions", [0, 0.05, 0.3])
def test_a_total_that_holds_the_target_is_an_identity(rows, exceptions):
    model = lw.fit(rents(rows, exceptions), "rent")
    [finding] = model.findings
    assert "identity: rent = all in - fees - tax" in finding
    assert finding.endswith("add --exclude 'all in'.")
    assert not lw.fit(rents(rows, 1), "rent").identity


def test_a_blank_adds_nothing_to_a_total():
    table = rents(500, 0.05)
    table.loc[::4, "all in"] -= table.fees[::4]
    table["fees"] = table.fees.mask(table.index % 4 == 0)
    assert lw.fit(table, "rent").identity
    assert lw.fit(table, "rent", ridge=5).identity


def test_the_headline_of_a_sum_says_it_is_no_prediction(run, fit_json, tmp_path):
    generator, path = np.random.default_rng(0), tmp_path / "bikes.csv"
    temp = generator.uniform(0, 30, 200).round(1)
    table = pd.DataFrame({"temp": temp, "sky": generator.choice(["clear", "wet", "grey"], 200)})
    table["casual"], table["registered"] = generator.poisson([temp + 1, 5 * temp + 1])
    table.assign(cnt=table.casual + table.registered).to_csv(path, index=False)
    saved, page = tmp_path / "model.json", tmp_path / "page.html"
    text = run("fit", path, "-y", "cnt", "--details", "--save", saved, "--report", page).stdout
    headline = " ".join(text.split("\n\n")[1].split())
    assert headline.startswith("This is no prediction")
    assert "no prediction" in page.read_text()
    assert "new row" not in text
    assert not re.search(r"e-\d\d", text + run("export", saved, "--to", "latex").stdout)
    assert "no prediction" in str(lw.load(saved).update(path, again=True).summary())
    advice = shlex.split(headline.partition(" add ")[2].rstrip("."))
    assert fit_json(path, "-y", "cnt", *advice)["features"] == ["temp", "sky"]


def test_rows_of_zeros_make_no_identity():
    generator = np.random.default_rng(0)
    a, b = generator.poisson(9, (2, 400)) * (generator.random(400) < 0.2)
    assert not lw.fit({"a": a, "b": b, "y": generator.poisson(a + b)}, "y").identity
