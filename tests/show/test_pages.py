"""The report and the notebook display."""

import re
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

import leastwrong as lw
from leastwrong.show.report import report_html, write_report


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(re.sub(r"<style>.*?</style>", "", html, flags=re.S))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("write", [report_html, lw.Model._repr_html_])
def test_every_model_has_a_sound_page(write, any_model):
    html = write(any_model)
    page = Parsed(html)
    assert len(html.encode()) < 1_000_000
    assert all(note in page.text for note in [any_model.target, *any_model.notes])
    assert "math" in page.tags and not page.tags & {"script", "img"}
    assert not page.attributes & {"src", "onerror"}
    assert not re.search(r"\b(None|nan|inf)\b", html)


def test_the_page_of_a_large_table_is_small():
    random, rows = np.random.default_rng(0), 30_000
    table = {
        "day": np.datetime64("2020-01-01") + random.integers(0, 999, rows).astype("m8[D]"),
        "shop": [f"{'<&>' * 40}{k}" for k in random.integers(0, 450, rows)],
        "y": random.normal(size=rows),
    }
    html = report_html(lw.fit(pl.DataFrame(table), "y", ["day", "shop"]))
    assert len(html.encode()) < 1_000_000 and "a sample of 6,000 rows" in html


def test_a_report_that_cannot_be_written_leaves_nothing(fitted, tmp_path):
    with pytest.raises(lw.LeastwrongError, match="Cannot write"):
        write_report(fitted("line"), tmp_path / "absent" / "report.html")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def opened(browser, tmp_path):
    """Open a model's report. It must ask for nothing else, and log nothing."""
    page, events, path = browser.new_page(), [], tmp_path / "report.html"
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))

    def visit(model, width=1000):
        write_report(model, path)
        page.set_viewport_size({"width": width, "height": 700})
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()
    assert events == [path.as_uri()]


def test_the_answer_comes_first_and_the_statistics_last(opened, ice_cream):
    page = opened(lw.fit(ice_cream, "cones", solver="descent"))
    assert "misses by 21.3 cones" in page.locator(".lead").inner_text()
    assert page.locator("h2:visible").last.inner_text() == "The statistics"
    assert page.get_by_role("img", name="The loss, step by step").is_visible()


def test_dots_lie_where_the_axes_say(opened, ice_cream):
    chart = opened(lw.fit(ice_cream, "cones")).locator("figure").first
    dots = chart.locator("path.dots").evaluate_all(
        """paths => paths.flatMap(path => [...path.getAttribute("d").matchAll(/M(\\d+) (\\d+)/g)]
            .map(m => new DOMPoint(+m[1], +m[2]).matrixTransform(path.getScreenCTM()))
            .map(point => [point.x, point.y]))"""
    )

    def read(selector, start, size, pixels):
        labels = chart.locator(selector).all()
        centres = [(box := label.bounding_box())[start] + box[size] / 2 for label in labels]
        values = [float(label.text_content()) for label in labels]
        return np.polyval(np.polyfit(centres, values, 1), pixels)

    x, y = np.array(dots).T
    found = zip(
        read("text:not(.up)", "x", "width", x).round(),
        read("text.up", "y", "height", y),
        strict=True,
    )
    np.testing.assert_allclose(sorted(found), sorted(pl.read_csv(ice_cream).rows()), atol=1)


@pytest.mark.parametrize("kind", ["odd names", "huge", "curve in time", "blanks"])
def test_nothing_spills_over_a_phone(kind, opened, fitted):
    page = opened(fitted(kind), width=340)
    page.locator(".term").last.focus()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_a_definition_opens_by_pointer_or_keyboard(opened, fitted):
    page = opened(fitted("line"))

    def shown():
        contents = "terms => terms.map(term => getComputedStyle(term, '::after').content)"
        return "".join(c for c in page.locator(".term").evaluate_all(contents) if c != "none")

    assert not shown()
    page.locator(".lead .term", has_text="typically misses").hover()
    assert "square root of the MSE" in shown()
    page.mouse.move(0, 0)
    page.keyboard.press("Tab")
    assert "smallest sum of squared misses" in shown() and "square root" not in shown()


def test_dark_screens_and_paper(opened, fitted):
    page, ground = opened(fitted("sparse")), "getComputedStyle(document.body).backgroundColor"
    page.emulate_media(color_scheme="dark")
    assert max(map(int, re.findall(r"\d+", page.evaluate(ground)))) < 50
    folded = "document.querySelector('details table.numbers').checkVisibility()"
    assert not page.evaluate(folded)
    page.emulate_media(media="print")
    assert page.evaluate(ground) == "rgb(255, 255, 255)"
    assert page.evaluate(folded) and page.get_by_text("The words used here").is_visible()
