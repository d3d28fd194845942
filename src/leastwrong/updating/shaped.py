"""Add rows to a shaped model. Its pieces, knots and penalties stay, and its heights move."""

import math
from dataclasses import replace

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.notes.shaped import shaped_notes
from leastwrong.prediction.shaped import ShapedPredictor
from leastwrong.problems.extension import Extension
from leastwrong.problems.totals import Totals
from leastwrong.results.result import History, Remarks, Result, StoredResult
from leastwrong.results.shaped import kept_moments, shaped_figures
from leastwrong.shapes.axes import Knots
from leastwrong.shapes.scales import Scale
from leastwrong.shaping.absorbing import Hold, Start, absorb
from leastwrong.shaping.learning import bounds_for
from leastwrong.shaping.memory import Memory
from leastwrong.shaping.new_levels import with_new_levels
from leastwrong.tables.table import Table
from leastwrong.wording import counted, listed, quoted


def updated_shape(
    model: Result, old: ShapedPredictor, extension: Extension, table: Table, history: History
) -> StoredResult:
    problem, before, memory = extension.problem, model.figures, model.memory
    assert isinstance(memory, Memory) and problem.moments is not None
    plan, totals = problem.plan, problem.totals
    check_scale(old.shape.scale, totals, before.target)
    bounds = bounds_for(plan, totals.extent, old.shape.scale)
    with np.errstate(all="ignore"):
        start = Start(old.shape, memory, old.noise, _earlier_rows(old, memory))
        absorbed = absorb(with_new_levels(start, plan, table), plan, totals.extent, table)

    # The earlier rows' misses are taken to grow as their residuals on the shape's scale do.
    unit, weight = old.shape.scale.unit, extension.old.weight / memory.mean_weight
    earlier = ((before.rmse or 0) / unit) ** 2 * (weight + absorbed.growth / old.noise)
    rmse = unit * math.sqrt((earlier + absorbed.squares) * memory.mean_weight / totals.weight)
    dropped = before.rows_dropped + extension.intake.dropped
    predictor = replace(
        old, line_plan=plan, shape=absorbed.shape, ends=problem.feature_ends, bounds=bounds
    )
    notes = [
        f"Added {counted(totals.rows - before.rows, 'row')} to the {before.rows:,} before.",
        "The shape and the ranges were kept, and the typical miss is estimated. An update cannot "
        "give the held-out miss or the findings. Fit again on all the rows for those.",
        *on_strays(predictor),
        *shaped_notes(problem, extension.intake, predictor, None),
    ]
    return StoredResult(
        figures=shaped_figures(before.target, absorbed.shape, totals, rmse, dropped),
        predictor=predictor,
        covariance_factors=None,
        remarks=Remarks(notes, [], None),
        moments=kept_moments(problem.moments),
        tilted=None,
        memory=absorbed.memory,
        history=history,
    )


def check_scale(scale: Scale, totals: Totals, target: str) -> None:
    if totals.extent.low < 0 and not scale.is_plain:
        raise LeastwrongError(
            f"The new rows have a negative {quoted(target)}, which this model's "
            f"{scale.tag} scale cannot give. Correct them, or fit again on all the rows."
        )


def _earlier_rows(predictor: ShapedPredictor, memory: Memory) -> list[Hold]:
    """They hold the heights where they are."""
    lower = memory.lower.astype(float)
    holds = [Hold(lower @ lower.T, np.zeros(len(lower)))]
    for crowd in predictor.shape.pieces[len(memory.kept) :]:
        holds.append(Hold(predictor.noise / crowd.errors**2, np.zeros(len(crowd.errors))))
    return holds


def on_strays(predictor: ShapedPredictor) -> list[str]:
    strays = []
    for axis in predictor.own_axes:
        if isinstance(axis, Knots) and axis.name in predictor.ends:
            low, high = predictor.ends[axis.name]
            if low < axis.knots[0] or high > axis.knots[-1]:
                strays.append(quoted(axis.name))
    if not strays:
        return []
    return [
        f"Some rows lie beyond the curve for {listed(strays)}, which is level there. Fit again."
    ]
