"""Rows labelled as totals are skipped only when they are totals."""

import pytest

from leastwrong.sources.column import Column

NORTH, SOUTH = "a,1,6\nb,2,6\nc,3,9\n", "d,4,11\ne,5,12\nf,6,16\n"
HEAD = "name,x,y\n"


@pytest.mark.parametrize(
    "rows",
    [
        f"{NORTH}Subtotal,6,21\n{SOUTH}Subtotal,15,39\nTotal,21,60\n",
        f"{NORTH}North total,6,21\n\n{SOUTH}South total,,39\nGrand Total,21,60\nSource: the till\n",
        f"a,1,6\nTotal,1,6\nb,2,6\nc,3,9\nTotal,5,15\n{SOUTH}Total,15,39\n",
        f"{NORTH}{SOUTH}Total,3.5,60\nAverage,3.5,10\n",
        f"{NORTH}{SOUTH}Total,,999\n",
    ],
)
def test_totals_are_skipped(opened, contents, rows):
    table = opened(HEAD + rows)
    assert contents(table)["y"] == [6, 6, 9, 11, 12, 16]
    assert "total" in table.notes(["y"])[0]


def test_a_total_of_rounded_terms_with_decimal_commas(opened, contents):
    assert contents(opened("s;y\na;1,33\nb;2,33\nc;3,33\nSumme;7,00\n"))["s"] == [*"abc"]


def test_a_total_that_sums_nothing_is_data(opened, contents):
    table = opened(f"{HEAD}{NORTH}d,4,11\ne,5,12\nTotal,6,16\n")
    assert contents(table)["x"] == [1, 2, 3, 4, 5, 6]
    assert "Kept 'Total 6 16'" in table.notes(["x"])[0]


def test_a_level_that_adds_up_once_by_chance_is_data(opened, contents):
    rows = f"{NORTH}Total,6,21\n{SOUTH}Total,2,7\n{NORTH}Total,4,9\n"
    assert len(contents(opened(HEAD + rows))["x"]) == 12


@pytest.mark.parametrize(("last", "temp"), [("Total,30", 30), ("Total,45", 45), ("Total,", None)])
def test_rows_to_predict_are_all_kept(opened, contents, last, temp):
    table = opened(f"name,temp\nShell,20\nBP,25\n{last}\n", [Column("temp")], lenient=True)
    assert contents(table)["temp"] == [20, 25, temp]
