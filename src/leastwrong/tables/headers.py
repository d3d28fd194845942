"""Give columns distinct names, and match them to those of a saved model."""

from collections.abc import Collection, Sequence

from leastwrong.tables.column import Column
from leastwrong.tables.names import find_column, folded
from leastwrong.wording import quoted

DATE_INDEX = "date"  # the name for an index of dates that has none


def placeholder(position: int) -> str:
    return f"column {position + 1}"


def distinct(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Names without gaps or repeats, and a note for each repeat."""
    taken = set(names)
    if len(taken) == len(names) and "" not in taken:
        return list(names), []
    result, notes, uses = [], [], dict[str, int]()
    for position, given in enumerate(names):
        name = stem = given or placeholder(position)
        if stem in uses or (not given and stem in taken):
            while name in taken:
                uses[stem] = uses.get(stem, 1) + 1
                name = f"{stem} ({uses[stem]})"
            notes.append(
                f"The name {quoted(stem)} repeats, so column {position + 1} is {quoted(name)}."
            )
        uses.setdefault(stem, 1)
        taken.add(name)
        result.append(name)
    return result, notes


def match_known(names: Collection[str], known: Sequence[Column], where: str) -> dict[str, Column]:
    """The known column that each of `names` stands for, if any. An exact name has first claim."""
    matched = {column.name: column for column in known if column.name in names}
    if len(matched) < len(known):
        free = [name for name in names if name not in matched]
        spellings = set(map(folded, free))
        for column in known:
            if column.name not in names and folded(column.name) in spellings:
                matched.setdefault(find_column(column.name, free, where), column)
    return matched
