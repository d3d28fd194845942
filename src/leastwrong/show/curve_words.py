"""A curve in a few words: "flat up to 30, then +1,400 per unit"."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.terms.measure import Measure

NO_EFFECT = "no effect"
_TAIL = 0.01  # of the rows at each end, which are too few to speak for
_MOST_CORNERS = 24  # that are tried
# The share of the curve's variance that one, two and three straight stretches may miss.
_CLOSE_ENOUGH = (0.03, 0.05, 0.2)
_FLAT = 0.08  # of the curve's whole rise
_TURN = 0.15
_YEARS = 1_500, 2_200


@dataclass(frozen=True)
class Curve:
    x: Array
    y: Array
    usage: Array
    measure: Measure  # of x
    change: Callable[[float], str]  # an amount of y, with its sign

    def words(self, rise: float | None = None) -> str:
        """A stretch is flat if it moves little against `rise`, by default the curve's own."""
        shares = self.usage.cumsum() / self.usage.sum()
        first, last = np.searchsorted(shares, [_TAIL, 1 - _TAIL]).tolist()
        if last - first < 2:
            first, last = 0, len(self.x) - 1
        y = self.y[first : last + 1]
        if np.ptp(y) <= _FLAT * (rise := rise or float(np.ptp(y))):
            return NO_EFFECT
        places = self._corners(first, last)
        if places is None:
            lowest, highest = (self._at(first + int(k)) for k in (y.argmin(), y.argmax()))
            size = self.change(float(np.ptp(y)))
            return f"up and down: {size} from its lowest, at {lowest}, to its highest, at {highest}"
        return self._turn(first, last, places, rise) or self._stretches(places, rise)

    def _corners(self, first: int, last: int) -> tuple[int, ...] | None:
        """The ends of the fewest straight stretches that follow it."""
        within = slice(first, last + 1)
        x, usage = self.x[within], self.usage[within] / self.usage[within].sum()
        y = (self.y[within] - self.y[first]) / np.ptp(self.y[within])

        def miss(places: tuple[int, ...]) -> float:
            left = y - np.interp(x, x[list(places)], y[list(places)])
            return float(usage @ (left - usage @ left) ** 2)

        inner = np.unique(np.linspace(1, len(x) - 2, _MOST_CORNERS).round().astype(int)).tolist()
        variance = usage @ (y - usage @ y) ** 2
        for count, allowed in enumerate(_CLOSE_ENOUGH[: len(x) - 1]):
            best = min(((0, *each, len(x) - 1) for each in combinations(inner, count)), key=miss)
            if miss(best) <= allowed * variance:
                return tuple(first + place for place in best)
        return None

    def _turn(self, first: int, last: int, places: tuple[int, ...], rise: float) -> str | None:
        """For a curve that falls and then rises, or the reverse."""
        moves = np.diff(self.y[list(places)])
        signs = np.sign(moves[np.abs(moves) > _TURN * rise])
        if np.count_nonzero(np.diff(signs)) != 1:
            return None
        turn = first + int((self.y[first : last + 1] * signs[0]).argmax())
        if not first < turn < last:
            return None
        return (
            f"{'highest' if signs[0] > 0 else 'lowest'} at {self._at(turn)}; "
            f"up to there {self._slope(first, turn)}, and above that {self._slope(turn, last)}"
        )

    def _stretches(self, places: tuple[int, ...], rise: float) -> str:
        spans = list(pairwise(places))
        flat = [abs(self.y[b] - self.y[a]) < _FLAT * rise and len(spans) > 1 for a, b in spans]
        said = [
            "flat" if is_flat else self._slope(*span)
            for span, is_flat in zip(spans, flat, strict=True)
        ]
        ended = [
            f"{words} up to {self._at(end)}"
            for words, end in zip(said[:-1], places[1:], strict=False)
        ]
        return ", then ".join([*ended, said[-1]])

    def _at(self, place: int) -> str:
        low, high = np.interp([0.1, 0.9], self.usage.cumsum() / self.usage.sum(), self.x)
        value = self.measure.value(float(self.x[place]), (high - low) / 4 or None)
        if _YEARS[0] <= self.x[0] and self.x[-1] <= _YEARS[1] and not self.measure.unit:
            value = value.replace(",", "")
        return f"{value} {self.measure.word}".rstrip()

    def _slope(self, start: int, end: int) -> str:
        slope = float((self.y[end] - self.y[start]) / (self.x[end] - self.x[start]))
        size, step = self.measure.step(float(self.x[-1] - self.x[0]), slope)
        if self.x[end] - self.x[start] < size <= (self.x[-1] - self.x[0]) / 2:  # a jump
            return f"{self.change(float(self.y[end] - self.y[start]))} in all"
        return f"{self.change(slope * size)} per {step}"
