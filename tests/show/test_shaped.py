"""A shaped model in words, charts and pages."""

import re
from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure
from planted import days, gappy, prices

import leastwrong as lw
from leastwrong.show.curve_words import Curve
from leastwrong.show.report import report_html
from leastwrong.terms.measure import Measure


@pytest.fixture(scope="module")
def model():
    return lw.fit(days(3_000, noise=1), "kwh")


def said(model):
    return " ".join(model.summary().replace("\xa0", " ").split())


def numbers(pattern, text):
    found = re.search(pattern.replace("#", r"([-+]?[\d.]+)"), text)
    assert found, text
    return list(map(float, found.groups()))


def test_the_headline_has_the_line_and_the_average(model):
    pattern = r"misses by #: \d+% less than a straight line \(#\), and .* the average \(#\)"
    figures = model.holdout_rmse, model.line_rmse, model.baseline_rmse
    assert numbers(pattern, said(model)) == pytest.approx(figures, rel=0.01)


def test_an_effect_is_averaged_over_its_pairs(model):
    """Half the days are open, so above 19 the slope is halfway from 2 to 6."""
    pattern = r"temp ━+ lowest at #; up to there # per unit, and above that # per unit"
    assert numbers(pattern, said(model)) == pytest.approx([19, -3, 4], rel=0.06)
    pattern = (
        r"temp, when open is yes: .*? above that # per unit\. When open is no: .*? above that #"
    )
    assert numbers(pattern, said(model)) == pytest.approx([6, 2], rel=0.08)
    assert numbers(r"staff ━+ # per unit", said(model)) == pytest.approx([1.5], abs=0.05)
    assert numbers(r"from # for south to # for north", said(model)) == pytest.approx(
        [-4, 6], abs=0.3
    )


@pytest.mark.parametrize(
    ("curve", "words"),
    [
        (lambda x: 3 * x, "+3 per unit"),
        (lambda x: 5 * np.maximum(x - 12, 0), "flat up to 12, then +5 per unit"),
        (
            lambda x: -np.abs(x - 8),
            "highest at 8; up to there +1 per unit, and above that -1 per unit",
        ),
        (lambda x: 2 * x.clip(6, 14), "flat up to 6, then +2 per unit up to 14, then flat"),
        (
            lambda x: np.cos(x * np.pi / 2) * (1 + x),
            "up and down: +40 from its lowest, at 18, to its highest, at 20",
        ),
        (lambda x: 0 * x, "no effect"),
    ],
)
def test_a_curve_in_words(curve, words):
    x, change = np.arange(21.0), partial(Measure("y").change, signed=True)
    assert Curve(x, curve(x), np.ones(21), Measure("x"), change).words() == words


def test_each_curve_and_pair_is_drawn(model, tmp_path):
    panels = {ax.get_title("left"): ax for ax in model.plot("effects").axes}
    assert {"temp", "staff", "shop", "open", "open with temp"} <= panels.keys()
    x, y = panels["temp"].lines[0].get_data()
    assert x[y.argmin()] == pytest.approx(19, abs=1)
    assert len(panels["temp"].collections) == 2  # the rows and the band
    assert len(panels["open with temp"].lines) == 2
    model.save(tmp_path / "model.json")
    loaded = lw.load(tmp_path / "model.json")
    assert len(loaded.plot("effects").axes[0].collections) == 1
    assert len(loaded.plot("effects", data=days(50)).axes[0].collections) == 2
    assert model.plot("effects", ax=Figure().add_subplot()).axes[0].get_title("left") == "temp"


def test_a_line_has_effects_to_draw_too():
    figure = lw.fit(gappy(days(200)), "kwh", shape="line").plot("effects")
    assert {ax.get_title("left") for ax in figure.axes} == {"temp", "staff", "shop", "open"}


@pytest.mark.parametrize("kind", ["fit", "misses"])
@pytest.mark.parametrize("features", [["size"], ["size", "grade"], ["size", "age", "grade"]])
def test_the_usual_plots(kind, features):
    assert lw.fit(prices(300)[0], "price", features, shape="auto").plot(kind).axes


def test_names_stay_text_in_a_page():
    table = days(400).rename(columns={"temp": "<script>$x$"}).replace("north", "<img src=x>")
    model = lw.fit(table, "kwh")
    for page in (report_html(model), model._repr_html_()):
        assert "&lt;script&gt;" in page
        assert "<script" not in page and "<img" not in page
    assert report_html(model).count("95% band") >= 4
    assert r"f_{1}(" in model.latex()
