"""Decide which rows of a ledger sum up others: totals, totals of those, and averages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.tables.formats.chains import ENOUGH, LABEL_BITS, MOST_SKIPPED, Link, chains
from leastwrong.tables.formats.ledger import Ledger

_MANY_TERMS, _MANY_TOTALS = 10, 3
_ROUGHLY = 0.1  # how far off a labelled total may be, as when an export leaves out some rows
_FINE = 1_000  # steps: a smaller number may equal a sum by chance


def find_summaries(ledger: Ledger, grains: NDArray[Any]) -> NDArray[Any]:
    """The entries that are totals or averages."""
    found = _worded_alike(ledger, _totals(ledger, grains))
    found = np.union1d(found, _stray_totals(ledger, grains, found))
    if not ledger.labelled.any():
        return found
    return np.union1d(found, _worded_alike(ledger, _averages(ledger, grains, found)))


def _is_convincing(ledger: Ledger, chain: list[Link], bits: float) -> bool:
    """Totals account for the whole table, whereas one shop may well equal two or three others."""
    outside = _outside(ledger, chain)
    labelled = bool(ledger.labelled[[link.total for link in chain]].all())
    terms = [link.terms for link in chain]
    # 'Total' may be a level like any other, whose rows add up now and then by chance.
    places_labelled = np.count_nonzero(np.diff(ledger.labelled.astype(int), prepend=0) > 0)
    if labelled and 3 * len(chain) < 2 * places_labelled:
        labelled = False
        if bits - LABEL_BITS * len(chain) <= ENOUGH:
            return False
    if labelled and (len(chain) > 1 or terms[0] >= _MANY_TERMS):
        return True
    if len(chain) >= _MANY_TOTALS:  # the last group may lack its total
        rows = ledger.filled.max(axis=1)
        return bool(rows[outside].sum() <= len(chain) + max(2 * max(terms), MOST_SKIPPED))
    if len(chain) > 1:
        return bool(outside.sum() <= MOST_SKIPPED and ledger.eligible[outside].all())
    lone_label = labelled and ledger.labelled[~outside].sum() == 1
    covers = ((ledger.labelled | ledger.gappy) & ledger.eligible)[outside].all()
    return bool(covers and (terms[0] > 2 or lone_label or not ledger.eligible[~outside].all()))


def _outside(ledger: Ledger, chain: list[Link]) -> NDArray[Any]:
    outside = np.ones(len(ledger), bool)
    for link in chain:
        outside[link.start : link.stop] = False
    return outside


def has_a_sum(ledger: Ledger, grains: NDArray[Any]) -> bool:
    """Whether any entry may be a total, even if the ledger lacks others that would confirm it."""
    return any(chains(ledger, grains, 0))


def _totals(ledger: Ledger, grains: NDArray[Any], prior: float = 0) -> NDArray[Any]:
    """The entries that are totals, totals of those, and so on."""
    best: tuple[float, list[Link]] = (0, [])
    for bits, chain in chains(ledger, grains, prior):
        if bits > best[0] and _is_convincing(ledger, chain, bits):
            best = bits, chain
            if _outside(ledger, chain).sum() <= MOST_SKIPPED:
                break
    totals = np.array([link.total for link in best[1]], int)
    if not len(totals):
        return totals
    outside = _outside(ledger, best[1])
    higher = np.union1d(totals, np.flatnonzero(outside))
    upper = ledger.take(higher)
    upper.eligible[~outside[higher]] = upper.labelled[~outside[higher]] = False
    return np.union1d(totals, higher[_totals(upper, grains, LABEL_BITS)])


def _worded_alike(ledger: Ledger, totals: NDArray[Any]) -> NDArray[Any]:
    """With the few other entries that bear the totals' own word, although their sums are off."""
    for words in ledger.words.T if len(totals) >= _MANY_TOTALS else ():
        word = words[totals[len(totals) // 2]]
        bearers = np.flatnonzero((words == word) & ledger.eligible)
        if word and np.count_nonzero(words[totals] == word) >= 0.75 * len(bearers):
            totals = np.union1d(totals, bearers)
    return totals


def _stray_totals(ledger: Ledger, grains: NDArray[Any], totals: NDArray[Any]) -> NDArray[Any]:
    """Totals of all the other rows that no chain holds: sorted among them, or somewhat off."""
    rest = np.ones(len(ledger), bool)
    rest[totals] = False
    sums, terms = (rest @ array for array in (ledger.values, ledger.terms))
    sizes = np.abs(ledger.values) * (rest & ledger.eligible)[:, None]
    found = []
    for row in np.unique(sizes.argmax(axis=0)).tolist():
        size, off = sizes[row], np.abs(sums - 2 * ledger.values[row])
        if ledger.labelled[row] and np.count_nonzero(ledger.labelled & rest) <= MOST_SKIPPED:
            is_sum = off < _ROUGHLY * size
        else:
            is_sum = (off < grains / 2) & (size > _FINE * grains)
        # Where numbers double or cancel out, one of them may match the sum and be like the rest.
        is_sum &= (terms > _MANY_TERMS) & (np.count_nonzero(sizes > size / 3, axis=0) == 1)
        if is_sum.any() and 2 * is_sum.sum() >= ledger.filled[row].sum():
            found.append(row)
    return np.array(found, int)


def _averages(ledger: Ledger, grains: NDArray[Any], totals: NDArray[Any]) -> NDArray[Any]:
    """The labelled entries that mostly average the rows of a group above them, or all the rows."""
    summary = ledger.labelled.copy()
    summary[totals] = True
    data = ledger.take(~summary)
    places = np.cumsum(~summary)  # of the next row of data
    found = []
    rows = np.setdiff1d(np.flatnonzero(ledger.labelled), totals)
    boundaries = np.unique(np.append(0, places[summary]))
    for row in rows.tolist():
        previous = boundaries[max(0, np.searchsorted(boundaries, places[row]) - 1)]
        sums, filled, _ = data.running[:, [places[row]]] - data.running[:, [0, previous]]
        off = np.abs(sums / np.maximum(filled, 1) - ledger.values[row])
        agreeing = (off < 0.51 * grains) & (filled > 1) & (ledger.filled[row] > 0)
        if 2 * agreeing.sum(axis=1).max() > ledger.filled[row].sum():
            found.append(row)
    # 'Average' may be a level like any other, whose rows agree now and then by chance.
    return np.array(found if 2 * len(found) > len(rows) else [], int)
