"""How a model does on rows whose answers are known."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from leastwrong.errors import LeastwrongError, RowError, check_share
from leastwrong.moments.moments import Array, finite, unscaled
from leastwrong.prediction.forecast import forecast
from leastwrong.prediction.new_rows import names_in, open_new
from leastwrong.prediction.predictor import Needs, Predictor
from leastwrong.results.figures import Figures, Record
from leastwrong.tables.batch import Batch
from leastwrong.tables.column import Column, Reading
from leastwrong.tables.names import find_column
from leastwrong.tables.opening import reading_from
from leastwrong.tables.table import Table
from leastwrong.terms.blocks import weights_of
from leastwrong.terms.inputs import BLANK_LEVEL
from leastwrong.terms.plan import Plan
from leastwrong.wording import counted, quoted

_BROKEN_MISS = 1.15  # times the promise, beyond what so few rows would give by chance
_BROKEN_TAIL = 2.0  # times the share that the ranges should have missed, likewise
_SURE = 2.5  # standard errors
MOST_GROUPS = 100_000


class GroupScore(Record):
    value: str
    rows: int
    rmse: float | None
    bias: float | None
    coverage: float | None
    naive_rmse: float | None


class Score(Record):
    target: str
    rows: int
    rows_dropped: int
    rss: float | None
    mse: float | None
    rmse: float | None
    mae: float | None
    bias: float | None  # prediction less actual
    r2: float | None
    level: float
    coverage: float | None
    promised_rmse: float | None
    promise_broken: bool  # by the miss or by the coverage
    naive: str | None  # what the baseline repeats, for later rows of series in time
    naive_rmse: float | None
    by: str | None
    groups: list[GroupScore]  # the largest miss first
    notes: list[str]


class _Sums(NamedTuple):
    """Weighted, and over a power of two that keeps the squares from overflowing."""

    scored: float
    inside: float  # their ranges
    weight: float
    excess: float  # of the predictions over the answers
    squares: float  # of that
    sizes: float
    answers: float  # less a typical prediction
    answer_squares: float
    # The rest are for series in time.
    naive_squares: float = 0.0
    earlier: float = 0.0  # rows that are no later than the model's own
    beyond: float = 0.0  # those that are further ahead than it was tested
    beyond_weight: float = 0.0
    beyond_squares: float = 0.0


class Promise(NamedTuple):
    """What is to be scored."""

    forecast: Callable[[Batch, float], Batch]  # of some rows, at a level
    typical: float  # a prediction
    spread: float | None  # of the target
    rmse: float | None  # on unseen rows
    has_ranges: bool

    @classmethod
    def of(cls, predictor: Predictor, figures: Figures) -> Promise:
        spread, has_ranges = figures.flat_rmse or figures.intercept, predictor.ranges is not None
        typical = typical_of(predictor)
        return cls(partial(forecast, predictor), typical, spread, figures.holdout_rmse, has_ranges)


@np.errstate(all="ignore")
def typical_of(predictor: Predictor) -> float:
    return float(predictor.unbounded(np.zeros(1))[0])


class _Scoring(NamedTuple):
    predictor: Needs
    promise: Promise
    level: float
    weighted: bool
    exponent: int
    by: Column | None

    def coverage(self, sums: _Sums) -> float | None:
        observations = sums.weight if self.predictor.plan.counts else sums.scored
        return sums.inside / observations if self.promise.has_ranges else None

    def figures(self, sums: _Sums) -> dict[str, Any]:
        """Those that a group has too."""
        naive = unscaled(math.sqrt(sums.naive_squares / sums.weight), self.exponent)
        return {
            "rows": int(sums.scored),
            "rmse": unscaled(math.sqrt(sums.squares / sums.weight), self.exponent),
            "bias": unscaled(sums.excess / sums.weight, self.exponent),
            "coverage": self.coverage(sums),
            "naive_rmse": naive if self.predictor.outlook and not sums.earlier else None,
        }


class _Scored(NamedTuple):
    read: int
    sums: dict[str, Array]  # for each spelling of a group


def score(
    predictor: Needs,
    promise: Promise,
    new: Any,
    target: Any,
    level: float,
    by: str | None,
    reading: Reading,
) -> Score:
    check_share("level", level)
    table = open_new(predictor, new, reading, answers=True, target=target)
    return reading_from(table, partial(_on_table, predictor, promise, level, by))


def _on_table(
    predictor: Needs, promise: Promise, level: float, by: str | None, table: Table
) -> Score:
    plan, names = predictor.plan, names_in(predictor, table, answers=True)
    exponent = math.frexp(abs(promise.spread or 1))[1]
    target = plan.target.predicted.label
    column = None if by is None else _column(by, plan, table)
    scoring = _Scoring(predictor, promise, level, plan.weights in names, exponent, column)
    if column and column.name in table.columns and column.name not in names:
        names = [*names, column.name]
    read, spellings = table.reduce(names, partial(_scored, scoring), _merged)
    if not spellings:
        raise LeastwrongError(
            f"None of the {counted(read, 'row')} in {table.name} has both a prediction and a "
            f"known {quoted(target)}. Run predict to see each row's note."
        )
    sums = _Sums(*np.sum(list(spellings.values()), axis=0).tolist())
    own, dropped = scoring.figures(sums), read - int(sums.scored)
    total = sums.answer_squares - sums.answers * sums.answers / sums.weight
    has_naive = predictor.outlook is not None and own["naive_rmse"] is not None
    return Score(
        target=target,
        rows=own["rows"],
        rows_dropped=dropped,
        rss=unscaled(sums.squares, 2 * exponent),
        mse=unscaled(sums.squares / sums.weight, 2 * exponent),
        rmse=own["rmse"],
        mae=unscaled(sums.sizes / sums.weight, exponent),
        bias=own["bias"],
        r2=finite(1 - sums.squares / total) if total > 1e-14 * sums.answer_squares else None,
        level=level,
        coverage=own["coverage"],
        promised_rmse=promise.rmse,
        promise_broken=_is_broken(scoring, sums),
        naive=predictor.outlook.timeline.repeated if predictor.outlook and has_naive else None,
        naive_rmse=own["naive_rmse"],
        by=column and column.name,
        groups=_groups(scoring, spellings),
        notes=[*table.notes(names), *_notes(scoring, sums, dropped)],
    )


def _column(name: str, plan: Plan, table: Table) -> Column:
    """The table's, or else one that the model derives from the time."""
    if name in plan.derived and name not in table.columns:
        return plan.by_name[name]
    return table.columns[find_column(name, table.columns, table.name)]


