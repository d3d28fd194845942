"""The notes and findings about a fit of series in time."""

from collections.abc import Iterator

import numpy as np

from leastwrong.forecasting.outcome import Forecaster
from leastwrong.notes.shaped import on_wild_rows
from leastwrong.problems.problem import Problem
from leastwrong.timeline.timeline import SEVERAL, DatedRows
from leastwrong.wording import counted, listed, quoted, rounded

_WILD = 10.0  # times the typical miss of the other rows of its series
_FEWEST_JUDGED = 30


def on_timeline(rows: DatedRows, problem: Problem, asked: int | None) -> Iterator[str]:
    timeline, plan = rows.timeline, rows.plan
    what = f"Read the rows as {counted(timeline.count, 'series', 'series')}"
    if timeline.keys:
        what += f", by {listed(map(quoted, timeline.keys))}"
    first, last = (timeline.spelt(plan, tick) for tick in (rows.start, timeline.end - 1))
    clock = listed(map(quoted, plan.sources(timeline.time)))
    span = timeline.step.spoken(timeline.end - rows.start)
    clock += " in local time" * any(
        plan.by_name[name].local for name in plan.sources(timeline.time)
    )
    yield f"{what}: {span} of {clock}, from {first} to {last}."
    if (each := rows.at_each_time) >= SEVERAL:
        yield (
            f"Each time has about {rounded(each, 2)} rows, and a forecast is for one such row, "
            "not for their sum. To forecast that, add them up first."
        )
    if (unused := problem.totals.rows - rows.size) > 0:
        yield (
            f"The forecast leaves out {counted(unused, 'row')} with no time, or with one outside "
            "that span. If it is far outside, check for a typing error."
        )
    if asked is not None and asked > timeline.horizon:
        yield (
            f"The rows allow tests of only {timeline.step.spoken(timeline.horizon)} ahead, "
            f"not the {asked:,} asked for."
        )


def dated_findings(problem: Problem, rows: DatedRows, found: Forecaster) -> Iterator[str]:
    assert problem.passes is not None
    sizes = np.abs(np.nan_to_num(found.misses))
    counts = np.bincount(rows.places)
    worst = np.zeros(len(counts))
    np.maximum.at(worst, rows.places, sizes)
    others = (np.bincount(rows.places, sizes**2) - worst**2) / (counts - 1).clip(1)
    means = np.bincount(rows.places, np.abs(rows.actual)) / counts.clip(1)
    limits = np.where(counts >= _FEWEST_JUDGED, np.maximum(_WILD * np.sqrt(others), means), np.inf)
    wild = np.flatnonzero((sizes > limits[rows.places]) & (others > 0)[rows.places])
    wildest = wild[np.argsort(-sizes[wild], kind="stable")]
    yield from on_wild_rows(problem.passes.table, rows.positions[wildest].tolist())
