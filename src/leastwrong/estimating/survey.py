"""Plan from a sample, read the table, and read it again only if the rows contradict the plan."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from leastwrong.assess.inference import Totals, finite, unscaled
from leastwrong.caching import cached
from leastwrong.design.calibrate import (
    calibrated,
    corrected,
    design_shift,
    shift_for,
    with_true_fills,
)
from leastwrong.design.design import Design
from leastwrong.design.evaluate import Evaluator
from leastwrong.design.plan import Plan
from leastwrong.design.planning import Planned, Request, make_plan
from leastwrong.design.units import Units
from leastwrong.errors import LeastwrongError
from leastwrong.estimating.options import Options
from leastwrong.estimating.passes import Passes, Seen, first_pass
from leastwrong.estimating.route import Route, choose_route, folds_for, needs_rows
from leastwrong.estimating.slices import time_cuts
from leastwrong.moments.folds import Folds
from leastwrong.moments.moments import Labels, Moments, Shift
from leastwrong.moments.rows import Rows
from leastwrong.tables.table import Table
from leastwrong.wording import counted, quoted

_MOST_CORRECTIONS = 4


@dataclass(frozen=True)
class Survey:
    """What is known about the rows before anything is solved."""

    design: Design
    shift: Shift  # of the design; the moments have their own, which differs with no intercept
    moments: Moments  # of the plan's dense columns, or only of the last ones if rows are `held`
    route: Route
    dropped: int
    blanks: Counter[str]
    notes: list[str]
    passes: Passes | None  # None if the rows cannot be read again
    held: list[Rows] | None = None  # the rows themselves, in a design too wide for moments

    @property
    def plan(self) -> Plan:
        return self.design.plan

    @cached
    def units(self) -> Units:
        return Units(self.design, self.shift)

    @property
    def own_column(self) -> int:
        """Where the moments hold the target in its own units, counted from the end."""
        plan = self.plan
        return plan.place[plan.predicted] - len(plan.dense) if plan.log_target else -1

    @property
    def flat_rmse(self) -> float | None:
        """The typical miss of guessing the average, on the rows used."""
        j = self.own_column
        return unscaled(math.sqrt(self.moments.variance[j]), int(self.shift.exponent[j]))

    def in_units(self, mse: float) -> float | None:
        """The root of a mean of rescaled squares, in the target's own units."""
        if self.plan.log_target:
            return finite(math.sqrt(mse) * math.exp(self.shift.origin[-1]))
        return unscaled(math.sqrt(mse), self.totals.exponent)

    def target_mean(self, folds: Any = slice(None)) -> float:
        """In these folds, of the shifted target; or for a log target, of its exponential."""
        j, shift = self.own_column, self.moments.shift
        sums = self.moments.cross[folds, 0].sum(axis=0)
        if self.plan.log_target:
            mean = shift.origin[j] + sums[j] / sums[0] / shift.scale[j]
            return float(mean / math.exp(self.shift.origin[-1]))
        return float(sums[j] / sums[0] + (shift.origin[j] - self.shift.origin[j]) * shift.scale[j])

    @cached
    def totals(self) -> Totals:
        moments, plan = self.moments, self.plan
        centred = float(moments.variance[-1]) * moments.weight
        return Totals(
            moments.count,
            round(moments.weight) if plan.counts else moments.count,
            moments.weight,
            0.0 if plan.counts else moments.log_weight,
            centred,
            centred if plan.intercept else centred + self.target_mean() ** 2 * moments.weight,
            int(self.shift.exponent[-1]),
        )


class _Pass(NamedTuple):
    plan: Plan
    shift: Shift
    route: Route
    seen: Seen
    held: list[Rows] | None = None


def take_survey(table: Table, request: Request, options: Options, fewest: int = 2) -> Survey:
    gappy: set[str] = set()
    while True:
        planned = make_plan(table, request, gappy)
        read = _read(table, planned, options)
        unexpected = read.seen.blanks.keys() & set(read.plan.inputs) - gappy
        if not (unexpected and read.plan.keeps_blanks):
            return _survey(table, read, planned.notes, fewest)
        gappy |= unexpected


def survey_again(table: Table, plan: Plan, options: Options) -> Survey:
    """The survey of other rows, for the same terms."""
    return _survey(table, _read(table, Planned(plan, []), options), [], fewest=1)


def _survey(table: Table, read: _Pass, notes: list[str], fewest: int) -> Survey:
    plan, shift, route, seen, held = read
    _check(table, seen, fewest, plan)
    moments = seen.moments if route.folds.count > 1 else seen.moments.pooled()
    if held is None:
        plan, moments = with_true_fills(plan, moments)
    design = Design.of(plan, moments.levels)
    whole = seen.sample.batch.size == seen.rows
    absorbed = (
        sizes_of(plan, design.cells)[1] - 1 if route.solver != "square" and design.cells else 0
    )
    passes = Passes(table, design, shift, route.folds, seen.sample, whole, absorbed, moments.count)
    notes = table.notes(plan.names) + notes
    return Survey(
        design, shift, moments, route, seen.rows - moments.count, seen.blanks, notes, passes, held
    )


