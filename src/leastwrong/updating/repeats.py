"""Recognise rows that a model has already been given, from their sums alone."""

from __future__ import annotations

import hashlib
import math
import zlib
from collections.abc import Iterator, Sequence
from functools import partial, reduce

import numpy as np

from leastwrong.design.design import split_label
from leastwrong.design.evaluate import JOINT, Evaluator, in_parts
from leastwrong.design.expression import Expr, categories_in, leaves
from leastwrong.design.plan import Plan
from leastwrong.errors import LeastwrongError
from leastwrong.estimating.passes import Seen
from leastwrong.model.fitted import Addition
from leastwrong.moments.accumulate import accumulate
from leastwrong.moments.folds import Folds
from leastwrong.moments.moments import Moments, Shift
from leastwrong.sources.batch import Batch
from leastwrong.sources.table import Table
from leastwrong.wording import counted

_FEWEST_IN_PART = 3  # rows: one or two may well recur by chance
_MOST_SIZES = 8  # of earlier tables, to look for at the ends of a new one


def fingerprint(plan: Plan, moments: Moments) -> str:
    """The same for the same rows, in any order, format or batches.

    It is a hash of each column's mean, spread and correlation with the target, rounded well above
    their rounding errors.
    """
    marks = [moments.count, *_dense_marks(plan, moments), *_level_marks(plan, moments)]
    return hashlib.sha256(repr(marks).encode()).hexdigest()[:16]


def _coarse(value: float, scale: float) -> int:
    """The odd factors keep round numbers, and round scales, away from the edges."""
    exponent = math.frexp(scale * 0.6180339887)[1] - 20
    return math.floor(math.ldexp(value, -exponent) + 0.3183098862)


def _dense_marks(plan: Plan, moments: Moments) -> Iterator[tuple[int, ...]]:
    # Stand-ins for blanks change from fit to fit, and markers come and go.
    gappy = {
        name
        for name in plan.fills
        if (j := plan.place.get(Expr("blank", name))) is not None and moments.high[j]
    }
    sums = moments.total / moments.weight
    deviations = np.sqrt(moments.variance)
    covariances = sums[-1, 1:] - sums[0, 1:] * sums[0, -1]
    for j, expr in enumerate(plan.dense):
        filled = expr.op != "blank" and any(leaf.name in gappy for leaf in leaves(expr))
        if filled or expr.op == "power" or (expr.op == "blank" and expr.name not in gappy):
            continue
        deviation = math.ldexp(deviations[j], int(moments.shift.exponent[j]))
        mean = float(moments.mean[j] if deviation else moments.low[j])
        product = deviations[j] * deviations[-1]
        yield (
            math.frexp(max(deviation, abs(mean)) * 0.6180339887)[1],
            _coarse(mean, max(deviation, 1e-4 * abs(mean))),
            _coarse(deviation, deviation),
            _coarse(covariances[j] / product, 1) if product else 0,
        )


def _level_marks(plan: Plan, moments: Moments) -> Iterator[tuple[int, int]]:
    """Each level stands for a number, which is summed and set against the target."""
    if (levels := moments.levels) is None:
        return
    start, deviation = 0, math.sqrt(moments.variance[-1])
    for term, labels in zip(plan.grouped, levels.labels, strict=True):
        columns = [plan.by_name[part.name] for part in categories_in(term)]
        keys = (
            JOINT.join(
                c.key(level) for c, level in zip(columns, split_label(text, term), strict=True)
            )
            for text in labels
        )
        numbers = np.array([zlib.crc32(key.encode(errors="replace")) for key in keys], np.int64)
        own = slice(start, start := start + len(labels))
        sums = levels.mixed[0, own] / moments.weight
        excess = sums[:, -1] - sums[:, 0] * moments.total[0, -1] / moments.weight
        only_levels = deviation and len(columns) == max(1, len(term.args))
        link = _coarse(numbers @ excess / deviation, 2.0**32) if only_levels else 0
        yield int(numbers @ levels.counts[own]), link


def check_new(
    table: Table, plan: Plan, old: Moments, additions: Sequence[Addition], seen: Seen
) -> None:
    """Refuse a table that the model has had, or that starts or ends with one that it has had."""
    prints = {addition.fingerprint for addition in additions}
    if len(additions) > 1:  # all of them in one table
        prints.add(fingerprint(plan, old))
    if fingerprint(plan, seen.moments) in prints:
        raise _repeated(f"The rows of {table.name}")

    sizes = dict.fromkeys(addition.rows for addition in (additions[0], *reversed(additions)))
    parts = [size for size in sizes if _FEWEST_IN_PART <= size < seen.rows][:_MOST_SIZES]
    ends = {f"first {counted(size, 'row')}": range(size) for size in parts}
    ends |= {f"last {counted(size, 'row')}": range(seen.rows - size, seen.rows) for size in parts}
    if not ends:
        return
    task = partial(_moments_in, plan, seen.moments.shift, list(ends.values()))
    found = table.reduce(plan.names, task, lambda a, b: list(map(Moments.merge, a, b)))
    for end, moments in zip(ends, found, strict=True):
        if moments.count and fingerprint(plan, moments) in prints:
            raise _repeated(f"The {end} of {table.name}")


def _moments_in(plan: Plan, shift: Shift, spans: list[range], batch: Batch) -> list[Moments]:
    found = []
    for span in spans:
        start, stop = np.clip([span.start - batch.start, span.stop - batch.start], 0, batch.size)
        parts = in_parts(plan, batch.take(slice(int(start), int(stop))))
        blocks = (Evaluator(plan, part).block(plan.dense) for part in parts)
        found.append(reduce(Moments.merge, (accumulate(block, shift, Folds()) for block in blocks)))
    return found


def _repeated(rows: str) -> LeastwrongError:
    return LeastwrongError(
        f"{rows} are already in the model, and once counted twice they could not be taken out. "
        "Give only new rows, or add --again if the same values really occurred again."
    )
