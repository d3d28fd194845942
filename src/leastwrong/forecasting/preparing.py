"""All that must be known of series in time before their line is fitted."""

from dataclasses import replace
from typing import NamedTuple

from leastwrong.errors import LeastwrongError
from leastwrong.forecasting.special_days import public_holidays
from leastwrong.problems.options import Options
from leastwrong.tables.table import Table
from leastwrong.terms.days import WEEK
from leastwrong.terms.plan import Plan
from leastwrong.terms.term import Term
from leastwrong.timeline.finding import dated_rows
from leastwrong.timeline.timeline import DatedRows
from leastwrong.timeline.windows import ByWindows


class Dated(NamedTuple):
    rows: DatedRows
    split: ByWindows
    holidays: dict[int, str]


def dated_table(table: Table, plan: Plan, clock: Term, options: Options) -> Dated | None:
    """None if its rows make no series."""
    if (rows := dated_rows(table, plan, clock, options.horizon)) is None:
        return None
    if _is_panel(rows) and plan.time is None and options.horizon is None:
        return None
    rows = replace(rows, plan=replace(rows.plan, time=plan.time or clock.inputs[0]))
    timeline, holidays = rows.timeline, {}
    if options.holidays is not None:
        if not 0 < timeline.step.days <= WEEK:
            raise LeastwrongError(
                "--holidays needs dates that are a week or less apart, and these are "
                f"{timeline.step.spoken(1)} apart. Drop it."
            )
        first, *_, last = timeline.times(rows.start, timeline.end)
        holidays = public_holidays(options.holidays, first, last)
    return Dated(rows, ByWindows.of_ticks(rows.plan, timeline, rows.start), holidays)


def _is_panel(rows: DatedRows) -> bool:
    """Countries or people by year, with facts about each, are seldom there to be forecast."""
    timeline, plan = rows.timeline, rows.plan
    has_features = len(plan.inputs) > len(timeline.own_columns(plan))
    return not timeline.step.days and timeline.count > 1 and has_features
