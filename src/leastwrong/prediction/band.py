"""The band of the mean: where the line itself may lie, and not where a row will."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from leastwrong.moments.moments import Array
from leastwrong.moments.rows import Rows
from leastwrong.prediction.forecast import forecast, shares_of
from leastwrong.prediction.line import LinePredictor
from leastwrong.prediction.line_forecast import rows_at_a_time, rows_in
from leastwrong.tables.batch import Batch, stack


def band(
    line: LinePredictor, variances: Callable[[Rows], Array], dof: float, level: float, batch: Batch
) -> Batch:
    """A forecast, with its `low` and `high` from the `variances` of the fitted values."""
    from scipy.special import stdtrit

    def of_part(part: Batch) -> Batch:
        made, part = forecast(line, part, level), line.completed(part)
        fitted, errors = line.fitted(part), np.sqrt(variances(rows_in(line, part)))
        ends = {
            name: line.predicted(fitted + stdtrit(dof, share) * errors)
            for name, share in shares_of(level, None).items()
        }
        return replace(made, values={**made.values, **ends})

    with np.errstate(all="ignore"):
        return stack(list(map(of_part, batch.split(rows_at_a_time(line, batch)))))
