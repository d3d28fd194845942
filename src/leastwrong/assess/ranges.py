"""How far from its prediction a new row may fall."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from leastwrong.moments.moments import Array

FEWEST_MISSES = 500  # for quantiles; fewer give only a scale
_PER_BIN = 160  # four misses in each tail of a 95% range
_MOST_BINS = 20
_TAILS = np.array([1e-4, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.35])
_SHARES = np.concatenate([_TAILS, [0.5], 1 - _TAILS[::-1]])


@dataclass(frozen=True, eq=False)
class Ranges:
    """On the scale that was fitted, shifted and rescaled.

    "classical" is the t interval. "scaled" is a t interval whose scale is the held-out miss.
    "by_size" holds quantiles of held-out misses, for bins of small to large predictions.
    """

    kind: Literal["classical", "scaled", "by_size"]
    sigma: float
    dof: float
    mean_weight: float = 1.0
    centres: Array | None = None
    quantiles: Array | None = None  # bin, share

    def offset(self, share: float, predictions: Array, leverage: Array | float) -> Array:
        """What to add to each prediction, for the value that `share` of new rows stay below."""
        leverage = leverage * self.mean_weight
        if self.centres is None or self.quantiles is None:
            from scipy.special import stdtrit

            widening = np.sqrt(1 + leverage) if self.kind == "classical" else 1.0
            return np.broadcast_to(
                stdtrit(self.dof, share) * self.sigma * widening, predictions.shape
            )
        at = _logit(np.array(share))
        by_bin = np.array([np.interp(at, _logit(_SHARES), row) for row in self.quantiles])
        if (beyond := abs(at) / _logit(_SHARES[-1])) > 1:
            by_bin *= beyond
        # Past the outer bins a spread that was growing goes on growing. None shrinks.
        widths = self.quantiles[:, -6] - self.quantiles[:, 5]
        growth = np.ones(len(predictions))
        for outer, inner in ((0, len(widths) // 2), (-1, (len(widths) - 1) // 2)):
            run = self.centres[outer] - self.centres[inner]
            if run and widths[outer] > widths[inner]:
                past = np.maximum((predictions - self.centres[outer]) / run, 0)
                growth += past * (1 - widths[inner] / widths[outer])
        return np.asarray(
            np.interp(predictions, self.centres, by_bin) * growth * np.sqrt(1 + leverage)
        )


def _logit(share: Array) -> Array:
    return np.log(share / (1 - share))


@dataclass(frozen=True)
class Spreading:
    """Misses in order of their predictions."""

    predictions: Array
    misses: Array

    def fifths(self) -> Array:
        extra = len(self.misses) % 5
        return self.misses[extra // 2 : len(self.misses) - (extra - extra // 2)].reshape(5, -1)

    def looks_normal(self) -> bool:
        """Whether one bell curve fits them all. Each test needs both evidence and size."""
        count, fifths = len(self.misses), self.fifths()
        if not (size := math.sqrt(self.misses @ self.misses / count)):
            return True
        standard = self.misses / size
        squares = standard * standard
        chance = 1 / math.sqrt(fifths.shape[1])
        spreads = np.abs(fifths).sum(axis=1) / fifths.shape[1] / size
        return bool(
            abs(squares @ standard / count - 3 * standard.sum() / count)
            < max(0.2, 9 / math.sqrt(count))
            and abs(squares @ squares / count - 3) < max(0.6, 24 / math.sqrt(count))
            and np.abs(spreads * (5 / spreads.sum()) - 1).max() < max(0.06, 2.6 * chance)
            and np.abs(fifths.sum(axis=1)).max() / fifths.shape[1] / size < max(0.2, 4 * chance)
        )

    def by_size(self) -> tuple[Array, Array]:
        """The centre of each bin of predictions, and the quantiles of its misses."""
        count = len(self.misses)
        bins = min(_MOST_BINS, max(5, count // _PER_BIN))
        # Equal predictions share a bin, or their order would decide their ranges.
        marks = self.predictions[np.arange(1, bins) * count // bins]
        cuts = [np.searchsorted(self.predictions, marks, side) for side in ("left", "right")]
        edges, fewest = [0], min(count // (2 * bins), _PER_BIN // 2)
        for cut in np.unique(cuts).tolist():
            if edges[-1] + fewest <= cut <= count - fewest:
                edges.append(cut)
        centres, quantiles = [], []
        for start, stop in zip(edges, [*edges[1:], count], strict=True):
            centres.append(self.predictions[start:stop].mean())
            quantiles.append(_quantiles(np.sort(self.misses[start:stop])))
        return np.array(centres), np.array(quantiles)


def _quantiles(ordered: Array) -> Array:
    """A new miss falls below the k-th of m with chance k / (m + 1), whatever their shape.

    Beyond the second most extreme, which is no row's own value, tails fall off exponentially.
    """
    count = len(ordered)
    edge = 2.25 / (count + 1)
    inside = np.interp(_SHARES.clip(edge, 1 - edge) * (count + 1), np.arange(1, count + 1), ordered)
    middle, tails = inside[len(_TAILS)], np.minimum(_SHARES, 1 - _SHARES)
    return np.asarray(
        middle + (inside - middle) * np.maximum(1, np.log(2 * tails) / math.log(2 * edge))
    )
