"""Every example in the docs runs, every link leads somewhere, and no option goes unmentioned."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import leastwrong as lw
from leastwrong.cli import commands

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.M | re.S):
        if language == "python":
            exec(code, names)
        else:
            done = subprocess.run(
                ["bash", "-eo", "pipefail", "-c", code], capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "module", ["fitting", "comparing", "models", "sklearn.line", "sklearn.shaped", "losses"]
)
def test_docstring_examples(module):
    result = doctest.testmod(import_module(f"leastwrong.{module}"))
    assert result.attempted and not result.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_reference_is_complete(ice_cream):
    text = (ROOT / "docs" / "reference.md").read_text()
    for name, command in commands.commands.items():
        assert f"`{name} " in text
        for parameter in command.params if name in ("fit", "predict", "score", "update") else ():
            assert all(option in text for option in parameter.opts if option.startswith("-"))
    model = lw.fit(ice_cream, "cones")
    for key in model.to_dict():
        assert f"`{key}`" in text
        assert hasattr(model, key)
