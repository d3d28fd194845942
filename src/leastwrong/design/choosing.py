"""With no features named, choose them as a careful analyst would, and say what was left out."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwrong.design.expression import Expr, column
from leastwrong.design.leaks import leaks
from leastwrong.moments.moments import Array, Indices
from leastwrong.sources.batch import Levels
from leastwrong.sources.table import Table
from leastwrong.wording import listed, quoted

# Matched against a name's words, in lower case and joined by single spaces.
_IDENTIFIER = re.compile(
    r"(.* )?(id|ids|pid|uid|uuid|guid|identifier|sku|isbn|ssn)|id .*|"
    r"(row|user|customer|order|item|product|record|case|sample|subject|patient|passenger|store)id|"
    r"(serial|invoice|order|account|customer|ticket|case|record|reference|phone) "
    r"?(no|nr|num|number)"
)
_COUNTER = re.compile(
    r"|column \d+|unnamed( \d+)*|level 0|(.* )?(index|idx|key)|order|rank|serial|seq|sequence|"
    r"(row|line|obs|observation|record|entry|case|sample|s|sl|sr|item)? ?(no|nr|num|number)|"
    r"row ?(names?)?|obs|observation|record|instant"
)


@dataclass(frozen=True)
class Choice:
    terms: list[Expr]
    gappy: set[str]
    empty: tuple[str, ...]
    notes: list[str]


def choose(table: Table, names: list[str], target: str) -> Choice:
    """Constant columns stay for the solver to leave out, since later rows may move them."""
    sample, whole = table.sample([*names, target]), table.sampled_whole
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
                _judge_numbers(name, matrix[numbers[name]], table) if kind == "number" else None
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
    amounts = [n for n in numeric if n in terms and table.columns[n].kind == "number"]
    labels = [name for name in terms if table.columns[name].kind in ("flag", "category")]
    values = used[[numbers[name] for name in amounts]]
    if labels:
        coded: list[Any] = [getattr(sample[name], "codes", sample[name]) for name in labels]
        values = np.vstack([values, np.array(coded)[:, known]])
    found = leaks(amounts + labels, values, len(amounts), target, y[known])
    if len(found) < len(terms):  # a lone feature stays, however well it predicts
        for name, why in found.items():
            notes.append(f"Left out {quoted(name)}: {why}, so it would give the answer away.")
            del terms[name]
    empty = tuple(name for name in names if table.columns[name].kind == "empty")
    return Choice(list(terms.values()), gappy, empty, notes)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _judge_numbers(name: str, values: Array, table: Table) -> str | None:
    """Name and values must agree: a column that runs 1, 2, 3 may well be a day or a size."""
    words = _words(name)
    identifier = _IDENTIFIER.fullmatch(words)
    if not identifier and not _COUNTER.fullmatch(words):
        return None
    values = values[np.isfinite(values)]
    if len(values) < 2 or (values % 1).any():
        return None
    counts = np.unique(values, return_counts=True)[1]
    if identifier:
        unique = _mostly_unique(counts, table.rows / len(values))
        return "an identifier, not a measurement" if unique else "codes"
    rising, compact = (np.diff(values) > 0).all(), np.ptp(values) < 1.5 * table.rows
    if words.startswith("column"):  # in a file with no header, the values are all there is
        numbered = rising and compact and values[0] < 2 + table.rows / len(values)
    else:  # row numbers keep their order when rows are deleted, and their span when shuffled
        numbered = compact or (rising and not words.endswith(" index"))
    return "row numbers" if numbered and counts.max() == 1 else None


def _judge_text(name: str, counts: Indices, rows_per_sampled: float) -> str | None:
    if not _mostly_unique(counts, rows_per_sampled):
        return None
    if _IDENTIFIER.fullmatch(_words(name)):
        return "an identifier, not a measurement"
    return "free text or names, which hardly ever repeat"


def _mostly_unique(counts: Indices, rows_per_sampled: float) -> bool:
    """Whether a value seen once is likely to be the only one of its kind in the whole table."""
    once, twice, seen = (counts == 1).sum(), (counts == 2).sum(), counts.sum()
    many = once > seen / 2 or once > max(50, seen / 10)
    # Good and Turing: a value seen once turns up 2 * twice / once times in a sample of this size.
    return bool(many and 2 * twice * rows_per_sampled < once)
