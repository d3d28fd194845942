"""Turn new rows into numbers, ranges and notes by a shape."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from leastwrong.moments.moments import Array, Mask
from leastwrong.prediction import row_notes
from leastwrong.prediction.predictor import Predictor
from leastwrong.prediction.row_notes import MOST_QUOTED, Causes, RowNotes
from leastwrong.shapes.axes import UNKNOWN, Axis, Labels
from leastwrong.shapes.node_rows import Locator
from leastwrong.shapes.shape import Shape
from leastwrong.tables.batch import Batch, Cells, Levels
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.plan import Plan
from leastwrong.wording import listed, quoted

ROWS_AT_A_TIME = 8_000  # no power of two, whose slots would evict one another from the cache


def sum_of(shape: Shape, plan: Plan, batch: Batch) -> Array:
    """Of its pieces, for each row."""
    parts = batch.split(ROWS_AT_A_TIME)
    locators = (Locator(plan.reading_unfilled(part), part.large) for part in parts)
    return np.concatenate([shape.rows(locator).times(shape.heights) for locator in locators])


@dataclass(frozen=True, eq=False)
class ShapedPredictor(Predictor):
    """Its ranges are of residuals on the shape's scale, as they are for an ordinary row."""

    line_plan: Plan  # which knows the features, and how they are read
    shape: Shape
    ends: Mapping[str, tuple[float, float]]  # the lowest and highest known value of each number
    noise: float  # the variance of a residual
    usual_doubt: float  # what the shape's doubts add to that for the known rows

    @property
    def plan(self) -> Plan:
        return self.line_plan

    def _needed(self) -> list[str]:
        used = self.plan.sources(*self.shape.names)
        return [name for name in self.plan.inputs if name in used]

    def _absent(self, name: str, rows: int) -> Cells:
        return np.full(rows, np.nan)

    def locator(self, batch: Batch) -> Locator:
        return Locator(self.plan.reading_unfilled(batch), batch.large)

    def fitted(self, batch: Batch) -> Array:
        return self.refusing(batch, sum_of(self.shape, self.plan, batch))

    def refusing(self, batch: Batch, fitted: Array) -> Array:
        """With no value for a row that has a cell which is unreadable or infinite, or no time."""
        for name in self.needed:
            if not isinstance(cells := batch[name], Levels):
                fitted[np.isinf(cells)] = np.nan
        if self.outlook is not None:
            times = self.plan.reading_unfilled(batch).numbers(self.outlook.timeline.time)
            fitted[np.isnan(times)] = np.nan
        return self._finished(batch, fitted)

    def unbounded(self, fitted: Array) -> Array:
        return self.shape.scale.predicted(fitted)

    def slopes(self, fitted: Array) -> Array:
        assert self.bounds is not None
        scale = self.shape.scale
        return scale.slope(scale.fitted(self.bounds.held(scale.predicted(fitted))))

    def usual_end(self, share: float, fitted: Array, rows: float) -> Array:
        spread = self.outlook and self.outlook.spread
        usual = np.median(spread.variances[0]) * spread.factors[0] if spread else 1.0
        return self.end(share, fitted, np.sqrt([usual]))

    @cached_property
    def doubts(self) -> Array:
        """The shape's, but for those of new times and new series, which the spread has."""
        own = {self.outlook.timeline.time, *self.outlook.timeline.keys} if self.outlook else set()
        each = (p.doubts.ravel() * (not own.issuperset(p.reads)) for p in self.shape.pieces)
        return np.concatenate([[0.0], *each])

    def doubting(self, name: str, times: float) -> ShapedPredictor:
        """With ranges at least so many `times` as wide for a new level of this category."""
        usual = max(self.noise, self.ranges.sigma**2 if self.ranges else 0) + self.usual_doubt
        pieces = list(self.shape.pieces)
        for k, piece in enumerate(pieces):
            if piece.names == (name,) and isinstance(piece.axes[0], Labels):
                errors = piece.errors.copy()
                errors[UNKNOWN] = max(errors[UNKNOWN], math.sqrt(usual * max(times**2 - 1, 0)))
                pieces[k] = replace(piece, errors=errors)
        return replace(self, shape=replace(self.shape, pieces=tuple(pieces)))

    def widening(self, inputs: Inputs, doubts: Array) -> Array:
        """How many times the usual range rows with these doubts need."""
        if self.outlook is not None and (spread := self.outlook.spread) is not None:
            timeline = self.outlook.timeline
            variances = spread.at(timeline.places(inputs), timeline.leads(inputs))
            return np.asarray(np.sqrt(variances + np.maximum(doubts - self.usual_doubt, 0)))
        usual = max(self.noise, self.ranges.sigma**2 if self.ranges else 0)
        return np.sqrt((usual + doubts) / (usual + self.usual_doubt))

    def end(self, share: float, fitted: Array, widening: Array) -> Array:
        """What this share of such rows stay below."""
        if self.ranges is None:
            return np.full(len(fitted), np.nan)
        scale, offset = self.shape.scale, self.ranges.offset(share, fitted, 0.0)
        return np.asarray(scale.predicted(fitted) + scale.slope(fitted) * offset * widening)

    @cached_property
    def own_axes(self) -> list[Axis]:
        """For each feature its finest axis of each kind, which knows all that was seen of it."""
        every = sorted((a for piece in self.shape.pieces for a in piece.axes), key=lambda a: a.size)
        finest = {(axis.name, type(axis)): axis for axis in every}
        places = {name: place for place, name in enumerate(self.plan.by_name)}
        return sorted(finest.values(), key=lambda axis: places[axis.reads[-1]])


