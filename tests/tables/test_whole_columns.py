"""A column is read as a whole, in the same way at any length."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import leastwrong as lw
from leastwrong.errors import LeastwrongError
from leastwrong.tables.column import Reading
from leastwrong.tables.pairs import open_pairs


@pytest.fixture(params=["small", "large"])
def column(request, opened, contents):
    """The cells as they are read, and the table. A large file repeats the first one many times."""
    if request.param == "large":
        request.getfixturevalue("large")

    def read(cells, name="x", repeats=None, **reading):
        filler = cells[:1] * (repeats or 0) + cells * (0 if repeats else 150)
        padding = filler if request.param == "large" else []
        rows = [*padding[: len(padding) // 2], *cells, *padding[len(padding) // 2 :]]
        table = opened(f"n;{name}\n" + "".join(f"{k};{c}\n" for k, c in enumerate(rows)), **reading)
        return contents(table)[name][len(padding) // 2 :][: len(cells)]

    return read


def days(*moment):
    return (datetime(*moment, *[1] * (3 - len(moment))) - datetime(1970, 1, 1)) / timedelta(1)


MONTHS = [(2020 + k // 12, k % 12 + 1) for k in range(8, 20)]
DAYS = [date(2024, 3, 4) + timedelta(3 * k) for k in range(20)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["952", "1.098", "1.300"], [952, 1098, 1300]),
        (["952 €", "1.098 €"], [952, 1098]),
        (["952", "1,098"], [952, 1098]),
        (["2", "1.098", "3.125"], [2, 1.098, 3.125]),
        (["1952", "1.098"], [1952, 1.098]),
        (["750000", "1.2 million", "1.08 Million"], [750_000, 1_200_000, 1_080_000]),
        (["840K", "1.01M", "12"], [840_000, 1_010_000, 12]),
        (["$1.4B", "($2M)", "$300k"], [1.4e9, -2e6, 3e5]),
        (["8,73M", "12,5M", "900K"], [8_730_000, 12_500_000, 900_000]),
        (["1,5 Mio. €", "2 Mrd. €"], [1.5e6, 2e9]),
        (["1,5 Millionen", "2 Milliarden"], [1.5e6, 2e9]),
        (["1.234", "2.345", "999"], [1.234, 2.345, 999]),
        (["EU", "NA", "APAC"] * 4 + ["Other"], ["EU", "NA", "APAC"] * 4 + ["Other"]),
        (["4K", "8K", "4K"], ["4K", "8K", "4K"]),
        ([f"{k / 4}kg" for k in range(1, 20)], [k / 4 for k in range(1, 20)]),
        ([f"{k}m²" for k in range(80, 99)], list(range(80, 99))),
        ([f"{k / 4}m" for k in range(1, 20)], [k / 4 for k in range(1, 20)]),
        (
            [f"{k}{s}" for k in range(20) for s in "AC"],
            [f"{k}{s}" for k in range(20) for s in "AC"],
        ),
        ([f"{k}th" for k in range(4, 20)], [f"{k}th" for k in range(4, 20)]),
        (["1", ":", "***", "..", "2", ":", ":"], [1, None, None, None, 2, None, None]),
        (["EU", "NA", "APAC", ""], ["EU", "NA", "APAC", None]),
        (["male", "NA", "female"], ["male", None, "female"]),
        (["-1:30:00", "25:00:00"], [-90, 1500]),
        (["09:00 EST", "13:30 CEST"], [14 / 24, 11.5 / 24]),
    ],
)
def test_numbers_and_codes(column, cells, values):
    assert column(cells) == values


@pytest.mark.parametrize(
    "cells",
    [
        [f"{floor}B" for floor in range(1, 16)] * 3,
        [f"{months}M" for months in (*range(1, 13), 18, 24)] * 3,
        ["800m", "1500m", "5k", "10k", "400m", "200m", "3000m", "100m"],
        ["512B", "1.2K", "3.4M", "88B", "7.5K", "2.1M"],
    ],
)
def test_letters_that_are_no_multiples(column, cells):
    assert column(cells) == cells


def test_plain_thousands_hold_beside_decimal_points(tmp_path):
    sizes = [952, 1098, 870, 1240, 990, 1105, 760, 1320]
    rows = "".join(f"{size:_},{k % 3}.5,{size / 10}\n" for k, size in enumerate(sizes))
    (tmp_path / "t.csv").write_text("x,z,y\n" + rows.replace("_", "."))
    (tmp_path / "new.csv").write_text("x,z\n1.500,1.5\n")
    model = lw.fit(tmp_path / "t.csv", "y", ["x", "z"])
    assert model.predict(tmp_path / "new.csv") == pytest.approx([150])


@pytest.mark.parametrize("length", [40, 100, 300])
def test_daily_dates_with_the_year_first(column, opened, contents, length):
    dates = [date(2024, 1, 1) + timedelta(k) for k in range(length)]
    cells = [day.strftime("%y/%m/%d") for day in dates]
    assert column(cells) == [days(*day.timetuple()[:3]) for day in dates]
    known = opened("n;x\n" + "".join(f"1;{cell}\n" for cell in cells)).columns["x"]
    assert contents(open_pairs(["x=24/05/13"], Reading(), [known]))["x"] == [days(2024, 5, 13)]


@pytest.mark.usefixtures("large")
@pytest.mark.parametrize("length", [40, 101, 300, 303])
def test_a_step_that_the_sample_does_not_show(opened, contents, length):
    dates = [date(2024, 1, 1) + timedelta(k // 100) for k in range(100 * length)]
    table = opened("x,y\n" + "".join(f"{day:%y/%m/%d},1\n" for day in dates))
    assert contents(table)["x"][-1] == days(2024, 1, 1) + length - 1


@pytest.mark.parametrize(("day", "month"), [(31, 12), (28, 2), (1, 1)])
def test_a_date_that_ends_or_starts_each_year(column, day, month):
    cells = [f"{day:02}/{month:02}/{year}" for year in range(11, 22)]
    assert column(cells) == [days(2000 + year, month, day) for year in range(11, 22)]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("week", range(202401, 202413)),
        ("odometer", range(201001, 201011)),
        ("time_ms", [190512, 200103, 201005]),
    ],
)
def test_counts_that_could_be_months(column, name, cells):
    assert column(list(cells), name) == list(cells)


def test_dates_in_digits_after_many_blanks(column):
    cells = ["missing"] * 25 + [day.strftime("%Y%m%d") for day in DAYS]
    assert column(cells)[25] == days(2024, 3, 4)


def test_a_rare_month_among_quarters(column):
    cells = ["2000/4", "2001/1", "2001/7"]
    assert column(cells, repeats=4_000) == [days(2000, 4), days(2001, 1), days(2001, 7)]


def test_years_above_quarters_are_not_pooled(column):
    years = range(2000, 2010)
    with pytest.raises(LeastwrongError, match="second table"):
        column([*years, *(f"{year} Q{quarter}" for year in years for quarter in (1, 2, 3, 4))])


def test_a_rare_cell_is_read_with_the_rest(column):
    assert column(["952", "1.098"], repeats=4_000) == [952, 1098]
    assert column(["1.098", "952"], repeats=4_000) == [1098, 952]
    assert column(["750000", "1.2 million"], repeats=4_000) == [750_000, 1_200_000]


@pytest.mark.parametrize(
    "form", ["%Y%m", "%m.%Y", "%Y.%m", "%Y %b", "%Y/%-m", "%YM%m", "%Y%m01", "%Y%m01T000000"]
)
def test_months(column, form):
    cells = [date(*month, 1).strftime(form).upper() for month in MONTHS]
    assert column(cells) == [days(*month) for month in MONTHS]


@pytest.mark.parametrize("form", ["%Y%m%d", "%y/%m/%d", "%d/%m/%y", "%m-%d-%y", "%Y%m%d%H"])
def test_days(column, form):
    assert column([day.strftime(form) for day in DAYS]) == [days(*d.timetuple()[:3]) for d in DAYS]


@pytest.mark.parametrize(
    ("cells", "moments"),
    [
        (["2024041623", "2024041700"] * 2 + ["2024041701", "2024041702"], [(2024, 4, 16, 23)]),
        (["2023/3", "2023/4", "2024/1"], [(2023, 7), (2023, 10), (2024, 1)]),
        (["2023-T3", "2023-T4"], [(2023, 7), (2023, 10)]),
        (["3Q2023", "4Q2023"], [(2023, 7), (2023, 10)]),
        (["2024-04-16T05", "2024-04-16T06"], [(2024, 4, 16, 5), (2024, 4, 16, 6)]),
        (["Mär 2020", "Mai 2020", "Okt 2020"], [(2020, 3), (2020, 5), (2020, 10)]),
        (["févr. 2020", "août 2020", "déc. 2020"], [(2020, 2), (2020, 8), (2020, 12)]),
        (["3 de enero de 2020", "9 de abril de 2020"], [(2020, 1, 3), (2020, 4, 9)]),
        (["3. März 2020", "17. Oktober 2020"], [(2020, 3, 3), (2020, 10, 17)]),
        (["gen 2021", "mag 2021", "ott 2021"], [(2021, 1), (2021, 5), (2021, 10)]),
        (["2024-01-05 09:00 EST", "2024-07-05 09:00 EDT"], [(2024, 1, 5, 14), (2024, 7, 5, 13)]),
    ],
)
def test_other_dates(column, opened, contents, cells, moments):
    wanted = pytest.approx([days(*moment) for moment in moments], rel=0, abs=1e-9)
    assert column(cells)[: len(moments)] == wanted
    known = opened("n;x\n" + "".join(f"1;{cell}\n" for cell in cells)).columns["x"]
    new = open_pairs([f"x={cell}" for cell in cells[: len(moments)]], Reading(), [known])
    assert contents(new)["x"] == wanted


@pytest.mark.parametrize(
    ("cells", "option", "reading", "first"),
    [
        (["100", "1.500", "85.125"], "--decimal", {"decimal": "."}, 100),
        ([f"24/03/{day:02}" for day in range(4, 12)], "--dates ymd", {"dates": "ymd"}, 19786),
    ],
)
def test_two_coherent_readings_are_refused(column, cells, option, reading, first):
    with pytest.raises(LeastwrongError, match=option):
        column(cells)
    assert column(cells, **reading)[0] == first


def test_missing_none_keeps_words_as_typed(column):
    assert column(["low", "NA", "-", "null", ""], missing=("none",)) == [
        "low",
        "NA",
        "-",
        "null",
        None,
    ]
    assert column(["EU", "NA", "APAC"], missing=("NA",)) == ["EU", None, "APAC"]


HONEST = {
    "years": lambda draw, n: draw.integers(1990, 2024, n),
    "years in order": lambda draw, n: 1990 + np.arange(n) % 34,
    "prices": lambda draw, n: [f"{value:.4f}" for value in 12.2019 + draw.integers(-9, 9, n) / 1e4],
    "wide prices": lambda draw, n: [f"{k}.2019" for k in draw.integers(1, 40, n)],
    "five digits": lambda draw, n: draw.integers(19_000, 21_000, n),
    "six digits": lambda draw, n: draw.integers(200_000, 203_000, n),
    "counter": lambda draw, n: 202_095 + np.arange(n),
    "eight digits": lambda draw, n: draw.integers(20_100_000, 20_250_000, n),
    "small counts": lambda draw, n: draw.poisson(2, n),
    "skewed": lambda draw, n: np.ceil(draw.lognormal(3, 2, n)).astype(int),
    "both signs": lambda draw, n: draw.normal(size=n).round(2),
    "doubling": lambda draw, n: 2 ** (np.arange(n) % 40),
}


@pytest.mark.parametrize("kind", HONEST)
@pytest.mark.parametrize("rows", [8, 20, 100, 3_000])
def test_honest_columns_are_no_dates_or_totals(opened, contents, kind, rows):
    for seed in range(8):
        draw = np.random.default_rng(seed)
        x, y = HONEST[kind](draw, rows), HONEST[kind](draw, rows)
        table = opened("shop,x,y\n" + "".join(f"s{k},{x[k]},{y[k]}\n" for k in range(rows)))
        assert contents(table, ["x"]) == {"x": list(map(float, x))}


def test_levels_that_only_look_alike_are_one():
    spellings = [
        "Zürich",
        "Zu\u0308rich",
        "Zürich\u200b",
        "\ufeffZürich",
        "Ｚürich",
        "Bern",
        "Be\xadrn",
    ]
    model = lw.fit(pd.DataFrame({"town": spellings * 2, "y": range(14)}), "y", "town")
    assert len(model.coefficients) == 1


def test_a_refusal_quotes_the_cell_at_fault(tmp_path):
    cells = ["304", "17", *["n.k.", "tbc", "soon", "<1"] * 3]
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"1,{cell}\n" for cell in cells))
    with pytest.raises(LeastwrongError, match=r"'n\.k\.' in line 4 .* --missing 'n\.k\.'"):
        lw.fit(tmp_path / "t.csv", "y")
