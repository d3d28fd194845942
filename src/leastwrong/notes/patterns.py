"""Patterns in the residuals, and features that are too alike, in plain sentences.

Each check needs strong evidence and an effect that matters, so clean data seldom draws a remark
and a large table does not draw one for a trifle.
"""

import math
import re
from dataclasses import dataclass

import numpy as np

from leastwrong.inference.scatter import Scatter
from leastwrong.moments.moments import Array, Indices
from leastwrong.moments.rows import Rows
from leastwrong.terms.plan import Plan
from leastwrong.wording import listed, quoted, rounded

_TIME_NAMES = re.compile(r"(?i)t|time|day|week|month|quarter|year|period|date")
_MOST_CHECKED = 40  # features, for curvature
_INFLATION = 20  # of a coefficient's variance, by the other features


@dataclass(frozen=True)
class Evidence:
    """A sample of the rows used. Residuals are scaled to a row of average weight."""

    plan: Plan
    rows: Rows
    residuals: Array
    by_prediction: Scatter
    dof: float
    time: Array | None
    groups: Indices | None = None  # if the rows come in them

    @property
    def convincing(self) -> float:
        """A t statistic that clean data reaches about once in two thousand tries."""
        return 3.5 + 16 / max(1.0, min(self.dof, len(self.residuals)))

    @property
    def target(self) -> str:
        return quoted(self.plan.target.predicted.label)


def curvature(evidence: Evidence) -> str | None:
    residuals, plan, count = evidence.residuals, evidence.plan, len(evidence.residuals)
    checked = enumerate(plan.features[:_MOST_CHECKED])
    straight = [j for j, term in checked if plan.families.get(term) == [j]]
    if count < 8 or not straight:
        return None
    values = evidence.rows.dense.T[1:][straight]
    values -= values.sum(axis=1, keepdims=True) / count
    values /= np.sqrt(np.einsum("ij,ij->i", values, values))[:, None] + 1e-300
    bends = values * values  # less what a line in that feature already has
    bends -= np.einsum("ij,ij->i", bends, values)[:, None] * values + 1 / count
    lengths = np.einsum("ij,ij->i", bends, bends)
    pulls = np.where(lengths > 1e-6 / count, bends @ residuals, 0)
    shares = pulls**2 / (lengths + 1e-300) / (residuals @ residuals)
    j = int(shares.argmax())
    share = min(float(shares[j]), 1 - 1e-12)
    t_statistic = math.sqrt(share / (1 - share) * (count - 3))
    if share < 0.04 or t_statistic < evidence.convincing + 0.1 * math.sqrt(len(straight)):
        return None
    # One wild row, or a spread that grows, is not a curve.
    left = bends[j] * (residuals - bends[j] * (pulls[j] / lengths[j]))
    if evidence.groups is not None:  # nor is one odd group
        left = np.bincount(evidence.groups, bends[j] * residuals).astype(float)
    if pulls[j] ** 2 < 12 * (left @ left) or (bends[j] * residuals / pulls[j]).max() > 0.6:
        return None
    name = plan.features[straight[j]].label
    return f"The misses curve with {quoted(name)}, which a straight line cannot follow."


def growing_spread(evidence: Evidence) -> str | None:
    sizes = np.abs(evidence.by_prediction.residuals)
    third = len(sizes) // 3
    predictions = evidence.by_prediction.predictions
    if third < 10 or predictions[third - 1] == predictions[-third]:
        return None
    small, large = float(sizes[:third].sum()), float(sizes[-third:].sum())
    ratio = (max(small, large) + 1e-300) / (min(small, large) + 1e-300)
    # The log of the ratio of two mean sizes of normal residuals has a variance of 1.14 / third.
    if math.log(ratio) < max(math.log(1.5), 3.6 * math.sqrt(1.14 / third)):
        return None
    times = f"{rounded(ratio, 2)} times" if ratio < 1000 else "many times"
    if large < small:
        return (
            f"The spread shrinks: misses are {times} as large for low predictions as for high ones."
        )
    return f"The spread grows: misses are {times} as large for high predictions as for low ones."


def runs_in_time(evidence: Evidence, has_errors: bool = True) -> str | None:
    plan, time, name = evidence.plan, evidence.time, evidence.plan.time
    if time is None:
        labels = [term.label for term in plan.features[:_MOST_CHECKED]]
        if (name := next(filter(_TIME_NAMES.fullmatch, labels), None)) is None:
            return None
        time = evidence.rows.dense[:, 1 + labels.index(name)]
        if len(np.unique(time)) < len(time) / 2:  # a grouping, such as the month of a sale
            return None
    residuals = evidence.residuals[np.argsort(time, kind="stable")]
    likeness = float(residuals[1:] @ residuals[:-1] / (residuals @ residuals))
    if likeness < max(0.3, 3.2 / math.sqrt(len(residuals))):
        return None
    return (
        f"The misses follow one another in time (by {quoted(str(name))}; "
        f"correlation {likeness:.2f}){', so standard errors are too small' * has_errors}. "
        "A season, a trend or the last value may be missing."
    )


def capped_target(evidence: Evidence, low: float, high: float) -> str | None:
    if evidence.rows.absorbed_target is not None:  # the rows that were equal no longer are
        return None
    values = evidence.rows.dense[:, -1]
    for end, bound, word in ((values.max(), high, "highest"), (values.min(), low, "lowest")):
        piled = np.count_nonzero(values == end)
        if piled < max(5, 0.02 * len(values)):
            continue
        distinct, counts = np.unique(values, return_counts=True)
        near = counts[np.argsort(np.abs(distinct - end))[1:6]]
        if len(distinct) >= 15 and piled >= 4 * near.max():
            return (
                f"{evidence.target} looks capped: {piled / len(values):.0%} of rows are exactly at "
                f"its {word} value, {rounded(bound, 6)}. Predictions near there will be off."
            )
    return None


def too_alike(plan: Plan, factor: Array, squares: Array) -> str | None:
    """From the dense features' part of the inverse's factor, and their centred sums of squares."""
    features, markers = plan.features, set(plan.markers.values())
    variances = np.einsum("ij,ij->i", factor, factor)
    inflation = variances * squares
    pairs: dict[str, None] = {}
    for j in np.flatnonzero(inflation > _INFLATION)[:50].tolist():
        likeness = np.abs(factor @ factor[j]) / np.sqrt(variances * variances[j] + 1e-300)
        likeness[j] = 0
        k = int(likeness.argmax())
        # Powers and products of one column are alike by design, and nobody reads them apart.
        related = set(features[j].inputs) & set(features[k].inputs)
        if likeness[k] > 0.5 and not related and markers.isdisjoint((j, k)):
            names = (features[column].base.label for column in sorted((j, k)))
            pairs[" with ".join(map(quoted, names))] = None
    if not pairs:
        return None
    return (
        f"Some features are too alike to separate: {listed(pairs, 3)}. Predictions are sound, "
        "but those coefficients are unsteady unless one of each pair is left out."
    )
