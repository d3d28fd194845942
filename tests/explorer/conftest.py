import numpy as np
import pytest

from leastwrong.exploring import study
from leastwrong.show.explorer.page import save_page


@pytest.fixture
def visit(browser):
    """Open a local file. Any console message, script error or other request fails the test."""
    pages, trouble = [], []

    def open_file(path, **options):
        page = browser.new_page(**{"reduced_motion": "reduce"} | options)
        pages.append(page)
        page.set_default_timeout(15_000)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error.stack))
        local = (path.as_uri(), "blob:")
        page.on("request", lambda r: r.url.startswith(local) or trouble.append(r.url))
        page.goto(path.as_uri())
        page.locator("#draw-plot .rows").first.wait_for(state="attached")
        return page

    yield open_file
    for page in pages:
        page.close()
    assert trouble == []


@pytest.fixture
def page_of(visit, tmp_path):
    """The explorer for a table, or for the ice cream stand."""

    def make(data=None, target=None, feature=None, **options):
        save_page(study(data, target, feature), tmp_path / "page.html")
        return visit(tmp_path / "page.html", **options)

    return make


@pytest.fixture(scope="session")
def stand(ice_cream):
    """The temperatures and the cones."""
    return np.loadtxt(ice_cream, delimiter=",", skiprows=1).T
