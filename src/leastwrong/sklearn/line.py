"""`LeastSquares`: a line, in place of `LinearRegression`."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from leastwrong.errors import LeastwrongError, lowered, needs_extra
from leastwrong.holdout.tuning import tune
from leastwrong.moments.hashing import scrambled
from leastwrong.moments.moments import Array
from leastwrong.notes.descent import on_descent
from leastwrong.parallel import blas_for
from leastwrong.problems.extension import gather_more
from leastwrong.problems.gather import Intake, gather, gather_sums
from leastwrong.problems.options import Amount, Method, Options, descent_of
from leastwrong.problems.problem import Estimate, Problem
from leastwrong.problems.route import solves_targets_together
from leastwrong.solvers.descent.settings import Descent
from leastwrong.splits.split import Split
from leastwrong.tables.arrays import is_sparse, open_array, unmasked, with_columns
from leastwrong.tables.table import Table
from leastwrong.terms.blocks import usable
from leastwrong.terms.plan import Plan
from leastwrong.terms.planning import Request, make_plan

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import assert_all_finite
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

# Blanks and infinities show in the sums, so they need no pass of their own.
_AS_GIVEN: dict[str, Any] = {"ensure_all_finite": False, "dtype": [np.float64, np.float32]}
_WEIGHTS = "sample_weight"
_FEW_ROWS, _HASHED_FEATURES = 20_000, 8

# Gives a problem for all the targets, or one for each.
type Gathering = Callable[
    [Table, tuple[str, ...], Options], Iterator[tuple[Problem, Intake, Options]]
]


def _is_ready(array: Any, dimensions: int) -> bool:
    """Whether scikit-learn's checks, which take longer than a small fit, would change nothing."""
    return (
        type(array) is np.ndarray
        and array.dtype == float
        and array.ndim == dimensions
        and array.size > 0
    )


def _by_content(table: Table, plan: Plan, options: Options) -> Split | None:
    """Folds in which a row and its copies stay together, whatever their order.

    scikit-learn takes a weight of two for a row that is given twice. In a large table it makes no
    odds, and folds by position are quicker.
    """
    if not options.method.tuned or table.rows > _FEW_ROWS:
        return None
    from leastwrong.splits.by_group import ByGroup

    names = [*plan.inputs[:_HASHED_FEATURES], plan.target.predicted.label]
    batch, hashes = table.all_rows(plan.names), np.zeros(table.rows, np.uint64)
    for name in names:
        hashes = scrambled(hashes ^ (batch.numbers(name) + 0.0).view(np.uint64))
    distinct = np.unique(hashes[usable(plan, batch)[0]])
    if len(distinct) < 2:
        return None
    return ByGroup(np.searchsorted(distinct, hashes).clip(0, len(distinct) - 1), len(distinct))


