"""The columns of R's `bs` and `ns`, and of a penalised curve, as piecewise polynomials."""

from functools import lru_cache
from typing import Any

import numpy as np

from leastwrong.moments.moments import Array


@lru_cache(maxsize=64)
def basis_of(family: str, degree: int, knots: tuple[float, ...]) -> Any:
    """A `PPoly` with a value for each column. The first and last knots are taken to 0 and 1."""
    placed = (np.array(knots) - knots[0]) / (knots[-1] - knots[0])
    if family == "s":
        return _straight_beyond(_by_roughness(placed))
    from scipy.interpolate import BSpline

    padded = np.pad(placed, degree, mode="edge")
    columns = np.eye(len(padded) - degree - 1)[:, 1:]  # the first would repeat the intercept
    if family == "bs":
        return _in_pieces(BSpline(padded, columns, degree), np.unique(placed))
    # A natural spline does not bend at its ends. R meets that by this rotation.
    bends = BSpline(padded, columns, degree)([0.0, 1.0], nu=2)
    columns = columns @ np.linalg.qr(bends.T, mode="complete").Q[:, 2:]
    return _straight_beyond(_in_pieces(BSpline(padded, columns, degree), np.unique(placed)))


def _in_pieces(spline: Any, breaks: Array) -> Any:
    from scipy.interpolate import PPoly
    from scipy.special import factorial

    orders = range(spline.k, -1, -1)
    return PPoly(np.array([spline(breaks[:-1], nu=k) / factorial(k) for k in orders]), breaks)


def _straight_beyond(pieces: Any) -> Any:
    from scipy.interpolate import PPoly

    before, after = np.zeros((2, len(pieces.c), 1, pieces.c.shape[2]))
    before[-2:, 0] = pieces(0.0, nu=1), pieces(0.0) - pieces(0.0, nu=1)
    after[-2:, 0] = pieces(1.0, nu=1), pieces(1.0)
    return PPoly(np.hstack([before, pieces.c, after]), np.array([-1, *pieces.x, 2]))


def _by_roughness(knots: Array) -> Any:
    """A line, and then natural cubics whose squared coefficients add up to the curve's roughness.

    That is the integral of its squared second derivative, which runs straight from knot to knot.
    """
    from scipy.interpolate import PPoly

    gaps = np.diff(knots)
    beside = np.diag(gaps[1:-1] / 6, 1)
    roughness = np.diag((gaps[:-1] + gaps[1:]) / 3) + beside + beside.T
    bends = np.pad(np.linalg.inv(np.linalg.cholesky(roughness)).T, ((1, 1), (1, 0)))
    curves = PPoly(np.array([np.diff(bends, axis=0) / gaps[:, None], bends[:-1]]), knots)
    curves = curves.antiderivative(2)
    slopes = -curves(1.0)  # so that each ends where it starts
    slopes[0] = 1
    curves.c[-2] += slopes
    curves.c[-1] += np.outer(knots[:-1], slopes)
    return curves
