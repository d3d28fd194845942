"""A model for each group of rows.

Many plain lines are fitted side by side, from sums that one pass gathers. Any other fit, and any
group that those sums cannot solve well, takes the usual steps on its own rows.
"""

import operator
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from leastwrong.errors import LeastwrongError, RowError, TooFewRowsError
from leastwrong.fits.one import fit_one
from leastwrong.holdout.stacked import measure
from leastwrong.moments.moments import Array, Indices, Mask, Shift
from leastwrong.moments.stack import Stack, stack_of
from leastwrong.notes.rows import on_blanks
from leastwrong.prediction.by_group import rows_by_group
from leastwrong.prediction.stacked_lines import StackedLines
from leastwrong.problems.gather import gather
from leastwrong.problems.options import Options
from leastwrong.results.collection import Collection
from leastwrong.results.result import Result
from leastwrong.solvers.stacked import solve_stack
from leastwrong.tables.batch import Batch, stack
from leastwrong.tables.progress import progress
from leastwrong.tables.table import Table
from leastwrong.tables.views import Kept, for_many_passes
from leastwrong.terms.blocks import block_to_fit
from leastwrong.terms.calibrate import calibrated, shift_for
from leastwrong.terms.plan import Plan
from leastwrong.terms.planning import Planned
from leastwrong.terms.roster import memberships
from leastwrong.wording import counted, quoted

_MOST_GROUPS, _MOST_APART = 2_000_000, 20_000
_MOST_STACKED_TERMS, _MOST_STACKED_CELLS = 60, 100_000_000
# So few groups of so few rows are quick to fit apart, which gives each its findings too.
_FEW_GROUPS, _FEW_ROWS = 50, 100_000
_DATED_GROUPS = 1_000  # and up to so many are worth that for the sake of a forward test
_ROWS_AT_A_TIME = 250_000  # if their columns must be computed


def fit_by_group(table: Table, planned: Planned, options: Options) -> Collection:
    assert planned.by is not None
    labels = [*planned.groups, *(name for names in planned.absorbed for name in names)]
    names = list(dict.fromkeys([*planned.plan.names, *labels]))
    table = for_many_passes(table, [*names, planned.by])
    [(roster, codes)] = memberships(table, [[planned.by]])
    if not 0 < roster.size <= _MOST_GROUPS:
        raise LeastwrongError(
            f"--by takes 1 to {_MOST_GROUPS:,} groups, and {quoted(planned.by)} has "
            f"{roster.size:,}. Choose another column."
        )
    notes = [*table.notes([*names, planned.by]), *planned.notes]
    if blanks := int(np.count_nonzero(codes < 0)) if codes.min() < 0 else 0:
        notes.append(f"Left out {counted(blanks, 'row')} with a blank in {quoted(planned.by)}.")
    lines, wanted, plan = None, np.arange(roster.size), planned.plan
    if _stacks(planned, options, roster.size, len(codes)):
        lines, more = _stacked(table, planned, options, codes, roster.size, len(codes) - blanks)
        has_rows = lines.observations > lines.solution.rank
        wanted, plan, notes = np.flatnonzero(has_rows & ~lines.has_line), lines.plan, notes + more
    if len(wanted) > _MOST_APART:
        raise LeastwrongError(
            f"{len(wanted):,} groups would each need a fit of their own, and the limit is "
            f"{_MOST_APART:,}. More can be fitted as plain lines in numbers that are not alike, "
            "with no other option."
        )
    own = replace(planned, by=None, notes=[], unverified=())
    if not _is_small(roster.size, len(codes)):  # each group would read the identifiers anew
        own = replace(own, unused_identifiers=())
    apart, failures = _fitted_apart(table, names, own, options, codes, wanted)
    absorbed = [name for names in planned.absorbed for name in names]
    plan = plan.absorbing([table.columns[name] for name in (planned.by, *absorbed)])
    found = Collection(plan, roster, lines, apart, failures, len(codes), notes)
    if not len(found.fitted):
        cause = next(iter(failures.values()), None)
        raise LeastwrongError(
            f"No {quoted(planned.by)} could be fitted. "
            + (cause or "Each has too few rows for its terms: use fewer, or drop --by.")
        )
    return found


def _stacks(planned: Planned, options: Options, groups: int, rows: int) -> bool:
    plan, method, width = planned.plan, options.method, len(planned.plan.dense)
    if method.penalised or method.tuned or method.descent or options.robust or planned.groups:
        return False
    if options.shape != "line" or options.errors != "classical" or options.holdout == "kfold":
        return False
    if plan.grouped or plan.offsets or plan.smooths or planned.absorbed or planned.has_named_time:
        return False
    if width > _MOST_STACKED_TERMS or groups * (1 + width) ** 2 > _MOST_STACKED_CELLS:
        return False
    return not (_is_small(groups, rows) or (plan.time and groups <= _DATED_GROUPS))


