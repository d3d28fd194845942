"""Score each fold by the fit that did not see it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from leastwrong.holdout import refusals
from leastwrong.holdout.held_out import HeldOut, Refused
from leastwrong.moments.block import ends_of
from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.moments.rows import Rows
from leastwrong.problems.options import Method
from leastwrong.problems.problem import FoldFits, Problem
from leastwrong.splits.split import Split, Trial, learned_from
from leastwrong.tables.batch import Batch

if TYPE_CHECKING:
    from leastwrong.holdout.refitting import Chosen

_SWAMPED = 1e-8  # of a column's squares: a variance this small has lost half its digits


def in_folds(problem: Problem, fits: FoldFits, refit: Method | None, smear: float) -> HeldOut:
    """A fold whose sums were swamped is fitted from the start by `refit`, if there is one."""
    split, totals, passes = problem.split, problem.totals, problem.passes
    assert passes is not None
    trials = split.trials(totals.fold_rows)
    weight = sum(totals.fold_weight(trial.scored) for trial in trials)
    if not weight > 1e-9 * totals.weight:
        return HeldOut(split)
    refuses = refusals.in_trials(problem, trials)
    residuals = fits.residuals(sample := passes.sampled())
    if refuses:
        residuals[refuses(sample)] = np.nan
    swamped = _swamped(problem, fits, trials) if refit else []

    if fits.squares is not None and not (refuses or swamped or problem.plan.target.transformed):
        rmse, baseline_rmse = (
            problem.rmse(fits.squares / weight),
            problem.rmse(totals.flat_mse(trials)),
        )
        return HeldOut(split, rmse, baseline_rmse, residuals)

    squares, flat, weight, refused = _row_by_row(problem, fits, trials, refuses, smear)
    for trial in swamped:
        from leastwrong.holdout.refitting import refitted_squares

        assert refit is not None
        learned, scored = _rows_in(split, trial.learned), _rows_in(split, [trial.scored])
        squares[trial.scored] = refitted_squares(problem, refit, smear, learned, scored)
    if not weight:
        return HeldOut(split, refused=refused)
    rmse, baseline_rmse = problem.rmse(squares.sum() / weight), problem.rmse(flat / weight)
    return HeldOut(split, rmse, baseline_rmse, residuals, refused)


def _row_by_row(
    problem: Problem,
    fits: FoldFits,
    trials: list[Trial],
    refuses: refusals.Refusals | None,
    smear: float,
) -> tuple[Array, float, float, Refused]:
    """Each fold's squared residuals, the average's, the weight scored, and the rows refused."""
    assert problem.passes is not None
    target = problem.plan.target
    averages = np.full(problem.split.folds, np.nan)  # NaN for a fold that is not scored
    for trial in trials:
        averages[trial.scored] = problem.totals.own_mean(list(trial.learned))

    def sums(rows: Rows) -> tuple[Array, float, float, Refused]:
        assert rows.folds is not None
        refusing = refuses(rows) if refuses else np.zeros(len(rows), bool)
        scored = rows.take(np.flatnonzero(~refusing & ~np.isnan(averages[rows.folds])))
        assert scored.folds is not None
        with np.errstate(over="ignore"):
            own = target.own_residuals(scored, fits.residuals(scored), smear)
            squares = np.bincount(scored.folds, scored.weighted(own**2), len(averages))
        flat = scored.weighted((target.own_values(scored) - averages[scored.folds]) ** 2)
        weight = float(scored.each_weight.sum())
        return squares.astype(float), float(flat.sum()), weight, Refused.among(rows, refusing)

    return problem.passes(sums)


def _swamped(problem: Problem, fits: FoldFits, trials: list[Trial]) -> list[Trial]:
    """The trials in which the sums lost a feature that does vary in the rows learned from."""
    moments, count = problem.moments, len(problem.plan.features)
    assert problem.passes is not None and moments is not None
    features, learned = np.arange(1, 1 + count), learned_from(trials, len(moments.cross))
    sums, squares = learned @ moments.cross[:, 0], learned @ moments.cross.diagonal(0, 1, 2)
    lost = (squares - sums**2 / sums[:, :1] < _SWAMPED * squares)[:, features]
    for scored, shaky in fits.shaky.items():
        lost[scored] |= shaky[problem.design.feature_places]
    lost &= moments.variance[:count] > 0
    sample, found = problem.passes.sampled(), []
    for trial in trials if lost.any() else ():
        low, high = ends_of(sample.in_folds(trial.learned).dense[:, features[lost[trial.scored]]])
        if (low < high).any():
            found.append(trial)
    return found


def _rows_in(split: Split, folds: Sequence[int]) -> Chosen:
    def chosen(batch: Batch, positions: Indices) -> Mask:
        return np.isin(split.of(positions, split.keys(batch)), folds)

    return chosen
