"""The usable rows of a batch, as the columns of a finished design."""

import numpy as np

from leastwrong.moments.block import Block, InfiniteCell, one_hot, picked
from leastwrong.moments.moments import Array, Indices, Shift
from leastwrong.moments.rows import Rows
from leastwrong.problems.grams import modelled
from leastwrong.splits.split import Split
from leastwrong.tables.batch import Batch
from leastwrong.terms.blocks import block_to_fit, sparse_features
from leastwrong.terms.design import Design, by_row


def design_rows(
    design: Design,
    shift: Shift,
    split: Split,
    batch: Batch,
    precise: bool = False,
    positions: Indices | None = None,
) -> Rows:
    """A sample gives its `positions`. Rows that are `precise` keep what rounding took."""
    plan = design.plan
    if positions is None:
        positions = batch.start + np.arange(batch.size)
    folds = split.of(positions, split.keys(batch)) if split.folds > 1 else None
    if plan.sparse:
        return _sparse_rows(design, shift, batch, positions, folds)

    block = block_to_fit(plan, batch)
    matrix, low, high = block.shifted(shift)
    kept = block.usable(low, high)
    tail = _tail(design, shift, batch, block, matrix) if precise else None
    if plan.watched:
        columns = modelled(design)
        matrix = matrix.T[columns].T
        tail = None if tail is None else tail.T[columns].T
    sparse = levels = None
    if plan.grouped:
        places, values = design.placed(block)
        sparse = one_hot(picked(places, kept).clip(0), picked(values, kept), design.width)
        levels = by_row(design.find_levels(block.labels), block)
    return Rows(
        dense=picked(matrix, kept),
        where=design.places if plan.grouped else slice(None),
        width=design.width,
        positions=picked(positions, kept),
        sparse=sparse,
        weights=picked(block.weights, kept),
        folds=picked(folds, kept),
        tail=picked(tail, kept),
        large=batch.large,
        levels=picked(levels, kept),
    )


def _tail(design: Design, shift: Shift, batch: Batch, block: Block, matrix: Array) -> Array:
    """What rounding took from the shifted columns. This is exact, as the origin is coarse."""
    plan, tail = design.plan, block.stacked()
    if shift.rescales:
        tail[:, 1:] *= shift.scale
    tail -= matrix + np.append(0, shift.origin * shift.scale)
    for j, term in enumerate(() if plan.plain else plan.features):
        if (own := term.tail(plan.reading(batch))) is not None:
            tail[:, 1 + j] += own * shift.scale[j]
    return tail


def _sparse_rows(
    design: Design, shift: Shift, batch: Batch, positions: Indices, folds: Indices | None
) -> Rows:
    from scipy.sparse import csr_array

    plan = design.plan
    given, block = sparse_features(plan, batch), block_to_fit(plan, batch, plan.fitted)
    if not given.has_canonical_format:  # two entries in one place would be squared apart
        given = given.copy()
        given.sum_duplicates()
    data, own = given.data.astype(float, copy=False), shift[: design.size - 1]
    if own.rescales or own.origin.any():  # only a column stored in every row has an origin
        data = own[given.indices].apply(data)
    sparse = csr_array((data, given.indices + 1, given.indptr), shape=(block.size, design.width))

    matrix, low, high = block.shifted(shift[-len(plan.targets) :])
    try:
        kept = block.usable(low, high)
    except InfiniteCell as cell:
        raise InfiniteCell(cell.args[0], cell.args[1] - len(low)) from None
    if len(odd := (~np.isfinite(given.data)).nonzero()[0]):
        gappy = np.searchsorted(given.indptr, odd, side="right") - 1
        if (infinite := np.isinf(given.data[odd])).any():
            first = infinite.argmax()
            raise InfiniteCell(int(positions[gappy[first]]), int(given.indices[odd[first]]))
        kept = np.setdiff1d(np.arange(block.size) if kept is None else kept, gappy)
    where = np.array([0, *range(design.size, design.width)])
    rows = Rows(matrix, where, design.width, positions, sparse, block.weights, folds)
    return rows if kept is None else rows.take(kept)
