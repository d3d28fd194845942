"""From the parts of a model to the records of its file."""

from typing import Any

import numpy as np
from msgspec import Struct

from leastwrong.inference.covariance import Covariance, Sandwich
from leastwrong.moments.moments import Array, LevelSums, Moments, Shift
from leastwrong.prediction.domain import Domain
from leastwrong.prediction.line import LinePredictor
from leastwrong.prediction.ranges import Ranges
from leastwrong.results.result import Result, line_of, shaped_of
from leastwrong.saving import schema
from leastwrong.saving.rosters import saved_effects
from leastwrong.terms import registry
from leastwrong.terms.design import Design


def file_of(model: Result) -> schema.File:
    figures, predictor, remarks = model.figures, model.predictor, model.remarks
    nested: dict[str, Any] = {
        "degrees": [schema.Degree(**_keys(schema.Degree, tried)) for tried in figures.degrees],
        "statistics": schema.Statistics(**_keys(schema.Statistics, figures.statistics)),
        "descent": figures.descent and schema.Descent(**figures.descent),
        "new_group": figures.new_group and schema.NewGroup(**figures.new_group),
        "robust": figures.robust and schema.Robust(**figures.robust),
    }
    solution = shape = domain = None
    if (shaped := shaped_of(model)) is None:
        line = line_of(model)
        design, solution, domain = line.design, _solution(line), line.domain
    else:
        from leastwrong.saving.shapes import saved_shaped

        assert model.memory is not None
        design = Design(shaped.plan, ((),) * len(shaped.plan.grouped))
        shape = saved_shaped(shaped, model.memory)
    outlook, past = _dated(model)
    return schema.File(
        **_keys(schema.Figures, figures) | nested,
        notes=remarks.notes,
        findings=remarks.findings,
        identity=remarks.identity,
        design=saved_design(design),
        solution=solution,
        shaped=shape,
        outlook=outlook,
        past=past,
        bounds=schema.Bounds(*predictor.bounds) if predictor.bounds else None,
        ranges=_ranges(predictor.ranges) if predictor.ranges else None,
        domain=_domain(domain) if domain else None,
        covariance=_covariance(model.covariance_factors) if model.covariance_factors else None,
        sums=_sums(model.moments) if model.moments else None,
        tilted_sums=_sums(model.tilted) if model.tilted else None,
        files=model.history.files,
        additions=[(rows, fingerprint) for rows, fingerprint in model.history.additions],
    )


def _dated(model: Result) -> tuple[schema.Outlook | None, schema.Past | None]:
    if (outlook := model.predictor.outlook) is None:
        return None, None
    from leastwrong.forecasting.past import Past
    from leastwrong.saving.outlooks import saved_outlook, saved_past

    past = saved_past(model.memory) if isinstance(model.memory, Past) else None
    return saved_outlook(outlook), past


def _keys(record: type[Struct], source: object) -> dict[str, Any]:
    """For as long as a class's attributes happen to have the names of a record's keys."""
    return {key: getattr(source, key) for key in record.__struct_fields__}


def _listed(values: Array | None) -> Any:
    return None if values is None else values.tolist()


def _matrix(values: Array) -> schema.Matrix:
    columns, filled = values.T, values.T != 0
    lengths = (columns.shape[1] - filled[:, ::-1].argmax(axis=1)) * filled.any(axis=1)
    return [column[:length].tolist() for column, length in zip(columns, lengths, strict=True)]


def _shift(shift: Shift) -> schema.Shift:
    return schema.Shift(shift.origin.tolist(), shift.exponent.tolist())


def saved_design(design: Design) -> schema.Design:
    plan = design.plan
    return schema.Design(
        columns=[schema.Column(**_keys(schema.Column, column)) for column in plan.columns],
        terms=list(map(registry.saved, plan.terms)),
        target=registry.saved(plan.target.predicted),
        scale=plan.target.tag,
        intercept=plan.intercept,
        weights=plan.weights,
        counts=plan.counts,
        time=plan.time,
        fills=plan.fills,
        keeps_blanks=plan.keeps_blanks,
        sparse=plan.sparse,
        levels=design.levels,
        first_levels=design.firsts,
        derived={name: registry.saved(term) for name, term in plan.derived.items()},
        formula=plan.formula,
        absorbed=plan.absorbed,
    )


def _solution(predictor: LinePredictor) -> schema.Solution:
    inverse_gram = None
    if inverse := predictor.inverse_gram:
        inverse_gram = schema.InverseGram(_matrix(inverse.factor), _listed(inverse.diagonal))
    return schema.Solution(
        shift=_shift(predictor.shift),
        coefficients=predictor.coefficients.tolist(),
        left_out=predictor.left_out,
        smear=predictor.smear,
        inverse_gram=inverse_gram,
        absorbed=list(map(saved_effects, predictor.absorbed)),
    )


def _ranges(ranges: Ranges) -> schema.Ranges:
    return schema.Ranges(
        kind=ranges.kind,
        sigma=ranges.sigma,
        dof=ranges.dof,
        mean_weight=ranges.mean_weight,
        centres=_listed(ranges.centres),
        quantiles=_listed(ranges.quantiles),
    )


def _domain(domain: Domain) -> schema.Domain:
    return schema.Domain(
        low=domain.low.tolist(),
        high=domain.high.tolist(),
        mean=domain.mean.tolist(),
        sd=domain.sd.tolist(),
        leverage=domain.leverage,
        relations=None if domain.relations is None else _matrix(domain.relations),
        related=domain.related,
    )


def _covariance(covariance: Covariance) -> schema.Covariance:
    """Its inverse is the solution's."""
    if not isinstance(covariance, Sandwich):
        return schema.Covariance(covariance.scale, meat=None)
    meat = covariance.meat
    saved = schema.Meat(
        whitened=_matrix(np.triu(meat.whitened)),
        mixed=None if meat.mixed is None else _matrix(meat.mixed),
        own=_listed(meat.own),
        undefined=np.flatnonzero(covariance.undefined).tolist(),
        clustered=covariance.clustered,
    )
    return schema.Covariance(covariance.scale, saved)


def _sums(moments: Moments) -> schema.Sums:
    return schema.Sums(
        shift=_shift(moments.shift),
        rows=moments.count,
        cross=_matrix(np.triu(moments.total)),
        low=moments.low.tolist(),
        high=moments.high.tolist(),
        log_weight=moments.log_weight,
        levels=_level_sums(moments.levels) if moments.levels else None,
    )


def _level_sums(sums: LevelSums) -> schema.LevelSums:
    _, first, second = sums.where
    upper = first < second
    return schema.LevelSums(
        labels=sums.labels,
        rows=sums.counts.tolist(),
        mixed=_matrix(sums.mixed[0]),
        squares=sums.squares.tolist(),
        first=first[upper].tolist(),
        second=second[upper].tolist(),
        products=sums.own[upper].tolist(),
    )
