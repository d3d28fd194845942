"""From a plan to its line: gather, tune, solve and assess."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from leastwrong.errors import TooFewRowsError
from leastwrong.holdout.assessment import assess
from leastwrong.holdout.tuning import tune
from leastwrong.problems.gather import Intake, gather
from leastwrong.problems.options import Options
from leastwrong.problems.problem import Problem
from leastwrong.results.lazy import LazyResult
from leastwrong.results.result import History
from leastwrong.splits.split import Split
from leastwrong.tables.table import Table
from leastwrong.tables.views import with_blanks
from leastwrong.terms.blocks import levels_of
from leastwrong.terms.planning import Planned
from leastwrong.wording import counted, quoted

if TYPE_CHECKING:
    from leastwrong.problems.groups import Groups
    from leastwrong.terms.roster import Membership

_FEW_GROUPS, _FEW_TERMS = 50, 200


@dataclass(frozen=True)
class Labelled:
    """A table, and what its rows belong to. A row that lacks a label has lost its target."""

    table: Table
    groups: tuple[Groups, ...] = ()
    absorbed: tuple[Membership, ...] = ()
    blanks: tuple[tuple[str, int], ...] = ()  # how many rows each label cost


def labelled(table: Table, planned: Planned) -> Labelled:
    if not (planned.groups or planned.absorbed):
        return Labelled(table)
    from leastwrong.problems.groups import Groups
    from leastwrong.terms.roster import memberships

    members = memberships(table, [*([name] for name in planned.groups), *planned.absorbed])
    of_groups, absorbed = members[: len(planned.groups)], members[len(planned.groups) :]
    groups = tuple(Groups.of(own, blanks_apart=planned.found_groups) for own in of_groups)
    blanks, is_blank = [], np.zeros(len(members[0].codes), bool)
    for roster, codes in absorbed if planned.found_groups else members:
        if codes.min(initial=0) < 0:
            blanks.append((roster.name, int(np.count_nonzero((codes < 0) & ~is_blank))))
            is_blank |= codes < 0
    if blanks:
        if np.count_nonzero(~is_blank) < 2:
            name, count = max(blanks, key=lambda blank: blank[1])
            raise TooFewRowsError(
                f"{quoted(name)} is blank in {counted(count, 'row')}, which leaves too few to fit. "
                "Fill it in, or do without it."
            )
        table = with_blanks(
            table, planned.plan.target.predicted.inputs[0], np.flatnonzero(is_blank)
        )
    return Labelled(table, groups, tuple(absorbed), tuple(blanks))


def fit_line(rows: Labelled, planned: Planned, options: Options, split: Split | None) -> LazyResult:
    """`split` is for series in time. Otherwise any groups are held out, where they can be."""
    if split is None and rows.groups and not planned.has_named_time:
        plan = planned.plan
        planned = replace(planned, plan=replace(plan, time=None))
        if options.holdout != "loo" and not _knows_its_groups(rows, planned):
            split = _held_out(rows, planned, options)
    line = _fit(rows, planned, options, split)
    held_out, may_be_nested = line.assessment.held_out, rows.groups or rows.absorbed
    is_by_group_or_time = held_out.split is not None and not held_out.split.exchangeable
    if (
        may_be_nested
        and is_by_group_or_time
        and 2 * held_out.refused.count > _scored_rows(line.problem)
    ):
        # Most of the held-out rows had a level of their own, so they must be tested one by one.
        return _fit(rows, replace(planned, plan=replace(planned.plan, time=None)), options, None)
    return line


def _held_out(rows: Labelled, planned: Planned, options: Options) -> Split:
    """Few groups are left out one at a time, if that is cheap: losing a tenth of them tells."""
    from leastwrong.splits.by_group import ByGroup

    groups, plan = rows.groups[0], planned.plan
    sample = plan.reading(rows.table.sample(plan.names), strict=False)
    terms = len(plan.features) + sum(len(levels_of(t, sample).labels) for t in plan.grouped)
    is_cheap = terms <= _FEW_TERMS and not (options.method.tuned or rows.absorbed)
    if is_cheap and groups.count <= _FEW_GROUPS:
        return ByGroup(groups.codes, groups.count, most_folds=groups.count)
    return ByGroup(groups.codes, groups.count)


def _knows_its_groups(rows: Labelled, planned: Planned) -> bool:
    """Whether the model has an effect for each group, and so no prediction for a new one."""
    groups = rows.groups[0]
    absorbed = (groups.holds(codes, roster.size, None) for roster, codes in rows.absorbed)
    return groups.name in planned.plan.categories or any(absorbed)


def _scored_rows(problem: Problem) -> int:
    rows = problem.totals.fold_rows
    return sum(int(rows[trial.scored]) for trial in problem.split.trials(rows))


def _fit(rows: Labelled, planned: Planned, options: Options, split: Split | None) -> LazyResult:
    problem, intake = gather(rows.table, planned, options, split=split)
    problem, intake = replace(problem, groups=rows.groups), _blamed(intake, rows, planned)
    if rows.absorbed:
        from leastwrong.problems.within import absorbing

        problem = absorbing(problem, rows.absorbed, needs_leverage=options.errors == "hc3")
    problem, tuning = tune(problem, options)
    estimate = problem.solve(tuning.method)
    if options.robust:
        from leastwrong.results.robust import robust_result

        return robust_result(problem, estimate, intake, options, _history(rows.table))
    assessment = assess(problem, estimate, tuning, options)
    history = _history(rows.table)
    return LazyResult(problem, estimate, assessment, intake, options, history, tuning.degrees)


def _history(table: Table) -> History:
    return History(files=tuple(digest for _, digest in table.digests()))


def _blamed(intake: Intake, rows: Labelled, planned: Planned) -> Intake:
    """Some of the rows that seemed to have no target had it taken away."""
    if not (rows.blanks or planned.set_aside):
        return intake
    labels, target = Counter(dict(rows.blanks)), planned.plan.target.predicted.inputs[0]
    taken = Counter({target: labels.total() + planned.set_aside})
    blanks = intake.blanks - taken + labels
    return replace(intake, dropped=intake.dropped - planned.set_aside, blanks=blanks)
