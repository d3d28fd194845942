"""`fit`: from a table and the user's wishes to a model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

from leastwrong.errors import LeastwrongError
from leastwrong.holdout.assessment import assess
from leastwrong.holdout.tuning import tune
from leastwrong.model import Model
from leastwrong.parallel import blas_for, blas_threads
from leastwrong.problems.gather import gather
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
from leastwrong.results.lazy import LazyResult
from leastwrong.results.result import History, StoredResult
from leastwrong.solvers.descent.settings import Descent
from leastwrong.tables.beside import Beside
from leastwrong.tables.column import reading_of
from leastwrong.tables.forms import is_array
from leastwrong.tables.opening import open_table, reading_from
from leastwrong.tables.table import Table
from leastwrong.terms.clocks import NO_SERIES, clock_of
from leastwrong.terms.plan import Plan
from leastwrong.terms.planning import Request, make_plan
from leastwrong.terms.syntax import MOST_DEGREE

if TYPE_CHECKING:
    from leastwrong.forecasting.preparing import Dated
    from leastwrong.shaping.ground import Ground

_DESCENT_OPTIONS = ("method", "rate", "steps", "scale", "start", "batch_size")


def fit(
    data: Any,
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
    errors: Errors | None = None,
    interval: Interval | None = None,
    scheduler: str | None = None,
    **more: Any,
) -> Model:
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
    errors: the kind of standard error. interval: "classical" forces the t interval.
    scheduler: the address of a Dask scheduler to spread files over.
    more: `Descent`'s method, rate, steps, scale, start and batch_size, and the reading options
        sheet, encoding, decimal, dates and missing.
    """
    descent = descent_of(
        solver, {name: more.pop(name) for name in _DESCENT_OPTIONS if name in more}
    )
    described = any(
        option is not None for option in (degree, solver, ridge, lasso, errors, interval)
    )
    degree = 1 if degree is None else degree
    method = Method(descent, ridge or 0.0, lasso or 0.0, degree)
    options = Options(
        method,
        holdout,
        errors or "classical",
        interval or "auto",
        shape or ("line" if horizon is None and holidays is None else "auto"),
        bool(intercept),
        has_formula=formula is not None,
        horizon=horizon,
        holidays=holidays,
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
        forward=holdout == "auto" or (holdout == "none" and method.tuned),
        # A penalty or a rate applies to the coefficients as reported, so to the raw powers.
        centred=not method.penalised and (descent is None or descent.scale == "standard"),
    )
    table = open_table(data, reading_of(more), beside=beside.values, scheduler=scheduler)
    return reading_from(table, partial(_fit_table, request, options))


def _fit_table(request: Request, options: Options, table: Table) -> Model:
    with blas_for(table.rows, len(table.columns)):
        planned = make_plan(table, request)
        is_forward = options.shape == "auto" and options.holdout == "auto"
        dated = _dated(table, planned.plan, request, options) if is_forward else None
        if dated is not None:
            planned = replace(planned, plan=dated.rows.plan)
        problem, intake = gather(table, planned, options, split=dated and dated.split)
        problem, tuning = tune(problem, options)
        estimate = problem.solve(tuning.method)
        assessment = assess(problem, estimate, tuning, options)
        history = History(files=tuple(digest for _, digest in table.digests()))
        result = LazyResult(problem, estimate, assessment, intake, options, history, tuning.degrees)
        if dated is not None:
            from leastwrong.results.dated import dated_result

            with blas_threads(1):
                return Model(dated_result(result, *dated))
        if options.shape == "auto" and (ground := _ground(result)):
            if shaped := _shaped(result, ground):
                return Model(shaped)
            result = replace(result, searched=True)
        # A part that waited to be read would keep a large table alive, and might read it again.
        is_small = problem.passes is not None and problem.passes.all_sampled
        return Model(result if is_small else StoredResult.of(result))


def _dated(table: Table, plan: Plan, request: Request, options: Options) -> Dated | None:
    """None unless the rows are series in time."""
    found = None
    if clock := clock_of(plan, table, named=request.time is not None):
        from leastwrong.forecasting.preparing import dated_table

        found = dated_table(table, plan, clock, options)
    if found is None and options.for_a_forecast:
        raise LeastwrongError(
            f"{options.for_a_forecast[0]} is for series in time, and {table.name} has none. "
            + NO_SERIES
        )
    return found


def _ground(line: LazyResult) -> Ground | None:
    from leastwrong.shaping.ground import ground_for_search

    ground = ground_for_search(line.problem, line.estimate, line.assessment)
    return None if ground is None or line.identity else ground


def _shaped(line: LazyResult, ground: Ground) -> StoredResult | None:
    """A shape, if there is one that is clearly better than this line."""
    from leastwrong.results.shaped import shaped_result
    from leastwrong.shaping.outcome import better_shape

    with blas_threads(1):  # its matrices are too small to share, and trials run side by side
        shaped = better_shape(line.problem, line.assessment.held_out, ground)
    return shaped and shaped_result(line, ground, shaped)


def _names(names: Any) -> tuple[str, ...]:
    if names is None:
        return ()
    return (str(names),) if isinstance(names, str | Integral) else tuple(map(str, names))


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
