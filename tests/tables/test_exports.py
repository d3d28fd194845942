"""Files as agencies, shops and programs export them."""

import bz2
import gzip
import io
import json
import lzma
import shutil
import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import leastwrong as lw
from leastwrong.errors import LeastwrongError
from leastwrong.tables.column import Reading
from leastwrong.tables.files import open_files
from leastwrong.tables.frames import open_frame

TABLE = {"x": [1.5, 2, 3, 4], "shop": ["café", "west", "café", "east"], "y": [10, 20, 35, 41]}
FRAME = pd.DataFrame(TABLE)
CSV = FRAME.to_csv(index=False).encode()


def zipped(**members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return stream.getvalue()


def written(write, **options):
    write(stream := io.BytesIO(), **options)
    return stream.getvalue()


FORMATS = {
    "zip": lambda: zipped(t_csv=CSV, README_txt="Hello"),
    "zip of a folder": lambda: zipped(**{"_/t_csv": CSV}),
    "bz2": lambda: bz2.compress(CSV),
    "xz": lambda: lzma.compress(CSV),
    "zstd": lambda: pa.compress(CSV, "zstd", asbytes=True),
    "json lines": lambda: FRAME.to_json(orient="records", lines=True).encode(),
    "json": lambda: json.dumps(FRAME.to_dict("records"), indent=1).encode("utf-8-sig"),
    "packed json": lambda: gzip.compress(FRAME.to_json(orient="records").encode()),
    "feather": lambda: written(FRAME.to_feather),
    "packed parquet": lambda: zipped(t_parquet=written(FRAME.to_parquet)),
    "packed workbook": lambda: zipped(t_xlsx=written(FRAME.to_excel, index=False)),
}


@pytest.mark.parametrize("form", FORMATS)
def test_formats(opened, contents, form):
    content = FORMATS[form]()
    assert contents(opened(content)) == TABLE
    assert lw.fit(io.BytesIO(content), "y").to_dict() == lw.fit(TABLE, "y").to_dict()
    with pytest.raises(LeastwrongError, match=r"damaged|not a list of records"):
        contents(opened(content[:-7]))


def test_open_files_are_tables(tmp_path):
    (tmp_path / "t.csv").write_bytes(CSV)
    model = lw.fit(io.StringIO(CSV.decode()), "y", "x")
    with (tmp_path / "t.csv").open(encoding="utf-8") as text:
        np.testing.assert_array_equal(model.predict(text), lw.fit(TABLE, "y", "x").predict(TABLE))


def test_an_open_file_is_decoded_by_its_owner():
    model = lw.fit(io.StringIO(CSV.decode()), "y", "shop", encoding="latin-1")
    assert model.coefficients == lw.fit(TABLE, "y", "shop").coefficients
    with pytest.raises(LeastwrongError, match="not all utf-8 text"):
        lw.fit(io.TextIOWrapper(io.BytesIO(CSV.decode().encode("latin-1")), "utf-8"), "y")


def test_nan_as_python_writes_it_in_json(opened, contents):
    records = [{"x": 1.5, "name": "a NaN"}, {"x": float("nan"), "name": "b"}]
    read = contents(opened("\n".join(map(json.dumps, records))))
    assert read == {"x": [1.5, None], "name": ["a NaN", "b"]}


def test_a_named_range_index_in_parquet(opened, contents):
    frame = FRAME.set_axis(pd.RangeIndex(2000, 2020, 5, name="year"))
    read = contents(opened(written(frame.to_parquet)))
    assert read == {"year": [2000, 2005, 2010, 2015], **TABLE}


def test_an_archive_of_several_tables_is_refused(opened):
    with pytest.raises(LeastwrongError, match=r"'train\.csv' and 'test\.csv'"):
        opened(zipped(train_csv=CSV, test_csv=CSV))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(("ending", "first"), [("\r", "a"), ("\n", '"a\rb"'), ("\n", "a")])
@pytest.mark.parametrize("offset", [65_534, 65_535, 65_536, 200_000])
def test_a_late_accent(opened, contents, encoding, ending, first, offset):
    text = f"x,s{ending}1,{first}{ending}"
    text += f"2,b{ending}" * ((offset - len(text)) // 4 - 2) + "3,"
    text += "c" * (offset - len(text)) + f"é{ending}4,Genève{ending}"
    assert contents(opened(text.encode(encoding)))["s"][-1] == "Genève"


def test_a_character_across_the_end_of_the_head(opened, contents):
    text = "s,x\n" + "日本語,1\n" * 9_000
    for padding in ("", " ", "  "):
        assert set(contents(opened(padding + text))["s"]) == {"日本語"}


ROWS = "".join(f"2024-01-{day:02},{day},{day * day}\n" for day in range(1, 13))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Price,Close,Volume\nTicker,ZZZ,ZZZ\nDate,,\n" + ROWS, ["Date", "Close", "Volume"]),
        ("day,a,b\nwhen,degrees,millimetres\n---,---,---\n" + ROWS, ["day", "a", "b"]),
        ("Price,Close,Volume\nTicker,7203.T,0700.HK\nDate,,\n" + ROWS, ["Date", "Close", "Volume"]),
        ("day,a,b\n,2020=100,in (%)\n" + ROWS, ["day", "a", "b"]),
        (
            "Title,a,b\nCDID,D7G7,MGSX\nPreUnit,,£\nUnit,%,m\nRelease date,15-01-2025,15-01-2025\n"
            "Next release,9 May 2025,9 May 2025\nImportant notes,,\n" + ROWS,
            ["Title", "a", "b"],
        ),
        (
            "Libellé,a,b\nidBank,00175,00176\nMise à jour,15/01/2025,\nPériode,,\n" + ROWS,
            ["Période", "a", "b"],
        ),
        (
            "Region,North,,\n,a,b,c\n" + ROWS.replace("2024-", "1,2024-"),
            ["column 1", "a", "b", "c"],
        ),
        (",a,b\n,in (%),in (%)\n" + ROWS, ["column 1", "a", "b"]),
        ("day,Sales,\n,net,gross\n" + ROWS, ["day", "Sales net", "Sales gross"]),
        ("Price,Close,Close\nTicker,A,B\nDate,,\n" + ROWS, ["Date", "Close A", "Close B"]),
        ("day  a  b\n     mm  hours\n" + ROWS.replace(",", "  "), ["day", "a", "b"]),
        ("day,a,b\n" + ROWS + "\nNotes\n" + ",Source,see the leaflet\n" * 200, ["day", "a", "b"]),
        (
            "day,a,b\n" + ROWS + "\n" + "A sentence, with 1 or 2 commas, in it.\n" * 90,
            ["day", "a", "b"],
        ),
        ("day,a,b\n" + ROWS + "This line is one of many notes\n" * 60, ["day", "a", "b"]),
    ],
)
def test_rows_above_and_below_the_data(opened, contents, text, names):
    read = contents(opened(text))
    assert (list(read), read[names[-1]]) == (names, [day * day for day in range(1, 13)])


