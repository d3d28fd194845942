"""With no features named, choose them as a careful analyst would, and say what was left out."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from leastwrong.tables.batch import Batch, blanks_in, codes_of
from leastwrong.tables.table import Table
from leastwrong.terms.choosing.leaks import leaks
from leastwrong.terms.choosing.roles import Role, roles_of
from leastwrong.terms.kinds.category import Category
from leastwrong.terms.kinds.number import Number
from leastwrong.terms.term import Term
from leastwrong.wording import excluding, listed, quoted


@dataclass(frozen=True)
class Choice:
    terms: list[Term]
    gappy: list[str]
    empty: tuple[str, ...]
    notes: list[str]


def choose(table: Table, names: list[str], target: str) -> Choice:
    """Constant columns stay for the solver to leave out, since later rows may move them."""
    sample = table.sample(list(dict.fromkeys([*names, target, *_amounts(table, target)])))
    known = ~np.isnan(sample.numbers(target))
    if not known.any():
        return Choice(list(map(Number, names)), [], (), [])
    answered = sample if known.all() else sample.take(known.nonzero()[0])
    roles = roles_of(table, answered, names, target)
    if len(names) == 1 and table.columns[names[0]].kind == "number":  # surely meant to be used
        roles = {name: role for name, role in roles.items() if role in (Role.LABELS, Role.DIGITS)}

    blanks = {name: int(blanks_in(answered[name]).sum()) for name in names}
    terms: dict[str, Term] = {}
    left_out, notes = defaultdict(list), []
    for name in names:
        role = roles.get(name)
        all_blank = table.sampled_whole and blanks[name] == answered.size
        if table.columns[name].kind == "empty" or (all_blank and not table.columns[name].problem):
            left_out[Role.EMPTY].append(name)
        elif role is Role.LABELS:
            terms[name] = Category(name)
            notes.append(f"Read {quoted(name)} as {role.value} (-x takes them as amounts).")
        elif role:
            left_out[role].append(name)
        else:
            terms[name] = Number(name)
    for role, group in left_out.items():
        notes.append(f"Left out {listed(map(quoted, group), 12)}: {role.value}.")

    leaking, doubtful = _leaking(table, answered, terms, target)
    for name, why in leaking.items():
        notes.append(f"Left out {quoted(name)}: {why}, so it would give the answer away.")
        del terms[name]
    notes += [
        f"Kept {quoted(name)}, although it follows {quoted(target)} so closely that it may have "
        f"been made from it. If it was, add {excluding([name])}."
        for name in doubtful
    ]
    empty = tuple(name for name in names if table.columns[name].kind == "empty")
    return Choice(list(terms.values()), [name for name in terms if blanks[name]], empty, notes)


def _amounts(table: Table, target: str) -> list[str]:
    sound = (column for column in table.columns.values() if not column.problem)
    return [c.name for c in sound if c.kind in ("number", "date") and c.name != target]


def _leaking(
    table: Table, sample: Batch, kept: Collection[str], target: str
) -> tuple[dict[str, str], list[str]]:
    """The features that were made from the target, with how; and those that may have been.

    A column that is not a feature may still be what a leak was computed with.
    """
    amounts = _amounts(table, target)
    names = amounts + [name for name in kept if table.columns[name].kind in ("flag", "category")]
    values = np.array([codes_of(sample[name]) for name in names], float)
    sure, doubtful = leaks(names, values, len(amounts), target, sample.numbers(target))
    sure = {name: why for name, why in sure.items() if name in kept}
    doubtful = [name for name in doubtful if name in kept]
    if not (sure or doubtful):
        return {}, []
    # A lone feature stays, however well it predicts.
    varying = {name for name, row in zip(names, values, strict=True) if (row != row[0]).any()}
    features = varying.intersection(kept)
    return sure if features - sure.keys() else {}, doubtful if len(features) > 1 else []
