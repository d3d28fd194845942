import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import elastic_net, line, lstsq, problem, quartic_in_years, with_ones

import leastwrong as lw

METHODS = ["plain", "momentum", "conjugate", "minibatch"]


@pytest.mark.parametrize("scale", ["standard", "center", "none"])
@pytest.mark.parametrize("start", ["flat", "zero", [1, -2, 0.5, 3]])
def test_iterates_equal_the_loop_over_rows(scale, start):
    X, y = problem(60, 3)
    mean = X.mean(axis=0) * (scale != "none")
    sd = X.std(axis=0) if scale == "standard" else np.ones(3)
    Z = with_ones((X - mean) / sd)
    raw = np.array({"flat": [y.mean(), 0, 0, 0], "zero": [0] * 4}.get(str(start), start), float)
    theta = np.append(raw[0] + mean @ raw[1:], raw[1:] * sd)
    model = lw.fit(X, y, solver=lw.Descent("plain", rate=0.03, steps=40, scale=scale, start=start))
    assert len(model.trace) == 41
    for step in model.trace:
        misses = Z @ theta - y
        gradient = 2 / len(y) * Z.T @ misses
        raw = np.append(theta[0] - mean / sd @ theta[1:], theta[1:] / sd)
        np.testing.assert_allclose(
            [step.intercept, *step.coefficients.values()], raw, rtol=1e-12, atol=1e-13
        )
        np.testing.assert_allclose(
            [step.loss, step.gradient], [np.mean(misses**2), np.linalg.norm(gradient)], rtol=1e-12
        )
        theta -= 0.03 * gradient
    np.testing.assert_allclose(line(model), raw, rtol=1e-12)
    assert model.mse == pytest.approx(np.mean(misses**2), rel=1e-12)


def test_gradient_equals_finite_differences():
    (X, y), start = problem(40, 2), np.array([0.3, -1.0, 2.0])
    stepped = line(lw.fit(X, y, solver=lw.Descent(rate=1e-3, steps=1, scale="none", start=start)))
    slopes = [
        (
            np.mean((with_ones(X) @ (start + h) - y) ** 2)
            - np.mean((with_ones(X) @ (start - h) - y) ** 2)
        )
        / 2e-5
        for h in 1e-5 * np.eye(3)
    ]
    np.testing.assert_allclose((start - stepped) / 1e-3, slopes, rtol=1e-8)


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_auto_needs_no_tuning(seed, degree):
    generator = np.random.default_rng(seed)
    Z, y = problem(120, 6, seed)
    Z[:, 1] = Z[:, 0] + 10.0 ** -generator.integers(1, 3) * Z[:, 1]
    X = (Z + 10.0 ** generator.integers(0, 6, 6)) * 10.0 ** generator.uniform(-6, 9, 6)
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    powers = np.hstack([standard**k for k in range(1, degree + 1)])
    model = lw.fit(np.column_stack([X, 2 * X[:, 2]]), y, degree=degree, solver="descent")
    assert model.descent.outcome == "converged"
    assert np.mean((model.predict(np.column_stack([X, 2 * X[:, 2]])) - y) ** 2) == pytest.approx(
        model.mse, rel=1e-10
    )
    assert model.mse == pytest.approx(
        np.mean((with_ones(powers) @ lstsq(powers, y) - y) ** 2), rel=1e-10
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rows", [200, 150_000])
def test_a_column_that_moves_in_one_row(method, rows):
    X, y = problem(rows, 4)
    X[:, 3] = np.arange(rows) == 17
    model = lw.fit(X, y, method=method)
    assert model.descent.outcome == "converged"
    np.testing.assert_allclose(line(model), lstsq(X, y), rtol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_with_weights_and_ridge(method):
    X, y = problem(80, 3)
    weights = np.random.default_rng(1).uniform(0.2, 3, 80)
    model = lw.fit(X, y, weights=weights, ridge=0.3, method=method)
    np.testing.assert_allclose(line(model), elastic_net(X, y, 0.3, 0, weights), rtol=1e-7)


def test_minibatch_is_seeded():
    X, y = problem(300, 3)
    first, again, other = (
        line(lw.fit(X, y, solver=lw.Descent(batch_size=4, steps=1, seed=s))) for s in (1, 1, 2)
    )
    assert first.tolist() == again.tolist() != other.tolist()


@pytest.mark.parametrize(("scale", "limit"), [("center", "0.02999"), ("none", "0.00182")])
@pytest.mark.parametrize("rate", [0.031, 5, 1e300])
def test_divergence_is_refused_with_its_trace(scale, limit, rate, run, ice_cream, tmp_path):
    trace, saved = tmp_path / "trace.csv", tmp_path / "model.json"
    result = run(
        "fit",
        ice_cream,
        "-y",
        "cones",
        "--rate",
        rate,
        "--scale",
        scale,
        "--trace",
        trace,
        "--save",
        saved,
    )
    assert result.exit_code == 1
    assert f"stable rate is {limit}" in result.stderr
    assert not saved.exists()
    assert np.isfinite(pl.read_csv(trace).to_numpy()).all()
    with pytest.raises(lw.DivergenceError) as caught:
        lw.fit(ice_cream, "cones", rate=rate, scale=scale, steps=3)
    assert caught.value.trace.rmse[0] == pytest.approx(49.2877, rel=1e-5)


@pytest.mark.parametrize("method", ["plain", "momentum"])
def test_the_stated_limit_is_the_real_one(method):
    X, y = problem(50, 3)
    limit = lw.fit(X, y, method=method, scale="none").descent.rate_limit
    assert (
        lw.fit(X, y, method=method, scale="none", rate=0.98 * limit).descent.outcome == "converged"
    )
    with pytest.raises(lw.DivergenceError) as caught:
        lw.fit(X, y, method=method, scale="none", rate=1.02 * limit)
    assert caught.value.trace.loss[-1] > 1e5 * caught.value.trace.loss[0]


def test_a_step_limit_says_how_far_is_left(ice_cream):
    short = lw.fit(ice_cream, "cones", rate=1e-4, steps=50, scale="center")
    assert "did not converge" in short.notes[0]
    assert set(short.std_errors.values()) == {None}
    assert (short.holdout_method, short.interval) == ("kfold", "scaled")
    assert short.holdout_rmse > short.rmse > 35
    for share, outcome in ((0.9, "step_limit"), (1.01, "converged")):
        steps = 50 + int(share * short.descent.steps_needed)
        assert (
            lw.fit(ice_cream, "cones", rate=1e-4, steps=steps, scale="center").descent.outcome
            == outcome
        )


def test_a_callback_watches_and_stops(ice_cream):
    seen = []
    solver = lw.Descent(rate=1e-3, callback=lambda step: seen.append(step) or step.step == 7)
    model = lw.fit(ice_cream, "cones", solver=solver)
    assert (model.descent.outcome, model.descent.steps) == ("stopped", 7)
    assert seen == list(model.trace)


def test_conjugate_keeps_its_best_step_when_the_digits_run_out():
    X, y = quartic_in_years()
    model = lw.fit(X, y, solver="descent")
    assert model.descent.outcome == "step_limit"
    assert model.rmse <= y.std()
    assert model.rmse == pytest.approx(lw.rmse(y, model.predict(X)))


def test_long_traces_are_thinned(ice_cream):
    trace = lw.fit(ice_cream, "cones", rate=1e-9, steps=45_001, holdout="none").trace
    assert 10_000 < len(trace) <= 20_002
    assert (trace.step[0], trace.step[-1], set(np.diff(trace.step[:-1]))) == (0, 45_001, {4})
