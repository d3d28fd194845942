"""Every feature through each interface, at four sizes, narrow and wide."""

import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyfixest
import statsmodels.api as sm
from sklearn.linear_model import LassoCV, LinearRegression, Ridge, RidgeCV, SGDRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import leastwrong as lw
from benchmarks import peers
from benchmarks.timing import COMMAND, agree, best, compare, process, row, slopes, table
from leastwrong.show.report import write_report
from leastwrong.sklearn import LeastSquares

SHAPES = "16x2 1000x4 1000x60 100000x4 100000x120 10000000x4"
SCRIPT = """
import sys, pandas as pd, statsmodels.api as sm
table = pd.read_csv(sys.argv[1])
print(sm.OLS(table.pop("y"), sm.add_constant(table)).fit().summary())
"""


def run():
    for shape in os.environ.get("SHAPES", SHAPES).split():
        measure(*table(*map(int, shape.split("x")), seed=7))


def measure(X, y):
    shape, generator = f"{len(X):,} × {X.shape[1]}", np.random.default_rng(0)
    frame, design, weights = (
        peers.frame_of(X, y),
        sm.add_constant(X),
        generator.uniform(1, 2, len(y)),
    )
    model, estimator, fit = lw.fit(X, y), LeastSquares().fit(X, y), sm.OLS(y, design).fit()
    linear = Ridge(1e-9).fit(X, y)
    line = peers.quick(X, y, frame) | ({} if X.size > 10**6 else peers.thorough(X, y))
    grouped = frame.to_pandas().assign(
        shop=np.char.add("s", (np.arange(len(y)) % min(30, len(y) // 4)).astype(str))
    )
    terms = " + ".join(frame.columns[:-1])

    def versus(work, ours, others, check=None):
        compare(f"{work}, {shape}", ours, others, check)

    def no_worse(slack):
        return lambda ours, theirs: (
            lw.mse(y, ours.predict(X)) <= slack * lw.mse(y, theirs.predict(X))
        )

    def left_out():
        misses = RidgeCV([1e-9], store_cv_results=True).fit(X, y).cv_results_
        return np.sqrt(misses.mean())

    versus("fit, no held-out test", lambda: slopes(lw.fit(X, y, holdout="none")), line)
    versus(
        "fit with held-out error",
        lambda: lw.fit(X, y).holdout_rmse,
        {"RidgeCV": left_out},
        agree(1e-3),
    )
    versus("estimator fit", lambda: LeastSquares().fit(X, y).coef_, line)
    versus(
        "weights",
        lambda: slopes(lw.fit(X, y, weights=weights, holdout="none")),
        {
            "Ridge": lambda: Ridge(1e-9, solver="cholesky").fit(X, y, weights).coef_,
            "statsmodels": lambda: sm.WLS(y, design, weights).fit().params[1:],
        },
    )
    versus(
        "robust errors",
        lambda: list(lw.fit(X, y, errors="hc1").std_errors.values()),
        {"statsmodels": lambda: sm.OLS(y, design).fit(cov_type="HC1").bse},
    )
    versus(
        "category",
        lambda: slopes(lw.fit(grouped, "y", shape="line"))[0],
        {"pyfixest": lambda: pyfixest.feols(f"y ~ {terms} | shop", grouped).coef().iloc[0]},
    )
    formula = f"y ~ {terms} + x0:x1 + I(x0 ** 2)"
    versus(
        "formula",
        lambda: lw.fit(grouped, formula=formula).coefficients["x1"],
        {
            "pyfixest": lambda: pyfixest.feols(formula, grouped).coef()["x1"],
            "statsmodels": lambda: sm.OLS.from_formula(formula, grouped).fit().params["x1"],
        },
    )
    descending = make_pipeline(StandardScaler(), SGDRegressor(random_state=0))
    versus(
        "descent",
        lambda: lw.fit(X, y, solver="descent"),
        {"SGDRegressor": lambda: descending.fit(X, y)},
        no_worse(1),
    )
    versus(
        "ridge auto",
        lambda: lw.fit(X, y, ridge="auto"),
        {"RidgeCV": lambda: RidgeCV().fit(X, y)},
        no_worse(1.1),
    )
    versus(
        "lasso auto",
        lambda: lw.fit(X, y, lasso="auto"),
        {"LassoCV": lambda: LassoCV().fit(X, y)},
        no_worse(1.1),
    )
    predicting = {
        "scikit-learn": lambda: linear.predict(X),
        "statsmodels": lambda: fit.predict(design),
    }
    versus("predict", lambda: model.predict(X), predicting)
    versus(
        "estimator predict",
        lambda: estimator.predict(X),
        {"scikit-learn": predicting["scikit-learn"]},
    )
    versus(
        "forecast",
        lambda: np.asarray(model.forecast(X)["high"]),
        {"statsmodels": lambda: fit.get_prediction(design).conf_int(obs=True)[:, 1]},
    )

    def scored():
        low, high = (made := fit.get_prediction(design)).conf_int(obs=True).T
        return root_mean_squared_error(y, made.predicted_mean), np.mean((low <= y) & (y <= high))

    versus(
        "score with coverage",
        lambda: (lambda s: (s.rmse, s.coverage))(model.score(X, y)),
        {"statsmodels": scored},
    )
    more = max(1, len(y) // 100)
    old, both = (
        lw.fit(X[more:], y[more:]),
        {"refitting": lambda: LinearRegression().fit(X, y).coef_},
    )
    versus(
        "update by 1%",
        lambda: slopes(old.update(X[:more], y[:more])),
        line if X.size > 10**6 else line | both,
    )
    with tempfile.TemporaryDirectory() as folder:
        row(f"report, {shape}", best(lambda: write_report(model, Path(folder) / "report.html"))[0])
    row(f"explorer, {shape}", best(lambda: lw.explore(frame, "y", "x0"))[0])
    if len(X) <= 100_000:
        commands(frame, shape)


def commands(frame, shape):
    """Whole processes. `files` has the same for millions of rows."""
    with tempfile.TemporaryDirectory() as folder:
        rows, model = Path(folder) / "rows.csv", Path(folder) / "model.json"
        more, copy = Path(folder) / "more.csv", Path(folder) / "copy.json"
        frame.write_csv(rows)
        (frame + 1).write_csv(more)

        def command(name, *arguments):
            if name == "update":  # a model refuses rows that it has had
                shutil.copy(model, copy)
            return process(COMMAND, name, *arguments)

        theirs, _ = best(lambda: process(sys.executable, "-c", SCRIPT, rows))
        for name, *arguments in (
            ("fit", rows, "-y", "y", "--save", model),
            ("fit", rows, "-y", "y", "--report", Path(folder) / "report.html"),
            ("predict", model, rows),
            ("score", model, rows),
            ("update", copy, more),
            ("explore", rows, "-y", "y", "-x", "x0", "-o", Path(folder) / "page.html"),
        ):
            seconds, _ = best(partial(command, name, *arguments), 0)
            work = f"`leastwrong {name}{' --report' * ('--report' in arguments)}`, {shape}"
            row(work, seconds, "a pandas + statsmodels fit", theirs)
