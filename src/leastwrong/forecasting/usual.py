"""What each feature usually is, by series and season, and what not knowing it costs."""

from dataclasses import replace

import numpy as np

from leastwrong.forecasting.signs import standardised
from leastwrong.moments.moments import Array, Indices
from leastwrong.prediction.outlook import Usual
from leastwrong.prediction.predictor import Predictor
from leastwrong.shapes.axes import Axis, Cycle, Labels
from leastwrong.shapes.node_rows import Locator
from leastwrong.tables.batch import Cells, Levels
from leastwrong.terms.days import YEAR
from leastwrong.terms.term import inputs_of
from leastwrong.timeline.timeline import DatedRows, latest_known

_MOST_ROWS = 200_000  # the latest
_KNOTS = 24  # of a cycle
_TELLING = 3.0  # times what the means of a season would explain by chance
_TELLING_ERRORS = 0.7  # of those of always guessing the commonest level
_MOST_CELLS = 2_000_000  # nodes × levels, for a category
_SETTLED = 1e-9  # of a feature's variance: with less left, it follows from the time


def usual_features(predictor: Predictor, rows: DatedRows) -> dict[str, Usual]:
    own = rows.timeline.own_columns(rows.plan)
    if not (features := [name for name in predictor.needed if name not in own]):
        return {}
    fewest = rows.timeline.count * 2 * rows.timeline.recent_span
    rows = rows.take(slice(-max(_MOST_ROWS, fewest), None))
    locator = Locator(rows.plan.reading_unfilled(rows.batch), compiled=False)
    axes, fitted, found = _axes(rows, locator), predictor.fitted(rows.batch), {}
    for name in features:
        if name in inputs_of(rows.plan.grouped) and rows.plan.by_name[name].kind == "category":
            usual, guesses = _commonest(name, axes, locator, rows.weights)
        else:
            usual, guesses = _expected(name, axes, locator, rows)
        guessed = replace(rows.batch, values={**rows.batch.values, name: guesses})
        misses = np.nan_to_num(predictor.fitted(guessed) - fitted)
        if isinstance(guesses, Levels):  # a level that is only the commonest is not the average
            sums, weights = (
                np.bincount(guesses.codes, own, len(guesses.labels))
                for own in (rows.weights * misses, rows.weights)
            )
            shifts = -sums / weights.clip(1e-300)
            usual, misses = replace(usual, shifts=shifts), misses + shifts[guesses.codes]
        doubt = float(np.average(misses**2, weights=rows.weights))
        if doubt > _SETTLED * np.nanvar(fitted):
            grid = rows.means(misses, rows.start, rows.timeline.end)
            persistence = _persistence(grid, max(1, rows.timeline.horizon // 4))
            usual = replace(usual, doubt=doubt, persistence=persistence, together=_together(grid))
        found[name] = usual
    return found


def _axes(rows: DatedRows, locator: Locator) -> list[Axis]:
    """The series, and the seasons that the rows have been right through."""
    timeline, plan = rows.timeline, rows.plan
    found: list[Axis] = [timeline.series] if timeline.series else []
    for name in timeline.seasons:
        period, column = plan.derived[name].period, plan.by_name[name]
        if (timeline.end - rows.start) < 0.95 * timeline.step.ticks_in(min(2 * period, YEAR)):
            continue
        if column.kind == "category":
            found.append(Labels.of(locator.inputs, name, rows.weights))
        else:
            knots = np.linspace(0, period, _KNOTS + 1)
            found.append(Cycle(column, np.zeros(_KNOTS + 2), knots, (0, period)))
    return found


def _commonest(
    name: str, axes: list[Axis], locator: Locator, weights: Array
) -> tuple[Usual, Cells]:
    """The commonest level, by the one axis that tells it best, if any does."""
    own = Labels.of(locator.inputs, name, weights)
    codes: Indices = locator.on((own,)).nodes[0] - 1
    tried = [Usual(float(np.bincount(codes, weights).argmax()), (), own.labels)]
    for axis in axes:
        if isinstance(axis, Labels) and axis.size * own.size < _MOST_CELLS:
            cells = locator.on((axis,)).nodes[0] * own.size + codes
            counts = np.bincount(cells, weights, axis.size * own.size).reshape(axis.size, -1)
            tried.append(Usual(0.0, ((axis, counts.argmax(axis=1).astype(float)),), own.labels))
    guesses = [usual.seasonal(locator.inputs).astype(np.int64) for usual in tried]
    errors = np.array([weights @ (each != codes) for each in guesses])
    best = int(errors.argmin()) if errors.min() < _TELLING_ERRORS * errors[0] else 0
    return tried[best], Levels(guesses[best], own.labels)


def _expected(
    name: str, axes: list[Axis], locator: Locator, rows: DatedRows
) -> tuple[Usual, Cells]:
    """Means by each axis in turn, and as much of the latest excess over those as tends to last.

    The guesses for the known rows are as they would have been half a horizon before.
    """
    timeline, values = rows.timeline, rows.batch.numbers(name)
    weights = rows.weights * ~np.isnan(values)
    start = float(np.average(np.nan_to_num(values), weights=weights + 1e-300))
    left, tables = np.nan_to_num(values - start), {}
    for axis in axes:
        nodes = locator.rows([(axis,)])
        means = nodes.sums(weights * left) / nodes.sums(weights).clip(1e-300)
        after = left - nodes.times(means)
        by_chance = min(0.5, _TELLING * axis.size / rows.size)
        if weights @ after**2 < (1 - by_chance) * (weights @ left**2):
            left, tables[axis] = after, means

    grid, lag = rows.means(left, rows.start, timeline.end), max(1, timeline.horizon // 2)
    lasting = _persistence(grid, lag)
    earlier = np.nan_to_num(grid[np.maximum(rows.ticks - rows.start - lag, 0), rows.places])
    excess = np.append(np.nan_to_num(latest_known(grid)), 0)
    usual = Usual(start, tuple(tables.items()), None, lasting=lasting, excess=excess)
    return usual, values - left + lasting * earlier


def moved_on(usual: Usual, name: str, rows: DatedRows) -> Usual:
    """With the excess that each series has in these later rows, which may be of new series too."""
    if usual.excess is None:
        return usual
    excess = np.pad(usual.excess, (0, 1 + rows.timeline.count - len(usual.excess)))
    left = rows.batch.numbers(name) - usual.seasonal(rows.plan.reading_unfilled(rows.batch))
    known = ~np.isnan(left)
    excess[rows.places[known]] = left[known]  # they are in order, so the latest stays
    return replace(usual, excess=excess)


def _persistence(grid: Array, lag: int) -> float:
    """The correlation of each series with itself so many ticks later, from zero to one."""
    if len(grid) <= lag or not np.nan_to_num(grid).any():
        return 0.0
    changes = np.square(standardised(grid)[lag:] - standardised(grid)[:-lag])
    known = changes[~np.isnan(changes)]
    return float(np.clip(1 - known.mean() / 2, 0, 1)) if len(known) else 0.0


def _together(grid: Array) -> float:
    """The correlation of different series at one time, from zero to one."""
    counts, values = (~np.isnan(grid)).sum(axis=1), np.nan_to_num(standardised(grid))
    if not (pairs := int(counts @ (counts - 1))):
        return 0.0
    products = np.square(values.sum(axis=1)).sum() - np.square(values).sum()
    return float(np.clip(products / pairs, 0, 1))
