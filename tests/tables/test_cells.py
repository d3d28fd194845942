"""Numbers, dates, flags and blanks, against Python's own parsers."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leastwrong.errors import LeastwrongError
from leastwrong.tables.cells.dates import read_dates, read_times
from leastwrong.tables.cells.numbers import read_numbers
from leastwrong.tables.column import Column, Reading
from leastwrong.tables.pairs import open_pairs


def tabbed(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def column(opened):
    def one(cells, **reading):
        return opened(tabbed(n=range(1, len(cells) + 1), x=cells), **reading)

    return one


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([".11019", "3504.", "+1E3", " 7 "], [0.11019, 3504, 1000, 7]),
        (["$1,234.50", "($3)", "-$4", "$-5", "$ -"], [1234.5, -3, -4, -5, None]),
        (["1.234,5 €", "−2 €", "1 000 €", "3,5-"], [1234.5, -2, 1000, -3.5]),
        (["12%", "0.7 %", "1e1%", "0"], [0.12, 0.007, 0.1, 0]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1", "NA", "n/a", "?", "-", "#DIV/0!", "None", ""], [1, *[None] * 7]),
        (["YES", "no", "True", "n", "?"], [1, 0, 1, 0, None]),
        (["None", "Na", "NA", "WD "], ["None", "Na", None, "WD "]),
        (["18:00", "06.00.00", "12:00 AM", "3 pm"], [0.75, 0.25, 0, 0.625]),
        (["1970-01-02T03:00:00+03:00", "Jan 3, 1970", "Feb 1970"], [1, 2, 31]),
        (["01.02.1970", "02.02.1970"], [31, 32]),
        (["1", "2", "3", "4+", "4+", "4+", "1"], ["1", "2", "3", "4+", "4+", "4+", "1"]),
    ],
)
def test_spellings(column, contents, cells, values):
    assert contents(column(cells))["x"] == values


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["1", "2O", "3"], "'2O' in line 3 .* --missing '2O'"),
        (["1,234", "2,500"], "--decimal"),
        (["1.5", "2.5", "3,5"], "'3,5' in line 4 .* decimal point"),
        (["01/02/2024", "03/04/2024"], "day-first or month-first"),
        (["13/02/2024", "14/02/2024", "02/15/2024"], "'02/15/2024' .* not a day-first date"),
        (["2023-02-27", "2023-02-28", "2023-02-29"], "'2023-02-29' in line 4"),
        (["$1", "€2"], "mixes"),
        (["15%", "12"], "mixes percentages and plain numbers"),
    ],
)
def test_a_doubtful_column_is_refused_only_when_used(column, contents, cells, words):
    table = column(cells)
    assert table.sample(["x"]).size == len(contents(table, ["n"])["n"]) == len(cells)
    with pytest.raises(LeastwrongError, match=words):
        contents(table)


@pytest.mark.parametrize(
    ("cells", "reading", "values"),
    [
        (["1,234", "2,500"], {"decimal": ","}, [1.234, 2.5]),
        (["1,234", "2,500"], {"decimal": "."}, [1234, 2500]),
        (["01/02/1970"], {"dates": "mdy"}, [1]),
        (["1", "ask", "-1.0", "inf"], {"missing": ("ask", "-1", "inf")}, [1, None, None, None]),
        (["1970-01-02", "1900-01-01"], {"missing": ("1900-01-01",)}, [1, None]),
    ],
)
def test_options_settle_it(column, contents, cells, reading, values):
    assert contents(column(cells, **reading))["x"] == values


def test_other_columns_settle_it(opened, contents):
    table = opened(tabbed(a=["1,5"], b=["1.234"], c=["13/01/1970"], d=["01/02/1970"]))
    assert contents(table) == {"a": [1.5], "b": [1234], "c": [12], "d": [31]}
    assert "between thousands" in table.notes(["b"])[0]


def test_numbers_taken_for_text_are_noted(column):
    table = column([f"{weight}{'abcde'[weight % 5]}x" for weight in range(20)])
    assert table.columns["x"].kind == "category"
    assert "as text" in table.notes(["x"])[0]


def test_eight_digits_are_a_date_only_by_name(opened, contents):
    table = opened(tabbed(date=[19700102], code=[19700102]))
    assert contents(table) == {"date": [1], "code": [19700102]}


def test_markers(opened, contents):
    a, b = [1, 2, 3, -200, -200], [-200, 5, 7, 6, -200]
    table = opened(tabbed(a=a, b=b, c=[-500, -200, 0, 400, 9]))
    assert contents(table, ["c"]) == {"c": [-500, None, 0, 400, 9]}
    assert "-200 as a blank" in table.notes(["c"])[0]
    assert contents(opened(tabbed(a=a, b=b), missing=("none",))) == {"a": a, "b": b}
    alone = opened(tabbed(a=a, c=range(5)))
    assert contents(alone)["a"] == a
    assert "--missing=-200" in alone.notes(["a"])[0]
    zeros = [0, 0, 101, 102, 103]
    assert contents(opened(tabbed(a=zeros, b=zeros))) == {"a": zeros, "b": zeros}


@given(
    st.decimals(-(10**12), 10**12, places=7),
    st.sampled_from(["{}", "${}", "{} €", "{}%", "USD {}"]),
    st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]),
    st.sampled_from(["-{}", "({})", "−{}"]),
)
def test_numbers_are_correctly_rounded(value, dress, marks, negative):
    text = dress.format(f"{abs(value):,f}".translate(str.maketrans(",.", marks)))
    text = negative.format(text) if value < 0 else text
    expected = float(value / Decimal(100) if "%" in dress else value)
    assert read_numbers(pl.Series([text]), marks[1])[0] == expected


@given(st.lists(st.text("0123456789.-+e", max_size=7), min_size=1, max_size=30))
def test_nothing_is_a_number_unless_python_agrees(cells):
    def python(cell):
        try:
            return (
                -float(cell[:-1]) if cell[1:].endswith("-") and cell[0] not in "+-" else float(cell)
            )
        except ValueError:
            return None

    assert read_numbers(pl.Series(cells), ".").to_list() == list(map(python, cells))


DAY_FORMS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%d.%m.%y",
    "%d-%b-%y",
    "%A, %B %d, %Y",
    "%d %b %Y",
]


@given(
    st.datetimes(datetime(1969, 1, 1), datetime(2068, 1, 1)),
    st.sampled_from(DAY_FORMS),
    st.sampled_from(["", " %H:%M", "T%H:%M:%S", " %I:%M:%S %p", " %H:%M:%S.%f"]),
)
def test_dates_agree_with_strptime(moment, day, time):
    text = moment.strftime(day + time)
    expected = (datetime.strptime(text, day + time) - datetime(1970, 1, 1)) / timedelta(1)
    assert read_dates(pl.Series([text]), "dmy")[0] == pytest.approx(expected, rel=0, abs=1e-10)


@given(
    st.lists(st.tuples(st.integers(0, 33), st.integers(0, 14), st.integers(1896, 1904)), min_size=1)
)
def test_only_real_days_are_dates(triples):
    def python(day, month, year):
        try:
            return (date(year, month, day) - date(1970, 1, 1)).days
        except ValueError:
            return None

    cells = pl.Series([f"{month}/{day}/{year}" for day, month, year in triples])
    assert read_dates(cells, "mdy").to_list() == [python(*triple) for triple in triples]


def test_impossible_times():
    assert read_times(pl.Series(["25:00", "10:60", "13 pm", "18", "18.30"])).null_count() == 5


KNOWN = [
    Column("temp"),
    Column("a=b", "category"),
    Column("day", "date", dates="dmy"),
    Column("price", unit="$"),
]


def test_pairs(contents):
    table = open_pairs(["TEMP=1,5", "temp=-3", "a=b=007", "day=01/02/1970"], Reading(), KNOWN)
    assert contents(table) == {"temp": [1.5, -3], "a=b": ["007", "007"], "day": [31, 31]}
    [(typed, _)] = table.typed_batches(["temp"])
    assert typed["temp"].to_list() == ["1,5", "-3"]


@pytest.mark.parametrize(
    ("pairs", "words"),
    [
        (["tmp=1"], "Did you mean 'temp'"),
        (["temp=warm"], "'warm' .* not a number"),
        (["price=€5"], r"is in \$"),
        (["temp=inf"], "infinite"),
        (["temp"], "NAME=VALUE"),
        (["temp=1"] * 3 + ["a=b=c"] * 2, "once for every row"),
    ],
)
def test_bad_pairs(contents, pairs, words):
    with pytest.raises(LeastwrongError, match=words):
        contents(open_pairs(pairs, Reading(), KNOWN))


def days(year, month, day=1):
    return (date(year, month, day) - date(1970, 1, 1)).days


@pytest.mark.parametrize("years", [range(1950, 1999), range(1995, 2024), range(1931, 2011)])
def test_two_digit_years_stay_together(column, contents, years):
    table = column([f"03/15/{year % 100:02}" for year in years])
    assert contents(table)["x"] == [days(year, 3, 15) for year in years]


def test_the_century_is_noted_and_remembered(column, opened, contents):
    table = column(["03/15/50", "03/15/98"])
    assert "between 1925 and 2024" in table.notes(["x"])[-1]
    new = opened("x\n03/15/30\n", [table.columns["x"]])
    assert contents(new) == {"x": [days(1930, 3, 15)]}


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["Nov-22", "Dec-22", "Jan-23"], [days(2022, 11), days(2022, 12), days(2023, 1)]),
        (["Jan-98", "Jun-05"], [days(1998, 1), days(2005, 6)]),
        (["Jan 2022", "2022-02"], [days(2022, 1), days(2022, 2)]),
        (["2015 Q1", "Q2 2015", "2015Q4"], [days(2015, 1), days(2015, 4), days(2015, 10)]),
        (["44:06", "19:30", "1:44:06", "25:00:00"], [44.1, 19.5, 104.1, 1500]),
        ([f"{n},5 kg" for n in range(20)], [n + 0.5 for n in range(20)]),
        (["1 day", *(f"{n} days" for n in range(2, 20))], list(range(1, 20))),
        (["1 bed", "2 bed", "3 bed"], ["1 bed", "2 bed", "3 bed"]),
    ],
)
def test_periods_durations_and_measures(column, opened, contents, cells, values):
    table = column(cells)
    assert contents(table)["x"] == values
    new = open_pairs([f"x={cells[0]}"], Reading(), [table.columns["x"]])
    assert contents(new)["x"] == values[:1]


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([f"Jan-{day}" for day in range(10, 30)], "'Jan-10' in line 2 .* a day or a year"),
        ([*(f"{n} kg" for n in range(20)), "9 lb"], "'9 lb' in line 22 .* one unit"),
    ],
)
def test_doubtful_months_and_measures_are_refused(column, contents, cells, words):
    with pytest.raises(LeastwrongError, match=words):
        contents(column(cells))
