"""Calendar arithmetic on days since 1970-01-01. A blank stays one."""

import math
import re
from datetime import date, timedelta

import numpy as np

from leastwrong.moments.moments import Array

YEAR = 365.2425  # days
WEEK = 7
MONDAY = 4.0  # the first one
HAIR = 0.25 / 86_400  # a time that rounding left just short of the hour is on it
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_FURTHEST = 1e8


def months_of(days: Array) -> Array:
    """Counted from January 1970."""
    return _converted(days + HAIR, "M8[D]", "M8[M]")


def first_days(months: Array) -> Array:
    """Of months that are counted from January 1970."""
    return _converted(months, "M8[M]", "M8[D]")


def _converted(counts: Array, unit: str, other: str) -> Array:
    known = np.abs(counts) < _FURTHEST
    whole = np.floor(np.where(known, counts, 0)).astype(np.int64)
    return np.where(known, whole.astype(unit).astype(other).astype(np.int64), np.nan)


def day_and_month(day: float) -> str:
    """'25 December'."""
    moment = date(1970, 1, 1) + timedelta(math.floor(day + HAIR))
    return f"{moment.day} {MONTHS[moment.month - 1]}"


def clock_time(day: float) -> str:
    """'18:30'."""
    return "{:02}:{:02}".format(*divmod(round(day * 1_440) % 1_440, 60))


def abbreviated(name: str) -> str:
    """'first Mon of Sep', for the name of a day or a part of a season."""
    name = name.removeprefix("the week of ").removeprefix("the ")
    return re.sub("|".join(MONTHS + WEEKDAYS), lambda word: word[0][:3], name)
