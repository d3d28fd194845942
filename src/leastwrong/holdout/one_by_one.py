"""Leave-one-out: each row is predicted by the fit of all the others, through an exact shortcut."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leastwrong.holdout import refusals
from leastwrong.holdout.held_out import HeldOut, Refused
from leastwrong.holdout.lone_rows import exceptional_squares, exceptions_for
from leastwrong.inference.residuals import Residuals
from leastwrong.moments.moments import Array, Mask
from leastwrong.moments.rows import Rows
from leastwrong.problems.options import Method
from leastwrong.problems.problem import Estimate, Problem
from leastwrong.terms.target import Target


@dataclass(frozen=True)
class LeftOutSums:
    # Over the rows that would be answered: the squares of their left-out residuals, `exceptions`
    # aside; those of the average's; and their weight.
    squares: Array
    refused: Refused
    exceptions: list[Rows]  # for which the shortcut is wrong

    def __add__(self, other: LeftOutSums) -> LeftOutSums:
        exceptions = self.exceptions + other.exceptions
        return LeftOutSums(self.squares + other.squares, self.refused + other.refused, exceptions)


@dataclass(frozen=True)
class LeaveOneOut:
    """Adds up a part of the rows. It holds no table, so that Dask can send it to a worker."""

    target: Target
    smear: float
    mean: float  # of the target's own values
    weight: float  # of all the rows
    refuses: refusals.Refusals | None
    is_exception: Callable[[Residuals], Mask]
    refits: bool  # if not, an exception is taken as refused

    @classmethod
    def of(cls, problem: Problem, estimate: Estimate, smear: float) -> LeaveOneOut:
        totals, exceptions = problem.totals, exceptions_for(problem, estimate)
        refuses = refusals.one_by_one(problem)
        return cls(
            problem.plan.target,
            smear,
            totals.own_mean(),
            totals.weight,
            refuses,
            exceptions,
            problem.refits,
        )

    def sums(self, residuals: Residuals) -> LeftOutSums:
        rows, refused, exceptions = residuals.rows, Refused(), []
        weights, exceptional = rows.each_weight, self.is_exception(residuals)
        refusing = self.refuses(rows) if self.refuses else np.zeros(len(rows), bool)
        if (refusing := refusing if self.refits else refusing | exceptional).any():
            weights, refused = np.where(refusing, 0, weights), Refused.among(rows, refusing)
        answered = weights > 0
        if exceptional.any() and len(apart := np.flatnonzero(exceptional & answered)):
            exceptions.append(rows.take(apart))
        own = self.target.own_residuals(rows, residuals.left_out, self.smear)
        own = np.where(answered & ~exceptional, own, 0)
        share_left = np.maximum(1 - residuals.leaving / self.weight, 1e-300)
        flat = (self.target.own_values(rows) - self.mean) / share_left
        squares = np.array([own * own @ weights, flat * flat @ weights, weights.sum()])
        return LeftOutSums(squares, refused, exceptions)


def one_by_one(
    problem: Problem, estimate: Estimate, asked: Method, smear: float, sums: LeftOutSums
) -> HeldOut:
    squares, flat, weight = sums.squares.tolist()
    if not weight:
        return HeldOut(problem.split, refused=sums.refused)
    far_row = None
    if sums.exceptions:
        by_row = exceptional_squares(problem, estimate, asked, smear, sums.exceptions)
        squares += sum(by_row.values())
        far_row = next((row for row, own in by_row.items() if own > 0.9 * squares), None)
    rmse, baseline_rmse = problem.rmse(squares / weight), problem.rmse(flat / weight)
    return HeldOut(problem.split, rmse, baseline_rmse, None, sums.refused, far_row)
