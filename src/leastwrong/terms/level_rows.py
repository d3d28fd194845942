"""The rows of a batch, by the levels of one column."""

import numpy as np

from leastwrong.moments.moments import Mask
from leastwrong.tables.batch import Batch
from leastwrong.terms.kinds.category import Category
from leastwrong.terms.plan import Plan


def rows_by_level(plan: Plan, batch: Batch, name: str) -> list[tuple[str, Mask]]:
    """Any column's levels in order, each with the rows that have it."""
    category, columns = Category(name), plan.by_name
    cells, key = category.levels(plan.reading(batch, strict=False)), category.key(columns)
    codes: dict[str, list[int]] = {}
    for code, text in enumerate(cells.labels):
        codes.setdefault(key(text), []).append(code)
    levels = (codes[level] for level in category.in_order(codes, columns))
    return [(cells.labels[own[0]].strip(), np.isin(cells.codes, own)) for own in levels]
