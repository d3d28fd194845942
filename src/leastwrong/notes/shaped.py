"""The notes and findings about a fit whose shape was chosen."""

from collections.abc import Iterator

import numpy as np

from leastwrong.inference.scatter import Scatter
from leastwrong.notes import patterns
from leastwrong.notes.rows import ROBUST_ADVICE, named_rows, on_dropped, on_levels
from leastwrong.prediction.shaped import ShapedPredictor
from leastwrong.problems.gather import Intake
from leastwrong.problems.problem import Problem
from leastwrong.shapes.axes import Knots, Labels
from leastwrong.shapes.shape import Shape
from leastwrong.shaping.ground import Ground
from leastwrong.shaping.outcome import Shaped
from leastwrong.splits.split import HoldoutMethod
from leastwrong.tables.table import Table
from leastwrong.terms.measure import Measure
from leastwrong.terms.term import inputs_of
from leastwrong.wording import counted, listed, quoted

_MOST_NAMED = 3
_DISTRUSTED = 0.1  # of its weight, which a row keeps if it is missed by some ten deviations
_STRONG = 0.1  # of the largest effect
_ALIKE = 0.95
_FAR, _FEWEST_VALUES = 4, 20  # spans of the other values


def shaped_notes(
    problem: Problem, intake: Intake, predictor: ShapedPredictor, method: HoldoutMethod | None
) -> Iterator[str]:
    shape = predictor.shape
    plan, levels = problem.plan, problem.moments and problem.moments.levels
    yield from intake.notes
    yield from on_dropped(plan, intake)
    if gappy := [name for name in plan.fills if name in shape.names]:
        names = listed(map(quoted, gappy))
        yield f"Kept the rows with a blank in {names}, and learned how they differ."
    yield from on_levels(plan, levels) if levels else ()
    labelled = [a for piece in shape.pieces for a in piece.axes if isinstance(a, Labels)]
    amounts = set(plan.inputs).difference(inputs_of(plan.grouped))
    numbers = {axis.name: axis.labels for axis in labelled if axis.name in amounts}
    fractions = {name for name, labels in numbers.items() if any("." in text for text in labels)}
    if whole := sorted(numbers.keys() - fractions):
        yield f"The values of {listed(map(quoted, whole))} act as labels: each has its own effect."
    if fractions:
        names = listed(map(quoted, sorted(fractions)))
        yield f"Rows with exactly the same value of {names} are alike, beyond what a curve gives."
    if unused := [name for name in plan.inputs if name not in predictor.needed]:
        yield f"Found no use for {listed(map(quoted, unused), 12)}, given the other features."
    if method == "forward":
        yield from problem.split.notes(problem.totals.fold_rows)


def shaped_findings(problem: Problem, ground: Ground, shaped: Shaped) -> Iterator[str]:
    passes, plan = problem.passes, problem.plan
    assert passes is not None
    rows, draft = passes.sampled(), shaped.test.draft
    wild = np.flatnonzero(draft.trust < _DISTRUSTED)
    wildest = wild[np.argsort(draft.trust[wild], kind="stable")]
    positions = rows.positions[ground.examples.origins[wildest]].tolist()
    yield from on_wild_rows(passes.table, list(dict.fromkeys(positions)))
    yield from _far_values(problem, ground, shaped.predictor.shape)
    yield from _too_alike(problem, shaped.predictor.shape)
    order, batch = np.argsort(draft.fitted, kind="stable"), ground.examples.batch
    scatter = Scatter(draft.fitted[order], draft.residuals[order])
    time = batch.numbers(plan.time) if plan.time in batch.values and plan.time else None
    own = rows.take(ground.examples.origins)
    evidence = patterns.Evidence(plan, own, draft.residuals, scatter, len(own), time)
    in_time = patterns.runs_in_time(evidence, has_errors=False) if time is not None else None
    yield from filter(None, [in_time, patterns.capped_target(evidence, *problem.totals.ends)])


def on_wild_rows(table: Table, positions: list[int]) -> Iterator[str]:
    """The wildest comes first."""
    if positions:
        named = named_rows(table, positions[:_MOST_NAMED])
        named += ["others"] * (len(positions) > len(named))
        subject = "One row lies" if len(positions) == 1 else "A few rows lie"
        yield (
            f"{subject} very far from what the others suggest: {listed(named)}. "
            f"Check for a typing error or a special case{ROBUST_ADVICE}."
        )


def on_trust(shaped: Shaped) -> Iterator[str]:
    if count := int(np.count_nonzero(shaped.test.draft.trust < 1)):
        rows = counted(count, "row")
        yield f"The fit gives less weight to {rows} that it misses by far more than the others."


def _far_values(problem: Problem, ground: Ground, shape: Shape) -> Iterator[str]:
    """A curve can bend to one such row, so its miss would never show it."""
    assert problem.passes is not None
    for axis in ground.examples.axes:
        if not isinstance(axis, Knots) or axis.name not in shape.names:
            continue
        values, measure = ground.examples.batch.numbers(axis.name), Measure.of(axis.column)
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        if len(order) < _FEWEST_VALUES or not (span := values[order[-2]] - values[order[1]]):
            continue
        for row, nearest in (order[:2], order[:-3:-1]):
            if abs(values[row] - values[nearest]) > _FAR * span:
                position = int(problem.passes.sampled().positions[ground.examples.origins[row]])
                [place] = named_rows(problem.passes.table, [position])
                yield (
                    f"{quoted(axis.name)} is {measure.value(values[row])} in {place}, and the "
                    f"nearest other is {measure.value(values[nearest])}. Check for a typing error."
                )


def _too_alike(problem: Problem, shape: Shape) -> Iterator[str]:
    """Of the numbers that move the predictions much."""
    moments, largest = problem.moments, max((p.deviation for p in shape.pieces), default=0)
    assert moments is not None
    strong = {
        piece.names[0]
        for piece in shape.pieces
        if piece.deviation > _STRONG * largest and not piece.axes[1:]
    }
    places = {t.column: 1 + j for j, t in enumerate(problem.plan.features) if t.column in strong}
    names, means = sorted(map(str, places)), moments.total / moments.weight
    own = [places[name] for name in names]
    covariance = means[np.ix_(own, own)] - np.outer(means[0, own], means[0, own])
    alike = covariance**2 > _ALIKE**2 * np.outer(covariance.diagonal(), covariance.diagonal())
    if found := [quoted(name) for name, row in zip(names, alike, strict=True) if row.sum() > 1]:
        yield (
            f"Some features rise and fall together: {listed(found)}. Predictions are sound, but "
            "their effects may offset one another, so do not read one alone."
        )
