"""The first pass of a very wide design, which keeps the rows instead of their moments."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwrong.moments.accumulate import accumulate
from leastwrong.moments.moments import Shift
from leastwrong.moments.rows import Rows
from leastwrong.problems.design_rows import design_rows
from leastwrong.problems.first_pass import Seen, naming_infinities
from leastwrong.problems.sample import Sample
from leastwrong.splits.split import Split
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table
from leastwrong.terms.blocks import block_to_fit
from leastwrong.terms.design import Design
from leastwrong.terms.plan import Plan

_TAME = 1e45  # values within this factor of one can be squared and added as they are


class Kept(NamedTuple):
    rows: list[Rows]
    shift: Shift
    seen: Seen  # its moments are of all the dense columns but the features

    def merge(self, other: Kept) -> Kept:
        return Kept(self.rows + other.rows, self.shift, self.seen.merge(other.seen))


def keep_rows(table: Table, design: Design, shift: Shift, split: Split, stride: int) -> Kept:
    def read(shift: Shift) -> Kept:
        task = partial(_keep, design, shift, split, stride)
        return table.reduce(design.plan.names, task, Kept.merge)

    kept = read(shift)
    better = _sparse_shift(kept.rows, shift, design.plan) if design.plan.sparse else None
    return read(better) if better else kept


def _keep(design: Design, shift: Shift, split: Split, stride: int, batch: Batch) -> Kept:
    plan, count = design.plan, len(design.plan.features)
    with naming_infinities(plan):
        rows = design_rows(design, shift, split, batch)
    weights = np.zeros(batch.size)  # for a row with a blank among the features
    weights[rows.positions - batch.start] = rows.each_weight
    block = block_to_fit(plan, batch, plan.dense[count:])
    block = replace(block, weights=weights, keys=split.keys(batch))
    moments = accumulate(block, shift[count:], split)
    return Kept([rows], shift, Seen(moments, batch.size, Counter(), Sample.of(batch, stride)))


def _sparse_shift(kept: list[Rows], shift: Shift, plan: Plan) -> Shift | None:
    """A shift for sparse columns that are extreme, or full and far from zero, if there are any."""
    matrices = [rows.sparse for rows in kept if rows.sparse.nnz]
    if not matrices:
        return None
    count, some = len(plan.terms), matrices[0][:64]
    may_be_full = np.bincount(some.indices, minlength=count + 1) == some.shape[0]
    sizes = (np.abs(matrix.data) for matrix in matrices)
    if not may_be_full.any() and all(s.min() > 1 / _TAME and s.max() < _TAME for s in sizes):
        return None

    low, high, stored = np.full(count + 1, np.inf), np.full(count + 1, -np.inf), np.zeros(count + 1)
    for matrix in matrices:
        np.minimum.at(low, matrix.indices, matrix.data)
        np.maximum.at(high, matrix.indices, matrix.data)
        stored += np.bincount(matrix.indices, minlength=count + 1)
    low, high = (np.where(stored, end, 0)[1:] for end in (low, high))
    found = Shift.around(low / 2 + high / 2, low, high)
    full, far = stored[1:] == sum(map(len, kept)), np.abs(found.origin) > high / 2 - low / 2
    origin = np.append(found.origin * (full & far & plan.intercept), shift.origin[count:])
    return Shift(origin, np.append(found.exponent, shift.exponent[count:]))
