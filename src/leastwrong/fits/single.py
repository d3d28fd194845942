"""One model for all the rows: a line, or the forecast or the shape that does better."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from leastwrong.errors import LeastwrongError
from leastwrong.fits.line import fit_line, labelled
from leastwrong.parallel import blas_threads
from leastwrong.problems.options import Options
from leastwrong.results.lazy import LazyResult
from leastwrong.results.result import Result, StoredResult
from leastwrong.tables.table import Table
from leastwrong.tables.views import for_many_passes
from leastwrong.terms.clocks import NO_SERIES, clock_of
from leastwrong.terms.planning import Planned
from leastwrong.wording import option

if TYPE_CHECKING:
    from leastwrong.forecasting.preparing import Dated
    from leastwrong.notes.alike import Alike
    from leastwrong.shaping.ground import Ground


def fit_planned(table: Table, planned: Planned, options: Options) -> Result:
    options = replace(options, absorbs=True) if planned.absorbed else options
    if planned.absorbed or options.robust:
        table = for_many_passes(table, planned.names)
    dated = _dated(table, planned, options)
    as_read = planned if dated is None else replace(planned, plan=dated.rows.plan)
    line = fit_line(labelled(table, planned), as_read, options, dated and dated.split)
    alike = _missing_alike(table, line, planned, is_dated=dated is not None)
    if alike and _takes_as_groups(planned, options):
        return fit_planned(table, _grouped_by(alike, planned), replace(options, has_groups=True))
    if dated is not None:
        from leastwrong.results.dated import dated_result

        with blas_threads(1):
            return dated_result(line, *dated)

    line = replace(line, alike=alike.finding if alike else None, known_group=planned.known_group)
    if options.shape == "auto" and (ground := _ground(line)):
        if shaped := _shaped(line, ground):
            return shaped
        line = replace(line, searched=True)
    # A part that waited to be read would keep a large table alive, and might read it again.
    is_small = line.problem.passes is not None and line.problem.passes.all_sampled
    return line if is_small else StoredResult.of(line)


def _missing_alike(
    table: Table, line: LazyResult, planned: Planned, is_dated: bool
) -> Alike | None:
    """Series in time stay a forecast, unless the user has excluded what tells them apart."""
    suspects = [
        name for name in planned.unused_identifiers if name in planned.excluded or not is_dated
    ]
    if not suspects or line.identity:
        return None
    from leastwrong.notes.alike import missing_alike

    return missing_alike(table, line.bare, suspects)


def _takes_as_groups(planned: Planned, options: Options) -> bool:
    """Named features keep R's numbers, and a test that was asked for stays as it was."""
    has_own_test = planned.has_named_time or options.holdout == "loo" or options.for_a_forecast
    return planned.chosen and not has_own_test


def _grouped_by(alike: Alike, planned: Planned) -> Planned:
    note = f"{alike.evidence}, so it was taken as {option('groups', alike.name)}."
    return replace(
        planned,
        notes=[*planned.notes, note],
        groups=(alike.name,),
        found_groups=True,
        unused_identifiers=(),
        known_group=None,
    )


def _dated(table: Table, planned: Planned, options: Options) -> Dated | None:
    """None unless the rows are series in time."""
    if options.shape != "auto" or options.holdout != "auto" or planned.groups:
        return None
    found, plan = None, planned.plan
    if clock := clock_of(plan, table, named=planned.has_named_time):
        from leastwrong.forecasting.preparing import dated_table

        found = dated_table(table, plan, clock, options)
    if found is None and options.for_a_forecast:
        raise LeastwrongError(
            f"{options.for_a_forecast[0]} is for series in time, and {table.name} has none. "
            + NO_SERIES
        )
    return found


def _ground(line: LazyResult) -> Ground | None:
    from leastwrong.shaping.ground import ground_for_search

    ground = ground_for_search(line.problem, line.estimate, line.assessment)
    return None if ground is None or line.identity else ground


def _shaped(line: LazyResult, ground: Ground) -> StoredResult | None:
    """A shape, if there is one that is clearly better than this line."""
    from leastwrong.results.shaped import shaped_result
    from leastwrong.shaping.outcome import better_shape

    with blas_threads(1):  # its matrices are too small to share, and trials run side by side
        shaped = better_shape(line.problem, line.assessment.held_out, ground)
        return shaped and shaped_result(line, ground, shaped)
