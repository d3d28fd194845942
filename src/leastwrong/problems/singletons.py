"""Rows that are alone in a level. They are fitted exactly, and so tell nothing of the terms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, Indices, Mask


class Counted(NamedTuple):
    """What standard errors count, as fixest has it."""

    singletons: int
    sizes: list[int]  # of the categories, without those rows
    rows: Mask | None  # the other usable rows, by position; None for every row of the table


def without_singletons(
    codes: Sequence[Indices],
    sizes: Sequence[int],
    repeats: Array | None,
    positions: Indices | None,
    table_rows: int,
) -> Counted:
    """Each one that goes may leave another alone. `codes` are of the rows in these `positions`."""
    rows = len(codes[0])
    counts = [np.bincount(own, repeats, size) for own, size in zip(codes, sizes, strict=True)]
    kept = np.ones(rows, bool)
    lone_levels = [np.flatnonzero(count == 1) for count in counts]
    if any(map(len, lone_levels)):
        # When a level has one row left, the sum of its rows' places is that row's place.
        places = [
            np.bincount(own, np.arange(rows), len(n)) for own, n in zip(codes, counts, strict=True)
        ]
        while any(map(len, lone_levels)):
            lone = np.concatenate(list(map(np.take, places, lone_levels, strict=True)))
            lone = np.unique(lone).astype(np.int64)
            kept[lone] = False
            for k, own in enumerate(codes):
                np.subtract.at(counts[k], own[lone], 1)
                np.subtract.at(places[k], own[lone], lone)
                lone_levels[k] = own[lone][counts[k][own[lone]] == 1]
    singletons = rows - int(np.count_nonzero(kept))
    marked = None
    if singletons or positions is not None:
        marked = np.zeros(table_rows, bool)
        marked[slice(None) if positions is None else positions] = kept
    return Counted(singletons, [max(1, int(np.count_nonzero(count))) for count in counts], marked)
