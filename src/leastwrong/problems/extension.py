"""Add a table's rows to the moments of earlier ones, which are not read again."""

from typing import NamedTuple

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.moments.moments import Moments
from leastwrong.problems.factorised import Factorised
from leastwrong.problems.first_pass import Seen, first_pass
from leastwrong.problems.gather import Intake, passes_over, summed
from leastwrong.problems.options import Options
from leastwrong.problems.passes import Passes
from leastwrong.problems.problem import Problem
from leastwrong.problems.route import choose_route, size_of
from leastwrong.splits.split import WHOLE
from leastwrong.tables.names import find_column
from leastwrong.tables.table import Table
from leastwrong.terms.calibrate import shift_for
from leastwrong.terms.fills import with_markers, with_new_blanks
from leastwrong.terms.plan import Plan
from leastwrong.wording import counted


class Extension(NamedTuple):
    problem: Problem  # of all the rows, so it cannot read them again
    intake: Intake
    plan: Plan  # that the new rows were read by, whose stand-ins the problem has since moved
    old: Moments  # of that plan's columns
    new: Seen
    new_rows: Passes


def gather_more(table: Table, plan: Plan, old: Moments, options: Options) -> Extension:
    """`options` ask for no held-out test, and leave nothing to tune."""
    seen = _read(table, plan)
    if plan.keeps_blanks and (gappy := seen.blanks.keys() & set(plan.inputs)):
        narrow, plan = plan, with_new_blanks(plan, old, gappy)
        old, seen = with_markers(old, narrow, plan), _read(table, plan)
    if not seen.moments.count:
        raise LeastwrongError(
            f"{table.name} has {counted(seen.rows, 'row')}, and none is complete, "
            "so there is nothing to add. Fill in the blanks."
        )
    with np.errstate(all="ignore"):
        moments = old.merge(seen.moments)
        size = size_of(plan, moments.count, moments.labels)
        problem = summed(plan, moments, choose_route(plan, size, options, None))
    new_rows = passes_over(problem, table, seen)
    if not (options.method.ridge or options.method.lasso):
        _check_digits(problem, new_rows)
    return Extension(problem, Intake.of(table, plan, seen, []), plan, old, seen, new_rows)


def _read(table: Table, plan: Plan) -> Seen:
    for name in plan.names:
        find_column(name, table.columns, table.name)
    return first_pass(table, plan, shift_for(plan, table.sample(plan.names)), WHOLE, stride=0)


def _check_digits(problem: Problem, new_rows: Passes) -> None:
    rows_to_spare = problem.totals.rows >= 2 * problem.design.size
    if (
        isinstance(problem, Factorised)
        and rows_to_spare
        and not problem.tells_terms_apart(new_rows)
    ):
        raise LeastwrongError(
            "The terms are so alike that adding rows to their sums would lose most of the digits. "
            "Fit all the rows at once."
        )
