"""The moments of one block."""

from functools import reduce
from itertools import pairwise
from typing import Protocol

import numpy as np

from leastwrong.moments.block import Block, one_hot, picked
from leastwrong.moments.moments import Array, Indices, LevelSums, Moments, Shift

_CACHED_CELLS = 250_000  # a copy of this size stays in the processor's cache


class Dealer(Protocol):
    """Says which fold each row is in, from its position and its key."""

    @property
    def folds(self) -> int: ...

    def of(self, positions: Indices, keys: Array | None) -> Indices: ...

    def runs(self, start: int, size: int, keys: Array | None) -> tuple[Indices, Indices]: ...


def accumulate(block: Block, shift: Shift, dealer: Dealer) -> Moments:
    """Rows with a blank or no weight are left out."""
    with np.errstate(all="ignore"):  # the caller sees overflow in the sums, and rescales
        if block.large and (moments := _by_kernel(block, shift, dealer)):
            return moments
        # Each part is merged into the total, which costs more the more columns and levels it has.
        step = max(_CACHED_CELLS // block.width, 4 * block.width, 3 * sum(map(len, block.labels)))
        if block.size <= step:
            return _by_blas(block, shift, dealer)
        parts = (block.take(slice(at, at + step)) for at in range(0, block.size, step))
        return reduce(Moments.merge, (_by_blas(part, shift, dealer) for part in parts))


def _log_weight(weights: Array | None) -> float:
    return 0.0 if weights is None else float(np.log(weights).sum())


def _by_kernel(block: Block, shift: Shift, dealer: Dealer) -> Moments | None:
    """None if the block needs more care. Blanks show in the sums, so a clean one is read once."""
    if block.labels or not block.size:
        return None
    if block.weights is not None and not block.weights.min() > 0:
        return None
    edges, which = runs = dealer.runs(block.start, block.size, block.keys)
    if len(which) > 2 + block.size // 16:
        return None
    from leastwrong.moments.kernel import cross_products

    cross, low, high = cross_products(block.pieces, shift, block.weights, runs, dealer.folds)
    if not np.isfinite(cross[:, 0]).all():
        return None
    rows = np.bincount(which, np.diff(edges), dealer.folds).astype(np.int64)
    return Moments(shift, cross, rows, low, high, _log_weight(block.weights))


def _by_fold(block: Block, dealer: Dealer, kept: Indices | None) -> tuple[Block, Indices]:
    """The `kept` rows, or all, sorted by fold; and how many each fold has."""
    if dealer.folds == 1:
        chosen = block if kept is None else block.take(kept)
        return chosen, np.array([chosen.size])
    which = dealer.of(block.start + np.arange(block.size), block.keys).astype(np.uint8)
    which = picked(which, kept)
    order = np.argsort(which, kind="stable")
    ordered = block.take(order if kept is None else kept[order])
    return ordered, np.bincount(which, minlength=dealer.folds)


def _by_blas(block: Block, shift: Shift, dealer: Dealer) -> Moments:
    """Each fold is one product."""
    ordered, rows = _by_fold(block, dealer, None)
    matrix, low, high = ordered.shifted(shift)
    if (kept := block.usable(low, high)) is not None:
        ordered, rows = _by_fold(block, dealer, kept)
        matrix, low, high = ordered.shifted(shift)
    weights = ordered.weights
    weighted = matrix if weights is None else matrix * weights[:, None]
    cross = np.empty((dealer.folds, matrix.shape[1], matrix.shape[1]))
    for fold, (start, stop) in enumerate(pairwise([0, *rows.cumsum().tolist()])):
        np.matmul(matrix[start:stop].T, weighted[start:stop], out=cross[fold])
    levels = _level_sums(ordered, weighted, rows) if block.labels else None
    return Moments(shift, cross, rows, low, high, _log_weight(weights), levels)


def _level_sums(block: Block, weighted: Array, rows: Indices) -> LevelSums:
    """Grouped sums for each label. The rows go by fold."""
    assert block.codes is not None
    starts = np.cumsum([0, *map(len, block.labels)])
    codes, values = block.codes + starts[:-1], block.values
    size, folds = int(starts[-1]), len(rows)
    by_fold = codes + np.repeat(np.arange(folds) * size, rows)[:, None]
    counts = np.bincount(by_fold.ravel(), minlength=folds * size).reshape(folds, size)
    sums = one_hot(by_fold, values, folds * size).T
    mixed = (sums @ weighted).reshape(folds, size, weighted.shape[1])
    if values is None and codes.shape[1] == 1:  # one category: a level meets only itself
        fold, level = np.nonzero(mixed[:, :, 0])
        return LevelSums(
            block.labels, counts, mixed, np.array([fold, level, level]), mixed[fold, level, 0]
        )
    weights = weighted[:, :1] * (np.ones(codes.shape) if values is None else values)
    own = (sums.tocsr() @ one_hot(codes, weights, size)).tocoo()
    where = np.array([*np.divmod(own.row, max(1, size)), own.col], np.int64)
    return LevelSums(block.labels, counts, mixed, where, own.data)
