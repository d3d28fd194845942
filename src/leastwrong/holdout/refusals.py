"""The held-out rows that `predict` would refuse: those with a level or a blank that is new."""

from collections.abc import Callable, Sequence

import numpy as np

from leastwrong.moments.moments import Array, Indices, Mask, Moments, Shift
from leastwrong.moments.rows import Rows
from leastwrong.problems.problem import Problem
from leastwrong.splits.split import Trial, learned_from
from leastwrong.terms.design import Design
from leastwrong.terms.plan import Plan

_ROUNDING = 1e-9  # of a sum of weights

type Refusals = Callable[[Rows], Mask]  # which of these held-out rows get no prediction


def in_trials(problem: Problem, trials: Sequence[Trial]) -> Refusals | None:
    """None if every row of these trials would be answered."""
    plan, moments, shift = problem.plan, problem.moments, problem.shift
    if moments is None or not (plan.grouped or plan.fills):
        return None
    learned = learned_from(trials, len(moments.rows))
    by_term = _level_rows(problem.design, moments)
    new_levels = [(rows > 0) & (learned @ rows == 0) for rows in by_term]
    markers, weights = _blank_weights(plan, moments)
    new_blanks = (weights > 0) & (learned @ weights == 0)

    def refuses(rows: Rows) -> Mask:
        assert rows.folds is not None
        found: Mask = (_is_blank(rows, markers, shift) & new_blanks[rows.folds]).any(axis=1)
        for new, levels in zip(new_levels, _levels(rows), strict=True):
            found |= new[rows.folds, levels]
        return found

    return refuses if any(new.any() for new in (*new_levels, new_blanks)) else None


def one_by_one(problem: Problem) -> Refusals | None:
    """The same for leave-one-out. A row that is counted twice leaves one of itself behind."""
    plan, moments, shift = problem.plan, problem.moments, problem.shift
    if moments is None or not (plan.grouped or plan.fills):
        return None
    lone_levels = [rows.sum(axis=0) == 1 for rows in _level_rows(problem.design, moments)]
    markers, weights = _blank_weights(plan, moments)
    counts = plan.counts

    def refuses(rows: Rows) -> Mask:
        has_all = rows.each_weight[:, None] > (1 - _ROUNDING) * weights.sum(axis=0)
        found: Mask = (_is_blank(rows, markers, shift) & has_all).any(axis=1)
        for lone, levels in zip(lone_levels, _levels(rows), strict=True):
            found |= lone[levels]
        return found & (rows.each_weight == 1) if counts else found

    return refuses


def _levels(rows: Rows) -> Sequence[Indices]:
    return () if rows.levels is None else list(rows.levels.T)


def _level_rows(design: Design, moments: Moments) -> list[Indices]:
    """For each grouped term, how many rows each fold has in each of its levels."""
    if (sums := moments.levels) is None:
        return []
    found = []
    for span, index, levels in zip(
        sums.spans, design.find_levels(sums.labels), design.levels, strict=True
    ):
        found.append(
            np.array([np.bincount(index, rows, len(levels)) for rows in sums.rows[:, span]])
        )
    return found


def _blank_weights(plan: Plan, moments: Moments) -> tuple[Indices, Array]:
    """The dense columns that mark a blank, and the weight of each fold's rows with that blank."""
    markers, totals = np.array(list(plan.markers.values()), int), moments.cross[:, 0, :1]
    weights = moments.cross[:, 0, 1 + markers] + moments.shift.origin[markers] * totals
    return markers, np.where(weights > 1e-13 * totals, weights, 0)


def _is_blank(rows: Rows, markers: Indices, shift: Shift) -> Mask:
    return rows.dense[:, 1 + markers] + shift.origin[markers] > 0.5
