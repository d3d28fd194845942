"""The ice cream stand's page, in a browser."""

import re

import numpy as np
import pytest
from explorer.driving import centre_of, drag, dragged_line, value
from pytest import approx

import leastwrong as lw
from leastwrong.show.glossary import ENTRIES


def test_dragging_changes_the_loss_to_that_of_the_line_drawn(page_of, stand):
    page, (x, y) = page_of(), stand
    assert page.inner_text("#now-rmse") == "49.3"
    drag(page, page.locator("#draw-plot-left"), 90)
    drag(page, page.locator("#draw-plot-right"), -70)
    intercept, slope = dragged_line(page, x)
    misses = y - intercept - slope * x
    assert slope > 3
    assert value(page, "now-sum") == approx(misses.sum())
    assert value(page, "now-rss") == approx(misses @ misses)
    assert value(page, "now-mse") == approx(np.mean(misses**2))
    assert value(page, "now-rmse") == approx(lw.rmse(y, y - misses))

    record = value(page, "record-rmse")
    assert record <= value(page, "now-rmse")
    page.click("#flatten")
    assert (page.inner_text("#now-rmse"), value(page, "record-rmse")) == ("49.3", record)

    assert "18.4" not in page.inner_text("#draw")
    page.get_by_role("button", name="Show the best line").click()
    assert "18.4 cones.\ncones = −43.8 + 7.92 × temperature" in page.inner_text("#least")


def test_squares_are_square_and_in_proportion_to_the_misses(page_of, stand):
    page, y = page_of(), stand[1]
    page.get_by_label("Show misses as squares").check()
    outline = page.locator("#draw-plot .misses.above").get_attribute("d")
    sides = np.abs(np.array(re.findall(r"v([-\d.]+)h([-\d.]+)", outline), float))
    misses = np.sort(y[y > y.mean()] - y.mean())
    assert sides[:, 0] == approx(sides[:, 1])
    assert np.sort(sides[:, 0]) == approx(misses * sides.max() / misses.max(), abs=0.11)


def test_300_steps_reach_the_best_line(page_of):
    page = page_of()
    assert page.inner_text("#rate-value") == "0.02"
    page.press("#draw-plot-left", "Home")
    page.get_by_role("button", name="300 steps").click()
    assert (page.inner_text("#steps"), page.inner_text("#descent-rmse")) == ("300", "18.4")


@pytest.mark.parametrize(
    ("scale", "switch", "limit"),
    [("center", None, "0.02999"), ("none", "#centre", "0.001821"), ("standard", "#scale", "1")],
)
def test_each_step_is_the_librarys(page_of, stand, ice_cream, scale, switch, limit):
    page, (x, y) = page_of(), stand
    page.press("#draw-plot-right", "PageDown")
    if switch:
        page.click(switch)
    assert page.inner_text("#rate-limit") == limit
    start = dragged_line(page, x)
    seen = {"none": x, "center": x - x.mean(), "standard": (x - x.mean()) / x.std()}[scale]
    misses = y - start[0] - start[1] * x
    assert value(page, "gradient-intercept") == approx(-2 * misses.mean())
    assert value(page, "gradient-slope") == approx(-2 * np.mean(misses * seen))

    rate = float(page.inner_text("#rate-value"))
    model = lw.fit(ice_cream, "cones", rate=rate, steps=3, scale=scale, start=list(start))
    for loss in model.trace.loss:
        assert value(page, "stage-mse") == approx(loss, rel=1e-9)
        page.press("#step", "Enter")


def test_a_rate_past_the_limit_diverges_and_the_page_recovers(page_of):
    page = page_of()
    page.click("#rate-big")
    page.click("#leap")
    assert re.search(r"Diverged after .* below 0\.02999", page.inner_text("#outcome"))
    assert value(page, "descent-rmse") > 1000
    page.click("#rate-good")
    assert page.inner_text("#descent-rmse") == "49.3"
    page.click("#play")
    page.wait_for_selector("#outcome[data-outcome=converged]")
    assert (page.inner_text("#descent-rmse"), page.inner_text("#play")) == ("18.4", "Play")


