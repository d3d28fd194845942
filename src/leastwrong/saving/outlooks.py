"""What is known of series in time, to the records of a file and back. Misfits raise ValueError."""

import dataclasses
from typing import Any

import numpy as np
from msgspec.structs import asdict

from leastwrong.forecasting.past import Past
from leastwrong.prediction.outlook import Outlook, Tried, Usual
from leastwrong.prediction.spread import Spread
from leastwrong.saving import schema
from leastwrong.saving.grids import restored_grid, saved_grid
from leastwrong.saving.schema import check_parts
from leastwrong.saving.shapes import (
    SINGLE,
    restored_axis,
    restored_labels,
    restored_shape,
    saved_axis,
    saved_shape,
)
from leastwrong.terms.plan import Plan
from leastwrong.timeline.step import Step
from leastwrong.timeline.timeline import Timeline, latest_only


def saved_outlook(outlook: Outlook) -> schema.Outlook:
    timeline = outlook.timeline
    spread = outlook.spread
    recent = outlook.recent
    tried = outlook.tried
    if spread is None:  # a line can do without the rest, and so does not reveal it
        recent, tried = latest_only(recent, timeline.period), None
    return schema.Outlook(
        timeline=schema.Timeline(
            time=timeline.time,
            step=schema.Step(**dataclasses.asdict(timeline.step)),
            series=saved_axis(timeline.series) if timeline.series else None,
            end=timeline.end,
            horizon=timeline.horizon,
            period=timeline.period,
            seasons=timeline.seasons,
        ),
        recent=saved_grid(recent),
        usual={name: _saved_usual(usual) for name, usual in outlook.usual.items()},
        spread=_saved_spread(spread) if spread else None,
        tried=schema.Tried(tried.places, tried.starts, saved_grid(tried.predictions))
        if tried
        else None,
    )


def _saved_usual(usual: Usual) -> schema.Usual:
    return schema.Usual(
        start=usual.start,
        tables=[(saved_axis(axis), heights.tolist()) for axis, heights in usual.tables],
        labels=usual.labels,
        shifts=None if usual.shifts is None else usual.shifts.tolist(),
        lasting=usual.lasting,
        excess=None if usual.excess is None else usual.excess.tolist(),
        doubt=usual.doubt,
        persistence=usual.persistence,
        together=usual.together,
    )


def _saved_spread(spread: Spread) -> schema.Spread:
    return schema.Spread(
        leads=spread.leads.tolist(),
        variances=saved_grid(spread.variances),
        factors=spread.factors.tolist(),
        total_factor=spread.total_factor,
        together=spread.together,
    )


def saved_past(past: Past) -> schema.Past:
    season = saved_axis(past.season) if past.season else None
    grids = saved_grid(past.left, SINGLE), saved_grid(past.weights, SINGLE)
    return schema.Past(saved_shape(past.pattern), season, *grids)


def restored_outlook(saved: schema.Outlook, plan: Plan) -> Outlook:
    timeline, tried = _timeline(saved.timeline, plan), None
    check_parts(saved.usual.keys() <= set(plan.inputs))
    if saved.tried is not None:
        places, starts = saved.tried.places, saved.tried.starts
        check_parts(starts and all(0 <= place < timeline.count for place in places))
        tried = Tried(places, starts, restored_grid(saved.tried.predictions, len(places)))
    return Outlook(
        timeline,
        restored_grid(saved.recent, timeline.count),
        {name: _usual(usual, plan, timeline) for name, usual in saved.usual.items()},
        _spread(saved.spread, timeline) if saved.spread else None,
        tried,
    )


def _timeline(saved: schema.Timeline, plan: Plan) -> Timeline:
    check_parts(saved.time in plan.by_name and plan.derived.keys() >= set(saved.seasons))
    check_parts(min(saved.step.length, saved.horizon, saved.period) > 0)
    nested: dict[str, Any] = {
        "step": Step(**asdict(saved.step)),
        "series": saved.series and restored_labels(saved.series, plan),
    }
    return Timeline(**asdict(saved) | nested)


def _usual(saved: schema.Usual, plan: Plan, timeline: Timeline) -> Usual:
    tables = tuple((restored_axis(axis, plan), np.array(own)) for axis, own in saved.tables)
    check_parts(all(axis.size == len(heights) for axis, heights in tables))
    excess = None if saved.excess is None else np.reshape(saved.excess, 1 + timeline.count)
    shifts = None if saved.shifts is None else np.reshape(saved.shifts, len(saved.labels or ()))
    nested: dict[str, Any] = {"tables": tables, "excess": excess, "shifts": shifts}
    return Usual(**asdict(saved) | nested)


def _spread(saved: schema.Spread, timeline: Timeline) -> Spread:
    leads, variances = np.array(saved.leads), restored_grid(saved.variances, 1 + timeline.count)
    check_parts(2 <= len(leads) == len(variances) == len(saved.factors))
    return Spread(leads, variances, np.array(saved.factors), saved.total_factor, saved.together)


def restored_past(saved: schema.Past, plan: Plan, timeline: Timeline, mean_weight: float) -> Past:
    check_parts(len(saved.left) == len(saved.weights))
    season = restored_labels(saved.season, plan) if saved.season else None
    left, weights = (
        restored_grid(own, timeline.count, SINGLE) for own in (saved.left, saved.weights)
    )
    return Past(restored_shape(saved.pattern, plan), season, left, weights, mean_weight)
