"""Columns whose cells must be kept as they are spelt, because they are levels."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from leastwrong.tables.column import Column, Matching
from leastwrong.tables.table import Table
from leastwrong.terms.choosing.tally import tallies
from leastwrong.terms.kinds.category import Category
from leastwrong.terms.kinds.number import Number
from leastwrong.terms.term import Term
from leastwrong.wording import listed, quoted


def has_long_numbers(table: Table, name: str) -> bool:
    """Whether it has whole numbers so long that floats cannot tell them apart."""
    return bool((np.abs(table.sample([name]).numbers(name)) >= 2.0**53).any())


def label_columns(
    table: Table, terms: Sequence[Term], amounts: Collection[str], target: str, in_formula: bool
) -> list[Column]:
    """How to read the columns that are levels in these terms, where the table reads otherwise.

    The `amounts`, and whatever a term computes with, stay numbers.
    """
    parts = {part for term in terms for part in term.parts}
    computed = {name for part in parts if part.arguments for name in part.inputs}
    plain = {part.name for part in parts if isinstance(part, Number)}
    marked = {part.name for part in parts if isinstance(part, Category)}
    found = []
    for name in sorted((plain | marked) - computed - set(amounts)):
        column = table.columns[name]
        if name in marked and in_formula:
            if loses_levels(table, column, target, also_a_number=name in plain):
                matching: Matching = "exact" if column.typed_as else "trimmed"
                found.append(replace(as_labels(column), matching=matching))
        elif column.kind == "number" and (
            column.typed_as == "digits" or (name in marked and has_long_numbers(table, name))
        ):
            found.append(as_labels(column))
    return found


def as_labels(column: Column) -> Column:
    return Column(
        column.name, "category", blanks=column.blanks, width=column.width, typed_as=column.typed_as
    )


def loses_levels(table: Table, column: Column, target: str, also_a_number: bool = False) -> bool:
    """Whether the usual reading may join levels of a column in C(), or take one for a blank."""
    name = column.name
    if column.kind == "category":
        return column.matching == "loose" and not column.order and not column.problem
    if column.kind != "number" or also_a_number:
        return False
    if column.typed_as or column.problem or has_long_numbers(table, name):
        return True
    # A file's numbers stay numbers, so that a new row's 0.5 is the level 0.50, unless that joins
    # two spellings such as 3.1 and 3.10.
    fractional = column.decimal and (table.sample([name]).numbers(name) % 1 > 0).any()
    if not (fractional or column.width):
        return False
    numbers, spellings = (tallies(table, [name], text, target)[name] for text in ((), [name]))
    return spellings.distinct > numbers.distinct


def on_labels(table: Table, names: Collection[str]) -> Iterator[str]:
    """The notes on how these columns' levels were read."""
    columns = [table.columns[name] for name in names if table.columns[name].kind == "category"]
    if digits := [c.name for c in columns if c.typed_as == "digits" and c.matching == "loose"]:
        yield (
            f"Read {listed(map(quoted, digits))} as labels, since the digits are stored as text. "
            "If they are amounts, convert them to numbers."
        )
    for column in (column for column in columns if column.matching == "trimmed"):
        labels = getattr(table.sample([column.name])[column.name], "labels", ())
        for word in sorted({"NA", "N/A", "NaN", "NULL", "?"}.intersection(labels)):
            yield (
                f"In {quoted(column.name)}, {quoted(word)} is a level, since C() keeps each as it "
                f"is. If it marks a blank, add --missing {quoted(word)}."
            )
