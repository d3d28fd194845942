"""A plain line for each of many groups, all fitted side by side from their sums."""

from dataclasses import replace
from functools import reduce

import numpy as np

from leastwrong.holdout.stacked import measure
from leastwrong.moments.moments import Array, Indices, Shift
from leastwrong.moments.stack import Stack, stack_of
from leastwrong.notes.rows import on_blanks
from leastwrong.prediction.stacked_lines import StackedLines
from leastwrong.problems.gather import gather
from leastwrong.problems.options import Options
from leastwrong.solvers.stacked import solve_stack
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table
from leastwrong.terms.blocks import block_to_fit
from leastwrong.terms.calibrate import calibrated, shift_for
from leastwrong.terms.plan import Plan
from leastwrong.terms.planning import Planned
from leastwrong.terms.roster import Membership
from leastwrong.wording import quoted

_MOST_COLUMNS, _MOST_CELLS = 60, 100_000_000
_ROWS_AT_A_TIME = 250_000  # if their columns must be computed


def can_stack(planned: Planned, options: Options, groups: int) -> bool:
    plan, method, width = planned.plan, options.method, len(planned.plan.dense)
    if method.penalised or method.tuned or method.descent or options.robust or planned.groups:
        return False
    if options.shape != "line" or options.errors != "classical" or options.holdout == "kfold":
        return False
    if plan.grouped or plan.offsets or plan.smooths or planned.absorbed or planned.has_named_time:
        return False
    return width <= _MOST_COLUMNS and groups * (1 + width) ** 2 <= _MOST_CELLS


@np.errstate(all="ignore")
def fit_stacked(
    table: Table, planned: Planned, options: Options, members: Membership, grouped_rows: int
) -> tuple[StackedLines, list[str]]:
    """The lines, and the notes on them. So many of the table's rows have a group."""
    codes, count, notes = members.codes, members.roster.size, []
    sample = table.sample(planned.plan.names)
    plan = calibrated(planned.plan, sample)
    sums = _summed(table, plan, codes, *_for_every_group(plan, shift_for(plan, sample), count))
    if sums.rows.sum() < grouped_rows or not np.isfinite(sums.cross).all() or not plan.plain:
        # One fit of all the rows finds the blanks and the faults, and checks what the sample said.
        untested = replace(options, holdout="none")
        problem, intake = gather(table, replace(planned, notes=[]), untested, assessed=False)
        assert problem.moments is not None
        plan, notes = problem.plan, list(on_blanks(problem.plan, intake))
        sums = _summed(table, plan, codes, *_for_every_group(plan, problem.moments.shift, count))

    solution = solve_stack(sums, len(plan.features), plan.intercept)
    has_rows = sums.observations(plan.counts) > solution.rank
    if plan.intercept and (has_rows & ~solution.is_sound).any():
        # A group far from the others keeps its digits about an origin of its own.
        own = Shift.around(*np.nan_to_num([sums.means, sums.low, sums.high], posinf=0, neginf=0))
        sums = _summed(table, plan, codes, own.origin, sums.exponent)
        solution = solve_stack(sums, len(plan.features), plan.intercept)

    measured = measure(table, plan, codes, sums, solution)
    if options.holdout == "none":
        measured = measured._replace(holdout_rmse=np.full(count, np.nan))
    elif plan.time:
        time = quoted(plan.time)
        notes.append(f"So many groups were each tested row by row, and not forward in {time}.")
    return StackedLines(plan, sums, solution, has_rows & solution.is_sound, measured), notes


def _for_every_group(plan: Plan, shift: Shift, count: int) -> tuple[Array, Indices]:
    return np.repeat(shift.origin[:, None] * plan.intercept, count, axis=1), shift.exponent


def _summed(table: Table, plan: Plan, codes: Indices, origins: Array, exponent: Indices) -> Stack:
    def of_part(batch: Batch) -> Stack:
        return stack_of(block_to_fit(plan, batch), batch.own(codes), origins, exponent)

    @np.errstate(all="ignore")
    def of_batch(batch: Batch) -> Stack:
        step = batch.size if plan.plain else max(_ROWS_AT_A_TIME, 8 * origins.shape[1])
        return reduce(Stack.merge, map(of_part, batch.split(step)))

    return table.reduce(plan.names, of_batch, Stack.merge)
