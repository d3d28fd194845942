"""How far from its prediction a new row may fall."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from leastwrong.moments.moments import Array

_TAILS = np.array([1e-4, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.35])
SHARES = np.concatenate([_TAILS, [0.5], 1 - _TAILS[::-1]])


@dataclass(frozen=True, eq=False)
class Ranges:
    """On the scale that was fitted, shifted and rescaled.

    "classical" is the t interval. "scaled" is a t interval whose scale is the held-out miss.
    "by_size" holds quantiles of held-out residuals, for bins of small to large predictions.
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
        by_bin = np.array([np.interp(at, _logit(SHARES), row) for row in self.quantiles])
        if (beyond := abs(at) / _logit(SHARES[-1])) > 1:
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

    def moved(self, stretch: float, move: float) -> Ranges:
        """For a target that is `stretch` times this one, plus `move`."""
        centres = None if self.centres is None else self.centres * stretch + move
        quantiles = None if self.quantiles is None else self.quantiles * stretch
        return replace(self, sigma=self.sigma * stretch, centres=centres, quantiles=quantiles)

    def deviations(self, predictions: Array) -> Array:
        """Of the misses of ordinary rows with these predictions."""
        if self.centres is None or self.quantiles is None:
            return np.full(len(predictions), self.sigma)
        shares = np.diff([0, *(SHARES[1:] + SHARES[:-1]) / 2, 1])
        return np.asarray(np.interp(predictions, self.centres, np.sqrt(self.quantiles**2 @ shares)))


def _logit(share: Array) -> Array:
    return np.log(share / (1 - share))
