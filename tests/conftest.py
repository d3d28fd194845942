import json
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from leastwrong.cli import commands

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of other people's data, which is not part of the project."""
    folder = os.environ.get("LEASTWRONG_REFERENCE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("LEASTWRONG_REFERENCE_DATA does not name the folder of reference data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def ice_cream():
    return Path(__file__).parents[1] / "examples" / "ice_cream.csv"


@pytest.fixture
def run():
    """Run the command in this process. Any exception other than its own exit is a failure."""

    def invoke(*arguments, stdin=None):
        return CliRunner().invoke(
            commands, list(map(str, arguments)), stdin, catch_exceptions=False
        )

    return invoke


@pytest.fixture
def fit_json(run):
    def invoke(*arguments):
        result = run("fit", *arguments, "--json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout, parse_constant=pytest.fail)

    return invoke


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop while it is open, so it is closed after each module."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
