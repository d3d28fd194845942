"""The path that a descent took."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from leastwrong.atomic import PathLike
from leastwrong.moments.moments import Array, Indices
from leastwrong.solvers.descent.settings import Step

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class Trace:
    """A row for each step, from the start at step 0, in the data's units.

    A run of over 20,000 steps keeps evenly spaced ones and the last. The loss is the MSE on the
    scale that was fitted, plus any ridge penalty.
    """

    step: Indices
    loss: Array
    rmse: Array
    gradient: Array
    parameters: Array  # a column for each of `names`
    names: tuple[str, ...]  # "intercept", then the terms

    def __len__(self) -> int:
        return len(self.step)

    def __getitem__(self, row: int) -> Step:
        intercept, *slopes = self.parameters[row].tolist()
        figures = int(self.step[row]), float(self.loss[row]), float(self.gradient[row])
        return Step(*figures, intercept, dict(zip(self.names[1:], slopes, strict=True)))

    def __iter__(self) -> Iterator[Step]:
        return map(self.__getitem__, range(len(self)))

    def to_frame(self) -> pl.DataFrame:
        import polars as pl

        columns = {
            "step": self.step,
            "loss": self.loss,
            "rmse": self.rmse,
            "gradient": self.gradient,
        }
        for name, values in zip(self.names, self.parameters.T, strict=True):
            while name in columns:
                name += "_coefficient"
            columns[name] = values
        return pl.DataFrame(columns)

    def save(self, path: PathLike) -> None:
        from leastwrong.tables.writing import write_table

        write_table([self.to_frame()], path)
