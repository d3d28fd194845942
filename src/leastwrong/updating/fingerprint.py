"""A hash of a table's sums, by which its rows can be recognised."""

import hashlib
import math
import zlib
from collections.abc import Iterator

import numpy as np

from leastwrong.moments.moments import Moments
from leastwrong.terms.blocks import JOINT
from leastwrong.terms.fills import with_true_fills
from leastwrong.terms.plan import Plan
from leastwrong.terms.spellings import level_keys


def fingerprint(plan: Plan, moments: Moments) -> str:
    """The same for the same rows, in any order, format or batches.

    It is a hash of each column's ends, mean, spread and correlation with the target, rounded well
    above their rounding errors.
    """
    # With each blank at these rows' own mean, the stand-in that they were read with drops out.
    plan, moments = with_true_fills(plan, moments)
    marks = [moments.count, _coarse(moments.weight, moments.weight)]
    text = repr([*marks, *_dense_marks(plan, moments), *_level_marks(plan, moments)])
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _coarse(value: float, scale: float) -> int:
    """The odd factors keep round numbers, and round scales, away from the edges."""
    exponent = math.frexp(scale * 0.6180339887)[1] - 20
    return math.floor(math.ldexp(value, -exponent) + 0.3183098862)


def _telling_columns(plan: Plan, moments: Moments) -> Iterator[int]:
    """Not powers, or a marker that marks no row: those come and go. Nor a column of blanks."""
    unused = {j for j in plan.markers.values() if not moments.high[j]}
    all_blank = {name for name, j in plan.markers.items() if moments.low[j]}
    for j, term in enumerate(plan.dense):
        if term.base is term and j not in unused and term.column not in all_blank:
            yield j


def _dense_marks(plan: Plan, moments: Moments) -> Iterator[tuple[float, ...]]:
    gappy = {name for name, j in plan.markers.items() if moments.high[j]}
    sums = moments.total / moments.weight
    deviations = np.sqrt(moments.variance)
    covariances = sums[-1, 1:] - sums[0, 1:] * sums[0, -1]
    for j in _telling_columns(plan, moments):
        name = plan.dense[j].column
        filled, low, high = name in gappy, float(moments.low[j]), float(moments.high[j])
        deviation = math.ldexp(deviations[j], int(moments.shift.exponent[j]))
        if filled and deviation < 1e-6 * (high - low):  # only rounding is left of the stand-in
            deviation = 0
        mean = float(moments.mean[j]) if deviation or filled else low
        product = deviations[j] * deviations[-1] * bool(deviation)
        ends_are_cells = name is not None and not filled
        yield (
            *((low + 0.0, high + 0.0) if ends_are_cells else ()),
            math.frexp(max(deviation, abs(mean)) * 0.6180339887)[1],
            _coarse(mean, max(deviation, 1e-4 * abs(mean))),
            _coarse(deviation, deviation),
            _coarse(covariances[j] / product, 1) if product else 0,
        )


def _level_marks(plan: Plan, moments: Moments) -> Iterator[tuple[int, int]]:
    """Each level stands for a number, which is summed and set against the target."""
    if (levels := moments.levels) is None:
        return
    deviation = math.sqrt(moments.variance[-1])
    for term, labels, span in zip(plan.grouped, levels.labels, levels.spans, strict=True):
        keys = map(JOINT.join, level_keys(term, labels, plan.by_name))
        numbers = np.array([zlib.crc32(key.encode(errors="replace")) for key in keys], np.int64)
        sums = levels.mixed[0, span] / moments.weight
        excess = sums[:, -1] - sums[:, 0] * moments.total[0, -1] / moments.weight
        link = (
            _coarse(numbers @ excess / deviation, 2.0**32) if deviation and term.is_indicator else 0
        )
        yield int(numbers @ levels.counts[span]), link
