"""Gather a solution and its judgement into the frozen result."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from leastwrong.assess.inference import standard_errors, statistics, unscaled
from leastwrong.caching import Later
from leastwrong.design.expression import label
from leastwrong.estimating import notes
from leastwrong.estimating.judging import Judged
from leastwrong.estimating.options import Options
from leastwrong.estimating.smearing import tilted
from leastwrong.estimating.solving import Solved
from leastwrong.model.fitted import Record
from leastwrong.model.predictor import Predictor
from leastwrong.moments.moments import Array, Moments

_BROKEN = 1e-3  # of a column's spread: a relation that is off by more has been broken


def conclude(solved: Solved, judged: Judged, options: Options) -> dict[str, Any]:
    """The fields of a `Fitted`."""
    survey, solution = solved.survey, solved.solution
    plan, totals, rss, rmse = survey.plan, survey.totals, float(solution.rss[0]), judged.rmse
    target = label(plan.predicted)
    tail = None if solution.tail is None else solution.tail[:, 0]
    raw = survey.units.coefficients(solution.coefficients[:, 0], tail)
    shown = np.ones(len(raw), bool)
    shown[list(solution.left_out)] = solution.shortest
    shown |= raw != 0
    shown[0] = plan.intercept

    stats, errors = None, np.full(len(raw), np.nan)
    if solved.is_least_squares and solution.spread is not None:
        stats = statistics(totals, rss, int(solution.rank), plan.intercept)
        if stats.dof:
            errors = standard_errors(
                survey.units,
                solution.spread,
                rss,
                stats.dof,
                totals.observations,
                options.errors,
                judged.sums,
            )
    if not plan.intercept:
        errors[0] = np.nan
    own_units = not plan.log_target
    mse = (
        unscaled(rss / totals.weight, 2 * totals.exponent)
        if own_units
        else rmse and unscaled(rmse * rmse, 0)
    )
    remarks = notes.Notes(solved, judged, options, target)
    names = survey.design.names
    return {
        "target": target,
        "rows": totals.rows,
        "rows_dropped": survey.dropped,
        "intercept": _listed(raw[:1])[0] if plan.intercept else 0.0,
        "coefficients": _named(names, raw[1:], shown[1:]),
        "std_errors": {"intercept": _listed(errors[:1])[0]} | _named(names, errors[1:], shown[1:]),
        "rss": unscaled(rss, 2 * totals.exponent)
        if own_units
        else mse and unscaled(mse * totals.weight, 0),
        "mse": mse,
        "rmse": rmse,
        "r2": 1 - rss / totals.total if totals.total else None,
        "flat_rmse": survey.flat_rmse,
        "holdout_rmse": judged.held.rmse,
        "holdout_method": solved.method if judged.held.rmse is not None else None,
        "holdout_refused": judged.held.refused.count if solved.method else None,
        "baseline_rmse": judged.held.baseline,
        "degree": solved.degree,
        "degrees": solved.degrees,
        "ridge": solved.penalty.ridge,
        "lasso": math.ldexp(solved.penalty.lasso, totals.exponent),
        "errors": options.errors,
        "statistics": stats,
        "descent": _descent(solved, options),
        "notes": Later(lambda: remarks.everything),
        "findings": Later(lambda: remarks.findings),
        "identity": Later(lambda: remarks.identity),
        "predictor": Later(lambda: _predictor(solved, judged)),
        "moments": survey.moments.pooled() if survey.route.solver != "wide" else None,
        "tilted": Later(lambda: _tilted_moments(solved)),
        "additions": (),
        "files": tuple(digest for _, digest in survey.passes.table.digests())
        if survey.passes
        else (),
        "sample": survey.passes and survey.passes.sample.batch,
        "trace": _trace(solved),
    }


def _tilted_moments(solved: Solved) -> Moments | None:
    survey = solved.survey
    if not (survey.plan.log_target and survey.passes and survey.route.solver != "wide"):
        return None
    moments = tilted(survey.passes, solved.solution.misses[:, 0], survey.moments.shift)
    return moments if np.isfinite(moments.cross).all() else None


def _listed(values: Array) -> list[float | None]:
    finite = np.isfinite(values)
    listed: list[float | None] = values.tolist()
    return (
        listed
        if finite.all()
        else [v if ok else None for v, ok in zip(listed, finite, strict=True)]
    )


def _named(names: list[str], values: Array, shown: Any) -> dict[str, float | None]:
    pairs = zip(names, _listed(values + 0.0), strict=True)
    return (
        dict(pairs)
        if shown.all()
        else dict(pair for pair, wanted in zip(pairs, shown, strict=True) if wanted)
    )


def _descent(solved: Solved, options: Options) -> Record | None:
    if (run := solved.run) is None:
        return None
    exponent, first, last = solved.survey.totals.exponent, run.points[0], run.points[-1]
    return Record(
        outcome=run.outcome,
        steps=last.step,
        rate=run.rate,
        rate_limit=run.rate_limit,
        start_rmse=unscaled(math.sqrt(first.loss), exponent),
        method=options.descent.rule if options.descent else "conjugate",
        scale=options.descent.scale if options.descent else "standard",
        minimum_rmse=None if run.least is None else unscaled(math.sqrt(run.least), exponent),
        steps_needed=run.steps_needed and math.ceil(run.steps_needed),
    )


def _trace(solved: Solved) -> Any:
    if solved.run is None:
        return None
    from leastwrong.estimating.descending import trace_of

    return trace_of(solved.run.points, solved.survey.units)


def _predictor(solved: Solved, judged: Judged) -> Predictor:
    survey, exact = solved.survey, solved.exact
    design, moments = survey.design, survey.moments
    predictor = replace(solved.predictor(judged.smear), ranges=judged.ranges())
    if survey.held is not None:
        return predictor
    sd = np.sqrt(moments.variance)
    relations, related = None, []
    if exact.relations is not None and exact.left_out and not exact.shortest:
        sizes = np.ones(design.width)
        sizes[design.places[1:]] = sd[design.modelled]
        related = [k for k, place in enumerate(exact.left_out) if sizes[place]]
        relations = exact.relations[:, related] / (_BROKEN * sizes[list(exact.left_out)][related])
    return replace(
        predictor,
        low=moments.low,
        high=moments.high,
        mean=moments.mean,
        sd=np.ldexp(sd, survey.shift.exponent),
        spread=solved.spread,
        leverage=judged.leverage,
        relations=relations,
        related=tuple(exact.left_out[k] for k in related),
    )
