import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from oracles import elastic_net, exact_fit, problem, quartic_in_years
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from leastwrong import LeastwrongError
from leastwrong.sklearn import LeastSquares, ShapedLeastSquares


@parametrize_with_checks(
    [
        LeastSquares(),
        LeastSquares(solver="descent"),
        LeastSquares(lasso=1e-3),
        LeastSquares(positive=True),
        LeastSquares(ridge="auto"),
        ShapedLeastSquares(),
    ]
)
def test_scikit_learn_s_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"positive": True}])
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, scipy.sparse.csr_matrix])
def test_it_replaces_linear_regression(options, targets, container):
    generator, X = np.random.default_rng(0), problem(50, 4)[0]
    y, weights = generator.normal(size=(50, *targets)), generator.uniform(0, 2, 50)
    ours = LeastSquares(**options).fit(container(X), y, weights)
    peer = LinearRegression(**options).fit(X, y, weights)
    for name in ("coef_", "intercept_"):
        np.testing.assert_allclose(
            getattr(ours, name), getattr(peer, name), atol=1e-10, strict=True
        )
    assert ours.score(container(X), y) == pytest.approx(peer.score(X, y))


def test_redundant_columns_share_their_coefficient():
    X, y = problem(50, 2)
    X = np.column_stack([X, 2 * X[:, 0] + 1, np.ones(50)])
    wanted = np.linalg.pinv(X - X.mean(axis=0), rcond=1e-12) @ y
    np.testing.assert_allclose(LeastSquares().fit(X, y).coef_, wanted, atol=1e-12)


def test_partial_fits_add_up():
    X, y = problem(40, 3)
    X[:, 0] += 1e9
    weights = np.r_[np.ones(10), np.full(30, 2.0)]
    plain = LeastSquares()
    ridge = LeastSquares(ridge=0.1)
    for rows in np.split(np.arange(40), [1, 2, 10]):
        for estimator in (plain, ridge):
            estimator.partial_fit(X[rows], y[rows], None if rows[0] < 10 else 2.0)
    np.testing.assert_allclose(
        [plain.intercept_, *plain.coef_], exact_fit(X, y, weights)[0], rtol=1e-10
    )
    np.testing.assert_allclose(ridge.coef_, elastic_net(X, y, 0.1, 0, weights)[1:], rtol=1e-6)


def test_partial_fits_refuse_what_sums_cannot_resolve():
    X, y = quartic_in_years()
    with pytest.raises(LeastwrongError, match="digits"):
        LeastSquares().partial_fit(X[:900], y[:900]).partial_fit(X[900:], y[900:])
    X = np.column_stack([X[:, 0], 1.8 * X[:, 0] + 32])  # truly redundant
    assert LeastSquares().partial_fit(X[:900], y[:900]).partial_fit(X[900:], y[900:]).rank_ == 1


@pytest.mark.parametrize("signs", [[-1, 1, -1, 1], [1, 1, -1, 1]])
def test_positive_on_columns_that_are_nearly_alike(signs):
    X, y = quartic_in_years()
    ours, peer = (
        kind(positive=True).fit(X * signs, y) for kind in (LeastSquares, LinearRegression)
    )
    assert ours.score(X * signs, y) == pytest.approx(peer.score(X * signs, y), abs=1e-6)


def test_in_a_grid_search():
    X, y = problem(60, 2)
    scores = [
        GridSearchCV(
            make_pipeline(PolynomialFeatures(), last), {"polynomialfeatures__degree": [1, 2, 3]}
        )
        .fit(X, y)
        .cv_results_["mean_test_score"]
        for last in (LeastSquares(), LinearRegression())
    ]
    np.testing.assert_allclose(*scores, rtol=1e-8)


def test_several_targets_cannot_change_to_a_lasso_between_batches():
    X, y = problem(30, 2)
    started = LeastSquares().partial_fit(X[:15], np.c_[y, -y][:15]).set_params(lasso=0.1)
    with pytest.raises(ValueError, match="has changed since the earlier rows"):
        started.partial_fit(X[15:], np.c_[y, -y][15:])


def test_it_takes_every_setting_of_linear_regression():
    assert LeastSquares(**LinearRegression(tol=1e-3).get_params()).get_params()["tol"] == 1e-3


@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_the_chosen_penalty_gives_the_same_fit_and_stays_for_more_rows(name):
    X, y = problem(80, 6)
    tuned = LeastSquares(**{name: "auto"}).fit(X[:50], y[:50])
    given = LeastSquares(**{name: getattr(tuned, f"{name}_")})
    assert tuned.ridge_ + tuned.lasso_ > 0
    np.testing.assert_allclose(tuned.coef_, given.fit(X[:50], y[:50]).coef_)
    np.testing.assert_allclose(tuned.partial_fit(X[50:], y[50:]).coef_, given.fit(X, y).coef_)


def test_select_from_model_keeps_what_a_lasso_keeps():
    generator = np.random.default_rng(0)
    X = StandardScaler().fit_transform(generator.normal(size=(200, 6)))
    y = X @ [9, 0.5, 0, 0, 0.4, 0] + 0.3 * generator.normal(size=200)
    ours, peer = (SelectFromModel(own).fit(X, y) for own in (LeastSquares(lasso=0.2), Lasso(0.1)))
    assert list(ours.get_support(True)) == list(peer.get_support(True)) == [0, 1, 4]


def test_positive_with_more_columns_than_rows_reaches_the_minimum():
    X, y = problem(15, 30)
    ours, peer = (kind(positive=True).fit(X, y) for kind in (LeastSquares, LinearRegression))
    assert ours.coef_.min() >= 0
    np.testing.assert_allclose(ours.predict(X), peer.predict(X), atol=1e-6)
