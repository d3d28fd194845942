"""Arrange the moments as the cross-products of a design's columns."""

import math
from typing import Any

import numpy as np

from leastwrong.moments.moments import Array, Indices, Moments
from leastwrong.solvers.system import System
from leastwrong.terms.design import REFERENCE, Design, at_levels
from leastwrong.terms.term import ROUNDING, SINGLE_ROUNDING
from leastwrong.terms.units import Units

_MOST_ROUNDING = 1e-3  # of a column's spread: beyond this it is no longer put down to rounding

type _Entries = tuple[Array, Indices, Indices]  # values, rows and columns, which broadcast


def modelled(design: Design) -> Any:
    """Which of the moments' columns have a place in the design, with that of the ones."""
    return np.append(0, design.modelled + 1) if design.plan.watched else slice(None)


def label_places(design: Design, moments: Moments) -> Indices:
    """The place of each label that the moments have sums for."""
    assert moments.levels is not None
    return np.concatenate(design.places_of(moments.levels.labels))


def _entries(design: Design, moments: Moments, columns: Indices | None) -> list[_Entries]:
    """Of each fold's cross-products, stacked. Those in one place are to be added.

    `columns` are the places to keep, which must include those of the dense columns.
    """
    assert moments.levels is not None
    columns = np.arange(design.width) if columns is None else columns
    width, index = len(columns), np.zeros(design.width, np.int64)
    index[columns] = np.arange(width)
    levels, kept = moments.levels, modelled(design)
    dense, labels = index[design.places], index[label_places(design, moments)]
    live = labels > REFERENCE

    first = np.arange(len(moments.cross))[:, None, None] * width
    mixed, level = levels.mixed[:, live][:, :, kept], labels[live][:, None]
    both = live[levels.where[1]] & live[levels.where[2]]
    fold, row, column = levels.where[:, both]
    return [
        (moments.cross[:, kept][:, :, kept], first + dense[:, None], dense),
        (mixed, first + level, dense),
        (mixed, first + dense, level),
        (levels.own[both], fold * width + labels[row], labels[column]),
    ]


def sparse_grams(design: Design, moments: Moments) -> Any:
    """Each fold's cross-products, stacked in one sparse matrix."""
    from scipy.sparse import coo_array

    blocks = (np.broadcast_arrays(*block) for block in _entries(design, moments, None))
    values, rows, columns = (
        np.concatenate(parts, axis=None) for parts in zip(*blocks, strict=True)
    )
    shape = len(moments.cross) * design.width, design.width
    return coo_array((values, (rows, columns)), shape=shape)


def square_grams(design: Design, moments: Moments, columns: Indices | None = None) -> Array:
    """The same as a stack of dense matrices, of all the columns or of those in these places."""
    if design.plan.grouped:
        width = design.width if columns is None else len(columns)
        stacked = np.zeros((len(moments.cross) * width, width))
        for values, *places in _entries(design, moments, columns):
            np.add.at(stacked, tuple(places), values)
        return stacked.reshape(-1, width, width)
    if not design.plan.watched:
        return moments.cross
    kept = modelled(design)
    return moments.cross[:, kept[:, None], kept]


def sums_times(design: Design, moments: Moments, combination: Array) -> tuple[Array, Array]:
    """The cross-products of a combination of the design's columns, over all the folds.

    They are with each of the moments' dense columns, and with each of their labels.
    """
    kept, dense = modelled(design), combination[design.places]
    with_dense = moments.total[:, kept] @ dense
    if (levels := moments.levels) is None:
        return with_dense, np.zeros(0)
    places, mixed = label_places(design, moments), levels.mixed.sum(axis=0)
    _, row, column = levels.where
    of_labels = at_levels(combination, places)
    with_labels = mixed[:, kept] @ dense
    with_labels += np.bincount(row, levels.own * of_labels[column], len(places))
    return with_dense + of_labels @ mixed, with_labels


def cross_times(design: Design, moments: Moments, combination: Array) -> Array:
    """The same with each of the design's columns."""
    with_dense, with_labels = sums_times(design, moments, combination)
    product = np.zeros(design.width)
    product[design.places] = with_dense[modelled(design)]
    if moments.levels is not None:
        places = label_places(design, moments)
        live = places > REFERENCE
        product += np.bincount(places[live], with_labels[live], design.width)
    return product


def system_of(
    design: Design, moments: Moments, units: Units, columns: Indices | None = None
) -> System:
    """For all the design's columns, or those in these places."""
    plan, count = design.plan, len(design.plan.features)
    if not plan.intercept:
        moments = moments.shifted(units.shift)
    grams = square_grams(design, moments, columns)
    squares = np.einsum("fii->i", grams)
    lengths = np.sqrt(squares[: -len(plan.targets)])
    terms: Any = slice(design.size) if columns is None else columns[: len(lengths)]

    constant = np.zeros(design.size, bool)
    if plan.intercept:
        low, high = moments.low[:count], moments.high[:count]
        constant[design.feature_places] = high / 2 - low / 2 <= 2.0**-51 * np.abs(high)
    skipped = constant[terms] | (lengths == 0)
    skipped[0] = not plan.intercept

    indicators, rounding = np.zeros(design.size, bool), np.full(design.size, ROUNDING)
    indicators[0] = True
    if plan.plain:  # there may be thousands, so they are not asked one by one
        rounding[1:] = [SINGLE_ROUNDING if c.single else ROUNDING for c in plan.columns[:count]]
    else:
        indicators[1:] = design.by_slot([term.is_indicator for term in plan.terms])
        rounding[1:] = design.by_slot([term.rounding(plan.by_name) for term in plan.terms])
    unshifted_lengths = lengths + math.sqrt(moments.weight) * np.abs(units.origins[terms])
    return System(
        grams=grams,
        rows=moments.rows,
        targets=len(plan.targets),
        skipped=skipped,
        indicators=indicators[terms],
        squares=squares,
        noise=unshifted_lengths * rounding[terms],
        ceiling=_MOST_ROUNDING * lengths,
        exponents=units.exponents,
    )
