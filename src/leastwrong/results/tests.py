"""Tests of a fitted line's terms, and of equations among its coefficients."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.inference.covariance import Covariance
from leastwrong.inference.hypotheses import CONSTANT, Hypothesis, Names, read_hypothesis
from leastwrong.inference.wald import joint_f
from leastwrong.moments.moments import Array, Indices, finite
from leastwrong.results.figures import Record
from leastwrong.results.result import Result, line_of
from leastwrong.terms.units import Units

_MOST_LISTED = 500  # coefficients, in a term that is tested without being asked for


class Test(Record):
    __test__ = False  # so that pytest does not take it for one of its own

    hypothesis: str
    f: float | None
    p: float | None
    constraints: float  # the first degrees of freedom of F
    dof: float | None  # and the second; None if the test rests on a large sample
    # The rest are None unless there is one constraint: its left side less its right.
    estimate: float | None
    std_error: float | None
    low: float | None
    high: float | None


def why_untested(model: Result) -> str:
    figures = model.figures
    if figures.shape == "shaped":
        return "since its shape was chosen on these rows (--shape line has them)"
    if figures.ridge or figures.lasso:
        return "since a penalty makes them invalid"
    if figures.stopped_short:
        return "since the descent did not converge"
    if model.moments is None:
        return "since there are too many terms"
    if figures.errors == "clustered" and model.history.additions:
        return "since an update does not know the old rows' groups"
    if any(error is not None for error in figures.std_errors.values()):
        return "since it was saved without their covariance"
    return "since the rows are too few to give them"


def covariance_of(model: Result) -> Covariance:
    if model.covariance_factors is None:
        raise LeastwrongError(f"This model has no tests or bands, {why_untested(model)}.")
    return model.covariance_factors


def estimated_places(model: Result) -> list[int]:
    """In the design, of any intercept and then the coefficients."""
    line, coefficients = line_of(model), model.figures.coefficients
    places = [place for place, name in enumerate(line.design.names, 1) if name in coefficients]
    return [0] * (line.plan.intercept and not line.absorbed) + places


def test(model: Result, hypothesis: str | Sequence[str], level: float) -> Test:
    covariance = covariance_of(model)
    parts = [hypothesis] if isinstance(hypothesis, str) else list(map(str, hypothesis))
    names = Names(line_of(model).design, estimated_places(model))
    read = read_hypothesis(parts or [""], names)
    if len(read.whole) > 1 and not read.equations:
        return whole_test(model, ", ".join(parts), np.array(read.whole))
    return _of_equations(model, covariance, ", ".join(parts), read, level)


def whole_test(model: Result, name: str, places: Indices, within: Array | None = None) -> Test:
    """That these coefficients are zero, or only those combinations of them that are `within`.

    They are taken as they were fitted, since a curve's raw powers would lose digits.
    """
    line, covariance = line_of(model), covariance_of(model)
    own = covariance.among(places, covariance.inverse_gram.factor)
    excess = line.coefficients[places]
    f = joint_f(own, excess if within is None else within @ excess, within)
    count = len(places if within is None else within)
    constraints = _free(model, places) if within is None else count
    return _test(model, name, f * count / constraints, constraints)


def _free(model: Result, places: Indices) -> float:
    """How many coefficients these come to. A penalised curve's are fewer than its columns."""
    line, taken = line_of(model), 0.0
    for bends, dof in zip(line.plan.smooths, model.figures.statistics.bend_dofs, strict=True):
        if line.design.feature_places[bends[0]] in places:
            taken += len(bends) - dof
    return max(1.0, len(places) - taken) if taken else len(places)


def _of_equations(
    model: Result, covariance: Covariance, name: str, read: Hypothesis, level: float
) -> Test:
    line = line_of(model)
    units = Units(line.design, line.shift)
    equations = [*({p: 1.0} for p in read.whole), *read.equations]
    places = np.array(sorted({place for each in equations for place in each} - {CONSTANT}))
    combinations = np.array([[each.get(place, 0.0) for place in places] for each in equations])
    excess = combinations @ units.coefficients(line.coefficients, None)[places]
    excess += [each.get(CONSTANT, 0.0) for each in equations]
    own = covariance.among(places, units.unshifted(covariance.inverse_gram.factor))
    combinations *= units.rescaled(np.ones(line.design.size))[places]
    sizes = np.abs(combinations).max(axis=1)
    combinations /= sizes[:, None]
    found = _test(model, name, joint_f(own, excess / sizes, combinations), len(equations))
    if len(equations) > 1:
        return found
    from scipy.special import stdtrit

    estimate = float(excess[0])
    error = sizes[0] * math.sqrt(own.of_combinations(combinations)[0, 0])
    reach = error * stdtrit(model.figures.test_dof, (1 + level) / 2)
    ends = {"low": finite(estimate - reach), "high": finite(estimate + reach)}
    return Test(found, estimate=finite(estimate), std_error=finite(error), **ends)


def _test(model: Result, name: str, f: float, constraints: float) -> Test:
    from scipy.special import fdtrc

    statistics = model.figures.statistics
    is_normal = statistics.is_normal and not statistics.group_dof
    return Test(
        hypothesis=name,
        f=finite(f),
        p=finite(float(fdtrc(constraints, model.figures.test_dof, f))),
        constraints=constraints,
        dof=None if is_normal else statistics.test_dof,
        **dict.fromkeys(("estimate", "std_error", "low", "high")),
    )


def whole_tests(model: Result) -> Iterator[Test]:
    """Of each category and curve. A curve may be written term by term, as x + I(x^2)."""
    if model.covariance_factors is None:
        return
    design = line_of(model).design
    wholes, curves = Names(design, estimated_places(model)).wholes, dict[str, dict[str, None]]()
    for term in design.plan.features:
        if (
            len({*term.inputs}) == len(term.parts) == 1
            and not term.is_indicator
            and wholes[term.whole]
        ):
            curves.setdefault(term.inputs[0], {})[term.whole] = None
    together = {whole: tuple(curve) for curve in curves.values() for whole in curve}
    for names in dict.fromkeys(together.get(whole, (whole,)) for whole in wholes):
        if 1 < len(places := [p for name in names for p in wholes[name]]) <= _MOST_LISTED:
            with suppress(LeastwrongError):  # too few groups for so many
                yield whole_test(model, ", ".join(names), np.array(places))
