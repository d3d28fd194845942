"""Search for a shape, keep it if it is clearly better than the line, and fit it to every row."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwrong.holdout.assessment import Assessment
from leastwrong.inference.scatter import Scatter
from leastwrong.moments.moments import Array
from leastwrong.prediction.ranges import Ranges
from leastwrong.prediction.shaped import ShapedPredictor
from leastwrong.problems.problem import Problem
from leastwrong.shaping.absorbing import Absorbed, Hold, Start, absorb
from leastwrong.shaping.draft import Draft
from leastwrong.shaping.finishing import finished
from leastwrong.shaping.learning import bounds_for
from leastwrong.shaping.line_test import Ground
from leastwrong.shaping.memory import Memory
from leastwrong.shaping.new_levels import with_new_levels
from leastwrong.shaping.trials import Tested, tests
from leastwrong.splits.split import HoldoutMethod

_LEAST_GAIN, _CLEAR_GAIN = 0.003, 0.02  # of the line's miss
_SURE = 2.0  # standard errors
_FAR_AHEAD, _ENOUGH_ROWS = 0.8, 50
_CLIPPED = 4.0  # typical misses: a larger one counts as this in that comparison
_FEWEST_FOR_QUANTILES = 100
_PER_BIN = 100


class Shaped(NamedTuple):
    predictor: ShapedPredictor
    memory: Memory
    rmse: float
    holdout_rmse: float
    line_rmse: float | None
    method: HoldoutMethod
    # Of each example.
    residuals: Array  # on the shape's scale
    fitted: Array
    trust: Array  # the share of its weight that each was left


@np.errstate(all="ignore")
def better_shape(problem: Problem, line: Assessment, ground: Ground) -> Shaped | None:
    for test in tests(problem, ground.examples, ground.places):
        rival = _rival(test, problem, line, ground)
        if test.draft.crowds and not ground.examples.whole and test.method != "forward":
            # A sample has too few rows of each level to show what all of them will.
            shaped, least = _fitted_to_all(test, problem, line, rival), _least_gain(test, ground)
            line_rmse = line.held_out.rmse or math.inf
            return shaped if shaped.holdout_rmse < (1 - least) * line_rmse else None
        if _is_clearly_better(test, rival, ground):
            return _fitted_to_all(test, problem, line, rival)
        # Only a verdict that came of a few trials' bad luck is worth the other trials.
        if not _is_clearly_better(test._replace(flattery=1.0), rival, ground):
            break
    return None


def _rival(test: Tested, problem: Problem, line: Assessment, ground: Ground) -> Array | None:
    """The line's held-out misses in the same rows. One that it refuses counts as the average."""
    residuals, rmse = line.held_out.residuals, line.held_out.rmse
    if residuals is None or rmse is None:
        return None
    misses = np.ldexp(residuals[ground.places], problem.totals.exponent)
    if ground.examples.whole and not np.isnan(misses).all():
        misses *= rmse / (test.rms(misses) or 1.0)  # they are meant for ranges, and lack leverage
    misses = np.where(np.isnan(misses), test.flat_misses, misses)
    judged, split = ~np.isnan(test.fitted), line.held_out.split
    assert problem.passes is not None
    if split == problem.split and (folds := problem.passes.sampled().folds) is not None:
        scored = [trial.scored for trial in split.trials(problem.totals.fold_rows)]
        judged &= np.isin(folds[ground.places], scored) if scored else True
    return np.where(judged, misses, np.nan) if judged.any() else None


def _is_clearly_better(test: Tested, rival: Array | None, ground: Ground) -> bool:
    misses = test.misses
    halves_the_miss = ground.patterned and test.rms(misses) < test.rms(test.flat_misses) / 2
    if not (
        test.method == "forward" or halves_the_miss or _lead(misses, test.flat_misses, test) > _SURE
    ):
        return False
    if rival is None:
        return True
    share = test.rms(np.where(np.isnan(rival), np.nan, misses)) / (test.rms(rival) or math.ulp(0))
    least = _least_gain(test, ground)
    is_far_ahead = share < _FAR_AHEAD and ground.examples.size >= _ENOUGH_ROWS
    is_plain = least == _LEAST_GAIN or is_far_ahead
    return share < 1 - least and (is_plain or _lead(misses, rival, test) > _SURE)


