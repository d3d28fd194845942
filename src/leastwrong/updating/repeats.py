"""Keep a record of the tables that a model has had, and refuse their rows a second time."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.moments.moments import Moments, Shift
from leastwrong.problems.extension import Extension
from leastwrong.problems.first_pass import moments_of
from leastwrong.results.result import Addition, History
from leastwrong.splits.split import WHOLE
from leastwrong.tables.batch import Batch
from leastwrong.tables.table import Table
from leastwrong.terms.plan import Plan
from leastwrong.updating.fingerprint import fingerprint
from leastwrong.wording import counted

_FEWEST_IN_PART = 3  # rows: one or two may well recur by chance
_MOST_SIZES = 8  # of earlier tables, to look for at the ends of a new one


def recorded(
    history: History, old_rows: int, table: Table, extension: Extension, again: bool
) -> History:
    """`history` with this table, which must be new unless its rows are to count `again`."""
    plan, files = extension.plan, table.digests()
    earlier = history.additions or (Addition(old_rows, fingerprint(plan, extension.old)),)
    added = Addition(extension.new.rows, fingerprint(plan, extension.new.moments))
    if not again:
        _check_files(files, history.files)
        _check_rows(table, extension, earlier, added)
    return History((*history.files, *(digest for _, digest in files)), (*earlier, added))


def _check_files(files: Sequence[tuple[str, str]], earlier: Collection[str]) -> None:
    """Refuse a file, given by name and digest, that the model has had or that is given twice."""
    names: dict[str, str] = {}
    for name, digest in files:
        if digest in earlier:
            raise repeated(f"The rows of {name} are already in the model")
        if digest in names:
            raise repeated(f"{name} is a copy of {names[digest]}")
        names[digest] = name


def _check_rows(
    table: Table, extension: Extension, additions: Sequence[Addition], new: Addition
) -> None:
    """Refuse a table that the model has had, or that starts or ends with one that it has had."""
    plan, shift = extension.plan, extension.new.moments.shift
    prints = {addition.fingerprint for addition in additions}
    if len(additions) > 1:  # all of them in one table
        prints.add(fingerprint(plan, extension.old))
    if new.fingerprint in prints:
        raise repeated(f"The rows of {table.name} are already in the model")

    sizes = dict.fromkeys(addition.rows for addition in (additions[0], *reversed(additions)))
    parts = [size for size in sizes if _FEWEST_IN_PART <= size < new.rows][:_MOST_SIZES]
    ends = {f"first {counted(size, 'row')}": range(size) for size in parts}
    ends |= {f"last {counted(size, 'row')}": range(new.rows - size, new.rows) for size in parts}
    if not ends:
        return
    task = partial(_moments_in, plan, shift, list(ends.values()))
    found = table.reduce(plan.names, task, lambda a, b: list(map(Moments.merge, a, b, strict=True)))
    for end, moments in zip(ends, found, strict=True):
        if moments.count and fingerprint(plan, moments) in prints:
            raise repeated(f"The {end} of {table.name} are already in the model")


def _moments_in(plan: Plan, shift: Shift, spans: list[range], batch: Batch) -> list[Moments]:
    found = []
    for span in spans:
        start, stop = np.clip([span.start - batch.start, span.stop - batch.start], 0, batch.size)
        found.append(moments_of(plan, shift, WHOLE, batch.take(slice(int(start), int(stop)))))
    return found


def repeated(cause: str) -> LeastwrongError:
    return LeastwrongError(
        f"{cause}, and rows counted twice cannot be taken out. Give only new rows, or add --again "
        "(in Python, again=True) if the same values really occurred again."
    )
