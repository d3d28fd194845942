"""Gradient descent, whole calls, against scikit-learn's and the textbook loop."""

import numpy as np
from sklearn.linear_model import SGDRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import leastwrong as lw
from benchmarks.timing import agree, best, compare, row, table


def textbook(X, y, rate, steps):
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    slopes, intercept = np.zeros(X.shape[1]), y.mean()
    for _ in range(steps):
        misses = Z @ slopes + (intercept - y)
        slopes, intercept = (
            slopes - rate * 2 / len(y) * (misses @ Z),
            intercept - rate * 2 * misses.mean(),
        )
    return np.mean((Z @ slopes + intercept - y) ** 2)


def run():
    for rows, width in ((1_000_000, 20), (5_000_000, 3), (100_000, 150), (10_000, 10)):
        measure(*table(rows, width))


def measure(X, y):
    shape = f"{len(X):,} × {X.shape[1]}"
    theirs, peer = best(
        lambda: make_pipeline(StandardScaler(), SGDRegressor(random_state=0)).fit(X, y)
    )
    loss = np.mean((peer.predict(X) - y) ** 2)
    for method in ("auto", "minibatch"):
        seconds, model = best(lambda method=method: lw.fit(X, y, method=method))
        assert model.mse <= loss
        row(
            f"`{method}`, {shape}",
            seconds,
            "StandardScaler + SGDRegressor",
            theirs,
            f"the peer's loss is {loss / model.mse - 1:.2%} higher",
        )
    compare(
        f"300 `plain` steps, {shape}",
        lambda: lw.fit(X, y, method="plain", rate=0.005, steps=300).mse,
        {"NumPy loop": lambda: textbook(X, y, 0.005, 300)},
        agree(1e-9),
    )
