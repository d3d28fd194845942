"""Leave-one-out for the few rows on which its shortcut fails."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from leastwrong.assess.rowwise import Examined, RowFit, examine, is_unsteady
from leastwrong.estimating.options import Options
from leastwrong.estimating.refitting import refitted_squares
from leastwrong.estimating.solving import Solved
from leastwrong.moments.block import ends_of
from leastwrong.moments.moments import Array, Indices, Mask, Moments
from leastwrong.moments.rows import Rows

_REFIT_CELLS = 50_000_000  # to spend on real refits, after the first few
_FEWEST_REFITS, _MOST_REFITS = 16, 200
_NO_PULL = 1e-18  # of a row on all the others' predictions: the square of a rounding error


def exceptions_for(solved: Solved) -> Callable[[Examined], Mask]:
    """The shortcut divides by 1 - leverage, and for ridge it keeps the scale of each column."""
    if not solved.penalty.ridge:
        return is_unsteady
    return partial(_sets_a_scale, solved.survey.moments, solved.survey.shift.origin)


def _sets_a_scale(moments: Moments, origin: Array, seen: Examined) -> Mask:
    """Rows that hold most of some feature's variance, or are beyond the shortcut altogether."""
    assert seen.unseen is not None
    count = seen.rows.dense.shape[1] - 2
    mean = ((moments.mean - origin) * moments.shift.scale)[:count]
    limit = np.where(moments.variance > 0, moments.variance * moments.weight / 2, np.inf)[:count]
    squares = seen.rows.weighted((seen.rows.dense[:, 1:-1] - mean) ** 2)
    return np.asarray((squares > limit).any(axis=1) | np.isnan(seen.unseen))


def exceptional_squares(
    solved: Solved, options: Options, fit: RowFit, parts: list[Rows]
) -> dict[int, float]:
    """The weighted square of each row's leave-one-out miss, by its position.

    Each gets a figure from a formula, and a `doubt` of it: zero where the formula is right, and
    larger the further out the row lies. The most doubtful are then really left out and refitted.
    """
    survey, passes = solved.survey, solved.survey.passes
    assert passes is not None
    positions = np.concatenate([rows.positions for rows in parts])
    if solved.penalty.ridge:
        unseen = [np.asarray(examine(fit, rows).unseen) for rows in parts]
        doubt = _farness(passes.sampled(), parts, positions).max(axis=0, initial=0)
        doubt += np.isnan(np.concatenate(unseen))
        unseen = list(map(np.nan_to_num, unseen))
    else:
        unseen = [_without_its_term(solved, rows) for rows in parts]
        doubt = _doubt(solved, parts, positions)
    misses = map(fit.in_units, parts, unseen)
    with np.errstate(over="ignore"):
        squares = np.concatenate(list(map(Rows.weighted, parts, map(np.square, misses))))

    def refitted(row: int) -> float:
        return refitted_squares(
            survey, options, fit.smear or 1.0, lambda _, at: at != row, lambda _, at: at == row
        )

    affordable = _REFIT_CELLS // (survey.totals.rows * survey.design.size)
    most = min(max(_FEWEST_REFITS, affordable), _MOST_REFITS, np.count_nonzero(doubt))
    for k in np.argsort(-doubt)[:most].tolist():
        squares[k] = refitted(int(positions[k]))
    return dict(zip(positions.tolist(), squares.tolist(), strict=True))


def _without_its_term(solved: Solved, rows: Rows) -> Array:
    """The miss of rows that each determine a term alone.

    Without such a row one more term is redundant: the last to which it gives a part of its own.
    The other rows' fit is the full one, moved along that relation until this term is zero.
    """
    solution, spread = solved.solution, solved.solution.spread
    assert spread is not None
    kept = np.ones(len(spread.factor), bool) if spread.diagonal is None else spread.diagonal == 0
    kept[list(solution.left_out)] = False
    kept[0] = solved.survey.plan.intercept
    white = spread.whitened(rows)
    is_own = rows.weighted(white**2) > 1e-12
    last = white.shape[1] - 1 - is_own[:, ::-1].argmax(axis=1)
    place = np.flatnonzero(kept)[last]
    relation = spread.factor[place, last] * rows.weighted(white[np.arange(len(rows)), last])
    return np.asarray(solution.coefficients[place, 0] / relation)


def _doubt(solved: Solved, parts: list[Rows], positions: Indices) -> Array:
    """Zero for a row that surely determines a term alone; more for one that is only far out.

    The first moves no other row's prediction. A row far enough out seems not to either, so it
    is known by lying outside the others in a feature that it bears on.
    """
    survey, spread = solved.survey, solved.solution.spread
    assert spread is not None and survey.passes is not None
    columns = np.hstack([rows.to_array().T * np.sqrt(rows.each_weight) for rows in parts])
    moves = np.vstack([spread.solve(columns[:-1]), np.zeros(len(positions))])

    def pull(rows: Rows) -> tuple[Array]:
        squares = rows.weighted(rows.times(moves) ** 2)
        return (np.where(rows.positions[:, None] == positions, 0, squares).sum(axis=0),)

    pulls, count = survey.passes(pull)[0], len(survey.plan.features)
    lengths = np.sqrt(survey.moments.variance[:count] * survey.moments.weight)
    bears = np.abs(moves[survey.design.places[1 : 1 + count]]) * lengths[:, None] > 1e-6
    farness = (_farness(survey.passes.sampled(), parts, positions) * bears).max(axis=0, initial=0)
    return np.asarray(farness + np.where(pulls > _NO_PULL, pulls, 0))


def _farness(sample: Rows, parts: list[Rows], positions: Indices) -> Array:
    """By feature and row, how many times its range the row lies outside the ordinary rows."""
    low, high = ends_of(sample.dense[~np.isin(sample.positions, positions), 1:-1])
    values = np.vstack([rows.dense[:, 1:-1] for rows in parts])
    with np.errstate(all="ignore"):
        outside = np.maximum(low - values, values - high).clip(0) / (high - low)
    return np.where(low < high, outside, 0).T
