"""Find the coefficients, by whichever solver the options and the size of the design call for."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from leastwrong.assess import folded, refusals
from leastwrong.assess.folded import FoldFits
from leastwrong.assess.inference import unscaled
from leastwrong.caching import cached
from leastwrong.errors import LeastwrongError
from leastwrong.estimating.options import Options
from leastwrong.estimating.passes import sum_of_squares
from leastwrong.estimating.survey import Survey, with_terms
from leastwrong.estimating.systems import for_penalties, square_grams, system_of
from leastwrong.model.fitted import DegreeTried, Method
from leastwrong.model.predictor import Predictor
from leastwrong.moments.moments import Array
from leastwrong.solvers.descent.driver import Run
from leastwrong.solvers.exact import fit_targets, solve_exactly
from leastwrong.solvers.factor import factorise
from leastwrong.solvers.penalised import (
    Amount,
    Penalty,
    at_least_zero,
    solve_lasso,
    through_zero,
    with_ridge,
)
from leastwrong.solvers.system import Solution, Spread, System


@dataclass(frozen=True)
class Solved:
    survey: Survey
    solution: Solution
    exact: Solution  # the plain least-squares fit, which knows what the rows can speak for
    method: Method | None  # of the held-out figure
    # Repeats the whole procedure in folds, if that is the method. It gives the survey it is for.
    refit: Callable[[], tuple[FoldFits, Survey]] | None = None
    penalty: Penalty = field(default_factory=Penalty)
    degree: int = 1
    degrees: tuple[DegreeTried, ...] = ()
    run: Run | None = None

    @property
    def dof(self) -> float:
        return self.survey.totals.observations - self.solution.rank

    @property
    def spread(self) -> Spread | None:
        """What gives a row's leverage. With more terms than rows every row has the most."""
        if self.exact.shortest and not self.penalty.ridge:
            return None
        return self.solution.spread or self.exact.spread

    def predictor(self, smear: float) -> Predictor:
        """Enough to predict with, without ranges or notes."""
        survey, solution = self.survey, self.solution
        left_out = () if solution.shortest else solution.left_out
        return Predictor(survey.design, survey.shift, solution.coefficients[:, 0], left_out, smear)

    @cached
    def is_least_squares(self) -> bool:
        """Whether the classical theory applies."""
        reached = self.run is None or self.run.outcome == "converged"
        solution = self.solution
        return (
            reached
            and not any(self.penalty)
            and solution.spread is not None
            and not solution.shortest
        )


def solve(survey: Survey, options: Options) -> Solved:
    if survey.route.solver == "wide":
        from leastwrong.estimating.wide import solve_widely

        return solve_widely(survey, options)
    absorb = survey.route.solver == "absorbed"
    system = system_of(survey.design, survey.moments, survey.units, absorb)
    lasso = (
        options.lasso
        if options.lasso == "auto"
        else math.ldexp(options.lasso, -survey.totals.exponent)
    )
    if options.tuned:
        return _tuned(survey, options, system, lasso)
    return _with_penalty(survey, options, system, Penalty(float(options.ridge), float(lasso)))


def _with_penalty(survey: Survey, options: Options, system: System, penalty: Penalty) -> Solved:
    penalised = any(penalty) or options.positive
    centred = for_penalties(system, survey.design, survey.moments) if penalised else system
    if not any(penalty) or (survey.passes and not system.intercept):
        exact, sharpened = solve_exactly(system, survey.passes, options.shortest)
    else:  # it only tells which terms are redundant, so sums about their means will do
        exact, sharpened = solve_exactly(through_zero(centred), None, options.shortest)
    solution, run, method = exact, None, survey.route.method
    if penalised:
        settled = not any(penalty) and sharpened.basis is not None and not exact.left_out
        solution = (
            at_least_zero(exact) if settled else _penalised(centred, penalty, options.positive)
        )
        if survey.passes and (solution.rss < 1e-6 * system.squares[system.size :]).any():
            solution = replace(
                solution, rss=survey.passes(partial(sum_of_squares, solution.misses))[0]
            )
    if options.descent:
        from leastwrong.estimating.descending import descended

        solution, run = descended(survey, options.descent, system, solution, penalty.ridge)
    stopped_short = run is not None and run.outcome != "converged"
    if method == "loo" and stopped_short:
        method = "kfold"

    def refit() -> tuple[FoldFits, Survey]:
        if system.absorbed:
            from leastwrong.estimating.wide import split_fits

            return split_fits(survey, 0.0)[0], survey
        if run and options.descent and stopped_short:
            from leastwrong.estimating.descending import descended_in_folds

            return descended_in_folds(survey, options.descent, penalty.ridge, run)
        tests = folded.splits(system.rows, method == "forward")
        if not penalised:
            return folded.least_squares(system, sharpened, tests, exact.left_out), survey

        def fit(train: tuple[int, ...]) -> Array:
            return _penalised(centred.pooled(list(train)), penalty, options.positive).misses[:, 0]

        return folded.repeat(centred, tests, fit), survey

    degree = options.degree if options.degree != "auto" else 1
    return Solved(survey, solution, exact, method, refit, penalty, degree, run=run)


