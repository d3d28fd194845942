"""Turn each new row into a number by the model of its own group."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

import numpy as np

from leastwrong.moments.moments import Array, Indices
from leastwrong.prediction import row_notes
from leastwrong.prediction.forecast import forecast, shares_of
from leastwrong.prediction.predictor import Predictor
from leastwrong.prediction.row_notes import MOST_QUOTED, Causes, RowNotes
from leastwrong.prediction.stacked_lines import StackedLines
from leastwrong.tables.batch import Batch, Levels, blanks_in
from leastwrong.terms.plan import Plan
from leastwrong.terms.roster import Roster
from leastwrong.wording import quoted


@dataclass(frozen=True, eq=False)
class GroupPredictors:
    plan: Plan  # with the groups' column among its inputs
    roster: Roster
    lines: StackedLines | None
    apart: Callable[[], Mapping[int, Predictor]]  # the groups that are not among those lines
    outlook = None

    @property
    def needed(self) -> list[str]:
        return self.plan.inputs

    @property
    def required(self) -> list[str]:
        return self.plan.inputs

    def _parts(self, batch: Batch, codes: Indices) -> Iterator[tuple[Indices, Predictor]]:
        """The rows of each group that has a predictor of its own."""
        predictors = self.apart()
        for code, rows in rows_by_group(codes, np.array(list(predictors), np.int64)):
            yield rows, predictors[code]

    @np.errstate(all="ignore")
    def predict(self, batch: Batch) -> Array:
        codes = self.roster.find(batch)
        found = self.lines.predict(batch, codes) if self.lines else np.full(batch.size, np.nan)
        for rows, predictor in self._parts(batch, codes):
            found[rows] = predictor.predict(batch.take(rows))
        found[_unreadable(batch)] = np.nan
        return found

    @np.errstate(all="ignore")
    def forecast(self, batch: Batch, level: float, enough: float | None = None) -> Batch:
        codes = self.roster.find(batch)
        shares = shares_of(level, enough)
        notes = RowNotes.none(batch.size)
        values = {name: np.full(batch.size, np.nan) for name in ("prediction", *shares)}
        if self.lines:
            values = self.lines.forecast(batch, codes, shares, notes)
        for rows, predictor in self._parts(batch, codes):
            *made, own = forecast(predictor, batch.take(rows), level, enough).values.values()
            for name, numbers in zip(values, made, strict=True):
                values[name][rows] = numbers
            assert isinstance(own, Levels)
            notes.codes[rows] = np.where(
                np.array(own.labels)[own.codes] == "", 0, len(notes.texts) + own.codes
            )
            notes.texts += own.labels
        for numbers in values.values():
            numbers[_unreadable(batch)] = np.nan
        notes.codes[_unreadable(batch)] = 0
        causes = chain(row_notes.unreadable(batch), self._causes(batch, codes))
        notes.add_first(np.isnan(values["prediction"]), causes)
        texts, index = np.unique(notes.texts, return_inverse=True)
        return Batch({**values, "note": Levels(index[notes.codes], texts.tolist())}, batch.size)

    def _causes(self, batch: Batch, codes: Indices) -> Causes:
        name = self.roster.name
        levels = self.plan.reading(batch, strict=False).levels(name)
        yield levels.codes < 0, f"{quoted(name)} is blank"
        for code in np.unique(levels.codes[(codes < 0) & (levels.codes >= 0)])[
            :MOST_QUOTED
        ].tolist():
            yield (
                levels.codes == code,
                f"there is no model for {quoted(levels.labels[code])} in {quoted(name)}",
            )
        yield codes < 0, f"there is no model for this {quoted(name)}"
        has_model = np.isin(codes, list(self.apart())) | (
            self.lines is not None and self.lines.has_line[codes]
        )
        yield ~has_model, f"this {quoted(name)} could not be fitted, so it has no model"
        for feature in self.plan.inputs:
            yield blanks_in(batch[feature]), f"{quoted(feature)} is blank"
        yield np.ones(batch.size, bool), "a term has no value for this row"


def _unreadable(batch: Batch) -> list[int]:
    return [row for cells in batch.unreadable.values() for row in cells]


def rows_by_group(codes: Indices, wanted: Indices) -> Iterator[tuple[int, Indices]]:
    """Each of these groups that has any rows, and those in order."""
    if len(wanted) and len(rows := np.flatnonzero(np.isin(codes, wanted))):
        rows = rows[codes[rows].argsort(kind="stable")]
        for own in np.split(rows, 1 + np.flatnonzero(np.diff(codes[rows]))):
            yield int(codes[own[0]]), own