@pytest.mark.usefixtures("large")
def test_a_second_table_in_the_sample_of_a_large_file(opened, contents):
    with pytest.raises(LeastwrongError, match="second table starts in line 6003 "):
        contents(opened("day,a,b\n" + ROWS * 500 + "\nAnnual\nyear,a,b\n2024,1,2\n2025,1,2\n"))


@pytest.mark.parametrize("repeats", [1, 500])
@pytest.mark.parametrize(
    "second",
    [
        "\nYearly figures\nday,a,b\n2024,1,2\n",
        "Yearly figures,,\nday,a,b\n2024,1,2\n",
        "\nyear,total\n" + "2024,1\n" * 50,
        "\n Annual, in full\n\n,a,b,c\n2024,1,2,3\n".replace(", in", " in"),
    ],
)
def test_a_second_table_is_called_that(opened, contents, second, repeats):
    line = 2 + 12 * repeats + second.startswith("\n")
    with pytest.raises(LeastwrongError, match=f"second table starts in line {line} "):
        contents(opened("day,a,b\n" + ROWS * repeats + second))


@pytest.mark.parametrize("repeats", [1, 3_000])
@pytest.mark.parametrize(
    "rows",
    [
        '"Deluxe stand,6,32\ncable,7,38\nscreen 32",12,59\n',
        '",6,32\n",7,38\n',
        '"Big box,6,32\n' + "cable,7,38\n" * 50 + '",12,59\n',
    ],
)
def test_a_stray_quote_swallows_no_rows(opened, contents, rows, repeats):
    text = "item,weight,cost\n" + "cable,3,19\n" * repeats + rows + "cable,4,24\n" * 9
    with pytest.raises(LeastwrongError, match=f"quote opens in line {2 + repeats} "):
        contents(opened(text))


