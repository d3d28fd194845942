"""Each group's misses, on its own rows and on each of them left out."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from leastwrong.moments.block import picked
from leastwrong.moments.group_sums import GroupSums
from leastwrong.moments.moments import Array, Indices
from leastwrong.moments.stack import Combinations, Stack
from leastwrong.prediction.stacked_lines import Measured, residuals_and_leverages
from leastwrong.solvers.stacked import StackedSolution
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table
from leastwrong.terms.blocks import block_to_fit
from leastwrong.terms.plan import Plan

_ROWS_AT_A_TIME = 32_000  # to stay in the cache
_UNSTEADY = 1e-5  # with a leverage this near 1, a row determines a term alone
_EVEN_ROWS = 200  # for each coefficient: leaving a row out then adds about 0.5% to its miss
_EXTREME = 0.1  # of a feature's variance, in one row
_CANCELLED = 1e-5  # of the target's squares

type _Sums = dict[str, GroupSums]


class _Part:
    """The usable rows of a batch, under their groups' lines."""

    def __init__(
        self,
        plan: Plan,
        lines: Combinations,
        least_leverage: Array,
        by_position: Indices,
        batch: Batch,
    ) -> None:
        block, codes = block_to_fit(plan, batch), by_position[batch.start :][: batch.size]
        residuals, leverage = lines.of(block, codes)
        weights, kept = block.weights, None
        if weights is not None or codes.min(initial=0) < 0 or not np.isfinite(residuals.sum()):
            kept = np.flatnonzero(
                (codes >= 0) & np.isfinite(residuals) & (weights is None or weights > 0)
            )
        self.codes, self.weights, self.residuals = (
            picked(own, kept) for own in (codes, weights, residuals)
        )
        self.target = picked(block.pieces[-1][:, 0], kept)
        self.leaving = 1.0 if plan.counts or weights is None else self.weights
        leverage = picked(leverage, kept) + least_leverage.take(self.codes)
        self.left = 1 - (leverage if plan.counts or weights is None else leverage * self.weights)


def _summed(count: int, part: _Part, columns: dict[str, Array]) -> _Sums:
    weighted = (
        columns if part.weights is None else {k: v * part.weights for k, v in columns.items()}
    )
    return {name: GroupSums.of(part.codes, count, own[:, None]) for name, own in weighted.items()}


def _added(ours: _Sums, theirs: _Sums) -> _Sums:
    return theirs | {
        name: own + theirs[name] if name in theirs else own for name, own in ours.items()
    }


@np.errstate(all="ignore")
def measure(
    table: Table, plan: Plan, codes: Indices, stack: Stack, solution: StackedSolution
) -> Measured:
    lines, count, weight = (
        residuals_and_leverages(stack, solution),
        len(stack.rows),
        stack.cross[0, 0],
    )

    if (from_sums := _from_sums(plan, stack, solution)) is not None:
        return from_sums

    def read(columns: Callable[[_Part], dict[str, Array]]) -> dict[str, Array]:
        @np.errstate(all="ignore")
        def of_batch(batch: Batch) -> _Sums:
            parts = (
                _Part(plan, lines, solution.least_leverage, codes, own)
                for own in batch.split(_ROWS_AT_A_TIME)
            )
            return reduce(_added, (_summed(count, part, columns(part)) for part in parts))

        return {
            name: own.totals[0] for name, own in table.reduce(plan.names, of_batch, _added).items()
        }

    if plan.target.transformed:
        first = read(_for_smearing)
        smear, means, unit = first["smear"] / weight, first["own"] / weight, 1.0
        sums = read(partial(_of_logs, smear, means, weight))
    else:
        smear, unit = np.ones(count), 2.0 ** int(stack.exponent[-1])
        sums = read(partial(_of_plain, stack.means[-1], weight, unit))
    zeros = np.zeros(count)
    if "flat" not in sums:  # with no weights, the average's misses follow from the sums
        sums["flat"] = _flat_from_sums(stack)
    scored = weight - sums.get("unscored_weight", zeros)
    return Measured(
        rss=sums["rss"],
        smear=smear,
        rmse=unit * np.sqrt(sums.get("own", sums["rss"]) / weight),
        holdout_rmse=unit
        * np.sqrt(sums["left_out"] / np.where(scored > 1e-9 * weight, scored, np.nan)),
        baseline_rmse=unit * np.sqrt(sums["flat"] / weight),
        unscored=np.rint(sums.get("unscored", zeros)),
        log_weight=zeros if plan.counts else sums.get("log_weight", zeros),
    )


def _flat_from_sums(stack: Stack) -> Array:
    rows = stack.cross[0, 0]
    return np.asarray(stack.variances[-1] * rows * (rows / (rows - 1)) ** 2)


def _from_sums(plan: Plan, stack: Stack, solution: StackedSolution) -> Measured | None:
    """If every group is so large that all its rows may be taken to have the average leverage."""
    rows, rank, size = stack.rows, solution.rank, len(solution.coefficients)
    if plan.weights or plan.target.transformed or (rows < _EVEN_ROWS * rank).any():
        return None
    gross = stack.cross[-1, -1]
    rss = gross - np.einsum("ig,ig->g", solution.coefficients, stack.cross[:size, -1])
    reach = np.maximum(stack.high - stack.means, stack.means - stack.low) * stack.scale
    has_extremes = (reach**2 > _EXTREME * rows * stack.variances) & (stack.low < stack.high)
    if (rss < _CANCELLED * gross).any() or has_extremes[: size - 1].any():
        return None
    unit, zeros = 2.0 ** int(stack.exponent[-1]), np.zeros(len(rows))
    rmse, baseline_rmse = unit * np.sqrt(rss / rows), unit * np.sqrt(_flat_from_sums(stack) / rows)
    return Measured(rss, zeros + 1, rmse, rmse / (1 - rank / rows), baseline_rmse, zeros, zeros)


def _shared(part: _Part, left_out: Array) -> dict[str, Array]:
    """Each is summed with the rows' weights."""
    columns, weights = {"rss": part.residuals**2, "left_out": left_out**2}, part.weights
    if (is_lone := part.left < _UNSTEADY).any():
        columns["left_out"][is_lone] = 0
        columns["unscored_weight"] = is_lone * 1.0
        columns["unscored"] = is_lone / (1.0 if weights is None else weights)
    return columns if weights is None else columns | {"log_weight": np.log(weights) / weights}


def _flat(part: _Part, excess: Array, weight: Array) -> Array:
    """The square of the miss of the other rows' average, given that of all the rows'."""
    return np.asarray((excess / (1 - part.leaving / weight[part.codes])) ** 2)


def _of_plain(means: Array, weight: Array, unit: float, part: _Part) -> dict[str, Array]:
    columns = _shared(part, part.residuals / part.left)
    if part.weights is not None:
        columns["flat"] = _flat(part, (part.target - means[part.codes]) / unit, weight)
    return columns


def _for_smearing(part: _Part) -> dict[str, Array]:
    return {"smear": np.exp(part.residuals), "own": np.exp(part.target)}


def _of_logs(smear: Array, means: Array, weight: Array, part: _Part) -> dict[str, Array]:
    actual = np.exp(part.target)
    own, left_out = (
        actual * (1 - smear[part.codes] * np.exp(-residuals))
        for residuals in (part.residuals, part.residuals / part.left)
    )
    flat = _flat(part, actual - means[part.codes], weight)
    return _shared(part, left_out) | {"own": own**2, "flat": flat}
