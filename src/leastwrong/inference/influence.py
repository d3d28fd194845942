"""The rows that stand out: by their leverage, or by how hard they pull on the fit."""

from dataclasses import dataclass

import numpy as np

from leastwrong.inference.residuals import Residuals

_MOST_NAMED = 5
# A row drives the fit beyond either of these.
_COOKS_DISTANCE = 0.5
_SHARE_OF_RSS = 0.1


@dataclass(frozen=True)
class Influence:
    leverage: float  # the largest for a weight of one, lone rows aside
    drivers: list[tuple[float, int]]  # how hard a row pulls, and its position; the hardest first

    def __add__(self, other: Influence) -> Influence:
        drivers = sorted(self.drivers + other.drivers, reverse=True)[:_MOST_NAMED]
        return Influence(max(self.leverage, other.leverage), drivers)


def influence_of(rss: float, rank: float, dof: float, residuals: Residuals) -> Influence:
    lone = residuals.lone
    leverage = residuals.unit_leverage[~lone] if lone.any() else residuals.unit_leverage
    drivers = _drivers(rss, rank, dof, residuals) if dof >= 3 and rss else []
    return Influence(float(leverage.max(initial=0)), drivers)


def _drivers(rss: float, rank: float, dof: float, residuals: Residuals) -> list[tuple[float, int]]:
    """Rows that are far off the fit of the others, and move it or its error a lot."""
    share_of_rss = residuals.values * residuals.left_out * (residuals.leaving / rss)
    # A studentised residual this large has about one chance in a hundred in a clean table.
    odd = (4.5 + 14 / dof) ** 2
    suspects = np.flatnonzero(share_of_rss > odd / (odd + dof - 1))
    if not len(suspects):
        return []
    share_of_rss, leverage = share_of_rss[suspects], residuals.leverage[suspects]
    cooks_distance = share_of_rss * leverage / (1 - leverage) * dof / max(1, rank)
    pulls = np.maximum(cooks_distance / _COOKS_DISTANCE, share_of_rss / _SHARE_OF_RSS)
    found = zip(pulls.tolist(), residuals.rows.positions[suspects].tolist(), strict=True)
    return sorted((pair for pair in found if pair[0] > 1), reverse=True)[:_MOST_NAMED]