def test_a_cell_of_several_lines_is_still_a_cell(opened, contents):
    text = 'id,address,y\n1,"12, High St\nFlat 3, Leeds\nLS1, UK",5\n2,"x, y\nz, w",6\n'
    assert contents(opened(text))["y"] == [5, 6]


def test_a_name_not_found_mentions_the_encoding(tmp_path):
    (tmp_path / "t.csv").write_bytes("площадь;цена\n1;2\n3;5\n".encode("cp1251"))
    with pytest.raises(LeastwrongError, match=r"no column 'цена'.*--encoding"):
        lw.fit(tmp_path / "t.csv", "цена")


def sheet_of(rows, merges=(), formats=None, epoch=None):
    book = openpyxl.Workbook()
    book.epoch = epoch or book.epoch
    for row in rows:
        book.active.append(row)
    for cells in merges:
        book.active.merge_cells(cells)
    for letter, form in (formats or {}).items():
        for cell in book.active[letter][1:]:
            cell.number_format = form
    return written(book.save)


MERGES = ["A1:D1", "A2:A3", "B2:C2", "D2:D3", "A4:A5", "D4:D5"]
MERGED = [
    ["Takings"],
    ["Region", "Sales", None, "Staff"],
    [None, "2023", "plan"],
    ["North", 1, 2, 7],
    [None, 3, 4],
    ["South", 5, 9, 8],
]


def test_a_number_merged_across_columns_is_not_repeated(opened, contents):
    rows = [["shop", "x", "y"], ["a", 1, 2], ["b", 3, None], ["c", 5, 6]]
    assert contents(opened(sheet_of(rows, ["B3:C3"])))["y"] == [2, None, 6]


