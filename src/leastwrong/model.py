"""`Model`: a fitted result, with everything that a user can do with it."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, cast

import numpy as np

from leastwrong.atomic import PathLike
from leastwrong.errors import LeastwrongError, check_share
from leastwrong.holdout.held_out import DegreeTried
from leastwrong.inference.covariance import Covariance
from leastwrong.moments.moments import Array, Moments
from leastwrong.prediction.line import LinePredictor
from leastwrong.prediction.new_rows import (
    as_polars,
    beside_inputs,
    frame_of,
    is_small_matrix,
    one_row,
    open_new,
    predictions_of,
)
from leastwrong.prediction.predictor import Predictor
from leastwrong.prediction.row_forms import by_labels
from leastwrong.results.figures import DescentFigures, Figures, NewGroup, RobustFigures
from leastwrong.results.result import History, Remarks, Result, StoredResult, line_of
from leastwrong.tables.batch import Batch
from leastwrong.tables.column import reading_of
from leastwrong.tables.opening import reading_from
from leastwrong.terms.units import Units

if TYPE_CHECKING:
    from leastwrong.forecasting.past import Past
    from leastwrong.problems.trace import Trace
    from leastwrong.results.score import Score
    from leastwrong.results.tests import Test
    from leastwrong.shaping.memory import Memory
    from leastwrong.show.summary import Summary


_REPORTED = (
    *("target", "features", "rows", "rows_dropped", "intercept", "coefficients"),
    *("std_errors", "t_values", "p_values", "errors", "rss", "mse", "rmse", "r2", "flat_rmse"),
    *("holdout_rmse", "holdout_method", "holdout_refused", "baseline_rmse", "line_rmse"),
    *("naive_rmse", "horizon", "shape", "interval", "degree", "ridge", "lasso"),
    *("dof", "sigma", "adjusted_r2", "within_r2", "f_statistic", "f_p_value", "aic", "bic"),
    *("formula", "groups", "new_group", "absorbed", "robust", "descent", "notes", "findings"),
)


class _From[T]:
    """An attribute that is the one of the same name in a part of the model."""

    def __init__(self, part: str) -> None:
        self._part = part

    def __set_name__(self, owner: type, name: str) -> None:
        self._read = operator.attrgetter(f"{self._part}.{name}")

    def __get__(self, model: Model | None, owner: type) -> T:
        return self if model is None else self._read(model)  # type: ignore[return-value]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted model. Every key of `leastwrong fit --json` is an attribute.

    New rows may be a path, a frame, a dict, or an array with the columns of `features` in order.
    Methods that read them take the reading options: sheet, encoding, decimal, dates and missing.
    """

    _result: Result

    figures = _From[Figures]("_result")
    predictor = _From[Predictor]("_result")
    covariance_factors = _From[Covariance | None]("_result")
    remarks = _From[Remarks]("_result")
    moments = _From[Moments | None]("_result")
    tilted = _From[Moments | None]("_result")
    memory: ClassVar[_From[Memory | Past | None]] = _From("_result")
    history = _From[History]("_result")
    sample = _From[Batch | None]("_result")
    trace: ClassVar[_From[Trace | None]] = _From("_result")

    target = _From[str]("figures")
    rows = _From[int]("figures")
    rows_dropped = _From[int]("figures")
    intercept = _From[float | None]("figures")
    coefficients = _From[dict[str, float | None]]("figures")
    std_errors = _From[dict[str, float | None]]("figures")
    t_values = _From[dict[str, float | None]]("figures")
    p_values = _From[dict[str, float | None]]("figures")
    errors = _From[str]("figures")
    rss = _From[float | None]("figures")
    mse = _From[float | None]("figures")
    rmse = _From[float | None]("figures")
    r2 = _From[float | None]("figures")
    flat_rmse = _From[float | None]("figures")
    holdout_rmse = _From[float | None]("figures")
    holdout_method = _From[str | None]("figures")
    holdout_refused = _From[int | None]("figures")
    baseline_rmse = _From[float | None]("figures")
    line_rmse = _From[float | None]("figures")
    naive_rmse = _From[float | None]("figures")
    horizon = _From[int | None]("figures")
    shape = _From[str]("figures")
    degree = _From[int]("figures")
    degrees = _From[tuple[DegreeTried, ...]]("figures")
    ridge = _From[float]("figures")
    lasso = _From[float]("figures")
    descent = _From[DescentFigures | None]("figures")
    groups = _From[dict[str, int]]("figures")
    new_group = _From[NewGroup | None]("figures")
    absorbed = _From[dict[str, int]]("figures")
    robust = _From[RobustFigures | None]("figures")

    dof = _From[float | None]("figures.statistics")
    sigma = _From[float | None]("figures.statistics")
    adjusted_r2 = _From[float | None]("figures.statistics")
    within_r2 = _From[float | None]("figures.statistics")
    f_statistic = _From[float | None]("figures.statistics")
    f_p_value = _From[float | None]("figures.statistics")
    aic = _From[float | None]("figures.statistics")
    bic = _From[float | None]("figures.statistics")

    notes = _From[list[str]]("remarks")
    findings = _From[list[str]]("remarks")
    identity = _From[str | None]("remarks")

    @property
    def features(self) -> list[str]:
        """The columns that the terms are made from, in the order that an array must have them."""
        return list(self.predictor.plan.inputs)

    @property
    def interval(self) -> str | None:
        """How the ranges are made: "classical", "scaled" or "by_size"."""
        return self.predictor.ranges.kind if self.predictor.ranges else None

    @property
    def covariance(self) -> Array | None:
        """In the order of `table`, and of the kind named in `errors`."""
        if self.covariance_factors is None:
            return None
        from leastwrong.results.tests import estimated_places

        line, places = line_of(self), estimated_places(self)
        matrix = self.covariance_factors.matrix(Units(line.design, line.shift))
        return matrix if len(places) == line.design.size else matrix[np.ix_(places, places)]

    @property
    def formula(self) -> str:
        """As it was given, or else written from the terms."""
        from leastwrong.results.formula import formula_of

        return formula_of(self)

    def table(self, level: float = 0.95) -> Any:
        """A Polars frame of term, estimate, std_error, t, p, low and high; the intercept first."""
        from leastwrong.results.diagnostics import coefficient_table

        check_share("level", level)
        return as_polars(coefficient_table(self, level))

    def test(self, hypothesis: str | Sequence[str], level: float = 0.95) -> Test:
        """Test a whole term ("region"), an equation ("tv = 2 * radio"), or several at once.

        The result has `f` and `p` and, for one equation, `estimate`, `std_error`, `low` and `high`.
        """
        from leastwrong.results.tests import test

        check_share("level", level)
        return test(self, hypothesis, level)

    def residuals(self, data: Any, target: Any = None, **reading: Any) -> Any:
        """A frame of fitted, residual, leverage, studentised and cooks_distance for the known rows.

        They are on the scale that was fitted. Pass `target` beside an array.
        """
        from leastwrong.results.diagnostics import residual_columns

        make = partial(residual_columns, self.predictor, self.figures)
        return frame_of(
            self.predictor, data, reading_of(reading), make, answers=True, target=target
        )

    def confidence_intervals(self, level: float = 0.95) -> dict[str, tuple[float, float] | None]:
        """The range of each coefficient that the rows support."""
        return self.figures.confidence_intervals(level)

    def to_dict(self) -> dict[str, Any]:
        """What `leastwrong fit --json` prints."""
        return {key: getattr(self, key) for key in _REPORTED} | {
            "confidence_intervals": self.confidence_intervals(),
            "degrees": list(map(asdict, self.degrees)),
        }

    def predict(self, new: Any, **reading: Any) -> Array:
        """The prediction for each row, or NaN where there is none; `forecast` says why."""
        predictor = self.predictor
        new = by_labels(predictor.plan, new)
        if not reading and isinstance(predictor, LinePredictor):
            if (row := one_row(predictor, new)) is not None:
                return predictor.predict_row(row)
            if is_small_matrix(predictor, new):
                return predictor.predict_matrix(new)
        return predictions_of(predictor, new, reading_of(reading), predictor.predict)

    def forecast(
        self,
        new: Any = None,
        level: float = 0.95,
        enough: float | None = None,
        *,
        ahead: int | None = None,
        total: bool = False,
        of: Literal["row", "mean"] = "row",
        **reading: Any,
    ) -> Any:
        """A frame of prediction, low, high and note: pandas for pandas rows, otherwise Polars.

        A share `level` of new rows should fall from low to high. With `enough`, a column of that
        name holds the amount that suffices for that share of rows. `total` adds a row: the sum.
        With `of="mean"`, low and high are the band of the line itself, and not the range of a row.

        `ahead` makes the next so many times of every series, in a Polars frame that starts with
        their columns. `new` may then give features, once or for each time, or pick a series.
        """
        from leastwrong.results.forecasting import forecasting

        predictor, options = self.predictor, reading_of(reading)
        make, last = forecasting(self, level, enough, total, of)
        if ahead is None:
            if new is None:
                raise LeastwrongError("There are no rows to forecast. Pass some, or ahead=N.")
            return frame_of(predictor, new, options, make, last)
        import polars as pl

        from leastwrong.prediction.ahead import rows_ahead

        given = None if new is None else open_new(predictor, new, options)
        return pl.concat(beside_inputs(predictor, rows_ahead(predictor, ahead, given), make, last))

    def why(self, new: Any, **reading: Any) -> Any:
        """A frame of what each feature adds to each row's prediction, in the target's units.

        Its first column, base, is the prediction for a row in which every feature adds its
        average. Each row adds up to its prediction. Features that act together share that equally.
        """
        from leastwrong.inference.why import why

        make = partial(why, self.predictor, self.moments)
        return frame_of(self.predictor, new, reading_of(reading), make)

    def score(
        self,
        new: Any,
        target: Any = None,
        level: float = 0.95,
        *,
        by: str | None = None,
        **reading: Any,
    ) -> Score:
        """The miss, bias and coverage on rows with known answers. Pass `target` beside an array.

        `by` names a column, for each of whose values they are given too.
        """
        from leastwrong.results.score import Promise, score

        promise = Promise.of(self.predictor, self.figures)
        return score(self.predictor, promise, new, target, level, by, reading_of(reading))

    def update(
        self,
        new: Any,
        target: Any = None,
        weights: Any = None,
        *,
        again: bool = False,
        **reading: Any,
    ) -> Model:
        """A new model, fitted to the old rows and these. The old rows are not needed.

        Rows that the model has already had are refused, unless they are to count `again`.
        """
        from leastwrong.updating.update import update

        table = open_new(
            self.predictor, new, reading_of(reading), answers=True, target=target, weights=weights
        )
        return Model(reading_from(table, partial(update, self, again)))

    def save(self, path: PathLike) -> None:
        """Write the model as JSON: whole, or not at all."""
        from leastwrong.saving.file import save

        save(self, path)

    def summary(self) -> Summary:
        """The whole report, with the table of statistics, as text."""
        from leastwrong.show.summary import summary

        return summary(self)

    def latex(self) -> str:
        """The fitted equation."""
        from leastwrong.show.latex import equation

        return equation(self)

    def plot(self, kind: str = "fit", ax: Any = None, data: Any = None) -> Any:
        """A matplotlib figure: "fit", "forecast", "effects", "misses", "loss" or "contours".

        A saved model holds no rows, so a loaded one needs the table as `data` to plot them.
        """
        from leastwrong.show.plots import plot

        return plot(self, kind, ax, data)

    def export(self, to: str) -> str:
        """The model as a formula to paste: "excel", "sql", "python" or "latex"."""
        from leastwrong.show.export import export

        return export(self, to)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds what the saved file holds, and so no rows."""
        from leastwrong.saving.file import encode

        return _unpickled, (encode(self),)

    def __repr__(self) -> str:
        from leastwrong.show.summary import brief

        return brief(self)

    def _repr_html_(self) -> str:
        from leastwrong.show.notebook import model_html

        return model_html(self)


def _unpickled(text: bytes) -> Model:
    from leastwrong.saving.file import decode

    return Model(cast("StoredResult", decode(text, "in the pickle")))
