"""What the commands print for people."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from leastwrong.results.result import Result
from leastwrong.show.content import Content, Table, describe
from leastwrong.show.equation import equation_text, legend
from leastwrong.show.layout import aligned, cells_wide, joined, screen_width, wrapped
from leastwrong.terms.measure import figure
from leastwrong.wording import counted, shortened

if TYPE_CHECKING:
    from leastwrong.problems.trace import Trace

_SCREEN = 40  # lines
_EQUATION_TERMS = 6
_EFFECTS, _FEWEST_EFFECTS = 10, 5
_DETAILED = 2_000  # terms
_BAR = 8  # cells
_CURVE_ROWS, _CURVE_COLUMNS = 3, 40


def fit_text(model: Result, details: bool = False) -> str:
    """One screen in plain words or, with `details`, everything."""
    content = describe(model, _DETAILED if details else _EFFECTS)
    opening = [
        wrapped(f"{content.title} ({content.rows})"),
        wrapped(content.warning or ""),
        _equation(model),
        [line for sentence in content.answer for line in wrapped(sentence)],
        wrapped(content.pattern or ""),
        _method(model, content),
        _degrees(content),
    ]
    if details:
        rest = [_effects(content, _DETAILED), *_remarks(content, None), *_statistics(model)]
        return joined(opening + rest)
    # Notes say what was assumed, so the lesser effects give way to them.
    for shown in range(_EFFECTS, _FEWEST_EFFECTS - 1, -1):
        blocks = [*opening, _effects(content, shown)]
        if _height(whole := blocks + _remarks(content, None)) <= _SCREEN:
            return joined(whole)
    return joined(blocks + _remarks(content, _SCREEN - _height(blocks)))


def _height(blocks: list[list[str]]) -> int:
    return sum(len(block) + 1 for block in blocks if block) - 1


def _indented(table: Table, left: tuple[int, ...] = (0,)) -> list[str]:
    return ["  " + line for line in aligned([table.header, *table.rows], left)]


def _equation(model: Result) -> list[str]:
    if (text := equation_text(model, _EQUATION_TERMS)) is None:
        return []
    return wrapped(text, "  ", "      ") + wrapped(" ".join(legend(model)), "  ")


def _method(model: Result, content: Content) -> list[str]:
    lines = wrapped(" ".join(content.method))
    return lines + _loss_curve(model.trace) if model.trace and len(model.trace) > 1 else lines


def _loss_curve(trace: Trace) -> list[str]:
    """Columns of block characters, from the least loss reached up to the greatest."""
    count = min(_CURVE_COLUMNS, screen_width() - 22)
    losses = np.interp(np.linspace(0, trace.step[-1], count), trace.step, trace.rmse)
    if not np.isfinite(losses).all() or losses.max() == losses.min():
        return []
    ends = losses.max(), losses.min()
    shares = (losses / ends[0]) ** 2
    eighths = 1 + np.rint((shares - shares.min()) / np.ptp(shares) * (8 * _CURVE_ROWS - 1))
    name, power = ("loss", 2) if 1e-150 < ends[0] < 1e150 else ("√loss", 1)
    top, bottom = (figure(end**power) for end in ends)
    labels = [f"{name} {top}", *[""] * (_CURVE_ROWS - 2), bottom]
    rows = [
        (text, "│" + "".join(" ▁▂▃▄▅▆▇█"[int(e)] for e in (eighths - 8 * floor).clip(0, 8)))
        for text, floor in zip(labels, reversed(range(_CURVE_ROWS)), strict=True)
    ]
    rows.append(("", " step 0" + f"{trace.step[-1]:,}".rjust(count - 6)))
    return ["  " + line for line in aligned(rows, left=(1,))]


def _degrees(content: Content) -> list[str]:
    if content.degrees is None:
        return []
    return ["The typical miss at each degree", *_indented(content.degrees, left=(3,))]


def _effects(content: Content, most: int) -> list[str]:
    effects, width = content.effects[:most], screen_width()
    if not effects:
        return []
    names = [shortened(effect.name, width // 3) for effect in effects]
    room, bars = max(map(cells_wide, names)), len(effects) > 1 and effects[0].share is not None
    lines = wrapped(content.effects_title + " (longer bars matter more)" * bars)
    for name, effect in zip(names, effects, strict=True):
        start = f"  {name}{' ' * (room - cells_wide(name))}  "
        if bars:
            start += ("━" * round((effect.share or 0) * _BAR) or "╸").ljust(_BAR + 2)
        lines += wrapped(effect.words, start)
    if unlisted := content.unlisted + len(content.effects) - len(effects):
        lines.append(f"  and {unlisted:,} more" + " (see --details)" * (most < _DETAILED))
    return lines


def _remarks(content: Content, room: int | None) -> list[list[str]]:
    """The findings and notes that fit in `room` lines, taken in turn, and a count of the rest."""
    groups = {"Worth a look": content.findings, "Notes": content.notes}
    blocks: dict[str, list[str]] = {title: [] for title in groups}
    turns = sorted(
        ((k, title, text) for title, texts in groups.items() for k, text in enumerate(texts)),
        key=lambda turn: turn[0],
    )
    hidden = 0
    for k, title, text in turns:
        lines = [title] * (k == 0) + wrapped(text, "  - ")
        if room is None or k == 0 or _height([*blocks.values(), lines]) + 2 <= room:
            blocks[title] += lines
        else:
            hidden += 1
    more = [f"{counted(hidden, 'more note')}: see --details."] if hidden else []
    return [*blocks.values(), more]


def _statistics(model: Result) -> Iterator[list[str]]:
    from leastwrong.show.statistics import statistics

    found = statistics(model, _DETAILED)
    yield ["Statistics", *_indented(found.coefficients)]
    if found.wholes.rows:
        yield ["Each category and curve as a whole", *_indented(found.wholes)]
    yield ["  " + line for line in aligned(found.figures, left=(0, 1))]
    yield [line for remark in found.remarks for line in wrapped(remark, "  ")]
