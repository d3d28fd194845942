"""`compare`: several models of the same rows, side by side."""

import math
from typing import Any

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.inference.nesting import constraints_between
from leastwrong.model import Model
from leastwrong.results.result import line_of
from leastwrong.results.tests import whole_test

_COLUMNS = ("rows", "holdout_rmse", "rmse", "aic", "bic", "dof")


def compare(*models: Model) -> Any:
    """A Polars frame with a row for each model: its held-out miss, AIC and more.

    If a model and the one before it are nested, `f` and `p` test the terms that they differ by,
    as R's `anova` does. Otherwise `note` says why there is no test.

    >>> from leastwrong import fit
    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [2, 5, 9, 17, 26, 36]}
    >>> line, curve = (fit(rows, "y", degree=degree) for degree in (1, 2))
    >>> compare(line, curve)["p"][1] < 0.01
    True
    """
    import polars as pl

    if len(models) == 1 and isinstance(models[0], list | tuple):
        models = tuple(models[0])
    if len(models) < 2 or not all(isinstance(model, Model) for model in models):
        raise LeastwrongError(
            "compare takes two or more models. Of a fit with by=, pass models[group]."
        )
    rows = [{"model": m.formula} | {key: getattr(m, key) for key in _COLUMNS} for m in models]
    for row, before, model in zip(rows[1:], models, models[1:], strict=False):
        row |= _tested(before, model, models)
    types = {"model": pl.String, "rows": pl.Int64} | dict.fromkeys(_COLUMNS[1:], pl.Float64)
    types |= dict.fromkeys(("constraints", "f", "p"), pl.Float64) | {"note": pl.String}
    return pl.DataFrame(rows, schema=types).with_columns(pl.col("note").fill_null(""))


def _why_unlike(ours: Model, theirs: Model) -> str | None:
    """Why even their figures cannot be compared."""
    plans = ours.predictor.plan, theirs.predictor.plan
    if ours.target != theirs.target:
        return "another target, so no figure can be compared"
    if ours.rows != theirs.rows or plans[0].weights != plans[1].weights:
        return "other rows or weights, so no figure can be compared exactly"
    if plans[0].fitted[0].label != plans[1].fitted[0].label:
        return "the target is on another scale, so compare the misses and not AIC"
    is_reweighted = ours.robust or theirs.robust
    if not is_reweighted and (first := ours.moments) and (second := theirs.moments):
        rounding = 1e-9 * (first.high[-1] - first.low[-1])
        if not math.isclose(first.mean[-1], second.mean[-1], abs_tol=rounding):
            return "other rows, so no figure can be compared exactly"
    return None


def _tested(before: Model, model: Model, every: tuple[Model, ...]) -> dict[str, Any]:
    if note := _why_unlike(before, model):
        return {"note": note}
    notes = []
    if before.holdout_method != model.holdout_method:
        notes.append("the held-out tests are of different kinds")
    found = _f_test(before, model, every)
    if isinstance(found, str):
        return {"note": "; ".join([found, *notes])}
    return found | {"note": "; ".join(notes)}


def _f_test(before: Model, model: Model, every: tuple[Model, ...]) -> dict[str, Any] | str:
    """Or else why there is none."""
    if any(own.covariance_factors is None or not own.dof for own in (before, model)):
        return "no F test, since one of the two has no standard errors"
    small, large = sorted((before, model), key=lambda own: -(own.dof or 0))
    nesting = constraints_between(line_of(small), line_of(large), large.sample)
    if nesting is None:
        return "not nested in or around the model before"
    if small.dof == large.dof:
        return "no F test, since its terms come to the same as those before"
    if large.errors == "classical" and not (large.robust or small.robust):
        return _by_squares(small, large, every)
    if small.absorbed != large.absorbed or not len(nesting[0]):
        return f"no F test, since absorbed levels have no {large.errors} errors"
    try:
        test = whole_test(large, "", *nesting)
    except LeastwrongError as error:
        return str(error)
    return {key: test[key] for key in ("constraints", "f", "p")}


def _by_squares(small: Model, large: Model, every: tuple[Model, ...]) -> dict[str, Any] | str:
    """As in R, the noise is measured by the largest of the models."""
    from scipy.special import fdtrc

    def holds_large(own: Model) -> bool:
        is_alike = (
            own.covariance_factors and own.dof and not (own.robust or _why_unlike(own, large))
        )
        return bool(is_alike and constraints_between(line_of(large), line_of(own), own.sample))

    largest = min([large, *filter(holds_large, every)], key=lambda own: own.dof or 0)
    three = small, large, largest
    dofs, sigmas = np.array([[own.dof, own.sigma] for own in three], float).T
    with np.errstate(all="ignore"):
        squares = dofs * (sigmas / sigmas[2]) ** 2
        if small.absorbed != largest.absorbed:
            dofs = np.array(list(map(_true_dof, three)))
        if not (count := dofs[0] - dofs[1]) > 0:
            return "no F test, since the absorbed levels are too many to count, or add nothing"
        f = max(0.0, squares[0] - squares[1]) / count / (squares[2] / dofs[2])
    return {"constraints": count, "f": f, "p": fdtrc(count, dofs[2], f)}


def _true_dof(model: Model) -> float:
    """A model counts absorbed levels that others repeat, as fixest does. NaN if that is unknown."""
    line, figures, moments = line_of(model), model.figures, model.moments
    if len(line.absorbed) < 2:
        return model.dof or math.nan
    if (roots := line.absorbed[0].roots) is None or moments is None:
        return math.nan
    rows = round(moments.weight) if line.plan.counts else figures.rows
    return rows - (figures.statistics.f_dof or 0) - sum(roots.shape)
