"""Lay text out for a terminal: paragraphs and aligned columns."""

import shutil
import textwrap
import unicodedata
from collections.abc import Collection, Iterator, Sequence

_NARROWEST, _WIDEST = 40, 100  # longer lines are hard to read


def screen_width() -> int:
    return min(max(shutil.get_terminal_size((_WIDEST, 24)).columns, _NARROWEST), _WIDEST)


def wrapped(text: str, first: str = "", rest: str | None = None, width: int = 0) -> list[str]:
    """Lines that fit the screen. A no-break space holds words together, and prints as a space."""
    lines = textwrap.wrap(
        text,
        width or screen_width(),
        initial_indent=first,
        subsequent_indent=" " * len(first) if rest is None else rest,
        break_on_hyphens=False,
    )
    return [line.replace("\xa0", " ") for line in lines]


def cells_wide(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def widths_of(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(cells_wide, column)) for column in zip(*rows, strict=True)]


def aligned(
    rows: Sequence[Sequence[str]], left: Collection[int] = (0,), widths: Sequence[int] = ()
) -> Iterator[str]:
    """Columns two spaces apart, to the right unless they are in `left`."""
    widths = widths or widths_of(rows)
    for row in rows:
        padding = (" " * (width - cells_wide(c)) for c, width in zip(row, widths, strict=True))
        cells = (row[j] + pad if j in left else pad + row[j] for j, pad in enumerate(padding))
        yield "  ".join(cells).rstrip()


def joined(blocks: list[list[str]]) -> str:
    """With an empty line between those that have any lines."""
    return "\n\n".join("\n".join(block) for block in blocks if block)
