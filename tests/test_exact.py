"""The laws of the exact fit, against rational arithmetic."""

from fractions import Fraction
from functools import reduce
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from oracles import exact_fit, line, lstsq, problem, with_ones

import leastwrong as lw
from leastwrong import parallel
from leastwrong.moments.accumulate import accumulate
from leastwrong.moments.block import Block
from leastwrong.moments.moments import Moments, Shift
from leastwrong.moments.rows import Rows
from leastwrong.solvers.system import InverseGram
from leastwrong.splits.by_position import ByPosition
from leastwrong.splits.split import WHOLE
from leastwrong.tables import memory

seeds = st.integers(0, 10**6)


@given(seeds, st.integers(1, 5), st.booleans(), st.booleans())
def test_units_offsets_and_row_order_do_not_matter(seed, columns, intercept, weighted):
    generator = np.random.default_rng(seed)
    X, y = problem(columns + 9, columns, seed)
    X = (
        X + 10.0 ** generator.integers(0, 10 if intercept else 4, columns)
    ) * 10.0 ** generator.integers(-60, 60, columns)
    y *= 10.0 ** generator.integers(-100, 100)
    weights = 2.0 ** generator.integers(-3, 4, len(y)) if weighted else None
    coefficients, rss = exact_fit(X, y, weights, intercept)
    order = generator.permutation(len(y))
    model = lw.fit(
        X[order], y[order], intercept=intercept, weights=weights[order] if weighted else None
    )
    np.testing.assert_allclose(line(model)[not intercept :], coefficients, rtol=1e-13)
    assert model.rss == pytest.approx(rss, rel=1e-13, abs=0)


@given(seeds, st.lists(st.integers(0, 60), max_size=4), st.booleans())
def test_merged_moments_equal_sequential_ones(seed, cuts, compiled):
    values = np.random.default_rng(seed).integers(-99, 99, (60, 3)) + np.array([0.0, 1e12, -5e3])
    edges, parts = [0, *sorted(cuts), 60], []
    for start, stop in pairwise(edges):
        shift = Shift(values[start % 60], np.zeros(3, int))
        parts.append(
            accumulate(Block([values[start:stop]], stop - start, start, compiled), shift, WHOLE)
        )
    merged = reduce(Moments.merge, parts)
    shifted = with_ones(values - merged.shift.origin)  # small whole numbers, so all is exact
    np.testing.assert_array_equal(merged.total, shifted.T @ shifted)
    np.testing.assert_array_equal(
        [merged.low, merged.high], [values.min(axis=0), values.max(axis=0)]
    )


