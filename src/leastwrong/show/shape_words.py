"""What each piece of a shape does to the prediction, in the data's own units."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

import numpy as np

from leastwrong.inference.profiles import Profile, own_profile, slices, when_blank
from leastwrong.prediction.shaped import ShapedPredictor
from leastwrong.shapes.axes import Axis, Knots, Labels
from leastwrong.shapes.shape import Piece, Shape
from leastwrong.show.curve_words import NO_EFFECT, Curve
from leastwrong.show.pattern_words import timed_words
from leastwrong.terms.level_effects import LevelEffects, level_words
from leastwrong.terms.measure import Measure
from leastwrong.wording import listed, printable, shortened

Change = Callable[[float], str]

_SHOWN = 1.3  # standard errors, of an effect that is already shrunk


def ranked(shape: Shape) -> list[Piece]:
    """Those that move the predictions most come first."""
    return sorted(shape.pieces, key=lambda piece: (-piece.deviation, piece.names))


def influence(shape: Shape, piece: Piece) -> float:
    """The spread of what it adds, in the target's units."""
    return piece.deviation * float(shape.scale.slope(np.array([shape.typical]))[0])


def subject(shape: Shape, piece: Piece) -> str:
    first, *others = map(printable, piece.names)
    if others:
        return f"{first} with {listed(others)}"
    has_curve = any(p is not piece and p.names == piece.names for p in shape.pieces)
    return f"{first}, by value" if has_curve and isinstance(piece.axes[0], Labels) else first


def node_name(axis: Axis, node: int) -> str:
    if isinstance(axis, Labels):
        return shortened(printable(axis.labels[node - 1]), 24)
    assert isinstance(axis, Knots)
    value = float(axis.knots[node - 1])
    if axis.column.kind == "flag":
        return "yes" if value else "no"
    low, high = axis.seen
    return Measure.of(axis.column).value(value, min(high - low, abs(value)) / 10 or None)


def piece_words(predictor: ShapedPredictor, piece: Piece) -> str:
    change = partial(predictor.plan.target_measure.change, signed=True)
    size = change(influence(predictor.shape, piece)).removeprefix("+")
    if timed := timed_words(predictor, piece, size):
        return timed
    if len(piece.axes) == 1:
        return ", and ".join(_own_words(predictor.shape, piece, change))
    if len(piece.axes) > 2:
        return f"each changes how the other two act together, by about {size}"
    said = _pair_words(slices(predictor, piece), change)
    return said or f"each changes what the other does, by about {size}"


def _own_words(shape: Shape, piece: Piece, change: Change) -> Iterator[str]:
    profile, _, _ = own_profile(shape, piece)
    blank = when_blank(shape, piece)
    if np.ptp(profile.values) > 0 or blank is None:
        is_sure = piece.deviation**2 > _SHOWN**2 * float(piece.usage @ piece.errors**2)
        yield _along(profile, change) + ", which may be chance" * (not is_sure)
    if blank is not None and abs(blank) > np.ptp(profile.values) / 20:
        yield f"{change(blank)} when blank"


def _along(profile: Profile, change: Change, rise: float | None = None) -> str:
    axis, nodes, values, _, _ = profile
    if len(nodes) < 2:
        return NO_EFFECT
    if len(nodes) == 2 and (isinstance(axis, Labels) or axis.column.kind == "flag"):
        first, second = (node_name(axis, node) for node in nodes)
        said = change(float(values[1] - values[0]))
        return f"{said} when yes" if second == "yes" else f"{said} for {second}, against {first}"
    if isinstance(axis, Knots):
        measure = Measure.of(axis.column)
        return Curve(axis.knots[nodes - 1], values, profile.usage, measure, change).words(rise)
    added = values - np.average(values, weights=profile.usage + 1e-300)
    telling = profile.usage >= np.median(profile.usage) / 10
    levels = LevelEffects(added, profile.usage, telling, lambda k: node_name(axis, nodes[k]), False)
    return level_words(levels, change)


def _pair_words(profiles: list[Profile], change: Change) -> str | None:
    """The two slices that differ most, the steeper first. None if words cannot tell them apart."""
    if len(profiles) < 2:
        return None
    unit = max(float(np.ptp(profile.values)) for profile in profiles) or 1.0

    def distance(two: tuple[Profile, Profile]) -> float:
        """Where both have rows."""
        _, ours, theirs = np.intersect1d(two[0].nodes, two[1].nodes, return_indices=True)
        usage = np.minimum(two[0].usage[ours], two[1].usage[theirs])
        gap = (two[0].values[ours] - two[1].values[theirs]) / unit
        return float(usage @ (gap - usage @ gap / (usage.sum() or 1.0)) ** 2)

    two = max(combinations(profiles, 2), key=distance)
    steep, gentle = sorted(two, key=lambda profile: -np.ptp(profile.values))
    first, second = (_along(each, change, float(np.ptp(steep.values))) for each in (steep, gentle))
    if first == second:
        return None
    [(axis, node)], [(_, other)] = steep.given, gentle.given
    return (
        f"{printable(steep.axis.name)}, when {printable(axis.name)} is {node_name(axis, node)}: "
        f"{first}. When {printable(axis.name)} is {node_name(axis, other)}: {second}"
    )


def sum_of_pieces(shape: Shape) -> list[tuple[str, ...]]:
    """The features of each piece, as its equation lists them."""
    return list(dict.fromkeys(piece.names for piece in ranked(shape)))


def left_side(predictor: ShapedPredictor) -> str:
    scale, target = predictor.shape.scale, printable(predictor.plan.target.predicted.label)
    if scale.is_plain:
        return target
    raised = f" + {Measure('').change(-scale.origin)}" if scale.origin else ""
    return f"{scale.function}({target}{raised})"


def legend(predictor: ShapedPredictor) -> list[str]:
    said = ["Each f is a curve, or a value for each level."]
    if not predictor.shape.scale.is_plain:
        said.append("On this scale, each counts for more when the prediction is high.")
    return said
