"""What to make of new rows, and of their total, given what a model's fit found."""

from functools import partial

from leastwrong.errors import LeastwrongError, check_choice, lowered
from leastwrong.prediction.forecast import forecast
from leastwrong.prediction.new_rows import Make, Total, check_shares
from leastwrong.results.result import Result, line_of


def forecasting(
    model: Result, level: float, enough: float | None, total: bool, of: str
) -> tuple[Make, Total | None]:
    check_shares(level, enough)
    check_choice("of", of := lowered(of), ("row", "mean"))
    if of == "row":
        make = partial(forecast, model.predictor, level=level, enough=enough)
        return make, _totalling(model, level, enough) if total else None
    if total or enough:
        raise LeastwrongError("--total and --enough are about rows, not their mean. Drop one.")
    return _of_the_mean(model, level), None


def _totalling(model: Result, level: float, enough: float | None) -> Total:
    from leastwrong.prediction.total import FitFacts, total_of

    figures, drift = model.figures, 0.0
    if figures.holdout_method == "forward" and figures.holdout_rmse and figures.rmse:
        drift = max(0.0, 1 - (figures.rmse / figures.holdout_rmse) ** 2)
    elif figures.group_share:  # the rows may all be of one new group
        drift = figures.group_share
    return partial(total_of, model.predictor, FitFacts(figures.rows, drift), level, enough)


def _of_the_mean(model: Result, level: float) -> Make:
    from leastwrong.prediction.band import band
    from leastwrong.results.tests import covariance_of

    covariance, figures = covariance_of(model), model.figures
    if figures.absorbed and figures.errors != "classical":
        raise LeastwrongError(
            f"Absorbed levels have no {figures.errors} errors, so the mean has no band. "
            "Add the categories as terms, or fit with --errors classical."
        )
    return partial(band, line_of(model), covariance.of_rows, figures.test_dof, level)
