"""A problem too wide for a square matrix, whose cross-products are only ever multiplied by."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from leastwrong.moments.moments import Array, Moments
from leastwrong.moments.rows import Rows
from leastwrong.problems.descent import start_of, watcher
from leastwrong.problems.grams import sparse_grams, square_grams
from leastwrong.problems.options import Method, Options
from leastwrong.problems.problem import Estimate, FoldFits, Problem, Size
from leastwrong.solvers.descent.driver import Point
from leastwrong.solvers.descent.settings import Descent
from leastwrong.solvers.descent.solver import DEFAULT_STEPS
from leastwrong.solvers.system import Solution
from leastwrong.solvers.wide import Products, WideBowl, solve_wide
from leastwrong.splits.split import WHOLE

_SCORING_SLACK = 1e11  # a fit that is only scored needs its loss to a few digits


@dataclass(frozen=True, eq=False)
class Operator(Problem):
    """It is solved by conjugate gradients."""

    direct = False

    @classmethod
    def suits(cls, size: Size, options: Options) -> bool:
        method = options.method
        if (descent := method.descent) and (descent.rule, descent.scale) != (
            "conjugate",
            "standard",
        ):
            return False
        classical = (
            options.asked_errors not in (None, "classical") or options.interval == "classical"
        )
        repeated = method.tuned or options.robust or options.holdout in ("loo", "kfold")
        return not (classical or repeated or method.has_corners)

    @property
    @abstractmethod
    def products(self) -> Products: ...

    @abstractmethod
    def subset(self, folds: Sequence[int]) -> Self: ...

    def squares(self, to_residuals: Array) -> float:
        return max(0.0, float(to_residuals @ self.products.times(to_residuals)))

    def solve(self, method: Method) -> Estimate:
        """If there is a trial, its fit is made first, since that is a good place to start from."""
        settings, ridge = method.descent or Descent(), float(method.ridge)
        bowl, start = self._bowl(ridge), start_of(settings, self.units)
        has_trial = bool(self.split.trials(self.totals.fold_rows))
        learned = self._learned(ridge, _SCORING_SLACK) if has_trial else None
        if learned and method.descent is None and not bowl.shortest:
            start = learned.coefficients
        steps = DEFAULT_STEPS if settings.steps is None else settings.steps
        run = solve_wide(bowl, steps, start, watch=watcher(settings, self.units))
        if learned and run.points[-1].loss < 0.9 * learned.loss:  # it had stopped on a plateau
            learned = self._learned(ridge, 1.0)

        coefficients = run.points[-1].coefficients
        solution = Solution(
            coefficients[:, None],
            rss=np.array([self.squares(np.append(-coefficients, 1))]),
            rank=min(self.products.rows, int(bowl.moving.sum()) + self.plan.intercept),
            left_out=tuple((np.flatnonzero(~bowl.moving) + 1).tolist()),
            shortest=bowl.shortest,
        )
        fold_fits = self._scored(learned) if learned else None
        return Estimate(method, solution, solution, run, fold_fits=fold_fits)

    def notes(self) -> list[str]:
        return [
            f"With {self.design.size - 1:,} terms, this was fitted by conjugate gradients. It has "
            "no standard errors or leave-one-out figure, redundant terms are not found, "
            "and it cannot be updated."
        ]

    def _bowl(self, ridge: float) -> WideBowl:
        exponents = self.units.exponents[1 : self.design.size]
        units = np.ldexp(1.0, exponents - exponents.max())
        return WideBowl(self.products, self.design.size, self.plan.intercept, ridge, units)

    def _learned(self, ridge: float, slack: float) -> Point:
        return solve_wide(self.subset([0])._bowl(ridge), DEFAULT_STEPS, slack=slack).points[-1]

    def _scored(self, learned: Point) -> FoldFits:
        to_residuals = np.full((self.design.width, 2), np.nan)
        to_residuals[:, 1] = np.append(-learned.coefficients, 1)
        return FoldFits(to_residuals, self.subset([1]).squares(to_residuals[:, 1]))


@dataclass(frozen=True, eq=False)
class SparseSums(Operator):
    """Wide by its categories, whose cross-products are sparse."""

    moments: Moments

    @property
    def absorbed_count(self) -> int:
        return self.design.size - 1 - len(self.plan.features)

    @cached_property
    def products(self) -> Products:
        moments = self.moments.pooled().shifted(self.shift)
        if moments.levels is None:  # markers of blanks have made it wide
            gram = square_grams(self.design, moments)[0]
        else:
            gram = sparse_grams(self.design, moments).tocsr()
        return Products(gram.__matmul__, gram.diagonal, self.moments.count)

    def subset(self, folds: Sequence[int]) -> Self:
        totals, moments = self.totals.in_folds(folds), self.moments.pooled(list(folds))
        return replace(self, split=WHOLE, totals=totals, moments=moments, passes=None)


@dataclass(frozen=True, eq=False)
class KeptRows(Operator):
    """Wide by its numbers, so that the rows themselves are the smaller thing to keep."""

    rows: list[Rows]

    @cached_property
    def products(self) -> Products:
        return Products.of_rows(self.rows, self.totals.rows)

    def subset(self, folds: Sequence[int]) -> Self:
        """The other rows stay, with no weight, which saves a copy."""
        rows = []
        for part in self.rows:
            assert part.folds is not None
            chosen = np.isin(part.folds, folds).astype(float)
            rows.append(replace(part, weights=part.weighted(chosen)))
        totals = self.totals.in_folds(folds)
        return replace(self, split=WHOLE, totals=totals, rows=rows, passes=None)
