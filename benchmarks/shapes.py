"""What choosing a shape costs, and how often it bends a straight table."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor

import leastwrong as lw
from benchmarks.files import sales
from benchmarks.timing import COMMAND, best, duration, process, row, table
from leastwrong.sklearn import ShapedLeastSquares

BOOSTERS = {
    "scikit-learn": HistGradientBoostingRegressor,
    "LightGBM": lambda: LGBMRegressor(verbose=-1),
}


def run():
    for name, make in (("Friedman's first, with more", friedman), ("all curved", all_curved)):
        beside_boosters(name, *make(1_000_000, 0), *make(100_000, 1))
    ice_cream = Path(__file__).parents[1] / "examples" / "ice_cream.csv"
    beside_the_line("16 rows, whole command", ice_cream, "cones")
    with tempfile.TemporaryDirectory() as folder:
        sales(5_000_000, 50).write_csv(path := Path(folder, "straight.csv"))
        beside_the_line("a straight 400 MB CSV", path, "y")
    for rows in (20, 100, 1_000, 100_000):
        bent(rows, tables=40 if rows > 1_000 else 300)


def friedman(rows, seed):
    generator = np.random.default_rng(seed)
    X = np.hstack([generator.uniform(size=(rows, 5)), generator.normal(size=(rows, 15))])
    a, b, c, d, e, f, g, h, i = X.T[:9]
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    y += np.abs(f) + g * h + np.sin(2 * i) + X[:, 9:15] @ np.linspace(0.1, 0.6, 6)
    return X, y + generator.normal(size=rows)


def all_curved(rows, seed):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(rows, 20))
    y = np.sin(X * np.linspace(0.5, 2.5, 20)).sum(axis=1) + X[:, 0] * X[:, 1]
    return X, y + generator.normal(size=rows)


def beside_boosters(name, X, y, new, answers):
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    seconds, model = best(lambda: lw.fit(frame, "y"))
    peers = {peer: best(lambda make=make: make().fit(X, y)) for peer, make in BOOSTERS.items()}
    misses = [np.sqrt(np.mean((m.predict(new) - answers) ** 2)) for _, m in peers.values()]
    peer = min(peers, key=lambda peer: peers[peer][0])
    also = (
        f"misses by {model.score(new, answers).rmse:.2f}; the better booster by {min(misses):.2f}"
    )
    row(f"1M × 20, {name}", seconds, peer, peers[peer][0], also)
    row("the estimator", best(lambda: ShapedLeastSquares().fit(X, y))[0], peer, peers[peer][0])
    theirs = {peer: best(lambda m=m: m.predict(X))[0] for peer, (_, m) in peers.items()}
    row("predict", best(lambda: model.predict(frame))[0], *min(theirs.items(), key=lambda p: p[1]))


def beside_the_line(name, path, target):
    command = [COMMAND, "fit", path, "-y", target]
    (seconds, (_, memory)), (line, _) = (
        best(lambda more=more: process(*command, *more)) for more in ([], ["--shape", "line"])
    )
    also = f"{memory:.0f} MB; the search adds {duration(max(seconds - line, 0))}"
    row(name, seconds, "`--shape line`", line, also)


def bent(rows, tables):
    """Tables of one to eight features, as they are and with a target of pure noise."""
    counts = np.zeros(2, int)
    for seed in range(tables):
        X, y = table(rows, 1 + seed % 8, seed)
        noise = np.random.default_rng([seed, 1]).normal(size=rows)
        counts += [lw.fit(X, target, shape="auto").shape == "shaped" for target in (y, noise)]
    seconds = best(lambda: lw.fit(X, y, shape="auto").holdout_rmse)[0]
    also = f"bends {counts[0]} of {tables} straight tables, and {counts[1]} of pure noise"
    row(f"{rows:,} straight rows", seconds, also=also)
