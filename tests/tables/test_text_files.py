"""The same small table, as people save it, and the faults that must not pass in silence."""

import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leastwrong.errors import LeastwrongError
from leastwrong.tables import inputs
from leastwrong.tables.column import Column

CLEAN = "x,shop,y\n1.5,café,10\n2,west,20\n3,café,35\n4,east,41\n"
TABLE = {"x": [1.5, 2, 3, 4], "shop": ["café", "west", "café", "east"], "y": [10, 20, 35, 41]}
HEADER, ROWS = CLEAN.split("\n", 1)

QUIET = {
    "clean": CLEAN,
    "no final newline": CLEAN.strip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "aligned": "  " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "padded quotes": CLEAN.replace("west", ' "west" '),
    "padded names": " x , shop , y \n" + ROWS,
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators on rows": HEADER + "\n" + ROWS.replace("\n", ",\n"),
    "empty first column": "," + CLEAN.replace("\n", "\n,"),
    "empty lines around": "\n\n" + CLEAN + ",,\n\n",
    "commented header": "# " + CLEAN,
    "dos end": CLEAN + "\x1a",
}
NOTED = {
    "cp1252": (CLEAN.encode("cp1252"), "Windows-1252"),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), "decimal comma"),
    "title": ("Takings, by shop\n\n" + CLEAN, "Takings"),
    "padded title": ("Takings,,\nYear,2024,\n,,\n" + CLEAN, "2 lines"),
    "full-width preamble": ("made,by,Ann\n\n" + CLEAN, "Ann"),
    "comments": ('# a 5" pipe, or, two\n#\n' + CLEAN, "2 lines"),
    "comment among rows": (CLEAN.replace("3,c", "# lunch\n3,c"), "1 comment line"),
    "empty rows": (CLEAN.replace("3,c", "\n, ,\n3,c"), "2 empty rows"),
    "units": (HEADER + "\n(°C),,(kg)\n" + ROWS, "under the header"),
    "rule": (HEADER + "\n---,---,---\n" + ROWS, "under the header"),
    "repeated header": (CLEAN.replace("3,c", HEADER + "\n3,c"), "repeated header"),
    "total": (CLEAN + "Total,,106\n", "line 6"),
    "total in the text column": (CLEAN + "10.5,Total,106\n", "line 6"),
    "sums with a longer label": (CLEAN + "10.5,All shops,106\n", "line 6"),
    "bare sums": (CLEAN + "10.5,,106\n", "line 6"),
    "footnotes": (CLEAN + "\nSource: the till, 2024\n* rounded,,\n", "rounded"),
}


@pytest.mark.parametrize("way", QUIET)
def test_ordinary_ways_of_saving_need_no_note(opened, contents, way):
    table = opened(QUIET[way])
    assert contents(table) == TABLE
    assert table.notes(list(TABLE)) == []


@pytest.mark.parametrize("way", NOTED)
def test_what_is_skipped_or_assumed_is_noted(opened, contents, way):
    content, words = NOTED[way]
    table = opened(content)
    assert contents(table) == TABLE
    assert words in " ".join(table.notes(list(TABLE)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2\n3,4\n", {"column 1": [1, 3], "column 2": [2, 4]}),
        ("a,2\nb,4\n", {"column 1": ["a", "b"], "column 2": [2, 4]}),
        ("Title\n1 2\n3 4\n", {"column 1": [1, 3], "column 2": [2, 4]}),
        ("x,x,\n1,2,3\n", {"x": [1], "x (2)": [2], "column 3": [3]}),
        ("land,2019,2020\na,5,6\nb,7,8\n", {"land": ["a", "b"], "2019": [5, 7], "2020": [6, 8]}),
        ('"x" "y"\n"a" 1 2\n"b" 3 4\n', {"column 1": ["a", "b"], "x": [1, 3], "y": [2, 4]}),
        ("x;y\n0,125;1,5\n1,375;2,0\n", {"x": [0.125, 1.375], "y": [1.5, 2]}),
        ("x y\n0,5 1,5\n2,5 3,5\n", {"x": [0.5, 2.5], "y": [1.5, 3.5]}),
        ("x\n1,5\n2\n3,25\n", {"x": [1.5, 2, 3.25]}),
        ("air temp\n30\n31\n", {"air temp": [30, 31]}),
        ("shop name\nNew York\nSan Jose\n", {"shop name": ["New York", "San Jose"]}),
        ("when\n1970-01-02 12:00\n1970-01-03 06:00\n", {"when": [1.5, 2.25]}),
        ("when\n2 Jan 1970\n3 Jan 1970\n", {"when": [1, 2]}),
        ("air temp  shop\n30        New York\n", {"air temp": [30], "shop": ["New York"]}),
        ("s,y\n" + "a,1\nb,3\n" * 4 + "Total,16\nMean,2\n", {"s": [*"ab"] * 4, "y": [1, 3] * 4}),
        ("x,y\n", {"x": [], "y": []}),
        ("s,y\nx^2,1\nb,2\n", {"s": ["x^2", "b"], "y": [1, 2]}),
        (
            's,y\n5" pipe,1\n"a\nb",2\n"Big" Al,3',
            {"s": ['5" pipe', "a\nb", '"Big" Al'], "y": [1, 2, 3]},
        ),
        ('s,y\n"a \\"b\\", c",1\nd,2\n', {"s": ['a "b", c', "d"], "y": [1, 2]}),
        ("s,y\n#1,1\n#N/A,2\n", {"s": ["#1", None], "y": [1, 2]}),
        ("s,y\nTotal,1\nBP,2\nTotal,3\n", {"s": ["Total", "BP", "Total"], "y": [1, 2, 3]}),
        ("y,remark\n1\n2,wet\n3\n", {"y": [1, 2, 3], "remark": [None, "wet", None]}),
        ("x,y\n1,2\n2,4\n3,6\n6,12\n", {"x": [1, 2, 3, 6], "y": [2, 4, 6, 12]}),
    ],
)
def test_unusual_tables(opened, contents, text, expected):
    assert contents(opened(text)) == expected


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (bytes(range(256)) * 9, "not text"),
        (gzip.compress(CLEAN.encode())[:-9], "incomplete gzip"),
        (b"PAR1\x15\x04" + bytes(99), "incomplete Parquet"),
        (b"PK\x03\x04" + bytes(99), "damaged"),
        ('[{"x": 1}', "JSON"),
        ("x,y\n1,2,3\n4,5,6\n", "2 names, but line 2 has 3 fields"),
        ("x,y,z\n1,2\n4,5\n", "3 names, but line 2 has 2 fields"),
        (CLEAN.replace("2,west", "2,we,st"), "4 fields instead of 3 in line 3 of t.csv"),
        (CLEAN.replace("2,west", "2"), "2 fields instead of 3 in line 3"),
        (CLEAN[:-6], "cut short"),
        ("y,shop\n1,a\n2,b\n3", "cut short"),
        ("shop,kind,y\na,b,1\nc,d,2\nwest,ic", "cut short"),
        ('s,y\n"a\nb",1\nc,2\nd,3\ne,4O\n', "'4O' in line 6"),
        ("x,y\n1,2\n3,1e999\n", "'1e999' in line 3 of t.csv, which is infinite"),
    ],
)
def test_faults_are_named(opened, contents, content, words):
    with pytest.raises(LeastwrongError, match=words):
        contents(opened(content))


