"""A line's ranges for new rows, and a note where the data cannot speak for one."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from leastwrong.moments.block import Block, one_hot
from leastwrong.moments.moments import Array, Mask
from leastwrong.moments.rows import Rows
from leastwrong.prediction import row_notes
from leastwrong.prediction.bounds import Bounds
from leastwrong.prediction.line import LinePredictor
from leastwrong.prediction.row_notes import MOST_QUOTED, Causes, RowNotes
from leastwrong.tables.batch import Batch, Levels, blanks_in
from leastwrong.terms.blocks import block_to_predict, levels_of, split_label
from leastwrong.terms.design import UNSEEN
from leastwrong.terms.target import TargetExtent
from leastwrong.wording import listed, quoted

_CELLS = 400_000  # at a time, to stay in the cache


def rows_at_a_time(predictor: LinePredictor, batch: Batch) -> int:
    design, inverse_gram = predictor.design, predictor.inverse_gram
    rank = inverse_gram.factor.shape[1] if inverse_gram else 0
    width = 1 if batch.is_sparse and not rank else max(1 + rank, len(design.plan.dense))
    return max(1_000, _CELLS // width, 2 * design.size)


def line_forecast(
    predictor: LinePredictor,
    batch: Batch,
    shares: Mapping[str, float],
    notes: RowNotes,
    doubts: Array | float,
) -> dict[str, Array]:
    """The prediction and what each of these shares of rows stay below, before any bound.

    `doubts` are the variances that features add by not being given.
    """
    fitted = predictor.fitted(batch)
    prediction = predictor.unbounded(fitted.copy())
    failed, block = np.isnan(prediction), None
    leverage: Array | float = 0.0
    if predictor.domain is not None:
        plan = predictor.plan
        block = block_to_predict(plan, batch, predictor.checked[0])
        leverage = _question(predictor, batch, block, ~failed, notes)
        for name in plan.fills.keys() & set(predictor.needed):
            if not isinstance(cells := batch[name], Levels):
                notes.add(
                    np.isnan(cells) & ~failed,
                    f"{quoted(name)} is blank, and was treated like the blanks seen",
                )
        if predictor.bounds is None:
            _note_the_impossible(predictor, prediction, notes)
    notes.add_first(failed, _causes(predictor, batch, block))

    values = {"prediction": prediction}
    if predictor.outlook is not None and (ranges := predictor.ranges) and ranges.sigma:
        leverage = leverage + doubts / ranges.sigma**2 / ranges.mean_weight
    for name, share in shares.items():
        offset = predictor.ranges.offset(share, fitted, leverage) if predictor.ranges else np.nan
        values[name] = predictor.in_units(fitted + offset)
    if predictor.ranges is not None and predictor.ranges.kind == "by_size":
        values["low"] = np.minimum(values["low"], prediction)
        values["high"] = np.maximum(values["high"], prediction)
    return values


def _note_the_impossible(predictor: LinePredictor, prediction: Array, notes: RowNotes) -> None:
    domain, plan = predictor.domain, predictor.plan
    assert domain is not None
    if (j := plan.place.get(plan.target.predicted)) is None:
        return
    extent = TargetExtent(domain.low[j], domain.high[j], domain.mean[j], domain.sd[j])
    possible, target = Bounds.around(extent), quoted(plan.target.predicted.label)
    rounding = 1e-9 * extent.deviation
    for rows, side in (
        (prediction < possible.floor - rounding, "below 0"),
        (prediction > possible.ceiling + rounding, "above 1"),
    ):
        if rows.any():
            notes.add(rows, f"the line gives a number {side}, which {target} never was")


def _clock(predictor: LinePredictor) -> list[str]:
    """The columns that a forecast is meant to leave the range of."""
    return predictor.plan.sources(predictor.outlook.timeline.time) if predictor.outlook else []


def _outside(predictor: LinePredictor, block: Block, low: Array, high: Array) -> Causes:
    """The rows of each column that leave its range. `low` and `high` are the block's own."""
    (dense, _, least, most), plan, domain = predictor.checked, predictor.plan, predictor.domain
    assert domain is not None
    for j, values in block.columns(~((low >= least) & (high <= most))):
        if (name := dense[j].column) is None or name in _clock(predictor):
            continue
        ends = domain.low[plan.place[dense[j]]], domain.high[plan.place[dense[j]]]
        beyond = (values < least[j]) | (values > most[j])
        yield beyond, row_notes.outside(plan.by_name[name], *ends)