def _is_broken(scoring: _Scoring, sums: _Sums) -> bool:
    """The miss was promised only up to the horizon, and the ranges for any row."""
    if math.sqrt(sums.squares / sums.weight) < 1e-10:  # of the target's spread: only rounding
        return False
    missed, coverage = min(1.0, _BROKEN_TAIL * (1 - scoring.level)), scoring.coverage(sums)
    least = 1 - missed - _SURE * math.sqrt(missed * (1 - missed) / sums.scored)
    if coverage is not None and coverage < least:
        return True
    if not (scoring.promise.rmse and (rows := sums.scored - sums.beyond)):
        return False
    mean_square = (sums.squares - sums.beyond_squares) / (sums.weight - sums.beyond_weight)
    most = math.ldexp(scoring.promise.rmse, -scoring.exponent) * (
        _BROKEN_MISS + _SURE / math.sqrt(2 * rows)
    )
    return mean_square > most * most


def _groups(scoring: _Scoring, spellings: dict[str, Array]) -> list[GroupScore]:
    if scoring.by is None:
        return []
    labels: dict[str, str] = {}
    merged: dict[str, Array] = {}
    for spelling in sorted(spellings, key=lambda text: -spellings[text][0]):  # the commonest first
        label = labels.setdefault(scoring.by.key(spelling), spelling.strip())
        merged[label] = merged.get(label, 0) + spellings[spelling]
    groups = [
        GroupScore(value=label, **scoring.figures(_Sums(*sums.tolist())))
        for label, sums in sorted(merged.items())
    ]
    return sorted(groups, key=lambda group: -(group.rmse or 0))


