"""Tell measurements from labels, identifiers, row numbers and free text.

Name and values must agree: a column that runs 1, 2, 3 may well be a day or a size.
"""

import re
from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastwrong.tables.batch import Batch, Cells, codes_of
from leastwrong.tables.column import Column
from leastwrong.tables.names import words_of
from leastwrong.tables.table import Table
from leastwrong.terms.choosing.labels import has_long_numbers
from leastwrong.terms.choosing.tally import Tally, tallies, tallies_in

# These are matched against a name's words, in lower case and joined by single spaces.
_NUMBER = "(no|nr|nbr|num|number)"
_THING = (
    "(store|shop|outlet|branch|dept|department|warehouse|depot|office|site|station|plant|"
    "clinic|region|district|county|ward|zone|territory|route|team|firm|company|vendor|"
    "supplier|customer|patient|subject|product|item|brand|category|machine)"
)
_IDENTIFIER = re.compile(
    r"(.* )?(id|ids|pid|uid|uuid|guid|identifier|sku|isbn|ssn)|id .*|"
    rf"(row|user|order|record|case|sample|passenger|{_THING})id|"
    rf"(serial|invoice|order|account|ticket|case|record|reference|phone) ?{_NUMBER}|"
    rf"(?!.*\b(of|per)\b)(.* )?"
    rf"(({_THING}|school|hospital) ?({_NUMBER}|code|key)|code|zip|zipcode|postcode|fips)"
)
_LABEL = re.compile(_THING)
# These are as often amounts (years of school, the size of an engine), so they need more evidence.
_SUBJECT = re.compile(
    r"(participant|person|individual|respondent|volunteer|student|pupil|child|family|household|"
    r"worker|employee|user|client|player|athlete|driver|subj|animal|mouse|rat|cow|calf|pig|sheep|"
    r"dog|horse|fish|bird|chick|litter|tree|plot|school|hospital|country|state|city|village|"
    rf"cluster|batch|device|sensor|engine|unit)( ?(id|name|{_NUMBER}))?|nr|no"
)
_SURE_COUNTER = re.compile(
    r"|unnamed( \d+)*|level 0|row index|(row )?idx|serial|seq|sequence|row ?(names?)?|instant|"
    rf"(row|line|obs|observation|record|entry|case|sample|s|sl|sr|item) ?{_NUMBER}"
)
_LIKELY_COUNTER = re.compile(r"index|obs|observation|record|no|nr")
_MAYBE_COUNTER = re.compile(r"order|num|number|key|column \d+")
_NAMES = (_IDENTIFIER, _LABEL, _SUBJECT, _SURE_COUNTER, _LIKELY_COUNTER, _MAYBE_COUNTER)

# Shares of the rows whose value is in no other row. A new row's is unseen about as often.
_HARDLY_REPEATS, _PLAINLY_REPEATS = 0.4, 0.1
_FEWEST_SUBJECTS = 10
_EVEN = 0.25  # of the variance that chance would give to the numbers of rows


class Role(Enum):
    """Each value completes a note: "Left out 'x': ..." or, for labels, "Read 'x' as ..."."""

    LABELS = "a category, since its numbers are only labels"
    IDENTIFIER = "an identifier, not a measurement"
    ROW_NUMBERS = "row numbers"
    FREE_TEXT = "free text or names, which hardly ever repeat (-x uses a column all the same)"
    DIGITS = "digits stored as text, which hardly ever repeat (convert amounts to numbers)"
    EMPTY = "empty"


def is_named_as_subject(name: str) -> bool:
    return any(pattern.fullmatch(words_of(name)) for pattern in (_IDENTIFIER, _LABEL, _SUBJECT))


def is_laid_out_by(cells: Cells) -> bool:
    """Whether its values each have about as many rows, or come in runs, as subjects do."""
    values = codes_of(cells)
    counts = np.unique(values, return_counts=True)[1]
    is_in_runs = int(np.count_nonzero(values[1:] != values[:-1])) < len(counts)
    return _repeat_evenly(counts) or (is_in_runs and _are_subjects(counts))


