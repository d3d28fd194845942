"""Sparse matrices, a large category, the estimator and Dask."""

import logging
import pickle

import numpy as np
import pyfixest
import scipy.sparse
from sklearn.linear_model import LinearRegression

import leastwrong as lw
from benchmarks.files import sales
from benchmarks.timing import agree, best, compare, row, slopes, table
from leastwrong.problems.gather import gather
from leastwrong.problems.options import Method, Options
from leastwrong.sklearn import LeastSquares
from leastwrong.tables.opening import open_table
from leastwrong.terms.planning import Request, make_plan


def run():
    sparse(skewed=True)
    sparse(skewed=False)
    category()
    for shape in ((10_000_000, 2), (1_000_000, 20), (100_000, 300)):
        estimator(*table(*shape))
    cluster()


def sparse(skewed, rows=1_000_000, columns=100_000, filled=20):
    """Counts of words are skewed: a few columns are common and most are rare."""
    generator = np.random.default_rng(0)
    places = (columns * generator.random(rows * filled) ** (3 if skewed else 1)).astype(np.int32)
    X = scipy.sparse.csr_array(
        (generator.random(len(places)), places, np.arange(rows + 1, dtype=np.int32) * filled),
        (rows, columns),
    )
    X.sum_duplicates()
    y = X @ generator.normal(size=columns) + generator.normal(size=rows)
    theirs, peer = best(lambda: LinearRegression().fit(X, y))
    for holdout in ("auto", "none"):
        seconds, model = best(lambda holdout=holdout: lw.fit(X, y, holdout=holdout))
        assert lw.mse(y, model.predict(X)) <= lw.mse(y, peer.predict(X)) * (1 + 1e-12)
        work = f'Sparse 1M × 100k, {"skewed" if skewed else "even"} columns, `holdout="{holdout}"`'
        row(work, seconds, "LinearRegression", theirs, "no higher MSE")


def category():
    frame = sales(5_000_000, 100_000).to_pandas()
    formula = "y ~ " + " + ".join(f"x{j}" for j in range(10)) + " | shop"
    compare(
        "5M × 10 and 100,000 levels, from pandas",
        lambda: slopes(lw.fit(frame, "y", shape="line"))[:10],
        {"pyfixest": lambda: pyfixest.feols(formula, frame, lean=True).coef().to_numpy()},
    )


def estimator(X, y):
    library, model = best(lambda: lw.fit(X, y, holdout="none"))
    seconds, fitted = best(lambda: LeastSquares().fit(X, y))
    assert agree(1e-12)(fitted.coef_, slopes(model))
    row(
        f"`LeastSquares().fit`, {len(X):,} × {X.shape[1]}",
        seconds,
        also=f"{seconds / library:.2f} times `lw.fit`",
    )


def cluster():
    import dask.array as da
    from dask_ml.linear_model import LinearRegression as DaskRegression
    from distributed import Client

    def spread(rows):
        X = da.random.default_rng(0).normal(size=(rows, 20), chunks=(500_000, 20))
        y = X @ np.arange(20.0) + da.random.default_rng(1).normal(size=rows, chunks=500_000)
        return X.persist(), y.persist()

    logging.disable(logging.INFO)
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        sent = []
        for rows in (16_000_000, 4_000_000):
            X, y = spread(rows)
            table = open_table(X, beside={"y": y})
            problem, _ = gather(
                table, make_plan(table, Request(("y",), choose=False)), Options(Method())
            )
            sent.append(
                f"{len(pickle.dumps((problem.moments, problem.passes.sample))) / 1e6:.1f} MB for "
                f"{rows // 10**6}M rows"
            )
        assert agree(1e-9)(slopes(lw.fit(X, y)), slopes(lw.fit(X.compute(), y.compute())))
        compare(
            "Dask array, 4M × 20, two workers",
            lambda: slopes(lw.fit(X, y)),
            {"dask-ml": lambda: DaskRegression(solver="newton").fit(X, y).coef_},
            agree(1e-4),
            "the result sent to the client is " + " and ".join(sent),
        )
    row(
        "Merging two sets of ten folds' moments, 20 columns",
        best(lambda: problem.moments.merge(problem.moments))[0],
    )
