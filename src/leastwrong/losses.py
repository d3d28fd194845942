"""RSS, MSE and RMSE of any predictions, right wherever the true value fits in a float64."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leastwrong.errors import LeastwrongError
from leastwrong.tables.arrays import as_numbers

_PART = 65_536  # values at a time: the copies stay in the cache


def rss(actual: ArrayLike, predicted: ArrayLike) -> float:
    """The sum of the squared misses.

    >>> rss([1, 2, 3], [1, 2, 5])
    4.0
    """
    squares, exponent, _ = _sum_of_squares(actual, predicted)
    return _times_two_to(squares, 2 * exponent)


def mse(actual: ArrayLike, predicted: ArrayLike) -> float:
    """The mean of the squared misses."""
    squares, exponent, count = _sum_of_squares(actual, predicted)
    return _times_two_to(squares / count, 2 * exponent)


def rmse(actual: ArrayLike, predicted: ArrayLike) -> float:
    """The typical miss: the root of the mean of the squared misses."""
    squares, exponent, count = _sum_of_squares(actual, predicted)
    return _times_two_to(math.sqrt(squares / count), exponent)


def _times_two_to(value: float, exponent: int) -> float:
    try:
        return math.ldexp(value, exponent)
    except OverflowError:
        return math.inf


def _sum_of_squares(actual: ArrayLike, predicted: ArrayLike) -> tuple[float, int, int]:
    """The sum for the misses over 2**exponent, that exponent, and how many misses there are."""
    a, b = as_numbers(actual, "actual"), as_numbers(predicted, "predicted")
    if a.shape != b.shape or not a.size:
        raise LeastwrongError(
            f"actual has shape {a.shape} and predicted has shape {b.shape}. Give one prediction "
            "for each of one or more values; ravel() turns a column into a flat array."
        )
    a, b = a.reshape(-1), b.reshape(-1)
    with np.errstate(all="ignore"):
        parts = [_part(a[at : at + _PART], b[at : at + _PART]) for at in range(0, a.size, _PART)]
    top = max((exponent for squares, exponent in parts if squares), default=0)
    return (
        math.fsum(math.ldexp(squares, 2 * (exponent - top)) for squares, exponent in parts),
        top,
        a.size,
    )


def _part(a: NDArray[Any], b: NDArray[Any]) -> tuple[float, int]:
    residuals, halved = _difference(a, b), 0
    squares = float(np.einsum("i,i->", residuals, residuals))
    if 1e-250 < squares < 1e250:
        return squares, 0
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        raise LeastwrongError(
            "Some of the values are blank (NaN) or infinite. Leave those rows out first."
        )
    if np.isinf(residuals).any():
        residuals, halved = _difference(a / 2, b / 2), 1
    exponent = math.frexp(np.abs(residuals).max())[1]
    residuals = np.ldexp(residuals, -exponent)
    return float(residuals @ residuals), exponent + halved


def _difference(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.float64]:
    """Integers of 64 bits do not fit a float, so their last bits are subtracted apart."""
    if not any(x.dtype.kind in "iu" and x.dtype.itemsize == 8 for x in (a, b)):
        return np.asarray(np.subtract(a, b, dtype=np.float64))
    lows = [
        x & 2047 if x.dtype.kind in "iu" and x.dtype.itemsize == 8 else np.uint8(0) for x in (a, b)
    ]
    return np.asarray(
        np.subtract(a - lows[0], b - lows[1], dtype=float)
        + np.subtract(lows[0], lows[1], dtype=float)
    )
