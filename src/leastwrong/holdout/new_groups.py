"""How much there is to learn from rows that come in groups, and the miss on a new group."""

import numpy as np

from leastwrong.moments.moments import Array, Indices
from leastwrong.problems.problem import Problem
from leastwrong.splits.by_group import ByGroup
from leastwrong.terms.roster import membership_in, numbered

_MOST_TERMS = 300


def independent_count(residuals: Array, groups: Indices) -> int:
    """How many independent residuals would tell their spread as well (Satterthwaite's rule).

    It is at least the number of groups, less one.
    """
    known = ~np.isnan(residuals)
    distinct, codes = numbered(groups[known])
    if len(distinct) < 2 or not (squares := residuals[known] ** 2).any():
        return len(codes)
    excess = np.bincount(codes, squares / squares.mean() - 1) / len(codes)
    variance = float(excess @ excess) * len(distinct) / (len(distinct) - 1)
    return int(np.clip(2 / max(variance, 1e-300), len(distinct) - 1, len(codes)))


def shared_by_groups(residuals: Array, groups: Indices) -> float:
    """The correlation of two residuals in one group."""
    known = ~np.isnan(residuals)
    codes = numbered(groups[known])[1]
    values = residuals[known] / (np.nanmax(np.abs(residuals)) or 1)
    sizes, squares = np.bincount(codes), float(values @ values)
    if not (pairs := int(sizes @ (sizes - 1))) or not squares:
        return 0.0
    products = float(np.square(np.bincount(codes, values)).sum()) - squares
    return float(np.clip(products / pairs / (squares / len(values)), 0, 1))


def sampled_groups(problem: Problem, name: str) -> ByGroup:
    """Of the usable rows of the sample, by their place among those, for one of the features."""
    assert problem.passes is not None
    sample, rows = problem.passes.sample, problem.passes.sampled()
    roster, codes = membership_in(sample.batch, problem.plan.by_name[name])
    return ByGroup(1 + codes[np.searchsorted(sample.positions, rows.positions)], 1 + roster.size)


def without_its_levels(problem: Problem, name: str, smear: float) -> float | None:
    """The miss on new groups of the line that lacks this feature, from the sample."""
    assert problem.passes is not None
    design, rows, split = problem.design, problem.passes.sampled(), sampled_groups(problem, name)
    is_free = [name not in term.inputs for term in problem.plan.terms]
    places = np.flatnonzero(np.append(True, design.by_slot(is_free)))
    if len(places) > _MOST_TERMS:
        return None
    chosen = np.zeros((design.width, len(places) + 1))
    chosen[[*places, -1], np.arange(len(places) + 1)] = 1
    columns, folds = rows.times(chosen), split.of(np.arange(len(rows)), None)
    columns[:, :-1] /= np.abs(columns[:, :-1]).max(axis=0) + 1e-300
    weighted, residuals = rows.weighted(columns), np.empty(len(rows))
    whole = columns.T @ weighted
    for scored in (folds == fold for fold in np.unique(folds)):
        gram = whole - columns[scored].T @ weighted[scored]
        coefficients = np.linalg.lstsq(gram[:-1, :-1], gram[:-1, -1], rcond=1e-11)[0]
        residuals[scored] = columns[scored] @ np.append(-coefficients, 1)
    misses = problem.plan.target.own_residuals(rows, residuals, smear)
    return problem.rmse(float(np.average(misses**2, weights=rows.each_weight)))
