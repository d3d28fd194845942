"""`Models`: a model for each group of rows, which `fit` gives with `by=`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from numbers import Real
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from leastwrong.atomic import PathLike
from leastwrong.errors import LeastwrongError, NoSuchGroupError, check_share
from leastwrong.model import Model
from leastwrong.moments.moments import Array, finite
from leastwrong.prediction.new_rows import as_polars, check_shares, frame_of, predictions_of
from leastwrong.results.collection import TOO_FEW, Collection
from leastwrong.tables.batch import Levels
from leastwrong.tables.column import reading_of
from leastwrong.terms.inputs import number_of
from leastwrong.wording import quoted

if TYPE_CHECKING:
    from leastwrong.results.score import Score
    from leastwrong.show.summary import Summary


class Models(Mapping[Any, Model]):
    """A mapping from each group to its `Model`. A new row is predicted by its own group's.

    >>> from leastwrong import fit
    >>> rows = {"shop": list("wwwweeee"), "x": [1, 2, 3, 4] * 2, "y": [3, 5, 7, 9, 9, 8, 7, 6]}
    >>> models = fit(rows, "y", by="shop")
    >>> models["w"].coefficients, models.predict({"shop": "e", "x": 5}).tolist()
    ({'x': 2.0}, [5.0])
    """

    def __init__(self, collection: Collection) -> None:
        self.collection, self.predictor = collection, collection.predictor
        self.by, self.target = collection.roster.name, collection.plan.target.predicted.label
        self._values = collection.roster.parts[0]

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __len__(self) -> int:
        return len(self.collection.fitted)

    def __iter__(self) -> Iterator[Any]:
        yield from self._keys(self.collection.fitted).to_list()

    def __getitem__(self, key: Any) -> Model:
        group, collection = self._group(key), self.collection
        if group < 0 or not collection.has_model[group]:
            why = (
                "The table had no such rows."
                if group < 0
                else collection.failures.get(group, TOO_FEW)
            )
            raise NoSuchGroupError(
                f"There is no model for {quoted(str(key))} in {quoted(self.by)}. {why}"
            )
        return Model(collection.result(group))

    def _group(self, key: Any) -> int:
        values, column = self._values, self._values.column
        if column.kind == "category":
            return int(values.find(Levels(np.zeros(1, np.int64), [str(key)]))[0])
        if column.kind == "number" and isinstance(key, Real) and not isinstance(key, bool):
            return int(values.find(np.array([key], float))[0])
        text = str(key).lower() if column.kind == "flag" else str(key)
        if column.kind != "number" and text in self._by_label:
            return self._by_label[text]
        with suppress(ValueError):
            return int(values.find(np.array([number_of(text, column)]))[0])
        return -1

    @cached_property
    def _by_label(self) -> dict[str, int]:
        return {self._values.label(group): group for group in range(len(self._values.listed))}

    def __getattr__(self, name: str) -> Any:
        hint = f" Each group's model has: models[group].{name}" * hasattr(Model, name)
        raise AttributeError(f"Models has no {name!r}.{hint}", name=name)

    def _keys(self, groups: Any) -> Any:
        """A Polars series: of numbers if the column's are plain ones, and otherwise of text."""
        import polars as pl

        listed, column = self._values.listed, self._values.column
        if isinstance(listed, tuple) or column.kind != "number" or column.width:
            labels = (
                listed if isinstance(listed, tuple) else map(self._values.label, range(len(listed)))
            )
            return pl.Series(self.by, list(labels), pl.String).gather(groups)
        is_whole = not (listed % 1).any() and np.abs(listed).max() < 2**53
        return pl.Series(self.by, (listed.astype(np.int64) if is_whole else listed)[groups])

    @property
    def features(self) -> list[str]:
        """The columns that a prediction needs, with that of the groups."""
        return list(self.collection.plan.inputs)

    @property
    def rows(self) -> int:
        return self.collection.rows

    @property
    def rows_dropped(self) -> int:
        """With those of the groups that have no model."""
        return self.collection.table_rows - self.rows

    @property
    def rmse(self) -> float | None:
        return self.collection.pooled("rmse")

    @property
    def holdout_rmse(self) -> float | None:
        return self.collection.pooled("holdout_rmse")

    @property
    def baseline_rmse(self) -> float | None:
        """Of guessing each group's own average."""
        return self.collection.pooled("baseline_rmse")

    @property
    def skipped(self) -> dict[str, str]:
        """Why each group that has no model has none."""
        return self.collection.skipped

    @property
    def notes(self) -> list[str]:
        return self.collection.notes

    def table(self, level: float = 0.95) -> Any:
        """A Polars frame: the group, and then the columns of `Model.table`."""
        check_share("level", level)
        groups, table = self.collection.coefficient_table(level)
        frame, keys = as_polars(table), self._keys(groups)
        return frame.insert_column(0, keys.rename(self.by + "_input" * (self.by in frame.columns)))

    def to_dict(self) -> dict[str, Any]:
        """What `leastwrong fit --by COLUMN --json` prints."""
        collection, groups = self.collection, {}
        for group, key in zip(collection.fitted.tolist(), self, strict=True):
            figures = {name: finite(own[group]) for name, own in collection.by_group.items()}
            figures["rows"] = int(collection.by_group["rows"][group])
            own = {"intercept": 0.0, "coefficients": {}, "std_errors": {}, "p_values": {}}
            groups[key] = {"value": key} | figures | own
        for key, term, estimate, error, _, p, *_ in self.table().iter_rows():
            record: Any = groups[key]
            (record if term == "intercept" else record["coefficients"])[term] = _number(estimate)
            record["std_errors"][term], record["p_values"][term] = _number(error), _number(p)
        keys = (
            "by",
            "target",
            "features",
            "rows",
            "rows_dropped",
            "rmse",
            "holdout_rmse",
            "baseline_rmse",
            "skipped",
            "notes",
        )
        return {key: getattr(self, key) for key in keys} | {"models": list(groups.values())}

    def predict(self, new: Any, **reading: Any) -> Array:
        """The prediction for each row, or NaN where there is none; `forecast` says why."""
        return predictions_of(self.predictor, new, reading_of(reading), self.predictor.predict)

    def forecast(
        self, new: Any, level: float = 0.95, enough: float | None = None, **reading: Any
    ) -> Any:
        """As `Model.forecast` does."""
        check_shares(level, enough)
        for name in reading.keys() & {"total", "of", "why", "ahead"}:
            raise LeastwrongError(f"{name} is for one model. Use models[group].forecast.")
        make = partial(self.predictor.forecast, level=level, enough=enough)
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
        """As `Model.score` does."""
        from leastwrong.results.score import Promise, score

        promise = Promise(
            self.predictor.forecast,
            self.collection.typical,
            self.baseline_rmse or self.rmse,
            self.holdout_rmse,
            has_ranges=True,
        )
        return score(self.predictor, promise, new, target, level, by, reading_of(reading))

    def save(self, path: PathLike) -> None:
        """Write them all as one JSON file: whole, or not at all."""
        from leastwrong.saving.file import save_collection

        save_collection(self.collection, path)

    def summary(self) -> Summary:
        """The whole report, as text."""
        from leastwrong.show.collection import collection_text
        from leastwrong.show.summary import Summary

        return Summary(collection_text(self.collection, details=True))

    def __reduce__(self) -> tuple[Any, ...]:
        from leastwrong.saving.file import encode_collection

        return _unpickled, (encode_collection(self.collection),)

    def __repr__(self) -> str:
        from leastwrong.show.collection import brief

        return brief(self.collection)


def _number(value: float | None) -> float | None:
    return None if value is None else finite(value)


def _unpickled(text: bytes) -> Models:
    from leastwrong.saving.file import decode

    return Models(cast("Collection", decode(text, "in the pickle")))
