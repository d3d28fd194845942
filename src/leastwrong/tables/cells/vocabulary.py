"""Number the labels of a text column."""

import polars as pl

from leastwrong.tables.batch import Levels
from leastwrong.tables.cells.words import blank_labels
from leastwrong.tables.column import Column

_MOST_KEPT = 2_000_000  # labels; a column with more hardly repeats, so keeping them gains nothing
_LONG, _HEAD = 300_000, 30_000  # cells


class Vocabulary:
    """The labels met so far. Batches that share them merge without looking each one up."""

    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self.labels: tuple[str, ...] = ()
        self._enum = pl.Enum([])

    def levels(self, cells: pl.Series, column: Column) -> Levels:
        if len(self.labels) > _MOST_KEPT:
            self._forget()
        if not self.labels and len(cells) > _LONG:
            head = cells.head(_HEAD)
            if cells.tail(100).is_in(head.unique().implode()).all():  # it seems to have them all
                self.levels(head, column)
        coded = self._coded(cells) if self.labels else None
        if coded is None or coded.null_count() > cells.null_count():
            new = (cells if coded is None else cells.filter(coded.is_null())).unique(
                maintain_order=True
            )
            new = new.filter(~blank_labels(new, column))
            if coded is None or len(new):
                self.labels += tuple(new.to_list())
                self._enum = pl.Enum(pl.concat([self._enum.categories, new]))
                coded = self._coded(cells)
        return Levels(coded.to_physical().cast(pl.Int32).fill_null(-1).to_numpy(), self.labels)

    def _coded(self, cells: pl.Series) -> pl.Series:
        if len(cells) <= _LONG:
            return cells.cast(self._enum, strict=False)
        cast = cells.to_frame().lazy().select(pl.all().cast(self._enum, strict=False))
        return cast.collect(engine="streaming").to_series()  # which uses every core
