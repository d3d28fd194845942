"""Least squares on categories alone, however many there are and however large.

The levels of the largest share no row, so each is a mean once the others are known. What is left
is a sparse system in the others' levels, which conjugate gradients solve in a few steps if the
categories are well mixed. If they are not, that system is written out and partly factorised.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from leastwrong.errors import LeastwrongError
from leastwrong.moments.moments import Array, Indices, spans_of
from leastwrong.parallel import in_order

type Product = Callable[[Array], Array]

_DENSE_CELLS = 2  # for each row: a table of crossings with no more is kept dense
_FEW_LEVELS = 64  # in the smaller categories, whose system is then written out at once
_WRITTEN_WORK = 100  # multiplications for each row, that writing it out may take
_BAND_WORK = 3_000  # and factorising it
_FIRST_STEPS, _SLOW = 3, 0.2  # after these, a step must leave less than this of the squares
_MOST_STEPS = 50_000
_ROUNDING = 1e-13
_GROUNDING = 1e-10  # of a level's weight: added, since the levels can all move as one


class Crossed:
    """Each category gives its rows' levels. The largest comes first."""

    def __init__(
        self, codes: Sequence[Indices], sizes: Sequence[int], weights: Array | None
    ) -> None:
        self._codes, self._sizes, self._weights, self._rows = codes, sizes, weights, len(codes[0])
        each = zip(codes, sizes, strict=True)
        self.totals = [np.bincount(own, weights, size).astype(float) for own, size in each]
        self.inverses = [np.divide(1, t, np.zeros(len(t)), where=t > 0) for t in self.totals]
        self.spans = spans_of(sizes[1:])
        self._others = np.concatenate([np.zeros(0), *self.totals[1:]])
        pairs = combinations(range(len(sizes)), 2)
        self._meetings = {pair: self._meeting(*pair) for pair in pairs}

    def _meeting(self, first: int, second: int) -> Any:
        """The weight of the rows that each level of one shares with each of the other."""
        shape = (self._sizes[first], self._sizes[second])
        rows = self._codes[first]
        columns = self._codes[second]
        if shape[0] * shape[1] <= _DENSE_CELLS * self._rows or min(shape) == 1:
            cells = np.bincount(rows * shape[1] + columns, self._weights, shape[0] * shape[1])
            return cells.astype(float).reshape(shape)
        weights = np.ones(self._rows) if self._weights is None else self._weights
        return sparse.coo_array((weights, (rows.astype(np.int32), columns.astype(np.int32))), shape)

    def _means(self, effects: Array) -> Array:
        """Over each level of the largest, of these effects of the others."""
        each = (self._meetings[0, k] @ effects[span] for k, span in enumerate(self.spans, 1))
        return np.asarray((sum(each, np.zeros(1)).T * self.inverses[0]).T)

    def _sums(self, effects: Array) -> Array:
        """Over each level of the others, of these effects of the largest."""
        sums: list[Array] = [effects @ self._meetings[0, k] for k in range(1, len(self._sizes))]
        return np.concatenate(sums)

    def _times(self, effects: Array) -> Array:
        product: Array = self._others * effects - self._sums(self._means(effects))
        for (first, second), meeting in self._meetings.items():
            if first:
                ours, theirs = self.spans[first - 1], self.spans[second - 1]
                product[ours] += meeting @ effects[theirs]
                product[theirs] += effects[ours] @ meeting
        return product

    def solve(self, sums: Sequence[Array], squares: Array, tolerance: float) -> list[Array]:
        """From each category's weighted sums, by column and level, to its effects.

        `squares` are the columns' own, and `tolerance` is a share of their lengths.
        """
        means = sums[0] * self.inverses[0]
        if not self.spans:
            return [means]
        pulls = np.hstack(sums[1:]) - np.array(list(map(self._sums, means)))
        left = (squares - np.einsum("ij,ij->i", means, sums[0])).clip(0)
        allowed = tolerance**2 * left + _ROUNDING**2 * squares
        effects, settled = np.zeros(pulls.shape), np.zeros(len(pulls), bool)
        each = in_order if self._rows > 100_000 else map

        def descend(times: Product, precondition: Product, may_give_up: bool) -> None:
            def of_column(j: int) -> bool:
                return _conjugate(
                    times, precondition, pulls[j], effects[j], allowed[j], may_give_up
                )

            columns = np.flatnonzero(~settled).tolist()
            settled[columns] = list(each(of_column, columns))

        by_weight = partial(np.multiply, np.concatenate(self.inverses[1:]))
        if len(self._others) > _FEW_LEVELS:
            descend(self._times, by_weight, may_give_up=True)
        if not settled.all():
            times, precondition = self._prepared() or (self._times, by_weight)
            descend(times, precondition, may_give_up=False)
        if not settled.all():
            raise LeastwrongError(
                "The absorbed categories are so poorly connected that their effects did not "
                f"settle in {_MOST_STEPS:,} steps. Absorb fewer of them."
            )
        means -= np.array(list(map(self._means, effects)))
        return [means, *(effects[:, span] for span in self.spans)]

    @cached_property
    def _links(self) -> list[Any]:
        """The largest category's meetings, with the rows of each added up."""
        meetings = (self._meetings[0, k] for k in range(1, len(self._sizes)))
        return [_by_rows(own) for own in meetings]

    def _written(self) -> list[list[Any]]:
        """The system in the others' levels, as a block for each pair of categories."""
        count = len(self.spans)
        blocks: list[list[Any]] = [[None] * count for _ in range(count)]
        for j, link in enumerate(self._links):
            means = _by_rows((sparse.diags_array(self.inverses[0]) @ link).T)
            for k in range(j, count):
                own = (
                    sparse.diags_array(self.totals[1 + j])
                    if j == k
                    else self._meetings[1 + j, 1 + k]
                )
                blocks[j][k] = sparse.csr_array(own) - sparse.csr_array(means @ self._links[k])
                blocks[k][j] = blocks[j][k] if j == k else blocks[j][k].T
        return blocks

    def _prepared(self) -> tuple[Product, Product] | None:
        """A product with the system, and one with nearly its inverse; if they are affordable."""
        links = np.zeros(self._sizes[0])
        for own in (own for own in self._links if not isinstance(own, np.ndarray)):
            links += np.diff(own.indptr)
        if links @ links > _WRITTEN_WORK * self._rows:
            return None
        blocks = self._written()
        system, work = sparse.block_array(blocks, format="csr"), _BAND_WORK * self._rows
        inverses = [_inverse(blocks[k][k], self.totals[1 + k], work) for k in range(len(blocks))]

        def precondition(pulls: Array) -> Array:
            return np.concatenate(
                [own(pulls[s]) for own, s in zip(inverses, self.spans, strict=True)]
            )

        return system.__matmul__ if system.nnz < 2 * self._rows else self._times, precondition

    def roots(self) -> list[Array]:
        """By level, rows whose sum has as its square what the others add to a row's leverage."""
        scale = np.sqrt(np.concatenate(self.inverses[1:]))
        values, axes = np.linalg.eigh(
            sparse.block_array(self._written()).toarray() * scale * scale[:, None]
        )
        kept = values > _GROUNDING
        root = axes[:, kept] / np.sqrt(values[kept]) * scale[:, None]
        return [-self._means(root), *(root[span] for span in self.spans)]


