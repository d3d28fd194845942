"""Predictions with their ranges and notes, held within the model's bounds."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.prediction.bounds import Bounds
from leastwrong.prediction.line import LinePredictor
from leastwrong.prediction.line_forecast import line_forecast, rows_at_a_time
from leastwrong.prediction.predictor import Predictor
from leastwrong.prediction.row_notes import RowNotes
from leastwrong.tables.batch import Batch, Levels, stack
from leastwrong.wording import quoted, rounded

_LEAST_SIDE = 0.02  # of a range's width, on each side of the prediction


def forecast(
    predictor: Predictor, batch: Batch, level: float, enough: float | None = None
) -> Batch:
    """The columns prediction, low, high, perhaps enough, and note."""
    batch, shares = predictor.completed(batch), {"low": (1 - level) / 2, "high": (1 + level) / 2}
    if enough:
        shares["enough"] = enough
    make: Callable[..., dict[str, Array]]
    if isinstance(predictor, LinePredictor):
        make, step = partial(line_forecast, predictor), rows_at_a_time(predictor, batch)
    else:
        from leastwrong.prediction.shaped import ROWS_AT_A_TIME, ShapedPredictor, shaped_forecast

        make, step = partial(shaped_forecast, cast(ShapedPredictor, predictor)), ROWS_AT_A_TIME

    def of_part(part: Batch) -> Batch:
        notes = RowNotes.none(part.size)
        values: dict[str, Any] = make(part, shares, notes)
        if predictor.bounds is not None:
            _hold(values, predictor.bounds, quoted(predictor.plan.target.predicted.label), notes)
        if predictor.ranges is None:
            known = ~np.isnan(values["prediction"])
            notes.add(known, "no range: the model has no measure of its error on unseen rows")
        return Batch(values | {"note": Levels(notes.codes, notes.texts)}, part.size)

    with np.errstate(all="ignore"):
        return stack(list(map(of_part, batch.split(step))))


def _hold(values: dict[str, Array], bounds: Bounds, target: str, notes: RowNotes) -> None:
    """A prediction is then strictly inside its range, unless it is at the floor or ceiling."""
    free, low, high = values["prediction"], values["low"], values["high"]
    prediction = values["prediction"] = bounds.held(free.copy())
    for rows, end in ((free < prediction, bounds.lowest), (free > prediction, bounds.highest)):
        if rows.any():
            notes.add(rows, f"held at {rounded(end, 6)}, since {_why_held(end, bounds, target)}")

    # A range moves with its prediction, but for one that is held where the target itself ends.
    at_an_end = (prediction == bounds.floor) | (prediction == bounds.ceiling)
    pulled, side = np.where(at_an_end, 0, prediction - free), _LEAST_SIDE * (high - low)
    for name in values.keys() - {"prediction"}:
        values[name] = values[name] + pulled
    values["low"] = np.minimum(values["low"], prediction - side)
    values["high"] = np.maximum(values["high"], prediction + side)
    for name in values.keys() - {"prediction"}:
        values[name] = np.clip(values[name], bounds.floor, bounds.ceiling)


def _why_held(end: float, bounds: Bounds, target: str) -> str:
    if end == bounds.floor:
        return f"{target} was never negative"
    if end == bounds.ceiling:
        return f"{target} is yes or no"
    return f"the known values of {target} give no ground for going further"
