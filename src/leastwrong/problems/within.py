"""A problem whose categories are absorbed: the other terms are fitted to what those leave.

That gives the coefficients that a column for every level would (Frisch, Waugh and Lovell).
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.moments.block import picked
from leastwrong.moments.group_sums import GroupSums
from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.moments.rows import Rows
from leastwrong.problems.dense import Dense
from leastwrong.problems.fixed_effects import FixedEffects, leverage_of, within
from leastwrong.problems.grams import system_of
from leastwrong.problems.groups import Groups
from leastwrong.problems.options import Method
from leastwrong.problems.problem import Estimate, Problem
from leastwrong.problems.singletons import Counted, without_singletons
from leastwrong.solvers.crossed import Crossed
from leastwrong.solvers.system import System
from leastwrong.tables.batch import Batch, Cells
from leastwrong.terms.roster import Membership

_TOLERANCE = 1e-10  # of a column's length; the coefficients lose only its square
_TRIAL_TOLERANCE = 1e-4
# A column with less left than these shares of what was taken from it follows from the categories.
_ROUNDING, _ABSORBED = 1e-11, 1e-7
_MOST_CELLS = 200_000_000  # levels times terms: 1.6 GB


class _Leverage(NamedTuple):
    """What exact leverages cost."""

    levels: float  # of all but the largest category
    cells: float  # those times all the levels, which a model keeps
    work: float  # those times the rows


_EXACT, _EXACT_IF_NEEDED = _Leverage(500, 300_000, 5_000_000), _Leverage(3_000, 30_000_000, np.inf)


class _Read(NamedTuple):
    positions: list[Indices]
    weights: list[Array]  # if there are any
    squares: Array
    sums: list[GroupSums]

    def merge(self, other: _Read) -> _Read:
        sums = [ours + theirs for ours, theirs in zip(self.sums, other.sums, strict=True)]
        return _Read(
            self.positions + other.positions,
            self.weights + other.weights,
            self.squares + other.squares,
            sums,
        )


@dataclass(frozen=True, eq=False)
class Within(Dense):
    """Its passes give the rows with the categories' effects taken out."""

    refits = False

    whole: Problem  # the same terms, with nothing absorbed
    members: tuple[Membership, ...]  # this and the next with the largest category first
    fixed: tuple[FixedEffects, ...]
    gram: Array
    counted: Counted

    @property
    def absorbed(self) -> tuple[FixedEffects, ...]:
        return self.fixed

    @property
    def within_total(self) -> float:
        return float(self.gram[-1, -1] - self.gram[0, -1] ** 2 / self.gram[0, 0])

    @cached_property
    def system(self) -> System:
        plain = system_of(self.design, self.moments, self.units).pooled(slice(None))
        # The largest category's means are exact to rounding, and the others' to the tolerance.
        by_others = sum(own.effects[:-1] ** 2 @ own.weights for own in self.fixed[1:])
        noise = plain.noise + _ROUNDING * np.sqrt(plain.squares[: plain.size])
        noise[1:] += _ABSORBED * np.sqrt(by_others)
        system = replace(plain, grams=self.gram[None], squares=self.gram.diagonal(), noise=noise)
        indicators = np.arange(plain.size) == 0
        return replace(system, indicators=indicators).with_offsets(self.design.offset_places)

    def solve(self, method: Method) -> Estimate:
        """As in fixest, each level is a coefficient, but for one in each category."""
        estimate, counted = super().solve(method), self.counted
        free = counted.singletons + sum(size - 1 for size in counted.sizes)
        solution = replace(estimate.solution, rank=estimate.solution.rank + free)
        return replace(estimate, solution=solution)

    @property
    def sample(self) -> Batch:
        assert self.passes is not None
        sample, values = self.passes.sample, dict[str, Cells]()
        for roster, codes in self.members:
            values |= roster.cells(codes[sample.positions])
        return replace(sample.batch, values={**values, **sample.batch.values})

    @property
    def singletons(self) -> int:
        return self.counted.singletons

    def rank_within(self, groups: Sequence[Groups]) -> int:
        each = zip(self.members, self.counted.sizes, strict=True)
        return sum(
            size - 1
            for (roster, codes), size in each
            if any(own.holds(codes, roster.size, self.counted.rows) for own in groups)
        )

    @cached_property
    def counted_rows(self) -> Mask | None:
        return self.counted.rows

    def trial(self, learned: Sequence[int]) -> Within:
        """For the rows of these folds alone, and to as many digits as a test needs."""
        return absorbing(self.whole.subset(learned), self.members, is_trial=True)


