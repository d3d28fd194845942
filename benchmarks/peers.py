"""The other ways to fit a line. Each gives its slopes."""

import numpy as np
import polars as pl
import polars_ds as pds
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import LinearRegression, Ridge


def frame_of(X, y):
    return pl.DataFrame({**{f"x{j}": np.ascontiguousarray(x) for j, x in enumerate(X.T)}, "y": y})


def by_polars_ds(frame):
    fit = pds.lin_reg(*frame.columns[:-1], target="y", add_bias=True, singular_x_tol=0.0)
    return frame.select(fit).item().to_numpy()[:-1]


def quick(X, y, frame):
    return {
        "Ridge": lambda: Ridge(1e-9, solver="cholesky").fit(X, y).coef_,
        "polars-ds": lambda: by_polars_ds(frame),
        "glum": lambda: GeneralizedLinearRegressor(family="normal", alpha=0).fit(X, y).coef_,
    }


def thorough(X, y):
    """These factorise the rows themselves, which takes seconds."""
    return {
        "LinearRegression": lambda: LinearRegression().fit(X, y).coef_,
        "statsmodels": lambda: ols(X, y).params[1:],
    }


def ols(X, y, **options):
    return sm.OLS(y, sm.add_constant(X, has_constant="add")).fit(**options)
