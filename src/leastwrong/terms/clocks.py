"""Find the columns that give each row's time, and write times back into them."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.tables.batch import Batch, Cells, Levels
from leastwrong.tables.cells.calendar import ENGLISH_MONTHS, all_months
from leastwrong.tables.names import folded, words_of
from leastwrong.tables.table import Table
from leastwrong.terms.days import HAIR, MONTHS, first_days, months_of
from leastwrong.terms.kinds.moment import Later, MonthStart
from leastwrong.terms.kinds.number import Number
from leastwrong.terms.plan import Plan
from leastwrong.terms.term import Term

_YEAR = re.compile(r"((calendar|fiscal|financial) )?(year|yr|jahr|année|annee|año|ano|anno|jaar)")
_MONTH = re.compile(r"(month|mnth|mon|mo|monat|mois|mes|mese|maand)( (no|num|number|name))?")
_QUARTER = re.compile(r"quarter|qtr|q|quartal|trimestre")
_DAY = re.compile(r"day( of (the )?month)?|tag|jour|día|dia")
_HOUR = re.compile(r"(hour|hr|stunde|heure|hora)( (of (the )?day|ending|beginning))?")
_YEARS = 1_000, 2_999

NO_SERIES = (
    "A series needs a date, or a year, among the features, and a row at each of six or more "
    "evenly spaced times. If the dates are plain numbers, save them as dates or add --time."
)


def clock_of(plan: Plan, table: Table, named: bool) -> Term | None:
    """From among the features. `named` says that the user chose the plan's time."""
    if not (plan.time or any(_YEAR.fullmatch(words_of(name)) for name in plan.inputs)):
        return None
    sample = table.sample(plan.inputs)
    dated = plan.time is not None and plan.by_name[plan.time].kind == "date"
    if plan.time is not None and (dated or named):
        if plan.time not in plan.inputs:
            return None
        if dated:
            return _with_hour(Number(plan.time), plan, sample)
    year = next(_whole(_YEAR, *_YEARS, plan, sample), None)
    if year is None or plan.time not in (None, year):
        return Number(plan.time) if plan.time else None
    if (month := _month_start(year, plan, sample)) is None:
        return Number(year)
    if month.months == 1 and (day := next(_whole(_DAY, 1, 31, plan, sample), None)):
        return _with_hour(Later(month, day, 1, 1), plan, sample)
    return month


def _whole(name: re.Pattern[str], low: int, high: int, plan: Plan, sample: Batch) -> Iterator[str]:
    """The features with such a name that hold whole numbers in this range."""
    for found in plan.inputs:
        if plan.by_name[found].kind == "number" and name.fullmatch(words_of(found)):
            values = _known(sample.numbers(found))
            if len(values) and ((values % 1 == 0) & (values >= low) & (values <= high)).all():
                yield found


def _known(values: Array) -> Array:
    return values[~np.isnan(values)]


def _with_hour(day: Term, plan: Plan, sample: Batch) -> Term:
    if (_known(day.values(plan.reading_unfilled(sample))) % 1).any():
        return day
    for name in plan.inputs:
        if plan.by_name[name].unit == "time":
            return Later(day, name, 0, 1)
    for name in _whole(_HOUR, 0, 24, plan, sample):
        counts_from_one = np.nanmax(sample.numbers(name)) == 24
        return Later(day, name, float(counts_from_one), 24)
    return day


def _month_start(year: str, plan: Plan, sample: Batch) -> MonthStart | None:
    for pattern, months in ((_MONTH, 1), (_QUARTER, 3)):
        for name in _whole(pattern, 1, 12 // months, plan, sample):
            return MonthStart(year, name, months)
        for name in filter(lambda name: pattern.fullmatch(words_of(name)), plan.inputs):
            cells = sample[name]
            if isinstance(cells, Levels) and (spelt := _spellings(cells.labels, months)):
                return MonthStart(year, name, months, spelt)
    return None


def _spellings(labels: Sequence[str], months: int) -> tuple[str, ...]:
    """Of each month or quarter in turn, or none if a label is neither."""
    usual = MONTHS if months == 1 else ("Q1", "Q2", "Q3", "Q4")
    found = dict(enumerate(usual, 1))
    for label in labels:
        word = folded(label).rstrip(".")
        if digits := re.fullmatch(r"[^\W\d]* ?(\d\d?)", word):
            number = int(digits[1])
        else:
            number = months == 1 and (ENGLISH_MONTHS.get(word) or all_months().get(word, 0))
        if number not in found:
            return ()
        found[number] = label.strip()
    return tuple(found.values())


def cells_at(clock: Term, times: Array) -> dict[str, Cells]:
    """The inverse of a clock's values."""
    if isinstance(clock, Later):
        if isinstance(clock.of, MonthStart):
            starts = first_days(months_of(times))
        else:
            starts = np.floor(times + HAIR)
        moves = np.round((times - starts) * clock.each_day, 9)
        return cells_at(clock.of, starts) | {clock.by: moves + clock.first}
    if not isinstance(clock, MonthStart):
        return {clock.label: times}
    years, months = np.divmod(months_of(times), 12)
    parts = months // clock.months
    spelt = Levels(parts.astype(np.int64), clock.spellings)
    return {clock.year: 1970 + years, clock.part: spelt if clock.spellings else parts + 1}
