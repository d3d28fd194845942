"""Saved models: those of every release open, and a damaged one is refused."""

import hashlib
import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import problem

import leastwrong as lw
from leastwrong.saving import schema
from leastwrong.tables.column import Column

SAVED = Path(__file__).with_name("saved")
MODELS = sorted(SAVED.glob("*/*.json"))


def test_there_are_saved_models():
    assert len(MODELS) >= 8


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_released_models_open_whole(path):
    model, content = lw.load(path), json.loads(path.read_text())
    for key in content.keys() & model.to_dict().keys():
        assert model.to_dict()[key] == content[key]
    rows, then = (
        path.with_name("rows.csv"),
        pl.read_csv(path.with_suffix(".csv"), schema_overrides={"low": float, "high": float}),
    )
    now = model.forecast(rows)
    np.testing.assert_allclose(now["prediction"], then["prediction"], rtol=1e-15)
    np.testing.assert_allclose(now["low", "high"], then["low", "high"], rtol=1e-9)  # SciPy's t
    assert (now["note"] != "").to_list() == then["note"].is_not_null().to_list()
    assert model.summary()
    if model.moments is not None:
        assert model.update(rows).rows > model.rows


def test_it_holds_no_rows(tmp_path):
    X, y = problem(2_000, 3)
    X[:, 2] = X[:, 0] + X[:, 1]
    lw.fit(X, y + np.exp(X[:, 0])).save(tmp_path / "model.json")
    numbers = []
    json.loads(
        (tmp_path / "model.json").read_text(), parse_float=lambda text: numbers.append(float(text))
    )
    assert set(numbers) & set(X.ravel()) == {*X.min(axis=0), *X.max(axis=0)}
    assert len(numbers) < 500


def signed(content):
    values = {k: v for k, v in content.items() if k not in ("format", "format_version", "checksum")}
    return content | {
        "checksum": hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
    }


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: text.replace("7.9166", "8.9166", 1), "changed"),
        (lambda text: text.replace("7.916695957820738", "NaN"), "damaged"),
        (lambda text: text.replace('"format_version": 2', '"format_version": 3'), "newer"),
        (
            lambda text: json.dumps(signed(json.loads(text.replace('["column"', '["eval"')))),
            "'eval'",
        ),
        (lambda text: "{}", "not a leastwrong model"),
        (lambda text: "", "not a leastwrong model"),
        (lambda text: '{"a":' * 100_000, "damaged"),
    ],
)
def test_damage_is_named(change, words, ice_cream, tmp_path):
    path = tmp_path / "model.json"
    lw.fit(ice_cream, "cones").save(path)
    path.write_text(change(path.read_text()))
    with pytest.raises(lw.LeastwrongError, match=words):
        lw.load(path)


def test_another_layout_is_no_damage(tmp_path):
    (tmp_path / "model.json").write_text(
        json.dumps(json.loads(MODELS[0].read_text()), indent=1), "utf-8-sig", newline="\r\n"
    )
    assert lw.load(tmp_path / "model.json").coefficients == lw.load(MODELS[0]).coefficients


@given(st.integers(0, 10**6), st.integers(0, 255))
def test_a_changed_byte_is_refused_or_harmless(tmp_path_factory, place, byte):
    original, path = (
        SAVED / "1" / "categories.json",
        tmp_path_factory.getbasetemp() / "changed.json",
    )
    content = bytearray(original.read_bytes())
    content[place % len(content)] = byte
    path.write_bytes(content)
    try:
        model = lw.load(path)
    except lw.LeastwrongError:
        return
    rows = original.with_name("rows.csv")
    assert model.forecast(rows).equals(lw.load(original).forecast(rows))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_model_loses_nothing_when_it_is_saved_again(path, tmp_path):
    model, rows = lw.load(path), path.with_name("rows.csv")
    model.save(tmp_path / "again.json")
    again = lw.load(tmp_path / "again.json")
    assert again.to_dict() == model.to_dict()
    assert again.forecast(rows).equals(model.forecast(rows))
    assert again.score(rows) == model.score(rows)
    assert again.export("python") == model.export("python")
    if model.errors == "classical" and model.sigma:
        errors = [error for error in model.std_errors.values() if error is not None]
        np.testing.assert_allclose(np.sqrt(again.covariance.diagonal()), errors, rtol=1e-9)


def test_a_symmetric_matrix_is_stored_once(tmp_path):
    X, y = problem(200, 30)
    lw.fit(X, y).save(tmp_path / "model.json")
    sums = json.loads((tmp_path / "model.json").read_text())["sums"]
    shifted = np.column_stack([np.ones(200), np.column_stack([X, y]) - sums["shift"]["origin"]])
    for j, column in enumerate(sums["cross"]):
        np.testing.assert_allclose(column, shifted[:, : j + 1].T @ shifted[:, j], atol=1e-9)


def test_the_file_keeps_every_rule_for_reading_a_column():
    assert schema.Column.__struct_fields__ == tuple(field.name for field in fields(Column))


def test_parts_that_do_not_match_are_damage(tmp_path):
    path = tmp_path / "model.json"
    lw.load(SAVED / "1" / "categories.json").save(path)
    original = path.read_text()
    for part, key in [("solution", "coefficients"), ("domain", "low"), ("sums", "cross")]:
        content = json.loads(original)
        content[part][key].pop()
        path.write_text(json.dumps(signed(content)))
        with pytest.raises(lw.LeastwrongError, match="its parts do not match"):
            lw.load(path)


@pytest.mark.parametrize("options", [{}, {"ridge": 0.3}, {"lasso": 0.05}, {"intercept": False}])
def test_a_log_target_saved_without_tilted_sums_is_updated(options, tmp_path):
    """As every file of format 1 was."""
    X, y = problem(4_000, 2)
    table = pl.DataFrame({"a": X[:, 0], "shop": ["n", "s"] * 2_000, "y": np.exp(y / 5)})
    path, formula = tmp_path / "model.json", "log(y) ~ a + shop"
    lw.fit(table[:3_000], formula=formula, **options).save(path)
    path.write_text(json.dumps(signed(json.loads(path.read_text()) | {"tilted_sums": None})))
    updated, refitted = (
        lw.load(path).update(table[3_000:]),
        lw.fit(table, formula=formula, **options),
    )
    np.testing.assert_allclose(updated.predict(table), refitted.predict(table), rtol=1e-3)
