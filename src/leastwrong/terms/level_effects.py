"""What each level of a grouped term adds to the prediction, and the words for that."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leastwrong.moments.moments import Array, Mask
from leastwrong.wording import listed, printable, shortened

_MOST_LISTED = 3


@dataclass(frozen=True)
class LevelEffects:
    """An entry for each level that has a column, after one for those that have none."""

    added: Array  # on the scale that was fitted
    rows: Array
    # A redundant level's zero is no effect, and a level with one row only repeats that row.
    telling: Mask
    name: Callable[[int], str]
    has_reference: bool  # whether the first entry is one level, which the others are against


def level_words(levels: LevelEffects, change: Callable[[float], str]) -> str:
    """Such as "+3 for west and -1 for south, against north"."""
    shown = np.flatnonzero(levels.telling) if levels.telling.any() else np.arange(len(levels.added))
    shown = shown[np.argsort(levels.added[shown], kind="stable")]
    against = None
    if levels.has_reference:
        # Among many levels the first in sort order may be a rare one, and no yardstick.
        usable = len(shown) <= _MOST_LISTED + 1 and 0 in shown
        against = 0 if usable else int(shown[levels.rows[shown].argmax()])
    changes = levels.added - (0 if against is None else levels.added[against])
    if changes[shown].any():
        shown = shown[changes[shown] != 0]

    def named(level: int) -> str:
        return shortened(printable(levels.name(level)), 24)

    def said(level: int) -> str:
        return f"{change(float(changes[level]))} for {named(level)}"

    if len(shown) <= _MOST_LISTED:
        words = listed(map(said, reversed(shown.tolist())))
    else:
        words = f"from {said(shown[0])} to {said(shown[-1])}"
    return words if against is None else f"{words}, against {named(against)}"
