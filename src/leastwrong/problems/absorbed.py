"""A problem with one large category, whose levels never become columns of a square matrix."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, Indices, Moments
from leastwrong.problems.absorbed_candidates import AbsorbedCandidates
from leastwrong.problems.borders import Borders
from leastwrong.problems.candidates import Candidates
from leastwrong.problems.descent import course_of, is_steered
from leastwrong.problems.factorised import Factorised
from leastwrong.problems.grams import square_grams, system_of
from leastwrong.problems.options import Method, Options
from leastwrong.problems.problem import FEWEST_ABSORBED, SQUARE_TERMS, Size
from leastwrong.solvers.bordered import Bordered, BorderedPaths, absorbing
from leastwrong.solvers.descent.driver import Run
from leastwrong.solvers.descent.solver import descend
from leastwrong.solvers.exact import shortened
from leastwrong.solvers.factor import factorise
from leastwrong.solvers.penalised import solve_ridged, with_ridge
from leastwrong.solvers.system import Solution, System

_ALWAYS_ABSORBED = 500  # levels; fewer are absorbed only if they outnumber the other terms
_LEFT_OF_INTERCEPT = 1e-11  # of the weight: with less, the levels cover every row
_IN_RELATION = 1e-7  # of a relation's largest part: a smaller one is rounding


class _Partition(NamedTuple):
    """The problem over all its folds, in two parts."""

    levels: Indices
    rest: Indices
    others: System  # of the columns in `rest`, with nothing taken out
    sums: Bordered

    def absorbing(self, others: System, ridge: float = 0.0) -> System:
        return absorbing(others, self.sums, ridge, self.levels, self.rest)


@dataclass(frozen=True, eq=False)
class Absorbed(Factorised):
    @classmethod
    def suits(cls, size: Size, options: Options) -> bool:
        others = size.coefficients - size.levels
        enough = max(FEWEST_ABSORBED, min(others, _ALWAYS_ABSORBED))
        if options.errors == "clustered":  # then the levels' covariances take a square matrix
            enough = _ALWAYS_ABSORBED
        worth_it = size.levels > enough or size.coefficients > SQUARE_TERMS + 1
        descent = options.method.descent
        return worth_it and others <= SQUARE_TERMS and not (descent and is_steered(descent))

    @cached_property
    def _levels(self) -> Indices:
        """The places of the largest category's levels."""
        terms = zip(self.plan.grouped, self.design.level_places, strict=True)
        return max((places[places > 0] for term, places in terms if term.is_indicator), key=len)

    @property
    def absorbed_count(self) -> int:
        return len(self._levels)

    def _rest(self, levels: Indices) -> Indices:
        return np.delete(np.arange(self.design.width), levels)

    def _divided(self, levels: Indices, for_penalties: bool) -> _Partition:
        rest, moments = self._rest(levels), self.moments
        others = system_of(self.design, moments, self.units, rest)
        if for_penalties:
            others = self.about_origins(others, rest)
        else:
            moments = moments.shifted(self.shift)
        everything = np.ones((1, len(moments.rows)))
        sums = Borders(self.design, moments, levels, rest).pooled(others.grams, everything)
        return _Partition(levels, rest, others.pooled(slice(None)), sums)

    @cached_property
    def _plain(self) -> _Partition:
        return self._divided(self._levels, for_penalties=False)

    @cached_property
    def _for_penalties(self) -> _Partition:
        return self._plain if self.plan.intercept else self._divided(self._levels, True)

    @cached_property
    def system(self) -> System:
        return self._in_order(self._plain, for_penalties=False)

    def system_from_sums(self) -> System:
        return self.system if self.plan.intercept else self._in_order(self._for_penalties, True)

    def _in_order(self, parts: _Partition, for_penalties: bool) -> System:
        """Of columns that repeat each other the last goes, so such a level is not absorbed."""
        system = parts.absorbing(parts.others)
        factor = factorise(system)
        redundant = ~system.skipped[~factor.kept]  # of the columns that are set aside
        if not redundant.any():
            return system
        lengths = np.empty(self.design.width)
        lengths[parts.rest], lengths[parts.levels] = system.squares, parts.sums.weights[0]
        relations = system.original(factor.relations[:, redundant])
        lasts = _last_columns(relations.T * np.sqrt(lengths[: self.design.size]))
        if len(levels := np.setdiff1d(parts.levels, lasts)) == len(parts.levels):
            return system
        parts = self._divided(levels, for_penalties)
        return parts.absorbing(parts.others)

    def _ridged(self, ridge: float) -> tuple[System, Array]:
        parts = self._for_penalties
        others, on_others = with_ridge(parts.others, ridge)
        added = np.empty(self.design.size)
        added[parts.rest[: others.size]] = on_others
        added[parts.levels] = ridge * parts.sums.variances[0]
        others = replace(others, rows=others.rows + len(parts.levels))
        return parts.absorbing(others, ridge), added

    def penalised(self, method: Method) -> Solution:
        if not method.lasso:
            return solve_ridged(*self._ridged(float(method.ridge)))
        parts, to_residuals = self._for_penalties, np.empty(self.design.width)
        others, levels = BorderedPaths(parts.others, parts.sums).minimum(self.penalty(method))
        to_residuals[parts.rest], to_residuals[parts.levels] = others, -levels
        rank = int(np.count_nonzero(to_residuals[1:-1])) + self.plan.intercept
        return Solution(-to_residuals[:-1, None], np.array([self.squares(to_residuals)]), rank)

    def descended(self, method: Method, best: Solution) -> tuple[Solution, Run]:
        """The descent moves the other terms, and at every step each level is at its best."""
        assert method.descent is not None
        system = self._ridged(float(method.ridge))[0] if method.ridge else self.system
        within, means = _within(system, self.totals.weight)
        known = None if method.ridge or best.shortest else _of_the_others(best, system)
        bowl, course = course_of(Method(method.descent), within, self.units, None, known)
        # The levels may leave nothing of the target, whose size still sets what rounding hides.
        bowl.variance = self.totals.total / self.totals.weight
        run = descend(bowl, course, method.descent, None)

        def with_levels(coefficients: Array) -> Array:
            to_residuals = np.append(-coefficients, 1)
            to_residuals[0] -= means @ to_residuals
            return -system.original(to_residuals)[:-1]

        run.points = [
            point._replace(coefficients=with_levels(point.coefficients)) for point in run.points
        ]
        run.rate_limit = None  # a descent at a set rate would move the levels too
        solution = replace(best, coefficients=run.points[-1].coefficients[:, None], tail=None)
        solution = shortened(solution, system) if best.shortest else solution
        rss = np.array([self.squares(solution.to_residuals[:, 0])])
        return self.measured(replace(solution, rss=rss)), run

    def candidates(self, method: Method, scored: Moments) -> Candidates:
        design, levels, rest = self.design, self._levels, self._rest(self._levels)
        others, shift = system_of(design, self.moments, self.units, rest), self.shift
        if method.penalised:
            others, shift = self.about_origins(others, rest), self.moments.shift
        borders = scored_borders = Borders(design, self.moments.shifted(shift), levels, rest)
        grams = others.grams
        if scored is not self.moments:
            scored = scored.shifted(shift)
            grams = square_grams(design, scored, rest)
            scored_borders = Borders(design, scored, levels, rest)
        degrees, exponent = design.degrees[rest[:-1]], self.totals.exponent
        return AbsorbedCandidates(others, grams, degrees, method, exponent, borders, scored_borders)


