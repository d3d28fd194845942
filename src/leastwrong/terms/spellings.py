"""Join the spellings of one level, and put the levels in order."""

from collections import Counter

import numpy as np

from leastwrong.moments.moments import Labels, LevelSums
from leastwrong.tables.batch import Levels
from leastwrong.terms.blocks import JOINT, split_label
from leastwrong.terms.inputs import BLANK_LEVEL
from leastwrong.terms.kinds.category import Category
from leastwrong.terms.plan import Plan
from leastwrong.terms.term import Columns, Grouping, Term


def spellings(plan: Plan, sums: LevelSums) -> dict[Grouping, Counter[str]]:
    """For each grouping, whatever terms it is in, how many rows have each spelling."""
    found: dict[Grouping, Counter[str]] = {}
    counts = iter(sums.counts.tolist())
    for term, labels in zip(plan.grouped, sums.labels, strict=True):
        tallies = [found.setdefault(_bare(grouping), Counter()) for grouping in term.groupings]
        if len(tallies) == 1:
            tallies[0].update(dict(zip(labels, counts, strict=False)))
            continue
        for text, count in zip(labels, counts, strict=False):
            for tally, level in zip(tallies, text.split(JOINT), strict=True):
                tally[level] += count
    return found


def joined_levels(plan: Plan, sums: LevelSums) -> tuple[Labels, dict[str, str]]:
    """Each grouped term's levels in order, and each grouping's first level by its label."""
    shown = {
        grouping: _ranked(grouping, counts, plan.by_name)
        for grouping, counts in spellings(plan, sums).items()
    }
    levels = []
    for term, labels in zip(plan.grouped, sums.labels, strict=True):
        lookups = [shown[_bare(grouping)] for grouping in term.groupings]
        if len(lookups) == 1:
            ranked = set(map(lookups[0].__getitem__, labels))
            levels.append(tuple(text for _, text in sorted(ranked)))
            continue
        combinations = {
            tuple(map(dict.__getitem__, lookups, t.split(JOINT), strict=False)) for t in labels
        }
        in_order = sorted(combinations, key=lambda each: each[::-1])  # as R has them
        levels.append(tuple(JOINT.join(text for _, text in each) for each in in_order))
    firsts = {grouping.label: min(own.values())[1] for grouping, own in shown.items() if own}
    return tuple(levels), firsts


def level_keys(term: Term, labels: tuple[str, ...], columns: Columns) -> list[tuple[str, ...]]:
    """For each of a grouped term's labels, what all its spellings have in common."""
    keys = [grouping.key(columns) for grouping in term.groupings]
    if len(keys) == 1:
        return list(zip(map(keys[0], labels)))
    return [
        tuple(key(level) for key, level in zip(keys, split_label(text, len(keys)), strict=True))
        for text in labels
    ]


def spellings_in(levels: Levels) -> Counter[str]:
    """How many of these rows have each spelling."""
    counts = np.bincount(levels.codes + 1, minlength=1 + len(levels.labels)).tolist()
    found = Counter[str]()
    for label, count in zip([BLANK_LEVEL, *levels.labels], counts, strict=True):
        found[label] += count
    return +found


def level_names(name: str, counts: Counter[str], columns: Columns) -> tuple[str, ...]:
    """A column's levels in order, from how many rows have each spelling."""
    return tuple(text for _, text in sorted(set(_ranked(Category(name), counts, columns).values())))


def _bare(grouping: Grouping) -> Grouping:
    return grouping.with_reference(False)


def _ranked(
    grouping: Grouping, counts: Counter[str], columns: Columns
) -> dict[str, tuple[int, str]]:
    """For each spelling, its level's rank and the commonest spelling of that level."""
    keys = dict(zip(counts, map(grouping.key(columns), counts), strict=True))
    commonest: dict[str, str] = {}
    for text, key in keys.items():
        rival = commonest.setdefault(key, text)
        if (-counts[text], text) < (-counts[rival], rival):
            commonest[key] = text
    shown = dict(zip(commonest, grouping.tidied(commonest.values(), columns), strict=True))
    levels = {key: (rank, shown[key]) for rank, key in enumerate(grouping.in_order(shown, columns))}
    return {text: levels[key] for text, key in keys.items()}
