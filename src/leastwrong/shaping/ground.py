"""Whether a line leaves ground for a search, and the rows to search if it does."""

import math
from typing import NamedTuple

import numpy as np

from leastwrong.holdout.assessment import Assessment
from leastwrong.moments.moments import Array, Indices
from leastwrong.problems.problem import Estimate, Problem
from leastwrong.shaping.examples import Examples
from leastwrong.shaping.hints import shows_pattern

_MOST_FEATURES = 500
_FEWEST_ROWS = 10
_MOST_CELLS = 2_500_000  # in a search
_SAMPLED_CELLS = 800_000  # if the other rows of the table are to be added in any case
_GLANCED_CELLS = 400_000
# Noise has this much evidence for each kind of pattern about once in a hundred tables. A few rows
# cannot give so much, however plain the pattern is.
_TELLING, _TELLING_IN_FEW, _FEW_ROWS = 3.5, 2.0, 60
_PLAIN, _PLAIN_A_ROW = 7.0, 0.02  # the same, for a search to be sure of a gain worth having
_EXACT = 1e-18  # of the target's squares
# A line with this many terms gains by shrinking them, if they cost it this much on unseen rows.
_MANY_TERMS, _COSTLY = 20, 1.03
_SWAYED = 1.3  # the same for a line with rows to spare, which only a wild value can cost so much


class Ground(NamedTuple):
    """For a search."""

    examples: Examples
    folds: Indices | None  # of each example, in the line's test
    patterned: bool  # if not, only shrinking the line's terms may help


def beyond_a_search(problem: Problem) -> str | None:
    """What the table has that is past its limits."""
    if problem.passes is not None and problem.passes.sample.batch.is_sparse:
        return "a sparse matrix"
    return f"over {_MOST_FEATURES} features" if len(problem.plan.inputs) > _MOST_FEATURES else None


def ground_for_search(problem: Problem, estimate: Estimate, line: Assessment) -> Ground | None:
    plan, totals, passes = problem.plan, problem.totals, problem.passes
    assert passes is not None and line.residuals is not None
    low, high = totals.ends
    varies = 0 < high - low < math.inf
    if not (varies and plan.inputs) or beyond_a_search(problem):
        return None
    is_exact = estimate.rss <= _EXACT * totals.total
    if (is_exact and problem.dof(estimate) > 0) or len(passes.sampled()) < 2:
        return None

    if (examples := Examples.of(problem)).size < _FEWEST_ROWS:
        return None
    telling = _TELLING if examples.size > _FEW_ROWS else _TELLING_IN_FEW
    patterned = not is_exact and shows_pattern(*_glance(problem, line, examples), telling)
    if not (patterned or _is_overfit(problem, estimate, line)):
        return None
    cells = _MOST_CELLS if examples.whole else _SAMPLED_CELLS
    examples = examples.thinned(max(cells // len(plan.inputs), 10_000), searched=True)
    folds = passes.sampled().folds
    return Ground(examples, None if folds is None else folds[examples.origins], patterned)


def search_would_help(problem: Problem, line: Assessment) -> bool:
    """For a line of columns as they stand, whose residuals are not all zero."""
    if problem.plan.time or beyond_a_search(problem) or not problem.plan.inputs:
        return False
    glanced, residuals = _glance(problem, line, Examples.of(problem))
    return shows_pattern(glanced, residuals, _PLAIN + _PLAIN_A_ROW * glanced.size)


def _glance(problem: Problem, line: Assessment, examples: Examples) -> tuple[Examples, Array]:
    """As many examples as are quick to look at, and the line's residuals in them."""
    assert line.residuals is not None
    glanced = examples.thinned(max(_GLANCED_CELLS // len(problem.plan.inputs), 2_000), False)
    return glanced, np.ldexp(line.residuals[glanced.origins], problem.totals.exponent)


def _is_overfit(problem: Problem, estimate: Estimate, line: Assessment) -> bool:
    terms, rows = problem.design.size, problem.totals.observations
    unseen, dof = line.held_out.rmse, problem.dof(estimate)
    if unseen is None or line.rmse is None or dof <= 0:
        return terms > _MANY_TERMS
    noise = line.rmse * math.sqrt(rows / dof)
    if not problem.split.exchangeable:  # a forward test also pays for drift
        return terms > max(_MANY_TERMS, rows / 20)
    if terms > _MANY_TERMS:
        return unseen > _COSTLY * noise or line.held_out.refused.count > rows / 100
    return rows > 10 * terms and unseen > _SWAYED * noise
