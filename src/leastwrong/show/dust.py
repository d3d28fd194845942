"""A coefficient that should be zero comes out as 1e-14 or so. For people, it is zero."""

from __future__ import annotations

import numpy as np

from leastwrong.model.fitted import Fitted
from leastwrong.moments.moments import Array

DUST = 1e-12  # of the target's spread


def is_exact(model: Fitted) -> bool:
    return model.rmse is not None and model.rmse < DUST * (model.flat_rmse or 0)


def reaches(model: Fitted) -> Array | None:
    """The largest size that 1 and each term has in the rows, where the model knows it."""
    predictor = model.predictor
    if predictor.low is None or predictor.high is None:
        return None
    plan, design = predictor.plan, predictor.design
    largest, found = np.maximum(np.abs(predictor.low), np.abs(predictor.high)), np.ones(design.size)
    for term, place in zip(plan.features, design.places[1:].tolist(), strict=False):
        base, power = (term.args[0], term.value) if term.op == "power" else (term, 1)
        with np.errstate(over="ignore"):
            found[place] = largest[plan.place[base]] ** power
    return found


def dusted(model: Fitted) -> dict[str, float | None]:
    """The intercept and coefficients, with zero for those that only rounding made."""
    values, reach = {"intercept": model.intercept} | model.coefficients, reaches(model)
    if reach is None:
        return values
    predictor = model.predictor
    design, floor = predictor.design, 0 if predictor.sd is None else DUST * predictor.sd[-1]
    for name, size in zip(["intercept", *design.names], reach.tolist(), strict=True):
        if (value := values.get(name)) and abs(value) * size < floor:
            values[name] = 0.0
    return values
