"""Predictions with their ranges, and a note where the data cannot speak for a row."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.design.design import UNSEEN, split_label
from leastwrong.design.evaluate import Evaluator, as_date
from leastwrong.design.expression import categories_in, label
from leastwrong.model.predictor import Predictor
from leastwrong.moments.block import Block, one_hot
from leastwrong.moments.moments import Array, Mask
from leastwrong.moments.rows import Rows
from leastwrong.tables.batch import Batch, Levels, stack
from leastwrong.wording import listed, quoted, rounded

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
    rank = predictor.spread.factor.shape[1] if predictor.spread else 0
    step = max(
        1_000,
        _CELLS // max(1 + rank, 1 if batch.is_sparse and not rank else len(design.plan.dense)),
        design.size * 2,
    )
    with np.errstate(all="ignore"):
        return stack([_forecast(predictor, part, level, enough) for part in batch.split(step)])


def _forecast(predictor: Predictor, batch: Batch, level: float, enough: float | None) -> Batch:
    fitted, notes = predictor.fitted(batch), _Notes(np.zeros(batch.size, np.int64), [""])
    prediction = predictor.in_units(fitted.copy(), predictor.smear)
    failed = np.isnan(prediction)
    leverage: Any = 0.0
    block = None
    if predictor.low is not None:
        plan = predictor.plan
        block = Evaluator(plan, batch, strict=False).block(predictor.checked[0], fitting=False)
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

    shares = {"low": (1 - level) / 2, "high": (1 + level) / 2} | (
        {"enough": enough} if enough else {}
    )
    values: dict[str, Any] = {"prediction": prediction}
    for name, share in shares.items():
        offset = predictor.ranges.offset(share, fitted, leverage) if predictor.ranges else np.nan
        values[name] = predictor.in_units(fitted + offset)
    if predictor.ranges is None:
        notes.add(~failed, "no range: the model has no measure of its error on unseen rows")
    elif predictor.ranges.kind == "by_size":
        values["low"], values["high"] = (
            np.minimum(values["low"], prediction),
            np.maximum(values["high"], prediction),
        )
    return Batch(values | {"note": Levels(notes.codes, notes.texts)}, batch.size)


def _outside(
    predictor: Predictor, block: Block, low: Array, high: Array
) -> Iterator[tuple[Mask, str]]:
    """The rows of each column that leave its range. `low` and `high` are the block's own."""
    dense, _, least, most = predictor.checked
    for j, values in block.columns(~((low >= least) & (high <= most))):
        if (
            dense[j].op in ("column", "flag")
            and predictor.low is not None
            and predictor.high is not None
        ):
            dated, place = (
                predictor.plan.by_name[dense[j].name].kind == "date",
                predictor.plan.place[dense[j]],
            )
            ends = (
                as_date(end[place]) if dated else rounded(end[place], 6)
                for end in (predictor.low, predictor.high)
            )
            text = f"{quoted(dense[j].name)} is outside the range seen ({' to '.join(ends)})"
            yield (values < least[j]) | (values > most[j]), text


def _question(predictor: Predictor, block: Block, live: Mask, notes: _Notes) -> Array | float:
    """Note the rows that are unlike those seen, and give every row's leverage."""
    design, count = predictor.design, len(predictor.plan.features)
    matrix, low, high = block.shifted(predictor.checked[1])
    for beyond, text in _outside(predictor, block, low, high):
        notes.add(beyond & live, text)
    if predictor.spread is None:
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
    if predictor.relations is not None:
        broken = np.abs(rows.times(predictor.relations)) > 1
        if blank is not None:
            broken &= ~(blank @ (np.abs(predictor.relations[where]) > 1e-6))
        for k in np.flatnonzero(broken.any(axis=0))[:_MOST_QUOTED].tolist():
            name = quoted(design.names[predictor.related[k] - 1])
            notes.add(
                broken[:, k] & live,
                f"{name} disagrees with the other columns, which it always followed from",
            )
    leverage = predictor.spread.leverage(rows)
    limit = predictor.leverage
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
            names = listed(quoted(part.name) for part in categories_in(term))
            unseen = np.intersect1d(np.flatnonzero(found == UNSEEN), codes)
            for code in unseen[:_MOST_QUOTED].tolist():
                levels = listed(map(quoted, split_label(labels[code], term)))
                yield codes == code, f"the model has never seen {levels} in {names}"
            yield np.isin(codes, unseen), f"the model has never seen this level of {names}"
    evaluator = Evaluator(plan, batch, strict=False)
    for term in () if plan.plain else plan.features:
        yield np.isnan(evaluator.value(term)), f"{quoted(label(term))} has no value for this row"
    yield everywhere, "a value is blank, or too large to predict from"
