"""Find columns that were computed from the target, and so will not be known before it is."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.sources.names import words_of
from leastwrong.wording import quoted

_FEWEST_ROWS = 5  # fewer can agree by chance
_PROBES = 3
_MOST_BANDS = 6
_MOST_PAIRED = 300  # columns; every pair is tried


def leaks(names: list[str], columns: Array, amounts: int, target: str, y: Array) -> dict[str, str]:
    """For each such column, how it was made.

    `columns` has a row for each name. The first `amounts` are numbers, and the rest are labels.
    """
    if len(y) < _FEWEST_ROWS or not names or not y.min() < y.max():
        return {}
    found: dict[int, str] = {}
    numbers = columns[:amounts]
    with np.errstate(all="ignore"):
        versions = [("in another unit", y)] + [("on a log scale", np.log(y))] * bool(y.min() > 0)
        for how, version in versions:
            for i in _nearly_in_line(numbers, version):
                if _in_line(numbers[i], version):
                    found.setdefault(i, f"it is {quoted(target)} {how}")
        for i, j, sign in _candidate_pairs(numbers, y) if 1 < amounts <= _MOST_PAIRED else ():
            if j not in found and _derived(
                _is_quotient(names[i], target), numbers[i], numbers[j], y, sign
            ):
                found.setdefault(i, f"it is {quoted(target)} {sign} {quoted(names[j])}")
        for i in _bands(columns, y):
            causes = np.delete(numbers, [j for j in (*found, i) if j < amounts], 0)
            # Bands of another column, or the steps of an exact grid, were there before the target.
            if not any(_bands(columns[[i]], cause) for cause in causes) and not _is_exact_line(
                numbers, found, y
            ):
                found.setdefault(i, f"it only says how high {quoted(target)} is")
        for leak in [i for i in found if i < amounts <= _MOST_PAIRED]:
            for i, j in _sums(numbers, leak):
                if j not in found:
                    found.setdefault(i, f"it is {quoted(names[leak])} + {quoted(names[j])}")
    return {names[i]: why for i, why in found.items()}


def _bands(columns: Array, y: Array) -> list[int]:
    """Columns that cut the target into a few bands which touch but never overlap: pass or fail."""
    if len(y) < 6 * _FEWEST_ROWS:
        return []
    order = y.argsort()
    probes = columns[:, order[np.arange(24) * (len(y) - 1) // 23]]
    changes, found = (probes[:, 1:] != probes[:, :-1]).sum(axis=1), []
    for i in np.flatnonzero((changes > 0) & (changes < _MOST_BANDS)).tolist():
        values, ordered = columns[i, order], y[order]
        starts = np.flatnonzero(values[1:] != values[:-1]) + 1
        edges = np.array([0, *starts, len(y)])
        if (
            len(edges) - 1 == len(np.unique(values)) <= _MOST_BANDS
            and np.diff(edges).min() >= _FEWEST_ROWS
        ):
            widths, gaps = (
                ordered[edges[1:] - 1] - ordered[edges[:-1]],
                ordered[starts] - ordered[starts - 1],
            )
            # Groups that truly differ this cleanly have room between them.
            if (gaps > 0).all() and (gaps < 0.15 * np.minimum(widths[1:], widths[:-1])).all():
                found.append(i)
    return found


def _is_exact_line(columns: Array, but: Collection[int], y: Array) -> bool:
    columns = np.delete(columns, [j for j in but if j < len(columns)], 0)
    design = np.vstack([columns[np.isfinite(columns).all(axis=1)], np.ones(len(y))]).T
    return bool(np.std(y - design @ np.linalg.lstsq(design, y)[0]) < 1e-9 * np.std(y))


def _sums(columns: Array, leak: int) -> list[tuple[int, int]]:
    """Pairs where column i is the leaking one plus column j."""
    rest = columns - columns[leak]
    near = np.isclose(rest[:, None, :_PROBES], columns[:, :_PROBES]).all(axis=2)
    return [
        (i, j)
        for i, j in np.argwhere(near).tolist()
        if leak != i != j and np.allclose(rest[i], columns[j])
    ]


def _step(values: Array) -> float:
    """The place to which these values were rounded, or zero if they were not."""
    for decimals in range(7):
        if (np.abs(np.round(values, decimals) - values) <= 1e-14 * np.abs(values)).all():
            return 10.0**-decimals
    return 0.0


def _nearly_in_line(columns: Array, y: Array) -> list[int]:
    """A quick screen: columns that lie on the line through the target's extremes at a few rows."""
    low, high = y.argmin(), y.argmax()
    rows = np.arange(8) * (len(y) - 1) // 7
    start, span = columns[:, [low]], columns[:, [high]] - columns[:, [low]]
    off = np.abs(columns[:, rows] - start - span * ((y[rows] - y[low]) / (y[high] - y[low])))
    return np.flatnonzero(~(off >= 0.05 * np.abs(span)).any(axis=1)).tolist()


def _in_line(x: Array, y: Array) -> bool:
    """Whether x is a straight line in y, but for the rounding of one or the other."""
    known = np.isfinite(x)
    x, y = x[known], y[known]
    if len(np.unique(y)) < 3 or len(x) < _FEWEST_ROWS or not np.ptp(x):
        return False
    across, up = (y - y.mean()) / np.ptp(y), (x - x.mean()) / np.ptp(x)
    slope = across @ up / (across @ across)
    rounding = max(_step(x) / np.ptp(x), abs(slope) * _step(y) / np.ptp(y))
    # A few coarse values can lie within their rounding of a line by nature, so that is capped.
    allowed = min(0.75 * rounding, 0.01 if len(x) >= 20 else 0.002) + 1e-6
    return bool(np.abs(up - slope * across).max() <= allowed)


def _candidate_pairs(columns: Array, y: Array) -> list[tuple[int, int, str]]:
    """A quick screen: column i is about the target times, or over, column j at a few rows."""
    rows = np.argpartition(-np.abs(y), _PROBES)[:_PROBES]
    probes, pairs = columns[:, rows], []
    for sign, made in (("×", y[rows] * probes), ("÷", y[rows] / probes)):
        far = np.abs(probes[:, None] - made) > 0.05 * np.abs(made)
        pairs += [(i, j, sign) for i, j in np.argwhere(~far.any(axis=2)).tolist() if i != j]
    return pairs


def _matches(values: Array, made: Array) -> bool:
    allowed = min(_step(values) * 0.501, 0.01 * np.abs(values).max()) + 1e-7 * np.abs(values)
    return bool((np.abs(values - made) <= allowed).all())


def _is_quotient(name: str, target: str) -> bool:
    words = words_of(name.replace("/", " per ")).split()
    return {*words_of(target).split()} < {*words} and not {"per", "ratio"}.isdisjoint(words)


def _derived(named: bool, x: Array, other: Array, y: Array, sign: str) -> bool:
    made = y * other if sign == "×" else y / other
    known = np.isfinite(x) & np.isfinite(made) & np.isfinite(other)
    x, other, y, made = x[known], other[known], y[known], made[known]
    if len(x) < _FEWEST_ROWS or not np.ptp(x) or not _matches(x, made):
        return False
    if sign == "×":
        return True
    # Price per metre is price over area, but a rate is no leak of hours × rate: there the target
    # is the one that was computed. A quotient is `named` after the target, or shows in its digits.
    return named or not _matches(y, x * other) or (_step(x) == 0 and _step(y) > 0)
