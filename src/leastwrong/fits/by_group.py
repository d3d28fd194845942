"""A model for each group of rows.

Many plain lines are fitted side by side, from sums that one pass gathers. Any other fit, and any
group that those sums cannot solve well, takes the usual steps on its own rows.
"""

import operator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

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
from leastwrong.terms.roster import Roster, memberships
from leastwrong.wording import counted, quoted

_MOST_GROUPS, _MOST_APART = 2_000_000, 20_000
# So few groups of so few rows are quick to fit apart, which gives each its findings too.
_FEW_GROUPS, _FEW_ROWS = 50, 100_000
_DATED_GROUPS = 1_000  # and up to so many are worth that for the sake of a forward test
_LEAST_DOF = 0.5  # a penalised curve through every row leaves a fraction


class _Apart(NamedTuple):
    results: dict[int, Result]
    failures: dict[int, str]  # why a group has none, if that is more than too few rows
    weights: list[float]  # of each result


def fit_by_group(table: Table, planned: Planned, options: Options) -> Collection:
    by = planned.by
    assert by is not None
    table = for_many_passes(table, planned.names)
    [members] = memberships(table, [[by]])
    roster, codes = members
    _check_groups(roster)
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
    apart, failures, own_weights = _fitted_apart(table, alone, options, codes, wanted)
    weights = np.zeros(roster.size) if lines is None else lines.stack.cross[0, 0].copy()
    weights[list(apart)] = own_weights
    is_whole = lines is not None and lines.stack.rows.sum() == len(codes)
    sizes = lines.stack.rows if lines and is_whole else np.bincount(1 + codes)[1:]
    plan = plan.absorbing([table.columns[name] for name in (by, *chain(*planned.absorbed))])
    collection = Collection(
        plan, roster, lines, apart, failures, len(codes), sizes.astype(float), weights, notes
    )
    if not len(collection.fitted):
        too_few = "Each has too few rows for its terms: use fewer, or drop --by."
        cause = next(iter(failures.values()), too_few)
        raise LeastwrongError(f"No {quoted(by)} could be fitted. {cause}")
    return collection


def _check_groups(roster: Roster) -> None:
    name, [values] = quoted(roster.name), roster.parts
    if not 0 < roster.size <= _MOST_GROUPS:
        raise LeastwrongError(
            f"--by takes 1 to {_MOST_GROUPS:,} groups, and {name} has {roster.size:,}. "
            "Choose another column."
        )
    if (
        values.column.kind == "date"
        and not np.diff(np.rint(np.multiply(values.listed, 86_400))).all()
    ):
        raise LeastwrongError(
            f"--by names a group to the second, and {name} has closer moments. Round them, or "
            "make them text."
        )


def _fitted_apart(
    table: Table, planned: Planned, options: Options, codes: Indices, wanted: Indices
) -> _Apart:
    found = _Apart({}, {}, [])
    if not len(wanted):
        return found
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
                found.failures[code] = str(error)
            else:
                if _has_rows_to_spare(result):
                    found.results[code] = result
                    found.weights.append(_weight(result, own))
            advance(done)
    return found


def _weight(result: Result, rows: Table) -> float:
    """Of the rows that were fitted. Only a line leaves any out for their features."""
    plan = result.predictor.plan
    if plan.weights is None:
        return result.figures.rows
    if result.moments is not None:
        return result.moments.weight
    batch = rows.all_rows([plan.weights, target := plan.target.predicted.inputs[0]])
    return float(np.nansum(batch.numbers(plan.weights)[~np.isnan(batch.numbers(target))]))


def _has_rows_to_spare(result: Result) -> bool:
    """Without them a plain line passes through every row, and knows nothing of its misses."""
    figures = result.figures
    if figures.statistics.dof is not None:
        return figures.statistics.dof > _LEAST_DOF
    is_penalised = figures.shape == "shaped" or figures.ridge or figures.lasso
    return bool(is_penalised or figures.rows > len(figures.coefficients) + 1)


def _among(is_wanted: Mask, batch: Batch) -> list[Batch]:
    return [batch.take(np.flatnonzero(batch.own(is_wanted)))]
