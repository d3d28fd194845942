"""Take the rate and momentum from the bowl's curvature, and run the chosen rule."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.solvers.descent import rules
from leastwrong.solvers.descent.bowl import Bowl
from leastwrong.solvers.descent.driver import Point, Run, drive
from leastwrong.solvers.descent.settings import Descent

if TYPE_CHECKING:
    from leastwrong.solvers.descent.batches import Batches

DEFAULT_STEPS = 10_000


class Course(NamedTuple):
    steps: rules.Steps
    rate: float | None
    rate_limit: float


def set_course(
    bowl: Bowl, settings: Descent, start: Array | None, batches: Callable[[], Batches]
) -> Course:
    theta = np.zeros(len(bowl.free)) if start is None else bowl.settings_for(start)
    flattest, steepest = bowl.extremes
    rate, limit = settings.rate, 2 / steepest
    if settings.rule == "conjugate" or not len(theta):
        steps = rules.conjugate(bowl, theta)
    elif settings.rule == "plain":
        rate = rate or min(2 / (steepest + flattest), 0.9 * limit)
        steps = rules.plain(bowl, theta, rate)
    elif settings.rule == "momentum":
        # The best rate on paper is at the very edge of stability. Half of that costs little.
        rate = rate or min(4 / (math.sqrt(steepest) + math.sqrt(flattest)) ** 2, limit)
        carry = max(0, 1 - math.sqrt(rate * flattest)) ** 2  # just short of overshooting
        limit = _momentum_limit(flattest, steepest)
        steps = rules.momentum(bowl, theta, rate, carry)
    else:
        pool = batches()
        rate = pool.rate = rate or pool.rate
        limit, steps = pool.rate_limit, rules.minibatch(bowl, theta, pool.sweep)
    return Course(steps, rate, limit)


def descend(
    bowl: Bowl, course: Course, settings: Descent, watch: Callable[[Point], object] | None
) -> Run:
    # Someone who counts the steps may compare them with a textbook loop, to the last digit.
    most, polish = (DEFAULT_STEPS, 1e-6) if settings.steps is None else (settings.steps, 1e-16)
    run = Run(least=bowl.least, rate=course.rate, rate_limit=course.rate_limit)
    drive(course.steps, bowl.measure, most, run, polish, watch)
    if course.rate and settings.rule == "plain" and run.outcome in ("step_limit", "stopped"):
        run.steps_needed = bowl.plain_steps_needed(run.points[-1], course.rate)
    return run


def _momentum_limit(flattest: float, steepest: float) -> float:
    """The rate r at which r * steepest = 2 * (1 + carry), for the carry that goes with it."""
    root = 2 / (math.sqrt(flattest) + math.sqrt(steepest - flattest))
    return root**2 if root**2 * flattest < 1 else 2 / steepest
