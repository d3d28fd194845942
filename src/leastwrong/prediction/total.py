"""The sum of some predictions, with a range that allows for misses that go together.

Rows share the errors of the fitted coefficients, any drift since the known rows, and the effects
of the features that were not given. So their variances do not simply add.
"""

import math
import operator
from functools import partial, reduce
from typing import NamedTuple, cast

import numpy as np
from scipy.special import stdtrit

from leastwrong.moments.moments import Array, Indices
from leastwrong.prediction.forecast import forecast, shares_of
from leastwrong.prediction.line import LinePredictor
from leastwrong.prediction.line_forecast import summed_terms
from leastwrong.prediction.new_rows import names_in
from leastwrong.prediction.outlook import Usual
from leastwrong.prediction.predictor import Predictor
from leastwrong.prediction.shaped import ROWS_AT_A_TIME, ShapedPredictor
from leastwrong.tables.batch import Batch, Levels
from leastwrong.tables.table import Table
from leastwrong.wording import counted


class FitFacts(NamedTuple):
    """What the fit found, beyond its predictor."""

    rows: int
    drift: float  # the share of a later row's variance that a known row's lacked


class _Timed(NamedTuple):
    """Some rows of series in time."""

    places: Indices
    leads: Array
    slopes: Array
    guessed: Array  # by row, and each feature that has a usual value: whether it was not given


class _Sums(NamedTuple):
    """Slopes turn the scale that was fitted into the target's units, over some fixed unit."""

    read: int
    predicted: int
    columns: Array  # of a forecast, but for the note
    slopes: float
    deviations: float  # of each row's own miss
    variances: float
    pulls: Array | float  # how the total moves with each coefficient or height
    closed: float  # the part of the total that is for series that may be closed
    timed: list[_Timed]


def total_of(
    predictor: Predictor, facts: FitFacts, level: float, enough: float | None, table: Table
) -> Batch:
    """One row, with the columns of a forecast."""
    shares, unit = shares_of(level, enough), float(predictor.slopes(np.zeros(1))[0])
    task = partial(_sums, predictor, level, enough, unit)
    sums = table.reduce(names_in(predictor, table), task, _added)
    total, ends = sums.columns[0], sums.columns[1:]
    if sums.predicted > 1 and (ranges := predictor.ranges) is not None:
        deviation = unit * math.sqrt(_variance(predictor, facts, sums))
        widest = np.abs(ends - total)  # if all the rows miss as one
        ends = total + np.clip(
            stdtrit(ranges.dof, list(shares.values())) * deviation, -widest, widest
        )
        if (bounds := predictor.bounds) is not None:
            ends = ends.clip(bounds.floor, bounds.ceiling * sums.predicted)
    note = f"the total of {counted(sums.predicted, 'row')}"
    if lacking := sums.read - sums.predicted:
        note += f", without the {lacking:,} that had no prediction"
    if sums.closed:
        amount = predictor.plan.target_measure.change(sums.closed)
        note += f", of which {amount} is for series that may be closed"
    numbers = np.append(total, ends) if sums.predicted else np.full(1 + len(ends), np.nan)
    values = dict(zip(["prediction", *shares], numbers[:, None], strict=True))
    return Batch(values | {"note": Levels(np.zeros(1, np.int64), [note])}, 1)


def _added(ours: _Sums, theirs: _Sums) -> _Sums:
    return _Sums._make(map(operator.add, ours, theirs, strict=True))


def _sums(
    predictor: Predictor, level: float, enough: float | None, unit: float, batch: Batch
) -> _Sums:
    parts = batch.split(ROWS_AT_A_TIME)
    return reduce(_added, map(partial(_part_sums, predictor, level, enough, unit), parts))


