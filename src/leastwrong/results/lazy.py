"""The last step of a fit and of an update: from what was found to the parts of a model."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from leastwrong.holdout.assessment import Assessment
from leastwrong.holdout.held_out import DegreeTried
from leastwrong.holdout.range_choice import ranges_of
from leastwrong.inference.covariance import Covariance, RobustSums
from leastwrong.inference.scatter import SampleOrder
from leastwrong.moments.moments import Moments
from leastwrong.notes.descent import on_descent
from leastwrong.notes.findings import findings_of
from leastwrong.notes.groups import on_absorbed, on_groups, on_missing_errors
from leastwrong.notes.holdout import on_holdout
from leastwrong.notes.identity import identity_of
from leastwrong.notes.rows import on_blanks, on_levels
from leastwrong.notes.terms import on_terms
from leastwrong.prediction.bounds import Bounds
from leastwrong.prediction.domain import Domain
from leastwrong.prediction.line import LinePredictor
from leastwrong.problems.gather import Intake
from leastwrong.problems.options import Options
from leastwrong.problems.problem import Estimate, Problem
from leastwrong.results.figures import Figures, with_new_group
from leastwrong.results.reporting import figures_of
from leastwrong.results.result import History, Remarks
from leastwrong.tables.batch import Batch

if TYPE_CHECKING:
    from leastwrong.problems.trace import Trace

_BROKEN = 1e-3  # of a column's deviation: a relation that is off by more has been broken


@dataclass(frozen=True, eq=False)
class LazyResult:
    """A `Result` that works out each part when it is first read.

    On a small table the notes and the ranges cost as much as the fit, and are often not wanted.
    """

    problem: Problem
    estimate: Estimate
    assessment: Assessment
    intake: Intake
    options: Options
    history: History
    degrees: tuple[DegreeTried, ...] = ()
    searched: bool = False  # for a shape, in vain
    alike: str | None = None  # the finding that the rows come in groups
    known_group: str | None = None  # a feature whose rows belong together

    @cached_property
    def figures(self) -> Figures:
        figures = figures_of(
            self.problem,
            self.estimate,
            self.assessment,
            self.covariance_factors,
            self.options.errors,
            self.intake.dropped,
            self.degrees,
        )
        if self.known_group is None or figures.holdout_rmse is None:
            return figures
        from leastwrong.holdout.new_groups import without_its_levels

        rmse = without_its_levels(self.problem, self.known_group, self.assessment.smear)
        return with_new_group(figures, self.known_group, rmse)

    @cached_property
    def covariance_factors(self) -> Covariance | None:
        problem, estimate, sums = self.problem, self.estimate, self.assessment.sums
        inverse_gram, dof = estimate.solution.inverse_gram, problem.dof(estimate)
        if inverse_gram is None or not estimate.is_least_squares or dof <= 0:
            return None
        errors, parts = self.options.errors, sums and sums.sandwich
        if not parts:
            return Covariance(inverse_gram, estimate.rss / dof)
        if isinstance(parts, RobustSums):
            rows = problem.totals.observations - problem.singletons
            return parts.sandwich(
                inverse_gram, rows / dof if errors == "hc1" else 1.0, problem.units
            )
        from leastwrong.inference.clusters import correction, without_noise

        if (fewest := min(problem.group_counts.values())) < 2:
            return None
        sandwich = parts.sandwich(inverse_gram, correction(problem, estimate.solution.rank, fewest))
        return without_noise(sandwich, Covariance(inverse_gram, estimate.rss / dof), problem.units)

    @cached_property
    def bare(self) -> LinePredictor:
        """Enough to predict with."""
        problem, smear = self.problem, self.assessment.smear
        line = LinePredictor.of(problem.design, problem.shift, self.estimate.solution, smear)
        return line.absorbing(problem.absorbed) if problem.absorbed else line

    @cached_property
    def predictor(self) -> LinePredictor:
        problem, estimate, assessment = self.problem, self.estimate, self.assessment
        bare, interval = self.bare, self.options.interval
        ranges = ranges_of(problem, estimate, assessment.held_out, interval, self._sample_order)
        domain, inverse_gram = self._domain(), estimate.inverse_gram
        bounds = self.bounds if self.options.shape == "auto" else None
        return replace(bare, ranges=ranges, bounds=bounds, domain=domain, inverse_gram=inverse_gram)

    @cached_property
    def identity(self) -> str | None:
        return None if self.problem.absorbed else identity_of(self.problem, self.estimate)

    @cached_property
    def remarks(self) -> Remarks:
        problem, estimate, assessment = self.problem, self.estimate, self.assessment
        if identity := self.identity:
            findings = [identity]  # the residuals of such a fit say nothing about the data
        else:
            order, alike = self._sample_order, self.alike
            findings = findings_of(problem, estimate, assessment, self.options, order, alike)
        levels = problem.moments and problem.moments.levels
        is_clustered = self.options.errors == "clustered" and self.covariance_factors
        notes = [
            *on_descent(estimate.run),
            *self.intake.notes,
            *on_blanks(problem.plan, self.intake),
            *(on_levels(problem.plan, levels) if levels else ()),
            *on_terms(problem, estimate),
            *on_holdout(problem, assessment.held_out, self.options.holdout),
            *on_groups(problem, assessment.held_out, self.options.errors),
            *(on_missing_errors(self.figures.std_errors, problem) if is_clustered else ()),
            *on_absorbed(problem),
            *self._on_the_search(),
            *findings,
        ]
        return Remarks(notes, findings, identity)

    @cached_property
    def moments(self) -> Moments | None:
        moments = self.problem.moments
        return moments.pooled() if moments and self.problem.direct else None

    @cached_property
    def tilted(self) -> Moments | None:
        moments, passes = self.moments, self.problem.passes
        if not (self.problem.plan.target.transformed and moments and passes) or passes.change:
            return None
        from leastwrong.inference.smearing import tilted_moments

        tilted = tilted_moments(passes, self.estimate.to_residuals, moments.shift)
        return tilted if np.isfinite(tilted.cross).all() else None

    @property
    def memory(self) -> None:
        return None

    @property
    def sample(self) -> Batch | None:
        return self.problem.sample

    @cached_property
    def trace(self) -> Trace | None:
        if self.estimate.run is None:
            return None
        from leastwrong.problems.descent import trace_of

        return trace_of(self.estimate.run.points, self.problem.units)

    @cached_property
    def _sample_order(self) -> SampleOrder | None:
        passes = self.problem.passes
        return SampleOrder(passes.sampled(), self.estimate.to_residuals) if passes else None

    @property
    def bounds(self) -> Bounds:
        """A line is followed as far as a bend that its noise could hide would stay small.

        That is as many spans beyond the rows as its signal is times its noise.
        """
        totals, rss = self.problem.totals, self.estimate.rss
        margin = math.sqrt(totals.centred / rss) if rss > 0 else math.inf
        return Bounds.around(totals.extent, margin)

    def _on_the_search(self) -> list[str]:
        if self.options.shape != "auto":
            return []
        if self.searched:
            return ["Kept the line: curves and pairs did not do clearly better on unseen rows."]
        from leastwrong.shaping.ground import beyond_a_search

        limit = beyond_a_search(self.problem)
        return [f"Fitted a line, since no shape is searched for in {limit}."] if limit else []

    def _domain(self) -> Domain | None:
        moments, exact = self.problem.moments, self.estimate.exact
        if moments is None:
            return None
        sd = np.ldexp(np.sqrt(moments.variance), moments.shift.exponent)
        domain = Domain(moments.low, moments.high, moments.mean, sd, self.assessment.leverage)
        if exact.relations is None or not exact.left_out or exact.shortest:
            return domain
        places = np.array(exact.left_out)
        deviations = self.problem.deviations[places]
        varies = deviations > 0
        relations = exact.relations[:, varies] / (_BROKEN * deviations[varies])
        return replace(domain, relations=relations, related=tuple(places[varies].tolist()))
