"""Totals are known by their sums, in any language and at any size."""

import numpy as np
import pytest

from leastwrong.tables.batch import stack
from leastwrong.tables.column import Column
from leastwrong.tables.opening import reading_from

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


@pytest.mark.parametrize("label", ["Subtotal", "Razem"])
@pytest.mark.parametrize("groups", [10, 800])
def test_a_subtotal_with_a_typing_error_is_known_by_the_others(opened, contents, label, groups):
    text, y = grouped([10] * groups, label)
    lines = text.splitlines(True)
    lines[44] = f"{label},1,1\n"
    assert contents(opened("".join(lines)))["y"] == y


@pytest.mark.parametrize("is_large", [False, True])
def test_a_row_that_reads_like_its_subtotal_is_kept(request, opened, contents, is_large):
    if is_large:
        request.getfixturevalue("large")
    text, y = grouped([5, 4, 1, 6, 1, 3] * 60, "item 0")
    assert contents(opened(text))["y"] == y


def test_thousands_of_small_groups(opened, contents):
    text, y = grouped([3] * 8_000, "region {}", grand="bottom")
    assert contents(opened(text), ["y"])["y"] == y


@pytest.mark.parametrize("plain", [100, 9_000])
def test_subtotals_that_start_late(opened, contents, plain):
    top, first = grouped([plain], "~", seed=1)
    text, y = grouped([8] * 50, "Total")
    text = top.partition("~")[0] + text.removeprefix(HEAD) + "item 0,1,5.5\n"
    assert contents(opened(text))["y"] == [*first, *y, 5.5]


@pytest.mark.parametrize("rows", [30, 9_000])
@pytest.mark.parametrize(
    ("label", "place"), [("Total", 0), ("Total", 0.6), ("Total", 1), ("Σ", 0.6)]
)
def test_a_total_anywhere_and_a_labelled_one_that_is_a_little_off(
    opened, contents, rows, label, place
):
    text, y = grouped([rows], label)
    *lines, total = text.splitlines(True)[1:]
    if label == "Total":  # the export left out a row
        lines, y = lines[1:], y[1:]
    lines.insert(int(place * len(lines)), total)
    assert contents(opened(HEAD + "".join(lines)))["y"] == y


def test_subtotals_in_one_of_many_columns(opened, contents):
    values = np.random.default_rng(0).integers(1, 900, (10, 6, 40))
    lines = [",".join(["name", *(f"c{k}" for k in range(40))])]
    for group in values:
        lines += [",".join(["shop", *map(str, row)]) for row in group]
        lines.append(f"Total{',' * 32}{group[:, 31].sum()}{',' * 8}")
    assert contents(opened("\n".join(lines)))["c31"] == values[:, :, 31].ravel().tolist()


def test_a_total_with_a_unit(opened, contents):
    rows = "".join(f"crate {k},{k * k}kg\n" for k in range(10, 30))
    assert len(contents(opened(f"name,y\n{rows}Razem,8270kg\n"))["y"]) == 20


@pytest.mark.parametrize("rows", [10, 25, 100, 1_000])
def test_levels_and_proportions_are_no_totals(opened, contents, rows):
    for seed in range(8):
        draw = np.random.default_rng(seed)
        counts, levels = draw.integers(1, 5, rows), draw.choice(["Average", "Good", "Poor"], rows)
        tables = [
            [(f"A{k}", n, f"{19.99 * n:.2f}", f"{23.988 * n:.2f}") for k, n in enumerate(counts)],
            zip(levels, *draw.poisson(3, (3, rows)), strict=True),
            [
                ("rod", n, 1, f"{2.5 * n + draw.normal(0, 0.1):.1f}")
                for n in np.resize([10, 20, 30], rows)
            ],
        ]
        for table in tables:
            text = "name,x,z,y\n" + "".join(",".join(map(str, row)) + "\n" for row in table)
            assert len(contents(opened(text))["y"]) == rows


@pytest.mark.parametrize("rows", [3, 4, 6, 30, 500])
def test_a_shop_that_equals_two_others_is_data(opened, contents, rows):
    for seed in range(12):
        draw = np.random.default_rng(seed)
        values = draw.integers(10_000, 400_000, (rows, 2))
        at = (0, rows - 3, draw.integers(rows - 2))[seed % 3]
        values[at : at + 3][2 * (seed % 2)] = values[at + 1 - seed % 2 : at + 3 - seed % 2].sum(0)
        table = opened(HEAD + "".join(f"shop {k},{x},{y}\n" for k, (x, y) in enumerate(values)))
        assert contents(table)["y"] == values[:, 1].tolist()
