"""An update gives what a fit on all the rows gives, and no row is lost or counted twice."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracles import line, problem

import leastwrong as lw


def sales(rows=60, seed=0):
    X, y = problem(rows, 2, seed)
    generator = np.random.default_rng(seed)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}).round(2)
    shop, sunny = generator.choice(["west", "east"], rows), generator.random(rows) < 0.5
    return table.assign(shop=shop, sunny=pd.array(sunny, "boolean"))


def test_updates_at_once_all_count(tmp_path):
    lw.fit(sales(), "y").save(tmp_path / "model.json")
    for k in range(1, 5):
        sales(3_000, k).to_csv(tmp_path / f"{k}.csv", index=False)
    command = [sys.executable, "-m", "leastwrong", "update", "model.json"]
    running = [
        subprocess.Popen([*command, f"{k}.csv"], cwd=tmp_path, stdout=subprocess.DEVNULL)
        for k in range(1, 5)
    ]
    assert [process.wait() for process in running] == [0] * 4
    assert lw.load(tmp_path / "model.json").rows == 12_060
    assert len(list(tmp_path.iterdir())) == 5


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_an_update_that_was_killed_blocks_no_other(run, tmp_path):
    lw.fit(sales(), "y").save(path := tmp_path / "model.json")
    code = (
        "import os, sys; from leastwrong.atomic import locked\n"
        "with locked(sys.argv[1]): os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == -signal.SIGKILL
    sales(5, 1).to_csv(tmp_path / "new.csv", index=False)
    assert run("update", path, tmp_path / "new.csv").exit_code == 0


def test_saving_does_not_undo_another_programs_update(tmp_path):
    (ours := lw.fit(sales(), "y")).save(path := tmp_path / "model.json")
    theirs = lw.load(path)
    for seed in (1, 2):
        (theirs := theirs.update(sales(5, seed))).save(path)
    with pytest.raises(lw.LeastwrongError, match="update that this model lacks"):
        ours.update(sales(5, 3)).save(path)
    assert lw.load(path).rows == 70


@pytest.mark.parametrize(
    "options",
    [
        {"target": "y"},
        {"target": "y", "degree": 2, "intercept": False},
        {"formula": "y ~ shop * a + sunny", "ridge": 0.1},
    ],
)
def test_rows_already_added_are_refused(options, tmp_path):
    first, second, third = sales(), sales(9, 1), sales(1, 2)
    second.loc[3, "b"] = np.nan
    lw.fit(first, **options).update(second).update(third).save(tmp_path / "model.json")
    model = lw.load(tmp_path / "model.json")
    second[::-1].assign(shop=second.shop.str.upper()).to_csv(tmp_path / "again.csv", index=False)
    everything, new = pd.concat([first, second, third]), sales(4, 3)
    for rows in (
        first,
        first.sample(frac=1, random_state=0),
        tmp_path / "again.csv",
        third,
        everything.sample(frac=1, random_state=0),
        pd.concat([everything, new]),
        pd.concat([new, second]),
    ):
        with pytest.raises(lw.LeastwrongError, match=r"already in the model.*--again"):
            model.update(rows)
    assert model.update(first, again=True).rows == 130


def test_rows_that_are_only_alike_are_added():
    rows = pd.DataFrame({"shop": ["west", "east"], "day": 1.7e12, "y": [3, 5]})
    model = lw.fit(sales().assign(day=1.7e12 + np.arange(60) * 1e3), "y", ["shop", "day"])
    for other in (
        rows,
        rows.assign(y=[5, 3]),
        rows.assign(day=rows.day + 1_000),
        rows.assign(y=[6, 10]),
        rows[:1],
        rows[:1].assign(shop="east"),
        rows[:1].assign(y=6),
        rows[:1].assign(y=-3),
    ):
        model = model.update(other)
    assert model.rows == 72


def test_tables_with_the_same_sums_or_blanks_are_not_the_same():
    first = {"x": [1, 5, 6], "y": [1, 5, 6]}
    assert lw.fit(first, "y").update({"x": [2, 3, 7], "y": [2, 3, 7]}).rows == 6
    gappy = {"x": [1, 2, None, 4], "y": [0, 1, 1, 0]}
    assert lw.fit(gappy, "y").update(gappy | {"x": [30, 9, None, 2]}).rows == 8
    assert lw.fit(first | {"n": 1}, "y", counts="n").update(first | {"n": 3}).dof == 10


def test_one_file_among_several_is_recognised(tmp_path):
    files = [tmp_path / f"{k}.csv" for k in range(6)]
    for k, path in enumerate(files):
        sales(20, min(k, 4)).to_csv(path, index=False)
    model = lw.fit(files[:2], "y").update(files[2:4])
    for again in (files[1], files[3], [files[4], files[2]], files[4:]):
        with pytest.raises(lw.LeastwrongError, match="--again"):
            model.update(again)
    assert model.update(files[4]).rows == 100


def test_an_identity_that_new_rows_break_is_dropped():
    table = sales(200)
    model = lw.fit(table[:20].assign(y=table.a + table.b), "y")
    assert model.identity
    assert not model.update(table[20:]).identity


def test_a_model_of_the_first_release_knows_its_rows_when_given_twice():
    folder = Path(__file__).with_name("saved") / "1"
    model = lw.load(folder / "categories.json").update(folder / "rows.csv")
    with pytest.raises(lw.LeastwrongError, match="already"):
        model.update(folder / "rows.csv")


@pytest.mark.parametrize("options", [{}, {"degree": 2}, {"ridge": 0.1}, {"intercept": False}])
def test_a_first_blank_is_kept_as_a_fit_would_keep_it(options, tmp_path):
    table = sales(90)
    table.loc[[3, 70], "b"] = np.nan
    table.loc[[65, 66], "a"], table.loc[67, "shop"], table.loc[80, "sunny"] = np.nan, None, None
    lw.fit(table[:60], "y", **options).save(tmp_path / "model.json")
    model = lw.load(tmp_path / "model.json").update(table[60:75]).update(table[75:])
    whole = lw.fit(table, "y", **options)
    assert (model.rows, list(model.coefficients)) == (90, list(whole.coefficients))
    np.testing.assert_allclose(line(model), line(whole), rtol=1e-8)
    np.testing.assert_allclose(model.predict(table), whole.predict(table), rtol=1e-8)
    assert lw.fit(table[:60], "y", ["a"]).update(table[60:]).rows == 88


def growth(rows, seed, slope=0.5):
    generator = np.random.default_rng(seed)
    x, shop = generator.uniform(0, 4, rows), generator.choice(["west", "east"], rows)
    y = np.exp(slope * x + (shop == "west") + (0.1 + x / 5) * generator.normal(size=rows))
    return pd.DataFrame({"x": x, "shop": shop, "y": y, "w": generator.uniform(1, 3, rows)})


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"ridge": 0.05}, {"intercept": False}])
def test_a_log_target_stays_right_through_daily_updates(options, tmp_path):
    table, options = growth(400, 0), {"formula": "log(y) ~ x + shop", **options}
    table.loc[390:, "shop"] = "a new shop"
    lw.fit(table[:300], **options).save(path := tmp_path / "model.json")
    for start in range(300, 400, 5):
        lw.load(path).update(table[start : start + 5]).save(path)
    wanted = lw.fit(table, **options).predict(table)
    np.testing.assert_allclose(lw.load(path).predict(table), wanted, rtol=1e-5)


def test_a_log_target_is_right_or_refused_however_far_it_moves():
    outcomes = set()
    for slope in (0.5, 0.52, 0.55, 0.6, 0.8, 2):
        old, new = growth(500, 0), growth(200, 1, slope)
        wanted = lw.fit(pd.concat([old, new]), formula="log(y) ~ x").predict(old)
        try:
            found = lw.fit(old, formula="log(y) ~ x").update(new).predict(old)
        except lw.LeastwrongError as error:
            outcomes.add(str(error).partition(". ")[2])
        else:
            outcomes.add("right")
            np.testing.assert_allclose(found, wanted, rtol=1e-4)
    assert outcomes == {"right", "Fit all the rows at once."}