def test_pause_holds_and_reset_goes_back(page_of):
    page = page_of()
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.click("#rate-small")
    page.click("#play")
    page.clock.run_for(1500)
    page.get_by_role("button", name="Pause").click()
    steps = page.inner_text("#steps")
    page.clock.run_for(1500)
    assert page.inner_text("#steps") == steps != "0"
    page.click("#reset")
    assert (page.inner_text("#steps"), page.inner_text("#descent-rmse")) == ("0", "49.3")


def test_the_middle_of_the_map_is_the_best_line(page_of):
    page = page_of()
    page.mouse.click(*centre_of(page.locator("#map-plot .bottom")))
    assert value(page, "descent-rmse") == approx(18.43, abs=0.05)


def test_degrees_and_predictions_are_the_librarys(page_of, ice_cream):
    page = page_of()
    for degree in (1, 5, 10):
        page.fill("#degree", str(degree))
        model = lw.fit(ice_cream, "cones", degree=degree)
        assert value(page, "fitted-miss") == approx(model.rmse)
        assert value(page, "held-miss") == approx(model.holdout_rmse)
    assert "Overfitting" in page.inner_text("#bend-verdict")
    page.press("#degree", "End")
    assert page.inner_text("#fitted-miss") == "13.6"
    assert "13.6 cones" in page.inner_text("#floor")

    assert (page.inner_text("#chosen"), page.inner_text("#prediction")) == ("30 °C", "194")
    for temp, outside in ((14, False), (21.5, False), (34, True)):
        page.fill("#choice", str(temp))
        expected = lw.fit(ice_cream, "cones").forecast({"temp": [temp]}).row(0)[:3]
        assert [value(page, name) for name in ("prediction", "low", "high")] == approx(expected)
        assert ("outside" in page.inner_text("#caution")) == outside


def test_the_keyboard_reaches_every_control_and_each_has_a_name(page_of):
    page, reached = page_of(), set()
    for _ in range(page.locator("button, input, [tabindex]").count()):
        page.keyboard.press("Tab")
        reached.add(page.evaluate("document.activeElement.id"))
    assert reached >= {"draw-plot-left", "squares", "rate", "centre", "play", "degree", "choice"}
    for role in ("slider", "switch", "button"):
        named = page.get_by_role(role, name=re.compile(r"\w"))
        assert named.count() == page.get_by_role(role).count() > 0

    page.press("#draw-plot-right", "ArrowUp")
    assert value(page, "now-rmse") < 49
    page.press("#rate", "End")
    assert "past the limit" in page.inner_text("#outcome")
    page.locator("[aria-describedby=about-rss]").focus()
    assert ENTRIES["rss"].definition in page.get_by_role("tooltip").inner_text()
    page.keyboard.press("Escape")
    assert page.get_by_role("tooltip").count() == 0


def test_a_finger_drags_the_line_on_a_dark_phone(page_of):
    page = page_of(viewport={"width": 340, "height": 700}, has_touch=True, color_scheme="dark")
    page.locator("#draw-plot-left").evaluate("handle => handle.scrollIntoView({block: 'center'})")
    x, y = centre_of(page.locator("#draw-plot-left"))
    finger = page.context.new_cdp_session(page)
    for kind, down in (
        ("touchStart", [0]),
        ("touchMove", [25]),
        ("touchMove", [50]),
        ("touchEnd", []),
    ):
        touches = [{"x": x, "y": y + by} for by in down]
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
    assert centre_of(page.locator("#draw-plot-left")) == approx((x, y + 50), abs=1)
    assert value(page, "now-rmse") < 45
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    paper = page.locator(".leastwrong").evaluate("e => getComputedStyle(e).backgroundColor")
    assert max(map(int, re.findall(r"\d+", paper))) < 50