def _are_subjects(counts: NDArray[Any]) -> bool:
    return len(counts) >= _FEWEST_SUBJECTS and bool(np.median(counts) > 1)


def _repeat_evenly(counts: NDArray[Any]) -> bool:
    """Nearly all have the same number of rows, or the numbers are closer than chance makes them."""
    if not _are_subjects(counts):
        return False
    has_usual_count = np.mean(counts == np.median(counts)) > 0.75
    return bool(has_usual_count or counts.var() < _EVEN * counts.mean())


def roles_of(table: Table, sample: Batch, names: Sequence[str], target: str) -> dict[str, Role]:
    """For the columns that are not simply measurements or categories."""
    suspects = [name for name in names if _is_suspect(table.columns[name], sample)]
    if not suspects:
        return {}
    counted = dict(zip(suspects, tallies_in(suspects, target, sample), strict=True))
    texts = {name for name in suspects if table.columns[name].kind == "category"}
    long = {name for name in suspects if name not in texts and has_long_numbers(table, name)}
    # A sample can show that values repeat, but never that they do not.
    unsure = [
        name
        for name, tally in counted.items()
        if name in long or (not table.sampled_whole and tally.lone_share > _PLAINLY_REPEATS / 2)
    ]
    if unsure:
        counted |= tallies(table, unsure, (texts | long).intersection(unsure), target)
    found = {name: _role(table.columns[name], tally) for name, tally in counted.items()}
    return {name: role for name, role in found.items() if role}


def _is_suspect(column: Column, sample: Batch) -> bool:
    if column.problem:  # it is refused when it is read, with its own message
        return False
    if column.kind == "category" or column.typed_as == "digits":
        return True
    words = words_of(column.name)
    named = any(pattern.fullmatch(words) for pattern in _NAMES)
    if column.kind != "number" or column.unit or not (named or column.width):
        return False
    values = sample.numbers(column.name)
    return not (values[np.isfinite(values)] % 1).any()


def _role(column: Column, tally: Tally) -> Role | None:
    words, repeats = words_of(column.name), tally.lone_share <= _HARDLY_REPEATS
    identifier = _IDENTIFIER.fullmatch(words)
    if column.kind == "category" or column.typed_as == "digits":
        if repeats:
            return None
        if identifier:
            return Role.IDENTIFIER
        return Role.DIGITS if column.typed_as == "digits" else Role.FREE_TEXT
    if tally.rows < 2:
        return None
    if tally.all_differ and _counts_rows(words, tally):
        return Role.ROW_NUMBERS
    if identifier:
        return Role.LABELS if repeats else Role.IDENTIFIER
    if _LABEL.fullmatch(words) and tally.low >= 0:
        if repeats:
            return Role.LABELS
        # Stores 1 to 45, a row each, are names. What was spent at the store is not.
        return Role.IDENTIFIER if tally.high - tally.low < 1.5 * tally.distinct else None
    if _SUBJECT.fullmatch(words) and _repeat_evenly(tally.counts):
        return Role.LABELS
    # Two digits, as in 08, are as often an hour or a temperature.
    limit = _HARDLY_REPEATS if column.width > 2 else _PLAINLY_REPEATS
    return Role.LABELS if column.width and tally.lone_share <= limit else None


def _counts_rows(words: str, tally: Tally) -> bool:
    """Row numbers start near zero, and have gaps where rows were deleted."""
    if _SURE_COUNTER.fullmatch(words):
        return True
    if not (_LIKELY_COUNTER.fullmatch(words) or _MAYBE_COUNTER.fullmatch(words)):
        return False
    step = (tally.high - tally.low) / (tally.rows - 1)
    if tally.rows > 200:  # so many measurements, this close together, would not all differ
        return step < 10
    from_the_top = 0 <= tally.low <= 10 * step
    if _LIKELY_COUNTER.fullmatch(words):
        return step < 1.5 or (from_the_top and step < 10)
    return from_the_top and step < 1.5
