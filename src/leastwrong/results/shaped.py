"""The parts of a model whose shape was chosen."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leastwrong.holdout.new_groups import sampled_groups, shared_by_groups
from leastwrong.inference.profiles import used_nodes
from leastwrong.inference.statistics import Statistics
from leastwrong.moments.moments import Moments, finite
from leastwrong.notes.groups import on_groups
from leastwrong.notes.shaped import on_trust, shaped_findings, shaped_notes
from leastwrong.problems.totals import Totals
from leastwrong.results.figures import Figures, with_new_group
from leastwrong.results.lazy import LazyResult
from leastwrong.results.result import Remarks, StoredResult
from leastwrong.shapes.axes import UNKNOWN, Knots, Labels, corners
from leastwrong.shapes.shape import Piece, Shape
from leastwrong.shaping.ground import Ground
from leastwrong.shaping.outcome import Shaped
from leastwrong.shaping.trials import new_group_misses
from leastwrong.wording import as_date, spelt


def shaped_result(line: LazyResult, ground: Ground, shaped: Shaped) -> StoredResult:
    problem, held_out = line.problem, line.assessment.held_out
    assert problem.moments is not None
    shape, label = shaped.predictor.shape, problem.plan.target.predicted.label
    figures = replace(
        shaped_figures(label, shape, problem.totals, shaped.rmse, line.intake.dropped),
        holdout_rmse=shaped.holdout_rmse,
        holdout_method=shaped.test.method,
        holdout_refused=0,
        baseline_rmse=held_out.baseline_rmse or problem.totals.flat_rmse,
        line_rmse=shaped.line_rmse,
        groups=problem.group_counts,
    )
    findings, predictor = list(shaped_findings(problem, ground, shaped)), shaped.predictor
    if (groups := shaped.test.groups) is not None:
        figures = replace(figures, group_share=shared_by_groups(shaped.test.misses, groups))
    if line.known_group is not None:
        figures = with_new_group(figures, line.known_group, _on_new_groups(line, ground, shaped))
    if (new := figures.new_group) and new.rmse:
        predictor = predictor.doubting(new.column, new.rmse / shaped.holdout_rmse)
    if line.alike:
        findings.insert(0, line.alike)
    notes = [
        *shaped_notes(problem, line.intake, shaped.predictor, shaped.test.method),
        *on_groups(problem, held_out, "classical"),
        *on_trust(shaped),
        *findings,
    ]
    return StoredResult(
        figures=figures,
        predictor=predictor,
        covariance_factors=None,
        remarks=Remarks(notes, findings, None),
        moments=kept_moments(problem.moments),
        tilted=None,
        memory=shaped.memory,
        history=line.history,
        sample=line.sample,
    )


@np.errstate(all="ignore")
def _on_new_groups(line: LazyResult, ground: Ground, shaped: Shaped) -> float | None:
    assert line.known_group is not None
    split = sampled_groups(line.problem, line.known_group)
    places = ground.examples.origins
    test = shaped.test
    misses = new_group_misses(test, line.known_group, split.of(places, None), split.groups(places))
    return None if np.isnan(misses).all() else test.rms(misses)


def kept_moments(moments: Moments) -> Moments:
    """Those of the line, by which an update knows the target, the features and repeated rows."""
    pooled = moments.pooled()
    return replace(pooled, levels=pooled.levels and pooled.levels.apart())


def shaped_figures(target: str, shape: Shape, totals: Totals, rmse: float, dropped: int) -> Figures:
    """Those that need no test."""
    coefficients, flat = _coefficients(shape), totals.flat_rmse
    return Figures(
        target=target,
        rows=totals.rows,
        rows_dropped=dropped,
        intercept=finite(shape.scale.natural(np.array([shape.typical]))[0]),
        coefficients=coefficients,
        std_errors=dict.fromkeys(["intercept", *coefficients]),
        rss=finite(rmse * rmse * totals.weight),
        mse=finite(rmse * rmse),
        rmse=finite(rmse),
        r2=1 - (rmse / flat) ** 2 if flat else None,
        flat_rmse=flat,
        holdout_rmse=None,
        holdout_method=None,
        holdout_refused=None,
        baseline_rmse=None,
        degree=1,
        degrees=(),
        ridge=0.0,
        lasso=0.0,
        errors="classical",
        statistics=Statistics(),
        descent=None,
        shape="shaped",
        line_rmse=None,
    )


def _coefficients(shape: Shape) -> dict[str, float | None]:
    """Each feature's own piece: its slope, or what it adds at each level or knot."""
    zero, one = shape.scale.natural(np.array([0.0, 1.0])).tolist()
    unit = shape.scale.unit if shape.scale.is_plain else one - zero
    own = (piece for piece in shape.pieces if len(piece.axes) == 1)
    return {name: finite(value * unit) for piece in own for name, value in _named(piece)}


def _named(piece: Piece) -> Iterator[tuple[str, float]]:
    [axis], heights = piece.axes, piece.heights - piece.mean
    if isinstance(axis, Labels):
        yield from zip((f"{axis.name}[{label}]" for label in axis.labels), heights[1:], strict=True)
        return
    assert isinstance(axis, Knots)
    if corners(axis.knots, piece.heights[1:]).sum() == 2:
        slope = (heights[-1] - heights[1]) / (axis.knots[-1] - axis.knots[0])
        yield axis.name + "[yes]" * (axis.column.kind == "flag"), slope
    else:
        spell = as_date if axis.column.kind == "date" else spelt
        for node in used_nodes(axis):
            yield f"{axis.name}[at {spell(axis.knots[node - 1])}]", heights[node]
    if axis.usage[UNKNOWN]:
        yield f"{axis.name}[blank]", heights[UNKNOWN]
