"""Each group's misses, on its own rows and on each of them left out."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from leastwrong.holdout.lone_rows import UNSTEADY
from leastwrong.moments.block import picked
from leastwrong.moments.group_sums import GroupSums
from leastwrong.moments.moments import Array, Indices
from leastwrong.moments.stack import Combinations, Stack
from leastwrong.prediction.stacked_lines import Measured, residuals_and_leverages
from leastwrong.solvers.stacked import StackedSolution
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table
from leastwrong.terms.blocks import block_to_fit
from leastwrong.terms.plan import Plan

_ROWS_AT_A_TIME = 32_000  # to stay in the cache
_EVEN_ROWS = 200  # for each coefficient: leaving a row out then adds about 0.5% to its miss
_EXTREME = 0.1  # of a feature's variance, in one row
_CANCELLED = 1e-5  # of the target's squares


class _Rows(NamedTuple):
    """Some usable rows, under their groups' lines."""

    codes: Indices
    target: Array  # on the scale that was fitted, in the data's units
    residuals: Array  # rescaled
    leverage: Array
    weights: Array | None
    leaving: Array | float  # the weight that goes when a row, or one repeat of it, is left out


class _Sums(NamedTuple):
    """Weighted. Misses are of the target's own values."""

    residual_squares: Array
    miss_squares: Array
    left_out_squares: Array
    baseline_squares: Array
    unscored_weight: Array
    unscored_rows: Array
    log_weight: Array


@np.errstate(all="ignore")
def measure(
    table: Table, plan: Plan, codes: Indices, stack: Stack, solution: StackedSolution
) -> Measured:
    if (from_sums := _from_sums(plan, stack, solution)) is not None:
        return from_sums
    rows_of = partial(
        _rows, plan, residuals_and_leverages(stack, solution), solution.least_leverage, codes
    )
    count, weight = len(stack.rows), stack.cross[0, 0]

    def summed(columns: Callable[[_Rows], Array]) -> Array:
        @np.errstate(all="ignore")
        def of_part(part: Batch) -> GroupSums:
            values = columns(rows := rows_of(part))
            return GroupSums.of(
                rows.codes, count, values if rows.weights is None else values * rows.weights
            )

        def of_batch(batch: Batch) -> GroupSums:
            return reduce(operator.add, map(of_part, batch.split(_ROWS_AT_A_TIME)))

        sums: GroupSums = table.reduce(plan.names, of_batch, operator.add)
        return sums.totals

    smear, means, unit = None, stack.means[-1], 2.0 ** int(stack.exponent[-1])
    if plan.target.transformed:
        smear, means = summed(lambda rows: np.exp([rows.residuals, rows.target])) / weight
    sums = _Sums(*summed(partial(_columns, smear, means, weight, unit)))
    scored = weight - sums.unscored_weight
    scored[scored < 1e-9 * weight] = np.nan
    return Measured(
        rss=sums.residual_squares,
        smear=np.ones(count) if smear is None else smear,
        rmse=unit * np.sqrt(sums.miss_squares / weight),
        holdout_rmse=unit * np.sqrt(sums.left_out_squares / scored),
        baseline_rmse=unit * np.sqrt(sums.baseline_squares / weight),
        unscored=np.rint(sums.unscored_rows),
        log_weight=sums.log_weight * (not plan.counts),
    )


def _from_sums(plan: Plan, stack: Stack, solution: StackedSolution) -> Measured | None:
    """If every group is so large that all its rows may be taken to have the average leverage."""
    rows, rank, size = stack.rows, solution.rank, len(solution.coefficients)
    if plan.weights or plan.target.transformed or (rows < _EVEN_ROWS * rank).any():
        return None
    gross = stack.cross[-1, -1]
    rss = gross - np.einsum("ig,ig->g", solution.coefficients, stack.cross[:size, -1])
    reach = np.maximum(stack.high - stack.means, stack.means - stack.low) * stack.scale
    has_extremes = (reach**2 > _EXTREME * rows * stack.variances) & (stack.low < stack.high)
    if (rss < _CANCELLED * gross).any() or has_extremes[: size - 1].any():
        return None
    unit, zeros = 2.0 ** int(stack.exponent[-1]), np.zeros(len(rows))
    rmse = unit * np.sqrt(rss / rows)
    baseline_rmse = unit * np.sqrt(stack.variances[-1]) * rows / (rows - 1)
    return Measured(rss, zeros + 1, rmse, rmse / (1 - rank / rows), baseline_rmse, zeros, zeros)


def _rows(
    plan: Plan, lines: Combinations, least_leverage: Array, by_position: Indices, batch: Batch
) -> _Rows:
    block, codes = block_to_fit(plan, batch), batch.own(by_position)
    residuals, leverage = lines.of(block, codes)
    is_usable = (codes >= 0) & np.isfinite(residuals)
    if block.weights is not None:
        is_usable &= block.weights > 0
    kept = None if is_usable.all() else np.flatnonzero(is_usable)
    codes, weights = picked(codes, kept), picked(block.weights, kept)
    leaving = 1.0 if plan.counts or weights is None else weights
    leverage = (picked(leverage, kept) + least_leverage.take(codes)) * leaving
    target = picked(block.pieces[-1][:, 0], kept)
    return _Rows(codes, target, picked(residuals, kept), leverage, weights, leaving)


def _columns(smear: Array | None, means: Array, weight: Array, unit: float, rows: _Rows) -> Array:
    """Each row's part of `_Sums`, for a weight of one. Only a log target has a `smear`."""
    actual, misses = rows.target, rows.residuals
    left_out = misses / (1 - rows.leverage)
    if smear is not None:
        actual, own_smear = np.exp(actual), smear.take(rows.codes)
        misses, left_out = actual * (1 - own_smear * np.exp([-misses, -left_out]))
    is_lone = rows.leverage > 1 - UNSTEADY
    left_out[is_lone] = 0
    from_average = (actual - means.take(rows.codes)) / unit
    from_others = from_average / (1 - rows.leaving / weight.take(rows.codes))
    weights = np.ones(len(actual)) if rows.weights is None else rows.weights
    log_weights = 0 * weights if rows.weights is None else np.log(weights) / weights
    squares = (own * own for own in (rows.residuals, misses, left_out, from_others))
    return np.array([*squares, is_lone, is_lone / weights, log_weights])
