"""What a forecast with ranges costs. Ours includes its forward tests, and the peers run none."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import leastwrong as lw
from benchmarks.forecasters import Task, each_series, ets, prophet
from benchmarks.forecasts import listed, others
from benchmarks.timing import COMMAND, best, duration, process, row

TIMED = ("air_passengers", "store_sales", "births", "seoul_bikes")
TIMED += ("US drink sales", "Texas house sales")


def run():
    folder = os.environ.get("LEASTWRONG_REFERENCE_DATA")
    for name, table, task, ahead, _ in (
        *(listed(Path(folder, "dated")) if folder else ()),
        *others(),
    ):
        if name in TIMED:
            beside_peers(name, table, task, ahead)
    beside_peers("200 made-up series", shops(200, 400).to_pandas(), Task("sold", 7, "shop"), 28)
    with tempfile.TemporaryDirectory() as folder:
        commands(Path(folder))


def beside_peers(name, table, task, ahead):
    is_later = table.date >= np.unique(table.date)[-ahead]
    known, new = table[~is_later], table[is_later].drop(columns=task.target)
    seconds, _ = best(lambda: lw.fit(known, task.target).forecast(new))
    peers = {"AutoETS": ets, "Prophet": prophet}
    times = {peer: best(partial(each_series, peers[peer], task, known, new))[0] for peer in peers}
    faster, slower = sorted(times, key=times.get)
    also = f"{slower} {duration(times[slower])}"
    row(f"{name}, {len(known):,} rows", seconds, faster, times[faster], also)


def shops(count, days):
    """Each has its own size, its own drift and its own weekend."""
    generator, day = np.random.default_rng(0), np.arange(days)[:, None]
    logs = generator.normal(4, 1, count) + generator.normal(0, 0.01, (days, count)).cumsum(axis=0)
    logs += (day % 7 > 4) * generator.normal(0.3, 0.1, count) + 0.2 * np.sin(day / 58.13)
    dates = pd.date_range("2022-01-03", periods=days).to_numpy("M8[D]")
    names = pl.Series([f"shop {k}" for k in range(count)]).gather(np.tile(np.arange(count), days))
    sold = generator.poisson(np.exp(logs)).ravel()
    return pl.DataFrame({"date": np.repeat(dates, count), "shop": names, "sold": sold})


def commands(folder):
    """As whole processes, so with the first call's costs."""
    model, table = folder / "model.json", shops(5_000, 1_001)
    table[:-5_000].write_csv(folder / "shops.csv")
    table[-5_000:].write_csv(folder / "today.csv")
    bakery = Path(__file__).parents[1] / "examples" / "bakery.csv"
    for name, arguments in {
        "`fit`, the bakery": ("fit", bakery, "-y", "loaves", "--save", model),
        "its `predict --ahead 7`": ("predict", model, "--ahead", 7),
        "`fit`, 5,000 series × 1,000 days": (
            "fit",
            folder / "shops.csv",
            "-y",
            "sold",
            "--save",
            model,
        ),
        "their `predict --ahead 28`": ("predict", model, "--ahead", 28),
        "their `update` with a day": ("update", model, folder / "today.csv", "--again"),
    }.items():
        seconds, (_, memory) = best(partial(process, COMMAND, *arguments))
        row(
            name,
            seconds,
            also=f"{memory:.0f} MB; the model has {model.stat().st_size / 1e6:.2g} MB",
        )
