"""Whether a shape is clearly better than the line, and than guessing the average."""

import math

import numpy as np

from leastwrong.holdout.held_out import HeldOut
from leastwrong.moments.moments import Array
from leastwrong.problems.problem import Problem
from leastwrong.shaping.ground import Ground
from leastwrong.shaping.trials import Tested

_LEAST_GAIN, _CLEAR_GAIN = 0.003, 0.02  # of the line's miss
_FEW_ROWS_GAIN = 0.15  # over the root of their number
_SURE = 2.0  # standard errors
_CLIPPED = 4.0  # typical misses: a larger one counts as this in those
# With this many rows, a shape that has this share of the line's miss owes nothing to luck.
_ENOUGH_ROWS, _FAR_AHEAD = 50, 0.8


def line_misses(test: Tested, problem: Problem, line: HeldOut, ground: Ground) -> Array | None:
    """In the examples that judge both, and otherwise NaN. A refusal counts as the average."""
    if line.residuals is None or line.rmse is None:
        return None
    misses = np.ldexp(line.residuals[ground.examples.origins], problem.totals.exponent)
    if ground.examples.whole and not np.isnan(misses).all():
        misses *= line.rmse / (test.rms(misses) or 1.0)  # made for ranges, they lack leverage
    misses = np.where(np.isnan(misses), test.flat_misses, misses)
    judged = ~np.isnan(test.fitted)
    if ground.folds is not None and (trials := problem.split.trials(problem.totals.fold_rows)):
        judged &= np.isin(ground.folds, [trial.scored for trial in trials])
    return np.where(judged, misses, np.nan) if judged.any() else None


def line_rmse(problem: Problem, line: HeldOut) -> float | None:
    """The same over all the rows of the table."""
    if line.rmse is None:
        return None
    refused, flat = line.refused.count / problem.totals.rows, problem.totals.flat_rmse or 0.0
    return math.hypot(line.rmse * math.sqrt(1 - refused), flat * math.sqrt(refused))


def has_evidence(test: Tested, ground: Ground) -> bool:
    """A pattern in the line's residuals is evidence already, unless it may be a drift in time."""
    return ground.patterned and test.method == "nested"


def least_gain(test: Tested, ground: Ground) -> float:
    if not has_evidence(test, ground):
        return _CLEAR_GAIN
    return max(_LEAST_GAIN, _FEW_ROWS_GAIN / math.sqrt(ground.examples.size))


def is_clearly_better(test: Tested, line: Array | None, ground: Ground) -> bool:
    return _beats_the_average(test, ground) and (line is None or _beats(test, line, ground))


def may_yet_win(test: Tested, line: Array | None) -> bool:
    """On all the rows of a table, which show a crowd's levels and rare values as no sample does."""
    is_mostly_ahead = line is not None and _lead(test, line) > _SURE
    return test.method == "nested" and (bool(test.draft.crowds) or is_mostly_ahead)


def _beats_the_average(test: Tested, ground: Ground) -> bool:
    if test.method == "forward":  # where the average of all the rows is no fair rival
        return True
    if test.method == "groups":  # which are seldom enough to prove a gain
        return test.rms(test.misses) < (1 - _CLEAR_GAIN) * test.rms(
            _where_judged(test, test.flat_misses)
        )
    halves_the_miss = test.rms(test.misses) < test.rms(test.flat_misses) / 2
    return (ground.patterned and halves_the_miss) or _lead(test, test.flat_misses) > _SURE


def _where_judged(test: Tested, misses: Array) -> Array:
    return np.where(np.isnan(test.fitted), np.nan, misses)


def _beats(test: Tested, line: Array, ground: Ground) -> bool:
    ours, theirs = test.rms(np.where(np.isnan(line), np.nan, test.misses)), test.rms(line)
    if not ours < (1 - least_gain(test, ground)) * theirs:
        return False
    is_far_ahead = ours < _FAR_AHEAD * theirs and ground.examples.size >= _ENOUGH_ROWS
    return has_evidence(test, ground) or is_far_ahead or _lead(test, line) > _SURE


def _lead(test: Tested, rival: Array) -> float:
    """By how many standard errors the shape's squared misses are the smaller, row for row."""
    limit = _CLIPPED * test.rms(rival) or 1.0
    ours, theirs = (np.minimum(np.abs(misses) / limit, 1) ** 2 for misses in (test.misses, rival))
    known = ~np.isnan(theirs - ours)
    gains = (test.learning.examples.weights * (theirs - ours))[known]
    if test.groups is not None:
        gains = np.bincount(np.unique(test.groups[known], return_inverse=True)[1], gains)
    return float(gains.mean() / (gains.std() + 1e-300) * math.sqrt(len(gains) - 1))
