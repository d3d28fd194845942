"""Run a descent on a survey, and report it in the data's own units."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from leastwrong.assess.folded import FoldFits, repeat, splits
from leastwrong.design.units import Units
from leastwrong.errors import DivergenceError, LeastwrongError
from leastwrong.estimating.passes import sum_of_squares
from leastwrong.estimating.survey import Survey, in_folds
from leastwrong.estimating.systems import system_of
from leastwrong.model.trace import Trace
from leastwrong.moments.moments import Array
from leastwrong.moments.rows import Reread, add_up
from leastwrong.solvers.descent.bowl import Bowl
from leastwrong.solvers.descent.driver import Point, Run
from leastwrong.solvers.descent.settings import Descent
from leastwrong.solvers.descent.solver import Course, descend, set_course
from leastwrong.solvers.exact import shortened, solve_exactly
from leastwrong.solvers.penalised import sums_of_squares, with_ridge
from leastwrong.solvers.system import Solution, System
from leastwrong.tables.names import find_column
from leastwrong.wording import counted

if TYPE_CHECKING:
    from leastwrong.solvers.descent.batches import Batches

_BATCH_SIZE = 32


def descended(
    survey: Survey, settings: Descent, system: System, best: Solution, ridge: float
) -> tuple[Solution, Run]:
    """`best` is the minimum, which tells whether the descent reached it."""
    known = None if ridge or best.shortest else best
    bowl, course = _course(survey, settings, system, ridge, known, survey.passes)
    run = descend(bowl, course, settings, watcher(settings, survey.units))
    if run.outcome == "diverged":
        raise diverged(run, trace_of(run.points, survey.units), settings)
    point = run.points[-1]
    solution = replace(best, coefficients=point.coefficients[:, None], tail=None)
    if best.shortest:
        solution = shortened(solution, system)
    rounding = point.excess - (point.loss - bowl.least)
    if survey.passes and rounding > 1e-9 * point.loss:  # the moments have too few digits for it
        return replace(
            solution, rss=survey.passes(partial(sum_of_squares, solution.misses))[0]
        ), run
    if ridge:
        return replace(solution, rss=sums_of_squares(system, solution.coefficients)), run
    return replace(solution, rss=np.array([point.loss * system.gram[0, 0]])), run


def descended_in_folds(
    survey: Survey, settings: Descent, ridge: float, run: Run
) -> tuple[FoldFits, Survey]:
    """The held-out error of the same descent, for as many steps."""
    survey = in_folds(survey)
    system, passes = system_of(survey.design, survey.moments, survey.units), survey.passes
    assert passes is not None

    def fit(train: tuple[int, ...]) -> Array:
        def reread(task: Any, merge: Any = add_up, precise: bool = False) -> Any:
            return passes(lambda rows: task(rows.in_folds(train)), merge)

        bowl, course = _course(survey, settings, system.pooled(list(train)), ridge, None, reread)
        with np.errstate(all="ignore"):  # a rate near the limit may be past it for these rows
            theta, _ = next(islice(course.steps, run.points[-1].step, None))
            return np.append(-bowl.coefficients(theta), 1)

    return repeat(system, splits(system.rows, bool(survey.route.folds.cuts)), fit), survey


def _course(
    survey: Survey,
    settings: Descent,
    system: System,
    ridge: float,
    best: Solution | None,
    reread: Reread | None,
) -> tuple[Bowl, Course]:
    rows, (system, added) = int(system.rows.sum()), with_ridge(system, ridge)
    if best is None:
        best = solve_exactly(system, None)[0]
    bowl = Bowl(system, best, settings.scale, survey.units.origins[: system.size])

    def batches() -> Batches:
        from leastwrong.solvers.descent.batches import Batches

        if reread is None:
            raise LeastwrongError("The minibatch method needs all the rows. Use another method.")
        size = settings.batch_size or _BATCH_SIZE
        return Batches(bowl, reread, system.gram[0, 0], rows, added, size, settings.seed)

    return bowl, set_course(bowl, settings, start_of(settings, survey.units), batches)


def start_of(settings: Descent, units: Units) -> Array | None:
    """The user's starting line, as coefficients of the shifted columns."""
    start, design = settings.start, units.design
    if isinstance(start, str) and start == "flat":
        return None
    names, raw = ["intercept", *design.names], np.zeros(design.size)
    first = int(not design.plan.intercept)
    try:
        if isinstance(start, Mapping):
            for name, value in start.items():
                raw[names.index(find_column(name, names[first:], "the model"))] = value
        elif not isinstance(start, str):
            raw[first:] = np.array(start, float).reshape(design.size - first)
    except (TypeError, ValueError) as error:
        if isinstance(error, LeastwrongError):
            raise
        raw[0] = math.nan
    if not np.isfinite(raw).all():
        order = "one for each term" if first else "the intercept, then one for each term"
        raise LeastwrongError(f"The start needs {counted(design.size - first, 'number')}: {order}.")
    return units.shifted(raw)


def watcher(settings: Descent, units: Units) -> Callable[[Point], object] | None:
    if (callback := settings.callback) is None:
        return None
    return lambda point: callback(trace_of([point], units)[0])


def trace_of(points: list[Point], units: Units) -> Trace:
    size = units.design.size
    exponent = int(units.exponents[size])
    with np.errstate(over="ignore", invalid="ignore"):
        raw = units.unshifted(
            np.array([point.coefficients for point in points]).reshape(-1, size).T
        )
        raw[0] += units.origins[size]
        loss = np.array([point.loss for point in points])
        return Trace(
            np.array([point.step for point in points], int),
            np.ldexp(loss, 2 * exponent),
            np.ldexp(np.sqrt(loss), exponent),
            np.ldexp([point.gradient for point in points], exponent),
            units.rescaled(raw.T),
            ("intercept", *units.design.names),
        )


def diverged(run: Run, trace: Trace, settings: Descent) -> DivergenceError:
    assert run.rate_limit is not None
    if run.rate is None or run.rate < run.rate_limit:
        return DivergenceError(
            "The descent diverged: its loss overflowed. Start nearer the data.", trace
        )
    place = 10.0 ** (math.floor(math.log10(run.rate_limit)) - 3)
    limit = f"{math.floor(run.rate_limit / place * (1 - 1e-12)) * place:.4g}"
    hint = "" if settings.scale != "none" else ", or centre the features with --scale center"
    return DivergenceError(
        f"The descent diverged: at a rate of {run.rate:g} each step overshoots by more than the "
        "last. "
        f"The largest stable rate is {limit}, so use less than that, or leave the rate out{hint}.",
        trace,
        run.rate_limit,
    )
