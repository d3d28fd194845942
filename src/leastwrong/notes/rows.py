"""What to say of the rows that were left out, and of how blanks and spellings were taken."""

import re
from collections.abc import Iterator

from leastwrong.moments.moments import LevelSums
from leastwrong.problems.gather import Intake
from leastwrong.tables.table import Table
from leastwrong.terms.inputs import BLANK_LEVEL
from leastwrong.terms.plan import Plan
from leastwrong.terms.spellings import spellings
from leastwrong.wording import counted, listed, quoted

ROBUST_ADVICE = ", or add --robust"


def named_rows(table: Table, positions: list[int]) -> list[str]:
    """A line needs no file's name after it. A sheet's row does, to tell it from the table's."""
    ending = re.compile(rf"(?<=\(line )([0-9,]+) of {re.escape(table.name)}\)")
    return [ending.sub(r"\1)", place) for place in table.locate(positions)]


def on_dropped(plan: Plan, intake: Intake) -> Iterator[str]:
    if intake.dropped:
        yield f"Left out {counted(intake.dropped, 'row')} with {_why_dropped(plan, intake)}."


def on_blanks(plan: Plan, intake: Intake) -> Iterator[str]:
    yield from on_dropped(plan, intake)
    if plan.markers:
        yield (
            f"Kept the rows with a blank in {listed(map(quoted, plan.markers))}: the blank counts "
            "as the column's average, and a term marked [blank] learns how such rows differ."
        )
    if texts := [name for name in plan.fills if name not in plan.markers]:
        names = listed(map(quoted, texts))
        yield f"A blank in {names} counts as a level of its own, {BLANK_LEVEL}."


def _why_dropped(plan: Plan, intake: Intake) -> str:
    why = "a blank or a weight of zero" if plan.weights else "a blank in a column that is used"
    if not intake.blanks:
        return why
    name, count = intake.blanks.most_common(1)[0]
    if count == intake.dropped:
        return f"a blank in {quoted(name)}"
    return f"{why}; {quoted(name)} cost the most ({count:,})"


def on_levels(plan: Plan, sums: LevelSums) -> Iterator[str]:
    for grouping, texts in spellings(plan, sums).items():
        name, key = quoted(grouping.label), grouping.key(plan.by_name)
        first_spellings: dict[str, str] = {}
        twins = None
        for text in texts:
            if (first := first_spellings.setdefault(key(text), text)) != text:
                twins = twins or f"{quoted(first)} and {quoted(text)}"
        if twins:
            yield (
                f"In {name}, spellings that differ only in case or padding, "
                f"such as {twins}, are one level."
            )
        if len(first_spellings) == 1 and plan.intercept:
            yield f"Left out {name}: it is constant, the same in every row."
