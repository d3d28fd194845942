"""Tell bands that were cut from the target, such as pass and fail, from a strong cause of it.

Either may split the target into groups that do not overlap. But a cut goes through the thick of
the rows and adds nothing of its own, while a cause moves two heaps apart.
"""

import math
import re

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.tables.names import words_of

SURE = math.log(100)  # log odds
_FEWEST_ROWS, _FEWEST_IN_BAND, _MOST_BANDS = 30, 3, 6
_MOST_CAUSES, _MOST_LEVELS = 30, 12
_NEIGHBOURS = 8
_VERDICT = re.compile(r"pass(ed)?|fail(ed)?|grade|result|outcome|verdict|band|bracket|tier")


def banding(columns: Array, y: Array) -> list[int]:
    """The columns that split the target into a few bands which never overlap."""
    if len(y) < _FEWEST_ROWS:
        return []
    order = y.argsort()
    probes = columns[:, order[np.arange(24) * (len(y) - 1) // 23]]
    changes, found = (probes[:, 1:] != probes[:, :-1]).sum(axis=1), []
    for i in np.flatnonzero((changes > 0) & (changes < _MOST_BANDS)).tolist():
        values, ordered = columns[i, order], y[order]
        starts = np.flatnonzero(values[1:] != values[:-1]) + 1
        sizes = np.diff([0, *starts, len(y)])
        apart = (ordered[starts] > ordered[starts - 1]).all()
        few = len(sizes) == len(np.unique(values)) <= _MOST_BANDS
        if apart and few and np.sort(sizes)[-2] >= _FEWEST_IN_BAND:
            found.append(i)
    return found


def could_be_cut_from(bands: Array, values: Array) -> bool:
    """A column with only a few values is no measurement to cut, but rather made from the bands."""
    return bool(banding(bands[None], values)) and len(np.unique(values)) > 2 * _MOST_BANDS


def is_a_switch(bands: Array, y: Array) -> bool:
    """Whether one band holds the target at one value while it varies freely in the other."""
    distinct = sorted(len(np.unique(y[bands == band])) for band in np.unique(bands))
    return len(distinct) == 2 and distinct[0] == 1 and distinct[1] > 2


def odds_by_name(name: str, target: str, rows: int) -> float:
    """A name such as `passed` or `price band` counts for a cut, but less than a clear cause."""
    words = set(words_of(name).split())
    named = any(map(_VERDICT.fullmatch, words)) or words > set(words_of(target).split())
    return max(2.5 * SURE, 0.1 * rows) if named else 0.0


def odds_of_a_cut(bands: Array, y: Array, numbers: Array, labels: Array) -> float:
    """The log of the odds that `bands` were cut from y, as against causing it.

    Each story is scored by how likely it makes the rows, given the other columns. As a cause,
    the bands fall to the rows by chance and then explain some of y. As a cut they explain
    nothing, and the only chance is that each threshold fell in the gap where it did.
    """
    rows, order = len(y), y.argsort()
    bands, y = bands[order], y[order]
    starts = np.flatnonzero(bands[1:] != bands[:-1]) + 1
    sizes = np.diff([0, *starts, rows])
    others = _other_causes(numbers[:, order], labels[:, order])
    steps = np.arange(rows)[:, None] >= starts

    cut = _best_fit(y, others) + sum(_threshold_fit(y, start) for start in starts.tolist())
    by_chance = sizes @ np.log(sizes / rows) - len(starts) * math.log(rows)
    cause = _best_fit(y, np.hstack([others, steps])) + by_chance
    return float(cut - cause)


def _other_causes(numbers: Array, labels: Array) -> Array:
    """A column of ones, the numbers, and a column for each level of the small categories."""
    rows = numbers.shape[1]
    columns = []
    for row in numbers:
        if (known := np.isfinite(row)).any():
            columns.append(np.where(known, row - row[known].mean(), 0))
    for row in labels:
        if len(levels := np.unique(row)) <= _MOST_LEVELS:
            columns += [row == level for level in levels[1:]]
    return np.column_stack([np.ones(rows), *columns[: min(_MOST_CAUSES, rows // 5)]])


def _threshold_fit(y: Array, start: int) -> float:
    """The log of the chance of a threshold just below `y[start]`, in a gap as wide as that one."""
    gap, values = y[start] - y[start - 1], np.unique(y)
    at = np.searchsorted(values, y[start])
    sides = np.diff(values[max(0, at - _NEIGHBOURS) : at]), np.diff(values[at : at + _NEIGHBOURS])
    usual = max((side.mean() for side in sides if len(side)), default=gap)
    # Gaps between neighbours fall off exponentially, so a far wider one is no accident.
    return float(math.log(gap / (y[-1] - y[0])) - max(0, gap / usual - 2))


def _best_fit(y: Array, design: Array) -> float:
    """The log likelihood of a line in y or its log, with whichever noise suits it best."""
    versions = [(y, 0.0)]
    if y[0] > 0:
        versions.append((np.log(y), np.log(y).sum()))
    scores = []
    for values, stretch in versions:
        residuals = values - design @ np.linalg.lstsq(design, values)[0]
        widths = (  # e to the entropy of each shape
            math.sqrt(2 * math.pi * math.e) * residuals.std(),  # normal
            2 * math.e * np.abs(residuals - np.median(residuals)).mean(),  # long tails
            math.e * min(residuals.max(), -residuals.min()),  # one long tail
            np.ptp(residuals),  # even
        )
        scores.append(-len(y) * math.log(max(min(widths), 1e-300)) - stretch)
    return max(scores)
