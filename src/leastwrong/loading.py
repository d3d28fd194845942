"""`load`: from a saved file to a model, or to one for each group."""

from __future__ import annotations

from typing import TYPE_CHECKING

from leastwrong.atomic import PathLike
from leastwrong.errors import LeastwrongError
from leastwrong.model import Model
from leastwrong.results.result import StoredResult
from leastwrong.saving import file
from leastwrong.wording import printable, quoted

if TYPE_CHECKING:
    from leastwrong.models import Models


def load(path: PathLike) -> Model | Models:
    """Open what `save` or `leastwrong fit --save` wrote."""
    if isinstance(saved := file.load(path), StoredResult):
        return Model(saved)
    from leastwrong.models import Models

    return Models(saved)


def load_one(path: PathLike, job: str) -> Model:
    """For a `job` that needs one model."""
    if isinstance(loaded := load(path), Model):
        return loaded
    raise LeastwrongError(
        f"{printable(str(path))} has a model for each {quoted(loaded.by)}, and {job} takes one. "
        "Fit it without --by, or in Python save one group's with models[group].save(path)."
    )
