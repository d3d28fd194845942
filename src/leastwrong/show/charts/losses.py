"""Charts of the loss: step by step, by degree, and as a map of possible lines."""

import math

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.inference.landscape import landscape_of, varied_columns
from leastwrong.moments.moments import Array, Indices
from leastwrong.results.figures import Figures
from leastwrong.results.result import Result, line_of
from leastwrong.show.charts.chart import Axis, Chart, Mark
from leastwrong.terms.units import Units
from leastwrong.wording import printable

_MOST_STEPS = 600
_MOST_DOTTED = 60
_RING_POINTS = 241
_RINGS = np.array([0.2, 0.4, 0.6, 0.8, 1.0, 1.25, 1.55, 1.9])  # of the way out to the start


def _thinned(count: int) -> Indices:
    """Every early step, where most happens, and fewer of the later ones."""
    steps = np.geomspace(1, count, min(_MOST_STEPS, 20 * count)).round().astype(np.int64)
    return np.unique(steps - 1)


def loss_chart(model: Result) -> Chart:
    descent = model.figures.descent
    if model.trace is None:
        raise LeastwrongError(
            "A saved model does not keep the steps of its descent. Fit it again to plot them."
            if descent
            else "This fit took no steps, so it has no loss curve. Fit with solver='descent'."
        )
    kept = _thinned(len(model.trace))
    steps, loss, name = model.trace.step[kept].astype(float), model.trace.loss[kept], "loss (MSE)"
    least, power = descent and descent.minimum_rmse, 2
    if not (np.isfinite(loss).all() and loss.any()):  # the squares overflow, or vanish
        loss, name, power = model.trace.rmse[kept], "√loss", 1
    if model.figures.ridge:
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


def degrees_chart(figures: Figures) -> Chart:
    degrees = np.array([tried.degree for tried in figures.degrees], float)
    known = np.array([tried.rmse for tried in figures.degrees], float)
    new = np.array([tried.holdout_rmse for tried in figures.degrees], float)
    marks = []
    for colour, misses, rows in (("guide", known, "known rows"), ("model", new, "new rows")):
        marks += [Mark("line", colour, degrees, misses, label=rows)]
        marks += [Mark("dots", colour, degrees, misses)]
    chosen = degrees == figures.degree
    marks.append(Mark("tag", "model", degrees[chosen], new[chosen], label="chosen"))
    ceiling = 1.5 * (figures.flat_rmse or math.inf)  # a wild curve would flatten all the others
    return Chart(
        "The typical miss at each degree",
        "More bends always suit the known rows better. Only new rows show whether they help.",
        Axis.around("degree", degrees, unit="count"),
        Axis.around("typical miss", known, new.clip(0, ceiling)),
        marks,
    )


def contours_chart(model: Result) -> Chart:
    predictor, figures, plan = line_of(model), model.figures, model.predictor.plan
    if not (columns := varied_columns(predictor, model.moments)) or model.moments is None:
        raise LeastwrongError(
            "Contours need two coefficients to vary: a straight line, or two plain numeric "
            "features in a model that is not very wide. Plot the 'loss' or the 'fit' instead."
        )
    centred = plan.intercept and not (figures.descent and figures.descent.scale == "none")
    land = landscape_of(predictor, model.moments, figures.r2 or 0, columns, _lines(model), centred)
    names = [printable(plan.features[j].label) for j in columns]
    labels = [f"slope of {name}" for name in names]
    if len(columns) == 1:
        labels.append(f"height at the average {names[0]}" if centred else "intercept")

    path, best = land.path, land.best
    # Without a descent's path, the rings reach the line that has no slopes.
    flat = np.array([0, best[1] if len(columns) == 1 else 0])
    reached = land.distances(path if len(path) > 1 else np.vstack([path, flat]))
    far = float(reached.max()) or math.sqrt(land.least) or 1.0
    ring = land.ring(far, _RING_POINTS)
    x, y = (Axis.around(labels[k], path[:, k], best[k] + 1.08 * ring[:, k]) for k in (0, 1))
    marks = [Mark("thin", "guide", *(best + share * ring).T) for share in _RINGS]

    def miss_at(share: float) -> str:
        rmse = plan.target.rmse(land.least + (share * far) ** 2, predictor.shift)
        return plan.target_measure.change(rmse)

    caption = "Each ring joins fits with the same typical miss"
    caption += ", with the other coefficients as fitted." if predictor.design.size > 3 else "."
    if not plan.target.transformed:  # or the loss is not in the target's units
        caption += f" The least is {miss_at(0)}."
        for share in _RINGS[1:4]:
            top = best + share * ring[ring[:, 1].argmax()]
            marks.append(Mark("tag", "guide", top[:1], top[1:], label=miss_at(share)))
    title = "The loss of every possible line" if len(columns) == 1 else "The loss, for two slopes"
    return Chart(title, caption, x, y, marks + _path_marks(path, best))


def _lines(model: Result) -> Array:
    """The coefficients along the descent, or only those of the fit."""
    if model.trace is not None:
        return model.trace.parameters[_thinned(len(model.trace))]
    predictor = line_of(model)
    return Units(predictor.design, predictor.shift).coefficients(predictor.coefficients, None)[None]


def _path_marks(path: Array, best: Array) -> list[Mark]:
    marks = [Mark("dots", "rows", best[:1], best[1:], label="the least loss")]
    if len(path) > 1:
        marks.insert(0, Mark("line", "model", path[:, 0], path[:, 1], label="the descent"))
        marks.insert(1, Mark("dots", "model", *path[: _MOST_DOTTED + 1].T))
        marks.append(Mark("tag", "model", path[:1, 0], path[:1, 1], label="start"))
    elif not np.allclose(path[0], best, rtol=1e-6, atol=0):
        marks.append(Mark("dots", "model", path[:, 0], path[:, 1], label="this fit"))
    return marks
