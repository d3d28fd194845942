"""A shape and its memory, to the records of a file and back. A misfit raises ValueError."""

from __future__ import annotations

import math

import numpy as np

from leastwrong.prediction.shaped import ShapedPredictor
from leastwrong.saving import schema
from leastwrong.saving.schema import check_parts
from leastwrong.shapes.axes import Axis, Knots, Labels
from leastwrong.shapes.scales import SCALES
from leastwrong.shapes.shape import Piece, Shape
from leastwrong.shaping.memory import Memory
from leastwrong.terms.plan import Plan

_SINGLE = "<f4"


def saved_shape(predictor: ShapedPredictor, memory: Memory) -> schema.Shaped:
    shape = predictor.shape
    axes = list(dict.fromkeys(axis for piece in shape.pieces for axis in piece.axes))
    pieces = [
        schema.Piece(
            axes=list(map(axes.index, piece.axes)),
            heights=piece.heights.ravel().tolist(),
            errors=piece.errors.ravel().tolist(),
            usage=piece.usage.ravel().tolist(),
            mean=piece.mean,
            deviation=piece.deviation,
            columns=memory.kept[k].tolist() if k < len(memory.kept) else None,
        )
        for k, piece in enumerate(shape.pieces)
    ]
    return schema.Shaped(
        scale=shape.scale.tag,
        origin=shape.scale.origin,
        unit=shape.scale.unit,
        intercept=shape.intercept,
        axes=list(map(_saved_axis, axes)),
        pieces=pieces,
        ends=dict(predictor.ends),
        noise=predictor.noise,
        usual_doubt=predictor.usual_doubt,
        mean_weight=memory.mean_weight,
        factor=memory.lower[np.tril_indices(len(memory.lower))].astype(_SINGLE).tobytes(),
    )


def _saved_axis(axis: Axis) -> schema.Axis:
    if isinstance(axis, Knots):
        return schema.Axis(axis.name, axis.usage.tolist(), axis.knots.tolist(), axis.seen)
    assert isinstance(axis, Labels)
    return schema.Axis(axis.name, axis.usage.tolist(), labels=axis.labels)


def restored_shape(saved: schema.Shaped, plan: Plan) -> tuple[ShapedPredictor, Memory]:
    axes, pieces = [_axis(axis, plan) for axis in saved.axes], []
    for piece in saved.pieces:
        own = tuple(axes[k] for k in piece.axes)
        sizes = [axis.size for axis in own]
        tables = piece.heights, piece.errors, piece.usage
        heights, errors, usage = (np.reshape(each, sizes) for each in tables)
        pieces.append(Piece(own, heights, errors, usage, piece.mean, piece.deviation))
    shape = Shape(SCALES[saved.scale](saved.origin, saved.unit), saved.intercept, tuple(pieces))
    numbers = {axis.name for axis in axes if isinstance(axis, Knots)}
    check_parts(all(piece.axes for piece in pieces) and numbers <= saved.ends.keys())

    kept = tuple(np.array(p.columns, np.int64) for p in saved.pieces if p.columns is not None)
    size, triangle = 1 + sum(map(len, kept)), np.frombuffer(saved.factor, _SINGLE)
    check_parts(len(triangle) == math.comb(size + 1, 2))
    check_parts(min(saved.unit, saved.noise, saved.mean_weight) > 0)
    for restored, columns in zip(pieces, kept, strict=False):
        check_parts(all(0 <= column < restored.heights.size for column in columns))
    lower = np.zeros((size, size), np.float32)
    lower[np.tril_indices(size)] = triangle
    predictor = ShapedPredictor(plan, shape, saved.ends, saved.noise, saved.usual_doubt)
    return predictor, Memory(kept, lower, saved.mean_weight)


def _axis(saved: schema.Axis, plan: Plan) -> Axis:
    """A compiled search trusts the number and order of the knots."""
    column, usage = plan.by_name[saved.name], np.array(saved.usage)
    check_parts(saved.name in plan.inputs)
    check_parts(len(usage) == 1 + len(saved.knots or saved.labels or ()))
    if saved.labels is not None and saved.knots is None:
        return Labels(column, usage, saved.labels)
    knots = np.array(saved.knots or ())
    if saved.seen is None or not (len(knots) >= 2 and (np.diff(knots) > 0).all()):
        raise ValueError("a curve has its knots out of order")
    return Knots(column, usage, knots, saved.seen)
