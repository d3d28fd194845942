"""Arrange the moments as the problem that a solver takes."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from leastwrong.design.design import BASELINE, Design
from leastwrong.design.expression import Expr, label, leaves, parts_of
from leastwrong.design.units import Units
from leastwrong.moments.moments import Array, Indices, Moments
from leastwrong.solvers.system import Absorbed, System

# How far an input may be from the number that was meant. Spreadsheets save 15 digits.
_ROUNDING = 32 * 2.0**-52
_SINGLE_ROUNDING = 2 * 2.0**-23
_MOST_ROUNDING = 1e-3  # of a column's spread: beyond this it is no longer put down to rounding


def _dense_part(design: Design, moments: Moments) -> tuple[Any, Array]:
    if not design.plan.watched:
        return slice(None), moments.cross
    kept = np.append(0, design.modelled + 1)
    return kept, moments.cross[:, kept[:, None], kept]


def sparse_grams(design: Design, moments: Moments) -> Any:
    """Each fold's cross-products of all the design's columns, stacked in one sparse matrix."""
    from scipy.sparse import coo_array

    assert moments.levels is not None
    levels, (kept, cross), dense = moments.levels, _dense_part(design, moments), design.places
    places = np.concatenate(design.places_of(levels.labels))
    live = places > BASELINE
    first = np.arange(len(cross))[:, None, None] * design.width
    mixed, level = levels.mixed[:, live][:, :, kept], places[live][:, None]
    fold, row, column = levels.where[:, (both := live[levels.where[1]] & live[levels.where[2]])]
    blocks = [
        (cross, first + dense[:, None], dense),
        (mixed, first + level, dense),
        (mixed, first + dense, level),
        (levels.own[both], fold * design.width + places[row], places[column]),
    ]
    values, rows, columns = (
        np.concatenate([part.ravel() for part in parts])
        for parts in zip(*(np.broadcast_arrays(*block) for block in blocks), strict=True)
    )
    return coo_array((values, (rows, columns)), shape=(len(cross) * design.width, design.width))


def square_grams(design: Design, moments: Moments) -> Array:
    """The same as a stack of dense matrices."""
    if not design.plan.grouped:
        return _dense_part(design, moments)[1]
    stacked: Array = sparse_grams(design, moments).toarray()
    return stacked.reshape(-1, design.width, design.width)


def cross_times(design: Design, moments: Moments, vector: Array) -> Array:
    """The cross-products of moments that have one fold, times a combination of the columns."""
    grams = (
        sparse_grams(design, moments) if design.plan.grouped else square_grams(design, moments)[0]
    )
    return np.asarray(grams @ vector)


def for_penalties(system: System, design: Design, moments: Moments) -> System:
    """A penalty needs each column's variance, which sums about zero may have lost."""
    if design.plan.intercept:
        return system
    grams, origins = square_grams(design, moments), Units(design, moments.shift).origins
    return replace(system, grams=grams, squares=np.einsum("fii->i", grams), origins=origins)


def system_of(design: Design, moments: Moments, units: Units, absorb: bool = False) -> System:
    plan, size = design.plan, design.size
    absorbed = None
    rest: Any = slice(None)
    if not plan.intercept:
        moments = moments.shifted(units.shift)
    if absorb:
        gram = sparse_grams(design, moments.pooled()).tocsr()
        squares = gram.diagonal()
        grams, absorbed = _absorbing(design, gram)
        rest = absorbed.rest[: -len(plan.targets)]
    else:
        grams = square_grams(design, moments)
        squares = np.einsum("fii->i", grams)

    dense, count = design.places[1 : 1 + len(plan.features)], len(plan.features)
    low, high = moments.low[:count], moments.high[:count]
    skipped, whole = squares[:size] == 0, np.zeros(size, bool)
    skipped[0], whole[0] = not plan.intercept, True
    lengths = np.sqrt(squares[:size])
    ceiling = _MOST_ROUNDING * lengths
    if plan.intercept:
        skipped[dense] = high / 2 - low / 2 <= 2.0**-51 * np.abs(high)
    noise = lengths + math.sqrt(moments.weight) * np.abs(units.origins[:size])
    if plan.plain:
        noise[1:] *= [_SINGLE_ROUNDING if c.single else _ROUNDING for c in plan.columns[:count]]
        noise[0] *= _ROUNDING
    else:
        rounding = {term: _rounding(design, term) for term in plan.terms}
        noise *= [_ROUNDING, *(rounding[slot.term] for slot in design.slots)]
        marks = {
            t for t in plan.terms if all(p.op in ("category", "flag", "blank") for p in parts_of(t))
        }
        whole[1:] = [slot.term in marks for slot in design.slots]
    if absorbed:
        squares = squares[absorbed.rest]
    rows = moments.rows.sum(keepdims=True) if absorb else moments.rows
    return System(
        grams,
        rows,
        len(plan.targets),
        skipped[rest],
        whole[rest],
        squares,
        noise[rest],
        ceiling[rest],
        units.exponents,
        absorbed=absorbed,
    )


def _rounding(design: Design, term: Expr) -> float:
    plan = design.plan
    single = any(plan.by_name[leaf.name].single for leaf in leaves(term))
    rounding = _SINGLE_ROUNDING if single else _ROUNDING
    if term.op == "power":  # centring leaves the rounding of the uncentred value
        centre, exponent = plan.bases[label(term.args[0])]
        rounding *= 1 + math.ldexp(abs(centre), -exponent)
    return rounding


def _absorbing(design: Design, gram: Any) -> tuple[Array, Absorbed]:
    """The cross-products within the levels of the largest category."""
    terms = zip(design.plan.grouped, design.cells, strict=True)
    largest = max(((t, cells) for t, cells in terms if not t.args), key=lambda pair: len(pair[1]))[
        0
    ]
    chosen = np.zeros(design.width, bool)
    chosen[1 : design.size] = [slot.term is largest for slot in design.slots]
    levels: Indices = np.flatnonzero(chosen)
    rest: Indices = np.flatnonzero(~chosen)
    columns = gram[:, rest]
    weights, border = gram.diagonal()[levels], columns[levels].toarray()
    means = border / weights[:, None]
    within = columns[rest].toarray() - border.T @ means
    return ((within + within.T) / 2)[None], Absorbed(levels, rest, weights, means)
