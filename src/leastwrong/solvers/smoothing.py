"""Penalties on the roughness of curves, chosen by REML from the cross-products alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leastwrong.moments.moments import Indices
from leastwrong.solvers.penalised import solve_ridged, with_added
from leastwrong.solvers.system import Solution, System

_MOST_STEPS = 200
_SETTLED = 1e-5  # the change in a curve's degrees of freedom
_LOOSEST, _STIFFEST = 1e-12, 1e8  # times the squares of a curve's columns


def solve_smoothed(system: System, curves: Sequence[Indices], observations: float) -> Solution:
    """Each curve's columns share a penalty on their squared coefficients.

    It is found by the update of Fellner and Schall (Wood and Fasiolo, 2017).
    """
    sizes = np.array([system.squares[places].sum() for places in curves]) + 1e-300
    penalties, before = 1e-3 * sizes, np.zeros(len(curves))
    for _ in range(_MOST_STEPS):
        added = np.zeros(system.size)
        for places, penalty in zip(curves, penalties, strict=True):
            added[places] = penalty
        solution = solve_ridged(with_added(system, added), added)
        assert solution.inverse_gram is not None
        freedom = 1 - added * solution.inverse_gram.variances()
        dofs = np.array([freedom[places].sum() for places in curves])
        if np.abs(dofs - before).max() < _SETTLED:
            break
        noise = float(solution.rss[0]) / max(observations - solution.rank, 1)
        squares = np.array([np.sum(solution.coefficients[places] ** 2) for places in curves])
        wanted = noise * dofs / np.maximum(squares, 1e-200)
        penalties, before = wanted.clip(_LOOSEST * sizes, _STIFFEST * sizes), dofs
    return replace(solution, bend_dofs=tuple(dofs.tolist()))