def test_two_levels_of_names_from_pandas(opened):
    summary = FRAME[["x", "y"]].groupby(FRAME.index // 2).agg(["mean", "max"])
    assert list(opened(written(summary.to_excel)).columns)[1:] == [
        "x mean",
        "x max",
        "y mean",
        "y max",
    ]


def test_merged_cells_and_a_header_of_two_rows(opened, contents):
    assert contents(opened(sheet_of(MERGED, MERGES))) == {
        "Region": ["North", "North", "South"],
        "Sales 2023": [1, 3, 5],
        "Sales plan": [2, 4, 9],
        "Staff": [7, 7, 8],
    }


@pytest.mark.parametrize("form", ["xls", "ods"])
def test_merged_cells_in_other_workbooks(opened, contents, tmp_path, form):
    if not (office := shutil.which("soffice")):
        pytest.skip("LibreOffice is not installed")
    (tmp_path / "t.xlsx").write_bytes(content := sheet_of(MERGED, MERGES))
    profile = f"-env:UserInstallation={tmp_path.as_uri()}/profile"
    command = [office, profile, "--headless", "--convert-to", form, "t.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert contents(opened((tmp_path / f"t.{form}").read_bytes())) == contents(opened(content))


@pytest.mark.parametrize("epoch", [None, CALENDAR_MAC_1904])
def test_durations_and_times(opened, contents, epoch):
    rows = [["took", "at"], [25 / 24, 0.75], [-1.5 / 24, 0.25], [3 / 24, 0.5]]
    read = contents(opened(sheet_of(rows, (), {"A": "[h]:mm", "B": "h:mm"}, epoch)))
    assert read == {"took": [1500, -90, 180], "at": [0.75, 0.25, 0.5]}


def test_a_sheets_numbers_are_never_thousands(opened, contents):
    assert contents(opened(sheet_of([["x"], [952], [1.098]]))) == {"x": [952, 1.098]}


def test_a_new_kind_of_error_is_a_blank_and_nothing_is_printed(tmp_path):
    book = zipfile.ZipFile(io.BytesIO(sheet_of([["x", "y"], [1, 2], [2, "#REF!"], [3, 7], [4, 8]])))
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as archive:
        for name in book.namelist():
            archive.writestr(name, book.read(name).replace(b"#REF!", b"#SPILL!"))
    command = [sys.executable, "-Walways", "-m", "leastwrong", "fit", "t.xlsx", "-y", "y", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.stderr, json.loads(done.stdout)["rows"]) == ("", 3)


@pytest.mark.parametrize("is_large", [False, True])
def test_partition_folders_are_columns(request, tmp_path, is_large):
    if is_large:
        request.getfixturevalue("large")
    draw = np.random.default_rng(0)
    frame = pd.DataFrame({"x": draw.normal(size=900), "year": draw.integers(2020, 2024, 900)})
    frame["area"] = draw.choice(["west", "São Paulo/SP", None], 900)
    frame["y"] = frame.x + frame.year + 50 * (frame.area == "west") + draw.normal(size=900)
    pq.write_to_dataset(pa.Table.from_pandas(frame), tmp_path, ["area", "year"])
    model, wanted = lw.fit(tmp_path, "y"), lw.fit(frame, "y")
    assert model.coefficients == pytest.approx(wanted.coefficients)
    assert model.score(str(tmp_path / "area=west" / "*" / "*.parquet")).rmse < 1.2


def test_an_index_is_a_column_only_with_a_name_or_dates(tmp_path):
    frame = pd.DataFrame({"x": [3.0, 1, 4, 1, 5, 9], "y": [2.0, 7, 1, 8, 2, 8]})
    days = pd.date_range("2024-01-01", periods=6)
    for index, features in (
        (pd.Index([9, 4, 7, 1, 0, 3]), ["x"]),
        (pd.Index([9, 4, 7, 1, 0, 3], name="age"), ["age", "x"]),
        (days, ["date", "x"]),
        (days.to_period("D").rename("day"), ["day", "x"]),
    ):
        indexed = frame.set_axis(index)
        indexed.to_parquet(tmp_path / "t.parquet")
        model = lw.fit(indexed, "y")
        for same in (tmp_path / "t.parquet", dd.from_pandas(indexed, 2, sort=False)):
            assert lw.fit(same, "y").coefficients == pytest.approx(model.coefficients)
        assert model.features == features
        assert lw.rmse(frame.y, model.predict(indexed)) == pytest.approx(model.rmse)
        assert lw.fit(indexed[["x"]], indexed.y).features == ["x"]
    dated = lw.fit(frame.set_axis(days), "y")
    assert dated.predict(frame.set_axis(days).iloc[2]) == dated.predict(frame.set_axis(days))[2:3]


def periods(*arguments):
    frame = pd.DataFrame({"c": pd.period_range(*arguments[:1], periods=2, freq=arguments[1])})
    return pa.Table.from_pandas(frame)["c"]


ODD = {
    "zone": lambda: (
        pa.array(
            [datetime(1970, 1, day, tzinfo=UTC) for day in (2, 3)], pa.timestamp("us", "+05:30")
        ),
        [1, 2],
    ),
    "decimal": lambda: (
        pa.array([Decimal("0.1"), Decimal(10**70)], pa.decimal256(76, 3)),
        [0.1, 1e70],
    ),
    "months": lambda: (periods("1970-02", "M"), [31, 59]),
    "quarters": lambda: (periods("1970-04", "Q"), [90, 181]),
    "weeks": lambda: (periods("1970-01-05", "W"), [4, 11]),
}


@pytest.mark.parametrize("kind", ODD)
@pytest.mark.parametrize("form", ["parquet", "arrow", "pandas", "pandas on arrow"])
def test_odd_types_are_read_and_never_matter_unused(contents, tmp_path, capfd, kind, form):
    cells, values = ODD[kind]()
    table = pa.table({"x": [1, 2], "odd": cells})
    if form == "parquet":
        pq.write_table(table, tmp_path / "t.parquet")
        opened = open_files([tmp_path / "t.parquet"], Reading())
    else:
        mapper = pd.ArrowDtype if form == "pandas on arrow" else None
        opened = open_frame(table if form == "arrow" else table.to_pandas(types_mapper=mapper))
    assert contents(opened) == {"x": [1, 2], "odd": values}
    assert not capfd.readouterr().err


def test_other_odd_columns_never_matter_unused(contents):
    odd = {"nan": [Decimal("NaN"), Decimal(1)], "lists": [[1], [2, 3]], "things": [object(), {}]}
    assert contents(open_frame(pd.DataFrame({"x": [1, 2], **odd})), ["x", "nan"]) == {
        "x": [1, 2],
        "nan": [None, 1],
    }
    assert (
        lw.fit(pl.DataFrame({"x": [1, 2, 4], "y": [1, 2, 3], "z": [[1]] * 3}), "y", "x").rows == 3
    )


def test_a_faulty_first_row_to_predict_keeps_its_place(tmp_path):
    (tmp_path / "new.csv").write_text("x,shop\nsoon,west\n2,west\n3,east\n4,west\n")
    assert len(lw.fit(TABLE, "y", ["x", "shop"]).predict(tmp_path / "new.csv")) == 4
