"""The parts of a model of series in time: the line, if that will do, or else their shape."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from leastwrong.forecasting.outcome import (
    Forecaster,
    Predicted,
    forecaster,
    shows_time,
    with_outlook,
)
from leastwrong.forecasting.rivals import Rivals, rivals_in
from leastwrong.holdout.range_choice import classical_ranges
from leastwrong.notes.dated import dated_findings, on_timeline
from leastwrong.notes.shaped import shaped_notes
from leastwrong.problems.problem import Problem
from leastwrong.results.lazy import LazyResult
from leastwrong.results.result import Remarks, StoredResult
from leastwrong.results.shaped import kept_moments, shaped_figures
from leastwrong.shaping.ground import beyond_a_search, ground_for_search
from leastwrong.tables.table import Misjudged
from leastwrong.timeline.timeline import DatedRows
from leastwrong.timeline.windows import ByWindows

_EXACT = 1e-18  # of the target's squares


def dated_result(
    line: LazyResult, rows: DatedRows, split: ByWindows, holidays: Mapping[int, str]
) -> StoredResult:
    problem, found, moves = line.problem, None, False
    rows = replace(rows, plan=problem.plan)
    rivals = rivals_in(split.windows, rows, line.assessment.held_out)
    is_exact = line.estimate.rss <= _EXACT * problem.totals.total and problem.dof(line.estimate) > 0
    if not (is_exact or line.identity or beyond_a_search(problem)):
        with np.errstate(all="ignore"):
            moves = shows_time(line.predictor, rows) or rivals.repeating_is_far_better
        if moves or holidays:
            _read_in_local_time(problem, rows)
        if moves or holidays or ground_for_search(problem, line.estimate, line.assessment):
            found = forecaster(rows, split.windows, holidays, problem)
            if not rivals.give_way_to(found.holdout_rmse, moves):
                line, found = replace(line, searched=True), None
    if found is None:
        result = _of_line(line, rows, split.windows, moves)
    else:
        result = _of_shape(line, rows, found, rivals)
    naive = None if result.figures.holdout_rmse is None else rivals.naive
    notes = [*on_timeline(rows, problem, line.options.horizon), *result.remarks.notes]
    return replace(
        result,
        figures=replace(result.figures, naive_rmse=naive, horizon=rows.timeline.horizon),
        remarks=result.remarks._replace(notes=notes),
    )


def _read_in_local_time(problem: Problem, rows: DatedRows) -> None:
    """Start again if the dates have a zone, since seasons follow the clock and not UTC."""
    assert problem.passes is not None
    columns = (problem.plan.by_name[name] for name in problem.plan.sources(rows.timeline.time))
    if zoned := [replace(own, local=True) for own in columns if own.zone and not own.local]:
        raise Misjudged(problem.passes.table.reading_as(zoned))


def _of_line(
    line: LazyResult, rows: DatedRows, windows: Sequence[range], drifts: bool
) -> StoredResult:
    """With no drift, the t interval holds, and it widens as the line is followed further."""
    predictor = line.predictor
    if (ranges := predictor.ranges) and ranges.kind == "scaled" and not drifts:
        predictor = replace(
            predictor, ranges=classical_ranges(line.problem, line.estimate) or ranges
        )
    with np.errstate(all="ignore"):
        predictor = with_outlook(predictor, rows, list(_line_tests(line, rows, windows)))
    return replace(StoredResult.of(line), predictor=predictor)


def _line_tests(line: LazyResult, rows: DatedRows, windows: Sequence[range]) -> Iterator[Predicted]:
    """None for a large table, since only its sample's residuals are kept."""
    passes, residuals = line.problem.passes, line.assessment.held_out.residuals
    if passes is None or residuals is None or not passes.all_sampled:
        return
    for window in windows:
        if (own := rows.between(window.start, window.stop)).size:
            misses = residuals[np.searchsorted(passes.sampled().positions, own.positions)]
            yield Predicted(
                window.start, own, own.actual - np.ldexp(misses, line.problem.totals.exponent)
            )


def _of_shape(line: LazyResult, rows: DatedRows, found: Forecaster, rivals: Rivals) -> StoredResult:
    problem, shape = line.problem, found.predictor.shape
    assert problem.moments is not None
    label, is_tested = problem.plan.target.predicted.label, found.holdout_rmse is not None
    figures = replace(
        shaped_figures(label, shape, problem.totals, found.rmse, line.intake.dropped),
        holdout_rmse=found.holdout_rmse,
        holdout_method="forward" if is_tested else None,
        holdout_refused=0,
        baseline_rmse=rivals.average,
        line_rmse=rivals.line,
    )
    findings = list(dated_findings(problem, rows, found))
    notes = shaped_notes(problem, line.intake, found.predictor, figures.holdout_method)
    return StoredResult(
        figures=figures,
        predictor=found.predictor,
        covariance_factors=None,
        remarks=Remarks([*notes, *findings], findings, None),
        moments=kept_moments(problem.moments),
        tilted=None,
        memory=found.past,
        history=line.history,
        sample=line.sample,
    )
