"""What every form of the least-squares problem offers, and what solving one gives."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, Mask, Moments, Shift
from leastwrong.moments.rows import Rows
from leastwrong.problems.options import Method, Options
from leastwrong.problems.passes import Passes
from leastwrong.problems.totals import Totals
from leastwrong.solvers.standardised import Penalty
from leastwrong.solvers.system import InverseGram, Solution, System
from leastwrong.splits.split import Split
from leastwrong.tables.batch import Batch
from leastwrong.terms.design import Design
from leastwrong.terms.plan import Plan
from leastwrong.terms.units import Units

if TYPE_CHECKING:
    from leastwrong.problems.fixed_effects import FixedEffects
    from leastwrong.problems.groups import Groups
    from leastwrong.solvers.descent.driver import Run

SQUARE_TERMS = 3_000  # the most for a terms-by-terms matrix: 72 MB, and a second to factorise
FEWEST_ABSORBED = 64  # with no more levels than this, a square matrix is quicker


class Size(NamedTuple):
    """About how large a problem is, which may be judged from a sample."""

    rows: int
    coefficients: int
    levels: int  # of the largest category


@dataclass(frozen=True)
class FoldFits:
    """For each fold, the fit that did not see it."""

    to_residuals: Array  # column, fold; NaN for a fold that is not scored
    squares: float | None  # of the held-out residuals, weighted; None if the sums cannot tell
    # For some folds, the columns of which the sums learned from kept too few digits.
    shaky: Mapping[int, Mask] = field(default_factory=dict)

    def residuals(self, rows: Rows) -> Array:
        assert rows.folds is not None
        by_fold = rows.times(self.to_residuals)
        return np.take_along_axis(by_fold, rows.folds[:, None], axis=1)[:, 0]


@dataclass(frozen=True)
class Estimate:
    method: Method
    solution: Solution
    exact: Solution  # the plain least-squares fit, which knows what the rows can speak for
    run: Run | None = None
    # What solving came by on its way, to save the held-out test that work.
    sharpened: System | None = None
    fold_fits: FoldFits | None = None
    is_robust: bool = False

    @property
    def to_residuals(self) -> Array:
        """For the first target."""
        return self.solution.to_residuals[:, 0]

    @property
    def rss(self) -> float:
        return float(self.solution.rss[0])

    @property
    def stopped_short(self) -> bool:
        return self.run is not None and self.run.outcome != "converged"

    @property
    def inverse_gram(self) -> InverseGram | None:
        """What gives a row's leverage. With more terms than rows every row has the most."""
        if self.exact.shortest and not self.method.ridge:
            return None
        return self.solution.inverse_gram or self.exact.inverse_gram

    @cached_property
    def is_least_squares(self) -> bool:
        """Whether the classical theory applies."""
        plain = not (self.method.penalised or self.stopped_short or self.solution.shortest)
        return plain and self.solution.inverse_gram is not None


