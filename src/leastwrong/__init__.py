"""Predict a number from a table by least squares, and learn how wrong it will be."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from leastwrong import forking  # noqa: F401  (it must see every fork, even before the first fit)

if TYPE_CHECKING:
    from leastwrong.comparing import compare
    from leastwrong.errors import DivergenceError, LeastwrongError
    from leastwrong.exploring import explore
    from leastwrong.fitting import fit
    from leastwrong.loading import load
    from leastwrong.losses import mse, rmse, rss
    from leastwrong.model import Model
    from leastwrong.models import Models
    from leastwrong.show.glossary import latex
    from leastwrong.solvers.descent.settings import Descent

__all__ = [
    "Descent",
    "DivergenceError",
    "LeastwrongError",
    "Model",
    "Models",
    "compare",
    "explore",
    "fit",
    "latex",
    "load",
    "mse",
    "rmse",
    "rss",
]

# Each name is imported when it is first used, so that `leastwrong --help` loads no numerics.
_HOMES = {
    "comparing": ("compare",),
    "errors": ("DivergenceError", "LeastwrongError"),
    "exploring": ("explore",),
    "fitting": ("fit",),
    "losses": ("mse", "rmse", "rss"),
    "loading": ("load",),
    "model": ("Model",),
    "models": ("Models",),
    "show.glossary": ("latex",),
    "solvers.descent.settings": ("Descent",),
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("leastwrong")
    for home, names in _HOMES.items():
        if name in names:
            value = globals()[name] = getattr(import_module(f"leastwrong.{home}"), name)
            return value
    raise AttributeError(f"module 'leastwrong' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
