"""Find a target that is a sum or difference of its features: bookkeeping, and no prediction."""

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.prediction.line import LinePredictor
from leastwrong.problems.problem import Estimate, Problem
from leastwrong.tables.batch import Batch
from leastwrong.tables.memory import spread_rows
from leastwrong.wording import excluding, listed, printable, quoted

_MOST_PARTS = 40  # features that are tried
_MOST_ROWS = 400  # that the sum is sought in
_MOST_TRIMS = 12


def identity_of(problem: Problem, estimate: Estimate) -> str | None:
    """What to say in place of the promised miss, if the sum holds exactly in most rows."""
    plan, passes, target = problem.plan, problem.passes, problem.plan.target.predicted.column
    if passes is None or passes.sample.batch.matrix or target is None:
        return None
    if len(plan.inputs) < 2 or estimate.exact.rss[0] > problem.totals.centred / 2:
        return None
    batch, names = passes.sample.batch, _candidates(problem, estimate)
    some = batch.take(spread_rows(batch.size, _MOST_ROWS))
    single = any(plan.by_name[name].single for name in (*names, target))
    rounding = 1e-6 if single else 1e-12
    with np.errstate(all="ignore"):
        signs = _signs(*_complete(some, names, target), rounding) if len(names) > 1 else None
        if signs is None:
            return None
        values, y = _complete(batch, names, target)
        if not (share := _share_exact(values * signs, y, rounding)):
            return None

    added, taken = ([n for n, s in zip(names, signs, strict=True) if s == sign] for sign in (1, -1))
    parts = " + ".join(added) + "".join(f" - {name}" for name in taken)
    where = "every row" if share == 1 else f"{min(share, 0.99):.0%} of the rows"
    # A total gives the target away, and so does each of the target's own parts.
    culprits = added or taken
    culprits = culprits[: len(plan.inputs) - 1]
    fix = f"leave {listed(map(quoted, culprits), 12)} out of the features"
    if plan.keeps_blanks:
        fix = f"add {excluding(culprits)}"
    return (
        f"This is no prediction but an identity: {printable(target)} = {printable(parts.strip())} "
        f"in {where}. To predict it from what is known beforehand, {fix}."
    )


def _candidates(problem: Problem, estimate: Estimate) -> list[str]:
    """The columns of numbers that the fit uses: those with a slope nearest to 1 or -1 first."""
    plan, design = problem.plan, problem.design
    predictor = LinePredictor.of(design, problem.shift, estimate.solution, smear=1.0)
    slopes = problem.units.rescaled(predictor.coefficients)[design.feature_places].tolist()
    distance = {
        term.column: abs(abs(slope) - 1) for term, slope in zip(plan.features, slopes, strict=True)
    }
    names = [name for name in predictor.needed if plan.by_name[name].kind == "number"]
    most = min(_MOST_PARTS, problem.totals.rows - 2)
    nearest = set(sorted(names, key=lambda name: distance.get(name, 1))[:most])
    return [name for name in names if name in nearest]


def _complete(batch: Batch, names: list[str], target: str) -> tuple[Array, Array]:
    """The rows with a target. A blank adds nothing to a sum."""
    y, values = batch.numbers(target), np.array([batch.numbers(name) for name in names]).T
    return np.nan_to_num(values[~np.isnan(y)]), y[~np.isnan(y)]


def _signs(values: Array, y: Array, rounding: float) -> Array | None:
    """For each column, 1, -1 or 0: its part in a sum that gives y in most rows.

    The exceptions may pull a fit far off, so it is made again on the rows that it suits best.
    """
    rows, count = values.shape
    sizes = np.abs(values).max(axis=0, initial=1e-300)
    scaled, suited, last = values / sizes, np.arange(rows), np.inf
    for _ in range(_MOST_TRIMS if rows > count + 1 else 0):
        design = scaled[suited]
        gram = design.T @ design + 1e-14 * rows * np.eye(count)  # which a column of zeros needs
        slopes = np.linalg.solve(gram, design.T @ y[suited]) / sizes
        signs = np.where(np.abs(np.abs(slopes) - 1) < 0.2, np.sign(slopes), 0)
        if np.count_nonzero(signs) > 1 and _share_exact(values * signs, y, rounding):
            return signs
        residuals = np.abs(y - values @ slopes)
        suited = residuals.argsort()[: (rows + count) // 2 + 1]
        if not (typical := residuals[suited].mean()) < 0.85 * last:
            break
        last = typical
    return None


def _share_exact(parts: Array, y: Array, rounding: float) -> float:
    """Zero unless it is most rows. Those with nothing to add, as in 0 = 0 + 0, do not count."""
    exact = np.abs(parts.sum(axis=1) - y) <= rounding * np.abs(parts).sum(axis=1)
    telling = exact[np.count_nonzero(parts, axis=1) > 1]
    enough = 3 if exact.all() else 8
    convincing = telling.sum() >= enough and telling.mean() > 0.5 and exact.mean() > 0.5
    return float(exact.mean()) if convincing else 0.0
