"""Predictions with their ranges and notes, held within the model's bounds."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from leastwrong.moments.moments import Array, Mask
from leastwrong.prediction.bounds import Bounds
from leastwrong.prediction.line import LinePredictor
from leastwrong.prediction.line_forecast import line_forecast, rows_at_a_time
from leastwrong.prediction.predictor import Predictor
from leastwrong.prediction.row_notes import RowNotes
from leastwrong.tables.batch import Batch, Levels, stack
from leastwrong.wording import quoted, rounded

_LEAST_SIDE = 0.02  # of a range's width, on each side of the prediction
_FEW_COUNTS = 10


def shares_of(level: float, enough: float | None) -> dict[str, float]:
    """For each column after the prediction, the share of rows that should stay below it."""
    return {"low": (1 - level) / 2, "high": (1 + level) / 2} | (
        {"enough": enough} if enough else {}
    )


def forecast(
    predictor: Predictor, batch: Batch, level: float, enough: float | None = None
) -> Batch:
    """The columns prediction, low, high, perhaps enough, and note."""
    outlook, shares = predictor.outlook, shares_of(level, enough)
    make: Callable[..., dict[str, Array]]
    if isinstance(predictor, LinePredictor):
        make, step = partial(line_forecast, predictor), rows_at_a_time(predictor, batch)
    else:
        from leastwrong.prediction.shaped import ROWS_AT_A_TIME, ShapedPredictor, shaped_forecast

        make, step = partial(shaped_forecast, cast(ShapedPredictor, predictor)), ROWS_AT_A_TIME

    def of_part(part: Batch) -> Batch:
        notes, guessed = RowNotes.none(part.size), dict[str, Mask]()
        if outlook is not None:
            part, guessed = outlook.filled(predictor.plan, part)
        doubts = outlook.doubts(guessed) if outlook else 0.0
        values: dict[str, Any] = make(predictor.completed(part), shares, notes, doubts)
        if outlook is not None:
            outlook.note(predictor.plan.reading_unfilled(part), guessed, notes)
        if predictor.bounds is not None:
            _hold(values, predictor.bounds, quoted(predictor.plan.target.predicted.label), notes)
            if predictor.bounds.ceiling == 1 and predictor.ranges is not None:
                values |= _yes_or_no(values["prediction"], shares)
        if outlook is not None and outlook.is_count:
            values |= _for_counts(values, shares)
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
    values["low"] = np.minimum(values["low"], np.nextafter(prediction - side, -np.inf))
    values["high"] = np.maximum(values["high"], np.nextafter(prediction + side, np.inf))
    # However wild a row that is held, its range says no more than that anything may happen.
    width = np.where(free == prediction, np.inf, bounds.highest - bounds.lowest)
    least = np.maximum(bounds.floor, bounds.lowest - width)
    most = np.minimum(bounds.ceiling, bounds.highest + width)
    for name in values.keys() - {"prediction"}:
        values[name] = np.clip(values[name], least, most)


def _for_counts(values: dict[str, Array], shares: dict[str, float]) -> dict[str, Array]:
    """The range of a rare event takes in a whole number that it comes within a half of."""
    is_rare, found = (values["low"] == 0) & (values["high"] < _FEW_COUNTS), {}
    for name, share in shares.items():
        outwards = np.maximum if share > 0.5 else np.minimum
        found[name] = np.where(is_rare, outwards(values[name], values[name].round()), values[name])
    return found


def _yes_or_no(chance: Array, shares: dict[str, float]) -> dict[str, Array]:
    """A range takes in each answer that is likelier than its tail."""
    tail, found = shares["low"], {}
    found["low"] = np.where(chance < 1 - tail, 0 * chance, chance - tail)
    found["high"] = np.where(chance > tail, 1.0, chance + tail)
    if "enough" in shares:
        found["enough"] = np.heaviside(chance - (1 - shares["enough"]), 0)
    return found


def _why_held(end: float, bounds: Bounds, target: str) -> str:
    if end == bounds.floor:
        return f"{target} was never negative"
    if end == bounds.ceiling:
        return f"{target} is yes or no"
    return f"the known values of {target} give no ground for going further"
