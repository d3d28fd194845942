"""Values that are computed when first read, and then kept."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

T = TypeVar("T")


class cached(Generic[T]):
    """Python 3.11's `cached_property` takes one lock for all instances, which threads queue for
    and a fork can leave held. The values here are pure, so computing one twice does no harm.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self.compute.__name__] = self.compute(instance)
        return value


class Later(NamedTuple):
    compute: Callable[[], Any]


class Deferring:
    """Lets a dataclass take a `Later` for any field."""

    def __post_init__(self) -> None:
        state = self.__dict__
        waiting = [name for name, value in state.items() if type(value) is Later]
        state["_later"] = {name: state.pop(name) for name in waiting}

    def settle(self) -> None:
        """Compute them all, and let go of what they needed."""
        for name in list(self.__dict__["_later"]):
            getattr(self, name)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            state = self.__dict__
            if later := state.get("_later", {}).get(name):
                state[name] = later.compute()
                state["_later"].pop(name, None)
            if name not in state:
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            return state[name]
