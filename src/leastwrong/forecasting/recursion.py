"""Penalised least squares for each series' level, trend and season, one tick at a time.

This is the Kalman filter. After any tick, its state is the fit to the values so far and to no
later one, so a single run gives every forward test. All the stiffnesses run side by side.
"""

import numpy as np

from leastwrong.forecasting.stiffness import LEVEL, RECENT, SEASON, Stiffnesses, smooth_season
from leastwrong.moments.moments import Array, Indices

_UNKNOWN_LEVEL = 1e6
_WILD = 4.0  # deviations: a lone value that is further out counts as if it were this far
_TOO_FEW_TO_JUDGE = 12  # values
_WAITING = 10  # ticks


def _zeros(parts: int, stiffnesses: int, series: int) -> Array:
    """The longer of the last two axes is innermost in memory, since short loops are slow."""
    if series < stiffnesses:
        return np.zeros((parts, series, stiffnesses)).swapaxes(1, 2)
    return np.zeros((parts, stiffnesses, series))


def _flat(values: Array) -> Array:
    """A view of such an array, with a line for each part."""
    return values.ravel(order="K").reshape(len(values), -1)


class _SeasonCovariances:
    """Between the heights of a season. A tick changes all of this matrix, but needs only a line of
    it. So the changes wait, and several are then made in one product.
    """

    def __init__(self, slots: int, tried: Stiffnesses, groups: int) -> None:
        starts = tried.starts[SEASON]
        self.grown = starts[:, None].copy()  # on the diagonal, by stiffness
        self._settled = np.zeros((len(starts), groups, slots, slots))
        if tried.swells.any():
            self._settled += tried.swells[:, None, None, None] * smooth_season(slots - 1)
        waiting = _zeros(2 * _WAITING * slots, len(starts), groups)
        self._gains, self._shared = waiting.reshape(2, _WAITING, slots, len(starts), groups)
        self._count = 0

    def line(self, slot: int) -> Array:
        gains, shared = self._gains[: self._count, slot], self._shared[: self._count]
        line: Array = np.einsum("kcg,kicg->icg", gains, shared)
        np.subtract(self._settled[:, :, slot].transpose(2, 0, 1), line, out=line)
        line[slot] += self.grown
        return line

    def diagonal(self) -> Array:
        gains, shared = self._gains[: self._count], self._shared[: self._count]
        settled = np.einsum("cgii->icg", self._settled)
        return np.asarray(settled - (gains * shared).sum(axis=0) + self.grown)

    def lessen(self, gains: Array, shared: Array) -> None:
        """By the outer product of these."""
        self._gains[self._count], self._shared[self._count] = gains, shared
        self._count = (self._count + 1) % _WAITING
        if not self._count:
            left, right = self._gains.transpose(2, 3, 1, 0), self._shared.transpose(2, 3, 0, 1)
            self._settled -= left.copy() @ right.copy()


