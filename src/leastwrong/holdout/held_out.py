"""What a test on unseen rows finds.

Every test scores the rows that `predict` would answer after a fit of the rows learned from, and
counts those that it would refuse.
"""

from dataclasses import dataclass
from typing import NamedTuple

from leastwrong.moments.moments import Array, Mask
from leastwrong.moments.rows import Rows
from leastwrong.splits.split import Split

_MOST_NAMED = 3


@dataclass(frozen=True)
class Refused:
    count: int = 0
    positions: tuple[int, ...] = ()  # of the first few

    @classmethod
    def among(cls, rows: Rows, refused: Mask) -> Refused:
        return cls(int(refused.sum()), tuple(rows.positions[refused][:_MOST_NAMED].tolist()))

    def __add__(self, other: Refused) -> Refused:
        return Refused(self.count + other.count, (self.positions + other.positions)[:_MOST_NAMED])


class HeldOut(NamedTuple):
    """Errors are in the target's own units, and None where there is none."""

    split: Split | None = None  # None if no test was asked for
    rmse: float | None = None
    baseline_rmse: float | None = None  # of guessing the average, on the same rows
    residuals: Array | None = None  # of the sample's rows, for the ranges; NaN where there is none
    refused: Refused = Refused()
    far_row: int | None = None  # the position of a far-out row that makes most of the miss


@dataclass(frozen=True)
class DegreeTried:
    degree: int
    rmse: float | None
    holdout_rmse: float | None
