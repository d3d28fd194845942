"""A model for each group, to and from the records of one file."""

from dataclasses import replace

import numpy as np

from leastwrong.moments.stack import Stack
from leastwrong.prediction.stacked_lines import Measured, StackedLines
from leastwrong.results.collection import Collection
from leastwrong.saving import schema
from leastwrong.saving.grids import restored_grid, saved_grid
from leastwrong.saving.reading import restored_design, result_of
from leastwrong.saving.rosters import restored_roster, saved_roster
from leastwrong.saving.schema import check_parts
from leastwrong.saving.writing import file_of, saved_design
from leastwrong.solvers.stacked import solve_stack
from leastwrong.terms.design import Design
from leastwrong.terms.plan import Plan


def saved_collection(collection: Collection) -> schema.Collection:
    plan = collection.plan
    return schema.Collection(
        by=collection.roster.name,
        target=plan.target.predicted.label,
        table_rows=collection.table_rows,
        sizes=saved_grid(collection.sizes),
        weights=saved_grid(collection.weights),
        notes=collection.own_notes,
        failures=list(collection.failures.items()),
        design=saved_design(Design(plan, ((),) * len(plan.grouped))),
        roster=saved_roster(collection.roster),
        lines=_saved_lines(collection.lines) if collection.lines else None,
        apart=[(group, file_of(result)) for group, result in collection.apart.items()],
    )


def _saved_lines(lines: StackedLines) -> schema.StackedLines:
    sums = lines.stack
    grids = {
        "origins": sums.origins,
        "cross": sums.cross[np.triu_indices(len(sums.cross))],
        "rows": sums.rows,
        "low": sums.low,
        "high": sums.high,
        "has_line": lines.has_line,
    } | lines.measured._asdict()
    saved = {name: saved_grid(grid) for name, grid in grids.items()}
    return schema.StackedLines(exponent=sums.exponent.tolist(), **saved)


def restored_collection(saved: schema.Collection) -> Collection:
    plan = restored_design(saved.design).plan
    roster = restored_roster(saved.roster, plan.by_name)
    lines = _restored_lines(saved.lines, plan, roster.size) if saved.lines else None
    apart = {group: result_of(file) for group, file in saved.apart}
    check_parts(all(0 <= group < roster.size for group in apart))
    [sizes], [weights] = (restored_grid(own, roster.size) for own in (saved.sizes, saved.weights))
    return Collection(
        plan,
        roster,
        lines,
        apart,
        dict(saved.failures),
        saved.table_rows,
        sizes,
        weights,
        saved.notes,
    )


def _restored_lines(saved: schema.StackedLines, plan: Plan, count: int) -> StackedLines:
    columns = tuple(column for column in plan.columns if column.name not in plan.absorbed)
    plan, width = replace(plan, columns=columns, absorbed=()), len(plan.dense)
    origins, low, high, upper = (
        restored_grid(grid, count) for grid in (saved.origins, saved.low, saved.high, saved.cross)
    )
    check_parts(len(saved.exponent) == len(origins) == len(low) == len(high) == width)
    cross, (first, second) = np.empty((1 + width, 1 + width, count)), np.triu_indices(1 + width)
    cross[first, second] = cross[second, first] = upper
    [rows], [has_line] = restored_grid(saved.rows, count), restored_grid(saved.has_line, count)
    sums = Stack(
        np.array(saved.exponent, np.int64), origins, cross, rows.astype(np.int64), low, high
    )
    measured = Measured._make(
        restored_grid(getattr(saved, key), count)[0] for key in Measured._fields
    )
    return StackedLines(
        plan, sums, solve_stack(sums, len(plan.features), plan.intercept), has_line > 0, measured
    )
