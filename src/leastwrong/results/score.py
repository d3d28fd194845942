"""How a model does on rows whose answers are known."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwrong.errors import LeastwrongError, RowError
from leastwrong.moments.moments import finite, unscaled
from leastwrong.moments.rows import add_up
from leastwrong.prediction.forecast import forecast
from leastwrong.prediction.new_rows import names_in
from leastwrong.prediction.predictor import Predictor
from leastwrong.results.figures import Figures, Record
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table
from leastwrong.terms.blocks import weights_of
from leastwrong.wording import counted, quoted


class Score(Record):
    target: str
    rows: int
    rows_dropped: int
    rss: float | None
    mse: float | None
    rmse: float | None
    mae: float | None
    bias: float | None  # prediction less actual
    r2: float | None
    level: float
    coverage: float | None
    promised_rmse: float | None
    notes: list[str]


class _Sums(NamedTuple):
    """Weighted, and over a power of two that keeps the squares from overflowing."""

    read: int
    scored: int
    inside: float  # their ranges
    weight: float
    excess: float  # of the predictions over the answers
    squares: float  # of that
    sizes: float
    answers: float  # less a typical prediction
    answer_squares: float


def score(predictor: Predictor, figures: Figures, level: float, table: Table) -> Score:
    plan, names = predictor.plan, names_in(predictor, table, answers=True)
    weighted = plan.weights in names
    exponent = math.frexp(figures.flat_rmse or abs(figures.intercept or 1))[1]
    task = partial(_sums, predictor, level, weighted, exponent)
    sums = _Sums(*table.reduce(names, task, add_up))
    if not sums.scored:
        raise LeastwrongError(
            f"None of the {counted(sums.read, 'row')} in {table.name} has both a prediction and a "
            f"known {quoted(figures.target)}. Run predict to see each row's note."
        )
    notes = table.notes(names)
    if dropped := sums.read - sums.scored:
        notes.append(
            f"Left out {counted(dropped, 'row')} with a blank, an unseen level or no weight."
        )
    if plan.weights and not weighted:
        notes.append(f"There is no column {quoted(plan.weights)}, so every row counts the same.")
    total = sums.answer_squares - sums.answers * sums.answers / sums.weight
    observations = sums.weight if plan.counts else sums.scored
    return Score(
        target=figures.target,
        rows=sums.scored,
        rows_dropped=dropped,
        rss=unscaled(sums.squares, 2 * exponent),
        mse=unscaled(sums.squares / sums.weight, 2 * exponent),
        rmse=unscaled(math.sqrt(sums.squares / sums.weight), exponent),
        mae=unscaled(sums.sizes / sums.weight, exponent),
        bias=unscaled(sums.excess / sums.weight, exponent),
        r2=finite(1 - sums.squares / total) if total > 1e-14 * sums.answer_squares else None,
        level=level,
        coverage=sums.inside / observations if predictor.ranges else None,
        promised_rmse=figures.holdout_rmse,
        notes=notes,
    )


def _sums(predictor: Predictor, level: float, weighted: bool, exponent: int, batch: Batch) -> _Sums:
    plan, target = predictor.plan, predictor.plan.target.predicted
    actual = target.values(plan.reading(batch))
    if (weights := weights_of(plan, batch) if weighted else None) is None:
        weights = np.ones(batch.size)
    if (infinite := np.isinf(actual)).any():
        raise RowError.infinite(quoted(target.label), batch.start + int(infinite.argmax()))
    made = forecast(predictor, batch, level)
    prediction, low, high = map(made.numbers, ("prediction", "low", "high"))
    inside = ((low <= actual) & (actual <= high)) * (weights if plan.counts else 1.0)
    kept = ~np.isnan(actual) & ~np.isnan(prediction) & (weights > 0)
    if not kept.all():
        actual, prediction = actual[kept], prediction[kept]
        weights, inside = weights[kept], inside[kept]
    typical = float(predictor.unbounded(np.zeros(1))[0])
    with np.errstate(over="ignore", invalid="ignore"):
        excess = np.ldexp(prediction - actual, -exponent)
        answers = np.ldexp(actual - typical, -exponent)
        summed = excess, excess**2, np.abs(excess), answers, answers**2
        sums = [float(weights @ values) for values in summed]
    return _Sums(batch.size, len(actual), float(inside.sum()), float(weights.sum()), *sums)
