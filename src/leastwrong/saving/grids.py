"""Arrays that are too large to spell out, as bytes."""

from typing import Any

import numpy as np

from leastwrong.saving import schema
from leastwrong.saving.schema import check_parts

_DOUBLE = "<f8"


def saved_grid(grid: Any, precision: str = _DOUBLE) -> schema.Grid:
    return bytes(grid.astype(precision).tobytes())


def restored_grid(saved: schema.Grid, columns: int, precision: str = _DOUBLE) -> Any:
    check_parts(saved)
    return np.frombuffer(saved, precision).reshape(-1, columns)
