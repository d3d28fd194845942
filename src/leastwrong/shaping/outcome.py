"""Search for a shape, keep it if it is clearly better than the line, and fit it to every row."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwrong.holdout.held_out import HeldOut
from leastwrong.moments.moments import Array
from leastwrong.prediction.shaped import ShapedPredictor
from leastwrong.problems.problem import Problem
from leastwrong.shapes.shape import Shape
from leastwrong.shaping import verdict
from leastwrong.shaping.absorbing import Hold, Start, absorb
from leastwrong.shaping.basis import Block
from leastwrong.shaping.draft import Draft
from leastwrong.shaping.finishing import finished
from leastwrong.shaping.ground import Ground
from leastwrong.shaping.learning import bounds_for
from leastwrong.shaping.memory import Memory
from leastwrong.shaping.new_levels import with_new_levels
from leastwrong.shaping.ranges import ranges_by_size
from leastwrong.shaping.trials import Tested, tests

_FEWEST_UNSEEN = 0.2  # rows, for each that the search saw, to judge by those alone
_FREE = 1e6  # the variance of a slope that its rows alone are to settle


class Shaped(NamedTuple):
    predictor: ShapedPredictor
    memory: Memory
    test: Tested
    rmse: float
    line_rmse: float | None

    @property
    def holdout_rmse(self) -> float:
        return self.test.rms(self.test.misses)


@np.errstate(all="ignore")
def better_shape(problem: Problem, line: HeldOut, ground: Ground) -> Shaped | None:
    for test in tests(problem, ground):
        rival = verdict.line_misses(test, problem, line, ground)
        line_rmse = None if rival is None else test.rms(rival)
        if not ground.examples.whole:
            if not (
                verdict.may_yet_win(test, rival) or verdict.is_clearly_better(test, rival, ground)
            ):
                return None
            if test.method == "nested":
                line_rmse = verdict.line_rmse(problem, line)
            shaped = _with_the_other_rows(test, problem, line_rmse)
            most = (1 - verdict.least_gain(test, ground)) * (line_rmse or math.inf)
            return shaped if shaped.holdout_rmse < most else None
        if verdict.is_clearly_better(test, rival, ground):
            return _as_it_is(test, problem, line_rmse)
        # Only a verdict that came of a few trials' bad luck is worth the other trials.
        lucky = test._replace(flattery=1.0)
        if test.method != "groups" and not verdict.is_clearly_better(lucky, rival, ground):
            return None
    return None


def _as_it_is(test: Tested, problem: Problem, line_rmse: float | None) -> Shaped:
    shape, memory = finished(test.draft, test.learning.lift(test.draft))
    predictor, examples = _predictor(shape, test, problem), test.learning.examples
    fitted = shape.rows(examples.locator).times(shape.heights)
    rmse = test.rms(examples.actual - predictor.predicted(fitted))
    return Shaped(predictor, memory, test, rmse, line_rmse)


def _with_the_other_rows(test: Tested, problem: Problem, line_rmse: float | None) -> Shaped:
    assert problem.passes is not None
    plan, totals, table = problem.plan, problem.totals, problem.passes.table
    learning, draft = test.learning, _with_rare_numbers(test, problem)
    rows = totals.weight / learning.examples.mean_weight
    shape, memory = finished(draft, learning.lift(draft))
    start = with_new_levels(Start(shape, memory, draft.noise, _penalties(draft)), plan, table)
    shape, memory, squares, _ = absorb(start, plan, totals.extent, table)

    unit, seen = shape.scale.unit, float(learning.weights.sum())
    if test.method == "nested":
        fitted = shape.rows(learning.examples.locator).times(shape.heights)
        known, by_the_trial = test._replace(fitted=fitted), test.rms(test.misses)
        test = test._replace(fitted=_left_out(shape, memory, known, rows))
        # The rows that the search never saw judge it, allowing for their part in the last fit.
        unseen_squares = squares - learning.weights @ (known.misses / unit) ** 2
        if unseen_squares > 0 and rows - seen > _FEWEST_UNSEEN * seen:
            unseen = unit * math.sqrt(unseen_squares / (rows - seen))
            test = test._replace(flattery=unseen / (known.rms(known.misses) or unseen))
        else:
            test = test._replace(flattery=by_the_trial / (test.rms(test.misses) or 1.0))
    rmse = unit * math.sqrt(squares / rows)
    return Shaped(_predictor(shape, test, problem), memory, test, rmse, line_rmse)


def _left_out(shape: Shape, memory: Memory, known: Tested, rows: float) -> Array:
    """Each example's fitted value without it. Its leverage is mostly that on its own levels."""
    kept = np.full(len(known.fitted), 1 - min(len(memory.lower) / rows, 0.5))
    for _, leverage in _in_crowds(shape, known):
        kept *= 1 - leverage
    residuals = shape.scale.residuals(known.learning.examples.actual, known.fitted)
    return np.asarray(known.fitted - residuals * (1 / kept - 1))


