"""What to say of the terms that were left out, and of the target."""

from collections.abc import Iterator

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.problems.problem import Estimate, Problem
from leastwrong.wording import listed, quoted

_MOST_EXPLAINED = 3  # redundant columns


def on_terms(problem: Problem, estimate: Estimate) -> Iterator[str]:
    totals, target = problem.totals, problem.plan.target
    name = quoted(target.fitted.label)
    if estimate.solution.shortest:
        yield (
            f"There are more terms ({problem.design.size - 1:,}) than rows ({totals.rows:,}) can "
            "settle, so this is the minimum-norm fit of the many that match them. "
            "Try a --ridge penalty."
        )
    elif estimate.solution.left_out or estimate.exact.left_out:
        yield from _left_out(problem, estimate)
    yield from problem.notes()
    if target.predicted.column is None:
        yield f"Predictions and errors are for {name}, as the formula has it."
    if not totals.centred and totals.ends[0] == totals.ends[1]:
        yield f"{name} is the same in every row, so there is nothing to explain."


def _left_out(problem: Problem, estimate: Estimate) -> Iterator[str]:
    design, exact, deviations = problem.design, estimate.exact, problem.deviations
    features = dict(zip(design.feature_places.tolist(), design.plan.features, strict=True))
    # Two columns that are blank in the same rows have one marker between them, which is no news.
    markers = set(design.feature_places[list(design.plan.markers.values())].tolist())
    unused = set(estimate.solution.left_out)
    constant: dict[str, None] = {}
    redundant: list[tuple[int, Array]] = []
    for k, place in enumerate(exact.left_out):
        if place in markers:
            continue
        varies = deviations[place] > 1e-15 * abs(problem.units.origins[place])
        if exact.relations is None or not varies:
            constant[features[place].subject if place in features else design.names[place - 1]] = (
                None
            )
        elif place in unused:
            redundant.append((place, exact.relations[:, k]))
    if constant:
        yield f"Left out {listed(map(quoted, constant))}: constant, the same in every row."
    for place, relation in redundant[:_MOST_EXPLAINED]:
        name, sources = quoted(design.names[place - 1]), _sources(problem, place, relation)
        yield f"Left out {name}: it is redundant, since it follows from {sources}."
    if rest := [design.names[place - 1] for place, _ in redundant[_MOST_EXPLAINED:]]:
        yield f"Also left out as redundant: {listed(map(quoted, rest), 20)}."


def _sources(problem: Problem, place: int, relation: Array) -> str:
    """The other columns that play a real part in a relation."""
    deviations, names = problem.deviations, problem.design.names
    parts = np.abs(relation) * deviations[: len(relation)]
    parts[[0, place]] = 0
    others = [names[j - 1] for j in np.flatnonzero(parts > 1e-4 * deviations[place])]
    sources = [*map(quoted, others), *["the absorbed categories"] * bool(problem.absorbed)]
    return listed(sources, 4) or "the other terms"
