"""Make room in a shape for the levels, and the blanks, that a table has and it does not."""

import operator
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from leastwrong.moments.moments import Array, Indices
from leastwrong.shapes.axes import UNKNOWN, Axis, Labels
from leastwrong.shapes.shape import Piece
from leastwrong.shaping.absorbing import Hold, Start
from leastwrong.shaping.basis import Block
from leastwrong.shaping.crowds import MOST_LEVELS
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table
from leastwrong.terms.blocks import usable
from leastwrong.terms.plan import Plan
from leastwrong.terms.spellings import level_names, spellings_in

_TRACE = 1e-12  # of the known rows: enough for a blank to have a column, and to move no other


def with_new_levels(start: Start, plan: Plan, table: Table) -> Start:
    """Each starts as an average one. A level is held there as its category's levels are."""
    own = {k: p.axes[0] for k, p in enumerate(start.shape.pieces) if len(p.axes) == 1}
    for k, axis in own.items():
        if not isinstance(axis, Labels) and axis.name in plan.fills and not axis.usage[UNKNOWN]:
            start = _with_blank(start, k, axis)
    if not (categories := {k: axis for k, axis in own.items() if isinstance(axis, Labels)}):
        return start
    names = [
        *(axis.name for axis in categories.values()),
        plan.target.predicted.label,
        plan.weights,
    ]
    task = partial(_unknown_spellings, plan, list(categories.values()))
    found = table.reduce(
        list(dict.fromkeys(filter(None, names))),
        task,
        lambda a, b: list(map(operator.iadd, a, b, strict=True)),
    )
    for (k, axis), spellings in zip(categories.items(), found, strict=True):
        if k < len(start.memory.kept):  # a matrix has room for only so many
            room = max(0, 2 * MOST_LEVELS - len(start.memory.kept[k]))
            spellings = Counter(dict(spellings.most_common(room)))
        if labels := level_names(axis.name, spellings, plan.by_name):
            start = _with_labels(start, k, axis, labels)
    return start


def _unknown_spellings(plan: Plan, axes: list[Labels], batch: Batch) -> list[Counter[str]]:
    inputs, (known, _) = plan.reading_unfilled(batch), usable(plan, batch)
    return [axis.unknown(spellings_in(inputs.levels(axis.name)[known])) for axis in axes]


def _with_blank(start: Start, k: int, axis: Axis) -> Start:
    """It may differ by as much as the target does, which is about one on the shape's scale."""
    axis = replace(axis, usage=np.append(_TRACE, axis.usage[1:]))
    piece = replace(start.shape.pieces[k], axes=(axis,))
    return _widened(start, k, piece, Block.whole(axis).kept[-1:], np.full(1, start.noise))


def _with_labels(start: Start, k: int, axis: Labels, labels: tuple[str, ...]) -> Start:
    old, count, wider = start.shape.pieces[k], len(labels), axis.with_labels(labels)
    heights = np.append(old.heights, np.zeros(count))
    errors = np.append(old.errors, np.full(count, old.errors[UNKNOWN]))
    piece = replace(old, axes=(wider,), heights=heights, errors=errors, usage=wider.usage)
    precisions = start.noise / errors[-count:] ** 2
    return _widened(start, k, piece, len(axis.labels) + np.arange(count), precisions)


def _widened(start: Start, k: int, piece: Piece, columns: Indices, precisions: Array) -> Start:
    """With this piece in place of the k-th, and these further columns of it."""
    pieces, kept, holds = list(start.shape.pieces), list(start.memory.kept), list(start.holds)
    pieces[k] = piece
    if k < len(kept):
        kept[k], (matrix, pull) = np.append(kept[k], columns), holds[0]
        places = np.full(len(columns), start.columns.spans[1 + k].stop)
        matrix = np.insert(np.insert(matrix, places, 0, axis=0), places, 0, axis=1)
        new = places + np.arange(len(columns))
        matrix[new, new] = precisions
        holds[0] = Hold(matrix, np.insert(pull, places, 0))
    else:
        precision, pull = holds[crowd := 1 + k - len(kept)]
        holds[crowd] = Hold(np.append(precision, precisions), np.append(pull, 0 * precisions))
    shape = replace(start.shape, pieces=tuple(pieces))
    return Start(shape, replace(start.memory, kept=tuple(kept)), start.noise, holds)
