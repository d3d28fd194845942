"""Where the rows of a fit lay, so that a new row can be told that it lies elsewhere."""

from dataclasses import dataclass

from leastwrong.moments.moments import Array


@dataclass(frozen=True, eq=False)
class Domain:
    # Of each of the plan's dense columns.
    low: Array
    high: Array
    mean: Array
    sd: Array
    leverage: float | None = None  # a row with more is unlike any that was seen
    relations: Array | None = None  # combinations that stay within 1 of zero where the data holds
    related: tuple[int, ...] = ()  # the redundant column of each
