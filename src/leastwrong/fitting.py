"""`fit`: from a table and the user's wishes to a model."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, overload

from leastwrong.errors import LeastwrongError, lowered
from leastwrong.fits.one import fit_one
from leastwrong.model import Model
from leastwrong.parallel import blas_for
from leastwrong.problems.options import (
    Amount,
    Errors,
    Holdout,
    Interval,
    Method,
    Options,
    ShapeChoice,
    descent_of,
)
from leastwrong.solvers.descent.settings import Descent
from leastwrong.tables.beside import Beside
from leastwrong.tables.column import reading_of
from leastwrong.tables.forms import is_array
from leastwrong.tables.opening import open_table, reading_from
from leastwrong.tables.table import Table
from leastwrong.terms.planning import Request, make_plan
from leastwrong.terms.syntax import MOST_DEGREE

if TYPE_CHECKING:
    from leastwrong.models import Models

_DESCENT_OPTIONS = ("method", "rate", "steps", "scale", "start", "batch_size")
_OTHER_TOOLS = {
    "cluster": "groups",
    "cov_type": "errors",
    "vcov": "errors",
    "sample_weight": "weights",
    "alpha": "ridge or lasso",
}


@overload
def fit(
    data: Any = ..., /, target: Any = ..., features: Any = ..., *, by: str, **options: Any
) -> Models: ...
@overload
def fit(
    data: Any = ..., /, target: Any = ..., features: Any = ..., *, by: None = ..., **options: Any
) -> Model: ...
def fit(
    data: Any = None,
    /,
    target: Any = None,
    features: str | Sequence[str] | None = None,
    *,
    formula: str | None = None,
    exclude: str | Sequence[str] = (),
    shape: ShapeChoice | None = None,
    degree: int | Literal["auto"] | None = None,
    intercept: bool = True,
    weights: Any = None,
    counts: Any = None,
    solver: Literal["exact", "descent"] | Descent | None = None,
    ridge: Amount | None = None,
    lasso: Amount | None = None,
    holdout: Holdout = "auto",
    time: str | None = None,
    horizon: int | None = None,
    holidays: str | None = None,
    groups: str | Sequence[str] | None = None,
    by: str | None = None,
    robust: bool = False,
    errors: Errors | None = None,
    interval: Interval | None = None,
    scheduler: str | None = None,
    **more: Any,
) -> Model | Models:
    """Fit a number by least squares, and measure how wrong it will be on new rows.

    >>> model = fit([[1], [2], [3], [4], [5], [6]], [6, 6, 9, 11, 12, 16])
    >>> model.intercept, model.coefficients
    (3.0, {'x0': 2.0})

    data: one or more paths, a pandas, Polars, Arrow or Dask frame, a dict of columns, or an
        array (dense, sparse or Dask) whose columns are then called x0, x1, ...
    target: the name of the column to predict, or its values.
    features: the columns to predict from. By default they are chosen from a table.
    formula: instead of the two above, as in R: "log(y) ~ a * b + poly(c, 2) + C(d)".
    shape: "auto" looks for curves, pairs and a scale that predict better than a "line". It is the
        default if a table and its target are named, and nothing else describes the fit.
    degree: bend each numeric feature into a curve of this degree, or "auto".
    weights, counts: precisions, or numbers of repeats; a column's name, or its values.
    solver: "exact", "descent", or a `Descent`.
    ridge, lasso: the size of each penalty, or "auto".
    holdout, time: how to test on unseen rows, and the column that orders them.
    horizon: for series in time, how many steps ahead the forecast is needed.
    holidays: a country whose public holidays may matter, such as "US", or a region: "DE-BY".
    groups: one or two columns whose rows belong together, as a patient's visits do. Whole groups
        are held out, and the standard errors are clustered.
    by: a column for each of whose values a model is fitted apart. The result is then `Models`.
    robust: give wild rows less weight.
    errors: the kind of standard error. interval: "classical" forces the t interval.
    scheduler: the address of a Dask scheduler to spread files over.
    more: `Descent`'s method, rate, steps, scale, start and batch_size, and the reading options
        sheet, encoding, decimal, dates and missing.
    """
    shape, degree, ridge, lasso = lowered(shape), lowered(degree), lowered(ridge), lowered(lasso)
    holdout, errors, interval = lowered(holdout), lowered(errors), lowered(interval)
    # The table may be given by name, which is how a formula that came first gets its message.
    _check_order(data, more.get("data", target))
    data = more.pop("data", None) if data is None else data
    _check_spelling(more, robust)
    groups = _labels("groups", groups, 2)
    descent = descent_of(
        solver, {name: more.pop(name) for name in _DESCENT_OPTIONS if name in more}
    )
    described = any(
        option is not None for option in (degree, solver, ridge, lasso, errors, interval, by)
    )
    degree = 1 if degree is None else degree
    method = Method(descent, ridge or 0.0, lasso or 0.0, degree)
    options = Options(
        method,
        holdout,
        errors,
        interval or "auto",
        shape or ("line" if horizon is None and holidays is None else "auto"),
        bool(intercept),
        has_formula=formula is not None,
        horizon=horizon,
        holidays=holidays,
        robust=bool(robust),
        has_groups=bool(groups),
    )
    _check(target, features, formula, degree, weights, counts, time, options)
    beside = Beside(data)
    unnamed = features is None and formula is None
    targets = _names(beside.target(target, any_column=unnamed))
    target_apart = bool(beside.values)  # then the table is the features, as if each were named
    choose = not target_apart and not is_array(data)
    if shape is None and unnamed and choose and not (described or options.for_a_line):
        options = replace(options, shape="auto")
    request = Request(
        targets,
        None if features is None else _names(features),
        formula,
        _names(exclude) + (beside.index_names() if target_apart and unnamed else ()),
        choose=choose,
        keeps_blanks=options.shape == "auto",
        degree=None if degree == "auto" else int(degree),
        intercept=bool(intercept),
        weights=beside.weights(weights if counts is None else counts),
        counts=counts is not None,
        time=time,
        groups=groups,
        by=next(iter(_labels("by", by, 1)), None),
        forward=holdout == "auto" or (holdout == "none" and method.tuned),
        # A penalty or a rate applies to the coefficients as reported, so to the raw powers.
        centred=not method.penalised and (descent is None or descent.scale == "standard"),
    )
    table = open_table(data, reading_of(more), beside=beside.values, scheduler=scheduler)
    return reading_from(table, partial(_fit_table, request, options))


def _fit_table(request: Request, options: Options, table: Table) -> Model | Models:
    with blas_for(table.rows, len(table.columns)):
        planned = make_plan(table, request)
        if planned.by is not None:
            from leastwrong.fits.by_group import fit_by_group
            from leastwrong.models import Models

            return Models(fit_by_group(table, planned, options))
        return Model(fit_one(table, planned, options))


def _names(names: Any) -> tuple[str, ...]:
    if names is None:
        return ()
    return (str(names),) if isinstance(names, str | Integral) else tuple(map(str, names))


def _labels(option: str, given: Any, most: int) -> tuple[str, ...]:
    if len(names := _names(given)) > most:
        takes = "one column" if most == 1 else "one or two columns"
        raise LeastwrongError(
            f"--{option} takes the name of {takes}. Join any more into one, and if these are a "
            "column's values, put them in the table."
        )
    return names


def _check_spelling(options: dict[str, Any], robust: object) -> None:
    """For those who come from other tools."""
    if isinstance(robust, str):
        raise LeastwrongError(
            f"robust cannot be {robust!r}. Give True, for wild rows to count less. For robust "
            "standard errors, give errors='hc1' or 'hc3'."
        )
    for name in options.keys() & _OTHER_TOOLS:
        raise LeastwrongError(f"There is no option {name!r}. Use {_OTHER_TOOLS[name]}.")


def _check_order(data: Any, target: Any) -> None:
    """R and statsmodels take the formula first."""
    is_formula = isinstance(data, str) and "~" in data[1:] and not os.path.exists(data)
    if is_formula and (" ~" in data or not isinstance(target, str) or os.path.isfile(target)):
        raise LeastwrongError(
            f"The table comes first, and a formula by name. Write lw.fit(data, formula={data!r})."
        )


def _check(
    target: Any,
    features: Any,
    formula: str | None,
    degree: object,
    weights: Any,
    counts: Any,
    time: str | None,
    options: Options,
) -> None:
    whole = isinstance(degree, int | Integral) and 1 <= int(degree) <= MOST_DEGREE
    for wrong, message in (
        (
            target is None and formula is None,
            "There is nothing to predict. Name the target with -y, or give a --formula.",
        ),
        (
            formula is not None and (features is not None or isinstance(target, str)),
            "A formula names the target and the features itself. Drop -y and -x, or the formula.",
        ),
        (
            formula is not None and degree != 1,
            "A formula takes no --degree. Write poly(x, 2) in it instead.",
        ),
        (
            not whole and degree != "auto",
            f"The degree must be a whole number from 1 to {MOST_DEGREE}, or auto.",
        ),
        (
            weights is not None and counts is not None,
            "Rows have either --weights or --counts. Choose one.",
        ),
        (
            time is not None and options.holdout == "none" and not options.method.tuned,
            "--time orders the rows for the held-out test, which is turned off. Drop one of them.",
        ),
    ):
        if wrong:
            raise LeastwrongError(message)
