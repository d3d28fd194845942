"""Awkward tables, in a browser."""

import re
import statistics

import numpy as np
import pytest
from explorer.driving import value
from pytest import approx

X = np.array([0.0, 1, 2, 4, 5, 7, 8, 11])
Y = np.array([3.0, 1, 4, 9, 6, 12, 10, 17])
LEAST = float(np.std(Y - np.polyval(np.polyfit(X, Y, 1), X)))

# Each has its x, its y, and the typical miss of its best line.
TABLES = {
    "huge offsets": (X + 1e15, Y + 1e12, LEAST),
    "huge y on tiny x": (X * 1e-200, Y * 1e200, LEAST * 1e200),
    "tiny y on huge x": (X * 1e200, Y * 1e-200, LEAST * 1e-200),
    "dates": (np.datetime64("2024-01-01") + (X * 40).astype("m8[D]"), Y, LEAST),
    "seconds": (
        np.datetime64("2024-01-01T09:00:00", "ms") + (X * 60_000).astype("m8[ms]"),
        Y,
        LEAST,
    ),
    "two rows": (X[:2], Y[:2], 0),
    "constant y": (X, Y * 0 + 5, 0),
}

# Work every control to its ends, and collect all that was written or drawn on the way.
EVERYTHING = """() => {
  const find = (id) => document.getElementById(id);
  let seen = "";
  const look = () => {
    seen += document.body.innerText;
    for (const svg of document.querySelectorAll(".plot > svg")) seen += svg.innerHTML;
  };
  find("draw-plot-left").dispatchEvent(new KeyboardEvent("keydown", { key: "End" }));
  const ids = "squares reveal rate-big leap scale leap centre leap rate-small leap";
  for (const id of ids.split(" ")) { find(id).click(); look(); }
  for (const id of ["rate", "degree", "choice"]) for (const end of ["min", "max"]) {
    find(id).value = find(id)[end];
    find(id).dispatchEvent(new Event("input"));
    find("leap").click();
    look();
  }
  return seen;
}"""


@pytest.mark.parametrize("name", TABLES)
def test_any_table_descends_to_its_best_line_and_never_breaks(page_of, name):
    x, y, least = TABLES[name]
    page = page_of({"x": x, "y": y}, "y", viewport={"width": 360, "height": 700})
    flat = statistics.pstdev(y.tolist())
    assert value(page, "now-rmse") == approx(flat, rel=1e-9, abs=0)
    page.press("#leap", "Enter")
    assert value(page, "descent-rmse") == approx(least, abs=1e-6 * flat)
    assert not re.search(r"NaN|Infinity|∞|undefined|null", page.evaluate(EVERYTHING))
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_loss_too_large_for_a_float_is_still_written_out(page_of, tmp_path):
    page = page_of({"x": X, "y": Y * 1e200}, "y")
    expected = f"{Y.var() / 10:.2f}e+401"
    assert page.inner_text("#now-mse") == expected
    assert expected in (tmp_path / "page.html").read_text("utf-8")


def test_dates_are_shown_as_dates(page_of):
    page = page_of({"when": TABLES["dates"][0], "y": Y}, "y")
    assert "2024-07" in page.locator("#draw-plot").text_content()
    assert "2024-01-01 to 2025-03-16" in page.inner_text("#caution")
    days = (np.datetime64(page.inner_text("#chosen")) - np.datetime64("2024-01-01")).astype(int)
    assert value(page, "prediction") == approx(np.polyval(np.polyfit(X * 40, Y, 1), days))


def test_names_stay_text(page_of):
    x, y = "</script><img src=x onerror=console.log(1)>", "\"a\" 'b' $c_d\\ {{ 7*7 }} %s &amp;<!--"
    page = page_of({x: X // 2, y: Y}, y, x)
    assert page.locator("img").count() == 0
    assert page.title().startswith(f"{y} from {x}")
    for part in (".lead", "#equation", "#floor", "#predict"):
        assert x in page.inner_text(part) and y in page.inner_text(part)
