"""The loop around every rule: the trace, the step limit, and the checks for the two ends."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.solvers.descent.rules import Steps

_TRACED_STEPS = 20_000
_TRACED_CELLS = 2_000_000
_PATIENCE = 25  # steps without progress, once at the minimum
_RUNAWAY = 1e6  # times the starting loss


class Point(NamedTuple):
    """One step. Losses are for the rescaled target."""

    step: int
    loss: float
    gradient: float
    coefficients: Array
    excess: float  # of the loss over its minimum, at most
    tolerance: float  # the excess that counts as the minimum: free of units, as it is relative


@dataclass
class Run:
    """Every `stride`-th point is kept, and the last. The stride doubles as the trace fills."""

    points: list[Point] = field(default_factory=list)
    stride: int = 1
    outcome: str = "step_limit"
    least: float | None = None  # the minimum, where it is known
    rate: float | None = None
    rate_limit: float | None = None
    steps_needed: float | None = None
    stalled: bool = False

    def record(self, point: Point) -> None:
        if self.points and self.points[-1].step % self.stride:
            self.points.pop()
        if len(self.points) > min(_TRACED_STEPS, max(8, _TRACED_CELLS // len(point.coefficients))):
            self.points, self.stride = self.points[::2], self.stride * 2
        self.points.append(point)


def drive(
    steps: Steps,
    measure: Callable[[int, Array, Array], Point],
    most: int,
    run: Run,
    polish: float = 1.0,
    watch: Callable[[Point], object] | None = None,
) -> Run:
    """Follow `steps`. Past the tolerance, go on to `polish` times it while there is progress."""
    unstable = run.rate is not None and run.rate_limit is not None and run.rate >= run.rate_limit
    best, stale, stopped, reached = math.inf, 0, False, False
    with np.errstate(over="ignore", invalid="ignore"):
        for step, (theta, gradient) in enumerate(steps):
            point = measure(step, theta, gradient)
            if not math.isfinite(point.loss + point.gradient):
                run.outcome = "diverged"
                return run
            # With no rate the loss can only fall, so a rise means that the digits have run out.
            if (
                step
                and run.rate is None
                and point.loss > run.points[-1].loss * (1 + 1e-6) + point.tolerance
            ):
                run.stalled = True
                break
            run.record(point)
            best, stale = (point.excess, 0) if point.excess < 0.99 * best else (best, stale + 1)
            stopped = watch is not None and bool(watch(point))
            reached = point.excess <= point.tolerance
            finished = reached and (point.excess <= polish * point.tolerance or stale > _PATIENCE)
            runaway = unstable and point.loss > _RUNAWAY * run.points[0].loss
            if finished or runaway or stopped or step == most:
                break
    if reached:
        run.outcome = "converged"
    elif unstable and step:
        run.outcome = "diverged"
    else:
        run.outcome, run.steps_needed = "stopped" if stopped else "step_limit", _at_this_pace(run)
    return run


def _at_this_pace(run: Run) -> float | None:
    """How many more steps reach the minimum, at the pace of the second half of the run."""
    middle, last = run.points[(len(run.points) - 1) // 2], run.points[-1]
    if run.stalled or not 0 < last.tolerance < last.excess < middle.excess:
        return None
    pace = math.log(middle.excess / last.excess) / (last.step - middle.step)
    return math.log(last.excess / last.tolerance) / pace if pace else None


def tolerance(loss: float, variance: float) -> float:
    """Twelve digits of the loss or, for an exact fit, of the target's spread."""
    return 1e-12 * loss + 1e-24 * variance