def _last_columns(relations: Array) -> list[int]:
    """The columns that follow from earlier ones, by elimination on relations among them all."""

    def last_of(relation: Array) -> int:
        sizes = np.abs(relation)
        return int(np.flatnonzero(sizes >= _IN_RELATION * sizes.max())[-1])

    found: dict[int, Array] = {}
    for relation in relations:
        while relation.any() and (last := last_of(relation)) in found:
            relation = (relation - found[last] * (relation[last] / found[last][last]))[:last]
            relation = np.pad(relation, (0, relations.shape[1] - last))
        if relation.any():
            found[last] = relation
    return list(found)


def _within(system: System, weight: float) -> tuple[System, Array]:
    """A plain system for what the levels and the intercept leave, and the means that it lacks."""
    gram, means = system.gram.copy(), np.zeros(len(system.gram))
    if system.intercept and gram[0, 0] > _LEFT_OF_INTERCEPT * weight:
        means[1:] = gram[0, 1:] / gram[0, 0]
        gram -= np.outer(means, gram[0])
    gram[0] = gram[:, 0] = 0
    gram[0, 0] = weight
    return replace(system, grams=gram[None], basis=None, absorbed=None), means


def _of_the_others(solution: Solution, system: System) -> Solution:
    """The same fit, as one of `_within`'s system."""
    assert system.absorbed is not None
    others = system.absorbed.rest[: system.size]
    coefficients = solution.coefficients[others]
    coefficients[0] = 0
    left_out = np.flatnonzero(np.isin(others, solution.left_out))
    return Solution(coefficients, solution.rss, solution.rank, left_out=tuple(left_out.tolist()))
