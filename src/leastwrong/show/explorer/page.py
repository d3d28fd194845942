"""Assemble the explorer from its templates, styles and scripts."""

import base64
import hashlib
import math
import re
from dataclasses import asdict
from decimal import Decimal
from importlib.resources import files

from leastwrong.atomic import PathLike, replacing
from leastwrong.show.explorer.scene import LEVEL, Scene
from leastwrong.show.glossary import ENTRIES
from leastwrong.show.pages import templates
from leastwrong.wording import counted, rounded

_PACKAGE = "leastwrong.show.explorer"
_STYLES = ("layout", "controls", "readouts", "charts")
_IMPORT = re.compile(r'^import [^;]* from "\./(\w+)\.js";\n', re.MULTILINE)


def _text(folder: str, name: str) -> str:
    return (files(_PACKAGE) / folder / name).read_text(encoding="utf-8")


def script(entry: str) -> str:
    """A module and all that it imports, as one: a lone file has nowhere to import from."""
    parts: dict[str, str] = {}

    def add(name: str) -> None:
        source = _text("scripts", f"{name}.js")
        for needed in _IMPORT.findall(source):
            add(needed)
        parts.setdefault(name, _IMPORT.sub("", source))

    add(entry)
    return "\n".join(parts.values())


def _product(*factors: float) -> str:
    """Rounded for people, even where the product is too large or small for a float."""
    exact = Decimal(math.prod(map(Decimal, factors)))
    return rounded(float(exact)) if not exact or abs(exact.adjusted()) < 300 else f"{exact:.2e}"


def _render(template: str, scene: Scene, **more: str) -> str:
    environment = templates(_PACKAGE)
    environment.globals.update(glossary=ENTRIES, product=_product, counted=counted, level=LEVEL)
    styles = "".join(_text("styles", f"{name}.css") for name in _STYLES)
    return environment.get_template(template).render(
        scene=scene, data=asdict(scene), styles=styles, **more
    )


def fragment(scene: Scene) -> str:
    """The four steps and their styles, for a script to bring to life."""
    return _render("explorer.html", scene)


def save_page(scene: Scene, path: PathLike) -> None:
    """Write one HTML file that needs nothing else."""
    code = script("page")
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    page = _render("page.html", scene, script=code, digest=digest)
    with replacing(path) as stream:
        stream.write(page.encode())