def absorbing(
    problem: Problem,
    members: Sequence[Membership],
    needs_leverage: bool = False,
    is_trial: bool = False,
) -> Within:
    """No usable row of the problem may lack a level."""
    assert isinstance(problem, Dense) and problem.passes is not None
    members = sorted(members, key=lambda member: -member.roster.size)
    sizes, by_position = [m.roster.size for m in members], [m.codes for m in members]
    if sum(sizes) * problem.design.width > _MOST_CELLS:
        raise LeastwrongError(
            f"{problem.design.size - 1:,} terms are too many beside {sum(sizes):,} absorbed "
            "levels. Put their categories after the | too."
        )
    passes = replace(problem.passes, entries=max(sizes))
    read = passes(partial(_read, by_position, sizes), _Read.merge)
    positions = None if passes.usable == passes.rows else np.concatenate(read.positions)
    weights = np.concatenate(read.weights) if problem.plan.weights else None
    codes = [picked(own, positions) for own in by_position]

    crossed, sums = Crossed(codes, sizes, weights), [own.totals for own in read.sums]
    effects = crossed.solve(sums, read.squares, _TRIAL_TOLERANCE if is_trial else _TOLERANCE)
    is_exact = not is_trial and _affords_leverage(sizes, passes.usable, needs_leverage)
    roots = crossed.roots() if is_exact and sizes[1:] else [None] * len(sizes)
    fixed = tuple(
        FixedEffects(member.roster, totals, own - (own @ totals / totals.sum())[:, None], root)
        for member, totals, own, root in zip(members, crossed.totals, effects, roots, strict=True)
    )

    [gram] = replace(problem.passes, change=partial(_within, fixed, by_position))(_gram)
    change = partial(_with_leverage, fixed, by_position, problem.plan.counts)
    passes = replace(problem.passes, change=change)
    repeats = weights if problem.plan.counts else None
    counted = without_singletons(codes, sizes, repeats, positions, passes.rows)
    shared = {field.name: getattr(problem, field.name) for field in fields(problem)}
    shared["passes"] = passes
    return Within(
        **shared,
        whole=problem,
        members=tuple(members),
        fixed=fixed,
        gram=gram,
        counted=counted,
    )


def _affords_leverage(sizes: list[int], rows: int, needed: bool) -> bool:
    others = sum(sizes[1:])
    costs = _Leverage(others, others * sum(sizes), others * rows)
    affordable = all(np.less_equal(costs, _EXACT_IF_NEEDED if needed else _EXACT))
    if needed and not affordable:
        raise LeastwrongError(
            "--errors hc3 needs each row's leverage, which so many absorbed levels put out of "
            "reach. Use --errors hc1, or --groups."
        )
    return affordable


def _read(by_position: list[Indices], sizes: list[int], rows: Rows) -> _Read:
    columns = rows.to_array()[:, 1:]
    weighted, each = rows.weighted(columns), zip(by_position, sizes, strict=True)
    sums = [GroupSums.of(rows.own(codes), size, weighted.T) for codes, size in each]
    weights = [] if rows.weights is None else [rows.weights]
    return _Read([rows.positions], weights, np.einsum("ij,ij->j", columns, weighted), sums)


def _within(fixed: Sequence[FixedEffects], by_position: list[Indices], rows: Rows) -> Rows:
    return within(fixed, list(map(rows.own, by_position)), rows)


def _with_leverage(
    fixed: Sequence[FixedEffects], by_position: list[Indices], counts: bool, rows: Rows
) -> Rows:
    leaving = 1.0 if counts or rows.weights is None else rows.weights
    codes = list(map(rows.own, by_position))
    leverage, left = leverage_of(fixed, codes, leaving), within(fixed, codes, rows)
    taken = rows.dense[:, -1] - left.dense[:, -1]
    return replace(left, absorbed_leverage=leverage, absorbed_target=taken)


def _gram(rows: Rows) -> tuple[Array]:
    return (rows.dense.T @ rows.weighted(rows.dense),)
