import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from leastwrong.errors import LeastwrongError, RowError
from leastwrong.tables.column import Column
from leastwrong.tables.frames import frame_batch, open_frame

GIVEN = {
    "n": [1, None, 3],
    "money": [Decimal("0.1"), None, Decimal("2.5")],
    "ok": [True, None, False],
    "day": [date(1970, 1, 2), None, date(1969, 12, 31)],
    "at": [datetime(1970, 1, 1, 6, tzinfo=UTC), None, datetime(1970, 1, 2, tzinfo=UTC)],
    "took": [timedelta(hours=12), None, timedelta(2)],
    "shop": ["a", None, "b"],
    "typed": ["13/01/1970", None, "01/02/1970"],
}
READ = {
    "n": [1, None, 3],
    "money": [0.1, None, 2.5],
    "ok": [1, None, 0],
    "day": [1, None, -1],
    "at": [0.25, None, 1],
    "took": [0.5, None, 2],
    "shop": ["a", None, "b"],
    "typed": [12, None, 31],
}
MAKERS = {
    "dict": dict,
    "records": lambda columns: pa.table(columns).to_pylist(),
    "pandas": pd.DataFrame,
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
}


@pytest.mark.parametrize("maker", MAKERS)
def test_every_kind_of_frame_reads_alike(contents, maker):
    table = open_frame(MAKERS[maker](GIVEN))
    assert contents(table) == READ
    assert [table.columns[name].kind for name in ("ok", "at", "took")] == ["flag", "date", "number"]


@pytest.mark.parametrize("maker", [pd.DataFrame, pl.DataFrame, dict])
def test_numbers_are_neither_copied_nor_checked(maker):
    frame = maker({"x": np.array([1, np.inf, -999], np.float32), "s": ["a", "b", "c"]})
    table = open_frame(frame)
    [batch] = table.batches(["x"])
    assert np.shares_memory(batch["x"], np.asarray(frame["x"]))
    assert batch["x"].tolist() == [1, np.inf, -999]
    assert table.columns["x"].single


def test_numeric_pandas_does_not_load_polars():
    code = (
        "import sys, pandas; from leastwrong.tables.frames import open_frame;"
        "list(open_frame(pandas.DataFrame([[1, 2.5]])).batches(['0', '1']));"
        "sys.exit('polars' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_names_scalars_and_categories(contents):
    assert list(open_frame(pd.DataFrame([[1, 2, 3]], columns=[0, "a", "a"])).columns) == [
        "0",
        "a",
        "a (2)",
    ]
    assert contents(open_frame({"x": [1, 2], "s": "west"})) == {"x": [1, 2], "s": ["west"] * 2}
    assert contents(open_frame(pd.DataFrame({"c": pd.Categorical([7, None])}))) == {
        "c": ["7", None]
    }


def test_known_columns(contents):
    known = [Column("Zip", "category"), Column("x", missing=(-200.0,))]
    table = open_frame({"zip": [7.0, 8.0, None], "x": ["1", "oops", "-200"]}, known, lenient=True)
    assert contents(table) == {"Zip": ["7", "8", None], "x": [1, None, None]}
    assert next(table.batches(["x"])).unreadable == {"x": {1: "oops"}}


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        ({"x": [1, 2], "y": [1]}, "'y' is not a plain list of 2"),
        ({"x": ["1", "2", "3O"]}, r"'3O' in row 3 \(index 2\)"),
        ({}, "no columns"),
        (object(), "Cannot read a table"),
    ],
)
def test_refusals(contents, frame, words):
    with pytest.raises(LeastwrongError, match=words):
        contents(open_frame(frame))


def test_partitions_follow_the_judged_columns():
    columns = [Column("x", decimal=","), Column("g", "category")]
    batch = frame_batch(pd.DataFrame({"g": [1, 2], "x": ["1.234", "2,5"]}), columns, 10)
    assert (batch.start, batch["x"].tolist(), batch["g"].labels) == (10, [1234, 2.5], ("1", "2"))
    with pytest.raises(RowError, match="row 12"):
        frame_batch(pd.DataFrame({"g": [1, 2], "x": ["1", "x"]}), columns, 10)
