"""The held-out rows that `predict` would refuse: those with a level or a blank that is new."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from leastwrong.assess.folded import Split, learned_from
from leastwrong.design.design import Design
from leastwrong.moments.moments import Array, Indices, Mask, Moments, Shift
from leastwrong.moments.rows import Rows

_MOST_NAMED = 3
_ROUNDING = 1e-9  # of a sum of weights


@dataclass(frozen=True)
class Refused:
    count: int = 0
    positions: tuple[int, ...] = ()  # of the first few

    @classmethod
    def among(cls, rows: Rows, refused: Mask) -> Refused:
        return cls(int(refused.sum()), tuple(rows.positions[refused][:_MOST_NAMED].tolist()))

    def __add__(self, other: Refused) -> Refused:
        return Refused(self.count + other.count, (self.positions + other.positions)[:_MOST_NAMED])


Refusals: TypeAlias = Callable[[Rows], Mask]  # which of these held-out rows get no prediction


def in_folds(
    design: Design, moments: Moments, shift: Shift, tests: Sequence[Split]
) -> Refusals | None:
    """None if every row of these tests would be answered."""
    if not (design.plan.grouped or design.plan.fills):
        return None
    learned = learned_from(tests, len(moments.rows))
    new_cells = [(rows > 0) & (learned @ rows == 0) for rows in _cell_rows(design, moments)]
    markers, weights = _blank_weights(design, moments)
    new_blanks = (weights > 0) & (learned @ weights == 0)

    def refused(rows: Rows) -> Mask:
        assert rows.folds is not None
        found: Mask = (_is_blank(rows, markers, shift) & new_blanks[rows.folds]).any(axis=1)
        for new, cells in zip(new_cells, () if rows.cells is None else rows.cells.T, strict=True):
            found |= new[rows.folds, cells]
        return found

    return refused if any(new.any() for new in (*new_cells, new_blanks)) else None


def one_by_one(design: Design, moments: Moments, shift: Shift) -> Refusals | None:
    """The same for leave-one-out. A row that is counted twice leaves one of itself behind."""
    if not (design.plan.grouped or design.plan.fills):
        return None
    lone_cells = [rows.sum(axis=0) == 1 for rows in _cell_rows(design, moments)]
    markers, weights = _blank_weights(design, moments)
    counts = design.plan.counts

    def refused(rows: Rows) -> Mask:
        has_all = rows.each_weight[:, None] > (1 - _ROUNDING) * weights.sum(axis=0)
        found: Mask = (_is_blank(rows, markers, shift) & has_all).any(axis=1)
        for lone, cells in zip(lone_cells, () if rows.cells is None else rows.cells.T, strict=True):
            found |= lone[cells]
        return found & (rows.each_weight == 1) if counts else found

    return refused


def _cell_rows(design: Design, moments: Moments) -> list[Array]:
    """For each grouped term, how many rows each fold has in each of its cells."""
    if (levels := moments.levels) is None:
        return []
    by_term = np.split(
        levels.rows, np.cumsum([len(labels) for labels in levels.labels[:-1]], dtype=int), 1
    )
    return [
        np.array([np.bincount(index, in_fold, len(cells)) for in_fold in rows])
        for rows, index, cells in zip(
            by_term, design.cells_of(levels.labels), design.cells, strict=True
        )
    ]


def _blank_weights(design: Design, moments: Moments) -> tuple[Indices, Array]:
    """The dense columns that mark a blank, and the weight of each fold's rows with that blank."""
    plan = design.plan
    summed = plan.fills and len(moments.low) == len(plan.dense)  # not in a very wide design
    features = plan.features if summed else ()
    markers = np.array([j for j, term in enumerate(features) if term.op == "blank"], int)
    totals = moments.cross[:, 0, :1]
    weights = moments.cross[:, 0, 1 + markers] + moments.shift.origin[markers] * totals
    return markers, np.where(weights > 1e-13 * totals, weights, 0)


def _is_blank(rows: Rows, markers: Indices, shift: Shift) -> Mask:
    return rows.dense[:, 1 + markers] + shift.origin[markers] > 0.5
