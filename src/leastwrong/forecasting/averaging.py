"""Average the stiffnesses by their misses so far.

An average of such fits is one itself: a level, two slopes, a recent excess and a season.
"""

import math

import numpy as np

from leastwrong.forecasting.recursion import Recursion
from leastwrong.forecasting.state import FilterState
from leastwrong.forecasting.stiffness import SEASON, Stiffnesses
from leastwrong.moments.moments import Array, Mask

_SEASON_EVIDENCE = 3.0  # log likelihood, without which a series has no season of its own
# Misses one tick ahead favour a level that is too quick to extend. So their likelihood counts
# only in part, and for no more than so many ticks. The misses at the horizon do the rest.
_LIKELIHOOD, _TELLING_TICKS, _SHORT = 0.25, 150, 4
_SHARPNESS = 4.0  # of the weights in those misses, times the root of how many horizons they span
_OWN, _POOLED = 0.5, 2.0  # the parts that a series and the others play in its weights
_VETO = 30.0  # the most that one series can count against a stiffness for the others


def averaged(
    recursion: Recursion, losses: Array, ticks: int, horizon: int, shapes: int
) -> FilterState:
    """`losses` add up the typical misses over the horizon, from so many `ticks` of time.

    They are not squared, or one jump in the level would decide for good.
    """
    tried, groups = recursion.tried, recursion.groups

    def by_shape(values: Array) -> Array:
        return values.reshape(*values.shape[:-1], shapes, -1)

    counts = by_shape(np.broadcast_to(recursion.counts[groups], losses.shape[1:]))
    likelihoods = by_shape(recursion.log_likelihoods())
    is_barred = tried.seasonal[:, None, None] & ~_has_season(likelihoods, tried)
    scores = _LIKELIHOOD * likelihoods * np.minimum(1, _TELLING_TICKS / (counts + 1))
    scores *= min(1, _SHORT / horizon)
    scores -= _SHARPNESS * math.sqrt(ticks / horizon) * np.log(by_shape(losses) + 1e-10)
    shares = _shares(np.where(is_barred, -np.inf, _pooled(scores))).reshape(losses.shape)

    # The variances are those of the stiffnesses that describe each series best.
    likelihoods = np.where(is_barred, -np.inf, likelihoods)
    noise = _shares(likelihoods).reshape(losses.shape) * recursion.noise
    return FilterState(
        transition=tried.transition,
        parts=by_shape((recursion.states * shares).sum(axis=1)),
        covariances=by_shape((recursion.covariances[:, :SEASON][..., groups] * noise).sum(axis=2)),
        steps=by_shape(recursion.steps[..., 0] @ noise),
        next_variances=by_shape((recursion.next_variances()[:, groups] * noise).sum(axis=0)),
        counts=counts.copy(),
        log_likelihoods=likelihoods.max(axis=0),
    )


def _pooled(scores: Array) -> Array:
    """A lone series keeps its own. Among many, each leans to what suits the others."""
    together = np.maximum(scores - scores.max(axis=0), -_VETO).mean(axis=2, keepdims=True)
    among_many, others = _OWN * scores + _POOLED * together, 1 - 1 / scores.shape[2]
    return np.asarray(scores + others * (among_many - scores))


def _has_season(likelihoods: Array, tried: Stiffnesses) -> Mask:
    """By the evidence of a series itself, or of all of them together."""
    seasonal, plain = likelihoods[tried.seasonal], likelihoods[~tried.seasonal]
    if not len(seasonal):
        return np.zeros(plain.shape[1:], bool)
    own = seasonal.max(axis=0) - plain.max(axis=0) - math.log(plain.shape[2])
    # Each level and trend comes with each season in turn.
    kinds = likelihoods.reshape(len(plain), -1, *plain.shape[1:]).max(axis=0).sum(axis=2)
    together = kinds[1:].max(axis=0) - kinds[0]
    return np.asarray(np.maximum(own, together[:, None]) > _SEASON_EVIDENCE)


def _shares(scores: Array) -> Array:
    weights = np.exp(scores - scores.max(axis=0))
    return np.asarray(weights / weights.sum(axis=0))
