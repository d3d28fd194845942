"""A coefficient that should be zero comes out as 1e-14 or so. For people, it is zero."""

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.prediction.line import LinePredictor
from leastwrong.results.figures import Figures
from leastwrong.results.result import Result, line_of, shaped_of

DUST = 1e-12  # of the target's spread


def is_exact(figures: Figures) -> bool:
    return figures.rmse is not None and figures.rmse < DUST * (figures.flat_rmse or 0)


def reaches(predictor: LinePredictor) -> Array | None:
    """The largest size that 1 and each term has in the rows, where the model knows it."""
    plan, design, domain = predictor.plan, predictor.design, predictor.domain
    if domain is None:
        return None
    largest, found = np.maximum(np.abs(domain.low), np.abs(domain.high)), np.ones(design.size)
    bases = [plan.place[term.base] for term in plan.features]
    with np.errstate(over="ignore"):
        found[design.feature_places] = largest[bases] ** [term.degree for term in plan.features]
    return found


def dusted(model: Result) -> dict[str, float | None]:
    """The intercept and coefficients, with zero for those that only rounding made."""
    values = {"intercept": model.figures.intercept} | model.figures.coefficients
    if shaped_of(model) is not None:
        return values
    line = line_of(model)
    design, domain, reach = line.design, line.domain, reaches(line)
    if domain is None or reach is None:
        return values
    floor = DUST * domain.sd[-1]
    for name, size in zip(["intercept", *design.names], reach.tolist(), strict=True):
        if (value := values.get(name)) and abs(value) * size < floor:
            values[name] = 0.0
    return values