def _least_gain(test: Tested, ground: Ground) -> float:
    """A pattern in the line's residuals is evidence already, unless it may be a drift in time."""
    return _LEAST_GAIN if ground.patterned and test.method != "forward" else _CLEAR_GAIN


def _lead(ours: Array, theirs: Array, test: Tested) -> float:
    """By how many standard errors our squared misses are the smaller, row for row."""
    limit = _CLIPPED * test.rms(theirs) or 1.0
    ours, theirs = (np.minimum(np.abs(misses) / limit, 1) ** 2 for misses in (ours, theirs))
    gains = (test.learning.examples.weights * (theirs - ours))[~np.isnan(theirs - ours)]
    return float(gains.mean() / (gains.std() + 1e-300) * math.sqrt(len(gains) - 1))


def _fitted_to_all(test: Tested, problem: Problem, line: Assessment, rival: Array | None) -> Shaped:
    learning, draft, totals = test.learning, test.draft, problem.totals
    examples, plan = learning.examples, problem.plan
    shape, memory = finished(draft, learning.lift(draft), totals.mean_weight)
    bounds, promised = bounds_for(plan, totals.extent, shape.scale), test.rms(test.misses)
    line_rmse = None if rival is None else test.rms(rival)
    rows = shape.rows(examples.locator)
    fitted = rows.times(shape.heights)
    rmse = test.rms(examples.actual - bounds.held(shape.scale.predicted(fitted)))
    if not examples.whole:
        assert problem.passes is not None
        table = problem.passes.table
        start = with_new_levels(Start(shape, memory, draft.noise, _penalties(draft)), plan, table)
        absorbed = absorb(start, plan, bounds, table)
        shape, memory, rows = absorbed.shape, absorbed.memory, absorbed.shape.rows(examples.locator)
        rmse = shape.scale.unit * math.sqrt(absorbed.squares / totals.observations)
        fitted = rows.times(shape.heights)
        if test.method != "forward":
            test = test._replace(fitted=fitted, flattery=1.0)
            promised = _promised(absorbed, test, totals.observations, promised)
            line_rmse = line_rmse if line.held_out.refused.count else line.held_out.rmse
            test = test._replace(flattery=promised / (test.rms(test.misses) or 1.0))

    doubts = rows.times(shape.doubts)
    predictor = ShapedPredictor(
        plan, shape, problem.feature_ends, draft.noise, float(doubts.mean()), bounds=bounds
    )
    # A residual is taken where its row was predicted, after any bound.
    at = shape.scale.fitted(examples.actual - test.misses / test.flattery)
    residuals = test.misses / shape.scale.slope(at) * np.sqrt(examples.weights)
    predictor = replace(predictor, ranges=_ranges(at, residuals / predictor.widening(doubts)))
    own = shape.scale.residuals(examples.actual, fitted)
    return Shaped(
        predictor, memory, rmse, promised, line_rmse, test.method, own, fitted, draft.trust
    )


def _penalties(draft: Draft) -> list[Hold]:
    precisions = 1 / draft.variances
    holds = [Hold(np.diag(precisions), -precisions * draft.coefficients)]
    for crowd in draft.crowds:
        holds.append(Hold(np.full(crowd.axis.size, 1 / crowd.size), -crowd.heights / crowd.size))
    return holds


def _promised(absorbed: Absorbed, test: Tested, rows: int, otherwise: float) -> float:
    """From the rows that the search never saw, allowing for their part in the last fit."""
    weights, unit = test.learning.weights, absorbed.shape.scale.unit
    others = absorbed.squares - weights @ (test.misses / unit) ** 2
    if others <= 0 or rows < 1.2 * weights.sum():
        return otherwise
    return float(unit * math.sqrt(others / (rows - weights.sum())) / (1 - absorbed.dof / rows))


def _ranges(fitted: Array, residuals: Array) -> Ranges | None:
    known = np.flatnonzero(~np.isnan(residuals))
    order = known[np.argsort(fitted[known], kind="stable")]
    if (count := len(order)) < 2:
        return None
    sigma = math.sqrt(residuals[order] @ residuals[order] / count)
    if count < _FEWEST_FOR_QUANTILES:
        return Ranges("scaled", sigma, count)
    scatter = Scatter(fitted[order], residuals[order])
    return Ranges("by_size", sigma, count, 1.0, *scatter.by_size(min(5, count // _PER_BIN)))
