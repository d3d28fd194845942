"""Against a real cluster of worker processes on this machine."""

import os
import signal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from oracles import dummies, line, lstsq, problem

import leastwrong as lw


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def table_of(rows):
    X, y = problem(rows, 2, noise=0.3)
    shop = np.sort(np.random.default_rng(0).choice(list("dcba"), rows))[
        ::-1
    ]  # differs by partition
    return pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "shop": shop, "y": np.exp(y / 4)})


def assert_same(spread, local):
    assert (spread.rows, spread.holdout_method) == (local.rows, local.holdout_method)
    has_errors = local.shape == "line" and not local.lasso
    for key in ("coefficients", "rmse", "holdout_rmse", *["std_errors"] * has_errors):
        assert getattr(spread, key) == pytest.approx(getattr(local, key), rel=1e-9), key


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (500, {"target": "y"}),
        (30_000, {"formula": "log(y) ~ poly(a, 2) + b * shop", "errors": "hc3"}),
        (30_000, {"target": "y", "lasso": "auto", "time": "a"}),
        (150_000, {"target": "y"}),
        (150_000, {"target": "y", "shape": "line"}),
    ],
)
def test_frames_give_the_one_process_answer(client, rows, options):
    table = table_of(rows)
    parts = [
        table[: rows // 3],
        table[:0],
        *(table[k : k + rows // 15] for k in range(rows // 3, rows, rows // 15)),
    ]
    assert_same(lw.fit(dd.from_map(lambda part: part, parts), **options), lw.fit(table, **options))


def test_arrays(client):
    X, y = problem(120_000, 5)
    spread = da.from_array(X, chunks=(25_000, 2))
    for target in (y, da.from_array(y, chunks=7_000)):
        model = lw.fit(spread, target)
        assert_same(model, lw.fit(X, y))
    np.testing.assert_allclose(line(model), lstsq(X, y), rtol=1e-10)
    np.testing.assert_array_equal(model.predict(spread), model.predict(X))


def test_the_command_spreads_files(client, fit_json, run, tmp_path):
    table = table_of(900)
    for k in range(3):
        table[300 * k : 300 * k + 300].to_csv(tmp_path / f"{k}.csv", index=False)
    address = client.scheduler.address
    spread = fit_json(tmp_path, "-y", "y", "--shape", "line", "--scheduler", address)
    wanted = lstsq(np.column_stack([table.a, table.b, dummies(table.shop)]), table.y)
    np.testing.assert_allclose(
        [spread["intercept"], *spread["coefficients"].values()], wanted, rtol=1e-9
    )
    shaped = fit_json(tmp_path, "-y", "y", "--scheduler", address)
    assert shaped["line_rmse"] == pytest.approx(spread["holdout_rmse"], rel=1e-9)
    assert shaped["holdout_rmse"] == pytest.approx(lw.fit(table, "y").holdout_rmse, rel=1e-9)
    (tmp_path / "3.csv").write_text("a,b,shop,y\n1,2,a,3\n1,2O,a,3\n")
    assert "line 3 of 3.csv" in run("fit", tmp_path, "-y", "y", "--scheduler", address).stderr


def test_a_worker_killed_in_mid_fit(client, tmp_path):
    table = table_of(150_000)

    def partition(k):
        if k == 4:
            with (tmp_path / "reads").open("a") as reads:
                reads.write(".")
            if (tmp_path / "reads").read_text() == "..":  # the first read only counts the rows
                os.kill(os.getpid(), signal.SIGKILL)
        return table[k * 15_000 : k * 15_000 + 15_000]

    assert_same(lw.fit(dd.from_map(partition, range(10), meta=table[:0]), "y"), lw.fit(table, "y"))
    assert len((tmp_path / "reads").read_text()) > 2
