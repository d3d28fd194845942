"""Reading in blocks, from many files and in parts: the answer never depends on the sample."""

import gzip
import io
import os
import pickle
import sys
import threading

import polars as pl
import pytest

from leastwrong.errors import LeastwrongError
from leastwrong.tables import progress
from leastwrong.tables.batch import stack
from leastwrong.tables.column import Column, Reading
from leastwrong.tables.files import open_files
from leastwrong.tables.paths import expand
from leastwrong.tables.table import Misjudged

pytestmark = pytest.mark.usefixtures("large")

ROWS = 4000
UNSAMPLED = 2345


def text(usual, odd=None, mark=","):
    cells = [odd if odd is not None and row == UNSAMPLED else usual(row) for row in range(ROWS)]
    return f"n{mark}x\n" + "".join(f"{row}{mark}{cell}\n" for row, cell in enumerate(cells))


SAVED = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "utf-16": lambda text: text.encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
}


@pytest.mark.parametrize("way", SAVED)
def test_blocks_and_parts_give_every_row_once(opened, contents, way):
    labels = [f"a\n{row % 7},é" if row % 3 else "b" for row in range(ROWS)]
    table = opened(SAVED[way]("Title\n" + text(lambda row: f'"{labels[row]}"') + "Total,5\n"))
    assert not table.sampled_whole
    assert table.sample(["n"])["n"].max() > 0.6 * ROWS
    assert table.rows == pytest.approx(ROWS, rel=0.2)
    assert contents(table) == {"n": list(range(ROWS)), "x": labels}
    batches, start = [], 0
    for part in pickle.loads(pickle.dumps(table.parts())):
        batches += part.batches(["n"], start)
        start += part.count()
    assert stack(batches)["n"].tolist() == list(range(ROWS))
    assert all(batch["n"][0] == batch.start for batch in batches)


def test_stray_quotes_across_blocks(opened, contents):
    labels = ['5" pipe' if row % 5 else "a\nb" for row in range(ROWS)]
    table = opened(text(lambda row: labels[row] if row % 5 else '"a\nb"'))
    assert contents(table)["x"] == labels


@pytest.mark.parametrize(
    ("usual", "odd", "first", "value"),
    [
        ("", "7", None, 7),
        ("", "word", None, "word"),
        ("5", "1,5", 5, 1.5),
        ("5", "NA", 5, None),
        ("1,5", "1.234", 1.5, 1234),
        ("1,234", "1,5", 1.234, 1.5),
        ("1.234", "1,5", 1234, 1.5),
        ("01/02/1970", "13/01/1970", 31, 12),
        ("01/02/1970", "01/13/1970", 1, 12),
        ("01/01/1970", "01/13/1970", 0, 12),
        ("yes", "maybe", "yes", "maybe"),
        ("word", "café", "word", "café"),
    ],
)
def test_one_late_cell_counts(opened, contents, usual, odd, first, value):
    cells = contents(opened(text(lambda _: usual, odd, ";").encode("cp1252")))["x"]
    assert (cells[0], cells[UNSAMPLED]) == (first, value)


@pytest.mark.parametrize("odd", ["2O", "inf", "1,2"])
def test_a_late_fault_names_its_line(opened, contents, odd):
    table = opened(text(float, odd))
    with pytest.raises(LeastwrongError, match=f"line {UNSAMPLED + 2} of t.csv"):
        contents(table)
    with pytest.raises(LeastwrongError, match=f"line {UNSAMPLED + 2} of t.csv"):
        [list(part.batches(["x"], 0)) for part in table.parts()]


def test_a_late_currency_is_not_taken_for_the_usual_one(opened, contents):
    with pytest.raises(LeastwrongError, match=f"mixes .* line {UNSAMPLED + 2}"):
        contents(opened(text(lambda row: f"${row}", "€5")))


