"""Predictions for a terminal: a sentence for one row, and a table for more."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, cast

from leastwrong.show.layout import aligned, screen_width, widths_of, wrapped
from leastwrong.tables.names import folded
from leastwrong.terms.measure import Measure, percent
from leastwrong.terms.plan import Plan
from leastwrong.wording import counted, printable, shortened

if TYPE_CHECKING:
    import polars as pl

_MEASURED = 1_000  # rows that set the widths, so that a long table can stream
_WIDEST_CELL = 24
_MOST_SAID = 12  # inputs, in a sentence
_MOST_REASONS = 3  # under each row of a table

Row = tuple[Sequence[Any], Sequence[Any]]  # up to the note, and the parts of `why`


def forecast_lines(
    plan: Plan,
    frames: Iterable[pl.DataFrame],
    level: float,
    enough: float | None,
    why: bool,
    total: bool = False,
    of: str = "row",
) -> Iterator[str]:
    """`frames` have the input's columns, then prediction, low, high, perhaps enough, and note.

    With `why`, they go on with the base and what each feature adds. With `total`, that is their
    last row.
    """
    frames = iter(frames)
    parts = 1 + len(plan.inputs) if why else 0
    first = next(frames, None)
    rows = (row for frame in chain([first], frames) if frame is not None for row in frame.rows())
    split: Iterator[Row] = ((row[: len(row) - parts], row[len(row) - parts :]) for row in rows)
    last: list[Sequence[Any]] = []
    split = _all_but_last(split, last) if total else split
    head = list(islice(split, _MEASURED))
    if first is None or not head:
        yield "There are no rows to predict."
        return
    target, inputs = plan.target_measure, first.width - parts - 4 - bool(enough)
    wanted = set(map(folded, plan.inputs))
    used = [j for j in range(inputs) if folded(first.columns[j]) in wanted] or [*range(inputs)]
    if len(head) == 1:
        [(row, added)] = head
        given = [f"{printable(first.columns[j])} = {_cell(row[j]) or 'blank'}" for j in used]
        yield from _sentence(target, given, row[inputs:], level, enough, of)
        if reasons := _reasons(plan, added, _MOST_SAID):
            yield from ["", "Why", *("  " + line for line in aligned(reasons, left=(0,)))]
        return

    def cells(row: Sequence[Any], kept: Iterable[int]) -> list[str]:
        return [*(_cell(row[j]) for j in kept), *_numbers(target, row[inputs:-1])]

    header = [*map(_cell, first.columns[: first.width - parts - 1])]
    widths = widths_of([header, *(cells(row, range(inputs)) for row, _ in head)])
    kept = _fitting(widths, inputs, used)
    places = [*kept, *range(inputs, len(header))]
    widths, left = [*(widths[j] for j in places), 0], (len(places),)
    # A note that every row has is said once.
    notes = {row[-1] for row, _ in head}
    shared = notes.pop() if len(notes) == 1 and len(head) < _MEASURED else None
    noted = "note" * any(notes)
    yield from aligned([[*(header[j] for j in places), noted]], left, widths)
    for row, added in chain(head, split):
        yield from aligned(
            [[*cells(row, kept), "" if shared else printable(row[-1] or "")]], left, widths
        )
        if reasons := _reasons(plan, added, _MOST_REASONS):
            yield from wrapped(
                ", ".join(f"{name}\xa0{size}" for name, size in reasons), "    why: "
            )
    for row in last:
        yield from ["", *_total(target, row[inputs:], level, enough)]
    if shared:
        yield from ["", *wrapped(f"Note: {printable(shared)}.", rest="  ")]
    said = f"Real values of {target.name} should fall from low to high {percent(level)} of the time"
    if of == "mean":
        said = f"Low to high is the {percent(level)} band of the mean {target.name} of such rows"
    said += f", and not pass enough {percent(enough)} of the time." if enough else "."
    if hidden := inputs - len(kept):
        said += f" Not shown: {counted(hidden, 'column')}; -o FILE writes them all."
    yield from ["", *wrapped(said)]


def _all_but_last(rows: Iterator[Row], last: list[Sequence[Any]]) -> Iterator[Row]:
    """That one is put in `last`."""
    before = next(rows)
    for row in rows:
        yield before
        before = row
    last.append(before[0])


def _total(target: Measure, made: Sequence[Any], level: float, enough: float | None) -> list[str]:
    prediction, low, high, *stock = _numbers(target, made[:-1])
    said = f"T{made[-1][1:]}: {prediction}{target.noun}"
    if made[1] is not None:
        said += f" ({percent(level)} range {low} to {high})"
    lines = wrapped(said, rest="  ")
    if enough and made[3] is not None:
        lines += wrapped(f"To have enough {percent(enough)} of the time: {stock[0]}{target.noun}")
    return lines


def _reasons(plan: Plan, added: Sequence[float | None], most: int) -> list[tuple[str, str]]:
    """The base, the `most` features that add most, and the rest together."""
    if not added or None in added:
        return []
    (base, *amounts), target = cast("Sequence[float]", added), plan.target_measure
    parts = [
        (printable(name), size)
        for name, size in zip(plan.inputs, amounts, strict=True)
        if abs(size) > 1e-12 * abs(base)
    ]
    parts.sort(key=lambda part: (-abs(part[1]), part[0]))
    if len(parts) > most + 1:
        parts[most:] = [(f"{len(parts) - most:,} others", sum(size for _, size in parts[most:]))]
    said = [(shortened(name, 40), target.change(size, signed=True)) for name, size in parts]
    return [("a typical row", target.value(base, abs(parts[0][1]) / 10 if parts else None)), *said]


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else shortened(printable(str(value)), _WIDEST_CELL)


def _numbers(target: Measure, values: Sequence[float | None]) -> list[str]:
    """The prediction and its range, to no more digits than the range deserves."""
    low, high = values[1:3]
    grain = None if low is None or high is None else high / 2 - low / 2
    if grain and grain < 1e-9 * abs(values[0] or 0):  # an exact fit
        grain = None
    return [target.value(value, grain) for value in values]


def _fitting(widths: list[int], inputs: int, used: list[int]) -> list[int]:
    """The input columns that fit: the first, which often names the row, then the features."""
    room, kept = screen_width() - sum(widths[inputs:]) - 2 * len(widths[inputs:]), []
    for j in dict.fromkeys([*range(min(1, inputs)), *used, *range(inputs)]):
        if (room := room - widths[j] - 2) < 0:
            break
        kept.append(j)
    return sorted(kept)


def _sentence(
    target: Measure,
    given: list[str],
    made: Sequence[Any],
    level: float,
    enough: float | None,
    of: str,
) -> Iterator[str]:
    where = ""
    if 0 < len(given) <= _MOST_SAID:
        where = " at " + ", ".join(pair.replace(" ", "\xa0") for pair in given)
    prediction, low, high, *stock = _numbers(target, made[:-1])
    if made[0] is None:
        yield from wrapped(f"No prediction{where}: {printable(made[-1])}.", rest="  ")
        return
    said = prediction + target.noun if target.noun else f"{target.name} = {prediction}"
    if made[1] is not None:
        kind = "range" if of == "row" else "band of the mean"
        said += f" ({percent(level)} {kind} {low} to {high})"
    yield from wrapped(said + where, rest="  ")
    if enough and made[3] is not None:
        yield from wrapped(f"To have enough {percent(enough)} of the time: {stock[0]}{target.noun}")
    if made[-1]:
        yield from wrapped(f"Note: {printable(made[-1])}.", rest="  ")
