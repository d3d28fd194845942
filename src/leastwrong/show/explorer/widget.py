"""The explorer in a notebook cell."""

import traitlets
from anywidget import AnyWidget

from leastwrong.atomic import PathLike
from leastwrong.show.explorer.page import fragment, save_page, script
from leastwrong.show.explorer.scene import Scene


class Explorer(AnyWidget):
    """`intercept` and `slope` follow the line on screen, and setting them moves it.

    Both are in the data's own units, or None if too large for a float.
    """

    _esm = script("widget")
    _html = traitlets.Unicode().tag(sync=True)
    intercept = traitlets.Float(allow_none=True).tag(sync=True)
    slope = traitlets.Float(allow_none=True).tag(sync=True)

    def __init__(self, scene: Scene) -> None:
        super().__init__(_html=fragment(scene), intercept=scene.y.origin, slope=0.0)
        self._scene = scene

    def save(self, path: PathLike) -> None:
        """Write the explorer as one HTML file, as `leastwrong explore -o` does."""
        save_page(self._scene, path)

    def __repr__(self) -> str:
        return f"Explorer(intercept={self.intercept!r}, slope={self.slope!r})"
