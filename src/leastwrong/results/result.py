"""The parts that every model has, whether it was just fitted or was read from a file."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

from leastwrong.inference.covariance import Covariance
from leastwrong.moments.moments import Moments
from leastwrong.prediction.line import LinePredictor
from leastwrong.prediction.predictor import Predictor
from leastwrong.results.figures import Figures
from leastwrong.tables.batch import Batch

if TYPE_CHECKING:
    from leastwrong.forecasting.past import Past
    from leastwrong.prediction.shaped import ShapedPredictor
    from leastwrong.problems.trace import Trace
    from leastwrong.shaping.memory import Memory


class Remarks(NamedTuple):
    notes: list[str]
    findings: list[str]  # those of the notes that question the fit
    identity: str | None  # the finding that the target is a sum of its features


class Addition(NamedTuple):
    """A table that went into a model, known by a hash so that it can be recognised again."""

    rows: int  # with those left out
    fingerprint: str


class History(NamedTuple):
    files: tuple[str, ...]  # the digest of each file that went in
    additions: tuple[Addition, ...] = ()  # of an updated model: the first table, and each since


class Result(Protocol):
    """All that showing, saving, scoring and updating a model may ask of it."""

    @property
    def figures(self) -> Figures: ...
    @property
    def predictor(self) -> Predictor: ...
    @property
    def covariance_factors(self) -> Covariance | None: ...
    @property
    def remarks(self) -> Remarks: ...
    @property
    def moments(self) -> Moments | None: ...
    @property
    def tilted(self) -> Moments | None: ...
    @property
    def memory(self) -> Memory | Past | None: ...
    @property
    def history(self) -> History: ...
    @property
    def sample(self) -> Batch | None: ...
    @property
    def trace(self) -> Trace | None: ...


@dataclass(frozen=True, eq=False)
class StoredResult:
    """A result as plain values, which keep no table alive."""

    figures: Figures
    predictor: Predictor
    covariance_factors: Covariance | None  # of the coefficients
    remarks: Remarks
    moments: Moments | None  # for updates
    tilted: Moments | None  # for updates of a log target's smearing factor
    memory: Memory | Past | None  # for updates of a shape
    history: History
    sample: Batch | None = None  # this and the trace are not saved
    trace: Trace | None = None

    @classmethod
    def of(cls, result: Result) -> StoredResult:
        return cls(*(getattr(result, part.name) for part in fields(cls)))


def shaped_of(model: Result) -> ShapedPredictor | None:
    """None for a line, which loads none of a shape's code."""
    predictor = model.predictor
    return None if isinstance(predictor, LinePredictor) else cast("ShapedPredictor", predictor)


def line_of(model: Result) -> LinePredictor:
    """For what only a line has."""
    assert isinstance(model.predictor, LinePredictor)
    return model.predictor
