"""How to fit and judge, checked before any row is read."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, TypeAlias

from leastwrong.errors import LeastwrongError, check_choice
from leastwrong.solvers.descent.settings import Descent
from leastwrong.solvers.penalised import Amount

Holdout: TypeAlias = Literal["auto", "none", "loo", "kfold"]
Errors: TypeAlias = Literal["classical", "hc1", "hc3"]
Interval: TypeAlias = Literal["auto", "classical"]


@dataclass(frozen=True)
class Options:
    descent: Descent | None = None
    ridge: Amount = 0.0
    lasso: Amount = 0.0
    degree: int | Literal["auto"] = 1
    holdout: Holdout = "auto"
    errors: Errors = "classical"
    interval: Interval = "auto"
    shortest: bool = False  # take the minimum-norm fit instead of leaving redundant columns out
    positive: bool = False  # keep every slope at zero or above
    judged: bool = True  # False when only the coefficients are wanted
    mergeable: bool = False  # whether more rows will follow, so the moments must be made

    def __post_init__(self) -> None:
        check_choice("holdout", self.holdout, ("auto", "none", "loo", "kfold"))
        check_choice("errors", self.errors, ("classical", "hc1", "hc3"))
        check_choice("interval", self.interval, ("auto", "classical"))
        for name, amount in (("ridge", self.ridge), ("lasso", self.lasso)):
            if amount != "auto" and not (
                isinstance(amount, (float, Real)) and 0 <= amount < math.inf
            ):
                raise LeastwrongError(f"{name} cannot be {amount!r}. Give zero or more, or auto.")
        if not (self.penalised or self.tuned):
            return
        for clash, message in (
            (
                self.descent and (self.lasso or self.positive),
                "Gradient descent cannot follow the corners of a lasso or a bound at zero. "
                "Use the exact solver for those.",
            ),
            (
                self.penalised and self.errors != "classical",
                f"A penalised fit has no valid standard errors, {self.errors} or other. "
                "Drop --errors or the penalty.",
            ),
            (
                self.penalised and self.interval == "classical",
                "The classical interval does not hold for a penalised fit. Drop --interval.",
            ),
            (
                self.holdout == "loo" and (self.lasso or self.tuned),
                "A lasso or anything set to auto has no leave-one-out shortcut. "
                "Use --holdout kfold, which repeats it in ten folds.",
            ),
        ):
            if clash:
                raise LeastwrongError(message)

    @property
    def penalised(self) -> bool:
        return bool(self.ridge or self.lasso or self.positive)

    @property
    def tuned(self) -> bool:
        return "auto" in (self.ridge, self.lasso, self.degree)


def descent_of(solver: object, settings: dict[str, Any]) -> Descent | None:
    settings = {name: value for name, value in settings.items() if value is not None}
    if not isinstance(solver, Descent):
        check_choice("solver", solver, ("exact", "descent", None))
    if settings and solver not in ("descent", None):
        option = next(iter(settings)).replace("_", "-")
        raise LeastwrongError(
            f"--{option} belongs to gradient descent. Use it with --solver descent alone."
        )
    if isinstance(solver, Descent):
        return solver
    return Descent(**settings) if settings or solver == "descent" else None
