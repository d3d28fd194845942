"""The miss on rows that the fit had not seen, by whichever test the route chose."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from leastwrong.assess import folded
from leastwrong.assess.inference import unscaled
from leastwrong.assess.rowwise import Examined, RowFit, RowSums
from leastwrong.estimating.solving import Solved
from leastwrong.moments.moments import Array
from leastwrong.moments.rows import Rows


class HeldOut(NamedTuple):
    """Errors are in the target's own units, and None where there was no test."""

    rmse: float | None = None
    baseline: float | None = None  # of guessing the average, in the same test
    untested: int = 0  # terms that the rows learned from did not determine
    misses: Array | None = None  # of the sample's rows, for the ranges; NaN where there is none


UNTESTED = HeldOut()


def held_out(solved: Solved, fit: RowFit, sample: Examined, sums: RowSums | None) -> HeldOut:
    survey = solved.survey
    shortcut = None
    if solved.is_least_squares and sample.unseen is not None and sample.own is not None:
        # A range adds the new row's own leverage, so the old row's is taken out.
        shortcut = sample.unseen * np.sqrt(np.abs(1 - sample.own))

    if solved.method == "loo" and sums is not None:
        squares, plain, weight = sums.squares.tolist()
        misses = sample.unseen if shortcut is None else shortcut
        if weight <= survey.totals.weight / 2:  # most rows determine a term alone
            return HeldOut(misses=misses)
        return HeldOut(
            survey.in_units(squares / weight), survey.in_units(plain / weight), 0, misses
        )
    if solved.method:
        return _in_folds(solved, fit, None if solved.method == "forward" else shortcut)
    if shortcut is None and solved.dof > survey.totals.observations / 2:
        # With no test, the misses are enlarged as in generalised cross-validation.
        return HeldOut(misses=sample.misses * (survey.totals.observations / solved.dof))
    return HeldOut(misses=shortcut)


def _in_folds(solved: Solved, fit: RowFit, misses: Array | None) -> HeldOut:
    assert solved.refit is not None
    fits, survey = solved.refit()
    moments, passes = survey.moments, survey.passes
    if passes is None or not fits.weight > 1e-9 * moments.weight:
        return HeldOut(misses=misses)

    def in_units(rows: Rows) -> tuple[float]:
        return (float(np.nansum(rows.weighted(fit.in_units(rows, fits.misses_of(rows)) ** 2))),)

    squares = fits.squares if fit.smear is None else passes(in_units)[0]
    tests = folded.splits(moments.rows, solved.method in ("forward", "split"))
    ends = np.array([0, survey.own_column])
    plain = folded.average_squares(moments.cross[:, ends[:, None], ends], tests)
    return HeldOut(
        survey.in_units(squares / fits.weight),
        unscaled(math.sqrt(plain), int(survey.shift.exponent[survey.own_column])),
        fits.untested,
        fits.misses_of(passes.sampled()) if misses is None else misses,
    )
