"""The note beside each prediction, and the causes that any model may give."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwrong.moments.moments import Indices, Mask
from leastwrong.tables.batch import Batch, Levels
from leastwrong.tables.column import Column
from leastwrong.wording import as_date, quoted, rounded

MOST_QUOTED = 20  # different cells in one batch; the rest share a note

Causes = Iterator[tuple[Mask, str]]


@dataclass
class RowNotes:
    """Each row's note is one of a few sentences, so a million rows need no million strings."""

    codes: Indices
    texts: list[str]

    @classmethod
    def none(cls, rows: int) -> RowNotes:
        return cls(np.zeros(rows, np.int64), [""])

    def add(self, rows: Any, text: str) -> None:
        old, index = np.unique(self.codes[rows], return_inverse=True)
        self.codes[rows] = len(self.texts) + index
        self.texts += [f"{self.texts[code]}; {text}" if code else text for code in old.tolist()]

    def add_first(self, failed: Mask, causes: Causes) -> None:
        """Give each of these rows the first cause that it has."""
        for rows, text in causes if failed.any() else ():
            self.add(rows & failed & (self.codes == 0), text)


def outside(column: Column, low: float, high: float) -> str:
    ends = (as_date(end) if column.kind == "date" else rounded(end, 6) for end in (low, high))
    return f"{quoted(column.name)} is outside the range seen ({' to '.join(ends)})"


def unreadable(batch: Batch) -> Causes:
    for name, cells in batch.unreadable.items():
        rows, texts = np.array(list(cells), int), np.array(list(cells.values()), object)
        for text in [*list(dict.fromkeys(texts))[:MOST_QUOTED], None]:
            mask = np.zeros(batch.size, bool)
            mask[rows if text is None else rows[texts == text]] = True
            what = "has a cell" if text is None else f"is {quoted(text)}"
            yield mask, f"{quoted(name)} {what}, which cannot be read"


def infinite(batch: Batch, name: str) -> Causes:
    if not isinstance(values := batch[name], Levels):
        yield np.isinf(values), f"{quoted(name)} is infinite"
