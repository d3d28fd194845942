"""Find the rows of numbers that are sums of the rows beside them.

A total sums the rows since the last one, or up to the next. So true totals form a chain that runs
from the top of the table, while sums that occur by chance lead nowhere. Each link is scored in
bits, by how unlikely it is to be chance, and the best chain must have enough of them.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_ENOUGH = 8  # bits, for a chain
_LINK_COST, _SKIP_COST, _BREAK_COST = 6, 3, 12
_MISMATCH_COST = 3  # for each number of the row that is neither the sum nor the mean
_LABEL_BITS, _GAP_BITS = 10, 3
_SURE = 12  # bits: after such a link, no rows are skipped in search of another
_HOPELESS = 20  # bits behind the best chain so far
_PATIENCE = 40  # places tried in a row without a better chain
_MOST_SKIPPED = 3  # rows between two groups: headings, averages, and totals of totals
_MANY_TERMS, _MANY_TOTALS = 10, 3


@dataclass(frozen=True)
class Ledger:
    """A table's numbers. One entry may stand for a run of rows, none of which can be a total."""

    values: NDArray[Any]  # entry, column; zero for a blank
    filled: NDArray[Any]  # how many cells it stands for that are not blank
    terms: NDArray[Any]  # and how many that are not zero
    eligible: NDArray[Any]  # whether it is a single row, which may be a total
    labelled: NDArray[Any]  # with a word such as 'Total'
    gappy: NDArray[Any]  # leaving cells empty
    keys: NDArray[Any]  # whatever tells the row

    def __len__(self) -> int:
        return len(self.values)

    def _arrays(self) -> list[NDArray[Any]]:
        return [getattr(self, field.name) for field in fields(self)]

    def take(self, entries: Any) -> Ledger:
        return Ledger(*(array[entries] for array in self._arrays()))

    @classmethod
    def joined(cls, parts: Sequence[Ledger]) -> Ledger:
        return cls(*map(np.concatenate, zip(*(part._arrays() for part in parts), strict=True)))

    def condensed(self, eligible: NDArray[Any]) -> Ledger:
        """With each run of other rows as one entry."""
        starts = np.flatnonzero(eligible | np.append(True, eligible[:-1]))
        sums = (np.add.reduceat(array, starts) for array in (self.values, self.filled, self.terms))
        marks = (array[starts] for array in (eligible, self.labelled, self.gappy, self.keys))
        return Ledger(*sums, *marks)

    @cached_property
    def running(self) -> NDArray[Any]:
        """Before each entry and after the last: the sums of `values`, `filled` and `terms`."""
        each = np.stack([self.values, self.filled, self.terms])
        return np.pad(each.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))


class Link(NamedTuple):
    """The entries from `start` up to `stop` are a group and its total."""

    start: int
    stop: int
    total: int
    terms: int


class _Chain(NamedTuple):
    bits: float
    last: Link | None = None
    before: _Chain | None = None

    def links(self) -> list[Link]:
        found, chain = [], self
        while chain.last and chain.before:
            found.append(chain.last)
            chain = chain.before
        return found[::-1]


