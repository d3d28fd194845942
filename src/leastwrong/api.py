"""`Model`: a fitted result, with everything that a user can do with it."""

from __future__ import annotations

import operator
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

from leastwrong.atomic import PathLike
from leastwrong.model.fitted import Fitted, Record, check_share
from leastwrong.model.new_rows import forecast_frame, is_small_matrix, names_in, one_row, open_new
from leastwrong.model.row_forms import by_labels
from leastwrong.moments.moments import Array
from leastwrong.tables.column import reading_of
from leastwrong.tables.opening import reading_from
from leastwrong.tables.table import Table

if TYPE_CHECKING:
    from leastwrong.show.summary import Summary


class Model(Fitted):
    """A fitted model. Every key of `leastwrong fit --json` is an attribute.

    New rows may be a path, a frame, a dict, or an array with the columns of `features` in order.
    Methods that read them take the reading options: sheet, encoding, decimal, dates and missing.
    """

    def predict(self, new: Any, **reading: Any) -> Array:
        """The prediction for each row, or NaN where there is none; `forecast` says why."""
        predictor = self.predictor
        new = by_labels(predictor.plan, new)
        if not reading and (row := one_row(predictor, new)) is not None:
            return predictor.predict_row(row)
        if not reading and is_small_matrix(predictor, new):
            return predictor.predict_matrix(new)

        def run(table: Table) -> Array:
            names = names_in(predictor, table)
            parts = table.reduce(names, lambda batch: [predictor.predict(batch)], operator.add)
            return np.concatenate(parts) if len(parts) > 1 else parts[0]

        return reading_from(open_new(predictor, new, reading_of(reading)), run)

    def forecast(
        self, new: Any, level: float = 0.95, enough: float | None = None, **reading: Any
    ) -> Any:
        """A frame of prediction, low, high and note: pandas for pandas rows, otherwise Polars.

        A share `level` of new rows should fall from low to high. With `enough`, a column of that
        name holds the amount that suffices for that share of rows.
        """
        return forecast_frame(self.predictor, new, reading_of(reading), level, enough)

    def score(self, new: Any, target: Any = None, level: float = 0.95, **reading: Any) -> Record:
        """The miss, bias and coverage on rows with known answers. Pass `target` beside an array."""
        from leastwrong.model.score import score

        check_share("level", level)
        table = open_new(self.predictor, new, reading_of(reading), answers=True, target=target)
        return reading_from(
            table, lambda t: score(self, t, names_in(self.predictor, t, answers=True), level)
        )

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
        model = reading_from(table, lambda table: Model(**update(self, table, again)))
        model.settle()
        return model

    def save(self, path: PathLike) -> None:
        """Write the model as JSON: whole, or not at all."""
        from leastwrong.model.file import save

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
        """A matplotlib figure: "fit", "misses", "loss" or "contours".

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
        from leastwrong.model.file import encode

        return _unpickled, (encode(self),)

    def __repr__(self) -> str:
        from leastwrong.show.summary import brief

        return brief(self)

    def _repr_html_(self) -> str:
        from leastwrong.show.notebook import model_html

        return model_html(self)


def load(path: PathLike) -> Model:
    """Open a model that `Model.save` or `leastwrong fit --save` wrote."""
    from leastwrong.model import file

    return _as_model(file.load(path))


def _unpickled(text: bytes) -> Model:
    from leastwrong.model.file import decode

    return _as_model(decode(text, "in the pickle"))


def _as_model(fitted: Fitted) -> Model:
    return Model(**{field.name: getattr(fitted, field.name) for field in fields(fitted)})
