import csv
import io
import os
import sys
from datetime import date, datetime

import openpyxl
import pandas as pd
import polars as pl
import pytest

from leastwrong.errors import LeastwrongError
from leastwrong.tables import writing
from leastwrong.tables.writing import write_table

FRAME = pl.DataFrame({"s": ["a,b", "é"], "v": [0.1 + 0.2, -1e-300]})
ENDINGS = ["csv", "tsv", "csv.gz", "parquet", "xlsx"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_formats(tmp_path, ending):
    write_table([FRAME, FRAME], path := tmp_path / f"out.{ending}")
    if ending == "parquet":
        read = pd.read_parquet(path)
    elif ending == "xlsx":
        read = pd.read_excel(path, engine="openpyxl")
    else:  # the benchmarks' peers need pandas 2, whose own parser drops the last digit
        read = pd.read_csv(path, sep="\t" if ending == "tsv" else ",", converters={"v": float})
    assert read["s"].tolist() == ["a,b", "é"] * 2
    exactness = 1e-15 if ending == "xlsx" else 0  # a sheet holds 16 digits
    assert read["v"].tolist() == pytest.approx([0.1 + 0.2, -1e-300] * 2, rel=exactness, abs=0)


def test_csv_text_never_runs(capsys):
    risky = ["=1+1", "@SUM(A1)", "-1+2", "+A1", " =x", "\tx", "-inf"]
    safe = ["-3", "-1,5", "-$3", "-5%", "-", "007", "a=b", ""]
    write_table([pl.DataFrame({"=h": risky + safe, "v": float("nan")})], None)
    out = capsys.readouterr().out
    expected = [["'=h", "v"], *([f"'{c}", ""] for c in risky), *([c, ""] for c in safe)]
    assert list(csv.reader(io.StringIO(out))) == expected
    assert out.endswith("\n,\n")


def test_sheet_cells_have_the_right_types(tmp_path):
    cells = {
        "=a": "=1+1",
        "b": "007",
        "c": "-1.5",
        "d": "1234567890123456789",
        "e": date(2024, 1, 2),
    }
    write_table([pl.DataFrame(cells)], path := tmp_path / "out.xlsx")
    header, row = openpyxl.load_workbook(path).active.rows
    assert [cell.value for cell in row] == ["=1+1", "007", -1.5, cells["d"], datetime(2024, 1, 2)]
    assert header[0].data_type == row[0].data_type == "s"


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("failure", [LeastwrongError, KeyboardInterrupt])
def test_a_failure_midway_leaves_the_old_file(tmp_path, ending, failure):
    def frames():
        yield FRAME
        raise failure("late")

    (path := tmp_path / f"out.{ending}").write_text("old")
    with pytest.raises(failure, match="late"):
        write_table(frames(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_full_disk(tmp_path, ending):
    (path := tmp_path / f"out.{ending}").symlink_to("/dev/full")
    with pytest.raises(LeastwrongError, match="no space"):
        write_table([pl.DataFrame({"n": range(5000)})], path)


def test_a_closed_pipe(monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with io.TextIOWrapper(io.FileIO(writer, "w")) as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        with pytest.raises(BrokenPipeError):
            write_table([FRAME], None)


def test_what_a_format_cannot_hold_is_refused(tmp_path, monkeypatch):
    with pytest.raises(LeastwrongError, match=r"\.xlsx"):
        write_table([FRAME], tmp_path / "out.ods")
    monkeypatch.setattr(writing, "SHEET_ROWS", 4)
    with pytest.raises(LeastwrongError, match="at most 4 rows"):
        write_table([FRAME, FRAME], tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())
