"""What a formula may ask about all the rows of a table. Each question takes a pass."""

import math
import operator
import re
from functools import cache
from typing import NamedTuple

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.moments.moments import Array
from leastwrong.tables.batch import Batch
from leastwrong.tables.column import Column
from leastwrong.tables.table import Table
from leastwrong.terms.inputs import Inputs
from leastwrong.terms.term import Term, inputs_of
from leastwrong.wording import quoted


class Distribution(NamedTuple):
    """The different values of a term, in order, and how often each occurs."""

    values: Array
    counts: Array

    @property
    def mean(self) -> float:
        return float(self.counts / self.counts.sum() @ self.values)

    def deviation(self, centre: float, lost_dof: int) -> float:
        unit = float(np.abs(self.values - centre).max()) or 1.0
        squares = self.counts @ ((self.values - centre) / unit) ** 2
        return unit * math.sqrt(squares / max(1, self.counts.sum() - lost_dof))

    def between(self, low: float, high: float) -> Distribution:
        inside = (low <= self.values) & (self.values <= high)
        return Distribution(self.values[inside], self.counts[inside])

    def quantiles(self, shares: Array) -> Array:
        """As R's `quantile` gives them."""
        ends = self.counts.cumsum()
        ranks = shares * (ends[-1] - 1)
        below, above = (
            self.values[np.searchsorted(ends, rounded(ranks), side="right")]
            for rounded in (np.floor, np.ceil)
        )
        return np.asarray(below + ranks % 1 * (above - below))


class WholeColumns:
    def __init__(self, table: Table, counts: str | None) -> None:
        """`counts` is the column that says how often each row occurred."""
        self.table, self._counts = table, counts
        self.distribution, self.levels = cache(self._distribution), cache(self._levels)

    def _distribution(self, term: Term) -> Distribution:
        """As in R, a row counts even if a blank elsewhere keeps it out of the fit."""
        columns, counted_by = dict(self.table.columns), self._counts

        def of_batch(batch: Batch) -> list[Distribution]:
            values = term.values(Inputs(batch, columns, {}, strict=True))
            counts = batch.numbers(counted_by) if counted_by else np.ones(batch.size)
            known = np.isfinite(values) & (counts > 0)
            return [_tallied(values[known], counts[known])]

        names = dict.fromkeys([*inputs_of([term]), *filter(None, [counted_by])])
        parts = self.table.reduce(list(names), of_batch, operator.add)
        return _tallied(*map(np.concatenate, zip(*parts, strict=True)))

    def _levels(self, name: str) -> list[str]:
        """Each spelling that some row has."""
        columns = dict(self.table.columns)

        def of_batch(batch: Batch) -> set[str]:
            found = Inputs(batch, columns, {}, strict=False).levels(name)
            return {found.labels[code] for code in np.unique(found.codes).tolist() if code >= 0}

        return sorted(self.table.reduce([name], of_batch, operator.or_))


def _tallied(values: Array, counts: Array) -> Distribution:
    distinct, index = np.unique(values, return_inverse=True)
    return Distribution(distinct, np.bincount(index, counts, len(distinct)).astype(float))


def not_numbers(table: Table, name: str) -> LeastwrongError:
    """If some cells are numbers, the first that is not is named, with its line and the fix."""
    if problem := table.columns[name].problem:
        return LeastwrongError(problem)
    labels = getattr(table.sample([name])[name], "labels", ())
    if any(re.fullmatch(r"\W*[0-9][0-9.,]*", label) for label in labels):
        as_numbers = Column(name, blanks=table.columns[name].blanks)
        if problem := table.reading_as([as_numbers]).columns[name].problem:
            return LeastwrongError(problem)
    return LeastwrongError(
        f"{quoted(name)} holds text such as {quoted(next(iter(labels), ''))}, where numbers are "
        "needed. Choose a column of numbers."
    )
