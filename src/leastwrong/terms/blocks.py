"""Compute a plan's columns from a batch."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.errors import RowError
from leastwrong.moments.block import Block
from leastwrong.moments.moments import Array, Mask
from leastwrong.tables.batch import Batch, Levels
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.kinds.number import Number
from leastwrong.terms.plan import Plan
from leastwrong.terms.term import Term
from leastwrong.wording import quoted, spelt

_COPIED_CELLS = 500_000
JOINT = "\x1f"  # between the levels in the label of a combination


def block_to_fit(plan: Plan, batch: Batch, dense: Sequence[Term] | None = None) -> Block:
    """All the plan's columns, or only these dense ones, with each row's weight."""
    block = _block(plan, plan.reading(batch), plan.dense if dense is None else dense)
    block.weights = weights_of(plan, batch)
    return block


def block_to_predict(plan: Plan, batch: Batch, dense: Sequence[Term]) -> Block:
    """What cannot be computed, such as the log of zero, is left blank."""
    return _block(plan, plan.reading(batch, strict=False), dense)


def _block(plan: Plan, inputs: Inputs, dense: Sequence[Term]) -> Block:
    batch = inputs.batch
    block = Block(dense_pieces(plan, inputs, dense), batch.size, batch.start, batch.large)
    if not plan.grouped:
        return block
    levels = [levels_of(term, inputs) for term in plan.grouped]
    block.labels = tuple(tuple(found.labels) for found in levels)
    block.codes = np.column_stack([found.codes for found in levels]).astype(np.int64, copy=False)
    if any(term.multipliers for term in plan.grouped):
        block.values = np.column_stack([term.values(inputs) for term in plan.grouped])
        block.codes[~np.isfinite(block.values)] = -1
    return block


def dense_pieces(plan: Plan, inputs: Inputs, dense: Sequence[Term]) -> list[NDArray[Any]]:
    """The dense columns, as views of the batch wherever nothing has to be computed."""
    batch, pieces = inputs.batch, []
    if batch.matrix and plan.plain and len(dense) >= len(plan.plain):
        index, matrix = batch.matrix
        if list(index) == plan.plain and dense[len(index) - 1] is plan.terms[-1]:
            pieces.append(matrix.toarray() if batch.is_sparse else matrix)
            dense = dense[len(index) :]
    for term in dense:
        name = term.column
        as_given = name is not None and name not in plan.fills
        values: Any = batch[str(name)] if as_given else term.values(inputs)
        pieces.append(values[:, None])
    return [piece if _is_float(piece) else piece.astype(float) for piece in pieces]


def sparse_features(plan: Plan, batch: Batch) -> Any:
    """The features of a batch that came as a sparse matrix."""
    assert batch.matrix is not None
    index, matrix = batch.matrix
    if list(index) == plan.inputs:
        return matrix
    return matrix[:, [index[name] for name in plan.inputs]]


def weights_of(plan: Plan, batch: Batch, strict: bool = True) -> Array | None:
    if (name := plan.weights) is None:
        return None
    weights = batch.numbers(name)
    wrong, fix = (weights < 0) | np.isinf(weights), "Weights must be finite, and zero or more."
    if plan.counts and not wrong.any():
        wrong, fix = weights % 1 > 0, "Counts are whole numbers: use --weights for precisions."
    if strict and wrong.any():
        row = int(wrong.argmax())
        raise RowError(f"{quoted(name)} is {spelt(weights[row])}", batch.start + row, fix)
    return weights


def usable(plan: Plan, batch: Batch) -> tuple[Mask, Array]:
    """Which rows have a target and a weight, and the weights."""
    weights = weights_of(plan, batch)
    weights = np.ones(batch.size) if weights is None else weights
    return ~np.isnan(batch.numbers(plan.target.predicted.label)) & (weights > 0), weights


def levels_of(term: Term, inputs: Inputs) -> Levels:
    """A grouped term's levels or, if it has several groupings, their combinations."""
    first, *others = (grouping.levels(inputs) for grouping in term.groupings)
    codes, labels = first.codes, first.labels
    if others:
        labels = [text.replace(JOINT, " ") for text in labels]
    for other in others:
        size = max(1, len(other.labels))
        blank = (codes < 0) | (other.codes < 0)
        pairs = np.where(blank, -1, codes.astype(np.int64) * size + other.codes)
        seen = np.unique(pairs[~blank])
        codes = np.where(blank, -1, np.searchsorted(seen, pairs))
        labels = [
            labels[pair // size] + JOINT + other.labels[pair % size].replace(JOINT, " ")
            for pair in seen.tolist()
        ]
    return Levels(codes, labels)


def split_label(text: str, groupings: int) -> tuple[str, ...]:
    """The level of each grouping, from the label of their combination."""
    return tuple(text.split(JOINT)) if groupings > 1 else (text,)


def in_parts(plan: Plan, batch: Batch) -> Iterator[Batch]:
    """`batch`, cut up if its columns have to be computed or converted, to bound those copies."""
    step = max(_COPIED_CELLS // len(plan.dense), 1_000)
    if batch.size > step and not plan.fills and all(type(term) is Number for term in plan.dense):
        arrays = (*batch.values.values(), *(batch.matrix or ())[1:])
        if all(_is_float(array) or isinstance(array, Levels) for array in arrays):
            step = batch.size
    return batch.split(step)


def _is_float(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.dtype.char in "df" and array.dtype.isnative
