"""What to say of a fit whose rows come in groups, or whose categories are absorbed."""

from collections.abc import Iterator, Mapping

import numpy as np

from leastwrong.holdout.held_out import HeldOut
from leastwrong.problems.options import Errors
from leastwrong.problems.problem import Problem
from leastwrong.wording import counted, listed, quoted

_FEW_GROUPS, _GROUPS_A_TERM = 20, 4
_NEARLY_ALL = 0.8


def on_groups(problem: Problem, held_out: HeldOut, errors: Errors) -> Iterator[str]:
    if not problem.groups:
        return
    name, split = quoted(problem.groups[0].name), held_out.split
    if split is not None and split.method == "groups":
        yield f"Tested on whole groups: the miss and the ranges are for a new {name}."
    elif split is not None:
        yield f"The miss and the ranges are for more rows of a known {name}."
    if errors == "clustered" and min((counts := problem.group_counts).values()) > 1:
        by = listed(f"{quoted(name)} ({counted(n, 'group')})" for name, n in counts.items())
        is_few = min(counts.values()) < max(_FEW_GROUPS, _GROUPS_A_TERM * len(problem.plan.terms))
        caution = " With so few groups for the terms, they tend to be too small." * is_few
        yield f"Standard errors are clustered by {by}.{caution}"


def on_missing_errors(std_errors: Mapping[str, float | None], problem: Problem) -> Iterator[str]:
    has_intercept = problem.plan.intercept and not problem.absorbed
    names = list(std_errors)[not has_intercept :]
    if lacking := [quoted(name) for name in names if std_errors[name] is None]:
        yield f"The groups are too few to give {listed(lacking, 3)} a clustered standard error."


def on_absorbed(problem: Problem) -> Iterator[str]:
    for own in problem.absorbed:
        if (levels := int(np.count_nonzero(own.weights))) > _NEARLY_ALL * problem.totals.rows:
            yield (
                f"{quoted(own.roster.name)} is absorbed as {counted(levels, 'level')}, nearly one "
                "for each row. If it is an amount, put it before the |."
            )
    if problem.singletons:
        yield (
            f"The standard errors do not count {counted(problem.singletons, 'row')} that the "
            "absorbed categories fit exactly, for having a level alone."
        )
