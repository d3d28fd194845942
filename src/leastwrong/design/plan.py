"""What to compute from each row, settled before the rows are read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from leastwrong.caching import cached
from leastwrong.design.expression import Expr, categories_in, column, leaves
from leastwrong.tables.column import Column


class Base(NamedTuple):
    """Powers are taken of (x - centre) / 2**exponent, which keeps them far from alike."""

    centre: float
    exponent: int


@dataclass(frozen=True, eq=False)
class Plan:
    columns: tuple[Column, ...]  # all that are read, in the order of the features
    terms: tuple[Expr, ...]
    targets: tuple[Expr, ...]
    intercept: bool = True
    weights: str | None = None
    counts: bool = False  # whether the weights are repeated rows, not precisions
    time: str | None = None  # the column that orders the rows in a forward test
    # Columns whose blanks are kept, and the number that stands in. A category gets its own level.
    fills: dict[str, float] = field(default_factory=dict)
    bases: dict[str, Base] = field(default_factory=dict)  # by the label of what is raised
    sparse: bool = False  # whether the features stay one sparse matrix
    keeps_blanks: bool = False  # whether any feature that turns out to have blanks joins `fills`

    @cached
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached
    def names(self) -> list[str]:
        return list(self.by_name)

    @cached
    def plain(self) -> list[str] | None:
        """The features' names, if every term is just a column of numbers as it stands."""
        simple = not self.fills and all(term.op == "column" for term in self.terms)
        return [term.name for term in self.terms] if simple else None

    @cached
    def inputs(self) -> list[str]:
        """The columns that the terms are made from."""
        return self.plain or columns_of(self.terms)

    @cached
    def grouped(self) -> list[Expr]:
        """The terms with a category in them. Each has a column for every level."""
        return [] if self.plain else [term for term in self.terms if categories_in(term)]

    @cached
    def features(self) -> Sequence[Expr]:
        """The terms that are one dense column each."""
        return [t for t in self.terms if not categories_in(t)] if self.grouped else self.terms

    @cached
    def watched(self) -> list[Expr]:
        """Values that are not terms or targets, but whose ranges and means are needed."""
        sources = self.targets if self.plain else (*self.terms, *self.targets)
        wanted = [leaf for term in sources for leaf in leaves(term) if leaf.op == "column"]
        wanted += [term.args[0] for term in sources if term.op == "power"]
        if self.time and self.time not in self.inputs:
            wanted.append(column(self.time))
        present = {*sources}
        return [expr for expr in dict.fromkeys(wanted) if expr not in present]

    @cached
    def dense(self) -> list[Expr]:
        """The dense columns of a block, in order."""
        return [*self.features, *self.watched, *self.targets]

    @cached
    def place(self) -> dict[Expr, int]:
        return {expr: j for j, expr in enumerate(self.dense)}

    @property
    def log_target(self) -> bool:
        """Whether the fit is on the log of a column, and so predicts that column's mean."""
        return self.targets[0].op == "log" and self.targets[0].args[0].op == "column"

    @property
    def predicted(self) -> Expr:
        """What predictions are of: the target, or the column inside its log."""
        return self.targets[0].args[0] if self.log_target else self.targets[0]


def columns_of(terms: Sequence[Expr]) -> list[str]:
    return list(dict.fromkeys(leaf.name for term in terms for leaf in leaves(term)))