@dataclass(frozen=True)
class _Search:
    """For totals on one side of their groups, by the sums of one column."""

    ledger: Ledger
    grains: NDArray[Any]  # the step between each column's possible values
    column: int
    above: bool
    prior: float  # bits that each link starts with

    @cached_property
    def _ends(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """For each place that a link may stop, in order, the running sum that it must start at."""
        ledger = self.ledger
        implied = ledger.running[0, 1:, self.column].copy()
        if not self.above:
            implied -= 2 * ledger.values[:, self.column]
        order = implied.argsort()
        return implied[order], order + 1

    def links(self, start: int) -> Iterator[tuple[Link, float]]:
        ledger, (implied, stops) = self.ledger, self._ends
        wanted = ledger.running[0, start, self.column]
        if self.above:
            wanted += 2 * ledger.values[start, self.column]
        reach = self.grains[self.column] * np.sqrt(ledger.running[1, -1, self.column])
        reach += 1e-9 * abs(wanted)
        stops = stops[slice(*np.searchsorted(implied, [wanted - reach, wanted + reach]))]
        stops = stops[stops > start + 1]
        if not len(stops):
            return
        totals = np.full(len(stops), start) if self.above else stops - 1
        values, running = ledger.values[totals, self.column], ledger.running[0, :, self.column]
        near = np.abs(running[stops] - running[start] - 2 * values) < 0.011 * np.abs(values)
        stops, totals = (array[near & ledger.eligible[totals]] for array in (stops, totals))
        if not len(stops):
            return
        first, last = (start + 1, stops) if self.above else (start, totals)
        sums, filled, terms = ledger.running[:, last] - ledger.running[:, [first]]
        scores = self._bits(totals, sums, filled, terms, at_end=stops == len(ledger))
        for k in np.flatnonzero(np.isfinite(scores)).tolist():
            link = Link(start, int(stops[k]), int(totals[k]), int(terms[k, self.column]))
            yield link, float(scores[k])

    def _bits(self, totals: Any, sums: Any, filled: Any, terms: Any, at_end: Any) -> Any:
        """The evidence that each of these entries is the total of its group; -inf if it is not."""
        ledger, grains, key = self.ledger, self.grains, self.column
        values = ledger.values[totals]
        size, off = np.abs(values), np.abs(values - sums)
        # Totals are often worked out before their terms are rounded.
        slack = np.minimum(grains * np.sqrt(terms), size / 100) + 1e-9 * size
        is_sum = (off <= slack) & (ledger.filled[totals] > 0)
        is_mean = np.abs(values - sums / np.maximum(filled, 1)) <= grains
        mismatches = ((ledger.filled[totals] > 0) & ~is_sum & ~is_mean).sum(axis=1)

        # A sum that may stop anywhere passes near any value, so only its last term's digits count.
        count = np.maximum(terms[:, key], 1)
        size[:, key] /= np.where(at_end, 1, count)
        digits = np.log2(np.maximum(size / (grains + 2 * off), 1)).clip(0, 20)
        bits = np.where(is_sum & (terms > 1), digits, 0).sum(axis=1) - _MISMATCH_COST * mismatches
        # Few ordinary rows are many times the usual size.
        bits += 2 * np.log2(np.maximum(np.abs(values[:, key]) / self._usual / 2, 1))
        bits += np.where(ledger.labelled[totals], _LABEL_BITS, _GAP_BITS * ledger.gappy[totals])
        bits += self.prior - _LINK_COST
        # A row that only repeats its group of one is no evidence, but may carry a chain on.
        repeats = self.prior + np.where(ledger.labelled[totals], 1, -1)
        bits = np.where(count > 1, bits, repeats - _MISMATCH_COST * mismatches)
        possible = is_sum[:, key] & (terms[:, key] > 0) & ~(self._doubles(totals) & (count > 2))
        return np.where(possible, bits, -np.inf)

    def _doubles(self, totals: Any) -> Any:
        """In 1, 2, 4, 8, every number is about the sum of those before it."""
        step = 1 if self.above else -1
        rows = totals[:, None] + step * np.arange(3)
        values = self.ledger.values[rows.clip(0, len(self.ledger) - 1), self.column]
        return (np.abs(values[:, :2] - 2 * values[:, 1:]) < 0.05 * np.abs(values[:, :2])).all(
            axis=1
        )

    @cached_property
    def _usual(self) -> float:
        ledger = self.ledger
        sizes, terms = np.abs(ledger.values[:, self.column]), ledger.terms[:, self.column]
        return float(sizes.sum() / max(1, terms.sum()) / 2) or 1.0  # totals make up half of it

    def best_chain(self) -> tuple[float, list[Link]]:
        """Places are visited from the top, each with the best chain that ends there."""
        # A labelled row that sums nothing breaks a chain, which may go on after it.
        restarts = set((np.flatnonzero(self.ledger.labelled) + (not self.above)).tolist()) - {0}
        best = leader = empty = _Chain(0.0)
        reached, queue, idle = {0: empty}, sorted({0, *restarts}), 0
        while queue and idle < _PATIENCE:
            place = heapq.heappop(queue)
            if place in restarts:
                leader = max(leader._replace(bits=leader.bits - _BREAK_COST), empty, key=_score)
                reached[place] = max(reached.get(place, leader), leader, key=_score)
            chain = reached.pop(place)
            if chain.bits < max(leader.bits - _HOPELESS, -_LINK_COST):
                continue
            idle = 0 if chain.bits > best.bits else idle + 1
            best, leader = max(best, chain, key=_score), max(leader, chain, key=_score)
            for start in range(place, min(place + _MOST_SKIPPED + 1, len(self.ledger) - 1)):
                links = list(self.links(start))
                for link, bits in links:
                    longer = _Chain(chain.bits + bits - _SKIP_COST * (start - place), link, chain)
                    if link.stop not in reached and link.stop not in restarts:
                        heapq.heappush(queue, link.stop)
                    reached[link.stop] = max(reached.get(link.stop, longer), longer, key=_score)
                if any(bits > _SURE for _, bits in links):
                    break
        return best.bits, best.links()


def _score(chain: _Chain) -> float:
    return chain.bits


def _is_convincing(ledger: Ledger, chain: list[Link]) -> bool:
    """Totals account for the whole table, whereas one shop may well equal two or three others."""
    outside = _outside(ledger, chain)
    labelled = ledger.labelled[[link.total for link in chain]].all()
    terms = [link.terms for link in chain]
    if labelled and (len(chain) > 1 or terms[0] >= _MANY_TERMS):
        return True
    if len(chain) >= _MANY_TOTALS:  # the last group may lack its total
        rows = ledger.filled.max(axis=1)
        return bool(rows[outside].sum() <= len(chain) + max(2 * max(terms), _MOST_SKIPPED))
    if len(chain) > 1:
        return bool(outside.sum() <= _MOST_SKIPPED and ledger.eligible[outside].all())
    lone_label = labelled and ledger.labelled[~outside].sum() == 1
    covers = ((ledger.labelled | ledger.gappy) & ledger.eligible)[outside].all()
    return bool(covers and (terms[0] > 2 or lone_label or not ledger.eligible[~outside].all()))


def _outside(ledger: Ledger, chain: list[Link]) -> NDArray[Any]:
    outside = np.ones(len(ledger), bool)
    for link in chain:
        outside[link.start : link.stop] = False
    return outside


def _chains(
    ledger: Ledger, grains: NDArray[Any], prior: float
) -> Iterator[tuple[float, list[Link]]]:
    # Zeros and ones say next to nothing, and sum to one another everywhere.
    varied = np.abs(ledger.values).max(axis=0, initial=0) > 4 * grains
    for column in np.flatnonzero(varied).tolist() if len(ledger) > 1 else ():
        for above in (False, True):
            bits, chain = _Search(ledger, grains, column, above, prior).best_chain()
            if bits > _ENOUGH:
                yield bits, chain


def has_a_sum(ledger: Ledger, grains: NDArray[Any]) -> bool:
    """Whether any entry may be a total, even if the ledger lacks others that would confirm it."""
    return any(_chains(ledger, grains, 0))


def find_totals(ledger: Ledger, grains: NDArray[Any], prior: float = 0) -> NDArray[Any]:
    """The entries that are totals, totals of those, and so on."""
    best: tuple[float, list[Link]] = (0, [])
    for bits, chain in _chains(ledger, grains, prior):
        if bits > best[0] and _is_convincing(ledger, chain):
            best = bits, chain
            if _outside(ledger, chain).sum() <= _MOST_SKIPPED:
                break
    totals = np.array([link.total for link in best[1]], int)
    if not len(totals):
        return totals
    outside = _outside(ledger, best[1])
    higher = np.union1d(totals, np.flatnonzero(outside))
    upper = ledger.take(higher)
    upper.eligible[~outside[higher]] = upper.labelled[~outside[higher]] = False
    return np.union1d(totals, higher[find_totals(upper, grains, _LABEL_BITS)])


def find_averages(ledger: Ledger, grains: NDArray[Any], totals: NDArray[Any]) -> NDArray[Any]:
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
        agreeing = (off <= grains / 2) & (filled > 1) & (ledger.filled[row] > 0)
        if 2 * agreeing.sum(axis=1).max() > ledger.filled[row].sum():
            found.append(row)
    # 'Average' may be a level like any other, whose rows agree now and then by chance.
    return np.array(found if 2 * len(found) > len(rows) else [], int)