class Recursion:
    """States are by part, stiffness and series. Their covariances depend only on where a series has
    values, so series with the same weights are a group that shares them.
    """

    def __init__(
        self,
        tried: Stiffnesses,
        slots: int,
        groups: Indices,
        weights: Array,
        firsts: Array,
        noise_window: float,
    ) -> None:
        """`weights` are by tick and group, with zero for a gap. `firsts` are the first values."""
        self.tried, self._tick = tried, 0
        size, count = SEASON + slots, int(groups.max()) + 1
        self.groups: Indices | slice = groups if count > 1 else slice(None)
        self.states = _zeros(size, tried.count, len(groups))
        self.states[LEVEL] = firsts
        # Between the parts before the season and all the parts. The rest are the season's own.
        crossings = _zeros(SEASON * size, tried.count, count)
        self.covariances = crossings.reshape(SEASON, size, tried.count, count)
        self._diagonal, self._shared = crossings[:: size + 1], _zeros(size, tried.count, count)
        self._diagonal += tried.starts[:SEASON, :, None]
        self._diagonal[LEVEL] = _UNKNOWN_LEVEL
        self._season = _SeasonCovariances(slots, tried, count)
        self.steps = tried.steps[:, :, None].copy()
        self.steps[SEASON] /= slots
        self._moving = (  # views of what the transition changes, with its parts second last
            _flat(self.states[:SEASON]),
            _flat(crossings).reshape(SEASON, -1),
            _flat(crossings).reshape(SEASON, size, -1)[:, :SEASON],
        )

        self._weights, self._gaps = weights, 1.0 * (weights == 0)
        self._counts = np.vstack([np.zeros(count), np.cumsum(weights > 0, axis=0)])
        self._rates = (weights > 0) / self._counts[:-1].clip(1, noise_window)
        [self.log_precisions] = _zeros(1, tried.count, count)
        # Of the misses one tick ahead, over their variances: the sum, and the recent mean.
        self.squares, self.noise = _zeros(2, tried.count, len(groups))
        self.was_wild = np.zeros_like(self.squares, bool)

    @property
    def counts(self) -> Array:
        """Of the values seen, by group."""
        return np.asarray(self._counts[self._tick])

    def see(self, values: Array, slot: int) -> None:
        """The next tick, with a value for each series."""
        states, covariances, season = self.states, self.covariances, SEASON + slot
        weights = self._weights[self._tick]
        # The covariance of each part with the value.
        shared = np.add(covariances[LEVEL], covariances[RECENT], out=self._shared)
        shared[:SEASON] += covariances[:, season]
        shared[SEASON:] += self._season.line(slot)
        variance = shared[LEVEL] + shared[RECENT] + shared[season]
        precisions = weights / (weights * variance + self.tried.noise[:, None])
        misses = values - (states[LEVEL] + states[RECENT] + states[season])
        self._measure(misses, precisions)

        gains = shared * precisions
        states += gains[..., self.groups] * misses
        covariances -= gains[:SEASON, None] * shared
        self._season.lessen(gains[SEASON:], shared[SEASON:])
        self._move_on()

    def _measure(self, misses: Array, precisions: Array) -> None:
        """Tames the wild `misses`. The second in a row is no accident, and counts in full."""
        squares = misses * misses * precisions[:, self.groups]
        limits = _WILD**2 * self.noise
        if np.count_nonzero(wild := squares > limits):
            wild &= ~self.was_wild & (self.counts > _TOO_FEW_TO_JUDGE)[self.groups]
            misses[wild] *= np.sqrt(limits[wild] / squares[wild])
            squares[wild] = limits[wild]
        self.was_wild = wild
        self.squares += squares
        self.log_precisions += np.log(precisions + self._gaps[self._tick])
        self.noise += (squares - self.noise) * self._rates[self._tick, self.groups]

    def _move_on(self) -> None:
        for moving in self._moving:
            moving[:] = self.tried.transition @ moving
        self._diagonal += self.steps[:SEASON]
        self._season.grown += self.steps[SEASON]
        self._tick += 1

    def levels(self, reach: Array) -> Array:
        """By lead, stiffness and series, from what each part adds at each lead."""
        levels = np.empty_like(self.states, shape=(len(reach), *self.states.shape[1:]))
        np.matmul(reach, self._moving[0], out=_flat(levels))
        return levels

    def log_likelihoods(self) -> Array:
        """Of the values so far, at the size of noise that suits each stiffness and series."""
        count = np.maximum(self.counts - 1, 1)[self.groups]
        spread = count * np.log(self.squares / count + 1e-20)
        return np.asarray((self.log_precisions[:, self.groups] - spread) / 2)

    def next_variances(self) -> Array:
        """The variance of the next value, over its noise, in an average part of the season."""
        own = self.covariances[LEVEL] + self.covariances[RECENT]
        seasonal = np.median(self._season.diagonal() + 2 * own[SEASON:], axis=0)
        return np.asarray(own[LEVEL] + own[RECENT] + seasonal + self.tried.noise[:, None])