def _read(table: Table, planned: Planned, options: Options) -> _Pass:
    """The first pass, made again if the table's size or its values were not as the sample said."""
    sample = table.sample(planned.plan.names)
    plan = calibrated(planned.plan, sample)
    wide = needs_rows(plan, table, sample, options)
    plan = replace(plan, sparse=True) if wide and sample.is_sparse and plan.plain else plan
    shift, stride = shift_for(plan, sample), _stride(table, plan, options)
    cuts = time_cuts(table, plan.time) if plan.time and options.holdout in ("auto", "none") else ()
    labels = tuple(tuple(Evaluator(plan, sample, False).cells(t).labels) for t in plan.grouped)
    route = choose_route(plan, options, cuts, table.rows, *sizes_of(plan, labels), wide)
    if wide:
        from leastwrong.estimating.wide import hold_rows

        shift, seen, held = hold_rows(table, plan, design_shift(plan, shift), route.folds, stride)
        return _Pass(plan, shift, route, seen, held)

    for left in range(_MOST_CORRECTIONS, -1, -1):
        seen = first_pass(table, plan, shift, route.folds, stride, planned.unverified)
        moments, made = seen.moments, route.folds
        foreseen = table.sampled_whole and moments.count == table.rows and not plan.weights
        if foreseen or not moments.count or not left:
            break
        labels = moments.levels.labels if moments.levels else ()
        route = choose_route(plan, options, cuts, moments.count, *sizes_of(plan, labels), wide)
        if better := corrected(plan, moments, sample):
            plan, shift = better
        elif route.folds in (made, Folds()):
            break
    return _Pass(plan, design_shift(plan, moments.shift), route, seen)


def in_folds(survey: Survey) -> Survey:
    """The survey with ten folds, for a fit that turns out to need them."""
    if survey.route.folds.count > 1 or (passes := survey.passes) is None:
        return survey
    folds = folds_for(survey.plan, survey.totals.rows)
    moments = first_pass(passes.table, survey.plan, survey.moments.shift, folds, 0).moments
    return replace(survey, moments=moments, passes=replace(passes, folds=folds, _rows={}))


def sizes_of(plan: Plan, labels: Labels) -> tuple[int, int]:
    """About how many coefficients there are, and how many the largest plain category has."""
    plain = [len(found) for term, found in zip(plan.grouped, labels, strict=True) if not term.args]
    baselines = sum(bool(term.value) for term in plan.grouped)
    return 1 + len(plan.features) + sum(map(len, labels)) - baselines, max(plain, default=0)


def _stride(table: Table, plan: Plan, options: Options) -> int:
    """Sample thousands of rows for the ranges, but not so many cells that they cost time."""
    if not options.judged:
        return int(table.rows * len(plan.dense) < 100_000)
    fewest = 1_024 if options.holdout == "none" or len(plan.dense) > 1_000 else 4_096
    if options.holdout == "none" and len(plan.dense) > 200:
        fewest //= 2
    most = 16_384 if plan.sparse else min(4 * fewest, max(fewest, 300_000 // len(plan.dense)))
    return 1 << ((max(1, table.rows) - 1) // most).bit_length()


def _check(table: Table, seen: Seen, fewest: int, plan: Plan) -> None:
    moments = seen.moments
    if (moments.weight if plan.counts else moments.count) < fewest:
        cause, fix = f"has {counted(seen.rows, 'row')}", "Add more rows."
        if seen.rows > moments.count:
            cause, fix = (
                f"{cause}, of which {moments.count} can be used",
                "Too many weights are zero.",
            )
        if seen.blanks:
            name, count = seen.blanks.most_common(1)[0]
            fix = (
                f"{quoted(name)} is blank in {counted(count, 'row')}: fill it in, or do without it."
            )
        raise LeastwrongError(
            f"A fit needs at least {counted(fewest, 'row')}, and {table.name} {cause}. {fix}"
        )
    check_sums(moments)


def check_sums(moments: Moments) -> None:
    levels = moments.levels
    if not np.isfinite(moments.total).all() or (levels and not np.isfinite(levels.own).all()):
        raise LeastwrongError(
            "The weights, or a product in the formula, are too large to square. "
            "Divide them by a power of ten."
        )


def with_terms(survey: Survey, plan: Plan) -> Survey:
    """The survey for a plan with fewer dense terms, without reading anything."""
    moments = survey.moments.of_columns([survey.plan.place[expr] for expr in plan.dense])
    design, shift = replace(survey.design, plan=plan), design_shift(plan, moments.shift)
    passes = survey.passes and replace(survey.passes, design=design, shift=shift, _rows={})
    return replace(survey, design=design, shift=shift, moments=moments, passes=passes)
