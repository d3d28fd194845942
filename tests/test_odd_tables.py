"""Seeded tables of awkward columns under random options: a sound model, or a clear refusal."""

import json
import os

import numpy as np
import pytest

import leastwrong as lw

OPTIONS = {
    "degree": [2, 4, "auto"],
    "intercept": [False],
    "weights": ["w"],
    "counts": ["w"],
    "ridge": [0.1, 1e-12, 1e9, "auto"],
    "lasso": [0.1, 1e9, "auto"],
    "method": ["auto", "plain", "momentum", "minibatch"],
    "holdout": ["none", "loo", "kfold"],
    "time": ["a"],
    "errors": ["hc1", "hc3"],
    "interval": ["classical"],
}
FORMULAS = [
    "y ~ a * b",
    "log(y) ~ a + b",
    "y ~ 1",
    "y ~ C(a) + b",
    "y ~ a:b - 1",
    "sqrt(y) ~ poly(a, 2) + c",
]


def odd_column(generator, rows, numeric=False):
    normal = generator.normal(size=rows)
    kinds = [
        normal,
        np.exp(3 * normal),
        normal * 1e200,
        normal * 1e-200,
        np.round(normal) + 1.7e12,
        np.zeros(rows),
        np.full(rows, 0.1),
        np.arange(rows),
        1.0 * (np.arange(rows) == 0),
        np.where(normal > 0.5, np.nan, np.abs(normal)),
        normal > 0,
        generator.choice(["p", "q", "Q", "r"], rows),
        generator.choice(["p", "q", None], rows).tolist(),
        ["same"] * rows,
        np.datetime64("2024-01-01") + generator.integers(0, 9, rows).astype("m8[D]"),
    ]
    return kinds[generator.integers(11 if numeric else len(kinds))]


@pytest.mark.parametrize("seed", range(int(os.environ.get("ODD_TABLES", 300))))
def test_a_sound_model_or_a_refusal(seed, tmp_path):
    generator = np.random.default_rng(seed)
    rows = int(generator.choice([2, 3, 5, 12, 40, 700]))
    table = {name: odd_column(generator, rows, name == "y") for name in "abcy"}
    options = {
        name: values[generator.integers(len(values))]
        for name, values in OPTIONS.items()
        if generator.random() < 0.15
    }
    if {"weights", "counts"} & options.keys():
        table["w"] = generator.integers(0, 4, rows)
    if "method" in options:
        options["steps"] = 60
    options |= [
        {"target": "y"},
        {"target": "y", "features": ["a", "b"]},
        {"formula": generator.choice(FORMULAS)},
    ][seed % 3]
    try:
        model = lw.fit(table, **options)
    except lw.LeastwrongError:
        return
    model.save(tmp_path / "model.json")
    loaded = lw.load(tmp_path / "model.json")
    assert json.dumps(loaded.to_dict(), allow_nan=False) == json.dumps(model.to_dict())
    assert loaded.forecast(table).equals(model.forecast(table))
    assert model.summary()
    score, scale = model.score(table), np.nanmax(np.abs(np.asarray(table["y"], float)))
    if model.shape == "line" and model.forecast(table)["note"].str.contains("held at").any():
        assert score.rmse <= model.rmse * (1 + 1e-9)  # which is the line's, before any bound
    elif score.rows == model.rows and model.rmse is not None:
        assert score.rmse == pytest.approx(
            model.rmse, rel=1e-4, abs=1e-6 * (model.flat_rmse or 0) + 1e-14 * scale
        )
    try:
        assert model.update(table, again=True).rows == 2 * model.rows
    except lw.LeastwrongError as error:
        assert "digits" in str(error)
    else:
        with pytest.raises(lw.LeastwrongError, match="already in the model"):
            loaded.update(table)
