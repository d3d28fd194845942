"""Search for a shape, keep it if it is clearly better than the line, and fit it to every row."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwrong.holdout.assessment import Assessment
from leastwrong.inference.scatter import Scatter
from leastwrong.moments.moments import Array, Mask
from leastwrong.prediction.ranges import Ranges
from leastwrong.prediction.shaped import ShapedPredictor
from leastwrong.problems.problem import Problem
from leastwrong.shaping.absorbing import Absorbed, Hold, Start, absorb
from leastwrong.shaping.draft import Draft
from leastwrong.shaping.finishing import finished
from leastwrong.shaping.learning import bounds_for
from leastwrong.shaping.line_test import Ground, line_misses
from leastwrong.shaping.memory import Memory
from leastwrong.shaping.new_levels import with_new_levels
from leastwrong.shaping.trials import Tested, tested, trials_for
from leastwrong.splits.split import HoldoutMethod
from leastwrong.tables.progress import progress

_LEAST_GAIN = 0.003  # of the line's miss
# Standard errors by which the shape must miss less than the line and than the average.
_SURE, _SURE_OF_A_PATTERN = 2.5, 1.0
_CLIPPED = 4.0  # typical misses: a larger one counts as this in that comparison
_FEWEST_FOR_QUANTILES = 100
_PER_BIN = 100
_TAMED = 0.5  # a row with less than this of its weight is named as a wild one


class Shaped(NamedTuple):
    predictor: ShapedPredictor
    memory: Memory
    rmse: float
    holdout_rmse: float
    method: HoldoutMethod
    # Of each example.
    residuals: Array  # on the shape's scale
    fitted: Array
    wild: Mask  # whether each counts for less


def better_shape(problem: Problem, line: Assessment, ground: Ground) -> Shaped | None:
    examples, places, _ = ground
    if not (trials := trials_for(problem, examples, places)):
        return None
    with progress("Choosing the shape", len(trials) + 1) as advance, np.errstate(all="ignore"):
        advance(0)
        test = tested(examples, trials, not problem.split.exchangeable, advance)
        if not _is_clearly_better(test, problem, line, ground):
            return None
        return _fitted_to_all(test, problem)


def _rms(misses: Array, test: Tested) -> float:
    known, unit = ~np.isnan(misses), test.learning.extent.deviation
    weights = test.learning.weights[known]
    return unit * math.sqrt(weights @ (misses[known] / unit) ** 2 / weights.sum())


def _is_clearly_better(test: Tested, problem: Problem, line: Assessment, ground: Ground) -> bool:
    misses, examples = test.misses, ground.examples
    own, sure = _rms(misses, test), _SURE_OF_A_PATTERN if ground.patterned else _SURE
    flat = examples.actual - test.learning.extent.mean
    if test.method != "forward" and _lead(misses, flat, test) < max(sure, 2.0):
        return False
    if (rival := line.held_out.rmse) is None:
        return True
    theirs = line_misses(problem, line, ground.places)
    if np.isnan(theirs - misses).all():
        return own < rival
    if examples.whole:  # these are meant for ranges, and lack each row's leverage
        theirs = theirs * (rival / (_rms(theirs, test) or 1.0))
    else:
        rival = _rms(theirs, test)
    # One wild miss of the line's is no noise, and may be the whole of its loss.
    is_far_ahead = own < 0.8 * rival and examples.size >= 50
    return own < (1 - _LEAST_GAIN) * rival and (is_far_ahead or _lead(misses, theirs, test) > sure)


def _lead(ours: Array, theirs: Array, test: Tested) -> float:
    """By how many standard errors our squared misses are the smaller, row for row."""
    limit = _CLIPPED * _rms(theirs, test) or 1.0
    ours, theirs = (np.minimum(np.abs(misses) / limit, 1) ** 2 for misses in (ours, theirs))
    gains = (test.learning.weights * (theirs - ours))[~np.isnan(theirs - ours)]
    return float(gains.mean() / (gains.std() + 1e-300) * math.sqrt(len(gains) - 1))


def _fitted_to_all(test: Tested, problem: Problem) -> Shaped:
    learning, draft, totals = test.learning, test.draft, problem.totals
    examples, plan = learning.examples, problem.plan
    shape, memory = finished(draft, learning.lift(draft), totals.mean_weight)
    bounds, promised = bounds_for(plan, totals.extent), _rms(test.misses, test)
    rows = shape.rows(examples.locator)
    fitted = rows.times(shape.heights)
    rmse = _rms(examples.actual - bounds.held(shape.scale.predicted(fitted)), test)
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
            test = test._replace(flattery=promised / (_rms(test.misses, test) or 1.0))

    doubts = rows.times(shape.doubts)
    predictor = ShapedPredictor(
        plan, shape, problem.feature_ends, draft.noise, float(doubts.mean()), bounds=bounds
    )
    # A residual is taken where its row was predicted, after any bound.
    at = shape.scale.fitted(examples.actual - test.misses / test.flattery)
    residuals = test.misses / shape.scale.slope(at) * np.sqrt(examples.weights)
    predictor = replace(predictor, ranges=_ranges(at, residuals / predictor.widening(doubts)))
    wild = draft.weights < _TAMED * learning.emphasised(draft) if examples.whole else doubts < 0
    own = shape.scale.residuals(examples.actual, fitted)
    return Shaped(predictor, memory, rmse, promised, test.method, own, fitted, wild)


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
