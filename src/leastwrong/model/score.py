"""How a model does on rows whose answers are known."""

from __future__ import annotations

import math
import operator
from functools import partial

import numpy as np

from leastwrong.assess.inference import unscaled
from leastwrong.design.evaluate import Evaluator
from leastwrong.design.expression import label
from leastwrong.errors import LeastwrongError, RowError
from leastwrong.model.fitted import Fitted, Record
from leastwrong.model.forecast import forecast
from leastwrong.model.predictor import Predictor
from leastwrong.moments.moments import Array
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table
from leastwrong.wording import counted, quoted


def score(model: Fitted, table: Table, names: list[str], level: float) -> Record:
    predictor, plan = model.predictor, model.predictor.plan
    weighted = plan.weights in names
    exponent = math.frexp(model.flat_rmse or abs(model.intercept or 1))[1]
    centre = float(predictor.in_units(np.zeros(1))[0])
    task = partial(_sums, predictor, level, weighted, centre, exponent)
    read, rows, weight, missed, squares, sizes, off, spread, inside = table.reduce(
        names, task, operator.add
    ).tolist()
    if not rows:
        raise LeastwrongError(
            f"None of the {counted(int(read), 'row')} in {table.name} has both a prediction and a "
            f"known {quoted(model.target)}. Run predict to see each row's note."
        )
    notes, total = table.notes(names), spread - off * off / weight
    if read > rows:
        notes.append(
            f"Left out {counted(int(read - rows), 'row')} with a blank, "
            "an unseen level or no weight."
        )
    if plan.weights and not weighted:
        notes.append(f"There is no column {quoted(plan.weights)}, so every row counts the same.")
    return Record(
        target=model.target,
        rows=int(rows),
        rows_dropped=int(read - rows),
        rss=unscaled(squares, 2 * exponent),
        mse=unscaled(squares / weight, 2 * exponent),
        rmse=unscaled(math.sqrt(squares / weight), exponent),
        mae=unscaled(sizes / weight, exponent),
        bias=unscaled(missed / weight, exponent),
        r2=unscaled(1 - squares / total, 0) if total > 1e-14 * spread else None,
        level=level,
        coverage=inside / (weight if plan.counts else rows) if predictor.ranges else None,
        promised_rmse=model.holdout_rmse,
        notes=notes,
    )


def _sums(
    predictor: Predictor, level: float, weighted: bool, centre: float, exponent: int, batch: Batch
) -> Array:
    plan = predictor.plan
    target, evaluator = (
        plan.predicted,
        Evaluator(plan, batch),
    )
    actual, weights = evaluator.value(target), evaluator.weights() if weighted else None
    if np.isinf(actual).any():
        position = batch.start + int(np.isinf(actual).argmax())
        raise RowError.infinite(quoted(label(target)), position)
    made = forecast(predictor, batch, level)
    prediction, low, high = map(made.numbers, ("prediction", "low", "high"))
    weights = np.ones(batch.size) if weights is None else weights
    inside = ((low <= actual) & (actual <= high)) * (weights if plan.counts else 1.0)
    kept = ~np.isnan(actual) & ~np.isnan(prediction) & (weights > 0)
    if not kept.all():
        actual, prediction, weights, inside = (
            actual[kept],
            prediction[kept],
            weights[kept],
            inside[kept],
        )
    with np.errstate(over="ignore", invalid="ignore"):
        missed, off = np.ldexp(prediction - actual, -exponent), np.ldexp(actual - centre, -exponent)
        sums = [weights @ values for values in (missed, missed**2, np.abs(missed), off, off**2)]
    return np.array([batch.size, len(actual), weights.sum(), *sums, inside.sum()])
