"""Turn an estimate and its assessment into the figures that are reported."""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import compress

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.holdout.assessment import Assessment
from leastwrong.holdout.held_out import DegreeTried, HeldOut
from leastwrong.inference.covariance import Covariance
from leastwrong.inference.statistics import Statistics, statistics_of
from leastwrong.moments.moments import Array, Mask, finite, unscaled
from leastwrong.problems.options import Errors
from leastwrong.problems.problem import Estimate, Problem
from leastwrong.results.figures import DescentFigures, Figures
from leastwrong.solvers.descent.settings import Descent


def figures_of(
    problem: Problem,
    estimate: Estimate,
    assessment: Assessment,
    covariance: Covariance | None,
    errors: Errors,
    dropped: int,
    degrees: tuple[DegreeTried, ...],
) -> Figures:
    plan, totals, held_out = problem.plan, problem.totals, assessment.held_out
    solution, method, names = estimate.solution, estimate.method, problem.design.names
    coefficients = problem.coefficients(estimate)
    shown = None  # all of them
    if solution.left_out and not solution.shortest:
        shown = (coefficients != 0) | ~np.isin(np.arange(len(coefficients)), solution.left_out)
    if plan.offsets:
        shown = np.ones(len(coefficients), bool) if shown is None else shown
        shown[problem.design.offset_places] = False

    statistics, std_errors = Statistics(), np.full(len(coefficients), np.nan)
    if estimate.is_least_squares:
        statistics = statistics_of(totals, estimate.rss, solution.rank, plan.intercept)
        statistics = (
            replace(statistics, bend_dofs=solution.bend_dofs) if plan.smooths else statistics
        )
    if covariance:
        std_errors = covariance.standard_errors(problem.units)
    if covariance and (errors == "clustered" or problem.absorbed or estimate.is_robust):
        statistics = _tested_by(covariance, statistics, problem, estimate, errors)
    if problem.within_total and not plan.offsets:
        statistics = replace(statistics, within_r2=1 - estimate.rss / problem.within_total)
    intercept_error = finite(std_errors[0]) if plan.intercept and not problem.absorbed else None
    rss, mse = _squares(problem, estimate, assessment.rmse)
    split = held_out.split
    return Figures(
        target=plan.target.predicted.label,
        rows=totals.rows,
        rows_dropped=dropped,
        intercept=finite(coefficients[0]) if plan.intercept else 0.0,
        coefficients=_named(names, coefficients, shown),
        std_errors={"intercept": intercept_error} | _named(names, std_errors, shown),
        rss=rss,
        mse=mse,
        rmse=assessment.rmse,
        r2=1 - estimate.rss / totals.total if totals.total else None,
        flat_rmse=totals.flat_rmse,
        holdout_rmse=held_out.rmse,
        holdout_method=split.method if split and held_out.rmse is not None else None,
        holdout_refused=held_out.refused.count if split else None,
        baseline_rmse=held_out.baseline_rmse,
        degree=int(method.degree),
        degrees=degrees,
        ridge=float(method.ridge),
        lasso=float(method.lasso),
        errors=errors,
        statistics=statistics,
        descent=_descent(estimate, totals.exponent),
        shape="line",
        line_rmse=held_out.rmse,
        groups=problem.group_counts,
        group_share=_group_share(problem, held_out),
        absorbed={own.roster.name: int(np.count_nonzero(own.weights)) for own in problem.absorbed},
    )


def _tested_by(
    covariance: Covariance,
    statistics: Statistics,
    problem: Problem,
    estimate: Estimate,
    errors: Errors,
) -> Statistics:
    """With an F for all the terms that owes nothing to the sums of squares."""
    from leastwrong.inference.wald import joint_f

    solution, design = estimate.solution, problem.design
    places = np.setdiff1d(np.arange(1, design.size), [*solution.left_out, *design.offset_places])
    f = None
    if len(places):
        with suppress(LeastwrongError):  # too many terms, or too few groups for them
            own = covariance.among(places, covariance.inverse_gram.factor)
            f = joint_f(own, solution.coefficients[places, 0])
    group_dof = min(problem.group_counts.values()) - 1 if errors == "clustered" else None
    count = len(places) - sum(map(len, problem.plan.smooths)) + sum(solution.bend_dofs)
    f = f and f * len(places) / count
    statistics = replace(statistics, f_statistic=f, f_dof=count, group_dof=group_dof)
    return (
        replace(statistics, aic=None, bic=None, is_normal=True)
        if estimate.is_robust
        else statistics
    )


def _group_share(problem: Problem, held_out: HeldOut) -> float:
    if not (problem.groups and problem.passes and held_out.split and held_out.rmse):
        return 0.0
    groups = held_out.split.groups(problem.passes.sampled().positions)
    if groups is None or held_out.residuals is None or np.isnan(held_out.residuals).all():
        return 0.0
    from leastwrong.holdout.new_groups import shared_by_groups

    return shared_by_groups(held_out.residuals, groups)


def _squares(
    problem: Problem, estimate: Estimate, rmse: float | None
) -> tuple[float | None, float | None]:
    """The RSS and the MSE, in the target's units."""
    weight, exponent = problem.totals.weight, 2 * problem.totals.exponent
    if not problem.plan.target.transformed:
        return unscaled(estimate.rss, exponent), unscaled(estimate.rss / weight, exponent)
    if rmse is None:
        return None, None
    return finite(rmse * rmse * weight), finite(rmse * rmse)


def _named(names: list[str], values: Array, shown: Mask | None) -> dict[str, float | None]:
    """Without the intercept, which comes first."""
    slopes = values[1:] + 0.0  # so that no zero has a sign
    listed = slopes.tolist() if np.isfinite(slopes).all() else map(finite, slopes.tolist())
    pairs = zip(names, listed, strict=True)
    return dict(pairs if shown is None else compress(pairs, shown[1:].tolist()))


def _descent(estimate: Estimate, exponent: int) -> DescentFigures | None:
    if (run := estimate.run) is None:
        return None
    settings = estimate.method.descent or Descent()
    return DescentFigures(
        outcome=run.outcome,
        steps=run.points[-1].step,
        rate=run.rate,
        rate_limit=run.rate_limit,
        start_rmse=unscaled(math.sqrt(run.points[0].loss), exponent),
        method=settings.rule,
        scale=settings.scale,
        minimum_rmse=None if run.least is None else unscaled(math.sqrt(run.least), exponent),
        steps_needed=run.steps_needed and math.ceil(run.steps_needed),
    )
