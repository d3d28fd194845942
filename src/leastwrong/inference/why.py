"""Split each prediction into what each feature adds to that of a typical row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from leastwrong.moments.moments import Array, Moments
from leastwrong.prediction.line import LinePredictor
from leastwrong.prediction.predictor import Predictor
from leastwrong.tables.batch import Batch, stack
from leastwrong.terms.blocks import block_to_predict
from leastwrong.terms.design import UNSEEN, at_levels

if TYPE_CHECKING:
    from leastwrong.prediction.shaped import ShapedPredictor

BASE = "base"
_CELLS = 400_000  # at a time
_SMALLEST_SUM = 1e-7  # of the sizes of its parts: a sum below this is taken as a step of this size

# The features that act together, and what they add to each row beyond their average.
Shares = Iterator[tuple[Sequence[str], Array]]


def why(predictor: Predictor, moments: Moments | None, batch: Batch) -> Batch:
    """The base and a column for each feature, which add up to the prediction."""
    step = max(1_000, _CELLS // (1 + len(predictor.plan.inputs)))
    with np.errstate(all="ignore"):
        parts = predictor.completed(batch).split(step)
        return stack([_why(predictor, moments, part) for part in parts])


def _why(predictor: Predictor, moments: Moments | None, batch: Batch) -> Batch:
    typical, added = added_by_feature(predictor, moments, batch)
    prediction, base = predictor.predict(batch), predictor.predicted(np.array([typical]))
    # On a curved scale, or at a bound, every feature is stretched alike to reach the prediction.
    total = sum(added.values(), np.zeros(batch.size))
    least = _SMALLEST_SUM * sum(map(np.abs, added.values()), np.full(batch.size, 1e-280))
    step = np.where(np.abs(total) > least, total, least)
    stretch = (predictor.predicted(typical + step) - base) / step
    stretch[np.isnan(prediction)] = np.nan
    name = BASE
    while name in added:
        name += "_"
    columns = {feature: own * stretch + 0.0 for feature, own in added.items()}
    return Batch({name: base + 0 * stretch} | columns, batch.size)


def filling_in(predictor: Predictor, moments: Moments | None, batch: Batch) -> Batch:
    """Predictions in which a blank or a level that a line cannot take counts as an average one."""
    with np.errstate(all="ignore"):
        typical, added = added_by_feature(predictor, moments, predictor.completed(batch))
    total = typical + np.nansum([np.zeros(batch.size), *added.values()], axis=0)
    return Batch({"prediction": predictor.predicted(total)}, batch.size)


def added_by_feature(
    predictor: Predictor, moments: Moments | None, batch: Batch
) -> tuple[float, dict[str, Array]]:
    """On the scale that was fitted: the typical row's sum, and what each feature adds to it."""
    if isinstance(predictor, LinePredictor):
        typical, shares = _of_line(predictor, moments, batch)
    else:
        typical, shares = _of_shape(cast("ShapedPredictor", predictor), batch)
    added = {name: np.zeros(batch.size) for name in predictor.plan.inputs}
    for names, values in shares:
        for name in names:
            added[name] += values / len(names)
    for name, shift in predictor.outlook.shifts(batch).items() if predictor.outlook else ():
        added[name] += shift
    return typical, added


def _of_shape(predictor: ShapedPredictor, batch: Batch) -> tuple[float, Shares]:
    shape, locator = predictor.shape, predictor.locator(batch)
    sources = (predictor.plan.sources(*piece.reads) for piece in shape.pieces)
    added = (piece.added(locator) for piece in shape.pieces)
    return shape.typical, zip(sources, added, strict=True)


def _of_line(line: LinePredictor, moments: Moments | None, batch: Batch) -> tuple[float, Shares]:
    """A model that has no means is measured from its origins and its reference levels."""
    plan, (features, shift, slopes) = line.plan, line.live
    means = np.zeros(len(features))
    if line.domain is not None:
        means = shift.apply(line.domain.mean[[plan.place[term] for term in features]])
    level_means = np.zeros(len(plan.grouped))
    if moments is not None and (sums := moments.levels) is not None:
        for k, (places, span) in enumerate(
            zip(line.design.places_of(sums.labels), sums.spans, strict=True)
        ):
            level_means[k] = at_levels(line.coefficients, places) @ sums.mixed[0, span, 0]
        level_means /= moments.weight

    def shares() -> Shares:
        block = block_to_predict(plan, batch, features)
        values = shift.apply(block.stacked()[:, 1:])
        for j, term in enumerate(features):
            yield list(dict.fromkeys(term.inputs)), (values[:, j] - means[j]) * slopes[j]
        if block.labels:
            places, sizes = line.design.placed(block)
            for k, term in enumerate(plan.grouped):
                added = line.coefficients[places[:, k]] * sizes[:, k] - level_means[k]
                yield (
                    list(dict.fromkeys(term.inputs)),
                    np.where(places[:, k] == UNSEEN, np.nan, added),
                )
        for category, added in zip(line.absorbed, line.absorbed_effects, strict=True):
            yield category.roster.names, added.take(category.roster.find(batch))

    return float(line.coefficients[0] + means @ slopes + level_means.sum()), shares()
