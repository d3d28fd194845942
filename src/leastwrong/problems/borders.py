"""The sums of a design, with those of one category's levels kept apart from the other columns'."""

from typing import Any

import numpy as np

from leastwrong.moments.moments import Array, Indices, Moments
from leastwrong.problems.grams import label_places, modelled
from leastwrong.solvers.bordered import Bordered
from leastwrong.terms.design import REFERENCE, Design


class Borders:
    """For each fold, the levels' cross-products with the other columns."""

    def __init__(self, design: Design, moments: Moments, levels: Indices, rest: Indices) -> None:
        """`levels` and `rest` are places in the design."""
        assert moments.levels is not None
        sums, places = moments.levels, label_places(design, moments)
        as_level, as_other = np.full((2, design.width), -1)
        as_level[levels], as_other[rest] = np.arange(len(levels)), np.arange(len(rest))
        level, other = as_level[places], np.where(places > REFERENCE, as_other[places], -1)

        self.levels, self.rest = levels, rest
        self._shape = len(rest), len(levels)
        self._dense = as_other[design.places]
        self._mixed = _joined(sums.mixed[:, :, modelled(design)], level, len(levels))
        # With the levels of other categories, few of which may ever meet a given one of these.
        meets = (level[sums.where[1]] >= 0) & (other[sums.where[2]] >= 0)
        self._folds, row, column = sums.where[:, meets]
        self._entries, self._values = other[column] * len(levels) + level[row], sums.own[meets]

    @property
    def cells(self) -> int:
        return self._shape[0] * self._shape[1]

    def pooled(self, grams: Array, indicators: Array) -> Bordered:
        """For each row of `indicators`, its folds together. `grams` are the other columns'."""
        border = np.zeros((len(indicators), *self._shape))
        if len(self._values):
            for own, chosen in zip(border, indicators, strict=True):
                weights = self._values * chosen[self._folds]
                own.flat[:] = np.bincount(self._entries, weights, own.size)
        border[:, self._dense] = np.tensordot(indicators, self._mixed, 1)
        return Bordered(np.tensordot(indicators, grams, 1), border, border[:, 0])


def _joined(mixed: Array, level: Indices, count: int) -> Array:
    """From fold, label and column to fold, column and level. The spellings of a level add up."""
    labels = np.flatnonzero(level >= 0)
    joined = np.empty((len(mixed), mixed.shape[2], count))
    index: Any = level[labels]
    for own, sums in zip(joined, mixed, strict=True):
        own[:] = [np.bincount(index, column, count) for column in sums[labels].T]
    return joined
