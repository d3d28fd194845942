"""What the cells of one column of text show: their kind, and how they are spelt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from leastwrong.tables.cells.calendar import ENGLISH_MONTHS
from leastwrong.tables.cells.coherence import (
    Leaning,
    are_digit_dates,
    grouping_mark,
    month_end_order,
    regular_order,
)
from leastwrong.tables.cells.dates import (
    NUMBERED_PERIOD,
    SHORT_DATE,
    WHOLE_YEAR,
    read_dates,
    read_durations,
    read_times,
    year_last,
)
from leastwrong.tables.cells.numbers import (
    is_number,
    multiples,
    read_multiples,
    read_plain,
    unit_words,
    units,
    without_word,
)
from leastwrong.tables.cells.words import FLAGS, blank_text, blank_values, read_flags
from leastwrong.tables.cells.years import first_year, month_or_day
from leastwrong.tables.column import Column, Kind

_FEW_LEVELS = 12  # 1, 2, 3 and '4+' are levels; prices and 'ask' are numbers with a fault
_TYPO_SHARE = 0.1
_NUMBER_AND_SIGN = "^-?[0-9][0-9.,]* ?[^0-9 ]{1,5}$"  # 12 kg
_FEW_UNITS = 3  # more words after numbers are names, as in '12 Elm'
_ORDINALS = ("st", "nd", "rd", "th")
_PROBE = 2_000  # cells of a long column that are tried first
_NO_LEANING = Leaning()
_SHORT_LABEL = "^[1-3]?[0-9][A-Za-z]$"  # flats 1B to 15B, or terms of 1M to 36M
_WIDEST_JUMP = 5_000  # between neighbouring values; 10k and 100m are a race and a sprint
_GROUPED = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"


@dataclass(frozen=True)
class Evidence:
    kind: Kind
    # The decimal mark or the order of day and month that the most cells can only be read with.
    spelling: str | None = None
    doubtful: str | None = None  # a cell that means different things in the two spellings
    leaning: Leaning = _NO_LEANING
    units: tuple[str, ...] = ()
    clean: bool = False  # whether every cell is known to be readable
    mixed: bool = False  # text, although most cells look like numbers or dates
    wordy: bool = False  # so plainly text that more cells would not change the verdict
    first_year: int | None = None
    yearless: str | None = None  # a cell such as Jan-22, whose number may be a day or a year
    unit_word: str = ""
    duration: bool = False
    quarters: bool = False
    multiples: bool = False
    coded: bool = False  # its levels are codes such as EU and APAC, so NA would be one too
    has_na: bool = False


def examine(cells: pl.Series, name: str, blanks: Sequence[str], known: Column | None) -> Evidence:
    """A `known` column keeps its kind, whatever its cells look like."""
    if known and (known.kind not in ("number", "date") or known.unit == "time"):
        return Evidence(known.kind, units=(known.unit,))
    cells = without_word(cells.drop_nulls(), known.unit_word if known else "")
    if known and known.multiples:
        cells = multiples(cells)[0]
    if not known and len(cells) > _PROBE * 10:
        probe = examine(cells.gather_every(len(cells) // _PROBE | 1), name, blanks, None)
        if probe.wordy:
            return probe
    if not known and are_digit_dates(cells, name, blanks):
        return Evidence("date", clean=True)
    if (not known or known.kind == "number") and (plain := _plain_numbers(cells, blanks)):
        return plain
    tally = cells.rename("cell").value_counts()
    filled = tally.filter(~blank_values(tally["cell"], blanks)).sort("cell")
    words, counts = filled["cell"].str.strip_chars(), filled["count"]
    if known and known.kind == "number":
        return _numbers(words, counts)[0]
    if known:
        return _dates(words, counts, year_first=known.dates == "ymd")[0]
    if not len(words):
        return Evidence("empty" if blank_text(tally["cell"], blanks).all() else "category")
    evidence = _kind(words, counts)
    codes = counts.filter(words.str.contains("^[A-Z]{2,5}$"))
    if evidence.kind == "category" and len(codes) > 1 and codes.sum() >= 0.8 * int(counts.sum()):
        return replace(evidence, coded=True, has_na=bool((tally["cell"] == "NA").any()))
    return evidence


def _kind(words: pl.Series, counts: pl.Series) -> Evidence:
    """From each distinct cell that is not blank, and how often it occurs."""
    total = int(counts.sum())
    if counts.filter(words.str.contains("[0-9]")).sum() * 2 < total:
        worded = words.str.to_lowercase().is_in(list(FLAGS)).any()
        if worded and not read_flags(words).null_count():
            return Evidence("flag", clean=True)
        return Evidence("category", wordy=total > _PROBE / 10)
    best, readable, most = Evidence("category"), words.is_null(), 0
    for reader in (_numbers, _dates, _times, _durations, _multiples, _measures):
        evidence, read = reader(words, counts)
        if (count := int(counts.filter(read).sum())) > most:
            best, readable, most = evidence, read, count
        if most == total:
            return best
        if not most and reader is _numbers and _are_codes(words):
            break
    has_years = best.kind == "date" and words.filter(~readable).str.contains(WHOLE_YEAR).all()
    if has_years or _are_typos(counts.filter(readable), counts.filter(~readable)):
        return best
    measured = len(words) > _FEW_LEVELS and words.str.contains(_NUMBER_AND_SIGN).all()
    return Evidence(
        "category", mixed=measured or most * 2 > total, wordy=total - most * 3 > _PROBE / 10
    )


def _are_codes(words: pl.Series) -> bool:
    """Labels such as 'shop 12', which need not be tried as dates, times or measures."""
    stems = words.str.extract(r"^(\p{L}+)[ _-]?[0-9]+$").str.to_lowercase()
    if stems.null_count() or stems.is_in(list(ENGLISH_MONTHS)).any():
        return False
    return stems.n_unique() < 3 or not words.str.contains(r"\p{L}{3}\W?([0-9]{2}){1,2}$").all()


def _are_typos(good: pl.Series, bad: pl.Series) -> bool:
    """Whether the unreadable cells are faults. Each argument counts the uses of each spelling."""
    goods, bads = int(good.sum()), int(bad.sum())
    if goods <= bads:
        return False
    if len(good) <= _FEW_LEVELS:
        return bads <= 2 or bads <= goods / 1000
    return bads <= _TYPO_SHARE * (goods + bads) or len(bad) <= 3


def _plain_numbers(cells: pl.Series, blanks: Sequence[str]) -> Evidence | None:
    """The usual column of numbers needs no patterns."""
    values = read_plain(cells, ".")
    if values.null_count() == len(values) or not values.is_finite().any():
        return None
    if values.null_count():
        if not blank_values(cells.filter(values.is_null()), blanks).all():
            return None
        cells = cells.filter(values.is_not_null())
    clean = not values.is_infinite().any()
    pointed = cells.filter(cells.str.contains(".", literal=True))
    if not len(pointed):
        return Evidence("number", clean=clean)
    if pointed.str.contains(_GROUPED).all():
        leaning = grouping_mark(cells.filter(~cells.str.contains(".", literal=True)), pointed)
        return Evidence("number", None, pointed[0], leaning, clean=clean and not leaning.torn)
    return Evidence("number", ".", clean=clean)


def _vote(counts: pl.Series, readable: dict[str, pl.Series]) -> str | None:
    (first, by_first), (second, by_second) = readable.items()
    votes = counts.filter(by_first & ~by_second).sum(), counts.filter(by_second & ~by_first).sum()
    return None if not any(votes) else first if votes[0] >= votes[1] else second


def _numbers(words: pl.Series, counts: pl.Series) -> tuple[Evidence, pl.Series]:
    point, comma = is_number(words, "."), is_number(words, ",")
    doubtful = words.filter(point & comma & words.str.contains("[.,]"))
    # A comma is the graver doubt: without evidence, a point is taken for a decimal.
    doubtful = pl.concat([doubtful.filter(doubtful.str.contains(",")), doubtful])
    signs = units(words.filter(point | comma)).drop_nulls().unique().sort()
    spelling = _vote(counts, {".": point, ",": comma})
    whole = words.filter(point & comma & ~words.str.contains("[.,]"))
    leaning = _NO_LEANING if spelling else grouping_mark(whole, doubtful)
    example = doubtful[0] if len(doubtful) else None
    evidence = Evidence("number", spelling, example, leaning, tuple(signs))
    return evidence, point | comma | read_plain(words, ".").is_not_null()


def _dates(
    words: pl.Series, counts: pl.Series, year_first: bool = False
) -> tuple[Evidence, pl.Series]:
    if not len(words):
        return Evidence("date"), words.is_null()
    if words.str.contains(NUMBERED_PERIOD).all() and words.str.head(4).n_unique() > 1:
        # Year after year, these never get to May. If they stop at 2, they name terms of a school.
        is_quarter = words.str.ends_with("4").any()
        return Evidence("date", quarters=True), words.is_not_null() & is_quarter
    dmy = read_dates(words, "dmy")
    mdy = dmy if words.str.contains("^[0-9]{4}").all() else read_dates(words, "mdy")
    doubtful, readable = words.filter(dmy != mdy), dmy.is_not_null() | mdy.is_not_null()
    spelling = _vote(counts, {"dmy": dmy.is_not_null(), "mdy": mdy.is_not_null()})
    whole = {order: days for order, days in (("dmy", dmy), ("mdy", mdy)) if not days.null_count()}
    torn = False
    if words.str.contains(SHORT_DATE).all() and not (ymd := read_dates(words, "ymd")).null_count():
        # Most short dates also read with the year first, but then lie much further apart.
        torn = year_first or all(_span(ymd) * 3 < _span(days) for days in whole.values())
    if torn:
        spelling = "ymd" if year_first or not whole else None
        doubtful, readable, whole["ymd"] = words, ymd.is_not_null(), ymd
    order = regular_order(whole) if len(doubtful) and not spelling else None
    if torn and not (spelling or order):
        order = month_end_order(whole)
    example = doubtful[0] if len(doubtful) else None
    evidence = Evidence("date", spelling, example, Leaning(order, torn and not order))
    dated = words.filter(readable)
    if year := first_year(year_last(dated) if "ymd" in (spelling, order) else dated):
        evidence = replace(evidence, first_year=year, yearless=month_or_day(words))
    return evidence, readable


def _span(days: pl.Series) -> float:
    return float(np.ptp(days.to_numpy()))


def _times(words: pl.Series, counts: pl.Series) -> tuple[Evidence, pl.Series]:
    return Evidence("number", units=("time",)), read_times(words).is_not_null()


def _durations(words: pl.Series, counts: pl.Series) -> tuple[Evidence, pl.Series]:
    return Evidence("number", duration=True), read_durations(words).is_not_null()


def _are_amounts(words: pl.Series, counts: pl.Series) -> bool:
    """Labels such as '2B', '4K' or '3 bed' are whole numbers, few, and repeated."""
    hardly_repeat = len(words) > max(5, int(counts.sum()) / 2)
    many = len(words) > _FEW_LEVELS and not words.str.contains(_SHORT_LABEL).all()
    return many or hardly_repeat


def _multiples(words: pl.Series, counts: pl.Series) -> tuple[Evidence, pl.Series]:
    """Numbers such as '840K' and '$1.4 billion'."""
    bare, endings, _ = multiples(words)
    used = set(endings.drop_nulls())
    if not used:
        return Evidence("category"), words.is_null()
    evidence, readable = _numbers(bare, counts)
    spelt_out = bool(evidence.units) or any(len(word) > 3 for word in used)
    if not (spelt_out or _letters_are_multiples(words, counts, used, evidence.spelling)):
        return Evidence("category"), words.is_null()
    return replace(evidence, multiples=True, leaning=_NO_LEANING), readable


def _letters_are_multiples(
    words: pl.Series, counts: pl.Series, used: set[str], decimal: str | None
) -> bool:
    """They may as well be metres, kelvins, bytes or parts of labels."""
    if used in ({"m"}, {"b"}, {"G"}, {"T"}) or (used == {"K"} and words.str.contains(" K").any()):
        return False
    sizes = read_multiples(words, decimal).abs().drop_nulls().sort().to_numpy()
    sizes = sizes[sizes > 0]
    if used & {"m", "B"} and (sizes[1:] > _WIDEST_JUMP * sizes[:-1]).any():
        return False
    return words.str.contains("[0-9][.,][0-9]").any() or _are_amounts(words, counts)


def _measures(words: pl.Series, counts: pl.Series) -> tuple[Evidence, pl.Series]:
    """Numbers such as '72.5 kg' and '84m²'."""
    each = unit_words(words)
    measured = each.is_not_null() & ~each.str.to_lowercase().is_in([*ENGLISH_MONTHS, *_ORDINALS])
    used, kinds = each.filter(measured), each.filter(measured).n_unique()
    if not _are_amounts(words.filter(measured), counts.filter(measured)) or kinds > min(
        _FEW_UNITS, len(used) // _FEW_LEVELS + 1
    ):
        return Evidence("category"), words.is_null()
    if kinds > 1 and used.str.contains("^[A-Z]$").all():  # seats 12A and 12B
        return Evidence("category"), words.is_null()
    word = used.mode().sort()[0]
    evidence, readable = _numbers(without_word(words, word), counts)
    return replace(evidence, unit_word=word), readable | measured
