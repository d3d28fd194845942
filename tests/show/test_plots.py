import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import leastwrong as lw
from leastwrong.show.charts.chart import Axis
from leastwrong.show.charts.losses import contours_chart
from leastwrong.show.charts.ticks import ticks


def dots_of(figure):
    return np.asarray(figure.axes[0].collections[-1].get_offsets())


def test_every_model_is_drawn(any_model, known):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    data = known if any_model.sample is None else None
    assert any_model.plot("fit", left, data) is any_model.plot("misses", right, data) is figure
    for ax in (left, right):
        assert ax.lines and ax.collections and len(ax.get_xticks()) > 1


def test_the_fit_shows_the_rows_the_line_and_the_range(ice_cream):
    table, figure = pl.read_csv(ice_cream).to_numpy(), lw.fit(ice_cream, "cones").plot()
    np.testing.assert_array_equal(dots_of(figure), table)
    x, y = figure.axes[0].lines[0].get_data()
    np.testing.assert_allclose(y, np.polyval(np.polyfit(*table.T, 1), x))
    band = figure.axes[0].collections[0].get_paths()[0].vertices
    at_thirty = band[np.abs(band[:, 0] - 30) < 0.036, 1]
    assert [at_thirty.min(), at_thirty.max()] == pytest.approx([148, 239], abs=1)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_miss_is_actual_less_predicted(ice_cream):
    x, y = pl.read_csv(ice_cream).to_numpy().T
    misses = dots_of(lw.fit(ice_cream, "cones").plot("misses"))[:, 1]
    np.testing.assert_allclose(misses, y - np.polyval(np.polyfit(x, y, 1), x))


@pytest.mark.parametrize("kind", ["line", "ridge", "unconverged", "descent"])
def test_each_contour_joins_fits_that_miss_equally(kind, fitted, known):
    model, temp = fitted(kind), known["temp"].to_numpy()
    chart, cones = contours_chart(model), known["cones"].to_numpy()

    def miss(a, b):
        if kind == "descent":  # the slopes of temp and sunny, with the rest as fitted
            moves = (
                ("temp", a - model.coefficients["temp"]),
                ("sunny", b - model.coefficients["sunny[yes]"]),
            )
            line = model.predict(known) + sum(
                move * (known[name].to_numpy() - known[name].mean()) for name, move in moves
            )
        else:
            line = b + a * (temp if kind == "unconverged" else temp - temp.mean())
        return np.sqrt(np.mean((cones - line) ** 2))

    rings = [mark for mark in chart.marks if mark.kind == "thin"]
    tags = [mark for mark in chart.marks if mark.kind == "tag" and mark.colour == "guide"]
    for ring, tag in zip(rings[1:4], tags, strict=True):
        misses = list(map(miss, ring.x[::20], ring.y[::20], strict=True))
        assert misses == pytest.approx([misses[0]] * len(misses), rel=1e-9)
        assert float(tag.label) == pytest.approx(misses[0], rel=5e-3)


@pytest.mark.parametrize("kind", ["unconverged", "huge"])
def test_the_loss_curve_is_the_trace(kind, fitted):
    model = fitted(kind)
    figure, trace = model.plot("loss"), model.trace
    np.testing.assert_array_equal(
        dots_of(figure)[:, 1], trace.rmse if kind == "huge" else trace.loss
    )
    figure.draw_without_rendering()
    model.plot("contours").draw_without_rendering()


def test_names_are_not_read_as_mathematics(fitted, odd):
    figure = fitted("odd names").plot()
    figure.draw_without_rendering()
    ax = figure.axes[0]
    texts = [ax.xaxis.label, ax.yaxis.label, *ax.get_legend().get_texts()]
    assert {text.get_text() for text in texts} >= {odd["markup"], *odd["levels"]}
    assert not any(text.get_parse_math() for text in texts)


def test_a_loaded_model_needs_its_table(ice_cream, tmp_path):
    x, y = pl.read_csv(ice_cream).to_numpy().T
    lw.fit(ice_cream, "cones", solver="descent").save(tmp_path / "model.json")
    model = lw.load(tmp_path / "model.json")
    for data in (ice_cream, (x[:, None], y)):
        np.testing.assert_array_equal(dots_of(model.plot(data=data)), np.column_stack([x, y]))
    with pytest.raises(lw.LeastwrongError, match="data="):
        model.plot()
    with pytest.raises(lw.LeastwrongError, match="Fit it again"):
        model.plot("loss")


@pytest.mark.parametrize(
    ("kind", "arguments", "fix"),
    [
        ("line", ("pie",), "fit, misses, forecast, effects, loss, contours"),
        ("line", ("loss",), "solver='descent'"),
        ("line", ("fit", "table.csv"), "data="),
        ("curve", ("contours",), "two coefficients"),
    ],
)
def test_refusals_name_the_fix(kind, arguments, fix, fitted):
    with pytest.raises(lw.LeastwrongError, match=fix):
        fitted(kind).plot(*arguments)


def test_pyplot_is_left_alone(ice_cream):
    code = "import sys, leastwrong as lw; lw.fit(sys.argv[1], 'cones').plot()._repr_png_()\n"
    code += "assert 'matplotlib.pyplot' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, ice_cream], check=True)


@pytest.mark.parametrize(
    ("axis", "labels"),
    [
        (Axis("", -0.01, 0.31), ["0", "0.1", "0.2", "0.3"]),
        (Axis("", 1968, 2003), ["1970", "1980", "1990", "2000"]),
        (Axis("", -1.2e6, 2.4e6, "$"), ["−$1M", "0", "$1M", "$2M"]),
        (Axis("", 0.08, 0.42, "%"), ["10%", "20%", "30%", "40%"]),
        (Axis("", -0.1, 1.1, "count"), ["0", "1"]),
        (Axis("", 0.5, 2000, log=True), ["1", "10", "100", "1,000"]),
        (Axis("", 19_700, 20_000, "date"), ["2024-01", "2024-04", "2024-07", "2024-10"]),
        (Axis("", 7_000, 20_000, "date"), ["1990", "2000", "2010", "2020"]),
        (Axis("", 0.2, 0.8, "time"), ["06:00", "12:00", "18:00"]),
    ],
)
def test_ticks_are_round(axis, labels):
    assert [label for _, label in ticks(axis, 4)] == labels
