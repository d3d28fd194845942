"""`ShapedLeastSquares`: a chosen shape, in place of gradient boosting."""

from functools import partial
from typing import Any, Self

import numpy as np

from leastwrong.errors import needs_extra
from leastwrong.moments.moments import Array
from leastwrong.tables.arrays import unmasked
from leastwrong.tables.column import AS_FOUND

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import (
        check_array,
        check_consistent_length,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )


class ShapedLeastSquares(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Curves, shrunken categories and pairs, or a line if they do not predict clearly better.

    >>> x = np.linspace(-3, 3, 200)[:, None]
    >>> ShapedLeastSquares().fit(x, np.abs(x[:, 0])).predict([[-2], [2]]).round(1)
    array([2., 2.])

    X may be a frame with text or categorical columns, and may have blanks. Every column is used.
    A level or a blank that was never seen counts as an average one. There is nothing to tune.

    model_: the `Model`, which has the held-out miss, ranges, `why` and plots.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        from leastwrong.fitting import fit

        validate_data(self, X, y, skip_check_array=True)
        X = self._table(X, fewest=2)
        y = check_array(column_or_1d(unmasked(y), warn=True), ensure_2d=False, input_name="y")
        if (weights := unmasked(sample_weight)) is not None:
            weights = np.full(len(y), weights) if np.isscalar(weights) else weights
            weights = check_array(weights, ensure_2d=False, input_name="sample_weight")
        check_consistent_length(X, y, weights)
        self.model_ = fit(X, y, weights=weights, shape="auto")
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        model, table = self.model_, self._table(X, fewest=1)
        validate_data(
            self, X if hasattr(X, "columns") else table, reset=False, skip_check_array=True
        )
        if hasattr(table, "columns") and not hasattr(self, "feature_names_in_"):
            table = np.asarray(table)  # whose columns count by their places
        predictions = model.predict(table)
        if (refused := np.isnan(predictions)).any():
            from leastwrong.inference.why import filling_in
            from leastwrong.prediction.new_rows import frame_of

            make = partial(filling_in, model.predictor, model.moments)
            filled = frame_of(model.predictor, table, AS_FOUND, make)["prediction"]
            predictions[refused] = filled.to_numpy()[refused]
        return predictions

    def _table(self, X: Any, fewest: int) -> Any:
        """A frame as it is, and anything else as an array of numbers."""
        if hasattr(X, "columns") and len(X) >= fewest:
            return X
        return check_array(
            unmasked(X),
            dtype=[np.float64, np.float32],
            ensure_all_finite="allow-nan",
            ensure_min_samples=fewest,
            estimator=self,
        )
