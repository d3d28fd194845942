"""Add rows to a model without the old ones: merge the moments, and end as a fit does."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.holdout.assessment import Assessment
from leastwrong.inference.smearing import evenly_tilted, smear_of, tilted_moments
from leastwrong.moments.moments import Moments
from leastwrong.moments.rows import sum_of_squares
from leastwrong.problems.extension import Extension, gather_more
from leastwrong.problems.grams import cross_times
from leastwrong.problems.options import Method, Options
from leastwrong.problems.problem import Estimate
from leastwrong.results.lazy import LazyResult
from leastwrong.results.result import Remarks, Result, StoredResult, line_of, shaped_of
from leastwrong.tables.table import Table
from leastwrong.terms.fills import refilled, with_markers
from leastwrong.terms.units import Units
from leastwrong.updating.repeats import recorded
from leastwrong.wording import counted, listed


def update(model: Result, again: bool, table: Table) -> StoredResult:
    """Rows that the model has already had are refused, unless they are to count `again`."""
    if model.moments is None:
        raise LeastwrongError(
            "This model has too many terms to keep its sums. Fit it again on all the rows."
        )
    before, shaped = model.figures, shaped_of(model)
    if before.absorbed or before.robust:
        kind = "A robust fit" if before.robust else "A fit with absorbed categories"
        raise LeastwrongError(f"{kind} needs its old rows to take more. Fit all the rows at once.")
    # A shape is penalised, so it does not mind if the terms of its line are too alike.
    method = Method(ridge=1.0 if shaped else before.ridge, lasso=before.lasso, degree=before.degree)
    options = Options(method, holdout="none")
    extension = gather_more(table, model.predictor.plan, model.moments, options)
    history = recorded(model.history, before.rows + before.rows_dropped, table, extension, again)
    if shaped is not None and shaped.outlook is not None:
        from leastwrong.updating.dated import updated_forecaster

        return updated_forecaster(model, shaped, extension, table, history, again)
    if shaped is not None:
        from leastwrong.updating.shaped import updated_shape

        return updated_shape(model, shaped, extension, table, history)

    problem = extension.problem
    estimate = _remeasured(problem.solve(method), model, extension)
    tilted, assessment = None, Assessment(problem.rmse(estimate.rss / problem.totals.weight))
    if problem.plan.target.transformed:
        tilted = _all_tilted(model, extension, estimate)
        assessment = Assessment(None, smear_of(problem, estimate, tilted))

    lazy = LazyResult(problem, estimate, assessment, extension.intake, options, history)
    fit = StoredResult.of(lazy)
    if model.predictor.bounds is not None:
        fit = replace(fit, predictor=replace(fit.predictor, bounds=lazy.bounds))
    if (outlook := model.predictor.outlook) is not None:
        from leastwrong.updating.outlook import added_rows, moved_outlook, on_drift

        rows = added_rows(table, problem.plan, outlook.timeline)
        predictor = replace(fit.predictor, outlook=moved_outlook(outlook, rows))
        notes = [*fit.remarks.notes, *on_drift(model, rows)]
        fit = replace(fit, predictor=predictor, remarks=fit.remarks._replace(notes=notes))
    if before.groups:
        fit = _still_grouped(model, fit)
    dropped = before.rows_dropped + fit.figures.rows_dropped
    figures = replace(fit.figures, rows_dropped=dropped, horizon=before.horizon)
    return replace(fit, figures=figures, remarks=_remarks(model, fit), tilted=tilted)


def _still_grouped(model: Result, fit: StoredResult) -> StoredResult:
    """Classical errors and ranges would be too narrow, so the ranges stay and the errors go."""
    before, old, new = model.figures, line_of(model), line_of(fit)
    if (ranges := old.ranges) is not None and before.group_share:
        stretch = float(new.shift.scale[-1] / old.shift.scale[-1])
        move = float(new.shift[[-1]].apply(old.shift.origin[-1:])[0])
        new = replace(new, ranges=ranges.moved(stretch, move))
    figures = replace(fit.figures, groups=before.groups, group_share=before.group_share)
    if before.errors != "clustered":
        return replace(fit, predictor=new, figures=figures)
    figures = replace(
        figures,
        errors=before.errors,
        std_errors=dict.fromkeys(figures.std_errors),
        statistics=replace(figures.statistics, f_statistic=None),
    )
    return replace(fit, predictor=new, figures=figures, covariance_factors=None)


def _remeasured(estimate: Estimate, model: Result, extension: Extension) -> Estimate:
    """Mend the RSS of a near-perfect fit, which cancels in the sums."""
    problem, old, solution = extension.problem, line_of(model), estimate.solution
    if not estimate.is_least_squares or estimate.rss > 1e-5 * problem.totals.total:
        return estimate
    sigma, dof = model.figures.statistics.sigma, model.figures.statistics.dof
    if sigma is None or not dof or problem.plan.fills or problem.design.names != old.design.names:
        return estimate
    old_rss = math.ldexp(sigma, -problem.totals.exponent) ** 2 * dof
    # The old rows' squares grow by those of the move from their own best fit.
    old_best = problem.units.moved_from(Units(old.design, old.shift), old.coefficients)
    move = np.append(old_best - solution.coefficients[:, 0], 0)
    growth = abs(move @ cross_times(problem.design, extension.old.shifted(problem.shift), move))
    [new_rss] = extension.new_rows(partial(sum_of_squares, solution.to_residuals))
    return replace(estimate, solution=replace(solution, rss=old_rss + growth + new_rss))


def _all_tilted(model: Result, extension: Extension, estimate: Estimate) -> Moments:
    problem = extension.problem
    assert problem.moments is not None and model.moments is not None
    old = model.tilted or evenly_tilted(line_of(model), model.moments)
    old = with_markers(old, model.predictor.plan, extension.plan)
    new = tilted_moments(extension.new_rows, estimate.to_residuals, problem.moments.shift)
    return refilled(old, extension.plan, problem.plan).merge(new)


def _remarks(model: Result, updated: Result) -> Remarks:
    before, own = model.figures, updated.remarks
    # An identity stands only if the new rows fit about as closely as the old ones did.
    allowed = 3 * (before.rmse or 0) + 1e-9 * (before.flat_rmse or 0)
    identity = model.remarks.identity if (updated.figures.rmse or 0) <= allowed else None
    kept = [identity] if identity else []
    changes = _changes(model, updated.figures.rows - before.rows)
    return Remarks([*changes, *own.notes, *kept], [*own.findings, *kept], identity)


def _changes(model: Result, added: int) -> Iterator[str]:
    before, ranges = model.figures, model.predictor.ranges
    penalised = before.ridge or before.lasso
    yield f"Added {counted(added, 'row')} to the {before.rows:,} before."
    absent = ["the held-out miss", "the findings"]
    if before.errors == "clustered":
        absent.append("clustered standard errors")
    elif before.errors != "classical":
        absent.append("robust standard errors (these are classical)")
    if before.group_share:
        absent.append("new ranges (these are as they were)")
    elif ranges is None or ranges.kind != "classical":
        absent.append(
            "ranges from held-out misses" + ("" if penalised else " (these are classical)")
        )
    if model.predictor.plan.target.transformed:
        absent.append("the typical miss")
    yield (
        f"An update cannot give what needs the old rows: {listed(absent)}. "
        "Fit again on all the rows for those."
    )
    if penalised or before.degrees:
        yield "The degree and penalties were kept as they were."
    if before.descent:
        yield "The update was solved exactly, not by descent."
