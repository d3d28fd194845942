"""Turn new rows into numbers by a coefficient for each term."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from leastwrong.moments.block import Block
from leastwrong.moments.moments import Array, Shift
from leastwrong.prediction.domain import Domain
from leastwrong.prediction.predictor import Predictor
from leastwrong.solvers.system import InverseGram, Solution
from leastwrong.tables.batch import Batch, Cells, Levels
from leastwrong.terms.blocks import block_to_predict, in_parts, sparse_features
from leastwrong.terms.design import UNSEEN, Design
from leastwrong.terms.plan import Plan
from leastwrong.terms.term import Term, inputs_of

if TYPE_CHECKING:
    from leastwrong.problems.fixed_effects import FixedEffects


@dataclass(frozen=True, eq=False)
class LinePredictor(Predictor):
    """Terms are added one by one, in order, so a dense row gets the same bits in any batch."""

    design: Design
    shift: Shift  # of the plan's dense columns
    coefficients: Array  # of 1 and the shifted terms, for the shifted target
    left_out: tuple[int, ...] = ()
    smear: float = 1.0
    domain: Domain | None = None
    inverse_gram: InverseGram | None = None  # for a row's leverage
    absorbed: tuple[FixedEffects, ...] = ()

    @classmethod
    def of(cls, design: Design, shift: Shift, solution: Solution, smear: float) -> LinePredictor:
        """Enough to predict with, without ranges or notes."""
        left_out = () if solution.shortest else solution.left_out
        return cls(design, shift, solution.coefficients[:, 0], left_out, smear)

    def absorbing(self, absorbed: Sequence[FixedEffects]) -> LinePredictor:
        plan = self.plan.absorbing([part.column for own in absorbed for part in own.roster.parts])
        seen = tuple(own.seen() for own in absorbed)
        return replace(self, design=replace(self.design, plan=plan), absorbed=seen)

    @cached_property
    def absorbed_effects(self) -> list[Array]:
        """What each level of each such category adds, and then NaN for any other."""
        return [np.append(own.added(self.coefficients), np.nan) for own in self.absorbed]

    @property
    def plan(self) -> Plan:
        return self.design.plan

    @cached_property
    def live(self) -> tuple[Sequence[Term], Shift, Array]:
        """The dense features that count, with their shift and slopes."""
        features = self.plan.features
        places = self.design.feature_places
        if not self.left_out:
            return features, self.shift[: len(features)], self.coefficients[places]
        kept = np.flatnonzero(~np.isin(places, self.left_out))
        return (
            [features[j] for j in kept.tolist()],
            self.shift[kept],
            self.coefficients[places[kept]],
        )

    def _needed(self) -> list[str]:
        plan = self.plan
        if plan.plain and not self.left_out:
            return plan.inputs
        grouped = zip(plan.grouped, self.design.levels, strict=True)
        varying = [term for term, levels in grouped if len(levels) > 1 or term.column is None]
        wanted = {*inputs_of([*self.live[0], *varying]), *plan.absorbed}
        return [name for name in plan.inputs if name in wanted]

    @cached_property
    def checked(self) -> tuple[list[Term], Shift, Array, Array]:
        """The dense values that come from the inputs, their shift, and the range seen of each."""
        assert self.domain is not None
        plan, inputs = self.plan, set(self.plan.inputs)
        dense = [*plan.features, *(value for value in plan.watched if inputs >= {*value.inputs})]
        index = np.array([plan.place[term] for term in dense], int)
        low, high = self.domain.low[index], self.domain.high[index]
        slack = 1e-7 * (high / 2 - low / 2) + 1e-15 * np.abs(high)
        return dense, self.shift[index], low - slack, high + slack

    def _absent(self, name: str, rows: int) -> Cells:
        """Blank, or at its only level."""
        if (first := self.design.firsts.get(name)) is None:
            return np.full(rows, np.nan)
        return Levels(np.zeros(rows, int), [first])

    def fitted(self, batch: Batch) -> Array:
        """Still shifted."""
        with np.errstate(all="ignore"):
            if batch.is_sparse and self.plan.plain:
                return self._fitted_sparse(batch)
            parts = list(map(self._fitted, in_parts(self.plan, batch)))
        return self._finished(batch, np.concatenate(parts) if len(parts) > 1 else parts[0])

    def _fitted_sparse(self, batch: Batch) -> Array:
        _, shift, slopes = self.live
        unshifted = self.coefficients[1:] * self.shift.scale[: len(self.plan.terms)]
        start = float(self.coefficients[0] - shift.origin * shift.scale @ slopes)
        return np.asarray(sparse_features(self.plan, batch) @ unshifted + start)

    def _fitted(self, batch: Batch) -> Array:
        features, shift, slopes = self.live
        block = block_to_predict(self.plan, batch, features)
        sums = block.combined(shift, float(self.coefficients[0]), slopes)
        if block.labels:
            places, values = self.design.placed(block)
            for place, value in zip(places.T, values.T, strict=True):
                sums += np.where(place == UNSEEN, np.nan, self.coefficients[place] * value)
        for category, added in zip(self.absorbed, self.absorbed_effects, strict=True):
            sums += added.take(category.roster.find(batch))
        return sums

    def unbounded(self, fitted: Array) -> Array:
        return self.in_units(fitted, self.smear)

    def slopes(self, fitted: Array) -> Array:
        is_log = self.plan.target.transformed
        growth = self.unbounded(fitted.copy()) if is_log else np.ones(len(fitted))
        return np.asarray(np.ldexp(growth, self.shift.exponent[-1]))

    def usual_end(self, share: float, fitted: Array, rows: float) -> Array:
        assert self.ranges is not None
        rank = self.inverse_gram.factor.shape[1] if self.inverse_gram else 0
        leverage = min(rank / rows, 1) / self.ranges.mean_weight
        return self.in_units(fitted + self.ranges.offset(share, fitted, leverage))

    def in_units(self, fitted: Array, smear: float = 1.0) -> Array:
        """Changes `fitted` in place."""
        with np.errstate(all="ignore"):
            if exponent := self.shift.exponent[-1]:
                np.ldexp(fitted, exponent, out=fitted)
            fitted += self.shift.origin[-1]
            fitted = self.plan.target.inverse(fitted, smear)
        fitted[np.isinf(fitted)] = np.nan
        return fitted

    @cached_property
    def line(self) -> tuple[float, list[tuple[float, float]], float] | None:
        """For `predict_row`: the start, each input's origin and slope, and the target's origin."""
        plain = self.plan.plain and not self.plan.target.transformed
        if not plain or self.left_out or self.absorbed or self.shift.rescales:
            return None
        if not all(self.plan.by_name[name].takes_numbers_as_given for name in self.needed):
            return None
        _, shift, slopes = self.live
        pairs = list(zip(shift.origin.tolist(), slopes.tolist(), strict=True))
        return float(self.coefficients[0]), pairs, float(self.shift.origin[-1])

    def predict_matrix(self, matrix: Array) -> Array:
        """For a model that has a `line`."""
        (_, shift, slopes), block = self.live, Block([matrix], len(matrix), 0)
        with np.errstate(all="ignore"):
            sums = block.combined(shift, float(self.coefficients[0]), slopes)
        return self.predicted(sums)

    def predict_row(self, row: Sequence[float]) -> Array:
        """One row of a model that has a `line`, in plain floats, which are quicker than arrays."""
        assert self.line is not None
        total, pairs, origin = self.line
        for value, (centre, slope) in zip(row, pairs, strict=True):
            total += (value - centre) * slope
        total += origin
        if not math.isfinite(total):
            return np.array([math.nan])
        if self.bounds is not None:
            total = min(max(total, self.bounds.lowest), self.bounds.highest)
        return np.array([total])
