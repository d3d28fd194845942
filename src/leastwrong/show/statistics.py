"""The classical tables. A figure that is invalid for the fit is None, and so never appears."""

from dataclasses import dataclass
from itertools import islice

from leastwrong.results.figures import Figures
from leastwrong.results.result import Result
from leastwrong.results.tests import whole_tests, why_untested
from leastwrong.show.content import Table, absorbed_words
from leastwrong.show.dust import dusted, is_exact
from leastwrong.terms.measure import ABSENT, figure
from leastwrong.wording import counted, printable

_MOST_TESTS = 50
_ERRORS = {
    "hc1": "robust (HC1)",
    "hc3": "robust (HC3)",
    "clustered": "clustered, and so are the tests",
}


@dataclass(frozen=True)
class StatisticsTables:
    coefficients: Table
    wholes: Table  # each category and curve, tested as one
    figures: list[tuple[str, str]]  # each name is in the glossary
    remarks: list[str]


def statistics(model: Result, most: int) -> StatisticsTables:
    """With the first `most` terms."""
    plan, figures = model.predictor.plan, model.figures
    first, wholes = not plan.intercept or bool(figures.absorbed), Table((), [])
    estimates = list(islice(dusted(model).items(), first, 1 + most))
    header: tuple[str, ...] = ("term", "coefficient")
    rows: list[tuple[str, ...]] = [(printable(name), figure(v, 6)) for name, v in estimates]
    remarks = []
    if figures.shape == "shaped":
        remarks.append("Each is a slope, or what a feature adds there beyond its average.")
        remarks.append("A chosen shape has no valid p-values. For the line's, add --shape line.")
    elif is_exact(figures):
        remarks.append("The fit is exact, so it has no standard errors or tests to speak of.")
    elif any(error is not None for error in figures.std_errors.values()):
        header += ("std. error", "t", "p-value", "95% interval")
        intervals = figures.confidence_intervals()
        for k, (name, _) in enumerate(estimates):
            ends = intervals[name]
            rows[k] += (
                figure(figures.std_errors[name], 4),
                figure(figures.t_values[name]),
                chance(figures.p_values[name]),
                " to ".join(figure(end, 4) for end in ends) if ends else ABSENT,
            )
        if figures.errors != "classical":
            remarks.append(f"Standard errors are {_ERRORS[figures.errors]}.")
        elif figures.robust:
            remarks.append(
                "Standard errors are Huber's, and the other figures leave out wild rows."
            )
        if (wholes := _whole_tests(model)).rows and len(plan.families) < len(plan.features):
            remarks.append(
                "Judge a curve by its test as a whole, not by the p-values of its parts."
            )
    else:
        remarks.append(f"There are no standard errors or tests, {why_untested(model)}.")
    if (unlisted := len(figures.coefficients) - most) > 0:
        remarks.append(f"Not shown: {counted(unlisted, 'more term')}, which --json lists.")
    if figures.absorbed:
        remarks.append(f"Absorbed, and not shown: {absorbed_words(figures)}. F is for the rest.")
    remarks += plan.target.remarks()
    if not plan.intercept:
        remarks.append("With no intercept, R² is measured against guessing zero.")
    return StatisticsTables(Table(header, rows), wholes, _listed(figures), remarks)


def chance(p: float | None) -> str:
    return "<0.0001" if p is not None and p < 1e-4 else figure(p, 2)


def _whole_tests(model: Result) -> Table:
    rows: list[tuple[str, ...]] = [
        (printable(test.hypothesis), figure(test.constraints), figure(test.f), chance(test.p))
        for test in islice(whole_tests(model), _MOST_TESTS)
    ]
    return Table(("term", "degrees of freedom", "F", "p-value"), rows)


def _listed(figures: Figures) -> list[tuple[str, str]]:
    classical = figures.statistics
    values = {
        "typical miss": figures.rmse,
        "held-out error": figures.holdout_rmse,
        "RSS": figures.rss,
        "MSE": figures.mse,
        "R²": figures.r2,
        "adjusted R²": classical.adjusted_r2,
        "within R²": classical.within_r2,
        "residual standard error": classical.sigma,
        "degrees of freedom": classical.dof,
        "F statistic": classical.f_statistic,
        "AIC": classical.aic,
        "BIC": classical.bic,
    }
    if is_exact(figures):  # the rest would be figures of the computer's rounding
        values = {
            "typical miss": 0,
            "RSS": 0,
            "R²": figures.r2,
            "degrees of freedom": classical.dof,
        }
    found = {name: figure(value, 5) for name, value in values.items() if value is not None}
    if "F statistic" in found:
        p = chance(classical.f_p_value)
        found["F statistic"] += f" (p {p.replace('<', '< ') if '<' in p else '= ' + p})"
    return list(found.items())
