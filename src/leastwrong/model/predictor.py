"""The part of a model that turns new rows into numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leastwrong.assess.ranges import Ranges
from leastwrong.caching import cached
from leastwrong.design.design import UNSEEN, Design
from leastwrong.design.evaluate import Evaluator, in_parts
from leastwrong.design.expression import Expr
from leastwrong.design.plan import Plan, columns_of
from leastwrong.moments.block import Block
from leastwrong.moments.moments import Array, Shift
from leastwrong.solvers.system import Spread
from leastwrong.tables.batch import Batch, Levels


@dataclass(frozen=True, eq=False)
class Predictor:
    """Terms are added one by one, in order, so a row gets the same bits in any batch or format."""

    design: Design
    shift: Shift  # of the plan's dense columns
    coefficients: Array  # of 1 and the shifted terms, for the shifted target
    left_out: tuple[int, ...] = ()
    smear: float = 1.0
    ranges: Ranges | None = None
    # Of each of the plan's dense columns, over the rows used.
    low: Array | None = None
    high: Array | None = None
    mean: Array | None = None
    sd: Array | None = None
    spread: Spread | None = None
    leverage: float | None = None  # a row with more is unlike any that was seen
    relations: Array | None = None  # combinations that stay within 1 of zero where the data holds
    related: tuple[int, ...] = ()  # the redundant column of each

    @property
    def plan(self) -> Plan:
        return self.design.plan

    @cached
    def live(self) -> tuple[Sequence[Expr], Shift, Array]:
        """The dense features that count, with their shift and slopes."""
        features = self.plan.features
        places = self.design.places[1 : 1 + len(features)]
        if not self.left_out:
            return features, self.shift[: len(features)], self.coefficients[places]
        kept = np.flatnonzero(~np.isin(places, self.left_out))
        return (
            [features[j] for j in kept.tolist()],
            self.shift[kept],
            self.coefficients[places[kept]],
        )

    @cached
    def needed(self) -> list[str]:
        """The columns without which there is no prediction. The other inputs are optional."""
        plan = self.plan
        if plan.plain and not self.left_out:
            return plan.plain
        varying = [
            t
            for t, cells in zip(plan.grouped, self.design.cells, strict=True)
            if len(cells) > 1 or t.args
        ]
        wanted = set(columns_of([*self.live[0], *varying]))
        return [name for name in plan.inputs if name in wanted]

    @cached
    def checked(self) -> tuple[list[Expr], Shift, Array, Array]:
        """The dense values that come from the inputs, their shift, and the range seen of each."""
        assert self.low is not None and self.high is not None
        plan, inputs = self.plan, set(self.plan.inputs)
        dense = [
            *plan.features,
            *(expr for expr in plan.watched if expr.args or expr.name in inputs),
        ]
        index = np.array([plan.place[expr] for expr in dense], int)
        low, high = self.low[index], self.high[index]
        slack = 1e-7 * (high / 2 - low / 2) + 1e-15 * np.abs(high)
        return dense, self.shift[index], low - slack, high + slack

    def completed(self, batch: Batch) -> Batch:
        """`batch` with the optional columns that it lacks: blank, or at their only level."""
        if batch.matrix is not None or len(self.needed) == len(self.plan.inputs):
            return batch
        absent, baselines = set(self.plan.inputs) - batch.values.keys(), self.design.baselines or {}
        filler = {
            name: Levels(np.zeros(batch.size, int), [baselines[name]])
            if name in baselines
            else np.full(batch.size, np.nan)
            for name in absent
        }
        return replace(batch, values={**batch.values, **filler})

    def predict(self, batch: Batch) -> Array:
        """NaN for a row that cannot be predicted."""
        return self.in_units(self.fitted(self.completed(batch)), self.smear)

    def fitted(self, batch: Batch) -> Array:
        """Predictions on the scale that was fitted, still shifted."""
        with np.errstate(all="ignore"):
            if batch.is_sparse and self.plan.plain:
                _, shift, slopes = self.live
                matrix = Evaluator(self.plan, batch).sparse_features()
                sums: Array = matrix @ (
                    self.coefficients[1:] * self.shift.scale[: len(self.plan.terms)]
                )
                return sums + float(self.coefficients[0] - shift.origin * shift.scale @ slopes)
            parts = list(map(self._fitted, in_parts(self.plan, batch)))
        sums = np.concatenate(parts) if len(parts) > 1 else parts[0]
        for name, cells in batch.unreadable.items():
            if name in self.needed:  # an unreadable cell is no blank, even where blanks are filled
                sums[list(cells)] = np.nan
        return sums

    def _fitted(self, batch: Batch) -> Array:
        features, shift, slopes = self.live
        block = Evaluator(self.plan, batch, strict=False).block(features, fitting=False)
        sums = block.combined(shift, float(self.coefficients[0]), slopes)
        if block.labels:
            places, values = self.design.placed(block)
            for place, value in zip(places.T, values.T, strict=True):
                sums += np.where(place == UNSEEN, np.nan, self.coefficients[place] * value)
        return sums

    def in_units(self, fitted: Array, smear: float = 1.0) -> Array:
        """Changes `fitted` in place."""
        with np.errstate(all="ignore"):
            if exponent := self.shift.exponent[-1]:
                np.ldexp(fitted, exponent, out=fitted)
            fitted += self.shift.origin[-1]
            if self.plan.log_target:
                fitted = np.exp(fitted) * smear
        fitted[np.isinf(fitted)] = np.nan
        return fitted

    @cached
    def line(self) -> tuple[float, list[tuple[float, float]], float] | None:
        """For `predict_row`: the start, each input's origin and slope, and the target's origin."""
        if not self.plan.plain or self.left_out or self.shift.rescales or self.plan.log_target:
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
        return self.in_units(sums)

    def predict_row(self, row: Sequence[float]) -> Array:
        """One row of a model that has a `line`, in plain floats, which are quicker than arrays."""
        assert self.line is not None
        total, pairs, origin = self.line
        for value, (centre, slope) in zip(row, pairs, strict=True):
            total += (value - centre) * slope
        total += origin
        return np.array([total if math.isfinite(total) else math.nan])
