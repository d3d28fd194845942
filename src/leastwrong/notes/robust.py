"""What to say of the rows to which a robust fit gave less weight."""

from collections.abc import Iterator

from leastwrong.moments.moments import Indices
from leastwrong.notes.rows import named_rows
from leastwrong.tables.table import Table
from leastwrong.wording import counted, listed

_MOST_NAMED = 10


def on_wild(table: Table, wild: Indices, weight: str) -> Iterator[str]:
    """The wildest comes first."""
    if not len(wild):
        yield "--robust found no wild row."
        return
    named = named_rows(table, wild[:_MOST_NAMED].tolist())
    if others := len(wild) - len(named):
        named.append(f"{others:,} more")
    yield (
        f"--robust gave {weight} to {counted(len(wild), 'wild row')}: "
        f"{listed(named, _MOST_NAMED)}. The misses and ranges are for ordinary rows."
    )


def on_downweighted(table: Table, others: Indices) -> Iterator[str]:
    """Of the rows that are far, but not wild. The furthest comes first."""
    if len(others):
        [furthest] = named_rows(table, others[:1].tolist())
        yield (
            f"It gave somewhat less weight to {counted(len(others), 'ordinary row')}, "
            f"least of all to {furthest}."
        )
