"""Totals are known by their sums, in any language and at any size."""

import numpy as np
import pytest

from leastwrong.sources.batch import stack
from leastwrong.sources.column import Column
from leastwrong.sources.opening import reading_from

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


def grouped(sizes, label, above=False, grand=None, seed=0):
    """Text with a total for each group of rows, and the honest values of y."""
    draw, lines, ys = np.random.default_rng(seed), [], []
    for group, size in enumerate(sizes):
        x, y = draw.integers(1, 90, size), draw.integers(500, 9_000, size) / 100
        rows = [f"item {k},{x[k]},{y[k]}" for k in range(size)]
        total = [f"{label.format(group)},{x.sum()},{y.sum():.2f}"]
        lines += total + rows if above else rows + total
        ys.append((x, y))
    x, y = (np.concatenate(parts) for parts in zip(*ys, strict=True))
    total = f"Всего,{x.sum()},{y.sum():.2f}"
    lines = {"top": [total, *lines], "bottom": [*lines, total], None: lines}[grand]
    return HEAD + "\n".join(lines) + "\n", y.tolist()


SIZES = {
    "even": [10] * 10,
    "uneven": [7, 2, 30, 1, 12, 3, 45],
    "two": [6, 9],
    "many": [40] * 150,
    "long": [4_500, 5_000, 4_200],
    "long, then short": [4_500, 9, 12, 700, 5],
}


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize(
    ("label", "above"), [("Subtotal", False), ("小计", False), ("", False), ("region {}", True)]
)
@pytest.mark.parametrize("grand", [None, "top", "bottom"])
def test_totals_are_known_by_their_sums(opened, contents, sizes, label, above, grand):
    text, y = grouped(SIZES[sizes], label, above, grand)
    table = opened(text)
    assert contents(table)["y"] == y
    assert "total" in table.notes(["y"])[0]


@pytest.mark.usefixtures("large")
@pytest.mark.parametrize("sizes", ["many", "long", "long, then short"])
@pytest.mark.parametrize("grand", [None, "top", "bottom"])
def test_totals_in_a_large_file_and_its_parts(opened, contents, sizes, grand):
    text, y = grouped(SIZES[sizes], "Zwischensumme", False, grand)
    assert contents(opened(text), ["y"])["y"] == y
    found = reading_from(
        opened(text), lambda t: [b for p in t.parts() for b in p.batches(["y"], 0)]
    )
    assert stack(found)["y"].tolist() == y


@pytest.mark.parametrize("rows", [5, 100, 9_000])
@pytest.mark.parametrize("grand", ["top", "bottom"])
@pytest.mark.parametrize("is_large", [False, True])
def test_a_lone_total(request, opened, contents, rows, grand, is_large):
    if is_large:
        request.getfixturevalue("large")
    text, y = grouped([rows], "~", False, grand)
    text = "".join(line for line in text.splitlines(True) if not line.startswith("~"))
    assert contents(opened(text))["y"] == y


@pytest.mark.parametrize("rows", [100, 9_000])
def test_an_oil_company_at_the_end_is_data_at_any_size(opened, contents, rows):
    text, y = grouped([rows], "~")
    assert contents(opened(text.partition("~")[0] + "Total,6,16\n"))["y"] == [*y, 16]


def test_a_subtotal_with_a_typing_error_does_not_hide_the_others(opened, contents):
    text, y = grouped([10] * 10, "Subtotal")
    lines = text.splitlines(True)
    lines[44] = "Subtotal,1,1\n"
    assert contents(opened("".join(lines)))["y"] == [*y[:40], 1, *y[40:]]


@pytest.mark.parametrize("rows", [3, 4, 6, 30, 500])
def test_a_shop_that_equals_two_others_is_data(opened, contents, rows):
    for seed in range(12):
        draw = np.random.default_rng(seed)
        values = draw.integers(10_000, 400_000, (rows, 2))
        at = (0, rows - 3, draw.integers(rows - 2))[seed % 3]
        values[at : at + 3][2 * (seed % 2)] = values[at + 1 - seed % 2 : at + 3 - seed % 2].sum(0)
        table = opened(HEAD + "".join(f"shop {k},{x},{y}\n" for k, (x, y) in enumerate(values)))
        assert contents(table)["y"] == values[:, 1].tolist()
