"""Use the page as a person would."""

import numpy as np


def value(page, name):
    return float(page.locator(f"#{name}").get_attribute("data-value"))


def centre_of(element):
    element.scroll_into_view_if_needed()
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, handle, down):
    x, y = centre_of(handle)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x, y + down, steps=3)
    page.mouse.up()


def dragged_line(page, x):
    """The intercept and slope through the handles, from the heights that they announce."""
    heights = [
        float(page.locator(f"#draw-plot-{side}").get_attribute("aria-valuenow"))
        for side in ("left", "right")
    ]
    slope, intercept = np.polyfit(x.min() + np.ptp(x) * np.array([0.12, 0.83]), heights, 1)
    return intercept, slope