def shaped_forecast(
    predictor: ShapedPredictor,
    batch: Batch,
    shares: Mapping[str, float],
    notes: RowNotes,
    doubts: Array | float,
) -> dict[str, Array]:
    """As `line_forecast` is."""
    shape, locator = predictor.shape, predictor.locator(batch)
    rows = shape.rows(locator)
    fitted = predictor.refusing(batch, rows.times(shape.heights))
    failed = np.isnan(fitted)
    for unusual, text in _unusual(predictor, locator):
        if unusual.any():
            notes.add(unusual & ~failed, text)
    infinite = (row_notes.infinite(batch, name) for name in predictor.needed)
    timeless = [(failed, "its time is blank, or is no time")]
    notes.add_first(failed, chain(row_notes.unreadable(batch), *infinite, timeless))

    # The spread of a row far beyond the bounds is that of one at them.
    assert predictor.bounds is not None
    prediction = predictor.unbounded(fitted)
    held = predictor.bounds.held(prediction.copy())
    fitted = np.where(held == prediction, fitted, shape.scale.fitted(held))
    prediction = np.where(held == prediction, held, np.nextafter(held, prediction))
    widening = predictor.widening(locator.inputs, rows.times(predictor.doubts) + doubts)
    ends = {name: predictor.end(share, fitted, widening) for name, share in shares.items()}
    return {"prediction": prediction} | ends


def _unusual(predictor: ShapedPredictor, locator: Locator) -> Causes:
    numbers = {axis.name for axis in predictor.own_axes if not isinstance(axis, Labels)}
    for axis in predictor.own_axes:
        name, unknown = quoted(axis.name), locator.on((axis,)).nodes[0] == UNKNOWN
        if isinstance(axis, Labels):
            yield from _unseen(axis, locator.inputs, unknown, has_curve=axis.name in numbers)
            continue
        if axis.name not in predictor.ends:  # a time, which is meant to be a new one
            continue
        values, (low, high) = locator.inputs.batch.numbers(axis.name), predictor.ends[axis.name]
        slack = 1e-7 * (high / 2 - low / 2)
        beyond = (values < low - slack) | (values > high + slack)
        yield beyond, row_notes.outside(axis.column, low, high)
        like = "like the blanks seen" if axis.usage[UNKNOWN] else "as an average one"
        yield unknown, f"{name} is blank, and was treated {like}"


def _unseen(axis: Labels, inputs: Inputs, unknown: Mask, has_curve: bool) -> Causes:
    if not unknown.any():
        return
    if axis.reads[1:]:
        names = listed(map(quoted, axis.reads))
        yield unknown, f"the model has never seen these {names} together"
        return
    name, levels = quoted(axis.name), inputs.levels(axis.name)
    codes = np.where(unknown, levels.codes, len(levels.labels))
    if not has_curve:
        yield codes < 0, f"{name} is blank, and was treated as an average one"
    unseen = np.unique(codes[unknown & (codes >= 0)])
    ending = f"{name}, and took it as {'typical of its size' if has_curve else 'an average one'}"
    for code in unseen[:MOST_QUOTED].tolist():
        yield codes == code, f"the model has never seen {quoted(levels.labels[code])} in {ending}"
    yield np.isin(codes, unseen[MOST_QUOTED:]), f"the model has never seen this level of {ending}"
