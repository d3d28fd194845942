"""What a line and a shape both offer for turning new rows into numbers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.prediction.bounds import Bounds
from leastwrong.prediction.ranges import Ranges
from leastwrong.tables.batch import Batch, Cells
from leastwrong.terms.plan import Plan

if TYPE_CHECKING:
    from leastwrong.prediction.outlook import Outlook


class Needs(Protocol):
    """What reading new rows must know of a model."""

    @property
    def plan(self) -> Plan: ...
    @property
    def needed(self) -> list[str]: ...
    @property
    def required(self) -> list[str]: ...
    @property
    def outlook(self) -> Outlook | None: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictor(ABC):
    ranges: Ranges | None = None
    bounds: Bounds | None = None  # None for a line that was asked for, which keeps its numbers
    outlook: Outlook | None = None  # if the rows are series in time

    @property
    @abstractmethod
    def plan(self) -> Plan: ...

    @abstractmethod
    def _needed(self) -> list[str]: ...

    @abstractmethod
    def _absent(self, name: str, rows: int) -> Cells:
        """What stands for an optional column that a table lacks."""

    @abstractmethod
    def fitted(self, batch: Batch) -> Array:
        """The sum of each row's terms, on the scale that was fitted. NaN if there is none."""

    @abstractmethod
    def unbounded(self, fitted: Array) -> Array:
        """Predictions in the target's units. It may change `fitted`."""

    @abstractmethod
    def slopes(self, fitted: Array) -> Array:
        """Of `unbounded`."""

    @abstractmethod
    def usual_end(self, share: float, fitted: Array, rows: float) -> Array:
        """What this share of ordinary rows stay below, if the fit had so many `rows`."""

    @cached_property
    def needed(self) -> list[str]:
        """The columns that a prediction is made from. The other inputs are optional."""
        return self._needed()

    @cached_property
    def required(self) -> list[str]:
        """Those that must be given, as there is no usual value for them."""
        if self.outlook is None:
            return self.needed
        unusual = (name for name in self.needed if name not in self.outlook.usual)
        return list(dict.fromkeys([*self.outlook.timeline.own_columns(self.plan), *unusual]))

    def completed(self, batch: Batch) -> Batch:
        """`batch` with the optional columns that it lacks."""
        if self.outlook is not None:
            batch, _ = self.outlook.filled(self.plan, batch)
        if batch.matrix is not None or len(self.needed) == len(self.plan.inputs):
            return batch
        absent = set(self.plan.inputs) - batch.values.keys()
        filler = {name: self._absent(name, batch.size) for name in absent}
        return replace(batch, values={**batch.values, **filler})

    def predict(self, batch: Batch) -> Array:
        """NaN for a row that cannot be predicted."""
        return self.predicted(self.fitted(self.completed(batch)))

    def predicted(self, fitted: Array) -> Array:
        """It may change `fitted`."""
        predictions = self.unbounded(fitted)
        return predictions if self.bounds is None else self.bounds.held(predictions)

    def _finished(self, batch: Batch, fitted: Array) -> Array:
        """With any usual shifts. An unreadable cell is no blank, even where blanks are filled."""
        for shift in self.outlook.shifts(batch).values() if self.outlook else ():
            fitted += shift
        for name, cells in batch.unreadable.items():
            if name in self.needed:
                fitted[list(cells)] = np.nan
        return fitted
