"""The findings: what is suspect about a fit."""

from collections.abc import Iterator

import numpy as np

from leastwrong.holdout.assessment import Assessment
from leastwrong.inference.scatter import SampleOrder, Scatter, evened
from leastwrong.notes import patterns
from leastwrong.notes.patterns import Evidence
from leastwrong.notes.rows import ROBUST_ADVICE, named_rows
from leastwrong.problems.options import Options
from leastwrong.problems.problem import Estimate, Problem
from leastwrong.wording import listed, quoted, rounded

_ROWS_FOR_A_SHAPE = 30  # with fewer, a search often cannot prove a curve that is plain to see
_ROWS_A_TERM = 10
_OVERFIT = 1.5  # times the fitted miss


def findings_of(
    problem: Problem,
    estimate: Estimate,
    assessment: Assessment,
    options: Options,
    order: SampleOrder | None,
    alike: str | None,
) -> list[str]:
    """`alike` is the finding that the rows come in groups, which could pass for a curve."""
    found: list[str | None] = [alike, *_on_unseen_rows(problem, assessment, options)]
    if (evidence := _evidence(problem, estimate, assessment, order)) is None:
        found.append(_exact_line(problem, estimate))
    elif not estimate.stopped_short:  # or the residuals show only that
        found.append(_drivers(problem, estimate, assessment))
        if not alike:
            found.append(_on_the_shape(problem, estimate, assessment, options, evidence))
        found += _in_the_residuals(problem, estimate, evidence)
    return list(filter(None, found))


def _evidence(
    problem: Problem, estimate: Estimate, assessment: Assessment, order: SampleOrder | None
) -> Evidence | None:
    """None for an exact or minimum-norm fit, whose residuals say nothing about the data."""
    if order is None or assessment.residuals is None or problem.passes is None:
        return None
    rows, sample = order.rows, problem.passes.sample
    residuals = evened(problem, rows, assessment.residuals)
    if _is_exact(problem, estimate) or estimate.solution.shortest or not residuals.any():
        return None
    times = None
    if time := problem.plan.time:
        times = sample.batch.numbers(time)[np.searchsorted(sample.positions, rows.positions)]
    ranks, predictions = order.by_prediction
    scatter = Scatter(predictions, residuals[ranks])
    groups = rows.own(problem.groups[0].codes) if problem.groups else None
    return Evidence(problem.plan, rows, residuals, scatter, problem.dof(estimate), times, groups)


def _is_exact(problem: Problem, estimate: Estimate) -> bool:
    return estimate.rss <= 1e-20 * problem.totals.total


def _on_unseen_rows(problem: Problem, assessment: Assessment, options: Options) -> Iterator[str]:
    held_out, size = assessment.held_out, problem.design.size
    unseen, known, baseline = held_out.rmse, assessment.rmse, held_out.baseline_rmse
    if unseen is None or known is None or not baseline or unseen <= 1e-9 * baseline:
        return
    # On a handful of rows even a straight line misses new ones by half as much again.
    if unseen > (_OVERFIT if size > 3 else 2) * known:
        drift = ", or the pattern drifts over time" * (problem.split.method == "forward")
        # That tries this degree and each lower one, so it can only do as well or better.
        has_choice = options.method.degree not in (1, "auto")
        remedy = " Try --degree auto." * has_choice
        if not (has_choice or drift) and problem.totals.observations < _ROWS_A_TERM * size:
            remedy = " It has too few rows for its terms."
        elif problem.split.method == "groups" and problem.groups[0].count < _ROWS_A_TERM * size:
            remedy = " It has too few groups for its terms."
        if problem.absorbed and problem.split.exchangeable:
            remedy = " Its absorbed levels have few rows each."
        yield (
            f"The fit looks overfit{drift}: it misses unseen rows by {rounded(unseen)} but its own "
            f"by only {rounded(known)}.{remedy}"
        )
    if unseen > 0.98 * baseline and size > 1:
        target = quoted(problem.plan.target.predicted.label)
        yield f"On unseen rows the fit does no better than guessing the average {target}."


def _exact_line(problem: Problem, estimate: Estimate) -> str | None:
    plan = problem.plan
    surprising = len(plan.inputs) > 1 and problem.totals.centred and problem.dof(estimate) > 1
    if not (surprising and _is_exact(problem, estimate)):
        return None
    return (
        f"{quoted(plan.target.predicted.label)} is an exact line in its features. It may be an "
        "identity, such as a total beside its parts, and not a prediction."
    )


def _drivers(problem: Problem, estimate: Estimate, assessment: Assessment) -> str | None:
    drivers = assessment.sums.influence.drivers if assessment.sums else []
    if not (drivers and estimate.is_least_squares and problem.passes):
        return None
    rows = named_rows(problem.passes.table, [position for _, position in drivers])
    advice = "" if problem.absorbed or estimate.is_robust else ROBUST_ADVICE
    subject = "One row drives" if len(rows) == 1 else "A few rows drive"
    return (
        f"{subject} the fit, far from what the others suggest: {listed(rows)}. "
        f"Check for a typing error or a special case{advice}."
    )


def _in_the_residuals(
    problem: Problem, estimate: Estimate, evidence: Evidence
) -> Iterator[str | None]:
    plan, inverse_gram = problem.plan, estimate.solution.inverse_gram
    low, high = problem.totals.ends
    yield patterns.growing_spread(evidence)
    yield patterns.runs_in_time(evidence)
    yield patterns.capped_target(evidence, low, high)
    is_plain = estimate.is_least_squares and plan.intercept and not problem.absorbed
    if is_plain and inverse_gram and len(plan.features) > 1:
        places = problem.design.feature_places
        squares = problem.deviations[places] ** 2 * problem.totals.weight
        yield patterns.too_alike(plan, inverse_gram.factor[places], squares)


def _on_the_shape(
    problem: Problem,
    estimate: Estimate,
    assessment: Assessment,
    options: Options,
    evidence: Evidence,
) -> str | None:
    """What the line cannot follow, with a remedy if there is one that is sure to help."""
    is_straight = estimate.solution.inverse_gram and estimate.method.degree == 1
    curve = patterns.curvature(evidence) if is_straight else None
    has_few_rows = problem.totals.observations < _ROWS_FOR_A_SHAPE
    if curve and options.has_formula:
        return f"{curve} Try a poly() of it in the formula."
    if curve and has_few_rows:
        return curve + " Try --degree 2." * (len(problem.plan.features) <= 2)
    if options.shape == "auto" or options.has_formula or has_few_rows or problem.groups:
        return curve
    # A large table, or an array, is seldom read about, so it is looked into only on a suspicion.
    passes = problem.passes
    is_cheap = passes is not None and passes.all_sampled and passes.sample.batch.matrix is None
    if not (curve or is_cheap or patterns.growing_spread(evidence)):
        return None
    from leastwrong.shaping.ground import search_would_help

    if not (curve and not problem.plan.time) and not search_would_help(problem, assessment):
        return curve
    in_place = f" in place of {listed(options.for_a_line)}" if options.for_a_line else ""
    seen = curve or "The misses show a pattern that these terms cannot follow."
    return f"{seen} Try --shape auto{in_place}."
