"""Find a number such as -999 that an instrument or a survey wrote in place of a blank."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.tables.cells.judge import Verdict

_ROUND = re.compile(r"-?[1-9]0*")
_NINES = re.compile(r"-?9[9.]*9")


def stands_apart(value: float, low: float, high: float) -> bool:
    """Whether `value` is round, and far outside other values that run from `low` to `high`."""
    text = f"{value:.15g}"
    nines = _NINES.fullmatch(text)
    if not (nines or _ROUND.fullmatch(text)):
        return False
    # A round positive number is often real: a cap, a list price, a full score.
    spans = 1 if nines or value < 0 else 10
    return max(low - value, value - high) > spans * (high - low)


def _suspects(values: NDArray[Any]) -> dict[float, int]:
    """The extremes of a column that stand apart, with how often each occurs."""
    found = {}
    values = values[~np.isnan(values)]
    for extreme in {float(values.min()), float(values.max())} if len(values) else ():
        if not stands_apart(extreme, 0, 0):
            continue
        rest = values[values != extreme]
        # Two other values are codes, like 0 and 1, with no range to be outside of.
        if len(rest) and stands_apart(extreme, rest.min(), rest.max()) and len(np.unique(rest)) > 2:
            found[extreme] = len(values) - len(rest)
    return found


def with_markers(
    verdicts: Mapping[str, Verdict], numbers: Mapping[str, NDArray[Any]]
) -> dict[str, Verdict]:
    """A marker that several columns share is blank in all of them; a lone one is only reported."""
    suspects: dict[float, dict[str, int]] = {}
    for name, values in numbers.items():
        for value, count in _suspects(values).items():
            if count > 1 or f"{value:g}".count("9") > 2:
                suspects.setdefault(value, {})[name] = count
    result = dict(verdicts)
    for value, counts in sorted(suspects.items()):
        text, shared = f"{value:.15g}", len(counts) > 1
        remark = (
            f"with {text} as a blank, since it repeats far outside the other values of several "
            "columns (to keep it, add --missing none)"
            if shared
            else f"with {text} as a number, although it lies far outside the other values "
            f"(if it marks a blank, add --missing={text})"
        )
        for name in numbers if shared else [name for name in counts if counts[name] > 1]:
            column, remarks = result[name].column, result[name].remarks
            if shared:
                column = replace(column, missing=(*column.missing, value))
            if (numbers[name] == value).any():
                remarks += (remark,)
            result[name] = replace(result[name], column=column, remarks=remarks)
    return result