class LeastSquares(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Least squares, in place of `LinearRegression`.

    >>> LeastSquares().fit([[1], [2], [3]], [5, 7, 9]).coef_
    array([2.])

    fit_intercept, positive: as in `LinearRegression`.
    copy_X, n_jobs, tol: accepted as `LinearRegression` accepts them. None changes a result: X is
        never written to, a large fit uses the cores that it may, and every fit runs to its minimum.
    ridge, lasso: penalties on the standardised slopes, added to the MSE; a number or "auto".
        After a fit, `ridge_` and `lasso_` are those that were used.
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
        tol: float = 1e-6,
        ridge: Amount = 0.0,
        lasso: Amount = 0.0,
        solver: Literal["exact", "descent"] | Descent = "exact",
    ) -> None:
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.copy_X = copy_X
        self.n_jobs = n_jobs
        self.tol = tol
        self.ridge = ridge
        self.lasso = lasso
        self.solver = solver

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def penalty(self) -> str | None:
        """In scikit-learn's words. `SelectFromModel` keeps what an "l1" does not set to zero."""
        if self.lasso:
            return "elasticnet" if self.ridge else "l1"
        return "l2" if self.ridge else None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._validated(X, y, reset=True)
        return self._learn(X, y, sample_weight, partial(self._from_the_start, gather))

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of `fit` on all the rows so far.

        A penalty that is "auto" stays as the first rows chose it.
        """
        is_first = not hasattr(self, "_sums")
        X, y = self._validated(X, y, reset=is_first)
        if is_first:
            return self._learn(X, y, sample_weight, partial(self._from_the_start, gather_sums))
        if sample_weight is not None and not np.any(unmasked(sample_weight)):
            return self
        return self._learn(X, y, sample_weight, self._with_earlier_rows)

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

    def _validated(self, X: Any, y: Any, reset: bool) -> tuple[Any, Array]:
        X, y = unmasked(X), unmasked(y)
        checks = {"accept_sparse": "csr", **_AS_GIVEN}, {"ensure_2d": False, **_AS_GIVEN}
        ready = _is_ready(X, 2) and _is_ready(y, 1) and len(X) == len(y)
        X, y = validate_data(
            self, X, y, reset=reset, validate_separately=checks, skip_check_array=ready
        )
        if not ready:
            check_consistent_length(X, y)
        return X, y

    def _learn(self, X: Any, y: Array, weights: Any, gathering: Gathering) -> Self:
        descent, positive = descent_of(self.solver, {}), bool(self.positive)
        method = Method(
            descent,
            lowered(self.ridge) or 0.0,
            lowered(self.lasso) or 0.0,
            1,
            positive,
            shortest=True,
        )
        options, weights = Options(method, holdout="none"), unmasked(weights)
        columns = {f"y{k}": column for k, column in enumerate(y.reshape(len(y), -1).T)}
        targets = tuple(columns)
        if weights is not None:
            columns[_WEIGHTS] = np.full(len(y), weights) if np.isscalar(weights) else weights
        table, fits = with_columns(open_array(X), columns), []
        try:
            with blas_for(*X.shape):
                for problem, intake, own in gathering(table, targets, options):
                    if intake.dropped:
                        self._refuse_blanks(X, y, weights)
                    problem, tuning = tune(problem, own)
                    fits.append((problem, problem.solve(tuning.method)))
        except LeastwrongError:
            self._refuse_blanks(X, y, weights)
            raise
        self._keep(fits, several=y.ndim > 1)
        return self

    def _keep(self, fits: list[tuple[Problem, Estimate]], several: bool) -> None:
        by_target = []
        for problem, estimate in fits:
            by_target += [
                problem.coefficients(estimate, k) for k in range(len(problem.plan.targets))
            ]
            for note in on_descent(estimate.run):
                warnings.warn(note, ConvergenceWarning, stacklevel=4)
        found = np.array(by_target) if several else by_target[0]
        self.coef_ = found[..., 1:]
        self.intercept_ = found[..., 0][()] if self.fit_intercept else 0.0
        self.rank_ = round(fits[0][1].exact.rank) - bool(self.fit_intercept)
        each = [estimate.method for problem, estimate in fits for _ in problem.plan.targets]
        ridges, lassos = np.array([[method.ridge, method.lasso] for method in each], float).T
        self.ridge_, self.lasso_ = (ridges, lassos) if several else (ridges.item(), lassos.item())
        self._sums = [(p.plan, p.moments and p.moments.pooled(), e.method) for p, e in fits]

    def _from_the_start(
        self,
        read: Callable[..., tuple[Problem, Intake]],
        table: Table,
        targets: tuple[str, ...],
        options: Options,
    ) -> Iterator[tuple[Problem, Intake, Options]]:
        weights = _WEIGHTS if _WEIGHTS in table.columns else None
        request = Request(
            targets, choose=False, intercept=bool(self.fit_intercept), weights=weights
        )
        planned = make_plan(table, request)
        if len(targets) == 1 or solves_targets_together(table, planned.plan, options):
            split = _by_content(table, planned.plan, options)
            yield *read(table, planned, options, assessed=False, split=split), options
            return
        for target in targets:
            alone = replace(request, targets=(target,), exclude=tuple({*targets} - {target}))
            planned = make_plan(table, alone)
            split = _by_content(table, planned.plan, options)
            yield *read(table, planned, options, assessed=False, split=split), options

    def _with_earlier_rows(
        self, table: Table, targets: tuple[str, ...], options: Options
    ) -> Iterator[tuple[Problem, Intake, Options]]:
        if len(targets) != sum(len(plan.targets) for plan, *_ in self._sums):
            raise LeastwrongError(
                f"y has {len(targets)} targets, unlike before. Keep them the same."
            )
        weights = _WEIGHTS if _WEIGHTS in table.columns else None
        for plan, moments, before in self._sums:
            if plan.intercept != bool(self.fit_intercept):
                raise LeastwrongError("fit_intercept has changed since the earlier rows. Use fit.")
            if moments is None:
                raise LeastwrongError("A very wide fit cannot take more rows. Use fit.")
            if len(plan.targets) > 1 and not options.method.takes_several_targets:
                raise LeastwrongError(
                    "lasso, positive or solver has changed since the earlier rows. Use fit."
                )
            # These rows may have weights where the earlier ones had none, or another precision.
            used = {*plan.names, _WEIGHTS}
            columns = tuple(column for name, column in table.columns.items() if name in used)
            names = [name for name in ("ridge", "lasso") if getattr(options.method, name) == "auto"]
            method = replace(options.method, **{name: getattr(before, name) for name in names})
            own = replace(options, method=method)
            plan = replace(plan, columns=columns, weights=weights)
            extension = gather_more(table, plan, moments, own)
            yield extension.problem, extension.intake, own

    @staticmethod
    def _refuse_blanks(X: Any, y: Any, weights: Any) -> None:
        """An estimator has no notes in which to say that rows were left out."""
        for name, values in (("X", X), ("y", y), ("sample_weight", weights)):
            if values is not None:
                assert_all_finite(
                    values if is_sparse(values) else np.asarray(values, float), input_name=name
                )