def test_a_rare_marker_is_found(opened, contents):
    rows = ["-999,-999" if row == UNSAMPLED else f"{row % 9},{row % 7}" for row in range(ROWS)]
    assert contents(opened("a,b\n" + "\n".join(rows)), ["a"])["a"][UNSAMPLED] is None


def test_misjudged_survives_pickling(opened):
    with pytest.raises(Misjudged) as raised:
        [list(part.batches(["x"], 0)) for part in opened(text(lambda _: "", "7")).parts()]
    assert pickle.loads(pickle.dumps(raised.value)).table.columns["x"].kind == "number"


def test_rows_are_located_before_and_after_a_pass(opened, contents):
    table = opened(text(float).replace("\n100,", "\n\n100,"))
    expected = ["row 1 (line 2 of t.csv)", "row 3001 (line 3003 of t.csv)"]
    assert table.locate([0, 3000]) == expected
    contents(table)
    assert table.locate([0, 3000]) == expected
    assert table.notes(["x"]) == ["Skipped 1 empty row."]


def test_typed_batches_stream(opened):
    table = opened(text(lambda row: f"{row:05}", "oops"), [Column("x")], lenient=True)
    pairs = list(table.typed_batches(["x"]))
    assert len(pairs) > 2
    assert pl.concat(typed for typed, _ in pairs)["x"][7] == "00007"
    found = {b.start + at: cell for _, b in pairs for at, cell in b.unreadable.get("x", {}).items()}
    assert found == {UNSAMPLED: "oops"}


def test_many_files_are_matched_by_name(tmp_path, contents):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(b"Y;X;z\n4;3;0\n"))
    pl.DataFrame({"y": [6], "x": [5.0]}).write_parquet(tmp_path / "c.parquet")
    for name, content in {"_SUCCESS": "", "d.csv": "", "README.txt": "Hello"}.items():
        (tmp_path / name).write_text(content)
    table = open_files([tmp_path, tmp_path / "a.*"], Reading())
    assert contents(table, ["x", "y"]) == {"x": [1, 3, 5], "y": [2, 4, 6]}
    assert table.locate([1]) == ["row 2 (line 2 of b.csv.gz)"]
    assert pl.concat(typed for typed, _ in table.typed_batches(["x"])).shape == (3, 3)
    with pytest.raises(LeastwrongError, match=r"no column 'z' in a\.csv"):
        contents(table)
    with pytest.raises(LeastwrongError, match=r"Did you mean .*a\.csv"):
        expand([tmp_path / "a.cvs"])


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_standard_input_can_be_read_twice(monkeypatch, contents, form):
    stream = io.BytesIO()
    getattr(pl.DataFrame({"n": range(ROWS)}), f"write_{form}")(stream)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stream.getvalue())))
    table = open_files(["-"], Reading())
    assert contents(table) == contents(table) == {"n": list(range(ROWS))}


def test_a_named_pipe(tmp_path, contents):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["x\n1\n"], daemon=True).start()
    assert contents(open_files([pipe], Reading())) == {"x": [1]}


def test_the_bar_shows_only_when_asked(monkeypatch, capsys, opened, contents):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    table = opened(text(float))
    contents(table)
    assert not capsys.readouterr().err
    with progress.showing_progress():
        contents(table)
    assert "Reading t.csv" in capsys.readouterr().err


def test_a_late_percentage_is_refused_as_in_a_small_file(opened, contents):
    with pytest.raises(LeastwrongError, match="mixes percentages and plain numbers"):
        contents(opened(text(float, "12%")))


def test_files_that_are_spelt_differently(tmp_path, contents):
    (tmp_path / "a.csv").write_text("x,when\n1.5,1970-01-02\n")
    (tmp_path / "b.csv").write_text("x;when\n2,5;13/01/1970\n")
    table = open_files([tmp_path], Reading())
    assert contents(table, ["when"]) == {"when": [1, 12]}
    with pytest.raises(LeastwrongError, match=r"points in a\.csv, but decimal commas in b\.csv"):
        contents(table)
