"""Find the columns that only spell out part of the date, as one of weekdays beside it does."""

import numpy as np

from leastwrong.moments.moments import Indices
from leastwrong.tables.batch import Levels
from leastwrong.terms.days import YEAR, months_of
from leastwrong.timeline.timeline import DatedRows

_LOOKED_AT = 20_000  # rows, evenly spread
_FEWEST_CYCLES = 3


def calendar_columns(rows: DatedRows) -> list[str]:
    """A season says all that they do, and would otherwise share its effect with them."""
    plan, timeline = rows.plan, rows.timeline
    features = [name for name in plan.inputs if name not in timeline.own_columns(plan)]
    if not (features and rows.size and timeline.seasons):
        return []
    days = float(np.ptp(rows.ticks) + 1) * timeline.step.days
    some = np.unique(np.arange(_LOOKED_AT) * 0.618_033_988_7 % 1 * rows.size // 1).astype(np.int64)
    inputs = plan.reading_unfilled(rows.batch.take(some))
    short = [
        inputs.levels(name).codes.astype(np.int64)
        for name in timeline.seasons
        if _FEWEST_CYCLES * plan.derived[name].period <= min(days, YEAR)
    ]
    months = (months_of(inputs.numbers(timeline.time)) % 12).astype(np.int64)
    found = []
    for name in features:
        cells = inputs.batch[name]
        is_text = isinstance(cells, Levels)
        codes = np.unique(cells.codes if isinstance(cells, Levels) else cells, return_inverse=True)[
            1
        ]
        # A price may well change once a month, so a number must be the month's own.
        is_month = _follows(codes, months) and _follows(months, codes)
        is_month = is_month and (is_text or np.array_equal(np.asarray(cells), months + 1))
        if codes.any() and (is_month or any(_follows(codes, slots) for slots in short)):
            found.append(name)
    return found


def _follows(codes: Indices, slots: Indices) -> bool:
    """Whether the rows in each slot all have one code."""
    one_of_each = np.zeros(slots.max() + 1, np.int64)
    one_of_each[slots] = codes
    return bool((one_of_each[slots] == codes).all())
