"""Huber's fit: a row counts by its square when it is near the line, and by its distance if not.

It is found by least squares again and again, with less weight for the rows that were far. The
scale is the median residual, found anew each time, as in R's `rlm` and statsmodels' `RLM`.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.moments.moments import Array, Indices
from leastwrong.moments.rows import Rows
from leastwrong.problems.factorised import Factorised
from leastwrong.problems.first_pass import first_pass
from leastwrong.problems.problem import Estimate
from leastwrong.problems.totals import Totals
from leastwrong.solvers.system import Solution
from leastwrong.splits.split import WHOLE, Split
from leastwrong.tables.views import with_column

CORNER = 1.345  # deviations: with normal noise, the fit is then 95% as precise as least squares
WILD = 5.0  # deviations
_MOST_WILD = 0.25
NORMAL_MEDIAN = 0.6744897501960817  # of the size of a standard normal value
_MOST_PASSES = 500
_SETTLED, _NEARLY_SETTLED = 1e-10, 1e-6  # the largest change in a residual, in deviations
_EXACT = 1e-12  # of the target's usual spread: a smaller scale is rounding
_WEIGHTS = "\0weights"  # a name that no column has


class Huber(NamedTuple):
    solution: Solution
    scale: float  # of an ordinary row's residual, for a weight of one; rescaled
    positions: Indices  # of the usable rows, which the rest are for
    distances: Array  # residuals, over the scale
    weights: Array  # as they were given
    repeats: Array | None

    @property
    def near_share(self) -> float:
        return float(np.average(np.abs(self.distances) <= CORNER, weights=self.repeats))

    def variance(self, observations: float) -> float:
        """What stands for the residual variance in the covariance, with Huber's correction."""
        near, rank = self.near_share, self.solution.rank
        squares = np.average(np.minimum(self.distances**2, CORNER**2), weights=self.repeats)
        correction = 1 + rank / observations * (1 - near) / near
        spread = squares * observations / (observations - rank) * self.scale**2
        return float((correction / near) ** 2 * spread)

    def between(self, low: float, high: float = np.inf) -> Indices:
        """The positions of the rows that are so many deviations away, the furthest first."""
        sizes = np.abs(self.distances)
        far = np.flatnonzero((sizes > low) & (sizes <= high))
        return self.positions[far[np.argsort(-sizes[far], kind="stable")]]


def check_share_of_wild(wild: int, rows: int) -> None:
    if wild > max(2, _MOST_WILD * rows):
        raise LeastwrongError(
            f"--robust is for a few wild rows, but {wild:,} of the {rows:,} lie far from a fit of "
            "the others. Drop it, or add the column that sets them apart."
        )


def fit_huber(problem: Factorised, start: Estimate) -> Huber:
    passes, solution, counts = problem.passes, start.solution, problem.plan.counts
    assert passes is not None
    given = passes(_as_given)
    positions, (weights, targets) = np.concatenate(given[0]), np.hstack(given[1])
    repeats, roots = (weights, 1.0) if counts else (None, np.sqrt(weights))
    spread = _median(np.abs(targets - np.median(targets)) * roots, repeats)
    floor = _EXACT * (spread or float(np.ptp(targets)) or 1.0)
    before, change = np.full(len(positions), np.inf), np.inf
    for _ in range(_MOST_PASSES):
        [parts] = passes(partial(_residuals, solution.to_residuals[:, 0]))
        residuals = np.concatenate(parts) * roots
        sizes = np.abs(residuals)
        scale = max(_median(sizes, repeats) / NORMAL_MEDIAN, floor)
        change, last_change = float(np.abs(residuals - before).max()) / scale, change
        if change < _SETTLED or last_change <= change < _NEARLY_SETTLED or scale == floor:
            break
        shares = CORNER * scale / np.maximum(sizes, CORNER * scale)
        weighted = reweighted(problem, positions, weights * shares, WHOLE)
        solution, before = weighted.solve(start.method).solution, residuals
    else:
        if change > _NEARLY_SETTLED:
            raise LeastwrongError(
                f"The robust fit did not settle in {_MOST_PASSES} passes. "
                "Use fewer terms, or drop --robust."
            )
    return Huber(solution, scale, positions, residuals / scale, weights, repeats)


def reweighted(problem: Factorised, positions: Indices, weights: Array, split: Split) -> Factorised:
    """With these weights for the usable rows, in one pass. A row with none is left out."""
    passes = problem.passes
    assert passes is not None
    by_position = np.zeros(passes.rows)
    by_position[positions] = weights
    table = with_column(passes.table, _WEIGHTS, by_position)
    plan = replace(problem.plan, weights=_WEIGHTS, counts=False)
    moments = first_pass(table, plan, problem.moments.shift, split, stride=0).moments
    passes = replace(passes, split=split, usable=moments.count, change=partial(_with, by_position))
    totals = Totals(problem.plan, moments, problem.shift)
    return replace(problem, split=split, totals=totals, moments=moments, passes=passes)


def _with(by_position: Array, rows: Rows) -> Rows:
    rows = replace(rows, weights=(weights := rows.own(by_position)))
    return rows if weights.all() else rows.take(np.flatnonzero(weights))


def _as_given(rows: Rows) -> tuple[list[Indices], list[Array]]:
    return [rows.positions], [np.array([rows.each_weight, rows.dense[:, -1]])]


def _residuals(to_residuals: Array, rows: Rows) -> tuple[list[Array]]:
    return ([rows.times(to_residuals)],)


def _median(values: Array, repeats: Array | None) -> float:
    if repeats is None:
        return float(np.median(values))
    order = values.argsort()
    ends = repeats[order].cumsum()
    middle = np.searchsorted(ends, [(ends[-1] - 1) // 2, ends[-1] // 2], side="right")
    return float(values[order[middle]].mean())