def _is_small(groups: int, rows: int) -> bool:
    return groups <= _FEW_GROUPS and rows <= _FEW_ROWS


@np.errstate(all="ignore")
def _stacked(
    table: Table, planned: Planned, options: Options, codes: Indices, count: int, grouped_rows: int
) -> tuple[StackedLines, list[str]]:
    sample, notes = table.sample(planned.plan.names), []
    plan = calibrated(planned.plan, sample)
    sums = _summed(table, plan, codes, *_shared_origins(plan, shift_for(plan, sample), count))
    if sums.rows.sum() < grouped_rows or not np.isfinite(sums.cross).all() or not plan.plain:
        # One fit of all the rows finds the blanks and the faults, and checks what the sample said.
        untested = replace(options, holdout="none")
        problem, intake = gather(table, replace(planned, notes=[]), untested, assessed=False)
        assert problem.moments is not None
        plan, notes = problem.plan, list(on_blanks(problem.plan, intake))
        sums = _summed(table, plan, codes, *_shared_origins(plan, problem.moments.shift, count))
    solution, observations = (
        solve_stack(sums, len(plan.features), plan.intercept),
        sums.cross[0, 0] if plan.counts else sums.rows,
    )
    if plan.intercept and (~solution.is_sound & (observations > solution.rank)).any():
        # A group far from the others keeps its digits about an origin of its own.
        own = Shift.around(*np.nan_to_num([sums.means, sums.low, sums.high], posinf=0, neginf=0))
        sums = _summed(table, plan, codes, own.origin, sums.exponent)
        solution = solve_stack(sums, len(plan.features), plan.intercept)
    measured = measure(table, plan, codes, sums, solution)
    if options.holdout == "none":
        measured = measured._replace(holdout_rmse=np.full(count, np.nan))
    elif plan.time:
        notes.append(
            f"So many groups were each tested row by row, and not forward in {quoted(plan.time)}."
        )
    has_line = solution.is_sound & (observations > solution.rank)
    return StackedLines(plan, sums, solution, has_line, measured), notes


def _shared_origins(plan: Plan, shift: Shift, count: int) -> tuple[Array, Indices]:
    return np.repeat(shift.origin[:, None] * plan.intercept, count, axis=1), shift.exponent


def _summed(table: Table, plan: Plan, codes: Indices, origins: Array, exponent: Indices) -> Stack:
    def of_part(batch: Batch) -> Stack:
        block = block_to_fit(plan, batch)
        return stack_of(block, codes[batch.start :][: batch.size], origins, exponent)

    @np.errstate(all="ignore")
    def of_batch(batch: Batch) -> Stack:
        step = batch.size if plan.plain else max(_ROWS_AT_A_TIME, 8 * origins.shape[1])
        return reduce(Stack.merge, map(of_part, batch.split(step)))

    return table.reduce(plan.names, of_batch, Stack.merge)


def _fitted_apart(
    table: Table,
    names: list[str],
    planned: Planned,
    options: Options,
    codes: Indices,
    wanted: Indices,
) -> tuple[dict[int, Result], dict[int, str]]:
    """Each group's result, or else why it has none."""
    results: dict[int, Result] = {}
    failures: dict[int, str] = {}
    if not len(wanted):
        return results, failures
    is_wanted = np.isin(codes, wanted)
    positions, batch = (
        np.flatnonzero(is_wanted),
        stack(table.reduce(names, partial(_among, is_wanted), operator.add)),
    )
    with progress("Fitting each group", len(wanted)) as advance:
        for done, (code, rows) in enumerate(rows_by_group(codes[positions], wanted), 1):
            own = Kept(table, batch.take(rows), positions[rows])
            try:
                result = fit_one(own, planned, options)
            except RowError as error:
                raise error.at(own.locate([error.position])[0]) from None
            except TooFewRowsError:
                pass
            except LeastwrongError as error:
                failures[code] = str(error)
            else:
                if _has_rows_to_spare(result):
                    results[code] = result
            advance(done)
    return results, failures


def _has_rows_to_spare(result: Result) -> bool:
    """Without them a plain line passes through every row, and knows nothing of its misses."""
    figures = result.figures
    if figures.statistics.dof is not None:
        return figures.statistics.dof > 0
    is_penalised = figures.shape == "shaped" or figures.ridge or figures.lasso
    return bool(is_penalised or figures.rows > len(figures.coefficients) + 1)


def _among(is_wanted: Mask, batch: Batch) -> list[Batch]:
    return [batch.take(np.flatnonzero(is_wanted[batch.start :][: batch.size]))]
