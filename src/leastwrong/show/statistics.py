"""The classical tables. A figure that is invalid for the fit is None, and so never appears."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice

from leastwrong.model.fitted import Fitted
from leastwrong.show.content import Table
from leastwrong.show.dust import dusted, is_exact
from leastwrong.show.measures import ABSENT, figure
from leastwrong.wording import counted, printable


@dataclass(frozen=True)
class Statistics:
    coefficients: Table
    figures: list[tuple[str, str]]  # each name is in the glossary
    remarks: list[str]


def statistics(model: Fitted, most: int) -> Statistics:
    """With the first `most` terms."""
    plan = model.predictor.plan
    estimates = list(islice(dusted(model).items(), not plan.intercept, 1 + most))
    header: tuple[str, ...] = ("term", "coefficient")
    rows: list[tuple[str, ...]] = [(printable(name), figure(v, 6)) for name, v in estimates]
    remarks = []
    if is_exact(model):
        remarks.append("The fit is exact, so it has no standard errors or tests to speak of.")
    elif any(error is not None for error in model.std_errors.values()):
        header += ("std. error", "t", "p-value", "95% interval")
        intervals = model.confidence_intervals()
        for k, (name, _) in enumerate(estimates):
            ends = intervals[name]
            rows[k] += (
                figure(model.std_errors[name], 4),
                figure(model.t_values[name]),
                _chance(model.p_values[name]),
                " to ".join(figure(end, 4) for end in ends) if ends else ABSENT,
            )
        if model.errors != "classical":
            remarks.append(f"Standard errors are robust ({model.errors.upper()}).")
    else:
        remarks.append(f"There are no standard errors or tests, {_why_untested(model)}.")
    if (unlisted := len(model.coefficients) - most) > 0:
        remarks.append(f"Not shown: {counted(unlisted, 'more term')}, which --json lists.")
    if plan.log_target:
        remarks.append(
            "RSS, MSE and the typical miss are in the target's units. The rest is on the log scale."
        )
    if not plan.intercept:
        remarks.append("With no intercept, R² is measured against guessing zero.")
    return Statistics(Table(header, rows), _figures(model), remarks)


def _chance(p: float | None) -> str:
    return "<0.0001" if p is not None and p < 1e-4 else figure(p, 2)


def _why_untested(model: Fitted) -> str:
    if model.ridge or model.lasso:
        return "since a penalty makes them invalid"
    if model.descent and model.descent.outcome != "converged":
        return "since the descent did not converge"
    if model.moments is None:
        return "since there are too many terms"
    return "since the rows are too few to give them"


def _figures(model: Fitted) -> list[tuple[str, str]]:
    values = {
        "typical miss": model.rmse,
        "held-out error": model.holdout_rmse,
        "RSS": model.rss,
        "MSE": model.mse,
        "R²": model.r2,
        "adjusted R²": model.adjusted_r2,
        "residual standard error": model.sigma,
        "degrees of freedom": model.dof,
        "F statistic": model.f_statistic,
        "AIC": model.aic,
        "BIC": model.bic,
    }
    if is_exact(model):  # the rest would be figures of the computer's rounding
        values = {"typical miss": 0, "RSS": 0, "R²": model.r2, "degrees of freedom": model.dof}
    found = {name: figure(value, 5) for name, value in values.items() if value is not None}
    if "F statistic" in found:
        chance = _chance(model.f_p_value)
        found["F statistic"] += (
            f" (p {chance.replace('<', '< ') if '<' in chance else '= ' + chance})"
        )
    return list(found.items())
