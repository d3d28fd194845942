"""The stiffnesses that are tried: how freely a series' own level, trend and season may move.

Each figure is a variance, on a scale where a value's own noise is about one. Its inverse is the
penalty on that movement.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, Mask

# The parts of a series' state. A slope is steady or it passes; a recent excess fades. The heights
# of its season follow.
LEVEL, STEADY, PASSING, RECENT, SEASON = range(5)

_SLOPE_KEPT = 0.9  # of one that passes, from each step to the next
_MANY_HEIGHTS = 12
_FADED = 5.0  # how many times a recent excess falls by a factor of e, within the horizon


class _Level(NamedTuple):
    noise: float
    step: float
    recent: float


class _Trend(NamedTuple):
    steady: float
    passing: float


class _Season(NamedTuple):
    size: float
    drift: float
    swell: float = 0


@dataclass(frozen=True, eq=False)
class Stiffnesses:
    """The last axis of each array is the candidates."""

    noise: Array
    starts: Array  # for each part: how far it may be from zero at first
    steps: Array  # and how far it may move in a step; for the season, each height in a cycle
    transition: Array  # of the parts before the season
    swells: Array  # how far the season may be from zero as a smooth curve, beside that

    @classmethod
    def tried(cls, horizon: int, heights: int, ticks: int, few: bool) -> Stiffnesses:
        """For a season with so many `heights`, and series with so many `ticks`."""
        slow = 0.1 / horizon
        levels = [  # from a fixed level to a random walk
            _Level(noise=1, step=0, recent=0),
            _Level(noise=0.9, step=10 * slow, recent=0),
            _Level(noise=0.3, step=slow / 4, recent=0.7),
            _Level(noise=0.02, step=1, recent=0),
        ]
        trends = [_Trend(steady=0, passing=0), _Trend(steady=0.01, passing=0.03 * slow)]
        none, faint, marked = _Season(0, 0), _Season(0.3, drift=0.003), _Season(3, drift=0.05)
        seasons = [none, faint, marked]
        if not few:
            levels += [_Level(noise=1, step=slow, recent=0)]
            trends += [_Trend(steady=0.1, passing=0), _Trend(steady=0.1, passing=0.1)]
            seasons += [_Season(20, drift=2)]
        # Unless each height is seen often, a drift would explain a smooth season more cheaply.
        if heights >= _MANY_HEIGHTS and ticks < heights**2 / 2:
            smooth = [_Season(0.05, drift=0.003, swell=50), _Season(2, drift=0.05, swell=50)]
            seasons = [none, faint._replace(swell=50), marked] if few else seasons + smooth
        kept = np.exp(-_FADED / max(horizon, 2 * _FADED))
        transition = np.diag([1, 1, _SLOPE_KEPT, kept])
        transition[LEVEL, [STEADY, PASSING]] = 1

        every = itertools.product(levels, trends, seasons if heights else seasons[:1])
        figures = np.array([(*level, *trend, *season) for level, trend, season in every], float)
        noise, level, recent, steady, passing, size, drift, swell = figures.T
        steps = np.array([level, 0 * steady, passing, recent * (1 - kept**2) * 1.5, drift])
        settled = steps[[PASSING, RECENT]] / (1 - transition.diagonal()[PASSING:, None] ** 2)
        return cls(noise, np.array([0 * level, steady, *settled, size]), steps, transition, swell)

    @property
    def count(self) -> int:
        return len(self.noise)

    @property
    def seasonal(self) -> Mask:
        return np.asarray(self.starts[SEASON] > 0)


def reaches(transition: Array, leads: Array) -> Array:
    """What each part of a state, which is for the next tick, adds so many ticks after the last."""
    after, slope_kept = leads - 1.0, transition[PASSING, PASSING]
    passing = (1 - slope_kept**after) / (1 - slope_kept)
    return np.column_stack([1 + 0 * after, after, passing, transition[RECENT, RECENT] ** after])


def smooth_season(heights: int) -> Array:
    """The correlations between the heights of a smooth one, after the slot that is for none."""
    harmonics = np.arange(1.0, heights // 2 + 1)
    apart = np.subtract.outer(np.arange(heights), np.arange(heights))
    waves = np.cos(2 * np.pi / max(heights, 1) * apart[..., None] * harmonics)
    return np.pad(waves @ harmonics**-4.0, (1, 0))
