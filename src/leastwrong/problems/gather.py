"""Read a table into a problem. The sample is only a hint: the pass checks all that it decided."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

from leastwrong.errors import LeastwrongError, TooFewRowsError
from leastwrong.moments.moments import Moments, Shift
from leastwrong.problems.first_pass import Seen, check_sums, first_pass
from leastwrong.problems.options import Options
from leastwrong.problems.passes import Passes
from leastwrong.problems.problem import SQUARE_TERMS, Problem
from leastwrong.problems.route import Route, asked_split, choose_route, keeps_rows, size_of
from leastwrong.problems.sample import stride_for
from leastwrong.problems.totals import Totals
from leastwrong.splits.split import WHOLE, Split
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table
from leastwrong.terms.blocks import levels_of
from leastwrong.terms.calibrate import calibrated, corrected, design_shift, shift_for
from leastwrong.terms.design import Design
from leastwrong.terms.fills import with_true_fills
from leastwrong.terms.plan import Plan
from leastwrong.terms.planning import Planned
from leastwrong.wording import counted, quoted

_MOST_ATTEMPTS = 6


@dataclass(frozen=True)
class Intake:
    """What reading left out and assumed."""

    dropped: int
    blanks: Counter[str]  # by column, where rows were left out
    notes: list[str]

    @classmethod
    def of(cls, table: Table, plan: Plan, seen: Seen, notes: list[str]) -> Intake:
        return cls(seen.rows - seen.moments.count, seen.blanks, table.notes(plan.names) + notes)


class _Attempt(NamedTuple):
    """All that a pass must know beforehand."""

    plan: Plan
    shift: Shift
    route: Route


def gather(
    table: Table,
    planned: Planned,
    options: Options,
    assessed: bool = True,
    split: Split | None = None,
) -> tuple[Problem, Intake]:
    """A problem that is only solved, and never `assessed`, needs no sample and only one row.

    `split` is for a caller that has already found how the rows must be tested.
    """
    if keeps_rows(table, planned.plan, options) and not options.absorbs:
        return gather_rows(table, planned, options, assessed, split)
    return gather_sums(table, planned, options, assessed, split)


def gather_sums(
    table: Table, planned: Planned, options: Options, assessed: bool, split: Split | None = None
) -> tuple[Problem, Intake]:
    """A problem that has moments, to which more rows can be added, unless it is far too wide."""
    if len(planned.plan.features) > SQUARE_TERMS:
        return gather_rows(table, planned, options, assessed, split)
    sample = table.sample(planned.plan.names)
    plan = calibrated(planned.plan, sample)
    asked = split or asked_split(table, planned.plan, options)
    inputs = plan.reading(sample, strict=False)
    labels = tuple(tuple(levels_of(term, inputs).labels) for term in plan.grouped)
    route = choose_route(plan, size_of(plan, table.rows, labels), options, asked)
    attempt = _Attempt(plan, shift_for(plan, sample), route)
    stride = stride_for(table.rows, plan, options, assessed)

    for attempts in range(1, _MOST_ATTEMPTS + 1):
        plan, shift, route = attempt
        seen = first_pass(table, plan, shift, route.split, stride, planned.unverified)
        foreseen = table.sampled_whole and seen.moments.count == table.rows and not plan.weights
        if foreseen or attempts == _MOST_ATTEMPTS:
            break
        attempt = _mended(attempt, seen, sample, options, asked)
        if attempt.shift is shift and attempt.route.split in (route.split, WHOLE):
            route = attempt.route
            break

    _check_rows(table, plan, seen, fewest=2 if assessed else 1)
    problem = summed(plan, seen.moments if route.split.folds > 1 else seen.moments.pooled(), route)
    return _rereadable(problem, table, seen), Intake.of(table, plan, seen, planned.notes)


def _mended(
    attempt: _Attempt, seen: Seen, sample: Batch, options: Options, asked: Split | None
) -> _Attempt:
    """The attempt that suits what the pass found. Its shift is new if the sums must be too."""
    plan, moments = attempt.plan, seen.moments
    if plan.keeps_blanks and (gappy := sorted(seen.blanks.keys() & set(plan.inputs))):
        plan = calibrated(plan.keeping_blanks(dict.fromkeys(gappy, 0.0)), sample)
        return _Attempt(plan, shift_for(plan, sample), attempt.route)
    if not moments.count:
        return attempt
    route = choose_route(plan, size_of(plan, moments.count, moments.labels), options, asked)
    plan, shift = corrected(plan, moments, sample) or (plan, attempt.shift)
    return _Attempt(plan, shift, route)


def summed(plan: Plan, moments: Moments, route: Route) -> Problem:
    """The problem that these moments make, as yet with no rows to read again."""
    check_sums(moments)
    plan, moments = with_true_fills(plan, moments)
    design, shift = Design.of(plan, moments.levels), design_shift(plan, moments.shift)
    return route.form(design, shift, route.split, Totals(plan, moments, shift), moments, None)


def gather_rows(
    table: Table, planned: Planned, options: Options, assessed: bool, split: Split | None
) -> tuple[Problem, Intake]:
    from leastwrong.problems.kept_rows import keep_rows
    from leastwrong.problems.operator import KeptRows

    sample = table.sample(planned.plan.names)
    plan = calibrated(planned.plan, sample)
    plan = replace(plan, sparse=True) if sample.is_sparse and plan.plain else plan
    size = size_of(plan, table.rows, ((),) * len(plan.grouped))
    asked = split or asked_split(table, plan, options)
    split = choose_route(plan, size, options, asked, (KeptRows,)).split
    if plan.grouped:
        raise LeastwrongError(
            f"Categories cannot be fitted beside more than {SQUARE_TERMS:,} numeric features. "
            "Use fewer features, or pass one sparse matrix with the levels as columns."
        )
    design, shift = Design(plan), design_shift(plan, shift_for(plan, sample))
    rows, shift, seen = keep_rows(
        table, design, shift, split, stride_for(table.rows, plan, options, assessed)
    )
    _check_rows(table, plan, seen, fewest=2 if assessed else 1)
    check_sums(seen.moments)
    problem = KeptRows(design, shift, split, Totals(plan, seen.moments, shift), None, None, rows)
    return _rereadable(problem, table, seen), Intake.of(table, plan, seen, planned.notes)


def passes_over(problem: Problem, table: Table, seen: Seen) -> Passes:
    return Passes(
        table,
        problem.design,
        problem.shift,
        problem.split,
        seen.sample,
        all_sampled=seen.sample.batch.size == seen.rows,
        rows=seen.rows,
        usable=seen.moments.count,
        absorbed_count=problem.absorbed_count,
    )


def _rereadable(problem: Problem, table: Table, seen: Seen) -> Problem:
    return replace(problem, passes=passes_over(problem, table, seen))


def _check_rows(table: Table, plan: Plan, seen: Seen, fewest: int) -> None:
    moments = seen.moments
    if (moments.weight if plan.counts else moments.count) >= fewest:
        return
    cause, fix = f"has {counted(seen.rows, 'row')}", "Add more rows."
    if seen.rows > moments.count:
        cause, fix = f"{cause}, of which {moments.count} can be used", "Too many weights are zero."
    if seen.blanks:
        name, count = seen.blanks.most_common(1)[0]
        fix = f"{quoted(name)} is blank in {counted(count, 'row')}: fill it in, or do without it."
    raise TooFewRowsError(
        f"A fit needs at least {counted(fewest, 'row')}, and {table.name} {cause}. {fix}"
    )
