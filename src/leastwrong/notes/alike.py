"""Whether rows that share an identifier miss alike, which no test row by row would show."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.moments.moments import Array, Indices
from leastwrong.prediction.line import LinePredictor
from leastwrong.tables.batch import Batch, Levels
from leastwrong.tables.table import Table
from leastwrong.terms.choosing.identifiers import FEWEST_GROUPS
from leastwrong.terms.choosing.roles import is_named_as_subject
from leastwrong.terms.roster import numbered
from leastwrong.wording import option, quoted

_FEWEST_REPEATS = 10
_SURE = 3.3  # standard errors: independent rows reach it once in two thousand tables
_MATTERS = 0.02  # the correlation of two rows in a group
_CLIPPED = 3.0  # typical residuals
_MOST_CHECKED, _MOST_CURVES = 200, 20  # features
_STEPS, _STRONG = 10, 0.7  # a curve is so many steps, and leaves at most this share


class Alike(NamedTuple):
    name: str
    correlation: float

    @property
    def evidence(self) -> str:
        name = quoted(self.name)
        return f"Rows with the same {name} miss alike (correlation {self.correlation:.2f})"

    @property
    def finding(self) -> str:
        return (
            f"{self.evidence}, so the held-out miss, the ranges and any p-values are too hopeful "
            f"for a new one. Add {option('groups', self.name)}."
        )


def missing_alike(table: Table, line: LinePredictor, suspects: Sequence[str]) -> Alike | None:
    """Of the identifiers that the line does not use, the one whose rows are most alike."""
    with suppress(LeastwrongError):  # a column may have been left out because it cannot be read
        for batch in table.glances([*line.plan.names, *suspects]):
            each = (_likeness(line, batch, name) for name in suspects)
            if found := list(filter(None, each)):
                return max(found, key=lambda alike: alike.correlation)
    return None


def _likeness(line: LinePredictor, batch: Batch, name: str) -> Alike | None:
    cells = batch[name]
    if not isinstance(cells, Levels) and (np.nan_to_num(cells, posinf=0, neginf=0) % 1).any():
        return None
    codes = cells.codes if isinstance(cells, Levels) else numbered(cells)[1]
    if len(numbered(codes)[0]) > batch.size - _FEWEST_REPEATS:
        return None
    inputs = line.plan.reading(batch, strict=False)
    actual = line.shift[[-1]].apply(line.plan.fitted[0].values(inputs))
    residuals = actual - line.fitted(batch)
    known = np.flatnonzero(np.isfinite(residuals) & (codes >= 0))
    distinct, codes = numbered(codes[known])
    if len(distinct) < FEWEST_GROUPS or len(known) < len(distinct) + _FEWEST_REPEATS:
        return None
    # Features that never change within a group can take up all that the groups differ by.
    firsts = known[np.unique(codes, return_index=True)[1]][codes]
    shared, varying = list[Array](), list[Array]()
    for values in (term.values(inputs) for term in line.live[0][:_MOST_CHECKED]):
        (shared if np.array_equal(values[known], values[firsts]) else varying).append(values[known])
    misses = residuals[known]
    if len(shared) >= len(distinct) - 2:
        misses, shared = actual[known], []
    correlation = _correlation(_without_a_curve(misses, varying, shared), codes, len(shared))
    is_amount = not (isinstance(cells, Levels) or is_named_as_subject(name))
    if correlation <= _MATTERS or (is_amount and _follow_an_order(residuals[known], codes)):
        return None
    return Alike(name, correlation)


def _without_a_curve(misses: Array, varying: list[Array], shared: list[Array]) -> Array:
    """A strong curve in one feature, such as time, would drown what the groups differ by."""
    left = []
    for values in varying[:_MOST_CURVES] if len(misses) >= _STEPS**2 else ():
        steps = np.searchsorted(np.quantile(values, np.arange(1, _STEPS) / _STEPS), values)
        left.append(misses - (np.bincount(steps, misses) / np.bincount(steps).clip(1))[steps])
    best = min(left, key=np.var, default=misses)
    if not best.var() < _STRONG * misses.var():
        return misses
    # The slopes of what a group's rows share were bent by that curve.
    scaled = ((own - own.mean()) / (np.ptp(own) or 1) for own in shared)
    columns = np.column_stack([np.ones(len(best)), *scaled])
    return np.asarray(best - columns @ np.linalg.lstsq(columns, best)[0])


def _follow_an_order(residuals: Array, codes: Indices) -> bool:
    """Whether neighbouring numbers miss alike too, as doses do and patients' numbers do not."""
    means = np.bincount(codes, residuals) / np.bincount(codes)
    return bool(np.mean(np.diff(means) ** 2) < means.var())


def _correlation(residuals: Array, codes: Indices, fixed: int) -> float:
    """Within a group, by an analysis of variance; zero unless it is beyond chance."""
    residuals = residuals - np.median(residuals)
    if not (limit := _CLIPPED * 1.25 * np.abs(residuals).mean()):
        return 0.0
    values, sizes = np.clip(residuals / limit, -1, 1), np.bincount(codes)
    means = np.bincount(codes, values) / sizes
    between_dof, within_dof = len(sizes) - 1 - fixed, len(codes) - len(sizes)
    between = sizes @ (means - values.mean()) ** 2 / between_dof
    within = np.sum((values - means[codes]) ** 2) / within_dof + 1e-12
    # Paulson's approximation takes the cube root of an F statistic as normal.
    root, ours, theirs = (between / within) ** (1 / 3), 2 / 9 / between_dof, 2 / 9 / within_dof
    if ((1 - theirs) * root - (1 - ours)) < _SURE * math.sqrt(ours + theirs * root**2):
        return 0.0
    usual_size = (len(codes) - sizes @ sizes / len(codes)) / (len(sizes) - 1)
    return float((between - within) / (between + (usual_size - 1) * within))
