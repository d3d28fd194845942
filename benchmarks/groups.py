"""Absorbed categories with clustered errors, a line for each group, and robust fits."""

import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import polars_ds
import pyfixest
import statsmodels.api as sm

import leastwrong as lw
from benchmarks.timing import COMMAND, agree, best, compare, duration, process, row, table

YEARS, WORKERS_A_FIRM = 10, 23


def run():
    for rows in (1_000_000, 10_000_000):
        for mixing in ("random", "chain", "few movers"):
            frame = panel(rows, mixing)
            for absorbed in ("worker + firm", "worker + firm + year"):
                absorbing(frame, absorbed, mixing)
    for groups, features in (
        (100, 3),
        (1_000, 3),
        (10_000, 3),
        (100_000, 3),
        (100, 10),
        (10_000, 10),
    ):
        by_group(max(1_000_000, 20 * groups), groups, features)
    robust(1_000_000, 20)
    other_shapes()
    commands()


def panel(rows, mixing):
    """Workers over ten years. They change firm at random, go along a chain, or mostly stay."""
    generator, workers = np.random.default_rng(0), rows // YEARS
    worker, year = np.divmod(np.arange(rows), YEARS)
    firms = workers // WORKERS_A_FIRM
    firm = np.arange(rows) % firms if mixing == "chain" else generator.integers(0, firms, rows)
    if mixing == "few movers":
        moves = (year == 0) | (generator.random(rows) < 0.01)
        firm = firm[np.maximum.accumulate(np.arange(rows) * moves)]
    x, z, y = generator.normal(size=(3, rows))
    for levels in (worker, firm, year):
        effects = generator.normal(size=levels.max() + 1)[levels]
        x, y = x + effects / 4, y + effects
    return pd.DataFrame(
        {"y": y + x - z / 2, "x": x, "z": z, "worker": worker, "firm": firm, "year": year}
    )


def absorbing(frame, absorbed, mixing):
    formula = f"y ~ x + z | {absorbed}"

    def ours():
        model = lw.fit(frame, formula=formula, groups="firm")
        return model.table().select("estimate", "std_error").to_numpy()

    def theirs(demeaner):
        lean = {"lean": True, "copy_data": False, "store_data": False, "demeaner": demeaner}
        fit = pyfixest.feols(formula, frame, vcov={"CRV1": "firm"}, **lean)
        return np.column_stack([fit.coef(), fit.se()])

    peers = {"pyfixest, LSMR": lambda: theirs(pyfixest.LsmrDemeaner())}
    if mixing.startswith("random"):  # on the others its default takes tens of times as long
        peers["pyfixest"] = lambda: theirs(pyfixest.MapDemeaner())
    work = f"{len(frame):,} rows, {absorbed}, {mixing}"
    # The peer is timed at its default tolerance, and checked at a tight one.
    tight = pyfixest.LsmrDemeaner(fixef_atol=1e-12, fixef_btol=1e-12)
    np.testing.assert_allclose(ours(), theirs(tight), rtol=1e-6)
    compare(work, ours, peers, agree(1e-4))


def by_group(rows, groups, features, as_text=False):
    X, y = table(rows, features)
    names = [f"x{j}" for j in range(features)]
    shop = np.random.default_rng(1).permutation(rows) % groups
    frame = pl.DataFrame(dict(zip(names, X.T.copy(), strict=True)) | {"y": y, "shop": shop})
    if as_text:
        frame = frame.with_columns(shop=pl.format("shop {}", "shop"))
    line = polars_ds.lin_reg(*names, target="y", add_bias=True, singular_x_tol=0.0).alias("line")

    def ours():
        estimates = lw.fit(frame, "y", names, by="shop").table()["estimate"]
        return estimates.to_numpy().reshape(groups, -1)[:, 1:]

    def theirs():
        lines = frame.group_by("shop").agg(line).sort("shop")["line"]
        return lines.list.to_array(features + 1).to_numpy()[:, :-1]

    work = f"{rows:,} x {features} in {groups:,} groups{', named in text' * as_text}"
    compare(work, ours, {"polars-ds": theirs})


def robust(rows, columns):
    X, y = table(rows, columns)
    y[::100] *= 10
    design = sm.add_constant(X)

    def also():
        return f"least squares: {duration(best(lambda: lw.fit(X, y))[0])}"

    compare(
        f"robust, {rows:,} x {columns}",
        lambda: lw.fit(X, y, robust=True).table()["estimate"].to_numpy(),
        {"statsmodels": lambda: sm.RLM(y, design).fit().params},
        agree(1e-7),
        also,
    )


def other_shapes():
    for rows in (1_000, 30_000):
        absorbing(panel(rows, "random"), "worker + firm + year", "random")
    named = panel(1_000_000, "random").astype({"worker": str, "firm": str})
    named[["worker", "firm"]] = "no. " + named[["worker", "firm"]]
    absorbing(named, "worker + firm", "random, named in text")
    by_group(1_000_000, 1_000, 3, as_text=True)
    by_group(10_000, 100, 3)
    by_group(10_000, 10, 3)
    robust(1_000, 5)
    robust(50_000, 10)


def commands():
    """Whole programs on a CSV file, so each is a first call."""
    formula = "y ~ x + z | worker + firm"
    jobs = {
        "absorbed": (
            ["--formula", formula, "--groups", "firm"],
            "pyfixest",
            f"import pyfixest; print(pyfixest.feols({formula!r}, frame.to_pandas(), "
            "vcov={'CRV1': 'firm'}).coef())",
        ),
        "by firm": (
            ["-y", "y", "-x", "x", "-x", "z", "--by", "firm"],
            "polars-ds",
            "import polars_ds; line = polars_ds.lin_reg('x', 'z', target='y', add_bias=True); "
            "print(frame.group_by('firm').agg(line))",
        ),
        "robust": (
            ["-y", "y", "-x", "x", "-x", "z", "--robust"],
            "statsmodels",
            "import statsmodels.api as sm; X = sm.add_constant(frame['x', 'z'].to_numpy()); "
            "print(sm.RLM(frame['y'].to_numpy(), X).fit().params)",
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        for rows in (10_000, 1_000_000):
            pl.from_pandas(panel(rows, "random")).write_csv(path := f"{folder}/workers.csv")
            for name, (options, peer, code) in jobs.items():
                script = f"import polars as pl; frame = pl.read_csv({path!r}); {code}"
                ours, (_, memory) = best(partial(process, COMMAND, "fit", path, *options))
                theirs, (_, peak) = best(partial(process, sys.executable, "-c", script))
                also = f"{memory:.0f} MB; the peer {peak:.0f} MB"
                row(f"the command, {rows:,} rows, {name}", ours, peer, theirs, also)
