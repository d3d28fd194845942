"""Charts of the loss: step by step, by degree, and as a map of possible lines."""

from __future__ import annotations

import math

import numpy as np

from leastwrong.design.expression import label
from leastwrong.design.units import Units
from leastwrong.errors import LeastwrongError
from leastwrong.model.fitted import Fitted
from leastwrong.moments.moments import Array, Indices, Moments
from leastwrong.show.charts.chart import Axis, Chart, Mark
from leastwrong.show.measures import Measure
from leastwrong.wording import printable

_MOST_STEPS = 600
_MOST_DOTTED = 60
_RINGS = np.array([0.2, 0.4, 0.6, 0.8, 1.0, 1.25, 1.55, 1.9])  # of the way out to the start


def _thinned(count: int) -> Indices:
    """Every early step, where most happens, and fewer of the later ones."""
    steps = np.geomspace(1, count, min(_MOST_STEPS, 20 * count)).round().astype(np.int64)
    return np.unique(steps - 1)


def loss_chart(model: Fitted) -> Chart:
    if model.trace is None:
        raise LeastwrongError(
            "A saved model does not keep the steps of its descent. Fit it again to plot them."
            if model.descent
            else "This fit took no steps, so it has no loss curve. Fit with solver='descent'."
        )
    kept = _thinned(len(model.trace))
    steps, loss, name = model.trace.step[kept].astype(float), model.trace.loss[kept], "loss (MSE)"
    least, power = model.descent and model.descent.minimum_rmse, 2
    if not (np.isfinite(loss).all() and loss.any()):  # the squares overflow, or vanish
        loss, name, power = model.trace.rmse[kept], "√loss", 1
    if model.ridge:
        name = name.replace("MSE", "MSE + penalty")
    marks = [Mark("line", "model", steps, loss, label="this descent")]
    if len(steps) <= _MOST_DOTTED:
        marks.append(Mark("dots", "model", steps, loss))
    log = bool(loss.min() > 0 and loss.max() / 100 > loss.min())
    floor = [least**power] if least and not (log and least**power < loss.min() / 1e3) else []
    if floor:
        level = np.repeat(floor, 2)
        marks.insert(0, Mark("dashes", "guide", steps[[0, -1]], level, label="the least possible"))
    return Chart(
        "The loss, step by step",
        "Each step nudges every coefficient downhill."
        + " Each gridline is a multiple of the one below." * log,
        Axis.around("step", steps, unit="count"),
        Axis.around(name, loss, floor, [0], log=log),
        marks,
    )


def degrees_chart(model: Fitted) -> Chart:
    degrees = np.array([tried.degree for tried in model.degrees], float)
    known = np.array([tried.rmse for tried in model.degrees], float)
    new = np.array([tried.holdout_rmse for tried in model.degrees], float)
    marks = []
    for colour, misses, rows in (("guide", known, "known rows"), ("model", new, "new rows")):
        marks += [Mark("line", colour, degrees, misses, label=rows)]
        marks += [Mark("dots", colour, degrees, misses)]
    chosen = degrees == model.degree
    marks.append(Mark("tag", "model", degrees[chosen], new[chosen], label="chosen"))
    ceiling = 1.5 * (model.flat_rmse or math.inf)  # a wild curve would flatten all the others
    return Chart(
        "The typical miss at each degree",
        "More bends always suit the known rows better. Only new rows show whether they help.",
        Axis.around("degree", degrees, unit="count"),
        Axis.around("typical miss", known, new.clip(0, ceiling)),
        marks,
    )


def contour_columns(model: Fitted) -> list[int]:
    """The dense features whose slopes span the map: the only one, or the two strongest."""
    predictor = model.predictor
    design, features = predictor.design, predictor.plan.features
    if model.moments is None or predictor.sd is None:
        return []
    curved = {term.args[0] for term in features if term.op == "power" and term.value > 1}
    sizes = np.abs(predictor.coefficients[design.places[1 : 1 + len(features)]])
    sizes *= (predictor.sd * predictor.shift.scale)[: len(features)]
    straight = [
        j
        for j in np.argsort(-sizes, kind="stable").tolist()
        if predictor.sd[j]
        and design.places[1 + j] not in predictor.left_out
        and not (features[j].op == "power" and features[j].args[0] in curved)
    ]
    alone = design.size == 2 and predictor.plan.intercept
    return sorted(straight[:2]) if alone or len(straight) > 1 else []


