"""Search for chains of rows that are sums of the rows beside them.

A total sums the rows since the last one, or up to the next. So true totals form a chain that runs
from the top of the table, while sums that occur by chance lead nowhere. Each link is scored in
bits, by how unlikely it is to be chance, and the best chain must have enough of them.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastwrong.tables.formats.ledger import Ledger

ENOUGH = 8  # bits, for a chain
_LINK_COST, _SKIP_COST, _BREAK_COST = 6, 3, 12
_MISMATCH_COST = 3  # for each number of the row that is neither the sum nor the mean
LABEL_BITS, _GAP_BITS = 10, 3
_SURE = 12  # bits: after such a link, no rows are skipped in search of another
_HOPELESS = 20  # bits behind the best chain so far
_PATIENCE = 40  # places tried in a row without a better chain
MOST_SKIPPED = 3  # rows between two groups: headings, averages, and totals of totals
_ROUNDING = 0.01  # of a total: the most that the rounding of its terms may explain
_MOST_DIGITS = 20  # bits, from one number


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
    novelty: NDArray[Any]
    column: int
    above: bool
    prior: float  # bits that each link starts with
    _runs: dict[bytes, NDArray[Any]] = field(default_factory=dict)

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
        near = np.abs(running[stops] - running[start] - 2 * values) < 2 * _ROUNDING * np.abs(values)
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
        slack = np.minimum(grains * np.sqrt(terms), _ROUNDING * size) + 1e-9 * size
        is_sum = (off <= slack) & (ledger.filled[totals] > 0)
        is_mean = np.abs(values - sums / np.maximum(filled, 1)) <= grains
        mismatches = ((ledger.filled[totals] > 0) & ~is_sum & ~is_mean).sum(axis=1)

        telling = size * self.novelty
        # A sum that may stop anywhere passes near any value, so only its last term's digits count.
        count = np.maximum(terms[:, key], 1)
        telling[:, key] /= np.where(at_end, 1, count)
        digits = np.log2(np.maximum(telling / (grains + 2 * off), 1)).clip(0, _MOST_DIGITS)
        bits = np.where(is_sum & (terms > 1), digits, 0).sum(axis=1)
        bits = np.minimum(bits, ledger.rarity[totals]) - _MISMATCH_COST * mismatches
        # Few ordinary rows are many times the usual size.
        bits += 2 * np.log2(np.maximum(size[:, key] / self._usual / 2, 1))
        bits += np.where(ledger.labelled[totals], LABEL_BITS, _GAP_BITS * ledger.gappy[totals])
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
        larger, smaller = values[:, :2], values[:, 1:]
        return (np.abs(larger - 2 * smaller) < 0.05 * np.abs(larger)).all(axis=1)

    @cached_property
    def _usual(self) -> float:
        ledger = self.ledger
        sizes, terms = np.abs(ledger.values[:, self.column]), ledger.terms[:, self.column]
        return float(sizes.sum() / max(1, terms.sum()) / 2) or 1.0  # totals make up half of it

    def _exact_runs(self, like: Link) -> NDArray[Any]:
        """For each place, the stop of a link that is exact in the same columns as `like`.

        It is zero unless more such links follow, or the end of the table.
        """
        ledger, end = self.ledger, len(self.ledger)
        sums = ledger.running[0, like.stop] - ledger.running[0, like.start]
        exact = np.abs(sums - 2 * ledger.values[like.total]) < self.grains / 2
        if exact.tobytes() in self._runs:
            return self._runs[exact.tobytes()]
        # A row's numbers as one, which may wrap around and still adds up as they do.
        steps = np.fmod((ledger.values / self.grains)[:, exact].round(), 2.0**62).astype(np.int64)
        mixed = steps @ np.random.default_rng(0).integers(2**62, size=exact.sum())
        running = np.append(0, mixed.cumsum())
        at_start = running[:-1] + 2 * mixed * self.above
        at_stop = running[1:] - 2 * mixed * (not self.above)
        ranks = np.unique(np.append(at_start, at_stop), return_inverse=True)[1] * (end + 2)
        places = np.arange(end)
        ordered = np.sort(ranks[end:] + places + 1)
        nearest = ordered.take(np.searchsorted(ordered, ranks[:end] + places + 2), mode="clip")
        stops = nearest - ranks[:end]
        totals = places if self.above else (stops - 1).clip(0, end - 1)
        found = (stops > places + 1) & (stops <= end) & (mixed != 0)[totals]
        stops = np.append(np.where(found & ledger.eligible[totals], stops, -1), [end, -1])
        runs = self._runs[exact.tobytes()] = np.where(stops[stops[stops]] > 0, stops, 0)[:end]
        return runs

    def _run_on(self, chain: _Chain, place: int) -> tuple[int, _Chain]:
        """Follow a chain that is beyond doubt through all its exact links, which is quick."""
        if not chain.last or chain.bits < 2 * _SURE:
            return place, chain
        stops, terms = self._exact_runs(chain.last), self.ledger.running[2, :, self.column]
        while place < len(stops) and (stop := int(stops[place])):
            count = int(terms[stop] - terms[place]) - 1
            link = Link(place, stop, place if self.above else stop - 1, count)
            chain, place = _Chain(chain.bits + _SURE, link, chain), stop
        return place, chain

    def _onward(self, chain: _Chain, place: int) -> Iterator[tuple[int, _Chain]]:
        """The places that a chain can get to next, and what it has then become."""
        for start in range(place, min(place + MOST_SKIPPED + 1, len(self.ledger) - 1)):
            links = list(self.links(start))
            for link, bits in links:
                yield (
                    link.stop,
                    _Chain(chain.bits + bits - _SKIP_COST * (start - place), link, chain),
                )
            if any(bits > _SURE for _, bits in links):
                return
        if chain.last and chain.bits > ENOUGH:  # one group that does not add up is passed over
            for later in np.flatnonzero(self._exact_runs(chain.last)[place + 1 :])[:1].tolist():
                yield place + 1 + later, chain._replace(bits=chain.bits - _SKIP_COST)

    def best_chain(self) -> tuple[float, list[Link]]:
        """Places are visited from the top, each with the best chain that ends there."""
        # A labelled row that sums nothing breaks a chain, which may go on after it.
        restarts = set((np.flatnonzero(self.ledger.labelled) + (not self.above)).tolist()) - {0}
        best = leader = empty = _Chain(0.0)
        reached, queue, idle, passed = {0: empty}, sorted({0, *restarts}), 0, -1
        while queue and idle < _PATIENCE:
            if (place := heapq.heappop(queue)) <= passed:
                continue
            if place in restarts:
                leader = max(leader._replace(bits=leader.bits - _BREAK_COST), empty, key=_score)
                reached[place] = max(reached.get(place, leader), leader, key=_score)
            passed, chain = place, reached.pop(place)
            if chain.bits < max(leader.bits - _HOPELESS, -_LINK_COST):
                continue
            passed, chain = self._run_on(chain, place)
            idle = 0 if chain.bits > best.bits else idle + 1
            best, leader = max(best, chain, key=_score), max(leader, chain, key=_score)
            for stop, longer in self._onward(chain, passed):
                heapq.heappush(queue, stop)
                reached[stop] = max(reached.get(stop, longer), longer, key=_score)
        return best.bits, best.links()


def _score(chain: _Chain) -> float:
    return chain.bits


def chains(
    ledger: Ledger, grains: NDArray[Any], prior: float
) -> Iterator[tuple[float, list[Link]]]:
    # Zeros and ones say next to nothing, and sum to one another everywhere.
    varied = np.abs(ledger.values).max(axis=0, initial=0) > 4 * grains
    if len(ledger) < 2 or not varied.any():
        return
    novelty = ledger.novelty(grains)
    for column in np.flatnonzero(varied).tolist():
        for above in (False, True):
            bits, chain = _Search(ledger, grains, novelty, column, above, prior).best_chain()
            if bits > ENOUGH:
                yield bits, chain
