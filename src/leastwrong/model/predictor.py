"""The part of a model that turns new rows into numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwrong.assess.ranges import Ranges
from leastwrong.design.design import UNSEEN, Design
from leastwrong.design.evaluate import Evaluator
from leastwrong.design.expression import Expr
from leastwrong.design.plan import Plan, columns_of
from leastwrong.jit import COMPILED_CELLS, kernel_reads
from leastwrong.moments.block import Block
from leastwrong.moments.moments import Array, Shift
from leastwrong.solvers.system import Spread
from leastwrong.sources.batch import Batch, Levels

_COPIED_CELLS = 1_000_000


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

    @cached_property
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

    @cached_property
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
        (features, shift, slopes), start = self.live, float(self.coefficients[0])
        evaluator = Evaluator(self.plan, batch, strict=False)
        with np.errstate(all="ignore"):
            if batch.is_sparse and self.plan.plain and not self.shift.rescales:
                origin = start - shift.origin @ slopes
                return evaluator.sparse_features() @ self.coefficients[1:] + origin  # type: ignore[no-any-return]
            step = max(1_000, _COPIED_CELLS // (1 + len(features)))
            if batch.size > step and (batch.is_sparse or not self.plan.plain):
                return np.concatenate([self.fitted(part) for part in batch.split(step)])
            block = evaluator.block(features, fitting=False)
            sums = _combined(block, shift, start, slopes)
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

    @cached_property
    def line(self) -> tuple[float, list[tuple[float, float]], float] | None:
        """For `predict_row`: the start, each input's origin and slope, and the target's origin."""
        if not self.plan.plain or self.left_out or self.shift.rescales or self.plan.log_target:
            return None
        _, shift, slopes = self.live
        pairs = list(zip(shift.origin.tolist(), slopes.tolist(), strict=True))
        return float(self.coefficients[0]), pairs, float(self.shift.origin[-1])

    def predict_row(self, row: Sequence[float]) -> Array:
        """One row of a model that has a `line`, in plain floats, which are quicker than arrays."""
        assert self.line is not None
        total, pairs, origin = self.line
        for value, (centre, slope) in zip(row, pairs, strict=True):
            total += (value - centre) * slope
        total += origin
        return np.array([total if math.isfinite(total) else math.nan])


def _combined(block: Block, shift: Shift, start: float, slopes: Array) -> Array:
    if block.size * len(slopes) >= COMPILED_CELLS and kernel_reads(block.pieces):
        from leastwrong.model.kernel import combine

        return combine(block.pieces, shift, start, slopes)
    step = max(1_000, _COPIED_CELLS // (1 + len(slopes)))
    if block.size > step:
        parts = (block.part(slice(at, at + step)) for at in range(0, block.size, step))
        return np.concatenate([_combined(part, shift, start, slopes) for part in parts])
    terms = block.stacked()
    terms[:, 0] = start
    shift.apply(terms[:, 1:], out=terms[:, 1:])
    terms[:, 1:] *= slopes
    # NumPy adds the columns of such a matrix in order, but would add a lone row pairwise.
    return terms.sum(axis=1) if block.size > 1 else terms.cumsum(axis=1)[:, -1]  # type: ignore[no-any-return]
