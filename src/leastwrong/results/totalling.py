"""What a model's figures say of the range of a total."""

from functools import partial

from leastwrong.prediction.new_rows import Total
from leastwrong.results.result import Result


def totalling(model: Result, level: float, enough: float | None) -> Total:
    from leastwrong.prediction.total import FitFacts, total_of

    figures, drift = model.figures, 0.0
    if figures.holdout_method == "forward" and figures.holdout_rmse and figures.rmse:
        drift = max(0.0, 1 - (figures.rmse / figures.holdout_rmse) ** 2)
    return partial(total_of, model.predictor, FitFacts(figures.rows, drift), level, enough)
