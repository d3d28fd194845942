"""What a chart is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from leastwrong.moments.moments import Array

# Okabe and Ito's colours, which stay distinct under colour blindness. Rows are blue, the model
# is vermilion, guides are grey, and the levels of a category take the series in turn.
COLOURS = {"rows": "#0072b2", "model": "#d55e00", "guide": "#8a8f98"} | {
    f"series{k}": colour
    for k, colour in enumerate(("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"))
}
SERIES = len(COLOURS) - 3


@dataclass(frozen=True, eq=False)
class Mark:
    """A band, sticks and bars reach from `y` to `top`. A "tag" writes its label at its point."""

    kind: Literal["dots", "line", "dashes", "thin", "band", "sticks", "bars", "tag"]
    colour: str
    x: Array
    y: Array
    top: Array | None = None
    label: str = ""

    @property
    def dot(self) -> tuple[float, float]:
        """The width in pixels and the opacity that suit this many dots."""
        count = len(self.x)
        return (9, 0.95) if count <= 60 else (6, 0.6) if count <= 700 else (4, 0.4)


@dataclass(frozen=True)
class Axis:
    """`unit` is as in `Measure`, or "count" for whole numbers."""

    label: str
    low: float
    high: float
    unit: str = ""
    log: bool = False
    names: tuple[str, ...] = ()  # of the places 0, 1, 2 and so on, on an axis of levels

    @classmethod
    def of_levels(cls, label: str, names: Sequence[str]) -> Axis:
        return cls(label, -0.6, len(names) - 0.4, names=tuple(names))

    @classmethod
    def around(cls, label: str, *values: ArrayLike, unit: str = "", log: bool = False) -> Axis:
        """With a margin beyond the finite values."""
        every = np.concatenate([np.ravel(part) for part in values]).astype(float)
        every = np.log(every[every > 0]) if log else every
        every = every[np.isfinite(every)]
        low, high = (float(every.min()), float(every.max())) if len(every) else (0.0, 0.0)
        margin = high / 25 - low / 25
        if margin <= 1e-13 * abs(high):
            margin = abs(high) / 10 or 1.0
        ends = np.array([low - margin, high + margin])
        low, high = (np.exp(ends.clip(-700, 700)) if log else ends.clip(-1.7e308, 1.7e308)).tolist()
        return cls(label, low, high, unit, log)

    def shares(self, values: Array) -> Array:
        """How far along the axis each value is, from 0 to 1."""
        ends = np.array([self.low, self.high])
        with np.errstate(all="ignore"):
            (low, high), values = (np.log(ends), np.log(values)) if self.log else (ends, values)
            return np.asarray((values / 2 - low / 2) / (high / 2 - low / 2))


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str  # how to read it
    x: Axis
    y: Axis
    marks: list[Mark]
