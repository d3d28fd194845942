"""Whether a line leaves ground for a search, and the rows to search if it does."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from leastwrong.holdout.assessment import Assessment
from leastwrong.moments.moments import Indices
from leastwrong.problems.problem import Estimate, Problem
from leastwrong.shaping.examples import Examples
from leastwrong.shaping.hints import shows_pattern

_MOST_FEATURES = 500
_FEWEST_ROWS = 10
_MOST_ROWS, _MOST_CELLS = 65_536, 2_500_000  # in a search
_GLANCED_CELLS = 400_000
_EXACT = 1e-18  # of the target's squares
# A line with this many terms gains by shrinking them, if they cost it this much on unseen rows.
_MANY_TERMS, _COSTLY = 20, 1.03
_SWAYED = 1.3  # the same for a line with rows to spare, which only a wild value can cost so much


class Ground(NamedTuple):
    """For a search."""

    examples: Examples
    places: Indices  # of each example, among the line's sampled rows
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
    varies = 0 < high - low < math.inf and totals.observations >= _FEWEST_ROWS
    if not (varies and plan.inputs) or beyond_a_search(problem):
        return None
    is_exact = estimate.rss <= _EXACT * totals.total
    if (is_exact and problem.dof(estimate) > 0) or len(passes.sampled()) < 2:
        return None

    examples, places = _examples(problem)
    glanced = examples.thinned(max(_GLANCED_CELLS // len(plan.inputs), 2_000), searched=False)
    residuals = np.ldexp(line.residuals[places[glanced.origins]], totals.exponent)
    patterned = not is_exact and shows_pattern(glanced, residuals)
    if not (patterned or _is_overfit(problem, estimate, line)):
        return None
    examples = examples.thinned(max(_MOST_CELLS // len(plan.inputs), 4_000), searched=True)
    places, folds = places[examples.origins], passes.sampled().folds
    return Ground(examples, places, None if folds is None else folds[places], patterned)


def _examples(problem: Problem) -> tuple[Examples, Indices]:
    """A row that stands for several is written out, so its repeats fall in different folds."""
    plan, passes = problem.plan, problem.passes
    assert passes is not None
    rows, whole = passes.sampled(), passes.all_sampled
    places, weights = np.arange(len(rows)), rows.each_weight / problem.totals.mean_weight
    if plan.counts:
        ends = np.cumsum(weights)
        count = int(min(ends[-1], _MOST_ROWS))
        places = np.searchsorted(ends, (np.arange(count) + 0.5) * (ends[-1] / count))
        weights, whole = np.ones(count), whole and ends[-1] <= _MOST_ROWS
    in_batch = np.searchsorted(passes.sample.positions, rows.positions)[places]
    return Examples.of(plan, passes.sample.batch, in_batch, weights, whole), places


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
