"""The usual problem: one square matrix of cross-products for each fold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from leastwrong.moments.moments import Array, Mask, Moments
from leastwrong.moments.rows import sum_of_squares
from leastwrong.problems.factorised import Factorised
from leastwrong.problems.grams import square_grams, system_of
from leastwrong.problems.options import Method, Options
from leastwrong.problems.problem import SQUARE_TERMS, Estimate, FoldFits, Size
from leastwrong.solvers.exact import assemble, fit_targets, is_underdetermined, shortened
from leastwrong.solvers.factor import factorise
from leastwrong.solvers.penalised import (
    shortest_positive,
    solve_lasso,
    solve_ridged,
    sums_of_squares,
    through_zero,
    with_ridge,
)
from leastwrong.solvers.system import Solution, System

if TYPE_CHECKING:
    from leastwrong.problems.candidates import Candidates, Folds
    from leastwrong.solvers.descent.driver import Run


@dataclass(frozen=True, eq=False)
class Dense(Factorised):
    @classmethod
    def suits(cls, size: Size, options: Options) -> bool:
        return size.coefficients <= SQUARE_TERMS + 1

    @cached_property
    def system(self) -> System:
        system = system_of(self.design, self.moments, self.units)
        return system.with_offsets(self.design.offset_places)

    @cached_property
    def _for_penalties(self) -> System:
        return self.about_origins(self.system)

    def system_from_sums(self) -> System:
        return through_zero(self._for_penalties)

    def penalised(self, method: Method) -> Solution:
        return self._penalised(self._for_penalties, method)

    def _penalised(self, system: System, method: Method) -> Solution:
        if not (method.ridge or method.lasso) and is_underdetermined(system):
            return shortest_positive(system)
        if method.has_corners:
            return solve_lasso(system, self.penalty(method), method.positive)
        ridged, added = with_ridge(system, float(method.ridge))
        return solve_ridged(through_zero(ridged), added)

    def descended(self, method: Method, best: Solution) -> tuple[Solution, Run]:
        from leastwrong.problems.descent import course_of, diverged, watcher
        from leastwrong.solvers.descent.solver import descend

        assert method.descent is not None
        system, known = self.system, None if method.ridge or best.shortest else best
        bowl, course = course_of(method, system, self.units, self.passes, known)
        run = descend(bowl, course, method.descent, watcher(method.descent, self.units))
        if run.outcome == "diverged":
            raise diverged(run, self.units, method.descent)
        point = run.points[-1]
        solution = replace(best, coefficients=point.coefficients[:, None], tail=None)
        if best.shortest:
            solution = shortened(solution, system)
        rounding = point.excess - (point.loss - bowl.least)
        if self.passes and rounding > 1e-9 * point.loss:  # the moments have too few digits for it
            rss = self.passes(partial(sum_of_squares, solution.to_residuals))[0]
        elif method.ridge:
            rss = sums_of_squares(system, solution.coefficients)
        else:
            rss = np.array([point.loss * system.gram[0, 0]])
        return replace(solution, rss=rss), run

    def candidates(self, method: Method, scored: Moments) -> Candidates:
        from leastwrong.problems.candidates import Candidates

        system = self._for_penalties if method.penalised else self.system
        grams = system.grams
        if scored is not self.moments:
            shift = self.shift if system.origins is None else self.moments.shift
            grams = square_grams(self.design, scored.shifted(shift))
        return Candidates(system, grams, self.design.degrees, method, self.totals.exponent)

    def fold_fits(self, estimate: Estimate) -> FoldFits:
        """As for any problem, but from one system, which on a small table is much quicker."""
        method = estimate.method
        if self.plan.smooths:  # whose penalties each trial must find for itself
            return super().fold_fits(estimate)
        if estimate.stopped_short:
            return self._in_trials(self.system, partial(self._descent_of, estimate))
        if not method.penalised:
            return self._least_squares_in_trials(estimate)

        def fit(learned: Folds) -> Array:
            pooled = self._for_penalties.pooled(list(learned))
            return self._penalised(pooled, method).to_residuals[:, 0]

        return self._in_trials(self._for_penalties, fit)

    def _in_trials(self, system: System, fit: Callable[[Folds], Array]) -> FoldFits:
        """`fit` gives a combination of the system's columns."""
        to_residuals, squares = np.full((len(system.gram), len(system.grams)), np.nan), 0.0
        for learned, scored in self.split.trials(system.rows):
            to_residuals[:, scored] = fit(learned)
            combination = system.about_origins(to_residuals[:, [scored]])[:, 0]
            with np.errstate(all="ignore"):
                squares += abs(float(combination @ system.grams[scored] @ combination))
        return FoldFits(system.original(to_residuals), squares)

    def _descent_of(self, estimate: Estimate, learned: Folds) -> Array:
        """The same descent, for as many steps."""
        from leastwrong.problems.descent import course_of

        assert estimate.run is not None
        part = self.subset(learned)
        bowl, course = course_of(estimate.method, part.system, self.units, part.passes, None)
        with np.errstate(all="ignore"):  # a rate near the limit may be past it for these rows
            theta, _ = next(islice(course.steps, estimate.run.points[-1].step, None))
            return np.append(-bowl.coefficients(theta), 1)

    def _least_squares_in_trials(self, estimate: Estimate) -> FoldFits:
        """A term that the rows learned from do not determine is left out, as their fit would."""
        trials, plain = self.split.trials(self.system.rows), self.system
        # The minimum norm is in the design's own columns, so it cannot be taken in another basis.
        fewest = min((plain.rows[list(learned)].sum() for learned, _ in trials), default=0)
        system = plain if fewest < plain.size else estimate.sharpened or plain
        scored, size = dict(trials), system.size
        shaky: dict[int, Mask] = {}
        learnable = ~system.skipped
        learnable[list(estimate.exact.left_out)] = False

        def fit(learned: Folds) -> Array:
            part = system.pooled(list(learned))
            factor = factorise(part)
            to_residuals, rss = fit_targets(part, factor)
            if is_underdetermined(part):
                return shortened(assemble(part, factor, to_residuals, rss), part).to_residuals[:, 0]
            shaky[scored[learned]] = learnable & factor.shaky
            lost = learnable & ~factor.kept
            if lost.any() and system.basis is not None:
                # Later columns of this basis hold some of the lost ones, fitted to all the rows.
                free = factor.relations[:, lost[~factor.kept]]
                hidden = system.original(to_residuals)[:size][lost]
                move = np.linalg.lstsq(system.original(free)[lost], hidden)[0]
                to_residuals[:size] -= free @ move
            return to_residuals[:, 0]

        return replace(self._in_trials(system, fit), shaky=shaky)
