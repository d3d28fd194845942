"""Find columns that were computed from the target, and so will not be known before it is."""

from collections.abc import Collection
from typing import Literal

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.tables.names import words_of
from leastwrong.terms.choosing.bands import (
    SURE,
    banding,
    could_be_cut_from,
    is_a_switch,
    odds_by_name,
    odds_of_a_cut,
)
from leastwrong.wording import quoted

_FEWEST_ROWS = 5  # fewer can agree by chance
_TELLING_ROWS = 60  # fewer cannot tell rounding from noise of the same size
_ROWS_PER_EDIT = 30
_PROBES = 3
_MOST_PAIRED = 300  # columns; every pair is tried


def leaks(
    names: list[str], columns: Array, amounts: int, target: str, y: Array
) -> tuple[dict[str, str], list[str]]:
    """For each such column, how it was made; and the columns that may be leaks or causes.

    `columns` has a row for each name. The first `amounts` are numbers, and the rest are labels.
    """
    if len(y) < _FEWEST_ROWS or not names or not y.min() < y.max():
        return {}, []
    found: dict[int, str] = {}
    doubtful = []
    numbers = columns[:amounts]
    with np.errstate(all="ignore"):
        versions = [("in another unit", y)] + [("on a log scale", np.log(y))] * bool(y.min() > 0)
        for how, version in versions:
            for i in _nearly_in_line(numbers, version):
                verdict = _in_line(numbers[i], version, np.delete(numbers, i, 0))
                if verdict == "surely" or (verdict and _share_a_word(names[i], target)):
                    found.setdefault(i, f"it is {quoted(target)} {how}")
                elif verdict:
                    doubtful.append(i)
        for i, j, sign in _candidate_pairs(numbers, y) if 1 < amounts <= _MOST_PAIRED else ():
            if j not in found and _derived(
                _is_quotient(names[i], target), numbers[i], numbers[j], y, sign
            ):
                found.setdefault(i, f"it is {quoted(target)} {sign} {quoted(names[j])}")
        cuts = [i for i in banding(columns, y) if i not in found]
        for i in cuts:
            causes = np.delete(numbers, [j for j in (*found, *cuts) if j < amounts], 0)
            if _is_exact_line(numbers, found, y):  # the steps of an exact grid
                continue
            labels = np.delete(columns, [*range(amounts), *cuts], 0)
            odds = odds_of_a_cut(columns[i], y, causes, labels)
            # They may as well have been cut from another column, or be a switch such as `open`.
            if is_a_switch(columns[i], y) or any(could_be_cut_from(columns[i], c) for c in causes):
                odds = min(odds, 0)
            odds += odds_by_name(names[i], target, len(y))
            if odds > SURE:
                found[i] = f"it only says how high {quoted(target)} is"
            elif odds > -SURE:
                doubtful.append(i)
        for leak in [i for i in found if i < amounts <= _MOST_PAIRED]:
            for i, j in _sums(numbers, leak):
                if j not in found:
                    found.setdefault(i, f"it is {quoted(names[leak])} + {quoted(names[j])}")
    sure = {names[i]: why for i, why in found.items()}
    return sure, [names[i] for i in sorted(set(doubtful) - found.keys())]


def _share_a_word(name: str, other: str) -> bool:
    return not set(words_of(name).split()).isdisjoint(words_of(other).split())


def _is_exact_line(columns: Array, but: Collection[int], y: Array) -> bool:
    columns = np.delete(columns, [j for j in but if j < len(columns)], 0)
    design = np.vstack([columns[np.isfinite(columns).all(axis=1)], np.ones(len(y))]).T
    return bool(np.std(y - design @ np.linalg.lstsq(design, y)[0]) < 1e-9 * np.std(y))


def _sums(columns: Array, leak: int) -> list[tuple[int, int]]:
    """Pairs where column i is the leaking one plus column j."""
    rest = columns - columns[leak]
    probes = columns[:, :_PROBES]
    far = np.abs(rest[:, None, :_PROBES] - probes) > 1e-8 + 1e-5 * np.abs(probes)
    return [
        (i, j)
        for i, j in np.argwhere(~far.any(axis=2)).tolist()
        if leak != i != j and _agree(rest[i], columns[j])
    ]


def _agree(ours: Array, theirs: Array) -> bool:
    known = np.isfinite(ours + theirs)
    return known.sum() >= _FEWEST_ROWS and np.allclose(ours[known], theirs[known])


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


def _in_line(x: Array, y: Array, others: Array) -> Literal["surely", "perhaps"] | None:
    """Whether x is a straight line in y, but for the rounding of one or the other.

    A strong cause with whole values also lies within a step of a line. But what is left of it is
    smaller than rounding leaves, has longer tails, or follows the `others`.
    """
    known = np.isfinite(x)
    x, y, others = x[known], y[known], others[:, known]
    if len(np.unique(y)) < 3 or len(x) < _FEWEST_ROWS or not np.ptp(x):
        return None
    left, across, slope = _off_line(x, y)
    if (odd := len(x) // _ROWS_PER_EDIT) and np.abs(left).max() > 5 * np.quantile(
        np.abs(left), 0.9
    ):
        kept = np.sort(np.abs(left).argsort()[:-odd])  # a cell or two may have been typed over
        x, y, others = x[kept], y[kept], others[:, kept]
        if len(np.unique(y)) < 3 or not np.ptp(x):
            return None
        left, across, slope = _off_line(x, y)
    chance = 1.5 / np.sqrt(len(x))
    own, theirs = _step(x) / np.ptp(x), abs(slope) * _step(y) / np.ptp(y)
    # A few coarse values can lie within their rounding of a line by nature, so that is capped.
    allowed = min((0.52 + chance) * own + (0.75 + chance) * theirs, 0.01 if len(x) >= 20 else 0.002)
    if (largest := np.abs(left).max()) > allowed + 1e-6:
        return None
    if largest <= 1e-6 or own <= 2 * theirs:
        return "surely"
    if _follows_any(left, across, others):
        return None
    # Rounding errors are spread evenly over one step, so their deviation is that over root 12.
    like_rounding = left.std() * np.sqrt(12) > (0.95 - chance) * own
    return "surely" if like_rounding and len(x) >= _TELLING_ROWS else "perhaps"


def _off_line(x: Array, y: Array) -> tuple[Array, Array, float]:
    """What a line in y leaves of x, then y itself, each as a share of its range; and the slope."""
    across, up = (y - y.mean()) / np.ptp(y), (x - x.mean()) / np.ptp(x)
    slope = float(across @ up / (across @ across))
    return up - slope * across, across, slope


def _follows_any(left: Array, across: Array, others: Array) -> bool:
    """Whether one of the `others`, apart from its line in `across`, explains much of `left`."""
    others = others[np.isfinite(others).all(axis=1)]
    others = others - others.mean(axis=1, keepdims=True)
    own = others - np.outer(others @ across / (across @ across), across)
    lengths = (own**2).sum(axis=1)
    apart = lengths > 0.1 * (others**2).sum(axis=1)  # or it is one more copy of the target
    shares = (own[apart] @ left) ** 2 / lengths[apart] / (left @ left)
    return bool((shares > max(0.1, 12 / len(left))).any())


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