def contours_chart(model: Fitted) -> Chart:
    """MSE is a quadratic in any two coefficients, so its contours are exact ellipses."""
    columns, predictor = contour_columns(model), model.predictor
    if not columns or model.moments is None:
        raise LeastwrongError(
            "Contours need two coefficients to vary: a straight line, or two plain numeric "
            "features in a model that is not very wide. Plot the 'loss' or the 'fit' instead."
        )
    plan, design, shift = predictor.plan, predictor.design, predictor.shift
    moments, units = model.moments.shifted(shift), Units(design, shift)
    centred = plan.intercept and not (model.descent and model.descent.scale == "none")
    places, names = design.places[1:][columns], [label(plan.features[j]) for j in columns]

    # Each direction is what one axis adds to the prediction, from 1 and the shifted columns.
    directions = np.eye(len(moments.total))[[1 + j for j in columns]]
    means = moments.total[0, 1:][columns] / moments.weight
    directions[:, 0] = -means if centred else units.origins[places]
    exponents = units.exponents[design.size] - units.exponents[places]
    raw = units.coefficients(predictor.coefficients, None)
    lines = raw[None] if model.trace is None else model.trace.parameters[_thinned(len(model.trace))]
    path, labels = lines[:, places], [f"slope of {printable(name)}" for name in names]
    if len(columns) == 1:
        term = plan.features[columns[0]]
        base = term.args[0] if term.op == "power" else term
        pivot = moments.mean[plan.place[base]] if centred else 0.0
        if not centred and term.op == "power":
            centre, exponent = plan.bases[label(base)]
            directions[0, 0] += math.ldexp(centre, -exponent)
        directions = np.vstack([directions, np.eye(len(moments.total))[0]])
        exponents = np.append(exponents, units.exponents[design.size])
        path = np.column_stack([path, lines[:, 0] + pivot * path[:, 0]])
        labels.append(f"height at the average {printable(names[0])}" if centred else "intercept")

    curvature = directions @ moments.total @ directions.T / moments.weight
    to_best = -np.linalg.pinv(curvature, hermitian=True) @ (directions @ _pull(model, moments))
    best = path[-1] + np.ldexp(to_best, exponents)
    least = max(0.0, _mse(model, moments) - float(to_best @ curvature @ to_best))
    offsets = np.ldexp(np.vstack([path, [0, best[1] * (len(columns) == 1)]]) - best, -exponents)
    heights = np.sqrt(np.einsum("ij,jk,ik->i", offsets, curvature, offsets).clip(0))
    # Without a path, the rings reach the line that has no slopes.
    far = float(heights[:-1].max() if len(path) > 1 else heights.max()) or math.sqrt(least) or 1.0

    values, vectors = np.linalg.eigh(curvature)
    angles = np.linspace(0, 2 * math.pi, 241)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    ring = np.ldexp(circle / np.sqrt(values.clip(1e-16 * values[1])) @ vectors.T * far, exponents)
    axes = [
        Axis.around(labels[k], path[:, k], best[k] + 1.08 * ring[:, k]) for k in range(len(labels))
    ]
    marks = [Mark("thin", "guide", *(best + share * ring).T) for share in _RINGS]

    def miss_at(share: float) -> str:
        miss = math.ldexp(math.sqrt(least + (share * far) ** 2), int(shift.exponent[-1]))
        return Measure.of_target(plan).change(miss)

    for share in () if plan.log_target else _RINGS[1:4]:  # a log's misses have no units
        x, y = (best + share * ring[[ring[:, 1].argmax()]]).T
        marks.append(Mark("tag", "guide", x, y, label=miss_at(share)))
    return Chart(
        "The loss of every possible line" if len(columns) == 1 else "The loss, for two slopes",
        "Each ring joins fits with the same typical miss"
        + (", with the other coefficients as fitted." if design.size > 3 else ".")
        + ("" if plan.log_target else f" The least is {miss_at(0)}."),
        axes[0],
        axes[1],
        marks + _path_marks(path, best),
    )


def _path_marks(path: Array, best: Array) -> list[Mark]:
    marks = [Mark("dots", "rows", best[:1], best[1:], label="the least loss")]
    if len(path) > 1:
        marks.insert(0, Mark("line", "model", path[:, 0], path[:, 1], label="the descent"))
        marks.insert(1, Mark("dots", "model", *path[: _MOST_DOTTED + 1].T))
        marks.append(Mark("tag", "model", path[:1, 0], path[:1, 1], label="start"))
    elif not np.allclose(path[0], best, rtol=1e-6, atol=0):
        marks.append(Mark("dots", "model", path[:, 0], path[:, 1], label="this fit"))
    return marks


def _pull(model: Fitted, moments: Moments) -> Array:
    """Half the gradient of MSE at the fit, along 1 and each shifted dense column."""
    predictor, design = model.predictor, model.predictor.design
    count = 1 + len(predictor.plan.features)
    errors = np.zeros(len(moments.total))
    errors[:count], errors[-1] = predictor.coefficients[design.places[:count]], -1
    pull: Array = moments.total @ errors
    if moments.levels is not None:
        places = np.concatenate(design.places_of(moments.levels.labels))
        added = np.where(places > 0, predictor.coefficients[places], 0)
        pull += added @ moments.levels.mixed.sum(axis=0)
    return pull / moments.weight


def _mse(model: Fitted, moments: Moments) -> float:
    """On the scale that was fitted, rescaled."""
    total = float(moments.variance[-1])
    if not model.predictor.plan.intercept:
        total += float(moments.mean[-1] * moments.shift.scale[-1]) ** 2
    return (1 - (model.r2 or 0)) * total
