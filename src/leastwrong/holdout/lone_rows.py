"""Leave-one-out for the few rows on which its shortcut fails."""

from collections.abc import Callable
from functools import partial

import numpy as np

from leastwrong.inference.residuals import Residuals, residuals_of
from leastwrong.moments.block import ends_of
from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.moments.rows import Rows
from leastwrong.problems.options import Method
from leastwrong.problems.problem import Estimate, Problem
from leastwrong.terms.design import Design

UNSTEADY = 1e-5  # with a leverage this near 1, the shortcut loses too many digits
_REFIT_CELLS = 50_000_000  # to spend on real refits, after the first few
_FEWEST_REFITS, _MOST_REFITS = 16, 200
_NO_PULL = 1e-18  # of a row on all the others' predictions: the square of a rounding error


def exceptions_for(problem: Problem, estimate: Estimate) -> Callable[[Residuals], Mask]:
    """The shortcut divides by 1 - leverage, and for ridge it keeps the scale of each column."""
    if not estimate.method.ridge:
        return _is_unsteady
    moments, count = problem.moments, len(problem.plan.features)
    assert moments is not None
    mean = (moments.mean - problem.shift.origin) * moments.shift.scale
    half_of_squares = np.where(moments.variance > 0, moments.variance * moments.weight / 2, np.inf)
    return partial(_sets_a_scale, mean[:count], half_of_squares[:count])


def _is_unsteady(residuals: Residuals) -> Mask:
    return residuals.leverage > 1 - UNSTEADY


def _sets_a_scale(mean: Array, half_of_squares: Array, residuals: Residuals) -> Mask:
    """Rows that hold most of some feature's variance, or are beyond the shortcut altogether."""
    squares = residuals.rows.weighted((residuals.rows.dense[:, 1:-1] - mean) ** 2)
    return np.asarray((squares > half_of_squares).any(axis=1) | residuals.lone)


def exceptional_squares(
    problem: Problem, estimate: Estimate, asked: Method, smear: float, parts: list[Rows]
) -> dict[int, float]:
    """The weighted square of each row's left-out residual, by its position.

    Each gets a figure from a formula, and a `doubt` of it: zero where the formula is right, and
    larger the further out the row lies. The most doubtful are then really left out and refitted.
    """
    plan, inverse_gram = problem.plan, estimate.inverse_gram
    assert problem.passes is not None and inverse_gram is not None
    positions = np.concatenate([rows.positions for rows in parts])
    if estimate.method.ridge:
        examine = partial(residuals_of, estimate.to_residuals, inverse_gram, plan.counts)
        left_out = [examine(rows).left_out for rows in parts]
        doubt = _farness(problem.passes.sampled(), parts, positions).max(axis=0, initial=0)
        doubt += np.isnan(np.concatenate(left_out))
        left_out = list(map(np.nan_to_num, left_out))
    else:
        left_out = [_without_its_term(estimate, problem.design, rows) for rows in parts]
        doubt = _doubt(problem, estimate, parts, positions)
    by_part = []
    for rows, residuals in zip(parts, left_out, strict=True):
        with np.errstate(over="ignore"):
            by_part.append(rows.weighted(plan.target.own_residuals(rows, residuals, smear) ** 2))
    squares = np.concatenate(by_part)

    def refitted(row: int) -> float:
        from leastwrong.holdout.refitting import refitted_squares

        others, itself = (lambda _, at: at != row), (lambda _, at: at == row)
        return refitted_squares(problem, asked, smear, others, itself)

    columns = problem.design.size - problem.absorbed_count
    affordable = _REFIT_CELLS // (problem.totals.rows * columns)
    most = min(max(_FEWEST_REFITS, affordable), _MOST_REFITS, np.count_nonzero(doubt))
    for k in np.argsort(-doubt)[:most].tolist():
        squares[k] = refitted(int(positions[k]))
    return dict(zip(positions.tolist(), squares.tolist(), strict=True))


def _without_its_term(estimate: Estimate, design: Design, rows: Rows) -> Array:
    """The residual of rows that each determine a term alone.

    Without such a row one more term is redundant: the last to which it gives a part of its own.
    The other rows' fit is the full one, moved along that relation until this term is zero.
    """
    solution, inverse_gram = estimate.solution, estimate.solution.inverse_gram
    assert inverse_gram is not None
    factor, diagonal = inverse_gram.factor, inverse_gram.diagonal
    kept = np.ones(len(factor), bool) if diagonal is None else diagonal == 0
    kept[[*solution.left_out, *design.offset_places]] = False
    kept[0] = design.plan.intercept
    whitened = inverse_gram.whitened(rows)
    is_own = rows.weighted(whitened**2) > 1e-12
    last = whitened.shape[1] - 1 - is_own[:, ::-1].argmax(axis=1)
    place = np.flatnonzero(kept)[last]
    relation = factor[place, last] * rows.weighted(whitened[np.arange(len(rows)), last])
    return np.asarray(solution.coefficients[place, 0] / relation)


def _doubt(problem: Problem, estimate: Estimate, parts: list[Rows], positions: Indices) -> Array:
    """Zero for a row that surely determines a term alone; more for one that is only far out.

    The first moves no other row's prediction. A row far enough out seems not to either, so it
    is known by lying outside the others in a feature that it bears on.
    """
    moments, passes, inverse_gram = problem.moments, problem.passes, estimate.inverse_gram
    assert moments is not None and passes is not None and inverse_gram is not None
    columns = np.hstack([rows.to_array().T * np.sqrt(rows.each_weight) for rows in parts])
    moves = np.vstack([inverse_gram.solve(columns[:-1]), np.zeros(len(positions))])

    def pull(rows: Rows) -> tuple[Array]:
        squares = rows.weighted(rows.times(moves) ** 2)
        return (np.where(rows.positions[:, None] == positions, 0, squares).sum(axis=0),)

    pulls, count = passes(pull)[0], len(problem.plan.features)
    lengths = np.sqrt(moments.variance[:count] * moments.weight)
    bears = np.abs(moves[problem.design.feature_places]) * lengths[:, None] > 1e-6
    farness = (_farness(passes.sampled(), parts, positions) * bears).max(axis=0, initial=0)
    return np.asarray(farness + np.where(pulls > _NO_PULL, pulls, 0))


def _farness(sample: Rows, parts: list[Rows], positions: Indices) -> Array:
    """By feature and row, how many times its range the row lies outside the ordinary rows."""
    low, high = ends_of(sample.dense[~np.isin(sample.positions, positions), 1:-1])
    values = np.vstack([rows.dense[:, 1:-1] for rows in parts])
    with np.errstate(all="ignore"):
        outside = np.maximum(low - values, values - high).clip(0) / (high - low)
    return np.where(low < high, outside, 0).T
