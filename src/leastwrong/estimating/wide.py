"""Fit a design that is too wide for a square matrix."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from leastwrong.assess.folded import FoldFits
from leastwrong.design.design import Design
from leastwrong.design.evaluate import Evaluator
from leastwrong.design.plan import Plan
from leastwrong.errors import LeastwrongError
from leastwrong.estimating.descending import start_of, watcher
from leastwrong.estimating.options import Options
from leastwrong.estimating.passes import Sample, Seen, naming_infinities
from leastwrong.estimating.route import SQUARE_TERMS
from leastwrong.estimating.solving import Solved
from leastwrong.estimating.survey import Survey
from leastwrong.estimating.systems import sparse_grams
from leastwrong.moments.accumulate import accumulate
from leastwrong.moments.folds import Folds
from leastwrong.moments.moments import Shift
from leastwrong.moments.rows import Rows
from leastwrong.solvers.descent.driver import Point
from leastwrong.solvers.descent.settings import Descent
from leastwrong.solvers.descent.solver import DEFAULT_STEPS
from leastwrong.solvers.penalised import Penalty
from leastwrong.solvers.system import Solution, as_misses
from leastwrong.solvers.wide import Products, WideBowl, solve_wide
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table

_SCORING_SLACK = 1e11  # a fit that is only scored needs its loss to a few digits


def hold_rows(
    table: Table, plan: Plan, shift: Shift, folds: Folds, stride: int
) -> tuple[Shift, Seen, list[Rows]]:
    """The first pass, when it keeps the rows. It takes the moments of all but the features."""
    if plan.grouped:
        raise LeastwrongError(
            f"Categories cannot be fitted beside more than {SQUARE_TERMS:,} numeric features. "
            "Use fewer features, or pass one sparse matrix with the levels as columns."
        )

    def read(shift: Shift) -> tuple[Shift, Seen, list[Rows]]:
        task = partial(_hold, Design(plan), shift, folds, stride)
        return shift, *table.reduce(plan.names, task, lambda a, b: (a[0].merge(b[0]), a[1] + b[1]))

    first = read(shift)
    better = _sparse_shift(first[2], shift, plan) if plan.sparse else None
    return read(better) if better else first


def _sparse_shift(held: list[Rows], shift: Shift, plan: Plan) -> Shift | None:
    """A shift for sparse columns that are extreme, or full and far from zero, if there are any."""
    matrices = [rows.sparse for rows in held if rows.sparse.nnz]
    if not matrices:
        return None
    count, some = len(plan.terms), matrices[0][:64]
    full = np.bincount(some.indices, minlength=count + 1) == some.shape[0]
    if not full.any() and all(
        (sizes := np.abs(m.data)).min() > 1e-45 and sizes.max() < 1e45 for m in matrices
    ):
        return None
    low, high, stored = np.full(count + 1, np.inf), np.full(count + 1, -np.inf), np.zeros(count + 1)
    for matrix in matrices:
        np.minimum.at(low, matrix.indices, matrix.data)
        np.maximum.at(high, matrix.indices, matrix.data)
        stored += np.bincount(matrix.indices, minlength=count + 1)
    low, high = (np.where(stored, end, 0)[1:] for end in (low, high))
    found = Shift.around(low / 2 + high / 2, low, high)
    movable = (stored[1:] == sum(map(len, held))) & (np.abs(found.origin) > high / 2 - low / 2)
    origin = np.append(found.origin * movable * plan.intercept, shift.origin[count:])
    return Shift(origin, np.append(found.exponent, shift.exponent[count:]))


def _hold(
    design: Design, shift: Shift, folds: Folds, stride: int, batch: Batch
) -> tuple[Seen, list[Rows]]:
    plan, count = design.plan, len(design.plan.features)
    with naming_infinities(plan):
        rows = design.rows(batch, shift, folds)
    block, weights = Evaluator(plan, batch).block(plan.dense[count:]), np.zeros(batch.size)
    weights[rows.positions - batch.start] = 1 if rows.weights is None else rows.weights
    moments = accumulate(replace(block, weights=weights), shift[count:], folds)
    return Seen(moments, batch.size, Counter(), Sample.of(batch, stride)), [rows]


def _products(survey: Survey, fold: int | None) -> Products:
    if survey.held is not None:
        if fold is None:
            return Products.of_rows(survey.held)
        parts = [
            replace(rows, weights=rows.weighted(np.asarray(rows.folds == fold, float)))
            for rows in survey.held
        ]
        return Products.of_rows(parts, int(survey.moments.rows[fold]))
    moments = survey.moments.pooled(slice(None) if fold is None else [fold])
    gram = sparse_grams(survey.design, moments.shifted(survey.shift)).tocsr()
    return Products(gram.__matmul__, gram.diagonal, moments.count)


def _bowl(survey: Survey, products: Products, ridge: float) -> WideBowl:
    exponents = survey.units.exponents[1 : survey.design.size]
    units = np.ldexp(1.0, exponents - exponents.max())
    return WideBowl(products, survey.design.size, survey.plan.intercept, ridge, units)


def split_fits(
    survey: Survey, ridge: float, slack: float = _SCORING_SLACK
) -> tuple[FoldFits, Point | None]:
    """Learn from the first of two folds and score the second. Also gives what was learned."""
    misses = np.full((survey.design.width, 2), np.nan)
    if not survey.moments.rows.all():
        return FoldFits(misses, 0.0, 0.0), None
    run = solve_wide(_bowl(survey, _products(survey, 0), ridge), DEFAULT_STEPS, slack=slack)
    coefficients = run.points[-1].coefficients
    vector = misses[:, 1] = as_misses(coefficients[:, None])[:, 0]
    squares = max(0.0, float(vector @ _products(survey, 1).times(vector)))
    return FoldFits(misses, squares, survey.moments.cross[1, 0, 0]), run.points[-1]


def solve_widely(survey: Survey, options: Options) -> Solved:
    settings, ridge, products = (
        options.descent or Descent(),
        float(options.ridge),
        _products(survey, None),
    )
    bowl, start = _bowl(survey, products, ridge), start_of(settings, survey.units)
    fits = learned = None
    if survey.route.method:
        fits, learned = split_fits(survey, ridge)
        if learned and options.descent is None and not bowl.shortest:
            start = learned.coefficients
    steps = DEFAULT_STEPS if settings.steps is None else settings.steps
    run = solve_wide(bowl, steps, start, watch=watcher(settings, survey.units))
    if learned and run.points[-1].loss < 0.9 * learned.loss:  # the scored fit stopped on a plateau
        fits = split_fits(survey, ridge, 1.0)[0]
    coefficients = run.points[-1].coefficients[:, None]
    misses = as_misses(coefficients)[:, 0]
    solution = Solution(
        coefficients,
        np.array([max(0.0, misses @ products.times(misses))]),
        min(products.rows, int(bowl.moving.sum()) + survey.plan.intercept),
        left_out=tuple((np.flatnonzero(~bowl.moving) + 1).tolist()),
        shortest=bowl.shortest,
    )
    refit = None if fits is None else lambda: (fits, survey)
    degree = int(options.degree)
    return Solved(
        survey, solution, solution, survey.route.method, refit, Penalty(ridge), degree, run=run
    )