def _by_rows(matrix: Any) -> Any:
    return matrix if isinstance(matrix, np.ndarray) else matrix.tocsr()


def _conjugate(
    times: Product,
    precondition: Product,
    right: Array,
    effects: Array,
    allowed: float,
    may_give_up: bool,
) -> bool:
    """Preconditioned conjugate gradients, which move `effects` to the solution; False if not."""
    residual = right - times(effects) if effects.any() else right.copy()
    direction = precondition(residual)
    squares = float(residual @ direction)
    for step in range(1, _MOST_STEPS):
        if squares <= allowed:
            return True
        change = times(direction)
        if not (curvature := float(direction @ change)) > 0:  # only rounding is left
            return True
        effects += squares / curvature * direction
        residual -= squares / curvature * change
        preconditioned, before = precondition(residual), squares
        squares = float(residual @ preconditioned)
        if may_give_up and step >= _FIRST_STEPS and squares > max(_SLOW * before, allowed):
            break
        direction = preconditioned + squares / before * direction
    return False


def _inverse(block: Any, totals: Array, work: float) -> Product:
    """Exact among the levels with fewest links, as many as can be put in a narrow band."""
    from scipy.linalg import cho_solve_banded, cholesky_banded
    from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

    diagonal = block.diagonal().clip(0) + _GROUNDING * totals + (totals == 0)
    by_links = np.argsort(np.diff(block.indptr), kind="stable")
    for share in (1, 0.9, 0.7, 0.4, 0.1, 0):
        chosen = np.sort(by_links[: max(1, round(share * len(totals)))])
        among = block[chosen][:, chosen] if share < 1 else block
        order = reverse_cuthill_mckee(among, symmetric_mode=True)
        places, entries = order.argsort(), among.tocoo()
        columns = places[entries.col]
        depths = places[entries.row] - columns
        if len(chosen) * float(depths.max(initial=0)) ** 2 <= work:
            break
    band, below = np.zeros((1 + depths.max(initial=0), len(chosen))), depths > 0
    chosen = chosen[order]
    band[0], band[depths[below], columns[below]] = diagonal[chosen], entries.data[below]
    factor = cholesky_banded(band, overwrite_ab=True, lower=True, check_finite=False)

    # Linked levels can all move as one at no cost. Rounding seems to pull them that way, and the
    # factor would magnify that, so it is taken out.
    count, linked = connected_components(block, directed=False)
    weights = np.maximum(np.bincount(linked, totals, count), 1e-300)

    def precondition(pulls: Array) -> Array:
        pulls = pulls - totals * (np.bincount(linked, pulls, count) / weights)[linked]
        found: Array = pulls / diagonal
        found[chosen] = cho_solve_banded((factor, True), pulls[chosen], check_finite=False)
        found -= (np.bincount(linked, totals * found, count) / weights)[linked]
        return found

    return precondition