LAYOUTS = {
    "c": lambda a: a,
    "fortran": np.asfortranarray,
    "single": lambda a: a.astype(np.float32),
    "single fortran": lambda a: np.asfortranarray(a, np.float32),
    "strided": lambda a: np.repeat(np.repeat(a, 2, axis=0), 3, axis=1)[::2, ::3],
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "part of a wider one": lambda a: np.hstack([a, a])[:, : a.shape[1]],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("width", [1, 2, 3, 7, 8, 9, 17, 25, 50])
def test_kernel_is_exact_on_whole_numbers(layout, width):
    generator, folds = np.random.default_rng(width), ByPosition(128)
    values = generator.integers(-50, 50, (1_333, width)).astype(float)
    weights, shift = (
        generator.integers(1, 4, 1_333) ** 2.0,
        Shift(np.full(width, 3.0), np.ones(width, int)),
    )
    moments = accumulate(Block([LAYOUTS[layout](values)], 1_333, 77, True, weights), shift, folds)
    shifted, which = with_ones((values - 3) / 2), folds.of(77 + np.arange(1_333), None)
    for fold in range(10):
        np.testing.assert_array_equal(
            moments.cross[fold], shifted.T * weights * (which == fold) @ shifted
        )
    np.testing.assert_array_equal(
        [moments.low, moments.high], [values.min(axis=0), values.max(axis=0)]
    )


INPUTS = LAYOUTS | {
    "list": lambda a: a.tolist(),
    "int8": lambda a: a.astype(np.int8),
    "uint64": lambda a: a.astype(np.uint64),
    "half": lambda a: a.astype(np.float16),
    "long double": lambda a: a.astype(np.longdouble),
    "big-endian": lambda a: a.astype(">f8"),
    "objects": lambda a: a.astype(object),
    "sparse": scipy.sparse.csc_array,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "lazy polars": pl.LazyFrame,
    "arrow": lambda a: pa.table(list(a.T), names=list("abc")),
    "dict": lambda a: dict(zip("abc", a.T, strict=True)),
}


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("repeats", [1, 3_000])
def test_input_type_does_not_matter(kind, repeats):
    generator = np.random.default_rng(0)
    X, y = generator.integers(0, 120, (20, 3)).astype(float), generator.normal(size=20)
    given, targets = INPUTS[kind](np.tile(X, (repeats, 1))), np.tile(y, repeats)
    targets.flags.writeable = False
    model = lw.fit(given, targets)
    coefficients = exact_fit(X, y)[0]
    np.testing.assert_allclose(line(model), coefficients, rtol=1e-11)
    np.testing.assert_allclose(model.predict(given)[:20], with_ones(X) @ coefficients, atol=1e-12)
    if isinstance(given, np.ndarray):
        np.testing.assert_array_equal(given, np.tile(X, (repeats, 1)))


@pytest.mark.parametrize(("cores", "cells"), [(1, 10**9), (2, 50_000), (5, 7_000)])
def test_threads_and_batch_size_do_not_matter(cores, cells, monkeypatch):
    X, y = problem(50, 5)
    X[:, 0] += 1.7e12
    coefficients, rss = exact_fit(X, y)
    X, y = np.repeat(X, 3_000, axis=0), np.repeat(y, 3_000)
    usual = lw.fit(X, y)
    for module in (parallel, memory):
        monkeypatch.setattr(module, "cores", lambda: cores)
    monkeypatch.setattr(memory, "_BATCH_CELLS", cells)
    model = lw.fit(X, y)
    np.testing.assert_allclose(line(model), coefficients, rtol=1e-10)
    assert model.rss == pytest.approx(3_000 * rss, rel=1e-10)
    assert (model.holdout_method, model.holdout_rmse) == (
        "kfold",
        pytest.approx(usual.holdout_rmse, rel=1e-10),
    )


@pytest.mark.parametrize("size", [1e-300, 1e-200, 1e200, 1e305])
@pytest.mark.parametrize("rows", [30, 100_000])
def test_extreme_sizes(size, rows):
    X, y = problem(rows, 2)
    plain, model = lstsq(X, y), lw.fit(X * size, y * size)
    np.testing.assert_allclose(line(model), plain * [size, 1, 1], rtol=1e-10)
    assert model.rmse == pytest.approx(np.std(y - with_ones(X) @ plain) * size, rel=1e-10, abs=0)
    np.testing.assert_allclose(model.predict(X * size) / size, with_ones(X) @ plain, atol=1e-9)


@pytest.mark.parametrize("noise", [0, 1e-11, 1e-8, 1e-4])
def test_near_perfect_fits_keep_their_rss(noise):
    X, y = problem(40, 3, noise=noise)
    model = lw.fit(np.tile(X, (3_000, 1)), np.tile(y, 3_000))
    assert model.rss == pytest.approx(3_000 * exact_fit(X, y)[1], rel=1e-8, abs=1e-24)
    assert model.holdout_rmse == pytest.approx(model.rmse, rel=0.01, abs=1e-14)


@pytest.mark.parametrize("surprise", ["outlier", "offset", "tiny"])
def test_the_answer_does_not_depend_on_the_sample(surprise):
    X, y = problem(30_000, 1)
    unsampled = np.setdiff1d(np.arange(30_000), memory.spread_rows(30_000, 2_000))
    weights = np.zeros(30_000)
    weights[unsampled[::700]] = 1
    kept = weights > 0
    X[kept] = {"outlier": X[kept] * 1e100, "offset": X[kept] + 1e9, "tiny": X[kept] * 1e-100}[
        surprise
    ]
    model = lw.fit(X, y, weights=weights, degree=2)
    x = [Fraction(value) for value in X[kept, 0]]
    np.testing.assert_allclose(
        line(model), exact_fit([[v, v * v] for v in x], y[kept])[0], rtol=1e-10
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("rows", [12, 200_000])
def test_the_later_of_two_redundant_columns_goes(dtype, rows):
    X, y = problem(rows, 2)
    celsius, other = (X * 5 + 15).astype(dtype).T
    table = {
        "c": celsius,
        "same": np.full(rows, 0.1),
        "kelvin": celsius + dtype(273.15),
        "other": other,
        "y": y,
    }
    model = lw.fit(table, "y")
    assert list(model.coefficients) == ["c", "other"]
    np.testing.assert_allclose(line(model), lstsq(np.column_stack([celsius, other]), y), rtol=1e-9)
    assert any("'kelvin'" in note and "'c'" in note for note in model.notes)
    assert any("'same'" in note and "constant" in note for note in model.notes)
    assert np.isfinite(model.predict({"c": 10, "other": 3})).all()


def test_a_column_with_a_little_of_its_own_stays():
    X, y = problem(40, 2)
    X[:, 1] = X[:, 0] + 1e-11 * X[:, 1]
    for repeats in (1, 3_000):
        model = lw.fit(np.tile(X, (repeats, 1)), np.tile(y, repeats))
        np.testing.assert_allclose(line(model), exact_fit(X, y)[0], rtol=1e-8)


@pytest.mark.parametrize("shape", [(3, 5), (20, 150), (30, 1_500)])
def test_more_terms_than_rows_gives_the_minimum_norm(shape):
    X, y = problem(*shape)
    X *= np.linspace(1, 4, shape[1])
    model = lw.fit(X, y)
    shortest = np.linalg.pinv(X - X.mean(axis=0), rcond=1e-12) @ (y - y.mean())
    np.testing.assert_allclose(line(model)[1:], shortest, atol=1e-8)
    assert any("minimum-norm" in note for note in model.notes)
    assert set(model.std_errors.values()) == {None}
    assert model.holdout_rmse > 0.1


def test_two_rows_are_each_guessed_from_the_other():
    assert lw.fit([1, 2], [3, 5]).holdout_rmse == 2


@pytest.mark.parametrize("rows", [30, 200_000])
def test_blanks_are_left_out_and_infinities_refused(rows):
    X, y = problem(rows, 3)
    X[[3, rows - 1], 1], y[5] = np.nan, np.nan
    model, kept = lw.fit(X, y), np.isfinite(X.sum(axis=1) + y)
    assert (model.rows, model.rows_dropped) == (rows - 3, 3)
    np.testing.assert_allclose(line(model), lstsq(X[kept], y[kept]), rtol=1e-10)
    X[rows - 2, 2] = -np.inf
    with pytest.raises(lw.LeastwrongError, match=f"'x2' is infinite in row {rows - 1} "):
        lw.fit(X, y)


@pytest.mark.parametrize("width", [1, 7, 8, 9, 40])
def test_compiled_leverages_equal_the_product(width):
    generator = np.random.default_rng(width)
    factor = np.triu(generator.integers(-9, 9, (width, width)))[:, width > 1 :].astype(float)
    matrix = np.asfortranarray(generator.integers(-9, 9, (101, width + 1)), float)
    found = InverseGram(factor).leverage(
        Rows(matrix, slice(None), width + 1, np.arange(101), large=True)
    )
    np.testing.assert_array_equal(found, ((matrix[:, :width] @ factor) ** 2).sum(axis=1))
