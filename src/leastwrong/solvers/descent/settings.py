"""What the user can say about a descent."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, NamedTuple

from leastwrong.errors import LeastwrongError, check_choice, lowered

MOST_STEPS = 100_000_000


class Step(NamedTuple):
    """Where a descent stands, in the data's own units."""

    step: int
    loss: float
    gradient: float  # its length, for the scaled features
    intercept: float
    coefficients: dict[str, float]


@dataclass(frozen=True)
class Descent:
    """Fit by gradient descent. With no arguments it tunes itself.

    method: "plain", "momentum", "conjugate" or "minibatch". "auto" is conjugate, or plain if a
        rate is given, or minibatch if a batch size is.
    rate: each step is this times the gradient of MSE. By default it comes from the curvature.
    steps: the most steps to take. The loop ends sooner if it reaches the minimum.
    scale: "standard" centres and scales the features inside, "center" only centres them, and
        "none" leaves them as they are. Results are in the data's units either way.
    start: "flat" (the target's mean), "zero", the intercept and slopes in order, or by name.
    batch_size, seed: the rows in each of minibatch's updates, and how they are shuffled.
    callback: called with each `Step`. The loop stops if it returns True.
    """

    method: Literal["auto", "plain", "momentum", "conjugate", "minibatch"] = "auto"
    rate: float | None = None
    steps: int | None = None
    scale: Literal["standard", "center", "none"] = "standard"
    start: str | Sequence[float] | Mapping[str, float] = "flat"
    batch_size: int | None = None
    seed: int = 0
    callback: Callable[[Step], object] | None = None

    def __post_init__(self) -> None:
        for name in ("method", "scale", "start"):
            object.__setattr__(self, name, lowered(getattr(self, name)))
        check_choice("method", self.method, ("auto", "plain", "momentum", "conjugate", "minibatch"))
        check_choice("scale", self.scale, ("standard", "center", "none"))
        if isinstance(self.start, str):
            check_choice("start", self.start, ("flat", "zero"))
        if self.rate is not None and not (isinstance(self.rate, Real) and 0 < self.rate < math.inf):
            raise LeastwrongError(f"The rate must be a number above zero, not {self.rate!r}.")
        for name, value, least in (("steps", self.steps, 0), ("batch size", self.batch_size, 1)):
            if value is not None and not (
                isinstance(value, Integral) and least <= value <= MOST_STEPS
            ):
                raise LeastwrongError(
                    f"The {name} must be a whole number from {least} to {MOST_STEPS:,}, "
                    f"not {value!r}."
                )
        if self.rate is not None and self.rule == "conjugate":
            raise LeastwrongError(
                "The conjugate method finds its own step lengths, so it takes no rate. "
                "Drop the rate, or use the plain method."
            )
        if self.batch_size is not None and self.rule != "minibatch":
            raise LeastwrongError(
                "Only the minibatch method has a batch size. Choose it, or drop that."
            )

    @property
    def rule(self) -> str:
        if self.method != "auto":
            return self.method
        return "minibatch" if self.batch_size else "plain" if self.rate else "conjugate"
