"""A model's coefficients and its residuals, as columns."""

import numpy as np

from leastwrong.inference.residuals import share_left
from leastwrong.moments.moments import Array
from leastwrong.prediction.line import LinePredictor
from leastwrong.prediction.line_forecast import rows_at_a_time, rows_in
from leastwrong.prediction.predictor import Predictor
from leastwrong.problems.huber import CORNER
from leastwrong.results.figures import Figures
from leastwrong.results.result import Result
from leastwrong.tables.batch import Batch, Levels, stack
from leastwrong.terms.blocks import weights_of


def coefficient_columns(
    terms: Levels, estimates: Array, errors: Array, dof: Array | float, level: float
) -> Batch:
    from scipy.special import stdtr, stdtrit

    distinct, index = np.unique(dof, return_inverse=True)
    with np.errstate(all="ignore"):
        t, reach = estimates / errors, errors * stdtrit(distinct, (1 + level) / 2)[index]
    columns = {"estimate": estimates, "std_error": errors, "t": t, "p": 2 * stdtr(dof, -np.abs(t))}
    ends = {"low": estimates - reach, "high": estimates + reach}
    return Batch({"term": terms} | columns | ends, len(estimates))


def coefficient_table(model: Result, level: float) -> Batch:
    figures = model.figures
    first = int(not model.predictor.plan.intercept or bool(figures.absorbed))
    names = list(figures.std_errors)[first:]
    estimates, errors = figures.estimates[first:], figures.standard_errors[first:]
    terms = Levels(np.arange(len(names)), names)
    return coefficient_columns(terms, estimates, errors, figures.test_dof, level)


def residual_columns(predictor: Predictor, figures: Figures, batch: Batch) -> Batch:
    """On the scale that was fitted. A shape's are in the target's units, and it has no leverage."""
    if not isinstance(predictor, LinePredictor):
        fitted, unknown = predictor.predict(batch), np.full(batch.size, np.nan)
        actual = predictor.plan.target.predicted.values(predictor.plan.reading(batch))
        others = dict.fromkeys(("leverage", "studentised", "cooks_distance"), unknown)
        return Batch({"fitted": fitted, "residual": actual - fitted} | others, batch.size)
    parts = predictor.completed(batch).split(rows_at_a_time(predictor, batch))
    with np.errstate(all="ignore"):
        return stack([_of_line(predictor, figures, part) for part in parts])


def _of_line(line: LinePredictor, figures: Figures, batch: Batch) -> Batch:
    plan, statistics, robust = line.plan, figures.statistics, figures.robust
    shifted = line.fitted(batch)
    fitted = np.ldexp(shifted, line.shift.exponent[-1]) + line.shift.origin[-1]
    residuals = line.shift[[-1]].apply(plan.fitted[0].values(plan.reading(batch))) - shifted
    residuals = np.ldexp(residuals, line.shift.exponent[-1])
    weights = weights_of(plan, batch) if plan.weights in batch.values and not plan.counts else None
    weights = np.where(np.isnan(residuals), np.nan, 1.0 if weights is None else weights)
    leverage = weights * (
        line.inverse_gram.leverage(rows_in(line, batch)) if line.inverse_gram else np.nan
    )
    left = share_left(leverage)
    dof, sigma = statistics.dof or np.nan, statistics.sigma or np.nan
    standardised = residuals * np.sqrt(weights / left) / sigma
    rank = _rank(line, figures)
    studentised = standardised * np.sqrt((dof - 1) / (dof - standardised**2))
    columns = {"fitted": fitted, "residual": residuals, "leverage": leverage}
    columns["studentised"] = standardised if robust else studentised
    columns["cooks_distance"] = standardised**2 * leverage / left / rank
    if robust and robust.scale:
        distances = np.abs(residuals) * np.sqrt(weights) / robust.scale
        columns["weight"] = CORNER / np.maximum(distances, CORNER)
    return Batch(columns, batch.size)


def _rank(line: LinePredictor, figures: Figures) -> float:
    levels = sum(count - 1 for count in figures.absorbed.values())
    return (figures.statistics.f_dof or 0) + line.plan.intercept + levels
