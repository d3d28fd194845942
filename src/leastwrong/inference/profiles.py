"""What a piece of a shape does to the prediction, in the target's units, along one feature."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from leastwrong.moments.moments import Array, Indices
from leastwrong.prediction.shaped import ShapedPredictor
from leastwrong.shapes.axes import UNKNOWN, Axis, Knots, Labels
from leastwrong.shapes.shape import Piece, Shape
from leastwrong.tables.batch import Batch, Cells, Levels

_BAND = 1.96  # standard errors
_MOST_LEVELS = 5  # of a category, at each of which a pair is shown
_RARE = 0.02  # of the rows
_TAIL = 0.01


class Profile(NamedTuple):
    """The prediction at each node that the rows have used, with the other features as they come."""

    axis: Axis
    nodes: Indices
    values: Array
    usage: Array  # of those nodes, by the rows that are like this
    given: tuple[tuple[Axis, int], ...] = ()  # the nodes at which other features are held


def used_nodes(axis: Axis) -> Indices:
    """Without the blank of a number, which lies nowhere along it."""
    return np.flatnonzero(~axis.guessed[1:]) + 1


def level_of(shape: Shape, piece: Piece) -> float:
    """The sum of the other pieces at which this one's predictions average as the target does.

    On a curved scale that is more than the sum of their averages.
    """
    scale, [axis] = shape.scale, piece.axes
    level, used = shape.typical - piece.mean, axis.usage > 0
    usage, heights = axis.usage[used], piece.heights[used]
    for _ in range(0 if scale.is_plain else 8):
        excess = usage @ scale.predicted(level + heights) - (shape.mean or scale.unit)
        level -= float(np.clip(excess / (usage @ scale.slope(level + heights)), -1, 1))
    return level


def own_profile(shape: Shape, piece: Piece) -> tuple[Profile, Array, Array]:
    """Of a piece with one axis, and the ends of its 95% band."""
    [axis], level = piece.axes, level_of(shape, piece)
    nodes = used_nodes(axis)
    fitted, reach = level + piece.heights[nodes], _BAND * piece.errors[nodes]
    low, values, high = (shape.scale.predicted(fitted + side * reach) for side in (-1, 0, 1))
    return Profile(axis, nodes, values, axis.usage[nodes]), low, high


def when_blank(shape: Shape, piece: Piece) -> float | None:
    """How a row with a blank number differs from the others, if any was seen."""
    [axis] = piece.axes
    if not isinstance(axis, Knots) or not axis.usage[UNKNOWN]:
        return None
    nodes = np.append(UNKNOWN, used_nodes(axis))
    blank, *values = shape.scale.predicted(level_of(shape, piece) + piece.heights[nodes])
    return float(blank - np.average(values, weights=axis.usage[nodes[1:]]))


def slices(predictor: ShapedPredictor, piece: Piece) -> list[Profile]:
    """Along one of a piece's features, at a few values of the others, with their own pieces."""
    shape, kinds = predictor.shape, {(axis.name, type(axis)) for axis in piece.axes}
    within = [p for p in shape.pieces if kinds >= {(a.name, type(a)) for a in p.axes}]
    own = {p.names[0]: p for p in within if len(p.axes) == 1}

    def fineness(axis: Axis) -> tuple[bool, int, float]:
        count, strength = len(used_nodes(axis)), own[axis.name].deviation if axis.name in own else 0
        return isinstance(axis, Knots) and count > 2, min(count, 8), strength

    *others, coarse = sorted(piece.axes, key=fineness)
    along = own[coarse.name].axes[0] if isinstance(coarse, Knots) and coarse.name in own else coarse
    joint = piece.usage.transpose([piece.axes.index(axis) for axis in (*others, coarse)])
    found = []
    telling = (
        _unusual_nodes(piece, axis, few=len(others) > 1)
        if isinstance(axis, Labels) and axis.name in predictor.plan.derived
        else _telling_nodes(axis, few=len(others) > 1)
        for axis in others
    )
    for given in product(*telling):
        nodes, usage = _where_rows_are(along, coarse, joint[given])
        if not len(nodes):
            continue
        held = tuple(zip(others, given, strict=True))
        cells = {axis.name: _cells(axis, [node] * len(nodes)) for axis, node in held}
        locator = predictor.locator(Batch(cells | {along.name: _cells(along, nodes)}, len(nodes)))
        fitted = sum((p.added(locator) for p in within), np.full(len(nodes), shape.typical))
        found.append(Profile(along, nodes, predictor.predicted(fitted), usage, held))
    return found


def _where_rows_are(along: Axis, coarse: Axis, joint: Array) -> tuple[Indices, Array]:
    """The nodes of an axis that some rows use, and how much, from their use of a coarser one."""
    nodes = used_nodes(along)
    if isinstance(along, Knots) and isinstance(coarse, Knots):
        likelihood = joint[1:] / np.maximum(coarse.usage[1:], 1e-300)
        usage = along.usage[nodes] * np.interp(along.knots[nodes - 1], coarse.knots, likelihood)
        shares = usage / (usage.sum() or 1.0)
        kept = (shares.cumsum() > _TAIL) & (shares[::-1].cumsum()[::-1] > _TAIL)
    else:
        usage = joint[nodes]
        kept = usage > 0
    return nodes[kept], usage[kept]


def _telling_nodes(axis: Axis, few: bool) -> list[int]:
    """The commonest levels, or a low, a middling and a high value."""
    nodes = used_nodes(axis)
    usage = axis.usage[nodes]
    if isinstance(axis, Labels):
        most = 2 if few else np.clip(np.count_nonzero(usage > _RARE), 2, _MOST_LEVELS)
        return sorted(nodes[np.argsort(-usage, kind="stable")[:most]].tolist())
    places = np.searchsorted(usage.cumsum() / usage.sum(), [0.15, 0.85] if few else [0.1, 0.5, 0.9])
    chosen = set(nodes[places].tolist())
    return sorted(chosen if len(chosen) > 1 else {int(nodes[0]), int(nodes[-1])})


def _unusual_nodes(piece: Piece, axis: Axis, few: bool) -> list[int]:
    """Of a season, whose levels are all common: the plainest, and those that differ most."""
    nodes, place = used_nodes(axis), piece.axes.index(axis)
    squares = np.moveaxis(piece.usage * piece.heights**2, place, 0).reshape(axis.size, -1)
    order = nodes[np.argsort(-squares.sum(axis=1)[nodes] / (axis.usage[nodes] + 1e-300))]
    return sorted({*order[: 1 if few else _MOST_LEVELS - 2].tolist(), int(order[-1])})


def _cells(axis: Axis, nodes: Sequence[int] | Indices) -> Cells:
    places = np.asarray(nodes) - 1
    if isinstance(axis, Knots):
        return np.asarray(axis.knots[places])
    assert isinstance(axis, Labels)
    return Levels(places, axis.labels)
