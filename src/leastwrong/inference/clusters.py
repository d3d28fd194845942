"""Standard errors for rows that belong together, with fixest's corrections for few groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwrong.inference.covariance import Covariance, Meat, Sandwich
from leastwrong.inference.residuals import Residuals
from leastwrong.moments.block import one_hot
from leastwrong.moments.group_sums import GroupSums
from leastwrong.problems.groups import Groups
from leastwrong.problems.problem import Problem
from leastwrong.solvers.system import InverseGram
from leastwrong.terms.units import Units

_SIGNS = (1, 1, -1)  # with two columns, the rows that share both were counted twice
_NOISE = 1e-6  # of the classical error


def clusterings(groups: Sequence[Groups]) -> list[Groups]:
    return [*groups, groups[0].crossed(groups[1])] if groups[1:] else list(groups)


@dataclass(frozen=True)
class ClusterSums:
    """For each clustering, each group's pull on the coefficients."""

    whitened: list[GroupSums]
    levels: list[Any]  # sparse, by group and coefficient, for a category solved by its means

    @classmethod
    def of(
        cls, clusters: Sequence[Groups], inverse_gram: InverseGram, residuals: Residuals
    ) -> ClusterSums:
        rows, diagonal = residuals.rows, inverse_gram.diagonal
        pulls = rows.weighted(residuals.values)
        scores = inverse_gram.whitened(rows) * pulls[:, None]
        found = cls([GroupSums.of(rows.own(c.codes), c.count, scores.T) for c in clusters], [])
        for own in clusters if diagonal is not None else ():
            by_group = one_hot(rows.own(own.codes)[:, None], pulls, own.count).T
            found.levels.append(by_group @ rows.sparse[:, : len(inverse_gram.factor)])
        return found

    def __add__(self, other: ClusterSums) -> ClusterSums:
        return ClusterSums(
            [ours + theirs for ours, theirs in zip(self.whitened, other.whitened, strict=True)],
            [ours + theirs for ours, theirs in zip(self.levels, other.levels, strict=True)],
        )

    def sandwich(self, inverse_gram: InverseGram, scale: float) -> Sandwich:
        first, *others = (self._meat(k, inverse_gram) for k in range(len(self.whitened)))
        undefined = np.zeros(len(inverse_gram.factor), bool)
        return Sandwich(inverse_gram, scale, sum(others, first), undefined, clustered=True)

    def _meat(self, k: int, inverse_gram: InverseGram) -> Meat:
        sums, sign = self.whitened[k].totals, _SIGNS[k]
        if inverse_gram.diagonal is None:
            return Meat(sign * sums @ sums.T)
        levels, signs = self.levels[k], sign * (inverse_gram.diagonal > 0)
        mixed, own = (levels.T @ sums.T) * signs[:, None], levels.power(2).sum(axis=0) * signs
        return Meat(sign * sums @ sums.T, mixed, own)


def correction(problem: Problem, rank: float, fewest_groups: int) -> float:
    """Absorbed levels that lie within the groups are not counted among the coefficients."""
    rows = problem.totals.observations - problem.singletons
    coefficients = rank - problem.singletons - problem.rank_within(problem.groups)
    return (rows - 1) / (rows - coefficients) * fewest_groups / (fewest_groups - 1)


def without_noise(sandwich: Sandwich, classical: Covariance, units: Units) -> Sandwich:
    """If the fit makes each group's pull on a coefficient zero, its error is only rounding."""
    is_noise = sandwich.standard_errors(units) < _NOISE * classical.standard_errors(units)
    return replace(sandwich, undefined=is_noise)
