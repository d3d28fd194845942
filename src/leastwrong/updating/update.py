"""Add rows to a model without the old ones."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from leastwrong.design.calibrate import design_shift, refilled, shift_for, with_true_fills
from leastwrong.design.design import Design
from leastwrong.design.plan import Plan
from leastwrong.design.units import Units
from leastwrong.errors import LeastwrongError
from leastwrong.estimating.concluding import conclude
from leastwrong.estimating.judging import Judged, classical_ranges
from leastwrong.estimating.options import Options
from leastwrong.estimating.passes import Passes, Seen, first_pass, sum_of_squares
from leastwrong.estimating.route import choose_route
from leastwrong.estimating.smearing import evenly_tilted, smear_of, tilted
from leastwrong.estimating.solving import Solved, solve
from leastwrong.estimating.survey import Survey, check_sums, sizes_of
from leastwrong.estimating.systems import system_of
from leastwrong.model.fitted import Addition, Fitted
from leastwrong.moments.folds import Folds
from leastwrong.moments.moments import Moments
from leastwrong.solvers.factor import factorise
from leastwrong.tables.names import find_column
from leastwrong.tables.table import Table
from leastwrong.updating.blanks import keeping_blanks, with_markers
from leastwrong.updating.repeats import check_files, check_rows, fingerprint
from leastwrong.wording import counted, listed

_MOST_GROWTH = 1e9  # of the cross-products' errors: about six digits are left


def update(model: Fitted, table: Table, again: bool) -> dict[str, Any]:
    """The fields of the model for the old rows and the table's together.

    Rows that the model has already had are refused, unless they are to count `again`.
    """
    if model.moments is None:
        raise LeastwrongError(
            "This model has too many terms to keep its sums. Fit it again on all the rows."
        )
    options = Options(ridge=model.ridge, lasso=model.lasso, degree=model.degree, holdout="none")
    plan = old_plan = model.predictor.plan
    seen = read_more(plan, table)
    if plan.keeps_blanks and (gappy := seen.blanks.keys() & set(plan.inputs)):
        plan = keeping_blanks(plan, model.moments, gappy)
        seen = read_more(plan, table)
    old = with_markers(model.moments, old_plan, plan)
    survey, passes = extended(plan, old, seen, table, options)
    additions = model.additions or (
        Addition(model.rows + model.rows_dropped, fingerprint(plan, old)),
    )
    added, files = Addition(seen.rows, fingerprint(plan, seen.moments)), table.digests()
    if not again:
        check_files(files, model.files)
        check_rows(table, plan, old, additions, added, seen.moments.shift)

    solved = solve(survey, options)
    if solved.is_least_squares:
        solved = _remeasured(solved, model, passes)
    ranges, all_tilted = partial(classical_ranges, solved), None
    if plan.log_target:
        misses = solved.solution.misses[:, 0]
        earlier = refilled(with_markers(_old_tilted(model), old_plan, plan), plan, survey.plan)
        all_tilted = earlier.merge(tilted(passes, misses, survey.moments.shift))
        smear = smear_of(
            survey.design, all_tilted.shifted(survey.shift), misses, survey.totals.weight
        )
        judged = Judged(None, smear, ranges)
    else:
        judged = Judged(survey.in_units(solved.solution.rss[0] / survey.totals.weight), 1.0, ranges)

    fields = conclude(solved, judged, options)
    # An identity stands only if the new rows fit about as closely as the old ones did.
    allowed = 3 * (model.rmse or 0) + 1e-9 * (model.flat_rmse or 0)
    identity = model.identity if (judged.rmse or 0) <= allowed else None
    findings = [identity] if identity else []
    return fields | {
        "rows_dropped": model.rows_dropped + survey.dropped,
        "notes": [*_changes(model, seen), *fields["notes"].compute(), *findings],
        "findings": [*fields["findings"].compute(), *findings],
        "identity": identity,
        "tilted": all_tilted,
        "additions": (*additions, added),
        "files": (*model.files, *(digest for _, digest in files)),
    }


def read_more(plan: Plan, table: Table) -> Seen:
    for name in plan.names:
        find_column(name, table.columns, table.name)
    return first_pass(table, plan, shift_for(plan, table.sample(plan.names)), Folds(), 0)


def extended(
    plan: Plan, old: Moments, seen: Seen, table: Table, options: Options
) -> tuple[Survey, Passes]:
    """A survey of old rows and new, of which only the moments remain, and passes over the new."""
    if not seen.moments.count:
        raise LeastwrongError(
            f"{table.name} has {counted(seen.rows, 'row')}, and none is complete, "
            "so there is nothing to add. Fill in the blanks."
        )
    with np.errstate(all="ignore"):
        plan, moments = with_true_fills(plan, old.merge(seen.moments))
    check_sums(moments)
    design = Design.of(plan, moments.levels)
    sizes = sizes_of(plan, design.cells)
    route = choose_route(plan, options, (), moments.count, *sizes, False)
    dropped = seen.rows - seen.moments.count
    notes = table.notes(plan.names)
    shift = design_shift(plan, moments.shift)
    survey = Survey(design, shift, moments, route, dropped, seen.blanks, notes, None)
    passes = Passes(table, design, shift, Folds(), seen.sample, False, count=seen.moments.count)
    if not (options.ridge or options.lasso):
        _check_digits(survey, passes)
    return survey, passes


def _old_tilted(model: Fitted) -> Moments:
    if model.tilted is not None:
        return model.tilted
    if model.moments is None or model.sigma is None or model.dof is None:
        raise LeastwrongError(
            "This model lacks the sums that keep a log target's predictions right through an "
            "update. Fit it again on all the rows."
        )
    rss = math.ldexp(model.sigma, -int(model.moments.shift.exponent[-1])) ** 2 * model.dof
    return evenly_tilted(model.moments, model.predictor.smear, rss)


def _check_digits(survey: Survey, passes: Passes) -> None:
    """Refuse if sums cannot tell the terms apart. The new rows show what is truly redundant."""
    if survey.route.solver == "wide" or survey.totals.rows < 2 * survey.design.size:
        return
    system = system_of(
        survey.design, survey.moments, survey.units, survey.route.solver == "absorbed"
    )
    factor = factorise(system)
    lost = factor.growth[~system.whole[factor.kept]].max(initial=0) > _MOST_GROWTH
    if not lost and (unsure := factor.doubtful & ~system.whole).any():
        relations = factor.relations[:, unsure[~factor.kept]]
        vectors = np.pad(system.original(relations), ((0, system.targets), (0, 0)))
        allowed = (system.noise + 1e-10 * np.sqrt(system.squares[: system.size])) @ np.abs(
            relations
        )
        lost = (passes(partial(sum_of_squares, vectors))[0] > allowed**2).any()
    if lost:
        raise LeastwrongError(
            "The terms are so alike that adding rows to their sums would lose most of the digits. "
            "Fit all the rows at once."
        )


def _remeasured(solved: Solved, model: Fitted, passes: Passes) -> Solved:
    """Mend the RSS of a near-perfect fit, which cancels in the sums."""
    survey, solution, old = solved.survey, solved.solution, model.predictor
    sigma = model.sigma
    same = (
        survey.design.names == old.design.names
        and not survey.plan.fills
        and survey.route.solver == "square"
    )
    if (
        solution.rss[0] > 1e-5 * survey.totals.total
        or not same
        or sigma is None
        or model.moments is None
    ):
        return solved
    # The old rows' squared misses grow by the square of the move from their own best fit.
    misses, exponent = solution.misses[:, 0], survey.totals.exponent
    before = Units(old.design, old.shift)
    move = survey.units.moved_from(before, old.coefficients) - solution.coefficients[:, 0]
    earlier = system_of(survey.design, model.moments.shifted(survey.shift), survey.units)
    rss = math.ldexp(sigma, -exponent) ** 2 * (model.dof or 0) + abs(
        move @ earlier.gram[:-1, :-1] @ move
    )
    rss += passes(partial(sum_of_squares, misses[:, None]))[0]
    return replace(solved, solution=replace(solution, rss=rss))


def _changes(model: Fitted, seen: Seen) -> Iterator[str]:
    yield f"Added {counted(seen.moments.count, 'row')} to the {model.rows:,} before."
    absent = ["the held-out miss", "the findings"]
    if model.errors != "classical":
        absent.append("robust standard errors (these are classical)")
    if model.interval != "classical":
        absent.append(
            "ranges from held-out misses"
            + ("" if model.ridge or model.lasso else " (these are classical)")
        )
    if model.predictor.plan.log_target:
        absent.append("the typical miss")
    yield (
        f"An update cannot give what needs the old rows: {listed(absent)}. "
        "Fit again on all the rows for those."
    )
    if model.ridge or model.lasso or model.degrees:
        yield "The degree and penalties were kept as they were."
    if model.descent:
        yield "The update was solved exactly, not by descent."
