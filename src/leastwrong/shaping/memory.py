"""What a shape must remember to take more rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leastwrong.moments.moments import Indices


@dataclass(frozen=True, eq=False)
class Memory:
    """How firmly the rows so far hold a shape's heights.

    Its first pieces are made of columns. Each of the rest is a crowd of levels, whose errors say
    how firm they are. The error of a category's unknown level is the spread of its levels.
    """

    kept: tuple[Indices, ...]  # the columns of each of those first pieces
    # The Cholesky factor of their penalised cross-products, after the intercept's. It only sets
    # the direction of a step, so single precision will do.
    lower: NDArray[np.float32]
    mean_weight: float  # of the first table: the weight that counts as one
