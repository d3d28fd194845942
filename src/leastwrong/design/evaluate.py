"""Compute a plan's columns from a batch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.design.expression import (
    BLANK_LEVEL,
    FUNCTIONS,
    OPERATORS,
    Expr,
    categories_in,
    label,
    parts_of,
    spelt,
)
from leastwrong.design.plan import Plan
from leastwrong.errors import RowError
from leastwrong.moments import extended
from leastwrong.moments.block import Block
from leastwrong.moments.moments import Array
from leastwrong.tables.batch import Batch, Levels
from leastwrong.tables.column import Column
from leastwrong.wording import quoted

_COPIED_CELLS = 500_000
JOINT = "\x1f"  # between the levels in the label of a combination


@dataclass(frozen=True)
class Evaluator:
    """Unless it is `strict`, what cannot be computed, such as the log of zero, is left blank."""

    plan: Plan
    batch: Batch
    strict: bool = True

    def block(self, dense: Sequence[Expr], fitting: bool = True) -> Block:
        """`dense` and the grouped terms. Rows for `fitting` also have their weights and times."""
        plan, batch = self.plan, self.batch
        weights = self.weights() if fitting else None
        time = batch.numbers(plan.time) if fitting and plan.time else None
        if not plan.grouped:
            return Block(self.pieces(dense), batch.size, batch.start, batch.large, weights, time)
        cells = [self.cells(term) for term in plan.grouped]
        codes = np.column_stack([cell.codes for cell in cells]).astype(np.int64, copy=False)
        factors = [[p for p in parts_of(term) if p.op != "category"] for term in plan.grouped]
        values = None
        if any(factors):
            values = np.column_stack([self.product(parts) for parts in factors])
            codes[~np.isfinite(values)] = -1
        labels = tuple(tuple(cell.labels) for cell in cells)
        pieces = self.pieces(dense)
        return Block(
            pieces, batch.size, batch.start, batch.large, weights, time, labels, codes, values
        )

    def pieces(self, dense: Sequence[Expr]) -> list[NDArray[Any]]:
        """The dense columns, as views of the batch wherever nothing has to be computed."""
        plan, batch, pieces = self.plan, self.batch, []
        if batch.matrix and plan.plain and len(dense) >= len(plan.plain):
            index, matrix = batch.matrix
            if list(index) == plan.plain and dense[len(index) - 1] is plan.terms[-1]:
                pieces, dense = (
                    [matrix.toarray() if batch.is_sparse else matrix],
                    dense[len(index) :],
                )
        for expr in dense:
            as_given = expr.op in ("column", "flag") and expr.name not in plan.fills
            values: Any = batch[expr.name] if as_given else self.value(expr)
            pieces.append(values[:, None])
        return [p if _is_float(p) else p.astype(float) for p in pieces]

    def sparse_features(self) -> Any:
        """The features of a batch that came as a sparse matrix."""
        assert self.batch.matrix is not None
        index, matrix = self.batch.matrix
        names = self.plan.inputs
        return matrix if list(index) == names else matrix[:, [index[name] for name in names]]

    def value(self, expr: Expr) -> Array:
        if expr.op == "number":
            return np.full(self.batch.size, expr.value)
        if expr.op == "blank":
            return np.isnan(self.batch.numbers(expr.name)).astype(float)
        if not expr.args:
            values, fill = self.batch.numbers(expr.name), self.plan.fills.get(expr.name)
            return values if fill is None else np.where(np.isnan(values), fill, values)
        arguments = [self.value(argument) for argument in expr.args]
        with np.errstate(all="ignore"):
            if expr.op == "power":
                centre, exponent = self.plan.bases[label(expr.args[0])]
                base = np.ldexp(arguments[0] - centre, -exponent)
                result: Array = reduce(np.multiply, [base] * int(expr.value))
            elif expr.op == ":":
                result = reduce(np.multiply, arguments)
            else:
                result = (FUNCTIONS.get(expr.op) or OPERATORS[expr.op])(*arguments)
        if not (finite := np.isfinite(result)).all():
            undefined = ~finite & np.isfinite(arguments).all(axis=0)
            if self.strict and undefined.any():
                raise self._undefined(expr, arguments, int(undefined.argmax()))
            result[undefined] = np.nan
        return result

    def _undefined(self, expr: Expr, arguments: list[Array], row: int) -> RowError:
        given = f"{quoted(label(expr.args[-1]))} is {spelt(arguments[-1][row])}"
        fix = "Correct or remove that row, or change the formula."
        if expr.op.startswith("log"):
            fix = "A log needs a value above zero: correct or remove that row, or drop the log."
        return RowError(
            f"{quoted(label(expr))} has no value because {given}", self.batch.start + row, fix
        )

    def product(self, parts: Sequence[Expr]) -> Array:
        return self.value(Expr(":", args=tuple(parts))) if parts else np.ones(self.batch.size)

    def power_tail(self, expr: Expr) -> Array:
        """What rounding took from a power's value."""
        centre, exponent = self.plan.bases[label(expr.args[0])]
        shifted = extended.exact_sum(self.value(expr.args[0]), -centre)
        base = np.ldexp(shifted[0], -exponent), np.ldexp(shifted[1], -exponent)
        value, tail = reduce(extended.multiply, [base] * int(expr.value))
        return np.asarray((value - self.value(expr)) + tail)

    def weights(self) -> Array | None:
        if (name := self.plan.weights) is None:
            return None
        weights = self.batch.numbers(name)
        wrong, fix = (weights < 0) | np.isinf(weights), "Weights must be finite, and zero or more."
        if self.plan.counts and not wrong.any():
            wrong, fix = weights % 1 > 0, "Counts are whole numbers: use --weights for precisions."
        if self.strict and wrong.any():
            row = int(wrong.argmax())
            raise RowError(f"{quoted(name)} is {spelt(weights[row])}", self.batch.start + row, fix)
        return weights

    def levels(self, name: str) -> Levels:
        cells, column = self.batch[name], self.plan.by_name[name]
        if not isinstance(cells, Levels):
            values, codes = np.unique(cells, return_inverse=True)
            known = values[np.isfinite(values)]
            codes = np.where(np.isfinite(values), np.isfinite(values).cumsum() - 1, -1)[codes]
            cells = Levels(codes, [_level_name(value, column) for value in known.tolist()])
        if name in self.plan.fills:
            labels = list(dict.fromkeys([*cells.labels, BLANK_LEVEL]))
            return Levels(np.where(cells.codes < 0, labels.index(BLANK_LEVEL), cells.codes), labels)
        return cells

    def cells(self, term: Expr) -> Levels:
        """The combinations of levels in a grouped term."""
        first, *others = (self.levels(part.name) for part in categories_in(term))
        codes, labels = first.codes, first.labels
        if others:
            labels = [text.replace(JOINT, " ") for text in labels]
        for other in others:
            size = max(1, len(other.labels))
            pairs = np.where(
                (codes < 0) | (other.codes < 0), -1, codes.astype(np.int64) * size + other.codes
            )
            seen = np.unique(pairs[pairs >= 0])
            codes = np.where(pairs < 0, -1, np.searchsorted(seen, pairs))
            labels = [
                labels[pair // size] + JOINT + other.labels[pair % size].replace(JOINT, " ")
                for pair in seen.tolist()
            ]
        return Levels(codes, labels)


def _is_float(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.dtype.char in "df" and array.dtype.isnative


def in_parts(plan: Plan, batch: Batch) -> Iterator[Batch]:
    """`batch`, cut up if its columns have to be computed or converted, to bound those copies."""
    step = max(_COPIED_CELLS // len(plan.dense), 1_000)
    if batch.size > step and not plan.fills and all(e.op == "column" for e in plan.dense):
        arrays = (*batch.values.values(), *(batch.matrix or ())[1:])
        if all(_is_float(array) or isinstance(array, Levels) for array in arrays):
            step = batch.size
    return batch.split(step)


def _level_name(value: float, column: Column) -> str:
    if column.kind == "flag":
        return "yes" if value else "no"
    if column.kind == "date":
        return as_date(value)
    text = spelt(value)
    return text.zfill(column.width) if text.isdigit() else text


def as_date(days: float) -> str:
    moment = np.datetime64(round(min(max(days, -1e8), 1e8) * 86_400), "s")
    return str(moment).removesuffix("T00:00:00").replace("T", " ")
