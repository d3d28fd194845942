"""Set a descent going on a problem, and report it in the data's own units."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from leastwrong.errors import DivergenceError, LeastwrongError
from leastwrong.moments.moments import Array
from leastwrong.moments.rows import Reread
from leastwrong.problems.options import Method
from leastwrong.problems.trace import Trace
from leastwrong.solvers.descent.bowl import Bowl
from leastwrong.solvers.descent.driver import Point, Run
from leastwrong.solvers.descent.settings import Descent
from leastwrong.solvers.descent.solver import Course, set_course
from leastwrong.solvers.exact import solve_exactly
from leastwrong.solvers.penalised import with_ridge
from leastwrong.solvers.system import Solution, System
from leastwrong.tables.names import find_column
from leastwrong.terms.units import Units
from leastwrong.wording import counted

if TYPE_CHECKING:
    from leastwrong.solvers.descent.batches import Batches

_BATCH_SIZE = 32


def is_steered(settings: Descent) -> bool:
    """Whether the user has asked for more than to reach the minimum."""
    flat = isinstance(settings.start, str) and settings.start == "flat"
    usual = (settings.rule, settings.scale) == ("conjugate", "standard")
    return not (flat and usual and settings.callback is None)


def course_of(
    method: Method, system: System, units: Units, reread: Reread | None, best: Solution | None
) -> tuple[Bowl, Course]:
    """`best` is the minimum, if that is already known."""
    settings, rows = method.descent, int(system.rows.sum())
    assert settings is not None
    system, added = with_ridge(system, float(method.ridge))
    best = best or solve_exactly(system, None)[0]
    bowl = Bowl(system, best, settings.scale, units.origins[: system.size])

    def batches() -> Batches:
        from leastwrong.solvers.descent.batches import Batches

        if reread is None:
            raise LeastwrongError("The minibatch method needs all the rows. Use another method.")
        size = settings.batch_size or _BATCH_SIZE
        return Batches(bowl, reread, system.gram[0, 0], rows, added, size, settings.seed)

    return bowl, set_course(bowl, settings, start_of(settings, units), batches)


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
        shifted = np.array([point.coefficients for point in points]).reshape(-1, size)
        raw = units.unshifted(shifted.T)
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


def diverged(run: Run, units: Units, settings: Descent) -> DivergenceError:
    assert run.rate_limit is not None
    trace = trace_of(run.points, units)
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
