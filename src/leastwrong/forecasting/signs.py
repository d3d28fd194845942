"""Quick tests of what series show: a drift, a season, or a feature that only marks the time."""

import math

import numpy as np
from scipy.special import fdtrc

from leastwrong.moments.moments import Array, Indices
from leastwrong.terms.days import YEAR
from leastwrong.timeline.timeline import DatedRows

_CHANCE, _CHANCE_IN_FEW, _FEW_ROWS = 0.002, 0.01, 100  # of a sign in noise, for each test
_REPEAT_CHANCE = 0.005
_MOST_SIGNED = 300  # series
_CLIPPED = 3.0  # deviations
_SMOOTH = 0.5  # of a feature's variance: its squared changes from one tick to the next
_CROSSINGS = 8
_SURE = 3.0  # standard errors


def some_series(rows: DatedRows) -> DatedRows:
    stride = rows.timeline.count // _MOST_SIGNED + 1
    return rows if stride == 1 else rows.take(np.flatnonzero(rows.places % stride == 0))


def grid_of(rows: DatedRows, values: Array) -> Array:
    grid = rows.means(values, rows.start, int(rows.ticks[-1]) + 1)
    return grid[:, np.unique(rows.places)]


def standardised(grid: Array) -> Array:
    """Each series about its mean and over its deviation. NaN stays."""
    known = ~np.isnan(grid)
    counts = known.sum(axis=0).clip(1)
    grid = grid / (np.fmax.reduce(np.abs(grid), None, initial=0) or 1.0)
    grid -= np.nansum(grid, axis=0) / counts
    deviations = np.sqrt(np.nansum(grid**2, axis=0) / counts)
    return np.asarray(grid / np.where(deviations > 1e-12, deviations, np.inf))


def moves_in_time(residuals: Array, slots: list[Indices]) -> bool:
    """Whether a line's residuals, by tick and series, drift or follow any of these seasons."""
    grid = standardised(residuals).clip(-_CLIPPED, _CLIPPED)
    ticks, count = grid.shape
    least = _CHANCE if np.count_nonzero(~np.isnan(grid)) > _FEW_ROWS else _CHANCE_IN_FEW
    lengths = 2 * 4 ** np.arange(max(1, int(math.log(ticks / 2, 4) + 0.3)))
    groupings = [*(np.arange(ticks) // length for length in lengths), *slots]
    together = mean_of_series(grid)[:, None]
    tests = [together] if count == 1 else [together, grid]
    is_grouped = any(_chance(own, groups) < least for groups in groupings for own in tests)
    return is_grouped or _chance_of_bend(together[:, 0]) < least / 2


def _chance_of_bend(course: Array) -> float:
    """That noise would bend so much. A few rows can show this, and too few groups to compare."""
    ticks = np.flatnonzero(~np.isnan(course))
    if (spare := len(ticks) - 3) < 1:
        return 1.0
    basis = np.linalg.qr(np.vander(ticks / len(course), 3, increasing=True))[0]
    parts = course[ticks] @ basis
    left = np.square(course[ticks] - basis @ parts).sum()
    return float(fdtrc(1, spare, parts[2] ** 2 / (left / spare + 1e-30)))


def without_season(grid: Array, period: int) -> Array:
    """Each series less its mean in each part of a season of so many ticks."""
    padding = np.full((-len(grid) % period, grid.shape[1]), np.nan)
    seasons = np.vstack([grid, padding]).reshape(-1, period, grid.shape[1])
    means = np.nansum(seasons, axis=0) / (~np.isnan(seasons)).sum(axis=0).clip(1)
    return np.asarray((seasons - means).reshape(-1, grid.shape[1])[: len(grid)])


def mean_of_series(grid: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(grid, axis=1) / (~np.isnan(grid)).sum(axis=1))


def _chance(grid: Array, groups: Indices) -> float:
    """That the means of these groups of ticks, in each series, would differ so much in noise."""
    ticks, series = np.nonzero(~np.isnan(grid))
    values, cells = grid[ticks, series], groups[ticks] * grid.shape[1] + series
    values = values - (np.bincount(series, values) / np.bincount(series).clip(1))[series]
    counts = np.bincount(cells)
    between = float((np.bincount(cells, values) ** 2 / counts.clip(1)).sum())
    within, used = float(values @ values) - between, int(np.count_nonzero(counts))
    means, spare = used - len(np.unique(series)), len(values) - used
    if min(means, spare) < 1 or not between:
        return 1.0
    return float(fdtrc(means, spare, between / means / (max(within, 1e-12 * between) / spare)))


def repeats(grid: Array, times: Array, cycle: float, parts: int) -> bool:
    """Whether what the series do in each of so many parts of a cycle comes again in another.

    A wandering level would pass for that, so each part is taken beyond what the last one carries.
    """
    course = mean_of_series(standardised(grid))
    known = ~np.isnan(course)
    start = times[0] - 0.3 * cycle / parts if cycle == YEAR else np.floor(times[0])
    places = np.floor((times[known] - start) / (cycle / parts)).astype(np.int64)
    with np.errstate(invalid="ignore"):
        means = np.bincount(places, course[known]) / np.bincount(places)
    slots, has_mean = np.arange(len(means)) % parts, ~np.isnan(means)
    if has_mean.sum() < parts + 3:
        return False
    slope = np.polyfit(np.flatnonzero(has_mean), means[has_mean], 1)[0]
    means -= slope * np.arange(len(means))
    counts = np.bincount(slots, has_mean)
    left = np.nan_to_num(means - (np.bincount(slots, np.nan_to_num(means)) / counts.clip(1))[slots])
    carried = left[1:] @ left[:-1] / (left @ left or 1.0)
    carried = min(1.0, max(0.0, carried) + 2 * math.sqrt(1 / len(means)))  # it is underestimated
    return _chance((means[1:] - carried * means[:-1])[:, None], slots[1:]) < _REPEAT_CHANCE


def is_slow(grid: Array) -> bool:
    """Whether a feature, by tick and series, is smooth and crosses its range only a few times."""
    grid = standardised(grid)
    changes = np.abs(np.diff(grid, axis=0))
    ranges = np.fmax.reduce(grid, initial=0) - np.fmin.reduce(grid, initial=0)
    is_smooth = np.nansum(changes**2) <= _SMOOTH * np.nansum(grid**2)
    return bool(is_smooth and np.nansum(changes) <= _CROSSINGS * ranges.sum())


def moves_with(feature: Array, target: Array) -> bool:
    """Whether the changes of the two go together, which two wandering series' need not."""
    ours = standardised(np.diff(target, axis=0))
    theirs = np.diff(feature, axis=0)
    known = ~np.isnan(ours + theirs)
    if not known.any():
        return False
    theirs = (theirs - theirs[known].mean()) / (
        np.fmax.reduce(np.abs(feature), None, initial=0) or 1.0
    )
    products = np.where(known, ours * theirs, 0).sum(axis=1)  # series may move as one
    noise = (np.where(known, theirs, 0) ** 2).sum() + products @ products * (target.shape[1] > 1)
    return bool(noise > 1e-20 and abs(products.sum()) > _SURE * math.sqrt(noise))
