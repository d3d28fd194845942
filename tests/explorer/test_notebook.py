"""The widget, and the example notebook."""

import json
import subprocess
import sys

import nbformat
import pytest
from explorer.driving import drag, dragged_line, value
from nbclient import NotebookClient
from pytest import approx

import leastwrong as lw

# The part of a notebook's front end that a widget sees: a model, and an element to fill.
HOST = """<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">
<button>The notebook's own</button>
<div id="first"></div><div id="second" style="color: white"></div>
<script type="module">
window.cells = {};
for (const [id, state] of Object.entries(STATES)) {
  const code = URL.createObjectURL(new Blob([state._esm], { type: "text/javascript" }));
  const listeners = {};
  const model = cells[id] = {
    get: (name) => state[name],
    set: (name, value) => { state[name] = value; listeners[`change:${name}`]?.(); },
    on: (event, listener) => { listeners[event] = listener; },
    save_changes: () => { model.saved = { intercept: state.intercept, slope: state.slope }; },
  };
  (await import(code)).default.render({ model, el: document.getElementById(id) });
}
</script>"""


def test_two_widgets_keep_to_themselves_and_share_their_lines_with_python(visit, tmp_path, stand):
    (x, y), first, second = stand, lw.explore(), lw.explore({"a": [0, 1, 2], "b": [1, 2, 6]}, "b")
    assert (first.intercept, first.slope) == approx((y.mean(), 0))
    second.intercept, second.slope = 1, 2
    states = json.dumps({"first": first.get_state(), "second": second.get_state()})
    host = tmp_path / "host.html"
    host.write_text(HOST.replace("STATES", states.replace("<", "\\u003c")), "utf-8")
    page = visit(host)
    one, two = page.locator("#first"), page.locator("#second")

    drag(page, one.locator("#draw-plot-left"), 60)
    first.set_state(page.evaluate("cells.first.saved"))
    assert first.slope > 1
    assert (first.intercept, first.slope) == approx(dragged_line(one, x))
    assert value(one, "now-rmse") == approx(lw.rmse(y, first.intercept + first.slope * x))
    assert value(two, "now-rss") == approx(2)
    page.evaluate("cells.second.set('slope', 1)")
    assert value(two, "now-rss") == approx(9)

    two.get_by_role("button", name="Predict").click()
    two.locator("#forecast-plot .band").wait_for()
    assert one.locator("#draw").is_visible() and not two.locator("#draw").is_visible()
    style = "(element, name) => getComputedStyle(element)[name]"
    assert two.locator(".leastwrong").evaluate(style, "colorScheme") == "dark"
    assert page.locator("body > button").evaluate(style, "borderRadius") == "0px"


def test_a_widget_saves_the_page(tmp_path):
    lw.explore().save(tmp_path / "page.html")
    assert "49.3 cones" in (tmp_path / "page.html").read_text("utf-8")


def test_only_the_widget_needs_the_extra(tmp_path):
    program = """
import sys
sys.modules.update(anywidget=None, traitlets=None, ipywidgets=None)
import leastwrong as lw
from leastwrong.cli import commands
try:
    lw.explore()
except lw.LeastwrongError as error:
    print(error)
commands(["explore", "-o", "page.html"])
"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    (line,) = done.stdout.splitlines()
    assert "anywidget" in line and "pip install" in line and "[notebook]" in line
    assert (tmp_path / "page.html").exists()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_example_notebook_runs_and_finds_what_its_text_says(ice_cream):
    notebook = nbformat.read(ice_cream.with_suffix(".ipynb"), as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, resources={"metadata": {"path": ice_cream.parent}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.get("text", "") for output in outputs)
    for figure in ("49.3", "18.4", "0.02999", "21.3", "13.6", "194", "inf", "1.84e+201"):
        assert figure in printed
    shown = {kind for output in outputs for kind in output.get("data", ())}
    assert {"image/png", "text/html", "application/vnd.jupyter.widget-view+json"} <= shown
