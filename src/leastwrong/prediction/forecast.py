"""Predictions with their ranges, and a note where the data cannot speak for a row."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.moments.block import Block, one_hot
from leastwrong.moments.moments import Array, Mask
from leastwrong.moments.rows import Rows
from leastwrong.prediction.predictor import Predictor
from leastwrong.tables.batch import Batch, Levels, stack
from leastwrong.terms.blocks import block_to_predict, levels_of, split_label
from leastwrong.terms.design import UNSEEN
from leastwrong.wording import as_date, listed, quoted, rounded

_CELLS = 400_000  # at a time, to stay in the cache
_MOST_QUOTED = 20  # different cells in one batch; the rest share a note


@dataclass
class _Notes:
    """Each row's note is one of a few sentences, so a million rows need no million strings."""

    codes: NDArray[np.int64]
    texts: list[str]

    def add(self, rows: Any, text: str) -> None:
        old, index = np.unique(self.codes[rows], return_inverse=True)
        self.codes[rows] = len(self.texts) + index
        self.texts += [f"{self.texts[code]}; {text}" if code else text for code in old.tolist()]


def forecast(
    predictor: Predictor, batch: Batch, level: float, enough: float | None = None
) -> Batch:
    """The columns prediction, low, high, perhaps enough, and note."""
    design, batch = predictor.design, predictor.completed(batch)
    rank = predictor.inverse_gram.factor.shape[1] if predictor.inverse_gram else 0
    stays_sparse = batch.is_sparse and not rank
    width = 1 if stays_sparse else max(1 + rank, len(design.plan.dense))
    step = max(1_000, _CELLS // width, 2 * design.size)
    with np.errstate(all="ignore"):
        return stack([_forecast(predictor, part, level, enough) for part in batch.split(step)])


def _forecast(predictor: Predictor, batch: Batch, level: float, enough: float | None) -> Batch:
    fitted, notes = predictor.fitted(batch), _Notes(np.zeros(batch.size, np.int64), [""])
    prediction = predictor.in_units(fitted.copy(), predictor.smear)
    failed = np.isnan(prediction)
    leverage: Any = 0.0
    block = None
    if predictor.domain is not None:
        plan = predictor.plan
        block = block_to_predict(plan, batch, predictor.checked[0])
        leverage = _question(predictor, block, ~failed, notes)
        for name in plan.fills.keys() & set(predictor.needed):
            if not isinstance(cells := batch[name], Levels):
                notes.add(
                    np.isnan(cells) & ~failed,
                    f"{quoted(name)} is blank, and was treated like the blanks seen",
                )
    if failed.any():
        for rows_failed, text in _causes(predictor, batch, block):
            notes.add(rows_failed & failed & (notes.codes == 0), text)

    shares = {"low": (1 - level) / 2, "high": (1 + level) / 2}
    if enough:
        shares["enough"] = enough
    values: dict[str, Any] = {"prediction": prediction}
    for name, share in shares.items():
        offset = predictor.ranges.offset(share, fitted, leverage) if predictor.ranges else np.nan
        values[name] = predictor.in_units(fitted + offset)
    if predictor.ranges is None:
        notes.add(~failed, "no range: the model has no measure of its error on unseen rows")
    elif predictor.ranges.kind == "by_size":
        values["low"] = np.minimum(values["low"], prediction)
        values["high"] = np.maximum(values["high"], prediction)
    return Batch(values | {"note": Levels(notes.codes, notes.texts)}, batch.size)


def _outside(
    predictor: Predictor, block: Block, low: Array, high: Array
) -> Iterator[tuple[Mask, str]]:
    """The rows of each column that leave its range. `low` and `high` are the block's own."""
    (dense, _, least, most), plan, domain = predictor.checked, predictor.plan, predictor.domain
    assert domain is not None
    for j, values in block.columns(~((low >= least) & (high <= most))):
        if (name := dense[j].column) is None:
            continue
        ends = domain.low[plan.place[dense[j]]], domain.high[plan.place[dense[j]]]
        dated = plan.by_name[name].kind == "date"
        seen = " to ".join(as_date(end) if dated else rounded(end, 6) for end in ends)
        yield (
            (values < least[j]) | (values > most[j]),
            f"{quoted(name)} is outside the range seen ({seen})",
        )


def _question(predictor: Predictor, block: Block, live: Mask, notes: _Notes) -> Array | float:
    """Note the rows that are unlike those seen, and give every row's leverage."""
    design, domain, count = predictor.design, predictor.domain, len(predictor.plan.features)
    assert domain is not None
    matrix, low, high = block.shifted(predictor.checked[1])
    for beyond, text in _outside(predictor, block, low, high):
        notes.add(beyond & live, text)
    if predictor.inverse_gram is None:
        return 0.0

    matrix, sparse, blank = matrix[:, : 1 + count], None, None
    if not np.isfinite(high - low).all():  # in optional columns, or in rows that failed
        blank = ~np.isfinite(matrix)
        matrix[blank] = 0
    if block.labels:
        places, weights = design.placed(block)
        sparse = one_hot(places.clip(0), weights, design.size)
    where = design.places[: 1 + count] if block.labels else slice(None)
    rows = Rows(matrix, where, design.size, np.arange(0), sparse, large=block.large)
    if domain.relations is not None:
        broken = np.abs(rows.times(domain.relations)) > 1
        if blank is not None:
            broken &= ~(blank @ (np.abs(domain.relations[where]) > 1e-6))
        for k in np.flatnonzero(broken.any(axis=0))[:_MOST_QUOTED].tolist():
            name = quoted(design.names[domain.related[k] - 1])
            notes.add(
                broken[:, k] & live,
                f"{name} disagrees with the other columns, which it always followed from",
            )
    leverage = predictor.inverse_gram.leverage(rows)
    limit = domain.leverage
    if limit is not None and len(predictor.plan.inputs) > 1 and leverage.max(initial=0) > limit:
        notes.add(
            (leverage > limit) & live & (notes.codes == 0),
            "this combination of values is unlike any seen",
        )
    return leverage


def _causes(predictor: Predictor, batch: Batch, block: Block | None) -> Iterator[tuple[Mask, str]]:
    """Why rows have no prediction, the plainest cause first."""
    plan, everywhere = predictor.plan, np.ones(batch.size, bool)
    for name, cells in batch.unreadable.items():
        rows, texts = np.array(list(cells), int), np.array(list(cells.values()), object)
        for text in [*list(dict.fromkeys(texts))[:_MOST_QUOTED], None]:
            mask = ~everywhere
            mask[rows if text is None else rows[texts == text]] = True
            yield (
                mask,
                f"{quoted(name)} {'has a cell' if text is None else f'is {quoted(text)}'}, "
                "which cannot be read",
            )
    for name in () if batch.is_sparse else predictor.needed:
        values = batch[name]
        if name not in plan.fills:
            yield (
                values.codes < 0 if isinstance(values, Levels) else values != values,
                f"{quoted(name)} is blank",
            )
        if not isinstance(values, Levels):
            yield np.isinf(values), f"{quoted(name)} is infinite"
    if block is not None and block.codes is not None:
        places = predictor.design.places_of(block.labels)
        for term, labels, found, codes in zip(
            plan.grouped, block.labels, places, block.codes.T, strict=True
        ):
            names = listed(quoted(grouping.label) for grouping in term.groupings)
            unseen = np.intersect1d(np.flatnonzero(found == UNSEEN), codes)
            for code in unseen[:_MOST_QUOTED].tolist():
                levels = listed(map(quoted, split_label(labels[code], len(term.groupings))))
                yield codes == code, f"the model has never seen {levels} in {names}"
            yield np.isin(codes, unseen), f"the model has never seen this level of {names}"
    inputs = plan.reading(batch, strict=False)
    for term in () if plan.plain else plan.terms:
        blank = (
            levels_of(term, inputs).codes < 0 if term.groupings else np.isnan(term.values(inputs))
        )
        yield blank, f"{quoted(term.label)} has no value for this row"
    yield everywhere, "a value is blank, or too large to predict from"
