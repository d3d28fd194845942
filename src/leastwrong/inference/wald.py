"""Wald's test of several combinations of the coefficients at once."""

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.inference.covariance import Covariance
from leastwrong.moments.moments import Array

MOST_TESTED = 3_000
_SINGULAR = 1e-10


def joint_f(covariance: Covariance, excess: Array, combinations: Array | None = None) -> float:
    """The F statistic of these combinations, or else of the coefficients, being zero.

    They are first made orthonormal, since a curve's columns may be very alike.
    """
    if len(excess) > MOST_TESTED:
        raise LeastwrongError(
            f"A test takes up to {MOST_TESTED:,} coefficients. "
            "Use lw.compare with a fit that lacks them."
        )
    combinations = np.eye(len(excess)) if combinations is None else combinations
    factor, diagonal = covariance.inverse_gram.factor, covariance.inverse_gram.diagonal
    root = combinations @ factor
    if diagonal is not None:
        root = np.hstack([root, combinations * np.sqrt(diagonal)])
    lower = np.linalg.qr(root.T, mode="r").T
    lengths = np.linalg.norm(root, axis=1)
    if lower.shape[1] < len(lower) or (np.abs(lower.diagonal()) <= 1e-13 * lengths).any():
        raise LeastwrongError("One part of the hypothesis follows from the others. Drop it.")
    matrix = covariance.of_combinations(np.linalg.solve(lower, combinations))
    values = np.linalg.eigvalsh(matrix) if np.isfinite(matrix).all() else np.zeros(1)
    if not values[0] > _SINGULAR * values[-1]:
        raise LeastwrongError(
            "These coefficients cannot be tested together: the groups or rows are too few to give "
            "their covariance. Test fewer at once."
        )
    white = np.linalg.solve(lower, excess)
    return float(white @ np.linalg.solve(matrix, white)) / len(excess)
