"""The sums and solves behind a shape, against the same worked out with a dense matrix."""

from dataclasses import replace

import numpy as np
import pytest
from planted import days, gappy

from leastwrong.problems.gather import gather
from leastwrong.problems.options import Method, Options
from leastwrong.shapes.axes import Knots
from leastwrong.shaping.examples import Examples
from leastwrong.shaping.learning import Learning
from leastwrong.shaping.search import search
from leastwrong.tables.opening import open_table
from leastwrong.terms.planning import Request, make_plan


def examples_of(frame, compiled):
    table = open_table(frame.assign(w=np.random.default_rng(0).uniform(0.5, 1.5, len(frame))))
    planned = make_plan(table, Request(("kwh",), weights="w"))
    problem, _ = gather(table, planned, Options(Method()))
    return replace(Examples.of(problem), whole=False, searched=compiled)


def written_out(draft):
    """Each column of each piece, by plain interpolation and look-up."""
    columns, batch = [], draft.examples.batch
    for block in draft.columns.blocks:
        shares = np.ones((batch.size, 1))
        for axis in block.axes:
            cells = batch[axis.name]
            if isinstance(axis, Knots):
                hats = [np.interp(cells, axis.knots, hat) for hat in np.eye(len(axis.knots))]
                own = np.column_stack([np.isnan(cells), *np.nan_to_num(hats)])
            else:
                texts = np.array([*cells.labels, "(blank)"])[cells.codes]
                own = texts[:, None] == np.array(["", *axis.labels])
            shares = (shares[:, :, None] * own[:, None]).reshape(batch.size, -1)
        columns.append(shares @ block.basis.values)
    return np.hstack(columns)


@pytest.mark.parametrize("compiled", [True, False])
def test_a_draft_is_penalised_least_squares(compiled):
    table = gappy(days(900))
    examples = examples_of(table.assign(kwh=table.kwh - 150), compiled)
    assert examples.locator.compiled == compiled
    draft = search(Learning(examples, examples.weights))
    assert draft.scale.is_plain and max(len(block.axes) for block in draft.columns.blocks) > 1
    X, y, w = written_out(draft), draft.scale.fitted(examples.actual), draft.weights

    def solved(weights):
        matrix = X.T @ (X * weights[:, None]) + np.diag(1 / draft.variances)
        return np.linalg.solve(matrix, X.T @ (weights * y))

    np.testing.assert_allclose(draft.gram, X.T @ (X * w[:, None]), atol=1e-8)
    np.testing.assert_allclose(draft.fitted, X @ solved(w), atol=1e-7)
    left_out = draft.fitted - draft.residuals * draft.leverage / (1 - draft.leverage)
    for row in range(0, 900, 150):
        without = np.where(np.arange(900) == row, 0, w)
        assert left_out[row] == pytest.approx(X[row] @ solved(without), abs=1e-7)


def test_a_search_never_reads_the_targets_that_judge_it():
    examples = examples_of(days(600), compiled=False)
    judged = np.arange(600) % 5 == 0
    spoilt = replace(examples, actual=np.where(judged, -1e9, examples.actual))
    found = []
    for each in (examples, spoilt):
        learning = Learning(each, each.weights * ~judged)
        draft = search(learning)
        found.append(learning.predicted(draft.scale, learning.left_out(draft, 0.0)))
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("count", [2, 3, 4, 5, 9, 17, 64, 65])
def test_the_compiled_search_finds_what_numpy_does(count):
    knots = np.sort(np.random.default_rng(count).normal(size=count))
    values = np.concatenate([knots, np.linspace(-5, 5, 301), [np.nan, np.inf, -np.inf, 1e308]])
    axis = Knots(None, np.zeros(count + 1), knots, (0, 0))
    for ours, theirs in zip(axis.at(values, compiled=True), axis.at(values), strict=True):
        np.testing.assert_array_equal(ours, theirs)
