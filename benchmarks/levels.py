"""One category of more and more levels, with a date, through the command."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import COMMAND, agree, best, process, row

ROWS = 300_000
PEER = """
import sys, polars, pyfixest
table = polars.read_parquet(sys.argv[1]).with_columns(polars.col("date").cast(int)).to_pandas()
print(pyfixest.feols("y ~ x + z + date | shop", table).coef().tolist())
"""


def run():
    with tempfile.TemporaryDirectory() as folder:
        for levels in (100, 1_000, 2_990, 3_010, 10_000, 100_000):
            fit(levels, Path(folder, "shops.parquet"), Path(folder, "model.json"))


def shops(levels):
    generator = np.random.default_rng(0)
    shop, (x, z, noise) = generator.permutation(ROWS) % levels, generator.normal(size=(3, ROWS))
    return pl.DataFrame(
        {
            "x": x,
            "z": z,
            "date": pl.Series(generator.integers(19_000, 19_700, ROWS)).cast(pl.Date),
            "shop": [f"shop {k}" for k in shop],
            "y": 2 * x - z + generator.normal(size=levels)[shop] + noise,
        }
    )


def fit(levels, table, model):
    shops(levels).write_parquet(table)
    command = [COMMAND, "fit", table, "--formula", "y ~ x + z + date + shop", "--save", model]
    seconds, (_, memory) = best(lambda: process(*command))
    theirs, (slopes, peer_memory) = best(lambda: process(sys.executable, "-c", PEER, table))
    ours = list(json.loads(model.read_text())["coefficients"].values())
    assert agree()(ours[:3], json.loads(slopes))
    size = model.stat().st_size / 1e6
    also = f"{memory:.0f} MB; the peer {peer_memory:.0f} MB; a file of {size:.2g} MB"
    row(f"{levels:,} levels", seconds, "pyfixest", theirs, also)
