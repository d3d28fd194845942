"""`LeastSquares`: the same engine as a scikit-learn estimator."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from leastwrong.design.planning import Request
from leastwrong.errors import LeastwrongError, needs_extra
from leastwrong.estimating.notes import on_descent
from leastwrong.estimating.options import Options, descent_of
from leastwrong.estimating.solving import solve
from leastwrong.estimating.survey import Survey, take_survey
from leastwrong.moments.moments import Array
from leastwrong.parallel import blas_for
from leastwrong.solvers.descent.settings import Descent
from leastwrong.solvers.penalised import Amount
from leastwrong.tables.arrays import MemoryTable, is_sparse, open_array, unmasked, with_columns
from leastwrong.updating.update import extended, read_more

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import assert_all_finite
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

# Blanks and infinities show in the sums, so they need no pass of their own.
_AS_GIVEN: dict[str, Any] = {"ensure_all_finite": False, "dtype": [np.float64, np.float32]}


def _is_ready(array: Any, dimensions: int) -> bool:
    """Whether scikit-learn's checks, which take longer than a small fit, would change nothing."""
    return (
        type(array) is np.ndarray
        and array.dtype == float
        and array.ndim == dimensions
        and array.size > 0
    )


class LeastSquares(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Least squares, in place of `LinearRegression`.

    >>> LeastSquares().fit([[1], [2], [3]], [5, 7, 9]).coef_
    array([2.])

    fit_intercept, positive: as in `LinearRegression`.
    copy_X, n_jobs: accepted as `LinearRegression` accepts them. Neither changes a result: X is
        never written to, and a large fit uses the cores that the process may use.
    ridge, lasso: penalties on the standardised slopes, added to the MSE; a number or "auto".
    solver: "exact", "descent", or a `Descent`.

    Where many fits are as good, it gives the one of minimum norm. In a very wide or sparse
    design with rows to spare, that norm is of the standardised slopes.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        positive: bool = False,
        copy_X: bool = True,
        n_jobs: int | None = None,
        ridge: Amount = 0.0,
        lasso: Amount = 0.0,
        solver: Literal["exact", "descent"] | Descent = "exact",
    ) -> None:
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.copy_X = copy_X
        self.n_jobs = n_jobs
        self.ridge = ridge
        self.lasso = lasso
        self.solver = solver

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._learn(X, y, sample_weight, partial=False)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of `fit` on all the rows so far."""
        return self._learn(X, y, sample_weight, partial=True)

    def predict(self, X: Any) -> Array:
        if not hasattr(self, "coef_"):
            check_is_fitted(self)
        named = hasattr(self, "feature_names_in_")
        if named or not _is_ready(X, 2) or X.shape[1] != self.n_features_in_:
            X = validate_data(
                self, unmasked(X), reset=False, accept_sparse=["csr", "csc"], **_AS_GIVEN
            )
        with np.errstate(invalid="ignore"):
            predictions: Array = X @ self.coef_.T
            predictions += self.intercept_
            if not np.isfinite(predictions.sum()):
                assert_all_finite(X, input_name="X")
        return predictions

    def _learn(self, X: Any, y: Any, weights: Any, partial: bool) -> Self:
        options = Options(
            descent_of(self.solver, {}),
            self.ridge or 0.0,
            self.lasso or 0.0,
            holdout="none",
            shortest=True,
            positive=bool(self.positive),
            judged=False,
            mergeable=partial,
        )
        X, y, weights = unmasked(X), unmasked(y), unmasked(weights)
        adding = partial and hasattr(self, "_sums")
        checks = {"accept_sparse": "csr", **_AS_GIVEN}, {"ensure_2d": False, **_AS_GIVEN}
        ready = _is_ready(X, 2) and _is_ready(y, 1) and len(X) == len(y)
        X, y = validate_data(
            self, X, y, reset=not adding, validate_separately=checks, skip_check_array=ready
        )
        if not ready:
            check_consistent_length(X, y)
        columns = {f"y{k}": column for k, column in enumerate(y.reshape(len(y), -1).T)}
        targets = tuple(columns)
        if weights is not None:
            columns["sample_weight"] = np.full(len(y), weights) if np.isscalar(weights) else weights
        if adding and weights is not None and not np.any(weights):
            return self
        table = with_columns(open_array(X), columns)
        try:
            with blas_for(*X.shape):
                surveys = (
                    self._added(table, targets, options)
                    if adding
                    else self._surveys(table, targets, options)
                )
                if any(survey.dropped for survey in surveys):
                    self._refuse_blanks(X, y, weights)
                fits = [solve(survey, options) for survey in surveys]
        except LeastwrongError:
            self._refuse_blanks(X, y, weights)
            raise

        found = []
        for fit in fits:
            solution, units = fit.solution, fit.survey.units
            for k, values in enumerate(solution.coefficients.T):
                found.append(
                    units.coefficients(
                        values, None if solution.tail is None else solution.tail[:, k], k
                    )
                )
            for note in on_descent(fit):
                warnings.warn(note, ConvergenceWarning, stacklevel=3)
        raw = np.array(found) if y.ndim > 1 else found[0]
        self.coef_, self.intercept_ = raw[..., 1:], raw[..., 0][()] if self.fit_intercept else 0.0
        self.rank_ = round(fits[0].exact.rank) - bool(self.fit_intercept)
        self._sums = [(s.plan, None if s.held else s.moments.pooled()) for s in surveys]
        return self

    def _surveys(
        self, table: MemoryTable, targets: tuple[str, ...], options: Options
    ) -> list[Survey]:
        """One for all the targets where one factorisation serves them, otherwise one each."""
        weights = "sample_weight" if "sample_weight" in table.columns else None
        request = Request(
            targets, choose=False, intercept=bool(self.fit_intercept), weights=weights
        )
        stepwise = options.lasso or options.positive or options.tuned or options.descent
        if len(targets) == 1 or not (
            stepwise or table.batch.is_sparse or len(table.columns) > 1_000
        ):
            return [take_survey(table, request, options, fewest=1)]
        each = (replace(request, targets=(t,), exclude=tuple({*targets} - {t})) for t in targets)
        return [take_survey(table, one, options, fewest=1) for one in each]

    def _added(
        self, table: MemoryTable, targets: tuple[str, ...], options: Options
    ) -> list[Survey]:
        if len(targets) != sum(len(plan.targets) for plan, _ in self._sums):
            raise LeastwrongError(
                f"y has {len(targets)} targets, unlike before. Keep them the same."
            )
        surveys = []
        for plan, moments in self._sums:
            if plan.intercept != bool(self.fit_intercept):
                raise LeastwrongError("fit_intercept has changed since the earlier rows. Use fit.")
            if moments is None or options.tuned:
                raise LeastwrongError(
                    "A very wide fit, or one with a penalty set to auto, cannot take more rows. "
                    "Use fit."
                )
            columns = tuple(
                c
                for name, c in table.columns.items()
                if name in plan.by_name or name == "sample_weight"
            )
            plan = replace(
                plan,
                columns=columns,
                weights="sample_weight" if "sample_weight" in table.columns else None,
            )
            surveys.append(extended(plan, moments, read_more(plan, table), table, options)[0])
        return surveys

    @staticmethod
    def _refuse_blanks(X: Any, y: Any, weights: Any) -> None:
        """An estimator has no notes in which to say that rows were left out."""
        for name, values in (("X", X), ("y", y), ("sample_weight", weights)):
            if values is not None:
                assert_all_finite(
                    values if is_sparse(values) else np.asarray(values, float), input_name=name
                )
