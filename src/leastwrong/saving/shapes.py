"""A shape and its memory, to the records of a file and back. A misfit raises ValueError."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import asdict

from leastwrong.moments.moments import Indices
from leastwrong.prediction.shaped import ShapedPredictor
from leastwrong.saving import schema
from leastwrong.saving.schema import check_parts
from leastwrong.shapes.axes import Axis, Combinations, Cycle, Knots, Labels
from leastwrong.shapes.scales import SCALES
from leastwrong.shapes.shape import Piece, Shape
from leastwrong.shaping.memory import Memory
from leastwrong.tables.column import Column
from leastwrong.terms.plan import Plan

if TYPE_CHECKING:
    from leastwrong.forecasting.past import Past

SINGLE = "<f4"


def saved_shape(shape: Shape, kept: Sequence[Indices] = ()) -> schema.Shape:
    """`kept` are the columns of its first pieces."""
    axes = list(dict.fromkeys(axis for piece in shape.pieces for axis in piece.axes))
    pieces = [
        schema.Piece(
            axes=list(map(axes.index, piece.axes)),
            heights=piece.heights.ravel().tolist(),
            errors=piece.errors.ravel().tolist(),
            usage=piece.usage.ravel().tolist(),
            mean=piece.mean,
            deviation=piece.deviation,
            columns=kept[k].tolist() if k < len(kept) else None,
        )
        for k, piece in enumerate(shape.pieces)
    ]
    return schema.Shape(
        scale=shape.scale.tag,
        origin=shape.scale.origin,
        unit=shape.scale.unit,
        intercept=shape.intercept,
        axes=list(map(saved_axis, axes)),
        pieces=pieces,
        mean=shape.mean,
    )


def saved_shaped(predictor: ShapedPredictor, memory: Memory | Past) -> schema.Shaped:
    kept, factor = [], b""
    if isinstance(memory, Memory):
        kept = list(memory.kept)
        factor = memory.lower[np.tril_indices(len(memory.lower))].astype(SINGLE).tobytes()
    return schema.Shaped(
        **asdict(saved_shape(predictor.shape, kept)),
        ends=dict(predictor.ends),
        noise=predictor.noise,
        usual_doubt=predictor.usual_doubt,
        mean_weight=memory.mean_weight,
        factor=factor,
    )


def saved_axis(axis: Axis) -> schema.Axis:
    saved = schema.Axis(axis.name, axis.usage.tolist(), cycle=isinstance(axis, Cycle))
    if isinstance(axis, Knots):
        saved.knots, saved.seen = axis.knots.tolist(), axis.seen
    elif isinstance(axis, Combinations):
        saved.parts, saved.crossings = list(map(saved_axis, axis.parts)), axis.crossings.tolist()
    elif isinstance(axis, Labels):
        saved.labels = axis.labels
    return saved


def restored_shape(saved: schema.Shape, plan: Plan) -> Shape:
    axes, pieces = [restored_axis(axis, plan) for axis in saved.axes], []
    for piece in saved.pieces:
        own = tuple(axes[k] for k in piece.axes)
        sizes = [axis.size for axis in own]
        tables = piece.heights, piece.errors, piece.usage
        heights, errors, usage = (np.reshape(each, sizes) for each in tables)
        pieces.append(Piece(own, heights, errors, usage, piece.mean, piece.deviation))
    check_parts(saved.unit > 0 and all(piece.axes for piece in pieces))
    scale = SCALES[saved.scale](saved.origin, saved.unit)
    return Shape(scale, saved.intercept, tuple(pieces), saved.mean)


def restored_shaped(saved: schema.Shaped, plan: Plan) -> ShapedPredictor:
    check_parts(min(saved.noise, saved.mean_weight) > 0)
    shape = restored_shape(saved, plan)
    return ShapedPredictor(plan, shape, saved.ends, saved.noise, saved.usual_doubt)


def restored_memory(saved: schema.Shaped) -> Memory:
    check_parts({axis.name for axis in saved.axes if axis.knots} <= saved.ends.keys())
    kept = tuple(np.array(p.columns, np.int64) for p in saved.pieces if p.columns is not None)
    size, triangle = 1 + sum(map(len, kept)), np.frombuffer(saved.factor, SINGLE)
    check_parts(len(triangle) == math.comb(size + 1, 2))
    for piece, columns in zip(saved.pieces, kept, strict=False):
        check_parts(all(0 <= column < len(piece.heights) for column in columns))
    lower = np.zeros((size, size), np.float32)
    lower[np.tril_indices(size)] = triangle
    return Memory(kept, lower, saved.mean_weight)


def restored_axis(saved: schema.Axis, plan: Plan) -> Axis:
    """A compiled search trusts the number and order of the knots."""
    if saved.knots is None:
        return restored_labels(saved, plan)
    knots = np.array(saved.knots)
    check_parts(len(saved.usage) == 1 + len(knots))
    if saved.seen is None or not (len(knots) >= 2 and (np.diff(knots) > 0).all()):
        raise ValueError("a curve has its knots out of order")
    kind = Cycle if saved.cycle else Knots
    return kind(_column(saved, plan), np.array(saved.usage), knots, saved.seen)


def restored_labels(saved: schema.Axis, plan: Plan) -> Labels:
    usage = np.array(saved.usage)
    check_parts(len(usage) - 1 == len(saved.labels or saved.crossings or ()))
    if saved.parts is None:
        return Labels(_column(saved, plan), usage, saved.labels or ())
    parts = [restored_labels(part, plan) for part in saved.parts]
    return Combinations.among(parts, np.array(saved.crossings, np.int64), usage)


def _column(saved: schema.Axis, plan: Plan) -> Column:
    check_parts(saved.name in plan.inputs or saved.name in plan.derived)
    return plan.by_name[saved.name]
