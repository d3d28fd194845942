"""Which form of the problem, and which split of the rows, suit a design of this size."""

from collections.abc import Iterator
from typing import NamedTuple

from leastwrong.errors import LeastwrongError
from leastwrong.moments.moments import Labels
from leastwrong.problems.dense import Dense
from leastwrong.problems.first_pass import check_size
from leastwrong.problems.options import Options
from leastwrong.problems.problem import FEWEST_ABSORBED, SQUARE_TERMS, Problem, Size
from leastwrong.splits.by_position import ByPosition
from leastwrong.splits.split import WHOLE, Split
from leastwrong.tables.table import Table
from leastwrong.terms.plan import Plan

_LOO_ROWS = 100_000  # beyond this, ten folds in one pass are quicker than a second pass
_LOO_LEVELS = 500  # unless each fold needs sums for more levels than this
_FEW_ROWS = 20_000
_DENSIFIED_WORK = 2e10  # rows × columns²: a sparse matrix within this is quickest taken as dense
_MANY_COLUMNS = 1_000


class Route(NamedTuple):
    form: type[Problem]
    split: Split


def _forms(size: Size) -> Iterator[type[Problem]]:
    """Those that are made from moments, the best first. Each is loaded only if it is reached."""
    if size.levels > FEWEST_ABSORBED or size.coefficients > SQUARE_TERMS + 1:
        from leastwrong.problems.absorbed import Absorbed

        yield Absorbed
    yield Dense
    from leastwrong.problems.operator import SparseSums

    yield SparseSums


def size_of(plan: Plan, rows: int, labels: Labels) -> Size:
    """Each spelling counts as a level."""
    terms = list(zip(plan.grouped, map(len, labels), strict=True))
    references = sum(all(g.has_reference for g in term.groupings) for term, _ in terms)
    coefficients = 1 + len(plan.features) + sum(count for _, count in terms) - references
    check_size(coefficients)
    largest = max((count for term, count in terms if term.is_indicator), default=0)
    return Size(rows, coefficients, largest)


def keeps_rows(table: Table, plan: Plan, options: Options) -> bool:
    """Whether moments, even if they can be made, would cost more than keeping the rows."""
    width = len(plan.features)
    flat = width > max(_MANY_COLUMNS, 2 * table.rows) and not plan.grouped
    heavy = bool(plan.plain) and table.rows * width**2 > _DENSIFIED_WORK
    if not (flat or (heavy and table.sample(plan.names).is_sparse)):
        return False
    from leastwrong.problems.operator import KeptRows

    return KeptRows.suits(Size(table.rows, 1 + width, 0), options)


def solves_targets_together(table: Table, plan: Plan, options: Options) -> bool:
    """Whether one factorisation serves all of a plan's targets."""
    if not options.method.takes_several_targets:
        return False
    return len(plan.features) <= SQUARE_TERMS and not keeps_rows(table, plan, options)


def asked_split(table: Table, plan: Plan, options: Options) -> Split | None:
    """The split that the table's own columns call for, if any. It takes a pass over them."""
    if plan.time and options.holdout in ("auto", "none"):
        from leastwrong.splits.by_time import tenths_of_time

        return tenths_of_time(table, plan.by_name[plan.time])
    return None


def by_position(plan: Plan, rows: int) -> ByPosition:
    """Runs of rows share a fold, so that the kernel can take them whole, once there are enough.

    With categories they never do: a run could hold all the rows of a level.
    """
    if plan.grouped or rows <= _FEW_ROWS:
        return ByPosition(run=1)
    return ByPosition(run=32 if rows <= _LOO_ROWS else 128)


def choose_route(
    plan: Plan,
    size: Size,
    options: Options,
    asked: Split | None,
    forms: tuple[type[Problem], ...] = (),
) -> Route:
    """The first form that suits, of these or else of all that are made from moments."""
    if plan.offsets or plan.smooths:
        _check_plain_and_square(size, options)
        forms = (Dense,)
    if options.absorbs:
        return _before_absorbing(plan, size, options, asked)
    form = next((form for form in forms or _forms(size) if form.suits(size, options)), None)
    if form is None:
        raise LeastwrongError(
            f"With {size.coefficients - 1:,} terms, over {SQUARE_TERMS:,}, only a plain or fixed "
            "ridge fit by conjugate gradients is possible. Drop the other options, or use fewer "
            "terms."
        )
    if options.holdout == "none" and not options.method.tuned:
        return Route(form, WHOLE)
    if form.direct and asked is None and _leaves_one_out(plan, size, options):
        return Route(form, WHOLE)
    split = asked or by_position(plan, size.rows)
    return Route(form, split if form.direct else split.single())


def _before_absorbing(plan: Plan, size: Size, options: Options, asked: Split | None) -> Route:
    """Each trial absorbs the categories anew, so a large table gets only one."""
    if not Dense.suits(size, options):
        raise LeastwrongError(
            f"The formula has over {SQUARE_TERMS:,} terms and levels before its |. "
            "Put the large categories after it."
        )
    split = by_position(plan, size.rows) if options.holdout == "kfold" and not asked else asked
    if split is None or options.holdout == "none":
        return Route(Dense, WHOLE)
    return Route(Dense, split if size.rows <= _FEW_ROWS else split.single())


def _check_plain_and_square(size: Size, options: Options) -> None:
    if options.method.penalised or options.method.descent:
        raise LeastwrongError(
            "A formula with offset() or s() is solved exactly, with no other penalty. "
            "Drop the descent, --ridge or --lasso."
        )
    if not Dense.suits(size, options):
        raise LeastwrongError(
            f"A formula with offset() or s() takes up to {SQUARE_TERMS:,} terms and levels. "
            "Put the large categories after a |, as in 'y ~ s(x) | shop'."
        )


def _leaves_one_out(plan: Plan, size: Size, options: Options) -> bool:
    method = options.method
    rows_to_spare = size.rows > size.coefficients or plan.counts
    if method.lasso or method.tuned or not rows_to_spare or options.holdout == "kfold":
        return False
    return options.holdout == "loo" or size.rows <= _LOO_ROWS or size.levels > _LOO_LEVELS
