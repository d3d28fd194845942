"""Whether one line is a special case of another, and what makes it so."""

import numpy as np

from leastwrong.moments.moments import Array, Indices
from leastwrong.prediction.line import LinePredictor
from leastwrong.prediction.line_forecast import rows_in
from leastwrong.tables.batch import Batch

_MOST_TERMS = 500  # to compare by their values
_ROUNDING = 1e-7


def constraints_between(
    small: LinePredictor, large: LinePredictor, sample: Batch | None
) -> tuple[Indices, Array | None] | None:
    """Places in the large design, and the combinations of them that are zero in the small one.

    No combinations stands for each by itself. None if the lines are not nested.
    """
    absorbed = [{frozenset(own.roster.names) for own in line.absorbed} for line in (small, large)]
    if not absorbed[0] <= absorbed[1] or _offsets(small) != _offsets(large):
        return None
    ours, theirs = _estimated(small), _estimated(large)
    if ours.keys() <= theirs.keys() and _keeps_its_origins(small, large):
        return np.array([theirs[name] for name in theirs if name not in ours], np.int64), None
    if sample is None or large.design.size > _MOST_TERMS or absorbed[0] != absorbed[1]:
        return None
    if not set(small.plan.inputs) <= set(large.plan.inputs):
        return None
    return _by_values(small, large, sample, list(ours.values()), list(theirs.values()))


def _offsets(line: LinePredictor) -> set[str]:
    return {line.plan.features[j].label for j in line.plan.offsets}


def _estimated(line: LinePredictor) -> dict[str, int]:
    """Each coefficient's place, by its name."""
    given = {*line.left_out, *line.design.offset_places.tolist()}
    names = ["intercept"] * line.plan.intercept + line.design.names
    first = int(not line.plan.intercept)
    return {name: place for place, name in enumerate(names, first) if place not in given}


def _keeps_its_origins(small: LinePredictor, large: LinePredictor) -> bool:
    """Whether the extra coefficients are zero as they were fitted, and not only in raw units."""
    names = set(small.design.names)
    kept = [(t.base, t.degree) for t in large.plan.features if t.label in names]
    has_lower_powers = all((base, k - 1) in kept for base, k in kept if k > 1)
    return has_lower_powers and small.plan.intercept == large.plan.intercept


def _by_values(
    small: LinePredictor, large: LinePredictor, sample: Batch, ours: list[int], theirs: list[int]
) -> tuple[Indices, Array | None] | None:
    """As `x` is within `ns(x, 3)`, and `dose` within `C(dose)`."""
    with np.errstate(all="ignore"):
        sample = sample.take(
            np.flatnonzero(np.isfinite(large.fitted(sample) + small.fitted(sample)))
        )
        inner = rows_in(small, sample).to_array()[:, ours]
        outer = rows_in(large, sample).to_array()[:, theirs]
    lengths = np.linalg.norm(outer, axis=0) + 1e-300
    inner /= np.linalg.norm(inner, axis=0) + 1e-300
    mixes, _, rank, _ = np.linalg.lstsq(outer / lengths, inner)
    if rank < len(theirs) or np.abs(outer / lengths @ mixes - inner).max(initial=0) > _ROUNDING:
        return None
    others = np.linalg.qr(mixes, mode="complete").Q[:, len(ours) :]
    return np.array(theirs), others.T * lengths
