"""Real files, read as they are, give the rows and the fit that R gets from cleaned copies."""

import json

import numpy as np
import pytest

from leastwrong.errors import LeastwrongError
from leastwrong.tables.column import Reading
from leastwrong.tables.files import open_files


def test_every_table_agrees_with_r(reference, contents):
    for case in json.loads((reference / "tables" / "expected.json").read_text()):
        table = open_files([reference / "tables" / case["file"]], Reading())
        columns = contents(table, [case["target"], *case["features"]])
        complete = [row for row in zip(*columns.values(), strict=True) if None not in row]
        target, *features = map(np.array, zip(*complete, strict=True))
        terms = [
            f[:, None] == np.unique(f) if f.dtype.kind == "U" else f - f.mean() for f in features
        ]
        design = np.column_stack([np.ones(len(target)), *terms])
        misses = target - design @ np.linalg.lstsq(design, target)[0]
        assert len(target) == case["rows"], case["file"]
        assert np.sqrt(np.mean(misses**2)) == pytest.approx(case["rmse"], rel=1e-7), case["file"]


def test_a_header_that_does_not_match_its_rows(reference):
    with pytest.raises(LeastwrongError, match="7 names, but line 53 has 8 fields"):
        open_files([reference / "tables" / "co2_mm_mlo.csv"], Reading())
