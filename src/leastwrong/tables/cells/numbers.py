"""Numbers as people write them: 1.234,5 or $1,234.50 or (12) or 12%."""

import polars as pl

CURRENCY = (
    r"(?:(?:US|AU|NZ|HK|CA|[ACRS])?\$|[€£¥₹₩₽₺₪₫฿₱₦₴¢]"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|kr|zł|Kč)"
)
_GAPS = " \u00a0\u202f\u2009"
_GAP = f"[{_GAPS}]*"
_MINUS = "-−–"
_MEASURE = rf"^([{_MINUS}+]?[0-9.,]*[0-9]){_GAP}([\p{{L}}°][\p{{L}}°/²³]{{0,9}})$"


# The power of ten that each ending stands for. One letter counts only in the case given here.
_MULTIPLES = {
    **dict.fromkeys(("k", "K", "thousand", "thousands", "tsd", "tausend"), 3),
    "lakh": 5,
    "crore": 7,
    **dict.fromkeys(("m", "M", "mn", "mln", "mio", "million", "millions"), 6),
    **dict.fromkeys(("millionen", "millones", "milioni", "miljoen"), 6),
    **dict.fromkeys(("milliard", "milliards", "milliarde", "milliarden", "miliardi", "miljard"), 9),
    **dict.fromkeys(("b", "B", "G", "bn", "md", "mrd", "billion", "billions"), 9),
    **dict.fromkeys(("T", "tn", "trillion"), 12),
}
_MULTIPLE = rf"([0-9]){_GAP}(\p{{L}}+)\.?({_GAP}(?:{CURRENCY})?\)?)$"


def _pattern(decimal: str | None) -> str:
    """Thousands must be grouped properly, or '1,5' would pass for fifteen."""
    other = {".": ",", ",": ".", None: ""}[decimal]
    mark, group = f"[{decimal or '.'}]", f"[{other}{_GAPS}'’]"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if decimal == "." else ""
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+{lakhs})"
    digits = f"(?:{whole}(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-−+]?[0-9]+)?"
    sign, before, after = f"[{_MINUS}+]{_GAP}", f"{CURRENCY}{_GAP}", f"{_GAP}(?:%|{CURRENCY})"
    amount = f"(?:{before})?{digits}(?:{after})?"
    return (
        f"^(?:(?:{sign})?{amount}|{before}{sign}{digits}|{amount}-"
        rf"|\({_GAP}{amount}{_GAP}\)|{before}\({digits}\)|\({digits}\){after})$"
    )


def is_number(cells: pl.Series, decimal: str | None) -> pl.Series:
    """Which stripped cells are numbers. With no `decimal`, none that holds a comma is."""
    return cells.str.contains(_pattern(decimal))


def read_plain(cells: pl.Series, decimal: str | None) -> pl.Series:
    """Only the numbers that a program would write, which is quick. Others are null."""
    if decimal == ",":
        cells = cells.str.replace(".", "!", literal=True).str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def read_numbers(cells: pl.Series, decimal: str | None) -> pl.Series:
    """Correctly rounded values, with null for each cell that is not a number."""
    values = read_plain(cells, decimal)
    for slower in (read_plain, _read_dressed):
        if values.null_count() > cells.null_count():
            rest = (values.is_null() & cells.is_not_null()).arg_true()
            values = values.scatter(rest, slower(cells.gather(rest).str.strip_chars(), decimal))
    return values


def _read_dressed(cells: pl.Series, decimal: str | None) -> pl.Series:
    valid = is_number(cells, decimal)
    if not valid.any():
        return pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    body = cells.str.extract(f"[.,]?[0-9][0-9.,'’{_GAPS}]*(?:[eE][-−+]?[0-9]+)?", 0)
    swaps = dict.fromkeys(f".,'’{_GAPS}", "") | {decimal or ".": ".", "−": "-", "E": "e"}
    text, cell = pl.col("text"), pl.col("cell")
    percent = cell.str.contains("%", literal=True)
    # Moving the exponent rounds once; dividing by 100 would round twice.
    exponent = text.str.extract("e(.*)").cast(pl.Int64, strict=False).fill_null(0) - 2
    if cells.str.contains("%", literal=True).any():
        hundredths = text.str.replace("e.*", "") + "e" + exponent.cast(pl.String)
        text = pl.when(percent).then(hundredths).otherwise(text)
    size = text.cast(pl.Float64, strict=False)
    value = pl.when(cell.str.contains(f"^[^0-9]*[{_MINUS}(]|-$")).then(-size).otherwise(size)
    frame = pl.DataFrame({"cell": cells, "text": body.str.replace_many(swaps)})
    return frame.select(value).to_series().set(~valid, None)


def unit_words(cells: pl.Series) -> pl.Series:
    """The word after each number, or null. 'days' is 'day', but 'ms' is not 'm'."""
    return cells.str.strip_chars().str.extract(_MEASURE, 2).str.replace("([a-z]{3})s$", "${1}")


def multiples(cells: pl.Series) -> tuple[pl.Series, pl.Series, pl.Series]:
    """'$1.4B' as '$1.4', 'B' and 9. Any other cell stays as it is, with null for the last two."""
    cells = cells.str.strip_chars()
    words = cells.str.extract(_MULTIPLE, 2)
    words = words.zip_with(words.str.len_chars() == 1, words.str.to_lowercase())
    powers = words.replace_strict(_MULTIPLES, default=None, return_dtype=pl.Int64)
    bare = cells.str.replace(_MULTIPLE, "${1}${3}").zip_with(powers.is_not_null(), cells)
    return bare, words.set(powers.is_null(), None), powers


def read_multiples(cells: pl.Series, decimal: str | None) -> pl.Series:
    bare, _, powers = multiples(cells)
    values, powers = read_numbers(bare, decimal), powers.fill_null(0)
    # Moving the exponent rounds once; multiplying would round twice.
    moved = (values.cast(pl.String) + "e" + powers.cast(pl.String)).cast(pl.Float64, strict=False)
    return moved.fill_null(values * 10.0**powers)


def without_word(cells: pl.Series, word: str) -> pl.Series:
    """'72.5 kg' as '72.5'. Cells in any other unit stay as they are."""
    if not word:
        return cells
    bare = cells.str.strip_chars().str.extract(_MEASURE, 1)
    return bare.zip_with(unit_words(cells).eq_missing(word), cells)


def in_other_unit(cells: pl.Series, unit: str) -> pl.Series:
    """Which cells bear a currency or percent sign, but not this one."""
    signed = cells.str.contains(f"%|{CURRENCY}") & ~cells.str.contains(unit, literal=True)
    return signed.fill_null(False)


def units(cells: pl.Series) -> pl.Series:
    """The currency or percent sign of each cell, or null."""
    return cells.str.extract(f"%|{CURRENCY}", 0)


def padded_width(cells: pl.Series) -> int:
    """If some whole numbers have leading zeros, the digits of the shortest. Otherwise zero."""
    if not cells.filter(cells.str.starts_with("0")).str.contains("^0[0-9]+$").any():
        return 0
    return int(cells.filter(cells.str.contains("^[0-9]+$")).str.len_bytes().to_numpy().min())
