"""Frames a second while dragging and playing, on an explorer made from a million rows.

Run `python benchmarks/explorer_frames.py`. It needs Playwright and Chromium.
"""

import math
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from leastwrong.exploring import study
from leastwrong.show.explorer.page import save_page

ROWS = 1_000_000
SECONDS = 4

RECORD = """() => {
  window.times = [];
  const note = (time) => { times.push(time); window.recording = requestAnimationFrame(note); };
  window.recording = requestAnimationFrame(note);
}"""


def drag(page: Page) -> None:
    page.hover("#draw-plot-left")
    box = page.locator("#draw-plot-left").bounding_box()
    assert box is not None
    page.mouse.down()
    start = time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS:
        page.mouse.move(box["x"] + 20, box["y"] + 100 * math.sin(3 * elapsed))
    page.mouse.up()


def play(page: Page) -> None:
    page.click("#play")
    page.wait_for_timeout(1000 * SECONDS)


def measure(page: Page, name: str, action: Callable[[Page], None]) -> None:
    page.evaluate(RECORD)
    action(page)
    gaps = np.diff(page.evaluate("() => (cancelAnimationFrame(recording), times)"))
    print(f"{name:18}{1000 / gaps.mean():5.1f} frames a second, {np.mean(gaps > 25):.1%} late")


def main() -> None:
    random = np.random.default_rng(0)
    x = random.normal(20, 6, ROWS)
    y = 8 * x + random.normal(0, 20, ROWS)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        path, start = Path(folder, "explorer.html"), time.perf_counter()
        save_page(study(x, y, None), path)
        print(f"{path.stat().st_size / 1000:.0f} kB, made in {time.perf_counter() - start:.2f} s")

        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.goto(path.as_uri())
        measure(page, "dragging sticks", drag)
        page.check("#squares")
        measure(page, "dragging squares", drag)
        page.uncheck("#centre")  # a narrow valley, so that the descent is still running at the end
        measure(page, "playing", play)
        page.click("#play")
        for _ in range(5):  # by now there is a step in every frame, and a long path to draw
            page.click("#leap")
        measure(page, "playing fast", play)


if __name__ == "__main__":
    main()
