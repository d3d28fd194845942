"""From the records of a file to the parts of a model. What does not fit raises ValueError."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import asdict, astuple

from leastwrong.holdout.held_out import DegreeTried
from leastwrong.inference.covariance import Covariance, Meat, Sandwich
from leastwrong.inference.statistics import Statistics
from leastwrong.moments.moments import Array, Indices, LevelSums, Moments, Shift
from leastwrong.prediction.bounds import Bounds
from leastwrong.prediction.domain import Domain
from leastwrong.prediction.line import LinePredictor
from leastwrong.prediction.predictor import Predictor
from leastwrong.prediction.ranges import SHARES, Ranges
from leastwrong.results.figures import DescentFigures, Figures, NewGroup, RobustFigures
from leastwrong.results.result import Addition, History, Remarks, StoredResult
from leastwrong.saving import schema
from leastwrong.saving.rosters import restored_effects
from leastwrong.saving.schema import check_parts
from leastwrong.solvers.system import InverseGram
from leastwrong.tables.column import Column
from leastwrong.terms import registry
from leastwrong.terms.design import Design
from leastwrong.terms.plan import Plan
from leastwrong.terms.term import inputs_of, numeric

if TYPE_CHECKING:
    from leastwrong.forecasting.past import Past
    from leastwrong.shaping.memory import Memory


def result_of(file: schema.File) -> StoredResult:
    design, covariance = restored_design(file.design), None
    memory: Memory | Past | None = None
    plan = design.plan
    predictor: Predictor
    if file.solution is not None:
        predictor = line = _line(file.solution, file.domain, design)
        covariance = _covariance(file.covariance, line.inverse_gram) if file.covariance else None
    elif file.shaped and file.bounds and file.sums:
        from leastwrong.saving.shapes import restored_memory, restored_shaped

        predictor = restored_shaped(file.shaped, plan)
        memory = None if file.outlook else restored_memory(file.shaped)
    else:
        raise ValueError("it has no coefficients")
    if file.outlook is not None:
        from leastwrong.saving.outlooks import restored_outlook, restored_past

        outlook = restored_outlook(file.outlook, plan)
        predictor = replace(predictor, outlook=outlook)
        if file.shaped and file.past and outlook.spread:
            memory = restored_past(file.past, plan, outlook.timeline, file.shaped.mean_weight)
    check_parts((file.shape == "line") == (memory is None))
    ranges = _ranges(file.ranges) if file.ranges else None
    return StoredResult(
        figures=_figures(file),
        predictor=replace(predictor, ranges=ranges, bounds=_bounds(file.bounds)),
        covariance_factors=covariance,
        remarks=Remarks(file.notes, file.findings, file.identity),
        moments=_moments(file.sums, plan) if file.sums else None,
        tilted=_moments(file.tilted_sums, plan) if file.tilted_sums else None,
        memory=memory,
        history=History(file.files, tuple(map(Addition._make, file.additions))),
    )


def _vector(values: Sequence[Any], length: int) -> Array:
    check_parts(len(values) == length)
    return np.array(values, float)


def _indices(values: Sequence[int], limit: int) -> Indices:
    indices = np.array(values, np.int64)
    check_parts(((indices >= 0) & (indices < limit)).all())
    return indices


def _matrix(columns: schema.Matrix, height: int) -> Array:
    matrix = np.zeros((height, len(columns)))
    for j, column in enumerate(columns):
        matrix[: len(column), j] = np.array(column, float)
    return matrix


def _symmetric(columns: schema.Matrix, size: int) -> Array:
    check_parts(len(columns) == size)
    upper = _matrix(columns, size)
    return upper + np.triu(upper, 1).T


def _shift(saved: schema.Shift, plan: Plan) -> Shift:
    check_parts(len(saved.exponent) == len(plan.dense))
    return Shift(_vector(saved.origin, len(plan.dense)), np.array(saved.exponent, np.int64))


def _figures(file: schema.File) -> Figures:
    check_parts(list(file.std_errors) == ["intercept", *file.coefficients])
    flat = {key: getattr(file, key) for key in schema.Figures.__struct_fields__}
    nested: dict[str, Any] = {
        "degrees": tuple(DegreeTried(**asdict(tried)) for tried in file.degrees),
        "statistics": Statistics(**asdict(file.statistics)),
        "descent": file.descent and DescentFigures(asdict(file.descent)),
        "new_group": file.new_group and NewGroup(asdict(file.new_group)),
        "robust": file.robust and RobustFigures(asdict(file.robust)),
        "line_rmse": file.holdout_rmse if file.shape == "line" else file.line_rmse,
    }
    return Figures(**flat | nested)


def restored_design(saved: schema.Design) -> Design:
    plan = Plan(
        columns=tuple(Column(**asdict(column)) for column in saved.columns),
        terms=tuple(map(registry.restored, saved.terms)),
        targets=(registry.SCALES[saved.scale](numeric(registry.restored(saved.target))),),
        intercept=saved.intercept,
        weights=saved.weights,
        counts=saved.counts,
        time=saved.time,
        fills=saved.fills,
        keeps_blanks=saved.keeps_blanks,
        sparse=saved.sparse,
        derived={name: registry.restored(term) for name, term in saved.derived.items()},
        formula=saved.formula,
        absorbed=saved.absorbed,
    )
    check_parts(plan.by_name.keys() >= {*plan.inputs, *inputs_of(plan.fitted)})
    check_parts(set(plan.inputs) >= set(inputs_of(plan.derived.values())))
    check_parts(len(saved.levels) == len(plan.grouped))
    return Design(plan, saved.levels, saved.first_levels)


def _bounds(saved: schema.Bounds | None) -> Bounds | None:
    if saved is None:
        return None
    ends = zip(astuple(saved), (-math.inf, math.inf) * 2, strict=True)
    return Bounds._make(none if end is None else end for end, none in ends)


def _line(saved: schema.Solution, domain: schema.Domain | None, design: Design) -> LinePredictor:
    return LinePredictor(
        design=design,
        shift=_shift(saved.shift, design.plan),
        coefficients=_vector(saved.coefficients, design.size),
        left_out=tuple(_indices(saved.left_out, design.size).tolist()),
        smear=saved.smear,
        domain=_domain(domain, design) if domain else None,
        inverse_gram=_inverse_gram(saved.inverse_gram, design.size) if saved.inverse_gram else None,
        absorbed=tuple(restored_effects(own, design) for own in saved.absorbed),
    )


def _inverse_gram(saved: schema.InverseGram, size: int) -> InverseGram:
    diagonal = None if saved.diagonal is None else _vector(saved.diagonal, size)
    return InverseGram(_matrix(saved.factor, size), diagonal)


def _ranges(saved: schema.Ranges) -> Ranges:
    centres = quantiles = None
    if saved.centres and saved.quantiles:
        centres = _vector(saved.centres, len(saved.quantiles))
        quantiles = np.array([_vector(own, len(SHARES)) for own in saved.quantiles])
    sigma = math.inf if saved.sigma is None else saved.sigma
    return Ranges(saved.kind, sigma, saved.dof, saved.mean_weight, centres, quantiles)


def _domain(saved: schema.Domain, design: Design) -> Domain:
    count = len(design.plan.dense)
    check_parts(len(saved.relations or ()) == len(saved.related))
    return Domain(
        low=_vector(saved.low, count),
        high=_vector(saved.high, count),
        mean=_vector(saved.mean, count),
        sd=_vector(saved.sd, count),
        leverage=saved.leverage,
        relations=None if saved.relations is None else _matrix(saved.relations, design.size),
        related=tuple(_indices(saved.related, design.size).tolist()),
    )


def _covariance(saved: schema.Covariance, inverse_gram: InverseGram | None) -> Covariance:
    if inverse_gram is None:
        raise ValueError("its covariance lacks an inverse")
    scale = math.inf if saved.scale is None else saved.scale
    (size, rank) = inverse_gram.factor.shape
    if (meat := saved.meat) is None:
        return Covariance(inverse_gram, scale)
    mixed = None if meat.mixed is None else _matrix(meat.mixed, size)
    own = None if meat.own is None else _vector(meat.own, size)
    undefined = np.isin(np.arange(size), meat.undefined)
    return Sandwich(
        inverse_gram,
        scale,
        Meat(_symmetric(meat.whitened, rank), mixed, own),
        undefined,
        meat.clustered,
    )


def _moments(saved: schema.Sums, plan: Plan) -> Moments:
    count = len(plan.dense)
    check_parts(len(saved.levels.labels if saved.levels else ()) == len(plan.grouped))
    return Moments(
        shift=_shift(saved.shift, plan),
        cross=_symmetric(saved.cross, 1 + count)[None],
        rows=np.array([saved.rows]),
        low=_vector(saved.low, count),
        high=_vector(saved.high, count),
        log_weight=saved.log_weight,
        levels=_level_sums(saved.levels, 1 + count) if saved.levels else None,
    )


def _level_sums(saved: schema.LevelSums, width: int) -> LevelSums:
    count = sum(map(len, saved.labels))
    check_parts(len(saved.rows) == count and len(saved.mixed) == width)
    check_parts(len(saved.first) == len(saved.second))
    every = np.arange(count)
    first = _indices(saved.first, count)
    second = _indices(saved.second, count)
    products = _vector(saved.products, len(first))
    rows, columns = np.concatenate([every, first, second]), np.concatenate([every, second, first])
    return LevelSums(
        labels=saved.labels,
        rows=np.array([saved.rows], np.int64),
        mixed=_matrix(saved.mixed, count)[None],
        where=np.array([np.zeros_like(rows), rows, columns]),
        own=np.concatenate([_vector(saved.squares, count), products, products]),
    )
