"""How far each term moves the predictions among the known rows, from the model's sums.

All is on the rescaled target and from the shifted coefficients, which neither overflow nor cancel.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from leastwrong.moments.moments import Array, Indices, Mask, Moments
from leastwrong.prediction.line import LinePredictor
from leastwrong.terms.design import REFERENCE, at_levels
from leastwrong.terms.term import Term


@dataclass(frozen=True)
class LevelUse:
    """Of one grouped term. The levels that have no column come first, as one."""

    places: Indices
    rows: Array
    telling: Mask  # as in `LevelEffects`
    deviation: float  # of what the term adds


def slope_deviations(predictor: LinePredictor) -> Array:
    """Of what each dense feature adds by itself; or, with no domain to go by, its slope's size."""
    sizes: Array = np.abs(predictor.coefficients[predictor.design.feature_places])
    if predictor.domain is not None:
        sizes *= (predictor.domain.sd * predictor.shift.scale)[: len(sizes)]
    return sizes


def feature_deviations(predictor: LinePredictor, moments: Moments | None) -> Array:
    """The same, but a curve's is given to its last term, and none to the others."""
    plan, found = predictor.plan, slope_deviations(predictor)
    slopes = predictor.coefficients[predictor.design.feature_places]
    for columns in () if plan.plain else plan.families.values():
        if len(columns) > 1 and found[columns].any():
            found[columns] = 0
            found[columns[-1]] = _curve_deviation(predictor, moments, columns, slopes[columns])
    return found


def _curve_deviation(
    predictor: LinePredictor, moments: Moments | None, columns: list[int], slopes: Array
) -> float:
    if moments is None:
        return float(np.abs(slopes).max())
    dense = replace(moments, levels=None)
    means = dense.of_columns(columns).shifted(predictor.shift[columns]).total / moments.weight
    variance = slopes @ means[1:, 1:] @ slopes - (means[0, 1:] @ slopes) ** 2
    return math.sqrt(max(0, float(variance)))


def level_use(predictor: LinePredictor, moments: Moments | None) -> list[LevelUse]:
    design = predictor.design
    if moments is None or (sums := moments.levels) is None:
        return [_evenly_used(predictor, places) for places in design.level_places]
    # A level's sum and square are its weight, or those of the number that it multiplies.
    by_label = sums.counts, sums.mixed[0, :, 0] / moments.weight, sums.squares / moments.weight
    found = []
    for term, of_labels, span in zip(
        design.plan.grouped, design.places_of(sums.labels), sums.spans, strict=True
    ):
        places, level = np.unique(of_labels.clip(REFERENCE), return_inverse=True)
        # The spellings of one level join.
        by_level = (np.bincount(level, values[span]).astype(float) for values in by_label)
        found.append(_used(predictor, term, places, *by_level))
    return found


def _evenly_used(predictor: LinePredictor, of_levels: Indices) -> LevelUse:
    """With no counts to go by, the reference passes for the commonest level."""
    places, deviation = (
        np.unique(of_levels),
        float(at_levels(predictor.coefficients, of_levels).std()),
    )
    return LevelUse(places, 1.0 + (places == REFERENCE), np.ones(len(places), bool), deviation)


def _used(
    predictor: LinePredictor, term: Term, places: Indices, rows: Array, means: Array, squares: Array
) -> LevelUse:
    added, telling = at_levels(predictor.coefficients, places), ~np.isin(places, predictor.left_out)
    if np.count_nonzero(telling & (rows > 1)) > 1 and not predictor.plan.counts:
        telling &= rows > 1
    if len(term.parts) == 1:
        shares = means * telling
        variance = (added - added @ shares / shares.sum()) ** 2 @ shares
    else:
        variance = added**2 @ squares - (added @ means) ** 2
    return LevelUse(places, rows, telling, math.sqrt(max(0.0, float(variance))))
