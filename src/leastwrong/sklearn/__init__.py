"""The same engine as scikit-learn estimators."""

from leastwrong.sklearn.line import LeastSquares
from leastwrong.sklearn.shaped import ShapedLeastSquares

__all__ = ["LeastSquares", "ShapedLeastSquares"]
