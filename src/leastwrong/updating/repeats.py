"""Recognise rows that a model has already been given, from their sums or their file."""

from __future__ import annotations

import hashlib
import math
import zlib
from collections.abc import Collection, Iterator, Sequence
from functools import partial, reduce

import numpy as np

from leastwrong.design.calibrate import with_true_fills
from leastwrong.design.design import level_keys
from leastwrong.design.evaluate import JOINT, Evaluator, in_parts
from leastwrong.design.expression import categories_in
from leastwrong.design.plan import Plan
from leastwrong.errors import LeastwrongError
from leastwrong.model.fitted import Addition
from leastwrong.moments.accumulate import accumulate
from leastwrong.moments.folds import Folds
from leastwrong.moments.moments import Moments, Shift
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table
from leastwrong.wording import counted

_FEWEST_IN_PART = 3  # rows: one or two may well recur by chance
_MOST_SIZES = 8  # of earlier tables, to look for at the ends of a new one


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


def _dense_marks(plan: Plan, moments: Moments) -> Iterator[tuple[float, ...]]:
    markers = {expr.name: j for j, expr in enumerate(plan.dense) if expr.op == "blank"}
    gappy = {name for name, j in markers.items() if moments.high[j]}
    sums = moments.total / moments.weight
    deviations = np.sqrt(moments.variance)
    covariances = sums[-1, 1:] - sums[0, 1:] * sums[0, -1]
    for j, expr in enumerate(plan.dense):
        is_marker = expr.op == "blank"
        filled = not is_marker and expr.name in gappy
        all_blank = filled and moments.low[markers[expr.name]]
        if expr.op == "power" or all_blank or (is_marker and expr.name not in gappy):
            continue  # these come and go, or say nothing
        low, high = float(moments.low[j]), float(moments.high[j])
        deviation = math.ldexp(deviations[j], int(moments.shift.exponent[j]))
        if filled and deviation < 1e-6 * (high - low):  # only rounding is left of the stand-in
            deviation = 0
        mean = float(moments.mean[j]) if deviation or filled else low
        product = deviations[j] * deviations[-1] * bool(deviation)
        yield (
            *((low + 0.0, high + 0.0) if expr.op == "column" and not filled else ()),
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
        keys = (JOINT.join(level_keys(plan, text, term)) for text in labels)
        numbers = np.array([zlib.crc32(key.encode(errors="replace")) for key in keys], np.int64)
        own = slice(start, start := start + len(labels))
        sums = levels.mixed[0, own] / moments.weight
        excess = sums[:, -1] - sums[:, 0] * moments.total[0, -1] / moments.weight
        only_levels = deviation and len(categories_in(term)) == max(1, len(term.args))
        link = _coarse(numbers @ excess / deviation, 2.0**32) if only_levels else 0
        yield int(numbers @ levels.counts[own]), link


def check_files(files: Sequence[tuple[str, str]], earlier: Collection[str]) -> None:
    """Refuse a file, given by name and digest, that the model has had or that is given twice."""
    names: dict[str, str] = {}
    for name, digest in files:
        if digest in earlier:
            raise _repeated(f"The rows of {name} are already in the model")
        if digest in names:
            raise _repeated(f"{name} is a copy of {names[digest]}")
        names[digest] = name


def check_rows(
    table: Table,
    plan: Plan,
    old: Moments,
    additions: Sequence[Addition],
    new: Addition,
    shift: Shift,
) -> None:
    """Refuse a table that the model has had, or that starts or ends with one that it has had."""
    prints = {addition.fingerprint for addition in additions}
    if len(additions) > 1:  # all of them in one table
        prints.add(fingerprint(plan, old))
    if new.fingerprint in prints:
        raise _repeated(f"The rows of {table.name} are already in the model")

    sizes = dict.fromkeys(addition.rows for addition in (additions[0], *reversed(additions)))
    parts = [size for size in sizes if _FEWEST_IN_PART <= size < new.rows][:_MOST_SIZES]
    ends = {f"first {counted(size, 'row')}": range(size) for size in parts}
    ends |= {f"last {counted(size, 'row')}": range(new.rows - size, new.rows) for size in parts}
    if not ends:
        return
    task = partial(_moments_in, plan, shift, list(ends.values()))
    found = table.reduce(plan.names, task, lambda a, b: list(map(Moments.merge, a, b)))
    for end, moments in zip(ends, found, strict=True):
        if moments.count and fingerprint(plan, moments) in prints:
            raise _repeated(f"The {end} of {table.name} are already in the model")


def _moments_in(plan: Plan, shift: Shift, spans: list[range], batch: Batch) -> list[Moments]:
    found = []
    for span in spans:
        start, stop = np.clip([span.start - batch.start, span.stop - batch.start], 0, batch.size)
        parts = in_parts(plan, batch.take(slice(int(start), int(stop))))
        blocks = (Evaluator(plan, part).block(plan.dense) for part in parts)
        found.append(reduce(Moments.merge, (accumulate(block, shift, Folds()) for block in blocks)))
    return found


def _repeated(cause: str) -> LeastwrongError:
    return LeastwrongError(
        f"{cause}, and rows counted twice cannot be taken out. Give only new rows, or add --again "
        "(in Python, again=True) if the same values really occurred again."
    )
