"""Spreadsheets and Parquet, written by other libraries than the ones that read them."""

import io
from datetime import date, datetime, time
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt

from leastwrong.errors import LeastwrongError
from leastwrong.tables.batch import stack
from leastwrong.tables.formats import sheets


def workbook(**pages):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in pages.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def test_a_sheet_keeps_its_digits_dates_and_rows(opened, contents):
    rows = [
        [],
        [None, "Takings"],
        [None, "x", "when", "at", "ok", "code"],
        [None, 1 / 3, datetime(1970, 1, 2, 12), time(18), True, "007"],
        [None, 1.25e-12, date(1970, 1, 3), time(6), False, "a"],
        [None, "#DIV/0!", None, None, None, "b"],
        [None, "Total", None, None, None, None],
    ]
    table = opened(workbook(cover=[["Hello"]], data=rows, spare=[]))
    assert contents(table) == {
        "x": [1 / 3, 1.25e-12, None],
        "when": [1.5, 2, None],
        "at": [0.75, 0.25, None],
        "ok": [1, 0, None],
        "code": ["007", "a", "b"],
    }
    assert table.locate([0]) == ["row 1 (row 4 of t.csv)"]


@pytest.mark.parametrize("decimal", [None, ","])
def test_number_cells_have_no_spelling(opened, contents, decimal):
    content = workbook(data=[["a", "b"], [1.234, "1,5"], [2.345, 2.125]])
    assert contents(opened(content, decimal=decimal), ["a"]) == {"a": [1.234, 2.345]}
    assert contents(opened(content, decimal=decimal), ["b"]) == {"b": [1.5, 2.125]}


def test_choosing_a_sheet(opened, contents):
    content = workbook(May=[["x", "y"], [1, 2]], June=[["x", "y"], [3, 4]])
    assert contents(opened(content, sheet="june")) == {"x": [3], "y": [4]}
    with pytest.raises(LeastwrongError, match=r"'May' and 'June'\. Choose one with --sheet"):
        opened(content)
    with pytest.raises(LeastwrongError, match="no sheet 'July'"):
        opened(content, sheet="July")
    with pytest.raises(LeastwrongError, match="is empty"):
        opened(workbook(a=[], b=[]))


def test_xls_and_ods(opened, contents):
    book, xls, ods = xlwt.Workbook(), io.BytesIO(), io.BytesIO()
    sheet = book.add_sheet("data")
    sheet.write(0, 0, "x")
    sheet.write(1, 0, 0.1)
    book.save(xls)
    pd.DataFrame({"x": [0.1]}).to_excel(ods, engine="odf", index=False)
    assert contents(opened(xls.getvalue())) == contents(opened(ods.getvalue())) == {"x": [0.1]}
    with pytest.raises(LeastwrongError, match="damaged"):
        opened(xls.getvalue()[:1500])


def test_oversized_workbooks_are_refused(opened, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "x", 1
    book.save(stream := io.BytesIO())
    with pytest.raises(LeastwrongError, match="stray cells"):
        opened(stream.getvalue())
    monkeypatch.setattr(sheets, "MOST_UNPACKED", 10_000)
    with pytest.raises(LeastwrongError, match="unpacks"):
        opened(workbook(data=[["x"]]))


def parquet(columns, **options):
    pq.write_table(pa.table(columns), stream := io.BytesIO(), **options)
    return stream.getvalue()


def test_parquet_types(opened, contents):
    columns = {
        "^f.*$": pa.array([1.5, None], pa.float32()),
        "d": [Decimal("0.1"), None],
        "day": [date(1970, 1, 2), None],
        "ok": [True, None],
        "code": pa.array(["1", "2"]).dictionary_encode(),
        "text": ["$5", "NA"],
        "list": [[1], [2]],
    }
    table = opened(parquet(columns))
    read = contents(table, list(columns)[:-1])
    assert list(read.values()) == [
        [1.5, None],
        [0.1, None],
        [1, None],
        [1, None],
        ["1", "2"],
        [5, None],
    ]
    assert table.columns["^f.*$"].single
    assert next(table.typed_batches(["d"]))[0]["d"][0] == Decimal("0.1")
    with pytest.raises(LeastwrongError, match="holds List"):
        contents(table)
    assert contents(opened(parquet({"x": pa.array([], pa.int8())}))) == {"x": []}


@pytest.mark.usefixtures("large")
def test_large_parquet(opened, contents):
    numbers = list(range(5000))
    table = opened(
        parquet(
            {"n": numbers, "x": [*numbers[:3333], float("inf"), *numbers[3334:]]},
            row_group_size=700,
        )
    )
    assert contents(table, ["n"]) == {"n": numbers}
    parts = table.parts()
    assert len(parts) > 2
    assert sum(part.count() for part in parts) == 5000
    assert stack([b for part in parts for b in part.batches(["n"], 0)])["n"].tolist() == numbers
    with pytest.raises(LeastwrongError, match=r"row 3334 of t\.csv, which is infinite"):
        contents(table)