def test_limits(opened, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(LeastwrongError, match="500 times"):
        patch.setattr(inputs, "_FREELY_UNPACKED", 0)
        opened(gzip.compress(b"x\n" + b"1\n" * (8 << 20)))
    with pytest.raises(LeastwrongError, match="row of over 16 MB"):
        opened(gzip.compress(b"1" * (20 << 20), 1))
    with pytest.raises(LeastwrongError, match="limit is 100,000"):
        opened("a," * 100_001)


def test_other_encodings_are_named_by_the_user(opened, contents):
    assert contents(opened("цена\n5\n".encode("cp1251"), encoding="cp1251")) == {"цена": [5]}
    with pytest.raises(LeastwrongError, match="--encoding"):
        opened("é\n5\n".encode("cp1252"), encoding="utf-8")
    with pytest.raises(LeastwrongError, match="no encoding 'hex'"):
        opened(CLEAN, encoding="hex")


def test_rows_are_located_by_their_lines(opened):
    table = opened('Title\n\ns,y\n"a\nb",1\n\nc,2\n')
    assert table.locate([0, 1]) == ["row 1 (line 4 of t.csv)", "row 2 (line 7 of t.csv)"]


def test_new_rows_take_the_models_names_and_kinds(opened, contents):
    known = [Column("Zip", "category"), Column("when", "date", dates="dmy"), Column("gone")]
    table = opened("zip ,WHEN\n007,01/02/1970\n", known)
    assert contents(table) == {"Zip": ["007"], "when": [31]}
    assert contents(opened("when\n02/13/1970\n", known)) == {"when": [43]}
    assert contents(opened("2010\n2011\n", [Column("2010")])) == {"2010": [2011]}


def test_a_lenient_read_keeps_every_row_in_its_place(opened, contents):
    table = opened("id,x\n007,1.50\n,\nb,abc\nc,inf\nlast,\n\n", [Column("x")], lenient=True)
    [(typed, batch)] = table.typed_batches(["x"])
    assert typed.rows()[:3] == [("007", "1.50"), (None, None), ("b", "abc")]
    assert batch.unreadable == {"x": {2: "abc", 3: "inf"}}
    assert contents(table, ["x"]) == {"x": [1.5, None, None, None, None]}
    assert contents(opened("x\n1\n\n2\nhot\n", [Column("x")], True)) == {"x": [1, None, 2, None]}


labels = st.text('ab ,;"\n\té', max_size=5).map(lambda text: f"k{text}k")


@given(
    st.lists(st.tuples(st.integers(-50, 50), labels, st.floats(-9, 9)), min_size=2, max_size=9),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from(["", "Report\n", "# made, by hand\n\n", "Sales in 2024\n\n"]),
)
def test_whatever_the_csv_module_writes_is_read_back(opened, contents, rows, mark, quoting, title):
    text = io.StringIO()
    csv.writer(text, delimiter=mark, quoting=quoting).writerows([("n", "s", "v"), *rows])
    expected = dict(zip("nsv", map(list, zip(*rows, strict=True)), strict=True))
    assert contents(opened(title + text.getvalue(), missing=("none",))) == expected


PIECES = [*',,,;\t\n\n\n\r" #-$%.', "1", "25", "x", "Total", "NA", "1/2/24", "é", "yes", "\0", "e9"]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.booleans())
def test_any_text_is_read_or_refused_politely(opened, contents, text, lenient):
    try:
        columns = contents(opened(text, [Column("x")] * lenient, lenient))
    except LeastwrongError:
        return
    assert len({len(cells) for cells in columns.values()}) <= 1
