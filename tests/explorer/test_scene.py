"""The figures that Python gives the page, and the command that writes it."""

import webbrowser
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np
import pytest
from click.testing import CliRunner
from pytest import approx

import leastwrong as lw
from leastwrong.cli import commands
from leastwrong.exploring import study
from leastwrong.show.explorer.page import save_page


@pytest.fixture
def opened(monkeypatch):
    addresses = []
    monkeypatch.setattr(webbrowser, "open", lambda address: not addresses.append(address))
    return addresses


def run(*arguments):
    return CliRunner().invoke(commands, ["explore", *map(str, arguments)])


def test_the_packaged_table_is_the_example(ice_cream):
    packaged = files("leastwrong.show.explorer") / "ice_cream.csv"
    assert packaged.read_bytes() == ice_cream.read_bytes()


def test_curves_and_floor_match_a_loop_over_the_rows(stand):
    scene, (x, y) = study(None, None, None), stand
    grid = scene.x.origin + scene.x.unit * np.array(scene.grid)
    for curve in scene.curves[:7]:
        fits = [
            np.polynomial.Polynomial.fit(np.delete(x, i), np.delete(y, i), curve.degree)
            for i in [[], *range(len(x))]
        ]
        unseen = [fit(at) for fit, at in zip(fits[1:], x, strict=True)]
        assert scene.y.unit * curve.fitted == approx(np.std(y - fits[0](x)))
        assert scene.y.unit * curve.held_out == approx(np.sqrt(np.mean((y - unseen) ** 2)))
        heights = scene.y.origin + scene.y.unit * np.array(curve.heights)
        assert heights == approx(fits[0](grid), abs=1e-3)
    assert scene.y.unit * scene.floor == approx(np.std(y - [y[x == at].mean() for at in x]))


def test_a_large_table_is_sampled_but_its_figures_cover_every_row(tmp_path):
    random = np.random.default_rng(1)
    x = random.normal(size=150_000)
    y = 3 * x + random.normal(size=len(x))
    scene = study(x, y, None)
    assert (scene.rows, len(scene.u), scene.floor) == (len(x), 300, 0)
    assert scene.y.unit * scene.curves[0].fitted == approx(
        np.std(y - np.polyval(np.polyfit(x, y, 1), x))
    )
    save_page(scene, tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 300_000


def test_blanks_are_left_out_and_said_to_be():
    scene = study({"a": [1, 2, None, 4, 5], "b": [2, 3, 9, None, 10]}, "b", None)
    assert (scene.rows, scene.y.origin) == (3, 5)
    assert "Left out 2 rows with a blank." in scene.notes


def test_two_rows_have_no_held_out_miss_and_no_range():
    scene = study({"a": [1, 2], "b": [3, 5]}, "b", "a")
    assert [curve.held_out for curve in scene.curves] == [None]
    assert scene.forecasts.low is None


@pytest.mark.parametrize(
    ("a", "target", "feature", "words"),
    [
        (["red", "green", "blue"], "b", "a", "'a' holds text"),
        (["red", "green", "blue"], "a", "b", "'a' holds text"),
        ([4, 4, 4], "b", "a", "'a' is the same in every row"),
        ([4, None, None], "b", "a", "needs two rows"),
        ([1, np.inf, 3], "b", "a", "'a' is infinite in row 2"),
        ([1, -1e308, 1e308], "b", "a", "too large or small to draw"),
        ([1, 2, 3], "b", "b", "both -x and -y"),
        ([1, 2, 3], "b", None, "with -x"),
        ([1, 2, 3], None, "a", "with -y"),
        ([1, 2, 3], "b", "z", "no column 'z'"),
    ],
)
def test_refusals(a, target, feature, words):
    with pytest.raises(lw.LeastwrongError, match=words):
        study({"a": a, "b": [1, 5, 2], "c": [0, 1, 3]}, target, feature)


def test_the_command_opens_a_page_that_starts_with_its_figures(opened, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert run().exit_code == 0
    (address,) = opened
    assert "<b>49.3 cones</b>" in Path(url2pathname(urlparse(address).path)).read_text("utf-8")


def test_the_command_takes_reading_options_and_an_output(opened, tmp_path):
    table, page = tmp_path / "t.csv", tmp_path / "t.html"
    table.write_text("a,b\n1,10\n2,77\n3,30\n")
    assert run(table, "-y", "b", "-x", "a", "--missing", "77", "-o", page).exit_code == 0
    assert "<b>10</b>" in page.read_text("utf-8")
    assert not opened


def test_a_refusal_writes_nothing(opened, tmp_path):
    table, page = tmp_path / "t.csv", tmp_path / "t.html"
    table.write_text(text := "a,b\n1,10\n1,30\n")
    for arguments, words in (
        ((table, "-y", "b", "-o", table), "it is an input"),
        ((table, "-y", "b", "-o", page), "same in every row"),
        ((table, "-y", "b", "-x", "a", "-x", "b"), "Give -x once"),
        (("-y", "b"), "need a table"),
    ):
        result = run(*arguments)
        assert result.exit_code == 1 and words in result.stderr
    assert (list(tmp_path.iterdir()), table.read_text(), opened) == ([table], text, [])
