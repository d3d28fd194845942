"""Tell copies of a row from rows that happen to be alike.

A copy is no new evidence, and must not be learned from while its original is held out. But with
a few settings, or a target that is yes or no, the same row may well occur again and again.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastwrong.moments.hashing import scrambled
from leastwrong.moments.moments import Array, Indices

_MOST_WRITTEN_OUT = 65_536
_AGREEMENT = 0.8  # the share of rows with repeated features whose targets all agree

Bits = NDArray[np.uint64]


class Distinct(NamedTuple):
    """The rows to learn from, in an order that owes nothing to the table's."""

    places: Indices
    weights: Array
    copies: Array  # how many rows each stands for
    whole: bool  # whether they stand for all the rows that were given


def distinct(features: Sequence[Bits], actual: Array, weights: Array, counts: Array) -> Distinct:
    """Each row has a weight, and occurred so many times. Its features are given by their bits."""
    hashes = np.zeros(len(actual), np.uint64)
    for bits in features:
        hashes = scrambled(hashes ^ bits)
    mixed = scrambled(hashes ^ scrambled(actual.view(np.uint64)))
    if (is_copy := _copies(features, hashes, actual, counts)) is not None:
        keys = np.where(is_copy, hashes, mixed)
        _, places, group = np.unique(keys, return_index=True, return_inverse=True)
        weights, copies = (
            np.bincount(group, each).astype(float) for each in (weights * counts, counts)
        )
        return Distinct(places, weights, copies, whole=True)
    places = np.argsort(mixed, kind="stable")
    ends = np.cumsum(counts[places])
    if ends[-1] > len(places):
        size = int(min(ends[-1], _MOST_WRITTEN_OUT))
        places = places[np.searchsorted(ends, (np.arange(size) + 0.5) * (ends[-1] / size))]
    return Distinct(places, weights[places], np.ones(len(places)), len(places) == ends[-1])


def _copies(
    features: Sequence[Bits], hashes: Bits, actual: Array, counts: Array
) -> NDArray[np.bool_] | None:
    """Whether all the rows with each row's features are one row. None if repeats are no copies."""
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    is_repeated = (np.bincount(group, counts) > 1)[group]
    agrees = (np.bincount(group, actual != actual[first][group]) == 0)[group]
    if not counts @ (is_repeated & agrees) > _AGREEMENT * (counts @ is_repeated):
        return None
    settings = [len(np.unique(bits)) for bits in features]
    is_grid = 2 * max(settings) <= len(first) and math.prod(settings) <= 2 * len(first)
    return None if is_grid else np.asarray(agrees)
