"""Make room in a shape for the levels that a table has and it does not."""

from __future__ import annotations

import operator
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.shapes.axes import UNKNOWN, Labels
from leastwrong.shapes.shape import Piece
from leastwrong.shaping.absorbing import Hold, Start, usable
from leastwrong.shaping.crowds import MOST_LEVELS
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table
from leastwrong.terms.inputs import BLANK_LEVEL, Inputs
from leastwrong.terms.plan import Plan
from leastwrong.terms.spellings import level_names


def with_new_levels(start: Start, plan: Plan, table: Table) -> Start:
    """A new level starts as an average one, held there as its category's levels are."""
    pieces = list(start.shape.pieces)
    axes = {
        k: axis
        for k, (axis, *others) in enumerate(piece.axes for piece in pieces)
        if isinstance(axis, Labels) and not others
    }
    if not axes:
        return start
    names = [*(axis.name for axis in axes.values()), plan.target.predicted.label, plan.weights]
    task = partial(_unknown_spellings, plan, list(axes.values()))
    found = table.reduce(
        list(dict.fromkeys(filter(None, names))), task, lambda a, b: list(map(operator.iadd, a, b))
    )
    kept, holds = list(start.memory.kept), list(start.holds)
    # From the last, so that the places of the earlier columns stay as they are.
    for (k, axis), spellings in reversed(list(zip(axes.items(), found, strict=True))):
        if k < len(kept):  # a matrix has room for only so many
            spellings = Counter(dict(spellings.most_common(max(0, 2 * MOST_LEVELS - len(kept[k])))))
        if not (labels := level_names(axis.name, spellings, plan.by_name)):
            continue
        precisions = np.full(len(labels), start.noise / pieces[k].errors[UNKNOWN] ** 2)
        if k < len(kept):
            holds[0] = _widened(holds[0], start.columns.spans[1 + k].stop, precisions)
            kept[k] = np.append(kept[k], len(axis.labels) + np.arange(len(labels)))
        else:
            hold = holds[1 + k - len(kept)]
            holds[1 + k - len(kept)] = Hold(
                np.append(hold.precision, precisions), np.append(hold.pull, 0 * precisions)
            )
        pieces[k] = _with_labels(pieces[k], axis, labels)
    shape, memory = (
        replace(start.shape, pieces=tuple(pieces)),
        replace(start.memory, kept=tuple(kept)),
    )
    return Start(shape, memory, start.noise, holds)


def _unknown_spellings(plan: Plan, axes: list[Labels], batch: Batch) -> list[Counter[str]]:
    inputs, (known, _) = Inputs(batch, plan.by_name, {}, strict=False), usable(plan, batch)
    found = []
    for axis in axes:
        levels = inputs.levels(axis.name)
        labels = [BLANK_LEVEL, *levels.labels]
        counts = np.bincount(levels.codes[known] + 1, minlength=len(labels))
        new = np.flatnonzero((axis.nodes_of(labels) == UNKNOWN) & (counts > 0)).tolist()
        found.append(Counter({labels[k]: int(counts[k]) for k in new}))
    return found


def _widened(hold: Hold, place: int, precisions: Array) -> Hold:
    """With new columns at this place."""
    places = np.full(len(precisions), place)
    matrix = np.insert(np.insert(hold.precision, places, 0, axis=0), places, 0, axis=1)
    new = place + np.arange(len(precisions))
    matrix[new, new] = precisions
    return Hold(matrix, np.insert(hold.pull, places, 0))


def _with_labels(piece: Piece, axis: Labels, labels: tuple[str, ...]) -> Piece:
    heights = np.append(piece.heights, np.zeros(len(labels)))
    errors = np.append(piece.errors, np.full(len(labels), piece.errors[UNKNOWN]))
    axis = axis.with_labels(labels)
    return replace(piece, axes=(axis,), heights=heights, errors=errors, usage=axis.usage)
