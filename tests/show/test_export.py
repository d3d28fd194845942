"""Each export, run by the real thing, gives what `predict` does."""

import numpy as np
import polars as pl
import pytest
from exports import in_python, in_spreadsheet, in_sqlite
from planted import days, gappy, prices

import leastwrong as lw


def assert_predicts(model, rows, got):
    expected = model.predict(pl.DataFrame(rows).select(model.features or "temp"))
    assert np.isfinite(expected).sum() > len(rows) / 2
    np.testing.assert_allclose(np.array(got, float), expected, rtol=1e-9, equal_nan=True)


@pytest.fixture(scope="module")
def calculated(fitted, table_kinds, new_rows, tmp_path_factory):
    cases = [(fitted(kind), new_rows) for kind in table_kinds]
    results = in_spreadsheet(cases, tmp_path_factory.mktemp("sheet"))
    return dict(zip(table_kinds, results, strict=True))


@pytest.mark.parametrize("engine", [in_python, in_sqlite])
def test_export_equals_predict(engine, table_kind, fitted, new_rows):
    assert_predicts(fitted(table_kind), new_rows, engine(fitted(table_kind), new_rows))


def test_spreadsheet_equals_predict(table_kind, fitted, new_rows, calculated):
    got = [None if value == "" else value for value in calculated[table_kind]]
    assert_predicts(fitted(table_kind), new_rows, got)


@pytest.mark.parametrize("engine", [in_python, in_sqlite])
def test_a_marker_for_blanks_is_a_blank(engine, tmp_path):
    path = tmp_path / "marked.csv"
    path.write_text("x,y\n1,3\n2,5\n-200,9\n3,8\n4,9\n")
    model = lw.fit(path, "y", ["x"], missing="-200")
    assert engine(model, [{"x": -200}, {"x": 5}]) == [None, pytest.approx(11.5)]


@pytest.mark.parametrize("engine", [in_python, in_sqlite])
def test_a_time_of_day_is_a_fraction_of_it(engine, tmp_path):
    path = tmp_path / "times.csv"
    path.write_text("at,y\n06:00,12\n09:00,18\n12:00,24\n18:30,37\n")
    assert engine(lw.fit(path, "y", ["at"]), [{"at": "15:00"}]) == [pytest.approx(30)]


@pytest.mark.parametrize("engine", [in_python, in_sqlite])
def test_a_long_sum_is_within_the_parsers_limits(engine):
    random = np.random.default_rng(0)
    model = lw.fit(random.normal(size=(20, 1200)), random.normal(size=20), holdout="none")
    rows = [dict(zip(model.features, row, strict=True)) for row in random.normal(size=(2, 1200))]
    assert_predicts(model, rows, engine(model, rows))


@pytest.mark.parametrize("engine", [in_python, in_sqlite])
def test_ames(engine, reference):
    path = reference / "tables" / "ames_housing.csv"
    model, frame = lw.fit(path, "SalePrice"), pl.read_csv(path, infer_schema_length=None)
    got = engine(model, frame.select(model.features).head(200).to_dicts())
    np.testing.assert_allclose(got, model.predict(path)[:200], rtol=1e-9)


def test_excel_refuses_what_it_cannot_hold(fitted):
    with pytest.raises(lw.LeastwrongError, match="more features than a sheet has columns"):
        fitted("very wide").export("excel")
    shops = [f"shop number {k % 400}" for k in range(800)]
    model = lw.fit({"shop": shops, "y": np.sin(np.arange(800))}, "y", ["shop"], holdout="none")
    with pytest.raises(lw.LeastwrongError, match=r"limit is 8,192.*sql or python"):
        model.export("excel")


def test_no_export_can_drive_a_terminal():
    rows = {"kind": ["a\x1b[2J", "b"] * 4, "y": [1, 5, 2, 6, 1, 5, 2, 6]}
    model = lw.fit(rows, "y", ["kind"])
    assert not any("\x1b" in model.export(to) for to in ("sql", "python", "latex"))
    assert in_sqlite(model, [{"kind": "a\x1b[2J"}]) == [pytest.approx(1.5)]
    with pytest.raises(lw.LeastwrongError, match="control character"):
        model.export("excel")


@pytest.mark.parametrize("to", ["excel", "sql", "python", "latex"])
def test_the_command_prints_only_what_is_pasted(to, run, fitted, tmp_path):
    fitted("date").save(tmp_path / "model.json")
    result = run("export", tmp_path / "model.json", "--to", to)
    assert result.stdout == fitted("date").export(to) + "\n"
    assert result.stderr


def test_an_unknown_language_is_refused(fitted):
    with pytest.raises(lw.LeastwrongError, match="excel, sql, python, latex"):
        fitted("line").export("cobol")


@pytest.fixture(scope="module")
def shaped():
    """Models of each scale, and a line with bounds. Each has new rows, some unlike any seen."""
    odd = days(60, seed=1).pipe(gappy).replace("west", "moon")
    odd.loc[:3, "temp"] = [-500, 900, 36.5, np.nan]
    counts = prices(400)[0].assign(
        price=lambda t: ((3 * t["size"] + t.age + np.sin(t.price)) ** 2).round()
    )
    sizes = prices(40, seed=1)[0].assign(size=lambda t: 3 * t["size"] - 3)
    zones = days(400).assign(zone=np.arange(400) % 9)
    zones["kwh"] += np.array([9, -7, 3, 12, -10, 0, 8, -12, 5])[zones.zone]
    cases = [
        (lw.fit(gappy(days(150)), "kwh"), odd),
        (lw.fit(zones, "kwh", ["zone", "temp"], shape="auto"), odd.assign(zone=np.arange(60) % 11)),
        (lw.fit(prices(300)[0], "price"), sizes),
        (lw.fit(counts, "price"), sizes),
        (lw.fit(days(99).assign(kwh=lambda t: t.temp + t.staff), "kwh", "temp", shape="auto"), odd),
    ]
    assert {model.predictor.shape.scale.tag for model, _ in cases[:4]} == {"plain", "root", "log"}
    return [(model, pl.from_pandas(rows).to_dicts()) for model, rows in cases]


@pytest.mark.parametrize("engine", [in_python, in_sqlite])
def test_a_shape_exports(engine, shaped):
    for model, rows in shaped:
        assert_predicts(model, rows, engine(model, rows))


def test_a_shape_in_a_spreadsheet(shaped, tmp_path):
    for (model, rows), got in zip(shaped, in_spreadsheet(shaped, tmp_path), strict=True):
        assert_predicts(model, rows, [None if value == "" else value for value in got])
