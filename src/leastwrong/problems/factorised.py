"""A problem that is solved by factorising its sums: what the dense and absorbed forms share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from leastwrong.moments.moments import Array, Indices, Moments
from leastwrong.moments.rows import Reread, sum_of_squares
from leastwrong.problems.first_pass import first_pass
from leastwrong.problems.grams import cross_times, square_grams
from leastwrong.problems.options import Method
from leastwrong.problems.problem import Estimate, Problem
from leastwrong.problems.totals import Totals
from leastwrong.solvers.exact import solve_exactly
from leastwrong.solvers.factor import adds_up_exactly, factorise
from leastwrong.solvers.penalised import at_least_zero
from leastwrong.solvers.system import Solution, System
from leastwrong.splits.split import WHOLE, Split
from leastwrong.terms.calibrate import design_shift
from leastwrong.terms.units import Units

if TYPE_CHECKING:
    from leastwrong.problems.candidates import Candidates
    from leastwrong.solvers.descent.driver import Run

_MOST_GROWTH = 1e9  # of the cross-products' errors: about six digits are left


@dataclass(frozen=True, eq=False)
class Factorised(Problem):
    moments: Moments

    @property
    @abstractmethod
    def system(self) -> System:
        """For the plain least-squares fit."""

    @abstractmethod
    def system_from_sums(self) -> System:
        """The same, in whichever basis keeps most digits without reading a row."""

    @abstractmethod
    def penalised(self, method: Method) -> Solution: ...

    @abstractmethod
    def descended(self, method: Method, best: Solution) -> tuple[Solution, Run]:
        """`best` is the minimum, which tells whether the descent reached it."""

    @abstractmethod
    def candidates(self, method: Method, scored: Moments) -> Candidates:
        """The fits among which tuning chooses, to be judged on these sums of the same folds."""

    def solve(self, method: Method) -> Estimate:
        if self.plan.smooths:
            from leastwrong.solvers.smoothing import solve_smoothed

            curves = [self.design.feature_places[features] for features in self.plan.smooths]
            smoothed = self.measured(solve_smoothed(self.system, curves, self.totals.observations))
            return Estimate(method, smoothed, smoothed)
        has_penalty = bool(method.ridge or method.lasso)
        if has_penalty and (self.plan.intercept or self.passes is None):
            # The plain fit only tells which terms are redundant, so the sums will do.
            exact, sharpened = solve_exactly(self.system_from_sums(), None, method.shortest)
        else:
            exact, sharpened = solve_exactly(self.system, self.passes, method.shortest)
        solution, run = exact, None
        if method.penalised:
            needed_rows = not has_penalty and sharpened.basis is not None and not exact.left_out
            solution = self.measured(
                at_least_zero(exact) if needed_rows else self.penalised(method)
            )
        if method.descent:
            solution, run = self.descended(method, solution)
        return Estimate(method, solution, exact, run, sharpened)

    def measured(self, solution: Solution) -> Solution:
        """With its RSS from the rows, if the sums cannot tell it."""
        gross = self.system.squares[self.system.size :]
        if self.passes is None or (solution.rss >= 1e-6 * gross).all():
            return solution
        return replace(solution, rss=self.passes(partial(sum_of_squares, solution.to_residuals))[0])

    def subset(self, folds: Sequence[int]) -> Self:
        moments, passes = self.moments.pooled(list(folds)), self.passes
        passes = passes and replace(passes, only=tuple(folds), usable=moments.count)
        totals = Totals(self.plan, moments, self.shift)
        return replace(self, split=WHOLE, totals=totals, moments=moments, passes=passes)

    def split_by(self, split: Split) -> Self:
        """The same rows in other folds, which takes a pass."""
        assert self.passes is not None
        moments = first_pass(self.passes.table, self.plan, self.moments.shift, split, 0).moments
        totals, passes = Totals(self.plan, moments, self.shift), replace(self.passes, split=split)
        return replace(self, split=split, totals=totals, moments=moments, passes=passes)

    def up_to(self, degree: int) -> Self:
        """Without the terms of a higher degree. Nothing is read."""
        plan = self.plan.up_to(degree)
        moments = self.moments.of_columns([self.plan.place[term] for term in plan.dense])
        design, shift = replace(self.design, plan=plan), design_shift(plan, moments.shift)
        passes = self.passes and replace(self.passes, design=design, shift=shift)
        totals = Totals(plan, moments, shift)
        return replace(
            self, design=design, shift=shift, totals=totals, moments=moments, passes=passes
        )

    def squares(self, to_residuals: Array) -> float:
        about_origins = to_residuals.copy()
        if not self.plan.intercept:
            about_origins[0] += Units(self.design, self.moments.shift).origins @ to_residuals
        return abs(float(about_origins @ cross_times(self.design, self.moments, about_origins)))

    def about_origins(self, system: System, columns: Indices | None = None) -> System:
        """A penalty needs each column's variance, which sums about zero may have lost."""
        if self.plan.intercept:
            return system
        grams = square_grams(self.design, self.moments, columns)
        origins = Units(self.design, self.moments.shift).origins
        origins = origins if columns is None else origins[columns]
        return replace(system, grams=grams, squares=np.einsum("fii->i", grams), origins=origins)

    def tells_terms_apart(self, some_rows: Reread) -> bool:
        """Whether the sums alone keep enough digits. `some_rows` show what is truly redundant."""
        system = self.system
        factor = factorise(system)
        rounded = ~adds_up_exactly(system, factor)
        if factor.growth[rounded[factor.kept]].max(initial=0) > _MOST_GROWTH:
            return False
        if not (unsure := factor.doubtful & rounded).any():
            return True
        relations = factor.relations[:, unsure[~factor.kept]]
        combinations = np.pad(system.original(relations), ((0, system.targets), (0, 0)))
        rounding = system.noise + 1e-10 * np.sqrt(system.squares[: system.size])
        squares = some_rows(partial(sum_of_squares, combinations))[0]
        return bool((squares <= (rounding @ np.abs(relations)) ** 2).all())