def _penalised(system: System, penalty: Penalty, positive: bool) -> Solution:
    if penalty.lasso or positive:
        return solve_lasso(system, penalty, positive)
    ridged, added = with_ridge(system, penalty.ridge)
    solution, _ = solve_exactly(through_zero(ridged), None)
    assert solution.spread is not None
    rank = solution.rank - float(added @ (solution.spread.factor**2).sum(axis=1))
    return replace(
        solution, rss=np.maximum(solution.rss - added @ solution.coefficients**2, 0), rank=rank
    )


def _tuned(survey: Survey, options: Options, system: System, lasso: Amount) -> Solved:
    from leastwrong.assess.tuning import Tuner

    plan, powers = survey.plan, None
    if options.degree == "auto":
        powers = np.array(
            [0, *(s.term.value if s.term.op == "power" else 1 for s in survey.design.slots)], int
        )
        if not options.penalised:
            _check_sums_suffice(survey, replace(system, skipped=system.skipped | (powers > 1)))
    judged = for_penalties(system, survey.design, survey.moments) if options.penalised else system
    tuner = Tuner(
        judged,
        _scored_grams(survey, judged),
        bool(survey.route.folds.cuts),
        powers,
        options.ridge,
        lasso,
        survey.route.method is not None,
    )
    choice, which, errors = tuner.choose(tuner.everything)
    chosen, degree = survey, options.degree
    degrees: tuple[DegreeTried, ...] = ()
    if degree == "auto":
        degree, exponent, fitted = choice + 1, survey.totals.exponent, tuner.fitted_errors()
        degrees = tuple(
            DegreeTried(
                d + 1, *(unscaled(math.sqrt(mse[d, best]), exponent) for mse in (fitted, errors))
            )
            for d, best in enumerate(np.nan_to_num(errors).argmin(axis=1))
        )
        terms = tuple(term for term in plan.terms if term.op != "power" or term.value <= degree)
        chosen = with_terms(survey, replace(plan, terms=terms))
        system = system_of(chosen.design, chosen.moments, chosen.units)
    solved = _with_penalty(chosen, options, system, tuner.penalties[which])
    if solved.run and solved.run.outcome != "converged":
        return replace(solved, degree=degree, degrees=degrees)

    def refit() -> tuple[FoldFits, Survey]:
        fits = tuner.nested()
        if not options.penalised and factorise(system).rank < solved.exact.rank:
            # The fit needed the rows to tell its terms apart, and so will each fold's.
            fits = replace(fits, shaky=dict.fromkeys(fits.shaky, ~judged.skipped))
        return fits, survey

    return replace(solved, refit=refit, degree=degree, degrees=degrees)


def _check_sums_suffice(survey: Survey, straight: System) -> None:
    """A degree is chosen from the sums alone, so they must hold at least the straight fit."""
    factor = factorise(straight)
    if not (factor.doubtful & ~straight.whole).any():
        return
    from_sums = fit_targets(straight, factor)[1][0]
    from_rows = solve_exactly(straight, survey.passes)[0].rss[0]
    if from_sums > 1.1 * from_rows + 1e-9 * survey.totals.centred:
        raise LeastwrongError(
            "The features are too alike for --degree auto to compare curves. Give a --degree."
        )


def _scored_grams(survey: Survey, system: System) -> Array:
    """Each fold's cross-products, without the rows that would get no prediction."""
    design, moments, folds = survey.design, survey.moments, survey.route.folds
    tests = folded.splits(moments.rows, bool(folds.cuts))
    refused = refusals.in_folds(design, moments, survey.shift, tests)
    if refused is None or survey.passes is None:
        return system.grams
    shift = survey.shift if system.origins is None else moments.shift
    answered = survey.passes.moments(
        lambda rows: rows.take(np.flatnonzero(~refused(rows))), shift, folds
    )
    return square_grams(design, answered) if answered.count else system.grams
