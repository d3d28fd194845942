"""Small tables, each of which stands for a kind of fault, through the command."""

import csv
import io
import json
from pathlib import Path

import pytest

CASES = json.loads(Path(__file__).with_name("cases.json").read_text("utf-8"))


def assert_contains(actual, expected, tolerance):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value, tolerance)
    elif expected is None or isinstance(expected, str):
        assert actual == expected
    else:
        assert actual == pytest.approx(expected, rel=tolerance, abs=0)


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_case(case, run, fit_json, tmp_path):
    table, model = tmp_path / "table.csv", tmp_path / "model.json"
    pieces = [[case["table"], 1]] if isinstance(case["table"], str) else case["table"]
    text = "".join(piece * times for piece, times in pieces)
    table.write_bytes(text.encode(case.get("encoding", "utf-8")))
    if "refusal" in case:
        result = run("fit", table, *case["args"], "--save", model)
        assert (result.exit_code, result.stdout, model.exists()) == (1, "", False)
        assert all(word in result.stderr for word in case["refusal"])
        return
    tolerance = case.get("tolerance", 1e-6)
    fitted = fit_json(table, *case["args"], "--save", model)
    assert_contains(fitted, case.get("expect", {}), tolerance)
    assert all(word in " ".join(fitted["notes"]) for word in case.get("notes", []))
    if "new" in case:
        table.write_text(case["new"])
        rows = list(csv.DictReader(io.StringIO(run("predict", model, table).stdout)))
        for name, values in case["predicted"].items():
            for row, value in zip(rows, values, strict=True):
                if name == "noted":
                    assert bool(row["note"]) == value
                elif value != "any":
                    assert_contains(float(row[name]) if row[name] else None, value, tolerance)