def _notes(scoring: _Scoring, sums: _Sums, dropped: int) -> Iterator[str]:
    plan, outlook = scoring.predictor.plan, scoring.predictor.outlook
    if dropped:
        yield f"Left out {counted(dropped, 'row')} with a blank, an unseen level or no weight."
    if plan.weights and not scoring.weighted:
        yield f"There is no column {quoted(plan.weights)}, so every row counts the same."
    if sums.earlier:
        yield (
            f"The model already knew the times of {counted(int(sums.earlier), 'row')}, "
            "so this is no test of a forecast."
        )
    if sums.beyond and outlook:
        tested = outlook.timeline.step.spoken(outlook.timeline.horizon)
        yield (
            f"The promise was for up to {tested} ahead, which leaves out "
            f"{counted(int(sums.beyond), 'row')} of these."
        )


def _merged(ours: _Scored, theirs: _Scored) -> _Scored:
    added = {label: ours.sums.get(label, 0) + own for label, own in theirs.sums.items()}
    ours.sums.update(added)
    _check_groups(len(ours.sums))
    return _Scored(ours.read + theirs.read, ours.sums)


def _check_groups(count: int) -> None:
    if count > MOST_GROUPS:
        raise LeastwrongError(f"--by has over {MOST_GROUPS:,} values. Choose a column with fewer.")


@np.errstate(over="ignore", invalid="ignore")
def _scored(scoring: _Scoring, batch: Batch) -> _Scored:
    predictor, promise, level, weighted, exponent, by = scoring
    plan, target = predictor.plan, predictor.plan.target.predicted
    actual = target.values(plan.reading(batch))
    if (weights := weights_of(plan, batch) if weighted else None) is None:
        weights = np.ones(batch.size)
    if (infinite := np.isinf(actual)).any():
        raise RowError.infinite(quoted(target.label), batch.start + int(infinite.argmax()))
    made, inputs = promise.forecast(batch, level), plan.reading_unfilled(batch)
    prediction, low, high = map(made.numbers, ("prediction", "low", "high"))
    inside = ((low <= actual) & (actual <= high)) * (weights if plan.counts else 1.0)
    excess = np.ldexp(prediction - actual, -exponent)
    answers = np.ldexp(actual - promise.typical, -exponent)
    each = {
        "scored": np.ones(batch.size),
        "inside": inside,
        "weight": weights,
        "excess": weights * excess,
        "squares": weights * excess**2,
        "sizes": weights * np.abs(excess),
        "answers": weights * answers,
        "answer_squares": weights * answers**2,
    }
    if (outlook := predictor.outlook) is not None:
        # A new series has nothing to repeat, and so the baseline ties with the model there.
        naive, leads = outlook.repeated(inputs), outlook.timeline.leads(inputs)
        naive = np.ldexp(np.where(np.isnan(naive), prediction, naive) - actual, -exponent)
        beyond = 1.0 * (leads > outlook.timeline.horizon)
        each |= {
            "naive_squares": weights * naive**2,
            "earlier": 1.0 * (leads < 1),
            "beyond": beyond,
        }
        each |= {"beyond_weight": beyond * weights, "beyond_squares": beyond * each["squares"]}

    kept = ~np.isnan(actual) & ~np.isnan(prediction) & (weights > 0)
    each = each if kept.all() else {name: values[kept] for name, values in each.items()}
    labels, codes = [""], None
    if by is not None:
        levels = inputs._replace(columns={by.name: by, **plan.by_name}).levels(by.name)
        labels, codes = [BLANK_LEVEL, *levels.labels], 1 + levels.codes[kept]
    sums = np.zeros((len(labels), len(_Sums._fields)))
    for name, values in each.items():
        summed = values.sum() if codes is None else np.bincount(codes, values, len(labels))
        sums[:, _Sums._fields.index(name)] = summed
    used = sums[:, 0] > 0
    _check_groups(int(used.sum()))
    return _Scored(batch.size, dict(zip(compress(labels, used), sums[used], strict=True)))
