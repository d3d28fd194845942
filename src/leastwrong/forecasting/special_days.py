"""Public holidays, and the days that stand out every year in the rows themselves."""

import re

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from leastwrong.errors import LeastwrongError
from leastwrong.moments.moments import Array, Indices
from leastwrong.terms.days import (
    MONDAY,
    MONTHS,
    WEEK,
    WEEKDAYS,
    YEAR,
    day_and_month,
    first_days,
    months_of,
)
from leastwrong.wording import quoted

YEARS_AHEAD = 10  # for which the days are listed
_NEARBY_WEEKS = 3  # on each side of a day, which say what it would usually be
_ALWAYS, _ON_AVERAGE = 2.0, 5.0  # deviations by which a day stands out: mostly, and in all
_MOST_DAYS = 40
_ORDINALS = ("first", "second", "third", "fourth", "last")


def public_holidays(country: str, first: float, last: float) -> dict[int, str]:
    """By the day, from `first` until some years after `last`. A region follows a hyphen: DE-BY."""
    import holidays

    code, _, region = country.strip().partition("-")
    known = {name.casefold(): entry[1] for name, entry in holidays.registry.COUNTRIES.items()}
    code = known.get(re.sub(r"\W+", "_", code).casefold(), code.upper())
    years = 1970 + months_of(np.array([first, last])) // 12
    span = range(max(1, int(years[0])), min(int(years[1]) + YEARS_AHEAD, 9_999) + 1)
    try:
        found = holidays.country_holidays(code, region.upper() or None, span, language="en_US")
    except NotImplementedError:
        raise LeastwrongError(
            f"There are no holidays for {quoted(country)}. Give a country's code such as US or GB, "
            "or a region's such as DE-BY."
        ) from None
    names = {
        day.toordinal() - 719_163: re.sub(r" \(.*|;.*", "", name) for day, name in found.items()
    }
    beside = {day - 1: "the day before a holiday" for day in names}
    return beside | {day + 1: "the day after a holiday" for day in names} | names


def days_that_stand_out(days: Indices, values: Array) -> dict[int, str]:
    """By the day, as for holidays. `values` are the means of these days, which are in order."""
    if days[-1] - days[0] < YEAR + WEEK:
        return {}
    every = np.arange(days[0], days[-1] + round(YEARS_AHEAD * YEAR))
    excess = _excess(days - days[0], values)
    rules, found = _rules(every), dict[int, str]()
    while len(set(found.values())) < _MOST_DAYS:
        strengths = [_strengths(rule[: len(excess)], excess) for rule in rules]
        kind = int(np.argmax([own.max() for own in strengths]))
        if strengths[kind].max() < _ON_AVERAGE:
            break
        code = int(strengths[kind].argmax())
        matching = every[rules[kind] == code]
        name = day_and_month(matching[0]) if kind == 0 else _floating_name(code)
        found = dict.fromkeys(matching.tolist(), name) | found
        excess[rules[kind][: len(excess)] == code] = np.nan
    return found


def _excess(places: Indices, values: Array) -> Array:
    """Of each day over the same weekday in the weeks around it, in deviations. NaN in a gap."""
    reach = _NEARBY_WEEKS * WEEK
    padded = np.full(places[-1] + 1 + 2 * reach, np.nan)
    padded[reach + places] = values
    around = np.delete(sliding_window_view(padded, 2 * reach + 1)[:, ::WEEK], _NEARBY_WEEKS, 1)
    around, counts = np.sort(around, axis=1), (~np.isnan(around)).sum(axis=1, keepdims=True)
    middles = np.take_along_axis(around, np.hstack([(counts - 1) // 2, counts // 2]), axis=1)
    excess = padded[reach:-reach] - middles.mean(axis=1)
    sizes = np.abs(excess[~np.isnan(excess)])
    deviation = np.quantile(sizes, 0.9) / 1.645 if len(sizes) else 0
    return np.asarray(excess / (deviation or np.inf))


def _rules(days: Indices) -> list[Indices]:
    """Codes that days share if they have the same date, or are the same weekday of their month:
    counted from its start, or the last.
    """
    months = months_of(days.astype(float))
    day, left = days - first_days(months), first_days(months + 1) - days
    weekday = (months % 12 * WEEK + (days - MONDAY) % WEEK) * len(_ORDINALS)
    nth = np.where(day < 4 * WEEK, 1 + weekday + day // WEEK, 0)
    last = np.where(left <= WEEK, weekday + len(_ORDINALS), 0)
    return [codes.astype(np.int64) for codes in (1 + months % 12 * 31 + day, nth, last)]


def _strengths(codes: Indices, excess: Array) -> Array:
    """For each code, in standard errors. A day must stand out twice, and more often than not."""
    known = ~np.isnan(excess) & (codes > 0)
    codes, excess = codes[known], excess[known]
    counts, sums = np.bincount(codes, minlength=1), np.bincount(codes, excess, 1)
    agreeing = np.bincount(codes, excess * np.sign(sums[codes]) > _ALWAYS, 1)
    recurs = (agreeing >= 2) & (agreeing >= 0.6 * counts)
    return np.asarray(recurs * np.abs(sums) / np.sqrt(counts.clip(1)))


def _floating_name(code: int) -> str:
    rest, ordinal = divmod(code - 1, len(_ORDINALS))
    month, weekday = divmod(rest, WEEK)
    return f"the {_ORDINALS[ordinal]} {WEEKDAYS[weekday]} of {MONTHS[month]}"
