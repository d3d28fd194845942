"""The findings: what is suspect about a fit."""

from __future__ import annotations

import re
from collections.abc import Iterator

from leastwrong.assess import findings
from leastwrong.assess.findings import Evidence
from leastwrong.estimating.judging import Judged
from leastwrong.estimating.solving import Solved
from leastwrong.tables.table import Table
from leastwrong.wording import listed, quoted, rounded

_OVERFIT = 1.5  # times the fitted miss


def places(table: Table, positions: list[int]) -> list[str]:
    """A line needs no file's name after it. A sheet's row does, to tell it from the table's."""
    ending = re.compile(rf"(?<=\(line )([0-9,]+) of {re.escape(table.name)}\)")
    return [ending.sub(r"\1)", place) for place in table.locate(positions)]


def doubts(solved: Solved, judged: Judged, target: str) -> list[str]:
    found: list[str | None] = [*_on_unseen_rows(solved, judged, target)]
    if (evidence := judged.evidence()) is None:
        found.append(_exact_line(solved, target))
    elif solved.run is None or solved.run.outcome == "converged":  # or the misses show only that
        found += [_drivers(solved, judged), *_in_the_misses(solved, evidence, target)]
    return list(filter(None, found))


def _on_unseen_rows(solved: Solved, judged: Judged, target: str) -> Iterator[str]:
    held, fitted, baseline = judged.held.rmse, judged.rmse, judged.held.baseline
    if held is None or fitted is None or not baseline or held <= 1e-9 * baseline:
        return
    size = solved.survey.design.size
    # On a handful of rows even a straight line misses new ones by half as much again.
    if held > (_OVERFIT if size > 3 else 2) * fitted:
        drift = ", or the pattern drifts over time" * (solved.method == "forward")
        ridge = "--ridge auto" if solved.survey.route.solver == "square" else "a --ridge penalty"
        remedy = "--degree auto" if solved.degree > 1 else f"more rows, fewer features or {ridge}"
        yield (
            f"The fit looks overfit{drift}: it misses unseen rows by {rounded(held)} but its own "
            f"by only {rounded(fitted)}. Try {remedy}."
        )
    if held > 0.98 * baseline and size > 1:
        yield f"On unseen rows the fit does no better than guessing the average {quoted(target)}."


def _exact_line(solved: Solved, target: str) -> str | None:
    totals = solved.survey.totals
    several = len(solved.survey.plan.inputs) > 1 and totals.centred and solved.dof > 1
    if not several or solved.solution.rss[0] > 1e-20 * totals.total:
        return None
    return (
        f"{quoted(target)} is an exact line in its features. It may be an identity, such as a "
        "total beside its parts, and not a prediction."
    )


def _drivers(solved: Solved, judged: Judged) -> str | None:
    passes = solved.survey.passes
    if not (judged.sums and judged.sums.drivers and solved.is_least_squares and passes):
        return None
    rows = places(passes.table, [position for _, position in judged.sums.drivers])
    subject = "One row drives" if len(rows) == 1 else "A few rows drive"
    return (
        f"{subject} the fit, far from what the others suggest: {listed(rows)}. "
        "Check for a typing error or a special case."
    )


def _in_the_misses(solved: Solved, evidence: Evidence, target: str) -> Iterator[str | None]:
    survey, spread = solved.survey, solved.solution.spread
    plan, moments = survey.plan, survey.moments
    if spread is not None and solved.degree == 1:
        yield findings.curvature(evidence)
    low, high = (float(end[survey.own_column]) for end in (moments.low, moments.high))
    yield findings.growing_spread(evidence, target, low > 0)
    yield findings.runs_in_time(evidence)
    yield findings.capped_target(evidence, target, low, high)
    if solved.is_least_squares and spread and len(plan.features) > 1 and plan.intercept:
        squares = moments.variance[: len(plan.features)] * survey.totals.weight
        yield findings.too_alike(survey.design, spread, squares)
