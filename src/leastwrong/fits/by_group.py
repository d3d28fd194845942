"""A model for each group of rows.

Many plain lines are fitted side by side, from sums that one pass gathers. Any other fit, and any
group that those sums cannot solve well, takes the usual steps on its own rows.
"""

import operator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from leastwrong.errors import LeastwrongError, RowError, TooFewRowsError
from leastwrong.fits.one import fit_one
from leastwrong.fits.stacked import can_stack, fit_stacked
from leastwrong.moments.moments import Indices, Mask
from leastwrong.prediction.by_group import rows_by_group
from leastwrong.problems.options import Options
from leastwrong.results.collection import Collection
from leastwrong.results.result import Result
from leastwrong.tables.batch import Batch, stack
from leastwrong.tables.progress import progress
from leastwrong.tables.table import Table
from leastwrong.tables.views import Kept, for_many_passes
from leastwrong.terms.planning import Planned
from leastwrong.terms.roster import memberships
from leastwrong.wording import counted, quoted

_MOST_GROUPS, _MOST_APART = 2_000_000, 20_000
# So few groups of so few rows are quick to fit apart, which gives each its findings too.
_FEW_GROUPS, _FEW_ROWS = 50, 100_000
_DATED_GROUPS = 1_000  # and up to so many are worth that for the sake of a forward test


def fit_by_group(table: Table, planned: Planned, options: Options) -> Collection:
    by = planned.by
    assert by is not None
    table = for_many_passes(table, planned.names)
    [members] = memberships(table, [[by]])
    roster, codes = members
    _check_count(by, roster.size)
    notes = [*table.notes(planned.names), *planned.notes]
    if blanks := int(np.count_nonzero(codes < 0)):
        notes.append(f"Left out {counted(blanks, 'row')} with a blank in {quoted(by)}.")

    is_small = roster.size <= _FEW_GROUPS and len(codes) <= _FEW_ROWS
    is_dated = planned.plan.time is not None and roster.size <= _DATED_GROUPS
    plan, lines, wanted = planned.plan, None, np.arange(roster.size)
    if can_stack(planned, options, roster.size) and not (is_small or is_dated):
        lines, own_notes = fit_stacked(table, planned, options, members, len(codes) - blanks)
        plan, notes = lines.plan, notes + own_notes
        wanted = np.flatnonzero((lines.observations > lines.solution.rank) & ~lines.has_line)

    alone = replace(planned, by=None, notes=[], unverified=())
    if not is_small:  # each group would read the identifiers anew
        alone = replace(alone, unused_identifiers=())
    apart, failures = _fitted_apart(table, alone, options, codes, wanted)
    plan = plan.absorbing([table.columns[name] for name in (by, *chain(*planned.absorbed))])
    collection = Collection(plan, roster, lines, apart, failures, len(codes), notes)
    if not len(collection.fitted):
        too_few = "Each has too few rows for its terms: use fewer, or drop --by."
        cause = next(iter(failures.values()), too_few)
        raise LeastwrongError(f"No {quoted(by)} could be fitted. {cause}")
    return collection


def _check_count(by: str, groups: int) -> None:
    if not 0 < groups <= _MOST_GROUPS:
        raise LeastwrongError(
            f"--by takes 1 to {_MOST_GROUPS:,} groups, and {quoted(by)} has {groups:,}. "
            "Choose another column."
        )


def _fitted_apart(
    table: Table, planned: Planned, options: Options, codes: Indices, wanted: Indices
) -> tuple[dict[int, Result], dict[int, str]]:
    """Each group's result, or else why it has none, if that is more than too few rows."""
    results: dict[int, Result] = {}
    failures: dict[int, str] = {}
    if not len(wanted):
        return results, failures
    if len(wanted) > _MOST_APART:
        raise LeastwrongError(
            f"{len(wanted):,} groups would each need a fit of their own, and the limit is "
            f"{_MOST_APART:,}. More can be fitted as plain lines in numbers that are not alike, "
            "with no other option."
        )
    is_wanted = np.isin(codes, wanted)
    positions = np.flatnonzero(is_wanted)
    batch = stack(table.reduce(planned.names, partial(_among, is_wanted), operator.add))
    with progress("Fitting each group", len(wanted)) as advance:
        for done, (code, rows) in enumerate(rows_by_group(codes[positions], wanted), 1):
            own = Kept(table, batch.take(rows).compacted(), positions[rows])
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
    return [batch.take(np.flatnonzero(batch.own(is_wanted)))]
