"""How much the levels of each category move the predictions."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from leastwrong.model.fitted import Fitted


@dataclass(frozen=True)
class LevelUse:
    """Of one grouped term. Levels go by their place among the coefficients."""

    influence: float  # for the shifted target
    shares: dict[int, float]  # of the rows
    # A redundant level's zero is no effect, and a level with one row only repeats that row.
    telling: list[int]


def level_use(model: Fitted) -> list[LevelUse]:
    predictor, moments = model.predictor, model.moments
    design, added = predictor.design, np.append(0, predictor.coefficients[1:])
    if moments is None or (sums := moments.levels) is None:  # so every level counts the same
        return [
            LevelUse(float(added[places].std()), dict.fromkeys(places.tolist(), 1.0), [])
            for places in design.places_of(design.cells)
        ]
    # A level's own square and sum are its weight, or those of the number that it multiplies.
    own = (sums.where[1] == sums.where[2]) * sums.own
    squares = np.bincount(sums.where[1], own, len(sums.counts)) / moments.weight
    totals = sums.mixed[:, :, 0].sum(axis=0) / moments.weight
    found, start = [], 0
    for term, places in zip(design.plan.grouped, design.places_of(sums.labels), strict=True):
        rows = slice(start, start + len(places))
        start += len(places)
        kept, index = np.unique(places.clip(0), return_inverse=True)  # spellings of one level join
        count, total, square = (np.bincount(index, v[rows]) for v in (sums.counts, totals, squares))
        values, telling = added[kept], ~np.isin(kept, predictor.left_out)
        if np.count_nonzero(telling & (count > 1)) > 1 and not design.plan.counts:
            telling &= count > 1
        if term.op == "category":
            total *= telling
            variance = (values - values @ total / total.sum()) ** 2 @ total
        else:
            variance = values**2 @ square - (values @ total) ** 2
        shares = dict(zip(kept.tolist(), (count / count.sum()).tolist(), strict=True))
        found.append(LevelUse(math.sqrt(max(0, variance)), shares, kept[telling].tolist()))
    return found