def _question(
    predictor: LinePredictor, batch: Batch, block: Block, live: Mask, notes: RowNotes
) -> Array | float:
    """Note the rows that are unlike those seen, and give every row's leverage."""
    design, domain, count = predictor.design, predictor.domain, len(predictor.plan.features)
    assert domain is not None
    matrix, low, high = block.shifted(predictor.checked[1])
    for beyond, text in _outside(predictor, block, low, high):
        notes.add(beyond & live, text)
    if predictor.inverse_gram is None:
        return 0.0

    matrix, blank = matrix[:, : 1 + count], None
    if not np.isfinite(high - low).all():  # in optional columns, or in rows that failed
        blank = ~np.isfinite(matrix)
        matrix[blank] = 0
    rows = _rows_of(predictor, batch, block, matrix)
    if domain.relations is not None:
        broken = np.abs(rows.times(domain.relations)) > 1
        if blank is not None:
            broken &= ~(blank @ (np.abs(domain.relations[design.places[: 1 + count]]) > 1e-6))
        for k in np.flatnonzero(broken.any(axis=0))[:MOST_QUOTED].tolist():
            name = quoted(design.names[domain.related[k] - 1])
            notes.add(
                broken[:, k] & live,
                f"{name} disagrees with the other columns, which it always followed from",
            )
    leverage = predictor.inverse_gram.leverage(rows)
    limit = None if predictor.outlook else domain.leverage
    if limit is not None and len(predictor.plan.inputs) > 1 and leverage.max(initial=0) > limit:
        notes.add(
            (leverage > limit) & live & (notes.codes == 0),
            "this combination of values is unlike any seen",
        )
    return leverage


def _rows_of(predictor: LinePredictor, batch: Batch, block: Block, matrix: Array) -> Rows:
    """`matrix` has the block's 1 and its dense features, shifted."""
    design = predictor.design
    rows = Rows(matrix, slice(None), design.size, np.arange(0), large=block.large)
    if block.labels:
        places, weights = design.placed(block)
        sparse = one_hot(places.clip(0), weights, design.size)
        rows = replace(rows, where=design.places[: matrix.shape[1]], sparse=sparse)
    if not predictor.absorbed:
        return rows
    from leastwrong.problems.fixed_effects import leverage_of, within

    codes = [category.roster.find(batch) for category in predictor.absorbed]
    leverage = leverage_of(predictor.absorbed, codes, leaving=0.0)
    return replace(within(predictor.absorbed, codes, rows), absorbed_leverage=leverage)


def rows_in(predictor: LinePredictor, batch: Batch) -> Rows:
    """These rows of the design, with no target. What is blank is zero."""
    features, shift = predictor.plan.features, predictor.shift
    block = block_to_predict(predictor.plan, batch, features)
    matrix = np.nan_to_num(block.shifted(shift[: len(features)])[0], posinf=0, neginf=0)
    return _rows_of(predictor, batch, block, matrix)


def summed_terms(predictor: LinePredictor, batch: Batch, weights: Array) -> Array:
    """The weighted sum of these rows of the design, and then of any absorbed levels'."""
    sums = [np.nan_to_num(rows_in(predictor, batch).transposed_times(weights))]
    for category in predictor.absorbed:
        codes = category.roster.find(batch).clip(0)
        sums.append(np.bincount(codes, weights, category.roster.size).astype(float))
    return np.concatenate(sums)


def _causes(predictor: LinePredictor, batch: Batch, block: Block | None) -> Causes:
    """Why rows have no prediction, the plainest cause first."""
    plan, everywhere = predictor.plan, np.ones(batch.size, bool)
    yield from row_notes.unreadable(batch)
    for name in () if batch.is_sparse else predictor.needed:
        if name not in plan.fills:
            yield blanks_in(batch[name]), f"{quoted(name)} is blank"
        yield from row_notes.infinite(batch, name)
    if block is not None and block.codes is not None:
        places = predictor.design.places_of(block.labels)
        for term, labels, found, codes in zip(
            plan.grouped, block.labels, places, block.codes.T, strict=True
        ):
            names = listed(quoted(grouping.label) for grouping in term.groupings)
            unseen = np.intersect1d(np.flatnonzero(found == UNSEEN), codes)
            for code in unseen[:MOST_QUOTED].tolist():
                levels = listed(map(quoted, split_label(labels[code], len(term.groupings))))
                yield codes == code, f"the model has never seen {levels} in {names}"
            yield np.isin(codes, unseen), f"the model has never seen this level of {names}"
    for category in predictor.absorbed:
        names = listed(map(quoted, category.roster.names))
        yield category.roster.find(batch) < 0, f"the model has never seen this level of {names}"
    inputs = plan.reading(batch, strict=False)
    for term in () if plan.plain else plan.terms:
        blank = (
            levels_of(term, inputs).codes < 0 if term.groupings else np.isnan(term.values(inputs))
        )
        yield blank, f"{quoted(term.label)} has no value for this row"
    yield everywhere, "a value is blank, or too large to predict from"
