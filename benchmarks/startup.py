"""Small tables and first calls, where imports and overhead are all there is."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LinearRegression

import leastwrong as lw
from benchmarks import peers
from benchmarks.timing import COMMAND, best, compare, row, table
from leastwrong.sklearn import LeastSquares

STAND = str(Path(__file__).parents[1] / "examples" / "ice_cream.csv")
SCRIPT = f"""
import pandas as pd, statsmodels.api as sm
table = pd.read_csv({STAND!r})
print(sm.OLS(table.cones, sm.add_constant(table.temp)).fit().summary())
"""
FIRST_CALL = """
import time, numpy as np
X = np.random.default_rng(0).normal(size=(1_000_000, 30)); y = X[:, 0] + X[:, 1] * X[:, 2]
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""


def output(*arguments):
    return subprocess.run(arguments, capture_output=True, text=True, check=True).stdout


def statistics(X, y, intervals=True):
    """With leave-one-out by its formula, since `get_influence` takes far longer."""
    fit = peers.ols(X, y)
    white = fit.model.wexog @ np.linalg.cholesky(fit.normalized_cov_params)
    unseen = fit.resid / (1 - np.einsum("ij,ij->i", white, white))
    found = [*fit.bse, *fit.pvalues, fit.rsquared, fit.aic, fit.fvalue, np.sqrt(np.mean(unseen**2))]
    return (
        [*found, *np.asarray(fit.conf_int())[-1], fit.f_pvalue, fit.rsquared_adj]
        if intervals
        else found
    )


def our_statistics(X, y, intervals=True):
    model = lw.fit(X, y)
    figures = model.r2, model.aic - 2, model.f_statistic, model.holdout_rmse
    found = [*model.std_errors.values(), *model.p_values.values(), *figures]
    return (
        [*found, *model.confidence_intervals()["x4"], model.f_p_value, model.adjusted_r2]
        if intervals
        else found
    )


def run():
    compare(
        "`leastwrong fit`, 16 rows, whole process",
        lambda: output(COMMAND, "fit", STAND, "-y", "cones"),
        {"pandas + statsmodels": lambda: output(sys.executable, "-c", SCRIPT)},
        lambda ours, theirs: "7.9" in ours and "7.9167" in theirs,
    )
    row("`leastwrong --help`", best(lambda: output(COMMAND, "--help"))[0])

    def first(code):
        return min(float(output(sys.executable, "-c", FIRST_CALL.format(code))) for _ in range(3))

    ours = first("import leastwrong as lw; lw.fit(X, y, holdout='none')")
    theirs = {
        "Ridge": first(
            "from sklearn.linear_model import Ridge; Ridge(solver='cholesky').fit(X, y)"
        ),
        "polars-ds": first(
            "import polars as pl, polars_ds as pds; frame = pl.DataFrame(X).with_columns(y=y); "
            "frame.select(pds.lin_reg(*frame.columns[:-1], target='y', add_bias=True))"
        ),
    }
    row(
        "First call on 1M × 30, with imports and compiling",
        ours,
        *min(theirs.items(), key=lambda pair: pair[1]),
    )

    X, y = table(1_000, 5)
    frame = peers.frame_of(X, y).to_pandas()
    compare(
        "`lw.fit`, 1,000 × 5, with statistics",
        lambda: our_statistics(X, y),
        {"statsmodels": lambda: statistics(X, y)},
    )
    compare(
        "The same without confidence intervals or the p-value of F",
        lambda: our_statistics(X, y, False),
        {"statsmodels": lambda: statistics(X, y, False)},
    )
    compare(
        "With statistics, from pandas",
        lambda: our_statistics(frame, "y"),
        {"statsmodels": lambda: statistics(frame.drop(columns="y"), frame["y"])},
    )
    compare(
        "`LeastSquares().fit`, 1,000 × 5",
        lambda: LeastSquares().fit(X, y).coef_,
        {"LinearRegression": lambda: LinearRegression().fit(X, y).coef_},
    )
    model, peer, one = lw.fit(X, y), peers.ols(X, y), np.append(1, X[0])
    compare(
        "Predicting one row",
        lambda: model.predict(X[:1]),
        {"statsmodels": lambda: peer.predict(one)},
    )
