"""The parts of Huber's line. Its coefficients are from all the rows, and its misses are not."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from leastwrong.holdout.assessment import assess
from leastwrong.holdout.tuning import Tuning
from leastwrong.inference.covariance import Covariance
from leastwrong.moments.moments import Array, unscaled
from leastwrong.moments.rows import Rows, sum_of_squares
from leastwrong.notes.robust import on_downweighted, on_wild
from leastwrong.problems.factorised import Factorised
from leastwrong.problems.gather import Intake
from leastwrong.problems.huber import (
    CORNER,
    WILD,
    Huber,
    check_share_of_wild,
    fit_huber,
    reweighted,
)
from leastwrong.problems.options import Options
from leastwrong.problems.problem import Estimate, Problem
from leastwrong.results.figures import Figures, RobustFigures
from leastwrong.results.lazy import LazyResult
from leastwrong.results.result import History, Remarks


@dataclass(frozen=True, eq=False)
class RobustResult(LazyResult):
    """Its problem has only the ordinary rows."""

    whole: Problem = field(kw_only=True)
    huber: Huber = field(kw_only=True)

    @cached_property
    def covariance_factors(self) -> Covariance | None:
        whole, huber, estimate = self.whole, self.huber, self.estimate
        inverse_gram, dof = estimate.solution.inverse_gram, whole.dof(estimate)
        if inverse_gram is None or not estimate.is_least_squares or dof <= 0:
            return None
        if self.options.errors == "classical":
            return Covariance(inverse_gram, huber.variance(whole.totals.observations))
        # The other kinds are those of least squares, on targets that pull as hard as these did.
        assert whole.passes is not None
        pulled = partial(
            _pulled_in, estimate.to_residuals, huber.scale, huber.near_share, whole.plan.counts
        )
        whole = replace(whole, passes=replace(whole.passes, change=pulled))
        untested = replace(self.options, holdout="none", shape="line")
        assessment = assess(whole, estimate, Tuning(estimate.method), untested)
        same = LazyResult(whole, estimate, assessment, self.intake, untested, self.history)
        return same.covariance_factors

    @cached_property
    def figures(self) -> Figures:
        huber, totals = self.huber, self.whole.totals
        robust = RobustFigures(
            scale=unscaled(huber.scale, totals.exponent),
            downweighted=int(np.count_nonzero(np.abs(huber.distances) > CORNER)),
            wild=len(huber.between(WILD)),
        )
        return replace(super().figures, rows=totals.rows, robust=robust)

    @cached_property
    def remarks(self) -> Remarks:
        assert self.whole.passes is not None
        remarks = super().remarks
        table = self.whole.passes.table
        wild, others = self.huber.between(WILD), self.huber.between(CORNER, WILD)
        own = [*on_wild(table, wild, "little weight"), *on_downweighted(table, others)]
        return remarks._replace(notes=[" ".join(own), *remarks.notes])


def robust_result(
    problem: Problem, start: Estimate, intake: Intake, options: Options, history: History
) -> RobustResult:
    assert isinstance(problem, Factorised)  # no other form suits it
    huber, ordinary = fit_huber(problem, start), problem
    if wild := len(huber.between(WILD)):
        check_share_of_wild(wild, problem.totals.rows)
        weights = np.where(np.abs(huber.distances) > WILD, 0, huber.weights)
        ordinary = reweighted(problem, huber.positions, weights, problem.split)
    assert ordinary.passes is not None
    [rss] = ordinary.passes(partial(sum_of_squares, huber.solution.to_residuals))
    own = huber.solution
    solution = replace(start.solution, coefficients=own.coefficients, tail=own.tail, rss=rss)
    estimate = Estimate(start.method, solution, start.exact, is_robust=True)
    assessment = assess(
        ordinary, estimate, Tuning(start.method), replace(options, asked_errors="classical")
    )
    return RobustResult(
        ordinary, estimate, assessment, intake, options, history, whole=problem, huber=huber
    )


def _pulled_in(to_residuals: Array, scale: float, near: float, counts: bool, rows: Rows) -> Rows:
    residuals, dense = rows.times(to_residuals), rows.dense.copy(order="F")
    limit = CORNER * scale / (1.0 if counts else np.sqrt(rows.each_weight))
    dense[:, -1] += residuals.clip(-limit, limit) / near - residuals
    return replace(rows, dense=dense)
