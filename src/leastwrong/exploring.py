"""`explore`: from two columns of a table to the interactive explorer."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from importlib.resources import as_file, files
from typing import TYPE_CHECKING, Any

from leastwrong.errors import LeastwrongError, needs_extra
from leastwrong.fitting import fit
from leastwrong.show.explorer.points import Points, read_points
from leastwrong.show.explorer.scene import Scene, most_degree, scene_of
from leastwrong.tables.column import reading_of
from leastwrong.tables.opening import open_table, reading_from

if TYPE_CHECKING:
    from leastwrong.show.explorer.widget import Explorer


def explore(
    data: Any = None, target: Any = None, feature: str | None = None, **reading: Any
) -> Explorer:
    """Show the explorer in a notebook cell. With no arguments it shows the ice cream stand.

    data: paths, a frame, a dict of columns or an array, as for `fit`.
    target: the name of the column to predict, or its values.
    feature: the column to predict from. It may be left out if there is only one other.
    reading: the reading options sheet, encoding, decimal, dates and missing.

    The result's `intercept` and `slope` follow the line on screen.
    """
    with needs_extra("notebook"):
        import anywidget  # noqa: F401  (first, so that the message names it)

        from leastwrong.show.explorer.widget import Explorer

    return Explorer(study(data, target, feature, **reading))


def study(data: Any, target: Any, feature: str | None, **reading: Any) -> Scene:
    """Read the two columns once, and make every fit that the explorer shows."""
    if data is not None:
        points = _read(data, target, feature, reading)
    elif target is not None or feature is not None or any(reading.values()):
        raise LeastwrongError(
            "Columns and reading options need a table. Name one, or drop them to see the example."
        )
    else:
        points = _ice_cream()
    u = points.u[:, None]
    fits = [fit(u, points.v, degree=degree) for degree in range(1, most_degree(points) + 1)]
    return scene_of(points, fits, _rate_limits(points))


def _read(data: Any, target: Any, feature: str | None, reading: dict[str, Any]) -> Points:
    if target is None:
        raise LeastwrongError("There is nothing to predict. Name the target with -y.")
    name, beside = (str(target), None) if isinstance(target, str | int) else ("y", {"y": target})
    feature = None if feature is None else str(feature)
    table = open_table(data, reading_of(reading), beside=beside)
    return reading_from(table, lambda table: read_points(table, name, feature))


def _ice_cream() -> Points:
    with as_file(files("leastwrong.show.explorer") / "ice_cream.csv") as path:
        points = _read(path, "cones", "temp", {})
    return replace(
        points,
        x_axis=replace(points.x_axis, name="temperature", suffix=" °C"),
        y_axis=replace(points.y_axis, suffix=" cones"),
        noun="day",
    )


def _rate_limits(points: Points) -> dict[str, float]:
    limits = {}
    for scale in ("none", "center", "standard"):
        with suppress(LeastwrongError):  # extreme units overflow the curvature unless scaled
            model = fit(
                points.x[:, None], points.v, method="plain", steps=0, scale=scale, holdout="none"
            )
            if model.descent and model.descent.rate_limit:
                limits[scale] = model.descent.rate_limit
    return limits
