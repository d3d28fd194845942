"""Find the columns that tell a dated table's series apart, if its rows make series at all."""

from collections.abc import Mapping, Sequence

import numpy as np

from leastwrong.moments.moments import Array, Indices
from leastwrong.shapes.axes import Combinations, Labels, crossed
from leastwrong.tables.batch import Levels
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.plan import Plan
from leastwrong.terms.spellings import level_names, spellings_in
from leastwrong.terms.term import inputs_of

_REGULAR = 0.9  # of the times of a series, which must have the same number of rows
_FEWEST_TIMES = 3  # for each series, on average
_LEAST_FILLED = 0.25  # of the times from the first row of each series to its last
_LEAST_SHARED = 0.08  # the same, from the first row of all to the last
_MOST_KEYS = 4
_WORTH_A_KEY = 0.8  # of the rows that shared a time without it
_SPLIT = 1.3  # times as many pairs of a series and a time as without it
_STEADY = 0.6  # of the variance that chance would give the count of rows in such a pair


def keys_of(
    plan: Plan, inputs: Inputs, ticks: Indices, features: Sequence[str]
) -> list[str] | None:
    """None if the rows are unrelated ones that happen to have a date, as sales of houses are."""
    codes = _candidates(plan, inputs, features)
    keys: list[str] = []
    places = np.zeros(len(ticks), np.int64)
    found: list[str] | None = [] if _are_series(ticks, places) else None
    while (sharing := _sharing(ticks, places)) > (1 - _REGULAR) * len(ticks) / 2:
        tried = {name: _joined(places, own) for name, own in codes.items() if name not in keys}
        tried = {n: own for n, own in tried.items() if own.max() < len(own) / _FEWEST_TIMES}
        if not tried or len(keys) == _MOST_KEYS:
            break
        left = {name: _sharing(ticks, own) for name, own in tried.items()}
        regular = [name for name, own in tried.items() if _are_series(ticks, own)]
        # Among many series, no one column leaves much fewer rows sharing a time.
        splitting = [n for n in tried if len(ticks) - left[n] > _SPLIT * (len(ticks) - sharing)]
        steady = [name for name in splitting if _is_steady(ticks, tried[name])]
        helpful = [name for name in tried if left[name] <= _WORTH_A_KEY * sharing]
        if not (choices := regular or steady or helpful):
            break
        # Of those that do equally well, the one that makes the fewest series.
        best = min(choices, key=lambda name: (left[name], tried[name].max(), name))
        keys, places = [*keys, best], tried[best]
        if regular:
            found = keys
    labels = {*inputs_of(plan.grouped), *keys}
    amounts = {n for n in features if n not in labels and plan.by_name[n].kind != "flag"}
    if found is None and _are_repeats(inputs, ticks, places, amounts):
        found = keys
    return found and [name for name in features if name in found]


def _candidates(plan: Plan, inputs: Inputs, features: Sequence[str]) -> Mapping[str, Indices]:
    """Each row's level, in the categories and in the numbers that are all whole."""
    found, categories = {}, inputs_of(plan.grouped)
    for name in features:
        cells, column = inputs.batch[name], plan.by_name[name]
        if isinstance(cells, Levels):
            spellings = [*map(column.key, cells.labels), ""]
            found[name] = np.unique(spellings, return_inverse=True)[1][cells.codes]
        elif name in categories or (column.kind != "date" and not (cells % 1).any()):
            found[name] = np.unique(cells, return_inverse=True)[1]
    return found


def _joined(first: Indices, second: Indices) -> Indices:
    return np.asarray(np.unique(first * (int(second.max()) + 1) + second, return_inverse=True)[1])


def _cells(ticks: Indices, places: Indices) -> Indices:
    return np.asarray(places * (int(np.ptp(ticks)) + 1) + ticks - ticks.min())


def _sharing(ticks: Indices, places: Indices) -> int:
    """How many rows are at the time of an earlier one of their series."""
    return len(ticks) - len(np.unique(_cells(ticks, places)))


def _is_steady(ticks: Indices, places: Indices) -> bool:
    """Whether each group has much the same number of rows from one time to the next."""
    cells, counts = np.unique(_cells(ticks, places), return_counts=True)
    groups = cells // (int(np.ptp(ticks)) + 1)
    changes = np.diff(counts)[np.diff(groups) == 0]
    return bool(changes @ changes < 2 * _STEADY * (counts - 1).sum())


def _are_series(ticks: Indices, places: Indices) -> bool:
    counts = np.unique(_cells(ticks, places), return_counts=True)[1]
    return int(np.bincount(counts).max()) >= _REGULAR * len(counts) and _are_filled(ticks, places)


def _are_filled(ticks: Indices, places: Indices) -> bool:
    span = int(np.ptp(ticks)) + 1
    cells = np.unique(_cells(ticks, places))
    firsts = np.flatnonzero(np.diff(cells // span, prepend=-1))
    spans = np.maximum.reduceat(cells, firsts) - cells[firsts] + 1
    least = max(_LEAST_FILLED * spans.sum(), _LEAST_SHARED * span * len(spans))
    return bool(len(cells) >= max(least, _FEWEST_TIMES * len(spans)))


def _are_repeats(inputs: Inputs, ticks: Indices, places: Indices, amounts: set[str]) -> bool:
    """Whether the rows at one time are measurements of one thing, since no amount differs."""
    _, first, group = np.unique(_cells(ticks, places), return_index=True, return_inverse=True)
    columns = (inputs.numbers(name) for name in amounts)
    alike = all(np.array_equal(own, own[first][group], equal_nan=True) for own in columns)
    return alike and _are_filled(ticks, places)


def series_axis(inputs: Inputs, keys: Sequence[str], weights: Array) -> Labels | None:
    parts = [Labels.of(inputs, name, weights) for name in keys]
    if len(parts) < 2:
        return next(iter(parts), None)
    crossings = crossed(parts, [part.located(inputs, compiled=False) for part in parts]).nodes[0]
    distinct, places = np.unique(crossings, return_inverse=True)
    return Combinations.among(parts, distinct, np.bincount(1 + places, weights) / weights.sum())


def with_new_series(series: Labels, inputs: Inputs) -> Labels:
    """With those that these rows have and it lacks, after its own."""
    if not isinstance(series, Combinations):
        return _with_new_levels(series, inputs)
    parts = [_with_new_levels(part, inputs) for part in series.parts]
    old = np.ravel_multi_index(series.part_nodes, [part.size for part in parts])
    found = crossed(parts, [part.located(inputs, compiled=False) for part in parts]).nodes[0]
    new = np.setdiff1d(found, old)
    return Combinations.among(parts, np.append(old, new), np.pad(series.usage, (0, len(new))))


def _with_new_levels(axis: Labels, inputs: Inputs) -> Labels:
    unknown = axis.unknown(spellings_in(inputs.levels(axis.name)))
    return axis.with_labels(level_names(axis.name, unknown, inputs.columns))
