"""What held-out error, tuning and ranges cost."""

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LassoCV, RidgeCV

import leastwrong as lw
from benchmarks import peers
from benchmarks.timing import best, compare, row, table


def run():
    for rows, width in ((1_000_000, 20), (300_000, 60)):
        X, y = table(rows + 100_000, width)
        measure(X[:rows], y[:rows], X[rows:], y[rows:])


def measure(X, y, new, answers):
    shape = f"{len(X):,} × {X.shape[1]}"
    plain, default = (
        best(lambda: lw.fit(X, y, holdout="none"), 2)[0],
        best(lambda: lw.fit(X, y), 2)[0],
    )
    row(f"The default fit, {shape}", default, also=f'{default / plain:.2f} times `holdout="none"`')
    for penalty, peer in (("lasso", LassoCV), ("ridge", RidgeCV)):
        compare(
            f'`{penalty}="auto"`, {shape}',
            lambda penalty=penalty: lw.fit(X, y, **{penalty: "auto"}),
            {peer.__name__: lambda peer=peer: peer().fit(X, y)},
            lambda ours, theirs: (
                lw.mse(answers, ours.predict(new)) <= 1.0002 * lw.mse(answers, theirs.predict(new))
            ),
            "equal error on new rows",
        )
    model, fit, design = lw.fit(X, y), peers.ols(X, y), sm.add_constant(X)
    compare(
        f"`forecast`, {shape}",
        lambda: np.asarray(model.forecast(X)["high"]),
        {"statsmodels": lambda: fit.get_prediction(design).conf_int(obs=True)[:, 1]},
    )
