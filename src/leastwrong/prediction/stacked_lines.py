"""The same line, with other coefficients for each of very many groups."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwrong.moments.block import Block
from leastwrong.moments.moments import Array, Indices, Mask
from leastwrong.moments.stack import Combinations, Stack
from leastwrong.prediction.row_notes import RowNotes
from leastwrong.solvers.stacked import StackedSolution
from leastwrong.tables.batch import Batch
from leastwrong.terms.blocks import block_to_predict
from leastwrong.terms.fills import filled_numbers
from leastwrong.terms.plan import Plan
from leastwrong.wording import quoted


class Measured(NamedTuple):
    """What each group's rows say of its line. Misses are in the target's units."""

    rss: Array  # rescaled, on the scale that was fitted
    smear: Array
    rmse: Array
    holdout_rmse: Array  # NaN where there is none
    baseline_rmse: Array
    unscored: Array  # rows that each determine a term alone
    log_weight: Array


@dataclass(frozen=True, eq=False)
class StackedLines:
    """Its plan has no categories."""

    plan: Plan
    stack: Stack
    solution: StackedSolution
    has_line: Mask
    measured: Measured

    @cached_property
    def observations(self) -> Array:
        return self.stack.observations(self.plan.counts)

    @cached_property
    def dof(self) -> Array:
        return np.where(self.has_line, self.observations - self.solution.rank, np.nan)

    @cached_property
    def _combinations(self) -> Combinations:
        return residuals_and_leverages(self.stack, self.solution)

    def own_fills(self, groups: Indices) -> dict[str, Array]:
        """A group that had no blank in a column takes its own mean for one. Otherwise NaN."""
        plan, sums, found = self.plan, self.stack, {}
        for name in filled_numbers(plan):
            mean = sums.means[plan.place[plan.term_of(name)], groups]
            found[name] = np.where(sums.high[plan.markers[name], groups] > 0, np.nan, mean)
        return found

    def _filled(self, batch: Batch, codes: Indices) -> Batch:
        filled = {
            name: np.where(np.isnan(batch.numbers(name)), fills, batch.numbers(name))
            for name, fills in self.own_fills(codes).items()
        }
        return replace(batch, values={**batch.values, **filled})

    def _fitted(self, batch: Batch, codes: Indices) -> tuple[Array, Array, Block]:
        """Rescaled, and less each group's origin; then the rows' leverages, and their features."""
        block = block_to_predict(self.plan, self._filled(batch, codes), self.plan.features)
        at_origin = self.stack.origins[len(self.plan.features) :].take(codes, axis=1).T
        residuals, leverage = self._combinations.of(
            Block([*block.pieces, at_origin], block.size, 0, block.large), codes
        )
        return np.where(self.has_line[codes] & (codes >= 0), -residuals, np.nan), leverage, block

    def _in_units(self, fitted: Array, codes: Indices, smear: Array | float) -> Array:
        values = np.ldexp(fitted, self.stack.exponent[-1]) + self.stack.origins[-1, codes]
        values = self.plan.target.inverse(values, 1.0) * smear
        return np.where(np.isinf(values), np.nan, values)

    def predict(self, batch: Batch, codes: Indices) -> Array:
        """NaN for a row whose group has no line here."""
        return self._in_units(self._fitted(batch, codes)[0], codes, self.measured.smear[codes])

    def forecast(
        self, batch: Batch, codes: Indices, shares: dict[str, float], notes: RowNotes
    ) -> dict[str, Array]:
        """With the t interval."""
        from scipy.special import stdtrit

        fitted, leverage, block = self._fitted(batch, codes)
        values = {"prediction": self._in_units(fitted, codes, self.measured.smear[codes])}
        mean_weight = self.stack.cross[0, 0] / self.observations
        variances = (self.measured.rss / self.dof)[codes] * (
            1 / mean_weight[codes] + leverage + self.solution.least_leverage[codes]
        )
        dofs, index = np.unique(self.dof, return_inverse=True)
        for name, share in shares.items():
            offset = stdtrit(dofs, share)[index[codes]] * np.sqrt(variances)
            values[name] = self._in_units(fitted + offset, codes, 1.0)
        known, outside = ~np.isnan(fitted), dict[str, Mask]()
        is_compared = np.ones(block.width, bool)
        is_compared[list(self.plan.markers.values())] = False
        for j, own in block.columns(is_compared):
            beyond = (own < self.stack.low[j, codes]) | (own > self.stack.high[j, codes])
            name = self.plan.features[j].subject
            outside[name] = outside.get(name, False) | (beyond & known)
        for name, rows in outside.items():
            blank = (
                np.isnan(batch.numbers(name)) & known if name in self.plan.fills else rows & False
            )
            notes.add(blank, f"{quoted(name)} is blank, and was treated like the blanks seen")
            notes.add(rows & ~blank, f"{quoted(name)} is outside the range seen in its group")
        return values


def residuals_and_leverages(stack: Stack, solution: StackedSolution) -> Combinations:
    """The leverages lack their group's `least_leverage`."""
    (size, count), factor = solution.coefficients.shape, solution.factor
    matrices = np.zeros((len(stack.cross), size, count))
    matrices[:size, 0] = -solution.coefficients
    matrices[-1, 0] = 1
    matrices[:size, 1:] = factor[:, 1:]
    return Combinations(stack, matrices)
