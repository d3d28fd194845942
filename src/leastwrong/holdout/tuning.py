"""Choose a degree and penalties by held-out error, and repeat that choosing inside each fold."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.holdout import refusals
from leastwrong.holdout.held_out import DegreeTried
from leastwrong.moments.moments import Array, Moments, unscaled
from leastwrong.problems.factorised import Factorised
from leastwrong.problems.options import Method, Options
from leastwrong.problems.problem import Estimate, FoldFits, Problem
from leastwrong.solvers.exact import fit_targets, solve_exactly
from leastwrong.solvers.factor import adds_up_exactly, factorise
from leastwrong.splits.split import Trial

if TYPE_CHECKING:
    from leastwrong.problems.candidates import Candidates


class Nested(NamedTuple):
    """Each fold's fit, chosen without it. It may have terms that the final choice lacks."""

    problem: Problem
    fold_fits: FoldFits

    def fits(self, solved: Problem, estimate: Estimate) -> FoldFits:
        """With what the fit of all the rows has shown of how far the sums can be trusted."""
        fits, sharpened = self.fold_fits, estimate.sharpened
        if estimate.method.penalised or sharpened is None or sharpened.basis is None:
            return fits
        if (
            isinstance(solved, Factorised)
            and factorise(solved.system).rank < factorise(sharpened).rank
        ):
            # That fit needed the rows to tell its terms apart, and so will each fold's.
            every = np.ones(self.problem.design.size, bool)
            return replace(fits, shaky=dict.fromkeys(fits.shaky, every))
        return fits


class Tuning(NamedTuple):
    method: Method  # with nothing left to choose
    degrees: tuple[DegreeTried, ...] = ()
    nested: Nested | None = None


class _Choice(NamedTuple):
    degree: int  # from 0, as an index of the candidates
    penalty: int
    errors: Array  # every candidate's MSE


def tune(problem: Problem, options: Options) -> tuple[Problem, Tuning]:
    """The problem without the terms that were not chosen, and the method to solve it by."""
    method = options.method
    if not method.tuned:
        return problem, Tuning(method)
    assert isinstance(problem, Factorised)  # no other form suits such a method
    if method.degree == "auto" and not method.penalised:
        _check_sums_suffice(problem.up_to(1))
    split, rows = problem.split, problem.totals.fold_rows
    everything, trials = tuple(np.flatnonzero(rows).tolist()), split.trials(rows)
    tested = options.holdout != "none"
    inner = [split.trials(rows, trial.learned) for trial in trials] if tested else []
    candidates = problem.candidates(method, _answered(problem, trials))
    candidates.fit([everything, *(trial.learned for some in (trials, *inner) for trial in some)])

    choice = _choose(candidates, trials)
    ridge, lasso = candidates.penalties[choice.penalty]
    method = replace(method, ridge=ridge, lasso=math.ldexp(lasso, problem.totals.exponent))
    nested = Nested(problem, _nested(problem, candidates, trials, inner)) if tested else None
    if method.degree != "auto":
        return problem, Tuning(method, (), nested)
    fitted = candidates.own_squares(everything) / problem.totals.weight
    tried = _degrees_tried(fitted, choice.errors, problem.totals.exponent)
    degree = choice.degree + 1
    return problem.up_to(degree), Tuning(replace(method, degree=degree), tried, nested)


def _choose(candidates: Candidates, trials: list[Trial]) -> _Choice:
    shape = len(candidates.masks), len(candidates.penalties)
    trials = [trial for trial in trials if candidates.scored_weight(trial.scored)]
    if not trials or shape == (1, 1):
        return _Choice(0, 0, np.full(shape, np.nan))
    squares = candidates.squares(trials)
    weights = np.array([candidates.scored_weight(trial.scored) for trial in trials])
    errors = squares.sum(axis=0) / weights.sum()
    penalties, degree = errors.argmin(axis=1), 0
    if len(penalties) > 1:
        by_fold = squares[:, np.arange(len(penalties)), penalties] / weights[:, None]
        rounding = 1e-13 * candidates.system.squares[-1] / candidates.system.gram[0, 0]
        degree = _simplest(errors.min(axis=1), by_fold, rounding)
    return _Choice(degree, int(penalties[degree]), errors)


def _simplest(errors: Array, by_fold: Array, rounding: float) -> int:
    """The first that is not clearly worse than the best.

    That takes a standard error of the best's own MSE or, where the folds differ mostly by noise
    that all candidates share, two of the difference.
    """
    best, root = errors.argmin(), np.sqrt(max(1, len(by_fold) - 1))
    paired = (by_fold - by_fold[:, [best]]).std(axis=0) / root
    margin = np.minimum(by_fold[:, best].std() / root, 2 * paired + 1e-3 * errors[best])
    return int((errors <= errors[best] + margin + rounding).argmax())


def _nested(
    problem: Problem, candidates: Candidates, trials: list[Trial], inner: list[list[Trial]]
) -> FoldFits:
    to_residuals = np.full((problem.design.width, problem.split.folds), np.nan)
    squares, shaky = 0.0, {}
    every_squares = candidates.squares(trials) if trials else ()
    for trial, within, outcomes in zip(trials, inner, every_squares, strict=True):
        degree, penalty, _ = _choose(candidates, within)
        to_residuals[:, trial.scored] = candidates.to_residuals(trial.learned, degree, penalty)
        squares += float(outcomes[degree, penalty])
        if not any(candidates.penalties[penalty]):
            shaky[trial.scored] = candidates.shaky(trial.learned, degree)
    return FoldFits(to_residuals, squares, shaky)


def _degrees_tried(fitted: Array, held_out: Array, exponent: int) -> tuple[DegreeTried, ...]:
    """From each candidate's two MSEs. A degree is shown with its best penalty."""
    return tuple(
        DegreeTried(
            degree + 1,
            unscaled(math.sqrt(fitted[degree, penalty]), exponent),
            unscaled(math.sqrt(held_out[degree, penalty]), exponent),
        )
        for degree, penalty in enumerate(np.nan_to_num(held_out).argmin(axis=1).tolist())
    )


def _check_sums_suffice(straight: Factorised) -> None:
    """A degree is chosen from the sums alone, so they must hold at least the straight fit."""
    system = straight.system
    factor = factorise(system)
    if not (factor.doubtful & ~adds_up_exactly(system, factor)).any():
        return
    from_sums = fit_targets(system, factor)[1][0]
    from_rows = solve_exactly(system, straight.passes)[0].rss[0]
    if from_sums > 1.1 * from_rows + 1e-9 * straight.totals.centred:
        raise LeastwrongError(
            "The features are too alike for --degree auto to compare curves. Give a --degree."
        )


def _answered(problem: Factorised, trials: list[Trial]) -> Moments:
    """Each fold's sums, without the rows that would get no prediction."""
    refuses, passes = refusals.in_trials(problem, trials), problem.passes
    if refuses is None or passes is None:
        return problem.moments
    answered = passes.moments(
        lambda rows: rows.take(np.flatnonzero(~refuses(rows))), problem.moments.shift, problem.split
    )
    return answered if answered.count else problem.moments