@np.errstate(all="ignore")
def _part_sums(
    predictor: Predictor, level: float, enough: float | None, unit: float, given: Batch
) -> _Sums:
    *made, _ = forecast(predictor, given, level, enough).values.values()
    columns, batch = np.array(made), predictor.completed(given)
    known, fitted = ~np.isnan(columns[0]), predictor.fitted(batch)
    slopes = np.where(known, predictor.slopes(fitted) / unit, 0)
    own = predictor.ranges.deviations(fitted[known]) * slopes[known] if predictor.ranges else slopes
    pulls: Array | float = 0.0
    if not isinstance(predictor, LinePredictor):
        shaped = cast(ShapedPredictor, predictor)
        pulls = shaped.shape.rows(shaped.locator(batch)).sums(slopes)
    elif predictor.inverse_gram is not None:
        pulls = summed_terms(predictor, batch, slopes)
    closed, timed = 0.0, []
    if (outlook := predictor.outlook) is not None:
        inputs, timeline = predictor.plan.reading_unfilled(batch), outlook.timeline
        _, guessed = outlook.filled(predictor.plan, given)
        masks = [guessed.get(name, np.zeros(given.size, bool)) for name in outlook.usual]
        each = timeline.places(inputs), timeline.leads(inputs), slopes
        by_row = np.reshape(masks, (len(masks), given.size)).T
        timed = [_Timed(*(values[known] for values in (*each, by_row)))]
        closed = float(columns[0, known & outlook.may_be_closed(inputs)].sum())
    return _Sums(
        read=given.size,
        predicted=int(known.sum()),
        columns=columns[:, known].sum(axis=1),
        slopes=float(slopes.sum()),
        deviations=float(own.sum()),
        variances=float(own @ own),
        pulls=pulls,
        closed=closed,
        timed=timed,
    )


def _variance(predictor: Predictor, facts: FitFacts, sums: _Sums) -> float:
    if isinstance(predictor, LinePredictor):
        shared = _of_coefficients(predictor, facts, sums)
    else:
        shared = _of_heights(cast(ShapedPredictor, predictor), facts, sums)
    if (outlook := predictor.outlook) is None:
        return sums.variances + max(shared, facts.drift * (sums.deviations**2 - sums.variances))
    places, leads, slopes, guessed = map(np.concatenate, zip(*sums.timed, strict=True))
    for usual, rows in zip(outlook.usual.values(), guessed.T, strict=True):
        shared += _of_usual(usual, places, leads, slopes * rows)
    if outlook.spread is None:
        return sums.variances + shared
    return outlook.spread.of_total(places, leads, slopes) + shared


def _of_coefficients(line: LinePredictor, facts: FitFacts, sums: _Sums) -> float:
    assert line.ranges is not None
    if line.inverse_gram is None:
        return sums.deviations**2 / facts.rows
    pulls, by_level = np.split(np.asarray(sums.pulls), [line.design.size])
    leverage = float(pulls @ line.inverse_gram.solve(pulls))
    if line.absorbed:
        from leastwrong.problems.fixed_effects import leverage_of_sum

        leverage += leverage_of_sum(line.absorbed, by_level)
    return (sums.deviations / sums.slopes) ** 2 * leverage * line.ranges.mean_weight


def _of_heights(predictor: ShapedPredictor, facts: FitFacts, sums: _Sums) -> float:
    """A height's error is against its piece's average, so rows like the known ones cancel it."""
    pieces, pulls = predictor.shape.pieces, np.asarray(sums.pulls)
    if predictor.outlook is not None:  # the forward tests have allowed for the errors
        return float(np.maximum(predictor.doubts - predictor.usual_doubt, 0) @ pulls**2)
    usage = np.concatenate([[1.0], *(piece.usage.ravel() for piece in pieces)])
    errors = np.concatenate([[0.0], *(piece.errors.ravel() for piece in pieces)])
    of_pieces = np.maximum(errors**2, predictor.doubts) @ (pulls - usage * sums.slopes) ** 2
    return float(of_pieces) + sums.deviations**2 / facts.rows


def _of_usual(usual: Usual, places: Indices, leads: Array, slopes: Array) -> float:
    """What it adds to a miss is partly the same at all times, and partly in all series."""

    def squares(groups: Array | Indices) -> float:
        return float(
            np.square(np.bincount(np.unique(groups, return_inverse=True)[1], slopes)).sum()
        )

    lasting = usual.together * slopes.sum() ** 2 + (1 - usual.together) * squares(places)
    passing = usual.together * squares(leads) + (1 - usual.together) * slopes @ slopes
    return float(usual.doubt * (usual.persistence * lasting + (1 - usual.persistence) * passing))
