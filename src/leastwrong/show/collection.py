"""A model for each group, as text."""

from collections.abc import Iterator

import numpy as np

from leastwrong.moments.moments import Indices
from leastwrong.results.collection import Collection
from leastwrong.show.content import against
from leastwrong.show.layout import aligned, joined, screen_width, widths_of, wrapped
from leastwrong.show.statistics import chance
from leastwrong.tables.batch import Batch, Levels
from leastwrong.terms.measure import figure
from leastwrong.wording import counted, listed, printable, shortened

_GROUPS, _NOTES = 20, 6  # on one screen
_DETAILED = 2_000  # lines of coefficients, or of notes
_WIDEST = 24


def brief(collection: Collection) -> str:
    target, count = collection.plan.target_measure, len(collection.fitted)
    facts = [f"{target.name} by {printable(collection.roster.name)}", counted(count, "model")]
    facts.append(counted(collection.rows, "row"))
    if (miss := collection.pooled("holdout_rmse")) is not None:
        facts.append(f"miss new ones by {target.change(miss)}")
    return f"<Models {'; '.join(facts)}>"


def collection_text(collection: Collection, details: bool = False) -> str:
    groups, table = collection.coefficient_table(0.95)
    most = _DETAILED if details else _NOTES
    notes = [line for note in collection.notes[:most] for line in wrapped(printable(note), "  - ")]
    if (hidden := len(collection.notes) - most) > 0:
        notes.append(f"{counted(hidden, 'more note')}: see {'--json' if details else '--details'}.")
    return joined(
        [
            wrapped(_title(collection)),
            [line for sentence in _answer(collection) for line in wrapped(sentence)],
            _overview(collection, groups, table, _DETAILED if details else _GROUPS),
            _statistics(collection, groups, table) if details else [],
            notes and ["Notes", *notes],
        ]
    )


def _title(collection: Collection) -> str:
    plan, by = collection.plan, collection.roster.name
    names = [shortened(printable(name), 40) for name in plan.inputs if name != by]
    inputs = listed(names) if len(names) <= 3 else counted(len(names), "feature")
    size = f"{counted(len(collection.fitted), 'model')}, {counted(collection.rows, 'row')}"
    title = f"Predicting {plan.target_measure.name} from {inputs or 'its average'}"
    return f"{title}, for each {printable(by)} ({size})"


def _answer(collection: Collection) -> Iterator[str]:
    target, miss = collection.plan.target_measure, collection.pooled("holdout_rmse")
    if miss is None:
        known = target.amount(collection.pooled("rmse"))
        yield f"On the known rows, they typically miss by {known}."
        yield "They have not been tested on new rows, where they will probably miss by more."
        return
    said = f"On a new row, they typically miss by {target.amount(miss)}"
    if baseline := collection.pooled("baseline_rmse"):
        said += f": {against(miss, baseline, "guessing its group's average", target)}"
    yield said + "."


def _named(text: str) -> str:
    return shortened(printable(text), _WIDEST)


def _overview(collection: Collection, groups: Indices, table: Batch, most: int) -> list[str]:
    """A line for each group, with as many of its coefficients as fit the screen."""
    shown = collection.fitted[:most].tolist()
    terms = table["term"]
    target = collection.plan.target_measure
    assert isinstance(terms, Levels)
    estimates: dict[str, dict[int, float]] = {}
    for line in np.flatnonzero(groups <= shown[-1]).tolist():
        group, name = int(groups[line]), terms.labels[terms.codes[line]]
        result = collection.apart.get(group)
        if result is None or result.figures.shape == "line":
            estimates.setdefault(name, {})[group] = table.numbers("estimate")[line]
    rows = [[_named(collection.roster.name), "rows", "new-row miss", *map(_named, estimates)]]
    for group in shown:
        count, miss = (collection.by_group[key][group] for key in ("rows", "holdout_rmse"))
        own = (figure(values.get(group), 4) for values in estimates.values())
        rows.append([_named(collection.label(group)), f"{count:,.0f}", target.change(miss), *own])
    fitting = max(3, int(np.count_nonzero(np.cumsum(np.add(widths_of(rows), 2)) <= screen_width())))
    lines = ["  " + line for line in aligned([row[:fitting] for row in rows])]
    hidden = [
        counted(n, what)
        for what, n in (
            ("more group", len(collection.fitted) - len(shown)),
            ("more term", len(rows[0]) - fitting),
        )
        if n > 0
    ]
    return lines + [
        f"  and {listed(hidden)} (see {'--details' if most < _DETAILED else '--json'})"
    ] * bool(hidden)


def _statistics(collection: Collection, groups: Indices, table: Batch) -> list[str]:
    terms = table["term"]
    rows = [[_named(collection.roster.name), "term", "coefficient", "std. error", "t", "p-value"]]
    assert isinstance(terms, Levels)
    numbers = (
        table.numbers(key)[:_DETAILED].tolist() for key in ("estimate", "std_error", "t", "p")
    )
    for line, (estimate, error, t, p) in enumerate(zip(*numbers, strict=True)):
        names = _named(collection.label(int(groups[line]))), _named(terms.labels[terms.codes[line]])
        rows.append([*names, figure(estimate, 6), figure(error, 4), figure(t), chance(p)])
    lines = ["Statistics", *("  " + line for line in aligned(rows, left=(0, 1)))]
    return lines + [f"  and {table.size - _DETAILED:,} more (see --json)"] * (
        table.size > _DETAILED
    )