@dataclass(frozen=True, eq=False)
class Problem(ABC):
    """The rows of a design, reduced to what its solver needs."""

    # Whether it is solved directly, and so can afford a trial for every fold, and real refits.
    direct: ClassVar[bool] = True
    refits: ClassVar[bool] = True  # whether its plan alone says how to fit some of its rows

    design: Design
    shift: Shift  # of the design; the moments have their own, which differs with no intercept
    split: Split
    totals: Totals
    moments: Moments | None  # of all the plan's dense columns, unless those are too many
    passes: Passes | None  # None if the rows cannot be read again
    groups: tuple[Groups, ...] = field(default=(), kw_only=True)

    @classmethod
    @abstractmethod
    def suits(cls, size: Size, options: Options) -> bool: ...

    @abstractmethod
    def solve(self, method: Method) -> Estimate:
        """For a method with nothing left to tune."""

    @abstractmethod
    def subset(self, folds: Sequence[int]) -> Problem:
        """The same design on the rows of these folds alone."""

    @abstractmethod
    def squares(self, to_residuals: Array) -> float:
        """The weighted sum of the squared residuals of any fit, without reading a row."""

    def fold_fits(self, estimate: Estimate) -> FoldFits:
        """The same method in each trial of the split."""
        to_residuals, squares = np.full((self.design.width, self.split.folds), np.nan), 0.0
        for learned, scored in self.split.trials(self.totals.fold_rows):
            to_residuals[:, scored] = self.subset(learned).solve(estimate.method).to_residuals
            squares += self.subset([scored]).squares(to_residuals[:, scored])
        return FoldFits(to_residuals, None if self.cancels(estimate.solution) else squares)

    def cancels(self, solution: Solution) -> bool:
        """Whether it is so near perfect that an RSS from the sums would lose its digits."""
        return bool((solution.rss < 1e-6 * self.totals.total).any())

    @property
    def absorbed_count(self) -> int:
        """How many levels are never columns of a dense matrix."""
        return 0

    @property
    def within_total(self) -> float | None:
        """The target's squares, once any absorbed categories are taken out."""
        return None

    @property
    def absorbed(self) -> tuple[FixedEffects, ...]:
        """The categories that are no part of the design."""
        return ()

    @property
    def sample(self) -> Batch | None:
        """With all the columns that a prediction needs."""
        return self.passes.sample.batch if self.passes else None

    @property
    def singletons(self) -> int:
        """How many rows those fit exactly."""
        return 0

    def rank_within(self, groups: Sequence[Groups]) -> int:
        """How many of their coefficients are each for rows of one group."""
        return 0

    @cached_property
    def counted_rows(self) -> Mask | None:
        """By position, the usable rows but for singletons. None stands for every row."""
        assert self.passes is not None
        if self.passes.usable == self.passes.rows:
            return None
        marked = np.zeros(self.passes.rows, bool)
        marked[np.concatenate(self.passes(lambda rows: ([rows.positions],))[0])] = True
        return marked

    @cached_property
    def group_counts(self) -> dict[str, int]:
        """For each column of groups, how many have a row that counts."""
        each = (
            (own.name, own.codes if self.counted_rows is None else own.codes[self.counted_rows])
            for own in self.groups
        )
        return {name: int(np.count_nonzero(np.bincount(codes))) for name, codes in each}

    @property
    def plan(self) -> Plan:
        return self.design.plan

    @cached_property
    def units(self) -> Units:
        return Units(self.design, self.shift)

    @cached_property
    def deviations(self) -> Array:
        """Each column's standard deviation, rescaled; or 1, for a level or where it is unknown."""
        design, found = self.design, np.ones(self.design.width)
        if self.moments is not None:
            found[design.places[1:]] = np.sqrt(self.moments.variance)[design.modelled]
        return found

    @property
    def feature_ends(self) -> dict[str, tuple[float, float]]:
        """The lowest and highest value of each feature that is a column of numbers."""
        assert self.moments is not None
        inputs, moments = set(self.plan.inputs), self.moments
        columns = (term.column for term in self.plan.dense)
        ends = zip(columns, moments.low.tolist(), moments.high.tolist(), strict=True)
        return {name: (low, high) for name, low, high in ends if name and name in inputs}

    def coefficients(self, estimate: Estimate, target: int = 0) -> Array:
        """The intercept and slopes, in the data's units."""
        solution = estimate.solution
        tail = None if solution.tail is None else solution.tail[:, target]
        return self.units.coefficients(solution.coefficients[:, target], tail, target)

    def dof(self, estimate: Estimate) -> float:
        return self.totals.observations - estimate.solution.rank

    def penalty(self, method: Method) -> Penalty:
        """For the rescaled target."""
        return Penalty(float(method.ridge), math.ldexp(float(method.lasso), -self.totals.exponent))

    def rmse(self, mse: float) -> float | None:
        """From a mean square of the target's own values to its units."""
        return self.plan.target.rmse(mse, self.shift)

    def notes(self) -> list[str]:
        """What this form of the problem cannot give."""
        return []
