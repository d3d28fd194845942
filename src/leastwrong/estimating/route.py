"""Which solver and which test of unseen rows suit a design of this size."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from leastwrong.design.plan import Plan
from leastwrong.errors import LeastwrongError
from leastwrong.estimating.options import Options
from leastwrong.model.fitted import Method
from leastwrong.moments.folds import FOLDS, Folds
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table

LOO_ROWS = 100_000
SQUARE_TERMS = 3_000  # the most for a terms-by-terms matrix: 72 MB, and a second to factorise
MOST_LEVELS = 2_000_000
_ABSORBED_LEVELS = 500
_DENSIFIED_WORK = 2e10  # rows × columns²: a sparse matrix within this is quickest taken as dense


@dataclass(frozen=True)
class Route:
    solver: Literal["square", "absorbed", "wide"]
    method: Method | None  # None: no held-out figure
    folds: Folds


def needs_rows(plan: Plan, table: Table, sample: Batch, options: Options) -> bool:
    """Whether even the dense columns are too many for their moments to be worth making."""
    width = len(plan.features)
    if width > SQUARE_TERMS:
        return True
    if options.mergeable or not _suits_wide(options):
        return False
    if sample.is_sparse and plan.plain and table.rows * width**2 > _DENSIFIED_WORK:
        return True
    return width > max(1_000, 2 * table.rows) and not plan.grouped


def _suits_wide(options: Options) -> bool:
    descent = options.descent
    steered = descent and (descent.rule != "conjugate" or descent.scale != "standard")
    exacting = options.errors != "classical" or options.interval == "classical"
    stepwise = options.lasso or options.positive or options.tuned
    return not (steered or exacting or stepwise or options.holdout in ("loo", "kfold"))


def folds_for(plan: Plan, rows: int) -> Folds:
    """Runs of rows share a fold, so that the kernel can take them whole, once there are enough
    of them. With categories they never do: a run could hold all the rows of a level.
    """
    return Folds(FOLDS, 1 if plan.grouped or rows <= 20_000 else 32 if rows <= LOO_ROWS else 128)


def check_size(size: int) -> None:
    if size > MOST_LEVELS:
        raise LeastwrongError(
            f"The design has over {MOST_LEVELS:,} terms and levels, which is the limit. "
            "Leave out the column with the most levels."
        )


def choose_route(
    plan: Plan,
    options: Options,
    cuts: tuple[float, ...],
    rows: int,
    size: int,
    largest: int,
    wide: bool,
) -> Route:
    """For `size` coefficients, of which the `largest` plain category has so many."""
    check_size(size)
    exact = not (options.penalised or options.tuned or options.descent or options.shortest)
    folded = options.holdout == "kfold" or bool(cuts)
    solver: Literal["square", "absorbed", "wide"] = (
        "wide" if wide or size > SQUARE_TERMS + 1 else "square"
    )
    absorbable = exact and largest > _ABSORBED_LEVELS and size - largest <= SQUARE_TERMS
    if not wide and absorbable and options.holdout != "kfold" and (solver == "wide" or not folded):
        solver = "absorbed"
    if solver == "wide" and not _suits_wide(options):
        raise LeastwrongError(
            f"With {size - 1:,} terms, over {SQUARE_TERMS:,}, only a plain or fixed ridge fit by "
            "conjugate gradients is possible. Drop the other options, or use fewer terms."
        )

    method: Method
    tenths = folds_for(plan, rows)
    if solver == "wide" or (solver == "absorbed" and cuts):  # each fold is a whole descent
        method = "forward" if cuts else "split"
        folds = Folds(2, tenths.run, (cuts[len(cuts) * 3 // 4],) if cuts else ())
    elif cuts:
        method, folds = "forward", Folds(len(cuts) + 1, 1, cuts)
    elif solver == "absorbed":
        method, folds = "loo", Folds()
    else:
        shortcut = not (options.lasso or options.tuned) and (rows > size or plan.counts)
        cheap = rows <= LOO_ROWS or options.holdout == "loo"
        method = "loo" if shortcut and cheap and not folded else "kfold"
        folds = Folds() if method == "loo" else tenths
    if options.holdout == "none":
        return Route(solver, None, folds if options.tuned else Folds())
    return Route(solver, method, folds)
