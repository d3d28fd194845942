"""How to fit and how to test, checked before any row is read."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from leastwrong.errors import LeastwrongError, check_choice, check_count, lowered
from leastwrong.solvers.descent.settings import Descent
from leastwrong.wording import listed

type Amount = float | Literal["auto"]  # of a penalty
type Holdout = Literal["auto", "none", "loo", "kfold"]
type Errors = Literal["classical", "hc1", "hc3", "clustered"]
type ShapeChoice = Literal["auto", "line"]
type Interval = Literal["auto", "classical"]


@dataclass(frozen=True)
class Method:
    """Which coefficients are wanted, and how to find them. Tuning settles what is "auto"."""

    descent: Descent | None = None
    ridge: Amount = 0.0
    lasso: Amount = 0.0
    degree: int | Literal["auto"] = 1
    positive: bool = False  # keep every slope at zero or above
    shortest: bool = False  # take the minimum-norm fit instead of leaving redundant columns out

    def __post_init__(self) -> None:
        for name, amount in (("ridge", self.ridge), ("lasso", self.lasso)):
            valid = isinstance(amount, (float, Real)) and 0 <= amount < math.inf
            if not valid and amount != "auto":
                raise LeastwrongError(f"{name} cannot be {amount!r}. Give zero or more, or auto.")
        if self.descent and self.has_corners:
            raise LeastwrongError(
                "Gradient descent cannot follow the corners of a lasso or a bound at zero. "
                "Use the exact solver for those."
            )

    @property
    def has_corners(self) -> bool:
        """If so, the fit is not a linear function of the target."""
        return bool(self.lasso or self.positive)

    @property
    def penalised(self) -> bool:
        return bool(self.ridge or self.has_corners)

    @property
    def takes_several_targets(self) -> bool:
        return not (self.has_corners or self.tuned or self.descent)

    @property
    def tuned(self) -> bool:
        return "auto" in (self.ridge, self.lasso, self.degree)


@dataclass(frozen=True)
class Options:
    method: Method
    holdout: Holdout = "auto"
    asked_errors: Errors | None = None
    interval: Interval = "auto"
    shape: ShapeChoice = "line"  # if chosen, even a line that is kept is held within bounds
    intercept: bool = True
    has_formula: bool = False
    horizon: int | None = None  # this and the next are for series in time
    holidays: str | None = None
    robust: bool = False
    has_groups: bool = False
    absorbs: bool = False  # whether the formula has categories after a |

    @property
    def errors(self) -> Errors:
        is_clustered = self.has_groups and not self.method.penalised
        return self.asked_errors or ("clustered" if is_clustered else "classical")

    def __post_init__(self) -> None:
        check_choice("shape", self.shape, ("auto", "line"))
        check_choice("holdout", self.holdout, ("auto", "none", "loo", "kfold"))
        check_choice("errors", self.errors, ("classical", "hc1", "hc3", "clustered"))
        check_choice("interval", self.interval, ("auto", "classical"))
        if self.errors != "classical" and self.method.penalised:
            raise LeastwrongError(
                f"A penalised fit has no valid standard errors, {self.errors} or other. "
                "Drop --errors or the penalty."
            )
        if self.errors == "clustered" and not self.has_groups:
            raise LeastwrongError("Clustered errors need to know the groups. Add --groups COLUMN.")
        self._check_methods()
        if self.interval == "classical" and self.method.penalised:
            raise LeastwrongError(
                "The classical interval does not hold for a penalised fit. Drop --interval."
            )
        if self.holdout == "loo" and (self.method.lasso or self.method.tuned):
            raise LeastwrongError(
                "A lasso or anything set to auto has no leave-one-out shortcut. "
                "Use --holdout kfold, which repeats it in ten folds."
            )
        if self.horizon is not None:
            check_count("horizon", self.horizon)
        if not isinstance(self.holidays, str | None):
            raise LeastwrongError(f"holidays cannot be {self.holidays!r}. Give a country, as 'US'.")
        if self.for_a_forecast and (given := self._against_a_forecast):
            raise LeastwrongError(
                f"{self.for_a_forecast[0]} is for a forecast, whose terms are chosen by forward "
                f"tests, so it cannot take {listed(given)}. Drop one or the other."
            )
        if self.shape == "auto" and self.for_a_line:
            raise LeastwrongError(
                "--shape auto finds its own terms and penalties by testing them, so it cannot take "
                f"{listed(self.for_a_line)}. Drop one or the other."
            )

    def _check_methods(self) -> None:
        method = self.method
        if self.robust and (method.tuned or method.descent):
            raise LeastwrongError(
                "--robust solves exactly, with settings that are given. Drop the descent, or give "
                "a number in place of auto."
            )
        if self.absorbs and (method.penalised or method.descent or self.robust):
            raise LeastwrongError(
                "Categories after a | are absorbed in a plain, exact fit. For a penalty, a descent "
                "or --robust, add them as terms instead: + C(firm)."
            )

    @property
    def for_a_forecast(self) -> list[str]:
        given = {"--horizon": self.horizon, "--holidays": self.holidays}
        return [name for name, value in given.items() if value is not None]

    @property
    def _against_a_forecast(self) -> list[str]:
        given = {"--shape line": self.shape == "line", "--groups": self.has_groups}
        given[f"--holdout {self.holdout}"] = self.holdout in ("loo", "kfold")
        return self.for_a_line + [name for name, is_given in given.items() if is_given]

    @property
    def for_a_line(self) -> list[str]:
        """The options given that have no meaning for a chosen shape."""
        given = {
            "--formula": self.has_formula,
            "--degree": self.method.degree != 1,
            "--no-intercept": not self.intercept,
            "the descent": self.method.descent is not None,
            "--ridge": bool(self.method.ridge),
            "--lasso": bool(self.method.lasso),
            f"--errors {self.errors}": self.asked_errors not in (None, "classical", "clustered"),
            "--interval classical": self.interval == "classical",
            "--holdout none": self.holdout == "none",
        }
        return [name for name, is_given in given.items() if is_given]


def descent_of(solver: object, settings: dict[str, Any]) -> Descent | None:
    solver = lowered(solver)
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