def _in_crowds(shape: Shape, test: Tested) -> Iterator[tuple[Array, Array]]:
    """For each crowd: the variance of each example's level, and the example's leverage on it."""
    examples = test.learning.examples
    weights = examples.weights * shape.scale.emphasis(test.draft.fitted)
    for crowd in shape.pieces[len(shape.pieces) - len(test.draft.crowds) :]:
        variances = crowd.errors[examples.locator.on(crowd.axes).nodes[0]] ** 2
        yield variances, np.minimum(weights * variances / test.draft.noise, 0.999)


def _with_rare_numbers(test: Tested, problem: Problem) -> Draft:
    """A slope for each unused number that varies far more in the table than the search saw."""
    draft, examples, moments = test.draft, test.learning.examples, problem.moments
    assert moments is not None
    used, blocks = {axis.name for block in draft.columns.blocks for axis in block.axes}, []
    deviations = np.ldexp(np.sqrt(moments.variance), moments.shift.exponent)
    for term, deviation in zip(problem.plan.features, deviations, strict=False):
        if (name := term.column) is not None and name not in used:
            values = examples.batch.numbers(name)[test.learning.weights > 0]
            if len(known := values[~np.isnan(values)]) and known.std() < deviation / 2:
                blocks.append(Block((examples.straight_axis(name),), np.arange(1)))
    return draft.with_blocks(blocks, np.full(len(blocks), _FREE)).all_solved() if blocks else draft


def _penalties(draft: Draft) -> list[Hold]:
    precisions = 1 / draft.variances
    holds = [Hold(np.diag(precisions), -precisions * draft.coefficients)]
    for crowd in draft.crowds:
        holds.append(
            Hold(np.full(crowd.axis.size, 1 / crowd.variance), -crowd.heights / crowd.variance)
        )
    return holds


def _predictor(shape: Shape, test: Tested, problem: Problem) -> ShapedPredictor:
    """With ranges from the held-out misses, as they would be for rows of usual weight and doubt."""
    plan, examples, scale = problem.plan, test.learning.examples, shape.scale
    bounds, ends = bounds_for(plan, problem.totals.extent, scale), problem.feature_ends
    bare = ShapedPredictor(plan, shape, ends, test.draft.noise, 0.0, bounds=bounds)
    doubts = shape.rows(examples.locator).times(bare.doubts)
    for variances, leverage in _in_crowds(shape, test):  # as they are without the example
        doubts += variances * leverage / (1 - leverage)
    bare = replace(bare, usual_doubt=float(doubts.mean()))
    held = scale.fitted(test.learning.predicted(scale, test.fitted))
    residuals = test.misses / scale.slope(held) * np.sqrt(examples.precisions)
    widening = replace(bare, ranges=ranges_by_size(held, residuals)).widening(
        examples.inputs, doubts
    )
    return replace(bare, ranges=ranges_by_size(held, residuals / widening, test.groups))
