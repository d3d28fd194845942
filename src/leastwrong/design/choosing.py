"""With no features named, choose them as a careful analyst would, and say what was left out."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from leastwrong.design.expression import Expr, column
from leastwrong.design.leaks import leaks
from leastwrong.moments.moments import Array, Indices
from leastwrong.sources.batch import Batch, Levels
from leastwrong.sources.names import words_of
from leastwrong.sources.table import Table
from leastwrong.wording import listed, quoted

# Matched against a name's words, in lower case and joined by single spaces.
_IDENTIFIER = re.compile(
    r"(.* )?(id|ids|pid|uid|uuid|guid|identifier|sku|isbn|ssn)|id .*|"
    r"(row|user|customer|order|item|product|record|case|sample|subject|patient|passenger|store)id|"
    r"(serial|invoice|order|account|customer|ticket|case|record|reference|phone)"
    r" ?(no|nr|num|number)"
)
_COUNTER = re.compile(
    r"|unnamed( \d+)*|level 0|(row )?(index|idx)|serial|seq|sequence|row ?(names?)?|instant|obs|"
    r"(row|line|obs|observation|record|entry|case|sample|s|sl|sr|item) ?(no|nr|num|number)|"
    r"observation|record|no|nr"
)
_MAYBE_COUNTER = re.compile(r"order|num|number|key|column \d+")


@dataclass(frozen=True)
class Choice:
    terms: list[Expr]
    gappy: set[str]
    empty: tuple[str, ...]
    notes: list[str]


def choose(table: Table, names: list[str], target: str) -> Choice:
    """Constant columns stay for the solver to leave out, since later rows may move them."""
    sample, whole = (
        table.sample(list(dict.fromkeys([*names, target, *_amounts(table, target)]))),
        table.sampled_whole,
    )
    y = sample.numbers(target)
    known = ~np.isnan(y)
    if not known.any():
        return Choice(list(map(column, names)), set(), (), [])
    numeric = [name for name in names if table.columns[name].kind != "category"]
    matrix = np.array([sample[name] for name in numeric], float).reshape(-1, sample.size)
    used = matrix if known.all() else matrix[:, known]
    blanks = np.isnan(used).sum(axis=1).tolist()
    numbers = {name: i for i, name in enumerate(numeric)}

    terms, gappy, reasons, notes = {}, set(), defaultdict(list), []
    for name in names:
        cells, kind, term = sample[name], table.columns[name].kind, column(name)
        if isinstance(cells, Levels):
            codes = cells.codes[known]
            counts = np.bincount(codes + 1, minlength=1)
            blank = counts[0]
            verdict = _judge_text(name, counts[1:], table.rows / sample.size)
        else:
            blank = blanks[numbers[name]]
            verdict = (
                _judge_numbers(name, matrix[numbers[name]], table)
                if kind == "number" and len(names) > 1
                else None
            )
        if kind == "empty" or (whole and blank == used.shape[1]):
            verdict = "empty"
        if verdict == "codes":
            notes.append(f"Read {quoted(name)} as a category, since its numbers are only labels.")
            term, verdict = Expr("category", name), None
        if verdict:
            reasons[verdict].append(name)
            continue
        terms[name] = term
        if blank:
            gappy.add(name)

    notes += [
        f"Left out {listed(map(quoted, group), 12)}: {why}." for why, group in reasons.items()
    ]
    for name, why in _leaking(
        table, sample.take(known.nonzero()[0]) if not known.all() else sample, terms, target
    ).items():
        notes.append(f"Left out {quoted(name)}: {why}, so it would give the answer away.")
        del terms[name]
    empty = tuple(name for name in names if table.columns[name].kind == "empty")
    return Choice(list(terms.values()), gappy, empty, notes)


def _amounts(table: Table, target: str) -> list[str]:
    sound = (column for column in table.columns.values() if not column.problem)
    return [c.name for c in sound if c.kind in ("number", "date") and c.name != target]


def _leaking(table: Table, sample: Batch, kept: Collection[str], target: str) -> dict[str, str]:
    """A column that is not a feature may still be what a leak was computed with."""
    amounts = _amounts(table, target)
    names = amounts + [name for name in kept if table.columns[name].kind in ("flag", "category")]
    values = np.array([getattr(sample[name], "codes", sample[name]) for name in names], float)
    found = leaks(names, values, len(amounts), target, sample.numbers(target))
    found = {name: why for name, why in found.items() if name in kept}
    # A lone feature stays, however well it predicts.
    others = (
        row for name, row in zip(names, values, strict=True) if name in kept and name not in found
    )
    return found if found and any((row != row[0]).any() for row in others) else {}


def _judge_numbers(name: str, values: Array, table: Table) -> str | None:
    """Name and values must agree: a column that runs 1, 2, 3 may well be a day or a size."""
    words = words_of(name)
    identifier = _IDENTIFIER.fullmatch(words)
    counter = _COUNTER.fullmatch(words)
    if not (identifier or counter or _MAYBE_COUNTER.fullmatch(words)):
        return None
    values = values[np.isfinite(values)]
    if len(values) < 2 or (values % 1).any():
        return None
    counts = np.unique(values, return_counts=True)[1]
    if identifier:
        unique = _mostly_unique(counts, table.rows / len(values))
        return "an identifier, not a measurement" if unique else "codes"
    # Row numbers keep their order when rows are deleted, and their span when rows are shuffled.
    rising, step = (np.diff(values) > 0).all(), table.rows / len(values)
    counting = values.min() <= step and np.ptp(values) < 1.1 * table.rows
    if words.startswith("column"):  # a column with no name has only its values to go by
        numbered = rising and values[0] <= 10 * step and np.ptp(values) < 1.5 * table.rows
    else:
        numbered = (
            counting
            or (counter and rising)
            or (len(values) > 200 and np.ptp(values) < 10 * table.rows)
        )
    return "row numbers" if numbered and counts.max() == 1 else None


def _judge_text(name: str, counts: Indices, rows_per_sampled: float) -> str | None:
    if not _mostly_unique(counts, rows_per_sampled):
        return None
    if _IDENTIFIER.fullmatch(words_of(name)):
        return "an identifier, not a measurement"
    return "free text or names, which hardly ever repeat (-x uses a column all the same)"


def _mostly_unique(counts: Indices, rows_per_sampled: float) -> bool:
    """Whether a value seen once is likely to be the only one of its kind in the whole table."""
    once, twice, seen = (counts == 1).sum(), (counts == 2).sum(), counts.sum()
    many = once > seen / 2 or once > max(50, seen / 10)
    # Good and Turing: a value seen once turns up 2 * twice / once times in a sample of this size.
    return bool(many and 2 * twice * rows_per_sampled < once)
